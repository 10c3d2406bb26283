"""Exact results of lineups: probability flows forward through the tables, up to the step limit."""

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
class Expectations:
    """What each of some lineups can expect. What the sweep cannot tell is NaN.

    Attributes:
        returns: [lineups, seats]. NaN where a forfeit could wipe two seats' rewards along the way.
        steps: The number of choices in a game [lineups].
        success: The chance of reaching a solo task's goal [lineups]. NaN if that goes by a sum of
            rewards along the way.
        outcomes: The chances that the first seat wins, of a draw, and that the second seat wins
            [lineups, 3]. NaN in a solo task, and where rewards come before the last move, since
            the winner then depends on the path.
    """

    returns: Floats
    steps: Floats
    success: Floats
    outcomes: Floats


def evaluate(env: TabularEnv, tables: Sequence[Floats], lineups: Ints) -> Expectations:
    """Work out what lineups can expect.

    Args:
        env: The environment's tables.
        tables: Each policy's probabilities [positions, choices].
        lineups: Indices into `tables` [lineups, seats]. They are swept together, and moves that
            none of them makes are skipped, so it is fastest to sort them by their first seat.
    """
    stack = _stacked(tables)

    def swept(batch: Ints) -> Expectations:
        return _expectations(env, *_sweep(env, stack, batch))

    batches = _batches(lineups, size=max(1, _CELLS_AT_ONCE // env.positions))
    threads = 1 if len(batches) < 4 else None
    parts = list(in_order(swept, batches, threads))
    digits = 12 if env.seats == 1 else 14
    return Expectations(
        returns=np.concatenate([part.returns for part in parts]).round(digits),
        steps=np.concatenate([part.steps for part in parts]).round(digits),
        success=np.concatenate([part.success for part in parts]).round(digits),
        outcomes=np.concatenate([part.outcomes for part in parts]).round(digits),
    )


def results(env: TabularEnv, table: Floats, opponent: Floats, seat: int) -> list[float]:
    """The chances that the policy `table` wins, draws and loses in `seat` against `opponent`."""
    expected = evaluate(env, [table, opponent], np.array([[seat, 1 - seat]]))
    outcomes: list[float] = expected.outcomes[0].tolist()
    return outcomes[::-1] if seat else outcomes


def decisions(env: TabularEnv, table: Floats, opponent: Floats, seat: int) -> Floats:
    """How often in a game the policy `table`, in `seat`, can expect to move in each position."""
    visits, _ = _sweep(env, _stacked([table, opponent]), np.array([[seat, 1 - seat]]))
    moves: Floats = visits[0, : env.positions] * (env.movers == seat)
    return moves


def _batches(lineups: Ints, size: int) -> list[Ints]:
    """Runs of up to `size` lineups. If one will not do, each has one policy in the first seat."""
    if len(lineups) <= size:
        return [lineups]
    groups = np.split(lineups, np.flatnonzero(np.diff(lineups[:, 0])) + 1)
    return [group[start : start + size] for group in groups for start in range(0, len(group), size)]


def _expectations(env: TabularEnv, visits: Floats, earned: Floats) -> Expectations:
    """What follows from the two results of `_sweep`."""
    ends = visits[:, env.positions :]
    returns = earned + ends @ env.payoffs[env.positions :]
    if env.midway is not None and env.seats == 2:
        # A forfeit wipes what was earned on the way to it, which the sweep does not keep apart.
        can_forfeit = ends[:, : env.seats].any(axis=1)
        returns[can_forfeit] = np.nan
    steps = visits[:, : env.positions].sum(axis=1)
    return Expectations(returns, steps, _success(env, ends), _outcomes(env, ends))


def _outcomes(env: TabularEnv, ends: Floats) -> Floats:
    """The chance of each winner [lineups, 3], given that of each end row [lineups, end rows]."""
    if env.midway is not None or env.seats == 1:
        return np.full((len(ends), 3), np.nan)
    first_results = env.results[env.positions :, 0]
    first = ends @ (first_results > 0)
    second = ends @ (first_results < 0)
    return np.stack([first, 1 - first - second, second], axis=1).clip(0, 1)


def _success(env: TabularEnv, ends: Floats) -> Floats:
    """The chance of success [lineups], given that of each end row [lineups, end rows]."""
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
    """The policies' probabilities side by side [positions * choices, policies]."""
    return np.stack(tables).reshape(len(tables), -1).T.copy()


def _sweep(env: TabularEnv, stack: Floats, lineups: Ints) -> tuple[Floats, Floats]:
    """Follow every lineup's probability from the start, a step at a time.

    Returns:
        The expected visits to each row [lineups, rows], and the expected rewards before the last
        move [lineups, seats].
    """
    count = len(lineups)
    visits = np.zeros((len(env.payoffs), count))
    earned = np.zeros((count, env.seats))
    rows, chances = env.distinct_starts
    mass: Floats = chances[:, None].repeat(count, axis=1)  # the chance of being in each of `rows`
    for _ in range(env.step_limit):
        occupied = _row_sums(mass) > _NEGLIGIBLE
        if not occupied.any():
            break
        visits[rows] += mass
        by_seat, targets = _transitions(env, rows.astype(np.intp).tobytes())
        arrived: Floats = np.zeros(len(targets) * count)
        for transitions in by_seat:
            taken = np.flatnonzero(occupied.take(transitions.sources))
            policies = lineups[:, transitions.seat]
            weights = _chances_of(stack, transitions.moves.take(taken), policies)
            used = np.flatnonzero(_row_sums(weights) > 0)
            taken = taken.take(used)
            weights = weights.take(used, axis=0)
            if env.chances.shape[2] > 1:
                weights = weights * env.chances.take(transitions.edges.take(taken))[:, None]
            flow = mass.take(transitions.sources.take(taken), axis=0)
            flow *= weights
            if env.midway is not None:
                earned += flow.T @ env.midway.take(transitions.edges.take(taken), axis=0)
            bins = transitions.places.take(taken)[:, None] * count + np.arange(count)
            arrived += sums(bins.ravel(), flow.ravel(), len(arrived))
        arrived = arrived.reshape(-1, count)
        first_end = int(np.searchsorted(targets, env.positions))
        visits[targets[first_end:]] += arrived[first_end:]
        rows = targets[:first_end]
        mass = arrived[:first_end]
    return visits.T, earned


def _row_sums(values: Floats) -> Floats:
    """Faster than `sum` along a short last axis."""
    totals: Floats = values @ np.ones(values.shape[1])
    return totals


def _chances_of(stack: Floats, moves: Ints, policies: Ints) -> Floats:
    """The chance of each move [moves, policies], or [moves, 1] if the policies are all the same."""
    low = policies.min()
    high = policies.max()
    if low == high:
        shared: Floats = stack.take(moves * stack.shape[1] + low)
        return shared[:, None]
    chances: Floats = stack[moves, low : high + 1]
    if not np.array_equal(policies, np.arange(low, high + 1)):
        chances = chances.take(policies - low, axis=1)
    return chances


class _Transitions(NamedTuple):
    """One seat's transitions out of some rows.

    Attributes:
        seat: Whose they are.
        sources: The place of each one's row among those rows.
        moves: Flat indices into a policy's [positions, choices].
        edges: Flat indices into the environment's [rows, choices, outcomes].
        places: The place of each one's target among the targets of both seats.
    """

    seat: int
    sources: Ints
    moves: Ints
    edges: Ints
    places: Ints


@lru_cache(maxsize=256)
def _transitions(env: TabularEnv, packed_rows: bytes) -> tuple[list[_Transitions], Ints]:
    """Each seat's transitions out of some rows, and the sorted rows that they lead to.

    They are cached because every sweep meets the same sets of rows, whatever the policies.
    """
    rows = np.frombuffer(packed_rows, np.intp)
    sources, choices, edges = env.transitions(rows)
    moves = rows[sources] * env.chances.shape[1] + choices
    targets, places = np.unique(env.targets.take(edges), return_inverse=True)
    by_seat = []
    for seat in range(env.seats):
        own = env.movers[rows[sources]] == seat
        if own.any():
            by_seat.append(_Transitions(seat, sources[own], moves[own], edges[own], places[own]))
    return by_seat, targets
