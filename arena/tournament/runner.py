"""Playing whatever a tournament still lacks. Starting and resuming are the same job."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from arena.core.errors import Interrupted, require
from arena.core.parallel import in_order
from arena.core.progress import Progress, silent
from arena.core.table import Record
from arena.envs.registry import make
from arena.play.field import Field, Span
from arena.play.tally import Tally, tallies
from arena.policy.loading import load
from arena.store import blocks, policies, tournaments
from arena.store.blocks import Block
from arena.store.database import Database
from arena.store.tournaments import Tournament

_COMMIT_SECONDS = 0.25


class Work(NamedTuple):
    """What one run had to play: how many new games, and for how many matches."""

    games: int
    matches: int


def finish(
    db: Database,
    tournament: Tournament,
    workers: int | None = None,
    progress: Progress = silent,
    device: str | None = None,
) -> Work:
    played: Counter[str] = Counter()
    try:
        pending = lacking = _unfinished(db, tournament)
        while pending:  # more than once only if another process stored some of the same games first
            lineups = {match["series"]: (match["first_id"], match["second_id"]) for match in pending}
            _Pass(db, tournament, lineups, played, device).run(workers, progress)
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
        device: str | None,
    ) -> None:
        self.db, self.tournament, self.played, env = db, tournament, played, make(tournament.env)
        require(
            env.version == tournament.rules_version,
            f"The rules of {env.name} have changed since tournament {tournament} began. Start a new one.",
        )
        needed = {policy for lineup in lineups.values() for policy in lineup}
        with db.read() as connection:
            entrants = [version for version in policies.versions(connection) if version.id in needed]
            artifacts = policies.contents(connection, entrants)
            self.stored = dict.fromkeys(lineups, 0) | blocks.extents(connection, list(lineups))
        places = {version.id: place for place, version in enumerate(entrants)}
        self.lineups = {key: tuple(places[one] for one in lineup[: env.seats]) for key, lineup in lineups.items()}
        self.field = Field(env, [load(artifact, env, device) for artifact in artifacts], tournament.openings)
        self.exact = dict(zip(self.lineups, self.field.exact(list(self.lineups.values())), strict=True))
        self.counted: dict[str, Tally] = {}
        self.unsaved: dict[str, list[Block]] = {}

    def run(self, workers: int | None, progress: Progress) -> None:
        games = self.tournament.games
        spans = [Span(key, self.lineups[key], start, games) for key, start in self.stored.items() if start < games]
        for key, stored in self.stored.items():
            for _, old in blocks.read(self.db, key, 0, min(stored, games), self.field.env.no_move):
                self._add(key, tallies(self.field.env, old, [len(old)])[0], [])
        done, total, saved_at = 0, sum(span.games for span in spans), time.monotonic()
        batches = self.field.batches(spans)
        wanted = (kept for batch in batches if (kept := [span for span in batch if span.series in self.stored]))
        for batch in in_order(self._play, wanted, workers):
            for span, tally, new in batch:
                self._add(span.series, tally, new)
                done += span.games
            if time.monotonic() - saved_at > _COMMIT_SECONDS:
                self._save()
                saved_at = time.monotonic()
            progress("Playing", done, total)
        self._save()

    def _play(self, spans: Sequence[Span]) -> list[tuple[Span, Tally, list[Block]]]:
        games = self.field.play(spans)
        return list(
            zip(
                spans,
                tallies(self.field.env, games, [span.games for span in spans]),
                blocks.pack(games, spans),
                strict=True,
            )
        )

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
