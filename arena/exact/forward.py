"""The one exact evaluator: probability flows forward through the transition table, up to the step limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints, sums
from arena.core.parallel import in_order
from arena.envs.tabular import TabularEnv

_CELLS_AT_ONCE = 1 << 19
_NEGLIGIBLE = 1e-18


@dataclass(frozen=True)
class Figures:
    """For each lineup: expected `returns` [lineups, seats] and `steps`, the chance of `success` in a solo
    task, and `outcomes` [lineups, 3].

    The outcomes are the chances that the first seat wins, of a draw, and that the second seat wins. They are NaN
    where rewards come before the last move, since the winner then depends on the path.
    """

    returns: Floats
    steps: Floats
    success: Floats
    outcomes: Floats


def evaluate(env: TabularEnv, tables: Sequence[Floats], lineups: Ints) -> Figures:
    """Score `lineups` [lineups, seats] of indices into `tables`, each a policy's probabilities [positions, choices].

    Lineups are swept together, and moves that none of them makes are skipped. So sort them by their first seat.
    """
    stack = _stacked(tables)
    size = max(1, _CELLS_AT_ONCE // env.positions)
    groups = (
        np.split(lineups, np.flatnonzero(np.diff(lineups[:, 0])) + 1)
        if len(lineups) > size
        else [lineups]
    )
    batches = [
        group[start : start + size] for group in groups for start in range(0, len(group), size)
    ]
    parts = in_order(
        lambda batch: _figures(env, *_sweep(env, stack, batch)),
        batches,
        1 if len(batches) < 4 else None,
    )
    return Figures(
        *(
            np.concatenate(column).round(12 if env.seats == 1 else 14)
            for column in zip(*parts, strict=True)
        )
    )


def results(env: TabularEnv, table: Floats, opponent: Floats, seat: int) -> list[float]:
    """The chances that the policy `table` wins, draws and loses in `seat`."""
    outcomes: list[float] = (
        evaluate(env, [table, opponent], np.array([[seat, 1 - seat]])).outcomes[0].tolist()
    )
    return outcomes[::-1] if seat else outcomes


def decisions(env: TabularEnv, table: Floats, opponent: Floats, seat: int) -> Floats:
    """How often in a game the policy `table`, in `seat`, can expect to move in each position."""
    reached, _ = _sweep(env, _stacked([table, opponent]), np.array([[seat, 1 - seat]]))
    moves: Floats = reached[0, : env.positions] * (env.movers == seat)
    return moves


def _figures(env: TabularEnv, reached: Floats, earned: Floats) -> tuple[Floats, ...]:
    ends, payoffs = reached[:, env.positions :], env.payoffs[env.positions :]
    lead = env.results[env.positions :, 0]
    first, second = ends @ (lead > 0), ends @ (lead < 0)
    outcomes = np.stack([first, 1 - first - second, second], axis=1).clip(0, 1)
    if env.midway is not None or env.seats == 1:
        outcomes[:] = np.nan
    returns = earned + ends @ payoffs
    if env.midway is not None and env.seats == 2:
        # A forfeit wipes what was earned on the way to it, which the sweep does not keep apart.
        can_forfeit = ends[:, : env.seats].any(axis=1)
        returns[can_forfeit] = np.nan
    steps = reached[:, : env.positions].sum(axis=1)
    return returns, steps, _success(env, ends), outcomes


def _success(env: TabularEnv, ends: Floats) -> Floats:
    """The chance of success [lineups], given that of reaching each end row [lineups, end rows]."""
    if env.midway is not None and _success_goes_by_return(env):
        return np.full(len(ends), np.nan)
    success = ends @ env.successes[env.positions :]
    if env.successes[0]:  # lasting until the step limit counts
        success += 1 - ends.sum(axis=1)
    return success.clip(0, 1)


def _success_goes_by_return(env: TabularEnv) -> bool:
    finished = np.array([False, True])
    at_worst = env.succeeded(finished, np.full(2, -np.inf))
    at_best = env.succeeded(finished, np.full(2, np.inf))
    return not np.array_equal(at_worst, at_best)


def _stacked(tables: Sequence[Floats]) -> Floats:
    """[positions * choices, policies]"""
    return np.stack(tables).reshape(len(tables), -1).T.copy()


def _sweep(env: TabularEnv, stack: Floats, lineups: Ints) -> tuple[Floats, Floats]:
    """Expected visits to each row [lineups, rows], and expected rewards before the last move [lineups, seats]."""
    count = len(lineups)
    reached, earned = np.zeros((len(env.payoffs), count)), np.zeros((count, env.seats))
    rows, chances = env.distinct_starts
    mass: Floats = chances[:, None].repeat(count, axis=1)
    for _ in range(env.step_limit):
        if not (occupied := mass @ np.ones(count) > _NEGLIGIBLE).any():
            break
        reached[rows] += mass
        parts, targets = _transitions(env, rows.astype(np.intp).tobytes())
        arrived: Floats = np.zeros(len(targets) * count)
        for part in parts:
            taken = np.flatnonzero(occupied.take(part.sources))
            weights = _chances_of(stack, part.moves.take(taken), lineups[:, part.seat])
            used = np.flatnonzero(weights @ np.ones(weights.shape[1]) > 0)
            taken, weights = taken.take(used), weights.take(used, axis=0)
            flow = mass.take(part.sources.take(taken), axis=0)
            if env.chances.shape[2] > 1:
                weights = weights * env.chances.take(part.edges.take(taken))[:, None]
            flow *= weights
            if env.midway is not None:
                earned += flow.T @ env.midway.take(part.edges.take(taken), axis=0)
            bins = part.places.take(taken)[:, None] * count + np.arange(count)
            arrived += sums(bins.ravel(), flow.ravel(), len(arrived))
        arrived, live = arrived.reshape(-1, count), int(np.searchsorted(targets, env.positions))
        reached[targets[live:]] += arrived[live:]
        rows, mass = targets[:live], arrived[:live]
    return reached.T, earned


def _chances_of(stack: Floats, moves: Ints, policies: Ints) -> Floats:
    """[moves, policies], or [moves, 1] if the policies are all the same."""
    low, high = policies.min(), policies.max()
    if low == high:
        shared: Floats = stack.take(moves * stack.shape[1] + low)
        return shared[:, None]
    nearby: Floats = stack[moves, low : high + 1]
    return (
        nearby
        if np.array_equal(policies, np.arange(low, high + 1))
        else nearby.take(policies - low, axis=1)
    )


class _Transitions(NamedTuple):
    """One seat's transitions out of some rows, as indices: of the row among those, of the move in a policy's table,
    of the edge in the environment's tables, and of the target among all the targets."""

    seat: int
    sources: Ints
    moves: Ints
    edges: Ints
    places: Ints


@lru_cache(maxsize=256)
def _transitions(env: TabularEnv, packed_rows: bytes) -> tuple[list[_Transitions], Ints]:
    """Every sweep meets the same sets of rows, whatever the policies. With cycles they also recur within a sweep."""
    rows = np.frombuffer(packed_rows, np.intp)
    sources, choices, edges = env.transitions(rows)
    moves = rows[sources] * env.chances.shape[1] + choices
    targets, places = np.unique(env.targets.take(edges), return_inverse=True)
    seats = [(seat, env.movers[rows[sources]] == seat) for seat in range(env.seats)]
    parts = [
        _Transitions(seat, sources[its], moves[its], edges[its], places[its])
        for seat, its in seats
        if its.any()
    ]
    return parts, targets
