"""The policies of a tournament, ready to play any stretch of any lineup's games."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.luck import Luck, pick, thresholds
from arena.envs.base import Environment, States
from arena.envs.compiled import compiled
from arena.exact.backward import optimal_return
from arena.exact.forward import evaluate
from arena.play.engine import Chooser, play
from arena.play.games import Games
from arena.play.lookup import Lookup
from arena.policy.base import Policy
from arena.policy.baselines import baseline_table
from arena.policy.loading import tabulate

BLOCK = 1000  # games in a stored block; batches break only between blocks
_BATCH_CELLS = 1 << 24


class Span(NamedTuple):
    """Games `start` up to `stop` of a series: all the games that one lineup would play under one seed."""

    series: str
    lineup: tuple[int, ...]
    start: int
    stop: int

    @property
    def games(self) -> int:
        return self.stop - self.start


def luck_of(spans: Sequence[Span]) -> Luck:
    seeds = np.array([int(span.series[:16], 16) for span in spans], np.uint64)
    numbers = np.concatenate([np.arange(span.start, span.stop) for span in spans])
    return Luck.of(seeds if len(spans) == 1 else seeds.repeat([span.games for span in spans]), numbers)


class Field:
    def __init__(self, env: Environment, policies: Sequence[Policy]) -> None:
        self.env, self.policies = env, policies
        self._compiled = compiled(env) if all(policy.positional for policy in policies) else None
        self._tables = tabulate(policies, self._compiled) if self._compiled else []
        self._lookup = Lookup(self._compiled, self._tables) if self._compiled else None

    def exact(self, lineups: Sequence[Sequence[int]]) -> list[dict[str, float | None]]:
        """The exact figures that each lineup's match keeps, if there can be any."""
        if not self._compiled:
            return [{} for _ in lineups]
        figures = evaluate(env := self._compiled, self._tables, np.array(lineups))
        columns = dict(zip(("exact_first_wins", "exact_draws", "exact_second_wins"), figures.outcomes.T, strict=True))
        columns["exact_return"] = figures.returns[:, 0]
        if env.seats == 1:
            perfect = evaluate(env, [baseline_table("perfect", env)], np.zeros((1, 1), int))
            columns |= {"exact_steps": figures.steps, "exact_success": figures.success}
            columns["optimal_return"] = np.full(len(lineups), optimal_return(env))
            columns["perfect_steps"] = perfect.steps.repeat(len(lineups))
        rows = np.column_stack(list(columns.values())).tolist()
        return [{name: None if math.isnan(x) else x for name, x in zip(columns, row, strict=True)} for row in rows]

    def batches(self, spans: Iterable[Span]) -> Iterator[list[Span]]:
        """Cut long spans and join short ones, into the batches that play fastest."""
        batch: list[Span] = []
        room = self._batch_games
        for span in spans:
            while span.games:
                stop = min(span.stop, (span.start + room) // BLOCK * BLOCK)
                if stop > span.start:
                    batch.append(span._replace(stop=stop))
                    room -= stop - span.start
                    span = span._replace(start=stop)
                if span.games or len(batch) == self._batch_spans:
                    yield batch
                    batch, room = [], self._batch_games
        if batch:
            yield batch

    def play(self, spans: Sequence[Span]) -> Games:
        lineups = np.array([span.lineup for span in spans])
        which = np.arange(len(spans), dtype=np.int32).repeat([span.games for span in spans])
        if self._compiled and self._lookup:
            return play(self._compiled, self._lookup.seated(lineups), which, luck_of(spans))
        return play(self.env, self._asking(lineups), which, luck_of(spans))

    @cached_property
    def _batch_games(self) -> int:
        return max(BLOCK, min(self.env.batch_games, _BATCH_CELLS // self.env.step_limit // BLOCK * BLOCK))

    @cached_property
    def _batch_spans(self) -> int:
        """A network's outputs vary with the rest of its batch, so only lookups share a batch between series."""
        return max(1, _BATCH_CELLS // 16 // self._compiled.positions) if self._compiled else 1

    def _asking(self, lineups: Ints) -> Chooser:
        def choose(states: States, which: Ints, luck: Luck) -> Ints:
            movers = lineups[which, self.env.seat(states)]
            probabilities: Floats = np.empty((len(states), self.env.actions + 1))
            for policy in np.flatnonzero(np.bincount(movers)).tolist():
                rows = np.flatnonzero(movers == policy)
                probabilities[rows] = self.policies[policy].probabilities(states[rows], luck.take(rows))
            return pick(thresholds(probabilities), luck.for_choice())

        return choose
