"""Finding the tables and networks in a file's data."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from arena.core.errors import LoaderNeededError, PolicyFileError, unknown
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.importers.formats.text import Sheet
from arena.importers.structure.networks import models
from arena.importers.structure.networks.stack import Stack
from arena.importers.structure.networks.torch_tensors import is_normalisation
from arena.importers.structure.tables import records, sheets
from arena.importers.structure.tables.boards import BoardTable, board_tables
from arena.importers.structure.tables.refusals import NotATableError
from arena.importers.structure.tables.solo import StateTable, state_table

# A table or a network in a file.
Part = BoardTable | StateTable | Stack

# Anything larger or deeper is taken for a table, and not for something that holds one.
_MAX_DICT_CHILDREN = 200
_MAX_LIST_CHILDREN = 8
_MAX_DEPTH = 4
# A solo task's keys are numbers, so this is the length of a board that none of them can hold.
_SOLO_CELLS = 20
_NETWORK_SIZE = 10**9


class Search:
    """Finds the parts of files that could be policies for `env`.

    `split_by_turn` says whether it has split any table in two by a key column for the turn.
    """

    def __init__(self, env: Environment) -> None:
        self.env = env
        self.split_by_turn = False
        self._cells = env.cells if isinstance(env, BoardGame) else _SOLO_CELLS
        # Why the largest node so far is no policy. The largest is most likely meant to be one.
        self._refusal = PolicyFileError("it holds no table or network. Save the policy itself.")
        self._refused_size = -1
        # Why a network in the file cannot be read, if one cannot.
        self._needs_loader: PolicyFileError | None = None

    def parts(self, tree: Any, key: str | None) -> dict[str, Part]:
        """The parts of a file by their paths, such as agent/q_table. There is at least one.

        Args:
            tree: The file's data.
            key: The value of --key: where to look, as paths with commas between them.
        """
        self._needs_loader = None
        if key is None:
            parts = self._parts_below(tree, "")
            if parts and self._needs_loader:  # it may be the policy, and the rest only help it
                others = " or ".join(parts)
                raise LoaderNeededError(
                    f"{self._needs_loader.message} To play {others} instead, give --key."
                )
        else:
            parts = {}
            for wanted in key.split(","):
                parts |= self._parts_at(tree, "", wanted)
        if not parts:
            raise self._refusal
        return parts

    def _parts_at(self, node: Any, path: str, wanted: str) -> dict[str, Part]:
        """The parts at the path `wanted` below `node`, which is itself at `path`."""
        if models.is_network(node):
            stacks = models.stacks_at(node, wanted, self.env)
            if stacks:
                return {_join(_join(path, wanted), key): stack for key, stack in stacks.items()}

        children = _children(node)
        for name, child in children.items():
            if wanted == name:
                parts = self._parts_below(child, _join(path, name))
            elif wanted.startswith((f"{name}/", f"{name}.")):
                parts = self._parts_at(child, _join(path, name), wanted[len(name) + 1 :])
            else:
                continue
            _check_neighbours(children, parts)
            return parts

        # It may be one turn's half of a table.
        turn_path = _join(path, wanted.upper())
        parts = self._parts_below(node, path)
        if turn_path in parts:
            return {turn_path: parts[turn_path]}
        names = ", ".join(list(children)[:12]) or "no keys"
        raise unknown("key", wanted, children, f"The file has {names} there.")

    def _parts_below(self, node: Any, path: str, depth: int = 0) -> dict[str, Part]:
        """The parts that `node` is, or else those that it holds."""
        children = {}
        if depth < _MAX_DEPTH and not models.is_network(node):
            children = _children(node)

        def parts_of_children() -> dict[str, Part]:
            parts: dict[str, Part] = {}
            for name, child in children.items():
                parts |= self._parts_below(child, _join(path, name), depth + 1)
            _check_neighbours(children, parts)
            return parts

        # A dict of a few keys is more likely to hold tables than to be one.
        if len(children) <= 3 and children.keys().isdisjoint(records.STATE_LIST_NAMES):
            return parts_of_children() or self._read_whole(node, path)
        return self._read_whole(node, path) or parts_of_children()

    def _read_whole(self, node: Any, path: str) -> dict[str, Part]:
        """The parts that the whole of `node` is. There are none if it is refused."""
        if not isinstance(node, dict | list | tuple | np.ndarray | Sheet | Stack):
            return {}
        try:
            if models.is_network(node):
                stacks = models.as_stacks(node, self.env)
                return {_join(path, key): stack for key, stack in stacks.items()}
            tables = self._tables_in(node)
        except PolicyFileError as error:
            self._keep_refusal(error, path, _size(node))
            return {}
        if len(tables) > 1:
            self.split_by_turn = True
        return {_join(path, turn): table for turn, table in tables.items()}

    def _keep_refusal(self, error: PolicyFileError, path: str, size: int) -> None:
        if path:
            kind = LoaderNeededError if isinstance(error, LoaderNeededError) else PolicyFileError
            error = kind(f"at {path}, {error.message}")
        if size == _NETWORK_SIZE and isinstance(error, LoaderNeededError):
            self._needs_loader = self._needs_loader or error
        if size > self._refused_size:
            self._refusal = error
            self._refused_size = size

    def _tables_in(self, node: Any) -> Mapping[str, Part]:
        if isinstance(node, Sheet):
            return self._tables_in_sheet(node)
        if isinstance(node, list) and node and isinstance(node[0], dict):
            return self._tables_of(sheets.from_objects(node, self._cells))
        return self._tables_of(records.from_tree(node, self._cells))

    def _tables_in_sheet(self, sheet: Sheet) -> Mapping[str, Part]:
        """The tables under the first way of splitting and reading the sheet that gives any."""
        errors = []
        for rows in sheet.splits():
            try:
                for candidate in sheets.from_rows(rows, self._cells, self.env):
                    try:
                        return self._tables_of(candidate)
                    except NotATableError as error:
                        errors.append(error)
            except NotATableError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        raise NotATableError(
            "its lines are not rows of a table. Save it as state,action,value CSV."
        )

    def _tables_of(self, found: records.Records) -> Mapping[str, Part]:
        if isinstance(self.env, BoardGame):
            return board_tables(found, self.env)
        return {"": state_table(found, self.env)}


def _check_neighbours(children: Mapping[str, Any], parts: Mapping[str, Part]) -> None:
    """Refuse a network among `parts` that was saved beside statistics for its input or weights."""
    if not any(isinstance(part, Stack) for part in parts.values()):
        return
    for name, child in children.items():
        if is_normalisation(name, child):
            raise LoaderNeededError(
                f"it holds {name} beside its network, and does not say how it is used."
            )


def _size(node: Any) -> int:
    if models.is_network(node):
        return _NETWORK_SIZE
    if isinstance(node, dict | list | tuple):
        return len(node)
    return getattr(node, "size", 0)


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, dict) and len(node) <= _MAX_DICT_CHILDREN:
        return {str(name): child for name, child in node.items() if isinstance(name, str | int)}
    if isinstance(node, list | tuple) and len(node) <= _MAX_LIST_CHILDREN:
        return {str(index): child for index, child in enumerate(node)}
    return {}


def _join(path: str, name: str) -> str:
    return f"{path}/{name}" if path and name else path or name
