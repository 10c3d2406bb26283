"""The policies of a tournament, ready to play any stretch of any lineup's games."""

import math
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.envs.tabular import TabularEnv, tabular
from arena.exact.backward import optimal_return
from arena.exact.forward import evaluate
from arena.play.engine import play
from arena.play.games import Games
from arena.play.lookup import Lookup
from arena.play.openings import Lines, with_openings
from arena.policy.base import Policy
from arena.policy.baselines import baseline_policy, baseline_table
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
    return Luck.of(
        seeds if len(spans) == 1 else seeds.repeat([span.games for span in spans]), numbers
    )


class MatchSampler:
    """Lineups of policies that go by the position alone play from tables, if the environment has them."""

    def __init__(
        self, env: Environment, policies: Sequence[Policy], openings: Lines | None = None
    ) -> None:
        self.env, self.policies, self._openings, self._compiled = (
            env,
            policies,
            openings,
            tabular(env),
        )
        self._abandoned = False
        self._tables: list[Floats] = []
        if self._compiled:
            stand_in = baseline_policy("random", env)  # keeps the numbering, and is never looked up
            self._tables = tabulate(
                [policy if policy.positional else stand_in for policy in policies], self._compiled
            )
        self._lookup = Lookup(self._compiled, self._tables) if self._compiled else None

    def exact(self, lineups: Sequence[Sequence[int]]) -> list[dict[str, float | None]]:
        """The exact figures that each lineup's match keeps, if there can be any."""
        known = [] if self._openings else list(filter(self._looked_up, lineups))
        figures = iter(self._figures(self._compiled, known) if known and self._compiled else ())
        return [next(figures) if known and self._looked_up(lineup) else {} for lineup in lineups]

    def _looked_up(self, lineup: Sequence[int]) -> bool:
        first, last = self.policies[lineup[0]], self.policies[lineup[-1]]
        return self._compiled is not None and first.positional and last.positional

    def _figures(
        self, env: TabularEnv, lineups: Sequence[Sequence[int]]
    ) -> list[dict[str, float | None]]:
        figures = evaluate(env, self._tables, np.array(lineups))
        columns = dict(
            zip(
                ("exact_first_wins", "exact_draws", "exact_second_wins"),
                figures.outcomes.T,
                strict=True,
            )
        )
        columns["exact_return"] = figures.returns[:, 0]
        if env.seats == 1:
            perfect = evaluate(env, [baseline_table("perfect", env)], np.zeros((1, 1), int))
            columns |= {"exact_steps": figures.steps, "exact_success": figures.success}
            columns["optimal_return"] = np.full(len(lineups), optimal_return(env))
            columns["perfect_steps"] = perfect.steps.repeat(len(lineups))
        rows = np.column_stack(list(columns.values())).tolist()
        return [
            {name: None if math.isnan(x) else x for name, x in zip(columns, row, strict=True)}
            for row in rows
        ]

    def batches(self, spans: Iterable[Span]) -> Iterator[list[Span]]:
        """Cut long spans and join short ones, into the batches that play fastest."""
        batch: list[Span] = []
        room = self._batch_games
        for span in spans:
            if not self._looked_up(span.lineup):
                # A network's outputs vary with its batch, so these go by the lineup alone.
                size = self._batch_of(span.lineup)
                cuts = [
                    span.start,
                    *range(span.start // size * size + size, span.stop, size),
                    span.stop,
                ]
                yield from (
                    [span._replace(start=start, stop=stop)] for start, stop in pairwise(cuts)
                )
                continue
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
        """`spans` is one of `batches`."""
        if not (self._compiled and self._lookup and self._looked_up(spans[0].lineup)):
            return self._ask(*spans)
        which = np.arange(len(spans), dtype=np.int32).repeat([span.games for span in spans])
        choose = self._lookup.seated(np.array([span.lineup for span in spans]))
        return play(self._compiled, with_openings(choose, self._openings), which, luck_of(spans))

    def abandon(self) -> None:
        """Stop the batches that other threads are playing."""
        self._abandoned = True
        for policy in self.policies:
            policy.abandon()

    def _ask(self, span: Span) -> Games:
        lineup = [self.policies[policy] for policy in span.lineup]
        lead = (
            span.start % self._batch_of(span.lineup)
            if any(policy.interleaved for policy in lineup)
            else 0
        )
        luck, players = (
            luck_of([span._replace(start=span.start - lead)]),
            [policy.seated() for policy in lineup],
        )

        def choose(states: States, _: Ints, luck: Luck) -> Ints:
            if self._abandoned:
                raise CancelledError
            seats = self.env.seat(states)
            if seats.min() == seats.max():
                return players[int(seats[0])].moves(states, luck)
            chosen = np.empty(len(states), np.intp)
            for seat, player in enumerate(players):
                rows = np.flatnonzero(seats == seat)
                chosen[rows] = player.moves(states[rows], luck.take(rows))
            return chosen

        games = play(
            self.env,
            with_openings(choose, self._openings),
            np.zeros(len(luck.numbers), np.int8),
            luck,
        )
        if causes := {
            number: cause for player in players for number, cause in player.causes.items()
        }:
            games = replace(
                games, causes=np.array([causes.get(number, "") for number in luck.numbers], object)
            )
        return games[lead:] if lead else games

    def _batch_of(self, lineup: Sequence[int]) -> int:
        return min(self._batch_games, *(self.policies[policy].batch_games for policy in lineup))

    @cached_property
    def _batch_games(self) -> int:
        return max(
            BLOCK, min(self.env.batch_games, _BATCH_CELLS // self.env.step_limit // BLOCK * BLOCK)
        )

    @cached_property
    def _batch_spans(self) -> int:
        return max(1, _BATCH_CELLS // 16 // self._compiled.positions) if self._compiled else 1
