"""The steps in order: container -> records -> keys and actions -> meaning -> artifact."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import permutations, product
from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError
from arena.envs.base import SEATS, Environment
from arena.envs.board import BoardGame
from arena.envs.compiled import compiled
from arena.envs.registry import DEFAULT, make
from arena.importers import containers, export, networks, tables
from arena.importers.boards import BoardTable
from arena.importers.choice import settle
from arena.importers.layout import Layout
from arena.importers.request import Imported, Request
from arena.importers.search import Part, Search
from arena.importers.solo import StateTable
from arena.importers.weights import Stack
from arena.policy.artifact import Artifact
from arena.policy.valued import Valued, table_artifact


def from_files(contents: Sequence[bytes], request: Request) -> Imported:
    """One file, or one for each seat."""
    formats, trees = zip(*map(containers.unpack, contents), strict=True)
    if len(trees) == 1 and (own := export.read_back(trees[0], request)):
        return Imported(own, "a file exported by arena")
    return from_trees(
        trees, formats[0], replace(request, env=request.env or request.named(export.env_of(trees[0]) or DEFAULT))
    )


def from_trees(trees: Sequence[Any], form: str, request: Request) -> Imported:
    env = make(request.env or DEFAULT)
    search = Search(env)
    parts = _parts(search, trees, request.told.key)
    shape = "; ".join(dict.fromkeys(map(_shape, parts.values())))
    told, reused = request.told, Layout()
    if (
        shape in str(request.earlier.get("shape", "")).split(" | ")
        and (earlier := Layout.of(request.earlier["told"])).options()
    ):
        reused = Layout.of({name: value for name, value in earlier.options().items() if name not in told.options()})
        told = told.over(reused)
        parts = _parts(search, trees, told.key) if reused.key else parts
    sample = next(iter(parts.values()))
    given = (
        told.over(sample.records.stated).over(Layout(ties=sample.records.customary.ties))
        if not isinstance(sample, Stack)
        else told
    )
    reading = settle(
        _readings(parts, given, env, seated=len(trees) > 1 or "," in (told.key or ""), turns=search.turns), given, env
    )
    chosen = parts.get((reading.layout.key or "").split(",")[0], sample)
    whole = shape if not request.told.key else _whole_shape(search, trees, shape)
    return Imported(reading.artifact, f"{form}, {_described(chosen)}", whole, reading.layout, told, reused)


def _whole_shape(search: Search, trees: Sequence[Any], keyed: str) -> str:
    """The next version may come with or without its --key."""
    try:
        return f"{keyed} | " + "; ".join(dict.fromkeys(map(_shape, _parts(search, trees, None).values())))
    except PolicyFileError:
        return keyed


def _parts(search: Search, trees: Sequence[Any], key: str | None) -> dict[str, Part]:
    if len(trees) == 1:
        return search.parts(trees[0], key)
    each = [search.parts(tree, key) for tree in trees]
    for parts in each:
        if len(parts) > 1:
            raise PolicyFileError(f"it holds {', '.join(parts)}. Choose one with --key.")
    return {seat: next(iter(parts.values())) for seat, parts in zip(SEATS, each, strict=True)}


def _readings(
    parts: Mapping[str, Part], told: Layout, env: Environment, seated: bool, turns: bool
) -> Iterator[tuple[Layout, Artifact]]:
    """Two parts are one for each seat if the user, the keys or their names say so. Otherwise each is a policy."""
    names = list(parts)
    ends = {name.rpartition("/")[2] for name in names}
    paired = len(names) == 2 and (
        turns or set(map(tables.seat_of, names)) == {0, 1} or ends in ({"1", "-1"}, {"1", "2"}, {"0", "1"})
    )
    boards = {name: part for name, part in parts.items() if isinstance(part, BoardTable)}
    if (seated or paired) and len(boards) == len(parts) and isinstance(env, BoardGame):
        lineups = [(names[0], names[-1])] if seated else product(names, repeat=2) if turns else permutations(names)
        yield from tables.readings(boards, list(lineups), told, env)
        return
    if seated:
        yield from _network_pair(list(parts.values()), told, env)
        return
    for name, part in parts.items():
        own = replace(told, key=name) if len(parts) > 1 else told
        if isinstance(part, Stack):
            yield from networks.readings(part, own, env)
        elif isinstance(part, StateTable):
            own = replace(own, marks=None, planes=None, channels=None, activation=None, digits=None, symmetry=None)
            yield own, table_artifact(env, part.states, part.values, own.rule(), own.seat_numbers(env.seats))
        elif isinstance(env, BoardGame):
            yield from tables.readings({name: part}, [(name, name)], own, env)


def _network_pair(parts: Sequence[Part], told: Layout, env: Environment) -> Iterator[tuple[Layout, Artifact]]:
    """A network for each seat becomes one table."""
    stacks = [part for part in parts if isinstance(part, Stack)]
    if (
        len(stacks) < len(parts)
        or _shape(stacks[0]) != _shape(stacks[-1])
        or env.seats == 1
        or not (listed := compiled(env))
    ):
        raise PolicyFileError("these two cannot be joined into one policy. Register each alone, with --seats.")
    for (layout, first), (_, second) in zip(
        *(networks.readings(stack, told, env) for stack in (stacks[0], stacks[-1])), strict=True
    ):
        one, two = (Valued(env, artifact).values(listed.states) for artifact in (first, second))
        values = np.where((listed.movers == 0)[:, None], one, two)
        yield layout, table_artifact(env, listed.states, values, layout.rule("first"), layout.seat_numbers(env.seats))


def _described(part: Part) -> str:
    if isinstance(part, StateTable):
        return f"{len(part.states):,} states with values for their actions"
    if isinstance(part, BoardTable):
        what = "a value for each board after a move" if part.after_move else "values for the actions of each board"
        return f"{len(part.boards):,} {'base-3 numbers' if part.coded else 'boards'} with {what}"
    if part.layers == [{"op": "onnx"}]:
        return f"a network with input {'x'.join(map(str, part.shape))}"
    widths = [len(bias) for _, bias in part.bare] or [
        len(array) for name, array in part.arrays.items() if name.endswith("bias")
    ]
    return f"a {'-'.join(map(str, [math.prod(part.shape), *widths]))} network"


def _shape(part: Part) -> str:
    """What must stay the same for a layout to carry over to the next version."""
    if not isinstance(part, BoardTable):
        return _described(part) if isinstance(part, Stack) else "numbered states"
    counts = np.column_stack([(part.boards == code).sum(axis=1) for code in range(3)])
    leads = [
        sorted(set(np.sign(counts[:, a] - counts[:, a - 1]).tolist()))
        for a in range(3)
        if np.ptp(counts[:, a] - counts[:, a - 1]) <= 2
    ]
    return f"{part.symbols} {leads} coded={part.coded} after={part.after_move}"
