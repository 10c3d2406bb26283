"""Policies side by side: which is better, and is it improving?"""

from collections.abc import Sequence
from typing import Unpack

import numpy as np

from arena.api import names
from arena.api.audits import Audits
from arena.api.base import PathLike, T
from arena.core.errors import require
from arena.core.table import Record
from arena.envs.base import Environment
from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.exact.forward import evaluate
from arena.play.sampler import MatchSampler
from arena.policy.baselines import BASELINES
from arena.policy.loading import tabulate
from arena.reports import comparisons
from arena.reports.seatings import Seating, Seatings, pooled
from arena.stats.scores import Score
from arena.stats.sprt import Sprt
from arena.store import history, tournaments
from arena.store.policies import Version
from arena.tournament import pairs, schedule
from arena.tournament.pairs import never_varies
from arena.workers.executor import Executor, Where

_OPENING_DEPTH = 6


def _has_winners(spec: str) -> bool:
    return make(spec).seats == 2 and make(spec).won_or_lost


class Analysis(Audits[T]):
    def ratings(
        self,
        tournament: str | int | None = None,
        *,
        env: str | None = None,
        method: str = "elo",
        alpha: float = 100.0,
        plot: PathLike | None = None,
    ) -> T:
        """Rate one tournament, or all history in `env` (by default the latest with two seats)."""
        from arena.reports.ratings import ratings

        self._check_plot(plot)
        chosen = self._tournament(tournament)
        with self._db.read() as connection:
            played = (
                list(filter(_has_winners, tournaments.environments(connection)))
                if tournament is None
                else []
            )
        rules = names.environment(env or [chosen.env, *played][-1])
        names.require_wins(rules, "A rating")
        spec = rules.spec
        wanted = history.Filter(env=spec, tournament=None if tournament is None else chosen.id)
        matches = list(history.find(self._db, wanted))
        require(
            matches,
            f"No such matches of {spec} are stored. `arena tournaments` lists what there is.",
        )
        if not all(match["games"] for match in matches):
            self._note(
                "Some matches have not been played, and are left out. `arena tournaments` shows which."
            )
        table = ratings(matches, method, alpha, env=spec, tournament=wanted.tournament)
        return self._plotted("ratings", table, plot)

    def compare(
        self,
        policy: str | Version,
        opponent: str | Version,
        *,
        env: str | None = None,
        games: int = 10_000,
        seed: int = 0,
        sample: bool = False,
        openings: int | PathLike | None = None,
        sprt: tuple[float, float] | None = None,
        alpha: float = 0.05,
        beta: float = 0.05,
        model: str = "normalized",
        **where: Unpack[Where],
    ) -> T:
        """The seat-balanced score of `policy`. It is exact if it can be; else, or with `sample`, games are played.

        With `sprt`, two Elo differences, pairs of games are played until the test decides, up to `games`.
        """
        executor, (one, other) = Executor(**where), map(self._roster().one, (policy, opponent))
        names.require_wins(rules := names.environment(env, [one, other]), "A head-to-head score")
        for version in (one, other):
            both = version.plays(0) and version.plays(1)
            require(
                both,
                f"{version} plays one seat only, so no score is seat-balanced. Compare their audits instead.",
            )
        test, players = (
            Sprt(*sprt, alpha, beta, model) if sprt else None,
            self._load([one, other], rules, executor.device),
        )
        if (
            tabular(rules)
            and all(player.positional for player in players)
            and not (sample or test or openings)
        ):
            seatings = self._seatings([one], [other], rules, games, seed, executor)
            return self._table(comparisons.compare(seatings, one, other))
        lines = self._openings(openings, rules, seed)
        if openings is None and not rules.has_chance and never_varies(MatchSampler(rules, players)):
            lines = self._openings(min(_OPENING_DEPTH, rules.step_limit // 4 + 1), rules, seed)
            self._note(
                f"These two would repeat one game, so they start from {len(lines or ()):,} random --openings."
            )
        if (
            lines
            and len(lines) < games
            and never_varies(MatchSampler(rules, players, lines), len(lines))
        ):
            games = len(lines)  # a second round of the openings would be no new evidence
        lineups = schedule.gauntlet([one], [other], rules)
        at_first = min(games, pairs.FIRST_ROUND) if test else games
        tournament = schedule.open_tournament(self._db, rules, lineups, at_first, seed, None, lines)
        extra: Record = {}
        if test:
            decision = pairs.sequential(self._db, tournament, test, games, executor, self._progress)
            counts, (low, high) = decision.counts, test.bounds
            extra = {
                "accepted": decision.accepted,
                "llr": decision.llr,
                "llr_low": low,
                "llr_high": high,
                **vars(test),
            }
        else:
            self._finish(tournament, executor)
            counts = (
                np.bincount(pairs.pair_points(self._db, tournament), minlength=5).tolist()
                if lines
                else []
            )
        seatings = pooled(self._matches_of(tournament), exact=False)
        return self._table(comparisons.compare(seatings, one, other, counts, **extra))

    def progress(
        self,
        policies: names.Specs,
        *,
        against: names.Specs = (),
        env: str | None = None,
        games: int = 10_000,
        seed: int = 0,
        plot: PathLike | None = None,
        **where: Unpack[Where],
    ) -> T:
        """Every version of each policy against a fixed panel, by default the baselines."""
        self._check_plot(plot)
        roster = self._roster()
        called = dict.fromkeys(version.name for version in roster.select(policies))
        require(
            versions := [version for name in called for version in roster.versions(name)],
            "Name a policy.",
        )
        rules, panel = self._panel(versions, against, env)
        seatings = self._seatings(versions, panel, rules, games, seed, Executor(**where))
        return self._plotted("progress", comparisons.progress(seatings, versions, panel), plot)

    def groups(
        self,
        groups: Sequence[str],
        *,
        against: names.Specs = (),
        env: str | None = None,
        games: int = 10_000,
        seed: int = 0,
        **where: Unpack[Where],
    ) -> T:
        """Compare groups of training runs, such as "tag:dqn", "ppo-*" or "a,b", by their scores against a panel."""
        roster, groups = self._roster(), [groups] if isinstance(groups, str) else groups
        members = {
            group: roster.entrants(group if group in roster.names else group.split(","))
            for group in groups
        }
        require(members, "Name at least one group.")
        runs = [run for each in members.values() for run in each]
        rules, panel = self._panel(runs, against, env)
        if any(len({run.name for run in each}) < len(each) for each in members.values()):
            self._note(
                "Each version counts as a run. If some are checkpoints of one run, give bare names instead."
            )
        seatings = self._seatings(runs, panel, rules, games, seed, Executor(**where))
        return self._table(comparisons.seed_groups(seatings, members, panel))

    def _panel(
        self, candidates: Sequence[Version], against: names.Specs, env: str | None
    ) -> tuple[Environment, list[Version]]:
        panel = self._roster().entrants(against)
        names.require_wins(
            rules := names.environment(env, [*candidates, *panel]), "A score against a panel"
        )
        return rules, panel or self._default_panel(rules)

    def _default_panel(self, env: Environment) -> list[Version]:
        return self._roster().entrants(BASELINES) if tabular(env) else self._ladder(env)

    def _seatings(
        self,
        candidates: Sequence[Version],
        panel: Sequence[Version],
        env: Environment,
        games: int,
        seed: int,
        executor: Executor,
    ) -> Seatings:
        """Exact scores if there can be any, and otherwise those of a gauntlet, which is played and stored."""
        lineups = schedule.gauntlet(candidates, panel, env)
        entrants = {version.hash: version for version in (*candidates, *panel)}
        players = self._load(list(entrants.values()), env)
        if (
            (tables := tabular(env)) is None
            or not lineups
            or not all(player.positional for player in players)
        ):
            return pooled(self._play(env, lineups, games, seed, executor))
        places = {one: place for place, one in enumerate(entrants)}
        seated = np.array([[places[version.hash] for version in lineup] for lineup in lineups])
        outcomes = evaluate(tables, tabulate(players, tables), seated).outcomes
        scores = (outcomes @ [1, 0.5, 0]).tolist()
        return {
            (a.hash, b.hash): Seating(Score(score), 0)
            for (a, b), score in zip(lineups, scores, strict=True)
        }
