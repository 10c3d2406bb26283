"""Value iteration on the model that the counted transitions of played episodes give."""

from typing import NamedTuple

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, sums
from arena.envs.tabular import TabularEnv

_SWEEPS = 100  # a plan starts from the last one, so it need not converge
_FINAL_SWEEPS = 5000
_STANDARD_ERRORS = 1.0  # what the final plan takes off each value in a solo task
_CONVERGED = 1e-9


class _Model(NamedTuple):
    """The transitions seen: for each, an entry, a group that it has led to, and how often."""

    entries: Ints
    next_groups: Ints
    probabilities: Floats


class Planner:
    """Values the entries of a table, from only those transitions that have been played.

    Each seat keeps two values of a position: against the worst reply seen, and against the average
    one. It takes the move with the best blend of the two.

    An edge is a flat index into [rows, choices, outcomes]. A group is a set of positions whose
    moves have the same entries, and which therefore have one value. Arrays by entry have a spare
    last place for illegal moves, and arrays by group one for the end of the game.

    Args:
        env: The environment's tables.
        entries: The entry [positions, actions] of each move, or -1 if it is illegal.
        rewards: The rewards [rows, choices, outcomes, seats] to plan for.
        discount: The discount for each of a seat's own moves.
        caution: The weight of the worst reply in the blend, from 0 to 1.
    """

    def __init__(
        self, env: TabularEnv, entries: Ints, rewards: Floats, discount: float, caution: float
    ) -> None:
        self._env = env
        self._discount = discount
        self._blend = np.array([caution, 1 - caution])
        self._rewards = rewards.reshape(-1, env.seats)
        self._size = int(entries.max()) + 2  # of arrays by entry

        final_rows = len(env.payoffs) - env.positions
        entry_of_move = np.pad(entries, [(0, final_rows), (0, 1)], constant_values=-1)
        self._entry_of_edge = entry_of_move.repeat(env.targets.shape[2])

        sorted_entries = np.sort(entries)
        as_bytes = sorted_entries.view(f"V{sorted_entries[0].nbytes}")
        _, firsts, groups = np.unique(as_bytes, return_index=True, return_inverse=True)
        self._group_of_row = np.pad(groups.ravel(), (0, final_rows), constant_values=len(firsts))
        self._options = sorted_entries[firsts].T.copy()  # entries [actions, groups]
        self._mover_of_group = env.movers[firsts]
        self._mover_of_entry = np.zeros(self._size, np.intp)
        self._mover_of_entry[self._options] = self._mover_of_group
        self._values = np.zeros((env.seats, 2, len(firsts) + 1))  # [seats, worst | average, groups]

    def plan(self, counts: Ints, sweeps: int = _SWEEPS, penalty: float = 0) -> Floats:
        """Each entry's value to its mover, or NaN if it has not been tried.

        Args:
            counts: How often each edge was taken.
            sweeps: The most sweeps of value iteration.
            penalty: Each entry loses this, divided by the square root of its tries.
        """
        edges = np.flatnonzero((counts > 0) & (self._entry_of_edge >= 0))
        entries = self._entry_of_edge[edges]
        tries = sums(entries, counts[edges], self._size)
        tried = tries > 0
        shares = counts[edges] / tries[entries]
        model = self._model(edges, shares)
        planned = np.full(self._size, np.nan)
        for seat in range(self._env.seats):
            rewards = sums(entries, shares * self._rewards[edges, seat], self._size)
            rewards -= penalty / np.sqrt(tries.clip(1))
            q_values = self._value_iteration(seat, rewards, model, tried, sweeps)
            own = (self._mover_of_entry == seat) & tried
            planned[own] = q_values[own]
        return planned[:-1].round(10)  # so that equal values tie

    def final(self, counts: Ints) -> Floats:
        """`plan` to full precision, and with no effect on later plans.

        Where chance decides, the highest value is often just the luckiest few tries. That is worth
        exploring, but not worth playing, so here each entry loses some of its standard error.
        """
        saved = self._values.copy()
        planned = self.plan(counts, _FINAL_SWEEPS)
        if self._env.seats == 1:
            deviation = self._deviation(counts, planned)
            if deviation:
                planned = self.plan(counts, _FINAL_SWEEPS, _STANDARD_ERRORS * deviation)
        self._values = saved
        return planned

    def _next_groups(self, edges: Ints) -> Ints:
        return self._group_of_row[self._env.targets.take(edges)]

    def _model(self, edges: Ints, shares: Floats) -> _Model:
        """Merge the edges that lead from one entry to one group, adding their shares."""
        groups = self._values.shape[2]
        codes = self._entry_of_edge[edges] * groups + self._next_groups(edges)
        distinct_codes, places = np.unique(codes, return_inverse=True)
        entries, next_groups = np.divmod(distinct_codes, groups)
        return _Model(entries, next_groups, sums(places, shares))

    def _deviation(self, counts: Ints, planned: Floats) -> float:
        """The standard deviation of the return from one try of an entry, pooled over entries."""
        edges = np.flatnonzero(counts)
        next_values = self._values[0, 0, self._next_groups(edges)]
        returns = self._rewards[edges, 0] + self._discount * next_values
        errors = returns - planned[self._entry_of_edge[edges]]
        variance = np.average(errors**2, weights=counts[edges])
        return round(float(np.sqrt(variance)), 6)

    def _value_iteration(
        self, seat: int, rewards: Floats, model: _Model, tried: Mask, sweeps: int
    ) -> Floats:
        """Update the seat's values of the groups in place. Gives each entry's blended value."""
        values = self._values[seat]
        discounts = np.where(self._mover_of_entry[model.entries] == seat, self._discount, 1)
        weights = model.probabilities * discounts
        own_turn = self._mover_of_group == seat
        known = tried[self._options]
        any_known = known.any(axis=0)
        even_shares = known / known.sum(axis=0).clip(1)
        barred = np.where(known, 0, np.inf)  # keeps untried moves out of a maximum or minimum
        groups = np.arange(len(own_turn))

        def backed_up(group_values: Floats) -> Floats:
            future = weights * group_values[model.next_groups]
            return rewards + sums(model.entries, future, self._size)

        for _ in range(sweeps):
            q_values = np.stack([backed_up(group_values) for group_values in values])
            blended: Floats = self._blend @ q_values
            best = (blended[self._options] - barred).argmax(axis=0)
            updated = q_values[:, self._options[best, groups]]
            if not own_turn.all():
                worst, average = q_values[:, self._options]
                worst_reply = (worst + barred).min(axis=0)
                average_reply = (average * even_shares).sum(axis=0)
                updated = np.where(own_turn, updated, [worst_reply, average_reply])
            updated = np.where(any_known, updated, 0)
            change = np.abs(updated - values[:, :-1]).max()
            values[:, :-1] = updated
            if change < _CONVERGED:
                break
        return blended
