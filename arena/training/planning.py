"""Values from counted transitions: value iteration on the model that the played episodes give."""

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, sums
from arena.envs.tabular import TabularEnv

_SWEEPS, _FINAL_SWEEPS = 100, 5000  # a plan starts from the last one, so it need not settle
_DOUBT = 1.0
_SETTLED = 1e-9


class Planner:
    """Sees only transitions that have been played. An edge is a flat index into [rows, choices, outcomes].

    Each seat keeps two values of a position: against the worst reply seen, and against the average one. It takes
    the move with the best blend of the two, which weighs the worst case by `caution`.
    """

    def __init__(
        self, env: TabularEnv, entries: Ints, rewards: Floats, discount: float, caution: float
    ) -> None:
        self._env, self._discount, self._blend = env, discount, np.array([caution, 1 - caution])
        self._rewards = rewards.reshape(-1, env.seats)
        padded = np.pad(
            entries, [(0, len(env.payoffs) - env.positions), (0, 1)], constant_values=-1
        )
        self._entry_of_edge = padded.repeat(env.targets.shape[2])
        self._size = int(entries.max()) + 1
        # Positions whose moves have the same entries have the same value, so only one of each is worked out.
        ordered = np.sort(entries)
        _, firsts, groups = np.unique(
            ordered.view(f"V{ordered[0].nbytes}"), return_index=True, return_inverse=True
        )
        options = ordered[firsts]
        self._options, self._movers = options.T.copy(), env.movers[firsts]
        self._group_of_row = np.pad(
            groups.ravel(), (0, len(padded) - env.positions), constant_values=len(firsts)
        )
        self._owner = np.zeros(self._size + 1, np.intp)
        self._owner[self._options] = self._movers
        self._values = np.zeros((env.seats, 2, len(firsts) + 1))

    def final(self, counts: Ints) -> Floats:
        """`plan` to full precision, and with no effect on later plans.

        Where chance decides, the highest value is often just the luckiest few tries. That is worth exploring, but not
        worth playing, so here each entry loses some of its standard error.
        """
        kept = self._values.copy()
        planned = self.plan(counts, _FINAL_SWEEPS)
        if self._env.seats == 1 and (spread := self._spread(counts, planned)):
            planned = self.plan(counts, _FINAL_SWEEPS, _DOUBT * spread)
        self._values = kept
        return planned

    def _spread(self, counts: Ints, planned: Floats) -> float:
        """The standard deviation of what one try of an entry turns out to be worth, pooled over the entries."""
        edges = np.flatnonzero(counts)
        onward = self._values[0, 0, self._group_of_row[self._env.targets.take(edges)]]
        surprises = (
            self._rewards[edges, 0] + self._discount * onward - planned[self._entry_of_edge[edges]]
        )
        return round(float(np.sqrt(np.average(surprises**2, weights=counts[edges]))), 6)

    def plan(self, counts: Ints, sweeps: int = _SWEEPS, doubt: float = 0) -> Floats:
        """Each entry's value to its mover, or NaN if it has not been tried, from how often each edge was taken."""
        edges = np.flatnonzero((counts > 0) & (self._entry_of_edge >= 0))
        entry, groups = (
            self._entry_of_edge[edges],
            self._group_of_row[self._env.targets.take(edges)],
        )
        tries = sums(entry, counts[edges], self._size + 1)
        shares = counts[edges] / tries[entry]
        links, link = np.unique(entry * self._values.shape[2] + groups, return_inverse=True)
        model = (*np.divmod(links, self._values.shape[2]), sums(link, shares))
        planned = np.full(self._size + 1, np.nan)
        for seat in range(self._env.seats):
            immediate = sums(entry, shares * self._rewards[edges, seat], self._size + 1)
            immediate -= doubt / np.sqrt(tries.clip(1))
            mine = (self._owner == seat) & (tries > 0)
            planned[mine] = self._settle(seat, immediate, model, tries > 0, sweeps)[mine]
        return planned[:-1].round(10)  # so that equal values tie

    def _settle(
        self,
        seat: int,
        immediate: Floats,
        model: tuple[Ints, Ints, Floats],
        tried: Mask,
        sweeps: int,
    ) -> Floats:
        entry, group, share = model
        values, known = self._values[seat], tried[self._options]
        share = share * np.where(self._owner[entry] == seat, self._discount, 1)
        mine, some, evenly = (
            self._movers == seat,
            known.any(axis=0),
            known / known.sum(axis=0).clip(1),
        )
        barred, columns = np.where(known, 0, np.inf), np.arange(len(mine))
        for _ in range(sweeps):
            worth = np.stack(
                [immediate + sums(entry, share * head[group], len(tried)) for head in values]
            )
            blended: Floats = self._blend @ worth
            value_iteration = worth[
                :, self._options[(blended[self._options] - barred).argmax(axis=0), columns]
            ]
            if not mine.all():
                worst, average = worth[:, self._options]
                value_iteration = np.where(
                    mine,
                    value_iteration,
                    [(worst + barred).min(axis=0), (average * evenly).sum(axis=0)],
                )
            value_iteration = np.where(some, value_iteration, 0)
            change = np.abs(value_iteration - values[:, :-1]).max()
            values[:, :-1] = value_iteration
            if change < _SETTLED:
                break
        return blended
