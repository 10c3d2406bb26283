"""Finding the tables and networks in a file's data."""

from collections.abc import Iterator, Mapping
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


class Search:
    """Parts are named by their path, such as `agent/q_table`. `turns` are those split off by a column of the keys."""

    def __init__(self, env: Environment) -> None:
        self.env, self.turns = env, False
        self._fault, self._fault_size = (
            PolicyFileError("it holds no table or network. Save the policy itself."),
            -1,
        )

    def parts(self, tree: Any, key: str | None) -> dict[str, Part]:
        if key is None:
            found = dict(self._within(tree, "", 0))
        else:
            found = {
                name: part for path in key.split(",") for name, part in self._at(tree, "", path)
            }
        if not found:
            raise self._fault
        return found

    def _at(self, node: Any, path: str, rest: str) -> Iterator[tuple[str, Part]]:
        children = _children(node)
        for name, child in children.items():
            if rest == name:
                return self._within(child, _join(path, name), 0)
            if rest.startswith((f"{name}/", f"{name}.")):
                return self._at(child, _join(path, name), rest[len(name) + 1 :])
        prefix = f"{rest}."
        if prefixed := {
            name.removeprefix(prefix): one
            for name, one in children.items()
            if name.startswith(prefix)
        }:
            return self._within(prefixed, _join(path, rest), 0)
        if turn := [
            (name, part)
            for name, part in self._within(node, path, 0)
            if name == _join(path, rest.upper())
        ]:
            return iter(turn)
        raise unknown(
            "key",
            rest,
            children,
            f"The file has {', '.join(list(children)[:12]) or 'no keys'} there.",
        )

    def _within(self, node: Any, path: str, depth: int) -> Iterator[tuple[str, Part]]:
        children = _children(node) if depth < _DEEPEST and not weights.is_network(node) else {}
        inside = (
            part
            for name, child in children.items()
            for part in self._within(child, _join(path, name), depth + 1)
        )
        # A dict of a few keys is more likely to hold tables than to be one.
        if len(children) <= 3 and not {"states", "keys", "index"} & children.keys():
            yield from list(inside) or self._whole(node, path)
        else:
            yield from list(self._whole(node, path)) or inside

    def _whole(self, node: Any, path: str) -> Iterator[tuple[str, Part]]:
        if not isinstance(node, dict | list | tuple | np.ndarray | Sheet | Stack):
            return
        try:
            if weights.is_network(node):
                yield path, weights.from_node(node, self.env.actions)
                return
            tables = (
                self._sheet(node) if isinstance(node, Sheet) else self._tables(self._records(node))
            )
            self.turns |= len(tables) > 1
            yield from ((_join(path, tag), table) for tag, table in tables.items())
        except PolicyFileError as error:
            if (
                size := _size(node)
            ) > self._fault_size:  # the largest part is most likely the policy
                self._fault, self._fault_size = (
                    PolicyFileError(f"at {path}, {error.message}") if path else error,
                    size,
                )

    @property
    def _cells(self) -> int:
        """How long a key must be to hold a board. A solo task's keys are numbers, and never do."""
        return self.env.cells if isinstance(self.env, BoardGame) else 20

    def _tables(self, found: records.Records) -> Mapping[str, Part]:
        return (
            board_tables(found, self.env)
            if isinstance(self.env, BoardGame)
            else {"": state_table(found, self.env)}
        )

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
        if faults:
            raise faults[0]
        raise NotATableError(
            "its lines are not rows of a table. Save it as state,action,value CSV."
        )


def _size(node: Any) -> int:
    if weights.is_network(node):
        return 10**9
    return len(node) if isinstance(node, dict | list | tuple) else getattr(node, "size", 0)


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, dict) and len(node) <= _WIDEST:
        return {str(name): child for name, child in node.items() if isinstance(name, str | int)}
    if isinstance(node, list | tuple) and len(node) <= 8:
        return {str(place): child for place, child in enumerate(node)}
    return {}


def _join(path: str, name: str) -> str:
    return f"{path}/{name}" if path and name else path or name
