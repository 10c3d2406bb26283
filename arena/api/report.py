"""A tournament as one page that can be sent."""

from itertools import islice
from pathlib import Path
from typing import Unpack

from arena.api.analysis import Analysis
from arena.api.base import PathLike, T
from arena.api.history import GameFilters, History
from arena.core.errors import require
from arena.core.files import replacing
from arena.core.table import Record, ResultTable
from arena.envs.base import Environment
from arena.envs.registry import make
from arena.envs.tabular import tabular
from arena.reports import games, scenes, training
from arena.reports.faults import faults
from arena.reports.matches import matrix
from arena.reports.standings import standings
from arena.store import policies
from arena.store.policies import Version
from arena.training.learner import Curves

_AUDITED, _SAMPLED = 12, 36


class Reports(Analysis[T], History[T]):
    def report(
        self,
        tournament: str | int | None = None,
        *,
        output: PathLike = "report.html",
        overwrite: bool = False,
    ) -> None:
        """Write a self-contained HTML page on a tournament (by default the latest). It plays and stores nothing."""
        from arena.pages import render
        from arena.reports.ratings import ratings

        chosen = self._tournament(tournament)
        require(
            Path(output).suffix.lower() in (".html", ".htm"),
            f"A report is an .html file. Rename {output}.",
        )
        with replacing(Path(output), overwrite, spare=self._db.path) as scratch:
            env, table, matches = (
                make(chosen.env),
                matrix(self._db, chosen),
                self._matches_of(chosen),
            )
            played, scored = (
                [match for match in matches if match["games"]],
                env.seats > 1 and env.won_or_lost,
            )
            leaders = self._leaders(played, env)
            audits, tables = (
                [self._audit(one, env.spec) for one in leaders],
                self._tables(env) if leaders else {},
            )
            page = render.page(
                "report",
                tournament=chosen,
                matrix=table,
                faults=faults(self._db, played),
                ratings=ratings(played, "elo", 1, env=env.spec, tournament=chosen.id)
                if scored and played
                else None,
                audits=[
                    {"table": audit.summary(tables), "films": audit.films()} for audit in audits
                ],
                games=[
                    self._film(match=match["match_id"])
                    for match in played[:: len(played) // _SAMPLED + 1]
                ],
                chart=self._chart(leaders, env),
                curves=self._training_plots(leaders),
            )
            scratch.write_text(page, encoding="utf-8")
        self._note(f"Wrote {output}.")

    def _leaders(self, played: list[Record], env: Environment) -> list[Version]:
        """The best few entrants that have exact figures."""
        if env.seats > 1:
            ranked = [f"{row['policy']}@{row['version']}" for row in standings(played).records()]
        else:
            best = sorted(played, key=lambda match: -match["first_return"] / match["games"])
            ranked = [f"{match['first']}@{match['first_version']}" for match in best]
        versions = list(map(self._roster().one, ranked))
        own = [version for version in versions if version.kind != "baseline"] or versions
        exact = (one for one in own if tabular(env) and self._player(one, env).positional)
        return list(islice(exact, _AUDITED))

    def _film(self, **filters: Unpack[GameFilters]) -> Record:
        env, game, positions = games.first_game(self._db, self._games(filters))
        return {**game, "film": scenes.film(env, game["actions"], positions)}

    def _chart(self, versions: list[Version], env: Environment) -> Record | None:
        if not (versions and (tables := tabular(env)) and tables.positions <= scenes.MAX_CHARTED):
            return None
        players = {
            rules: dict(zip(map(str, versions), self._load(versions, rules), strict=True))
            for rules in map(make, variants(env, versions))
        }
        positional = {
            rules: {n: one for n, one in own.items() if one.positional}
            for rules, own in players.items()
        }
        return {**scenes.chart(positional, None, whole=True), "seats": seats_by_name(versions, env)}

    def _training_plots(self, versions: list[Version]) -> list[ResultTable]:
        with self._db.read() as connection:
            packed = [(version, policies.curves_of(connection, version)) for version in versions]
        return [training.plotted(version, Curves.unpack(data)) for version, data in packed if data]


def variants(env: Environment, versions: list[Version]) -> list[str]:
    """`env`, and the other settings that an explorer offers."""
    own = [version.env for version in versions if version.env and env.variants]
    return list(dict.fromkeys([env.spec, *sorted({*env.variants, *own})]))


def seats_by_name(versions: list[Version], env: Environment) -> dict[str, list[int]]:
    return {str(version): list(filter(version.plays, range(env.seats))) for version in versions}
