"""The steps in order: container -> records -> keys and actions -> meaning -> artifact."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations, product
from typing import Any

import numpy as np

from arena.core.errors import PolicyFileError
from arena.envs.base import SEATS, Environment
from arena.envs.board import BoardGame
from arena.envs.registry import DEFAULT, make
from arena.envs.tabular import tabular
from arena.importers import containers, export, networks, tables
from arena.importers.boards import BoardTable
from arena.importers.choice import settle
from arena.importers.descriptions import described, shape_of
from arena.importers.layout import FORM_OPTIONS, Layout
from arena.importers.request import Imported, Request
from arena.importers.search import Part, Search
from arena.importers.solo import StateTable
from arena.importers.weights import Stack
from arena.policy.artifact import Artifact
from arena.policy.q_policy import QPolicy, table_artifact


def from_files(contents: Sequence[bytes], request: Request) -> Imported:
    """One file, or one for each seat."""
    formats, trees = zip(*map(containers.unpack, contents), strict=True)
    if len(trees) == 1 and (own := export.read_back(trees[0], request)):
        return Imported(own, "a file exported by arena")
    env = request.env or request.named(export.env_of(trees[0]) or DEFAULT)
    return from_trees(trees, formats[0], replace(request, env=env))


def from_trees(trees: Sequence[Any], form: str, request: Request) -> Imported:
    env, told, reused = make(request.env or DEFAULT), request.told, Layout()
    search = Search(env)
    parts = _parts(search, trees, told.key)
    shape = shape_of(parts.values())
    if shape in str(request.earlier.get("shape", "")).split(" | "):
        reused = Layout.of(request.earlier["told"]).without(*told.options())
        told = told.over(reused)
    if reused.key:
        parts = _parts(search, trees, reused.key)
    sample, given = next(iter(parts.values())), told
    if not isinstance(sample, Stack):
        given = told.over(sample.records.stated).over(Layout(ties=sample.records.customary.ties))
    seated = len(trees) > 1 or "," in (told.key or "")
    reading = settle(_readings(parts, given, env, seated, search.turns), given, env)
    chosen = parts.get((reading.layout.key or "").split(",")[0], sample)
    if request.told.key:  # the next version may come with or without its --key
        with suppress(PolicyFileError):
            shape += " | " + shape_of(_parts(search, trees, None).values())
    return Imported(
        reading.artifact, f"{form}, {described(chosen)}", shape, reading.layout, told, reused
    )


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
        turns
        or set(map(tables.seat_of, names)) == {0, 1}
        or ends in ({"1", "-1"}, {"1", "2"}, {"0", "1"})
    )
    boards = {name: part for name, part in parts.items() if isinstance(part, BoardTable)}
    if (seated or paired) and len(boards) == len(parts) and isinstance(env, BoardGame):
        possible = product(names, repeat=2) if turns else permutations(names)
        yield from tables.readings(
            boards, [(names[0], names[-1])] if seated else list(possible), told, env
        )
        return
    if seated:
        yield from _network_pair(list(parts.values()), told, env)
        return
    for name, part in parts.items():
        own = replace(told, key=name) if len(parts) > 1 else told
        if isinstance(part, Stack):
            yield from networks.readings(part, own, env)
        elif isinstance(part, StateTable):
            own = own.without(*FORM_OPTIONS)
            yield (
                own,
                table_artifact(
                    env, part.states, part.values, own.rule(), own.seat_numbers(env.seats)
                ),
            )
        elif isinstance(env, BoardGame):
            yield from tables.readings({name: part}, [(name, name)], own, env)


def _network_pair(
    parts: Sequence[Part], told: Layout, env: Environment
) -> Iterator[tuple[Layout, Artifact]]:
    """A network for each seat becomes one table."""
    stacks = [part for part in parts if isinstance(part, Stack)]
    alike = len(stacks) == len(parts) and described(stacks[0]) == described(stacks[-1])
    if not (alike and env.seats > 1 and (listed := tabular(env))):
        raise PolicyFileError(
            "these two cannot be joined into one policy. Register each alone, with --seats."
        )
    firsts, seconds = (networks.readings(stack, told, env) for stack in (stacks[0], stacks[-1]))
    for (layout, first), (_, second) in zip(firsts, seconds, strict=True):
        one, two = (QPolicy(env, artifact).values(listed.states) for artifact in (first, second))
        values = np.where((listed.movers == 0)[:, None], one, two)
        yield (
            layout,
            table_artifact(
                env, listed.states, values, layout.rule("first"), layout.seat_numbers(env.seats)
            ),
        )
