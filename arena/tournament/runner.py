"""Playing whatever a tournament still lacks. Starting and resuming are the same job."""

import time
from collections import Counter
from contextlib import closing
from typing import NamedTuple

from arena.core.errors import ArenaError, Interrupted, WorkerLostError, require
from arena.core.progress import Progress
from arena.core.table import Record
from arena.envs.registry import custom, make
from arena.play.sampler import Span
from arena.play.tally import Tally, tallies
from arena.store import blocks, policies, tournaments
from arena.store.blocks import Block
from arena.store.database import Database
from arena.store.tournaments import Tournament
from arena.workers.executor import Executor
from arena.workers.plan import Plan, Task

_COMMIT_SECONDS = 0.25
_LOST_WORKERS = 3


class Work(NamedTuple):
    """What one run had to play: how many new games, and for how many matches."""

    games: int
    matches: int


def finish(db: Database, tournament: Tournament, executor: Executor, progress: Progress) -> Work:
    played: Counter[str] = Counter()
    lost = 0
    try:
        pending = lacking = _unfinished(db, tournament)
        while pending:  # more than once if a worker died, or another process stored some of the same games first
            lineups = {
                match["series"]: (match["first_id"], match["second_id"]) for match in pending
            }
            try:
                _Pass(db, tournament, lineups, played, executor).run(progress)
            except WorkerLostError as error:
                if (lost := lost + 1) == _LOST_WORKERS:
                    raise ArenaError(
                        f"{error.message} `arena resume {tournament.id}` plays the rest."
                    ) from error
            pending = _unfinished(db, tournament)
    except KeyboardInterrupt:
        raise Interrupted(tournament.id) from None
    return Work(played.total(), sum(match["series"] in played for match in lacking))


def _unfinished(db: Database, tournament: Tournament) -> list[Record]:
    with db.read() as connection:
        return tournaments.schedule_of(connection, tournament, unfinished=True)


class _Pass:
    """One attempt at the unfinished series: count the games that are stored, then play and save the rest."""

    def __init__(
        self,
        db: Database,
        tournament: Tournament,
        lineups: dict[str, tuple[int, int | None]],
        played: Counter[str],
        executor: Executor,
    ) -> None:
        self.db, self.tournament, self.played, self.executor, env = (
            db,
            tournament,
            played,
            executor,
            make(tournament.env),
        )
        require(
            env.version == tournament.rules_version,
            f"The rules of {env.name} have changed since tournament {tournament} began. Start a new one.",
        )
        needed = {policy for lineup in lineups.values() for policy in lineup}
        with db.read() as connection:
            entrants = [
                version for version in policies.versions(connection) if version.id in needed
            ]
            artifacts = policies.contents(connection, entrants)
            self.stored = dict.fromkeys(lineups, 0) | blocks.extents(connection, list(lineups))
        places = {version.id: place for place, version in enumerate(entrants)}
        self.lineups = {
            key: tuple(places[one] for one in lineup[: env.seats])
            for key, lineup in lineups.items()
        }
        self.plan = Plan(env.spec, custom(env), artifacts, tournament.openings, executor.device)
        self.exact = dict(
            zip(self.lineups, self.plan.sampler.exact(list(self.lineups.values())), strict=True)
        )
        self.counted: dict[str, Tally] = {}
        self.unsaved: dict[str, list[Block]] = {}

    def run(self, progress: Progress) -> None:
        games, sampler = self.tournament.games, self.plan.sampler
        spans = [
            Span(key, self.lineups[key], start, games)
            for key, start in self.stored.items()
            if start < games
        ]
        for key, stored in self.stored.items():
            for _, old in blocks.read(self.db, key, 0, min(stored, games), sampler.env.no_move):
                self._add(key, tallies(sampler.env, old, [len(old)])[0], [])
        done, total, saved_at = 0, sum(span.games for span in spans), time.monotonic()
        strikes: Counter[int] = Counter()
        wanted = (
            [span for span in batch if span.series in self.stored]
            for batch in sampler.batches(spans)
        )
        tasks = (Task(batch, dict(strikes)) for batch in wanted if batch)
        with closing(self.executor.play(self.plan, tasks, total)) as batches:
            for batch in batches if spans else ():
                strikes |= Counter(batch.strikes)
                for span, tally, new in batch.spans:
                    self._add(span.series, tally, new)
                    done += span.games
                if time.monotonic() - saved_at > _COMMIT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                progress("Playing", done, total)
        self._save()

    def _add(self, key: str, tally: Tally, new: list[Block]) -> None:
        if key in self.stored:
            self.counted[key] = self.counted[key] + tally if key in self.counted else tally
            self.unsaved.setdefault(key, []).extend(new)

    def _save(self) -> None:
        """Commit blocks with their counts. A series that another process has added to is left for the next pass."""
        with self.db.write() as connection:
            tournaments.find(connection, self.tournament.id)  # it may have been deleted
            stored = blocks.extents(connection, list(self.unsaved))
            for key in list(self.unsaved):
                if stored.get(key, 0) != self.stored[key]:
                    del self.unsaved[key], self.stored[key], self.counted[key]
            figures = {key: self.counted[key].figures() | self.exact[key] for key in self.unsaved}
            new = [block for own in self.unsaved.values() for block in own]
            tournaments.save(connection, self.tournament, new, figures)
        for block in new:
            self.stored[block.series] += block.games
            self.played[block.series] += block.games
        for key in self.unsaved:
            if self.counted[key].games == self.tournament.games:
                del self.counted[key]
        self.unsaved = {}
