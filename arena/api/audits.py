"""Looking closely at one policy: can it be beaten, and what does it make of a position?"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from arena.api import names
from arena.api.base import PathLike, T
from arena.api.tournaments import Tournaments
from arena.core.arrays import Floats
from arena.core.errors import ArenaError, require
from arena.core.files import small_text
from arena.envs.base import Environment, States, split_moves
from arena.envs.tabular import tabular
from arena.policy.baselines import BASELINES
from arena.policy.loading import tabulate
from arena.reports import ladder
from arena.reports.audit import Audit
from arena.reports.position import inspect
from arena.store.policies import Version
from arena.tournament import schedule
from arena.workers.executor import Executor, Where


class Audits(Tournaments[T]):
    def audit(
        self,
        policy: str | Version,
        *,
        env: str | None = None,
        positions: PathLike | None = None,
        games: int = 1000,
        seed: int = 0,
        **where: Unpack[Where],
    ) -> T:
        """Exact results against the baselines and against the best possible opponent, with a row for each seat.

        Where those are out of reach, it plays `games` in each seat against a ladder of baselines. With `positions`,
        a file of solved positions, it gives the share of its moves that keep their value instead.
        """
        version = self._roster().one(policy)
        rules = names.environment(env, [version])
        player = self._player(version, rules)
        if positions is not None:
            return self._table(ladder.solved(rules, version, player, small_text(Path(positions))))
        executor = Executor(**where)
        if rules.seats == 2 and not (tabular(rules) and player.positional):
            played = self._play(
                rules,
                schedule.gauntlet([version], self._ladder(rules), rules),
                games,
                seed,
                executor,
            )
            return self._table(ladder.ladder(rules, version, played))
        return self._table(self._audit(version, env).summary(self._tables(rules)))

    def blunders(self, policy: str | Version, *, env: str | None = None) -> T:
        """Each move that gives away a win or a draw, the most frequent against `random` first."""
        return self._table(self._audit(policy, env).blunders())

    def inspect(
        self,
        policy: str | Version,
        position: str | Sequence[int | str] = "",
        *,
        env: str | None = None,
        plot: PathLike | None = None,
    ) -> T:
        """Its value and probability for each legal move. `position` is the moves so far ("5,1"), a board, or the cups
        that stand. Without one, a task that has a map gives a row for each cell."""
        self._check_plot(plot)
        version, rules, states = self._position(policy, position, env)
        table = inspect(
            rules, version, self._player(version, rules), states if split_moves(position) else None
        )
        return self._plotted("position", table, plot)

    def _position(
        self, policy: str | Version, position: str | Sequence[int | str], env: str | None
    ) -> tuple[Version, Environment, States]:
        version = self._roster().one(policy)
        rules = names.environment(env, [version])
        states = rules.position(" ".join(split_moves(position)))
        mark = rules.seat_labels[seat := int(rules.seat(states)[0])]
        require(
            version.plays(seat), f"{version} does not play {mark}. Give a position where it moves."
        )
        return version, rules, states

    def _tables(self, env: Environment) -> dict[Version, Floats]:
        """The probabilities of every policy in service that has exact figures in `env`."""
        stored = (
            one for versions in self._roster().names.values() for one in versions if not one.retired
        )
        others = [
            one for one in stored if names.fits(one, env) and (one.env or one.name in BASELINES)
        ]
        listed = {
            one: own
            for one, own in zip(others, self._load(others, env), strict=True)
            if own.positional
        }
        tables = tabular(env)
        return (
            dict(zip(listed, tabulate([*listed.values()], tables), strict=True)) if tables else {}
        )

    def _audit(self, policy: str | Version, env: str | None) -> Audit:
        version = self._roster().one(policy)
        rules = names.environment(env, [version])
        if (tables := tabular(rules)) is None:
            raise ArenaError(
                f"{rules.spec} is too large for exact figures. `arena run` gives sampled ones."
            )
        player = self._player(version, rules)
        require(
            player.positional,
            f"{version} may not go by the position alone, so it has only sampled figures. Use `arena run`.",
        )
        return Audit(tables, version, player)

    def _ladder(self, env: Environment) -> list[Version]:
        """The baselines that `env` has, weakest first."""
        rungs = []
        for rung in self._roster().select(
            ["random", "naive", "minimax:depth=4", "mcts:simulations=200"]
        ):
            with suppress(ArenaError):
                self._player(rung, env)
                rungs.append(rung)
        return rungs
