"""The one exact evaluator: probability flows forward through the transition table, up to the step limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from arena.core.arrays import Floats, Ints, sums
from arena.core.parallel import in_order
from arena.envs.compiled import Compiled

_CELLS_AT_ONCE = 1 << 19
_NEGLIGIBLE = 1e-18


@dataclass(frozen=True)
class Figures:
    """For each lineup: expected `returns` [lineups, seats] and `steps`, and `outcomes` [lineups, 3].

    The outcomes are the chances that the first seat wins, of a draw, and that the second seat wins. They are NaN
    where rewards come before the last move, since the winner then depends on the path.
    """

    returns: Floats
    steps: Floats
    outcomes: Floats


def evaluate(env: Compiled, tables: Sequence[Floats], lineups: Ints) -> Figures:
    """Score `lineups` [lineups, seats] of indices into `tables`, each a policy's probabilities [positions, choices].

    Lineups are swept together, and moves that none of them makes are skipped. So sort them by their first seat.
    """
    stack = np.stack(tables).reshape(len(tables), -1)
    size = max(1, _CELLS_AT_ONCE // env.positions)
    groups = np.split(lineups, np.flatnonzero(np.diff(lineups[:, 0])) + 1) if len(lineups) > size else [lineups]
    batches = [group[start : start + size] for group in groups for start in range(0, len(group), size)]
    parts = in_order(lambda batch: _figures(env, *_sweep(env, stack, batch)), batches, 1 if len(batches) < 4 else None)
    return Figures(*(np.concatenate(column).round(14) for column in zip(*parts, strict=True)))


def visits(env: Compiled, lineup: Sequence[Floats]) -> Floats:
    """How often a game between the policies of `lineup` is expected to call for a move in each position."""
    reached, _ = _sweep(env, np.stack(lineup).reshape(len(lineup), -1), np.arange(len(lineup))[None])
    return reached[0, : env.positions]


def _figures(env: Compiled, reached: Floats, earned: Floats) -> tuple[Floats, Floats, Floats]:
    ends, payoffs = reached[:, env.positions :], env.payoffs[env.positions :]
    lead = payoffs[:, 0] - payoffs[:, -1]
    first, second = ends @ (lead > 0), ends @ (lead < 0)
    outcomes = np.stack([first, 1 - first - second, second], axis=1).clip(0, 1)
    if env.midway is not None:
        outcomes[:] = np.nan
    return earned + ends @ payoffs, reached[:, : env.positions].sum(axis=1), outcomes


def _sweep(env: Compiled, stack: Floats, lineups: Ints) -> tuple[Floats, Floats]:
    """Expected visits to each row [lineups, rows], and expected rewards before the last move [lineups, seats]."""
    reached, earned = np.zeros((len(lineups), len(env.payoffs))), np.zeros((len(lineups), env.seats))
    rows, chances = env.starts()
    mass: Floats = np.tile(chances, (len(lineups), 1))
    flows = None
    for _ in range(env.step_limit):
        if mass.sum() < _NEGLIGIBLE:
            break
        if flows is None or not np.array_equal(rows, flows.rows):  # with cycles, the same rows soon recur
            flows = _Flows(env, stack, lineups, rows)
        reached[:, rows] += mass
        flow = mass.take(flows.sources, axis=1)
        flow *= flows.weights
        if env.midway is not None:
            earned += flow @ flows.rewards
        arrived = sums(flows.bins, flow.ravel()).reshape(len(lineups), -1)
        live = int(np.searchsorted(flows.targets, env.positions))
        reached[:, flows.targets[live:]] += arrived[:, live:]
        rows, mass = flows.targets[:live], arrived[:, :live]
    return reached, earned


class _Flows:
    """The transitions out of `rows` that some lineup can take, and each lineup's chance of taking each."""

    def __init__(self, env: Compiled, stack: Floats, lineups: Ints, rows: Ints) -> None:
        self.rows = rows
        choices, outcomes = env.chances.shape[1:]
        sources, edges, weights = [], [], []
        for seat in np.flatnonzero(np.bincount(env.movers[rows])):
            mine = np.flatnonzero(env.movers[rows] == seat)
            possible = np.column_stack([env.allowed[rows[mine]], np.ones(len(mine), bool)])
            source, choice = np.nonzero(possible)
            moves = rows[mine[source]] * choices + choice
            policies, seated = np.unique(lineups[:, seat], return_inverse=True)
            chosen = np.stack([stack[policy].take(moves) for policy in policies])
            chances = env.chances.reshape(-1, outcomes)[moves]
            move, outcome = np.nonzero((chances > 0) & (chosen.max(axis=0) > 0)[:, None])
            sources.append(mine[source[move]])
            edges.append(moves[move] * outcomes + outcome)
            weights.append((chosen.take(move, axis=1) * chances[move, outcome])[seated])
        self.sources, self.weights, edge = np.concatenate(sources), np.hstack(weights), np.concatenate(edges)
        self.targets, places = np.unique(env.targets.take(edge), return_inverse=True)
        self.bins = (places + len(self.targets) * np.arange(len(lineups))[:, None]).ravel()
        if env.midway is not None:
            self.rewards = env.midway[edge]
