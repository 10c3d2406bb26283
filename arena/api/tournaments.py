"""Running tournaments and reading their results."""

import re
from pathlib import Path

from arena.api import names
from arena.api.base import Base, PathLike, T
from arena.core.errors import require, whole
from arena.core.files import small_text
from arena.core.table import Table
from arena.envs.base import Environment
from arena.play.openings import Lines, random_lines, read_lines
from arena.reports.listings import environment_list, tournament_list
from arena.reports.matches import matrix
from arena.reports.standings import standings
from arena.store.tournaments import Tournament
from arena.tournament import runner, schedule
from arena.tournament.verify import verify

MAX_WORKERS = 256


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
        workers: int | None = None,
        device: str | None = None,
        plot: PathLike | None = None,
    ) -> T:
        """Play `games` in every seating, or only `against` a panel, and give the matrix. Stored games are reused."""
        check_workers(workers)
        self._check_plot(plot)
        if name is not None:
            names.check_tournament(name)
        roster = self._roster()
        entrants, panel = roster.entrants(policies), roster.entrants(against)
        require(entrants, "Name at least one policy.")
        rules = names.environment(env, entrants + panel)
        self._load([one for one in entrants + panel if one.kind == "baseline" or device], rules, device)  # fails early
        if panel:
            names.require_two_seats(rules, "A gauntlet")
        lineups = schedule.gauntlet(entrants, panel, rules) if panel else schedule.round_robin(entrants, rules)
        tournament = schedule.open_tournament(
            self._db, rules, lineups, games, seed, name, self._openings(openings, rules, seed)
        )
        return self._plotted("matrix", self._finish(tournament, workers, device, new=True), plot)

    def resume(
        self, tournament: str | int | None = None, *, workers: int | None = None, device: str | None = None
    ) -> T:
        """Play what a tournament (by default the latest) still lacks, and give its matrix."""
        check_workers(workers)
        return self._table(self._finish(self._tournament(tournament), workers, device, new=False))

    def matrix(self, tournament: str | int | None = None, *, exact: bool = False, plot: PathLike | None = None) -> T:
        """A row for each seating of a tournament (by default the latest). `exact` plots the exact figures."""
        self._check_plot(plot)
        return self._plotted("matrix", matrix(self._db, self._tournament(tournament), exact), plot)

    def standings(self, tournament: str | int | None = None, *, exact: bool = False) -> T:
        """Each entrant's shares of wins, draws and losses in each seat, best first."""
        names.require_wins(names.environment((chosen := self._tournament(tournament)).env), "A table of standings")
        return self._table(standings(matrix(self._db, chosen, exact).records(), exact))

    def tournaments(self) -> T:
        """Every tournament, and how far it has got."""
        return self._table(tournament_list(self._db))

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

    def _finish(self, tournament: Tournament, workers: int | None, device: str | None, new: bool) -> Table:
        work = runner.finish(self._db, tournament, workers, self._progress, device)
        table = matrix(self._db, tournament)
        total = len(list(table.rows))
        table.about.update(played=work.games, reused=total - work.matches)
        report = f"Tournament {tournament}: played and stored {work.games:,} games"
        if new and work.matches < total:
            report += f"; reused {total - work.matches:,} of {total:,} matches. Another --seed gives new games"
        self._note(f"{report}." if new or work.games else f"Tournament {tournament} is already finished.")
        return table


def check_workers(workers: int | None) -> None:
    require(workers is None or 1 <= workers <= MAX_WORKERS, f"Use from 1 to {MAX_WORKERS} workers, not {workers}.")
