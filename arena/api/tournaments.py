"""Running tournaments and reading their results."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import require, whole
from arena.core.files import small_text
from arena.core.luck import digest
from arena.core.table import Record, ResultTable
from arena.envs.base import SEATS, Environment
from arena.play.openings import Lines, random_lines, read_lines
from arena.reports.faults import faults, in_doubt
from arena.reports.listings import environment_list, tournament_list
from arena.reports.matches import matrix
from arena.reports.standings import standings
from arena.store import history, policies, tournaments
from arena.store.tournaments import Tournament
from arena.tournament import runner, schedule
from arena.tournament.schedule import Lineup
from arena.tournament.verify import verify
from arena.workers.executor import Executor, Where


class Tournaments(Base[T]):
    def run(
        self,
        policies: names.Specs,
        *,
        against: names.Specs = (),
        env: str | None = None,
        games: int = 10_000,
        seed: int = 0,
        name: str | None = None,
        openings: int | PathLike | None = None,
        plot: PathLike | None = None,
        **where: Unpack[Where],
    ) -> T:
        """Play `games` in every seating, or only `against` a panel, and give the matrix. Stored games are reused."""
        executor = Executor(**where)
        self._check_plot(plot)
        tournament = self._open(
            policies, against, env, games, seed, name, openings, executor.device
        )
        return self._plotted("matrix", self._finish(tournament, executor), plot)

    def resume(
        self,
        tournament: str | int | None = None,
        *,
        replay_timeouts: bool = False,
        **where: Unpack[Where],
    ) -> T:
        """Play what a tournament (by default the latest) still lacks, and give its matrix.

        With `replay_timeouts`, matches with forfeits that may have been the machine's fault are played again.
        """
        executor, chosen = Executor(**where), self._tournament(tournament)
        if replay_timeouts:
            self._replay(self._matches_of(chosen), executor)
        return self._table(self._finish(chosen, executor, new=False))

    def faults(self, tournament: str | int | None = None) -> T:
        """A row for each policy and kind of fault by which it forfeited games of a tournament."""
        wanted = history.Filter(tournament=self._tournament(tournament).id, forfeited=True)
        return self._table(faults(self._db, history.find(self._db, wanted)))

    def matrix(
        self,
        tournament: str | int | None = None,
        *,
        exact: bool = False,
        plot: PathLike | None = None,
    ) -> T:
        """A row for each seating of a tournament (by default the latest). `exact` plots the exact figures."""
        self._check_plot(plot)
        return self._plotted("matrix", matrix(self._db, self._tournament(tournament), exact), plot)

    def standings(self, tournament: str | int | None = None, *, exact: bool = False) -> T:
        """Each entrant's shares of wins, draws and losses in each seat, best first."""
        names.require_wins(
            names.environment((chosen := self._tournament(tournament)).env), "A table of standings"
        )
        return self._table(standings(matrix(self._db, chosen, exact).records(), exact))

    def tournaments(self, *, limit: int | None = None) -> T:
        """Every tournament or the latest `limit`, and how far each has got."""
        return self._table(tournament_list(self._db, latest=limit))

    def envs(self) -> T:
        """The environments, with their settings and baselines."""
        return self._table(environment_list())

    def verify(self) -> T:
        """Replay every stored game against the rules, and check counts and hashes. Gives a row for each fault."""
        return self._table(verify(self._db, self._progress))

    def _openings(self, wanted: int | PathLike | None, env: Environment, seed: int) -> Lines | None:
        """From a depth, or from a file. A depth of 0 is none."""
        if wanted is None or str(wanted) == "0":
            return None
        if re.fullmatch(r"-?\d{1,9}", str(wanted)):
            return random_lines(env, int(str(wanted)), whole(seed, "The seed"))
        return read_lines(small_text(Path(str(wanted))), env)

    def _open(
        self,
        policies: names.Specs,
        against: names.Specs,
        env: str | None,
        games: int,
        seed: int,
        name: str | None,
        openings: int | PathLike | None,
        device: str | None = None,
    ) -> Tournament:
        if name is not None:
            names.check_tournament(name)
        roster = self._roster()
        entrants, panel = roster.entrants(policies), roster.entrants(against)
        require(entrants, "Name at least one policy.")
        rules = names.environment(env, entrants + panel)
        self._load(
            [one for one in entrants + panel if one.kind == "baseline" or device], rules, device
        )  # fails early
        if panel:
            names.require_two_seats(rules, "A gauntlet")
        lineups = (
            schedule.gauntlet(entrants, panel, rules)
            if panel
            else schedule.round_robin(entrants, rules)
        )
        lines = self._openings(openings, rules, seed)
        return schedule.open_tournament(self._db, rules, lineups, games, seed, name, lines)

    def _play(
        self,
        env: Environment,
        lineups: Sequence[Lineup],
        games: int,
        seed: int,
        executor: Executor,
        label: str = "panel",
    ) -> list[Record]:
        """The matches that some figure needs. Asking again gives the same tournament."""
        settings = digest(
            env.spec,
            env.version,
            [list(map(str, lineup)) for lineup in lineups],
            str(games),
            str(seed),
        )
        tournament = schedule.open_tournament(
            self._db, env, lineups, games, seed, f"{label}-{settings[:8]}"
        )
        self._finish(tournament, executor)
        return self._matches_of(tournament)

    def _replay(self, matches: Sequence[Record], executor: Executor) -> None:
        again = [match for match in matches if in_doubt(self._db, match)]
        doubted, ids = (
            {match["series"] for match in again},
            {match[f"{seat}_id"] for match in again for seat in SEATS},
        )
        with self._db.write() as connection:
            policies.require_trust(
                version for version in policies.versions(connection) if version.id in ids
            )
            sharing = tournaments.forget(connection, list(doubted))
        for tournament in sorted(sharing):
            runner.finish(self._db, self._tournament(tournament), executor, self._progress)
        self._note(
            f"Played {len(doubted):,} matches again, for each tournament that includes them."
        )

    def _matches_of(self, tournament: Tournament) -> list[Record]:
        return list(history.find(self._db, history.Filter(tournament=tournament.id)))

    def _finish(self, tournament: Tournament, executor: Executor, new: bool = True) -> ResultTable:
        work = runner.finish(self._db, tournament, executor, self._progress)
        table = matrix(self._db, tournament)
        total = len(list(table.rows))
        table.about.update(played=work.games, reused=total - work.matches)
        report = f"Tournament {tournament}: played and stored {work.games:,} games"
        if new and work.matches < total:
            report += f"; reused {total - work.matches:,} of {total:,} matches. Another --seed gives new games"
        self._note(
            f"{report}."
            if new or work.games
            else f"Tournament {tournament} has nothing left to play."
        )
        return table
