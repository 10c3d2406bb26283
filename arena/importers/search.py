"""Finding the tables and networks in a file's data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError, unknown
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers import records, sheets, weights
from arena.importers.boards import BoardTable, board_tables
from arena.importers.keys import NotATableError
from arena.importers.solo import StateTable, state_table
from arena.importers.text import Sheet
from arena.importers.weights import Stack

Part = BoardTable | StateTable | Stack
_WIDEST, _DEEPEST = 200, 4


@dataclass
class Search:
    """Parts are named by their path, such as `agent/q_table`. `turns` are those split off by a column of the keys."""

    env: Environment
    turns: bool = False
    _fault: tuple[int, PolicyFileError] | None = None

    def parts(self, tree: Any, key: str | None) -> dict[str, Part]:
        if key is None:
            found = dict(self._within(tree, "", 0))
        else:
            found = {name: part for path in key.split(",") for name, part in self._at(tree, "", path)}
        if not found:
            raise (
                self._fault[1]
                if self._fault
                else PolicyFileError("it holds no table or network. Save the policy itself.")
            )
        return found

    def _at(self, node: Any, path: str, rest: str) -> Iterator[tuple[str, Part]]:
        children = _children(node)
        for name, child in children.items():
            if rest == name:
                return self._within(child, _join(path, name), 0)
            if rest.startswith((f"{name}/", f"{name}.")):
                return self._at(child, _join(path, name), rest[len(name) + 1 :])
        if prefixed := {
            name[len(rest) + 1 :]: child for name, child in children.items() if name.startswith(f"{rest}.")
        }:
            return self._within(prefixed, _join(path, rest), 0)
        if turn := [(name, part) for name, part in self._within(node, path, 0) if name == _join(path, rest.upper())]:
            return iter(turn)
        raise unknown("key", rest, children, f"The file has {', '.join(list(children)[:12]) or 'no keys'} there.")

    def _within(self, node: Any, path: str, depth: int) -> Iterator[tuple[str, Part]]:
        children = _children(node) if depth < _DEEPEST and not weights.is_network(node) else {}
        inside = (
            part for name, child in children.items() for part in self._within(child, _join(path, name), depth + 1)
        )
        # A dict of a few keys is more likely to hold tables than to be one.
        first, second = (
            (inside, self._whole(node, path))
            if len(children) <= 3 and not {"states", "keys", "index"} & children.keys()
            else (self._whole(node, path), inside)
        )
        yield from list(first) or second

    def _whole(self, node: Any, path: str) -> Iterator[tuple[str, Part]]:
        if not isinstance(node, dict | list | tuple | np.ndarray | Sheet | Stack):
            return
        try:
            if weights.is_network(node):
                yield path, weights.from_node(node, self.env.actions)
                return
            tables = self._sheet(node) if isinstance(node, Sheet) else self._tables(self._records(node))
            self.turns |= len(tables) > 1
            yield from ((_join(path, tag), table) for tag, table in tables.items())
        except PolicyFileError as error:
            size = (
                10**9
                if weights.is_network(node)
                else len(node)
                if isinstance(node, dict | list | tuple)
                else getattr(node, "size", 0)
            )
            if self._fault is None or size > self._fault[0]:  # the largest part is most likely the policy
                self._fault = size, PolicyFileError(f"at {path}, {error}") if path else error

    @property
    def _cells(self) -> int:
        """How long a key must be to hold a board. A solo task's keys are numbers, and never do."""
        return self.env.cells if isinstance(self.env, BoardGame) else 20

    def _tables(self, found: records.Records) -> Mapping[str, Part]:
        return board_tables(found, self.env) if isinstance(self.env, BoardGame) else {"": state_table(found, self.env)}

    def _records(self, node: Any) -> records.Records:
        if isinstance(node, list) and node and isinstance(node[0], dict):
            return sheets.from_objects(node, self._cells)
        return records.from_tree(node, self._cells)

    def _sheet(self, sheet: Sheet) -> Mapping[str, Part]:
        faults = []
        for rows in sheet.splits():
            try:
                for reading in sheets.from_rows(rows, self._cells, self.env.actions):
                    try:
                        return self._tables(reading)
                    except NotATableError as error:
                        faults.append(error)
            except NotATableError as error:
                faults.append(error)
        raise (
            faults[0]
            if faults
            else NotATableError("its lines are not rows of a table. Save it as state,action,value CSV.")
        )


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, dict) and len(node) <= _WIDEST:
        return {str(name): child for name, child in node.items() if isinstance(name, str | int)}
    if isinstance(node, list | tuple) and len(node) <= 8:
        return {str(place): child for place, child in enumerate(node)}
    return {}


def _join(path: str, name: str) -> str:
    return f"{path}/{name}" if path and name else path or name
