"""Playing whatever a tournament still lacks. Starting and resuming are the same job."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from arena.core.errors import ArenaError, Interrupted, UnfinishedError, WorkerLostError, require
from arena.core.parallel import threads
from arena.core.progress import Progress
from arena.envs.registry import custom, make
from arena.play.results import ExactResult
from arena.play.sampler import Span
from arena.play.tally import Tally, tallies
from arena.store import blocks, matches, policies, tournaments
from arena.store.blocks import Block
from arena.store.database import Database
from arena.store.matches import Pending, Update
from arena.store.policies import Version
from arena.store.tournaments import Tournament
from arena.tournament.forecast import Forecast
from arena.workers.executor import Executor
from arena.workers.plan import Plan

_COMMIT_SECONDS = 0.25
_LOST_WORKERS = 3


class Work(NamedTuple):
    """What one run had to play: how many new games, and for how many matches."""

    games: int
    matches: int

    def remark(self, tournament: Tournament, total: int) -> str:
        """What to tell whoever asked for a tournament of `total` matches."""
        remark = f"Tournament {tournament}: played and stored {self.games:,} games"
        if self.matches == total:
            return f"{remark}."
        reused = f"reused {total - self.matches:,} of {total:,} matches"
        return f"{remark}; {reused}. Another --seed gives new games."


def finish(
    db: Database,
    tournament: Tournament,
    executor: Executor,
    progress: Progress,
    note: Callable[[str], None],
) -> Work:
    """Play and store the games that `tournament` lacks. `note` hears if that will take long."""
    played: Counter[str] = Counter()
    unable: dict[Version, str] = {}
    lost_workers = 0

    try:
        lacking = _unfinished(db, tournament)
        pending = lacking
        # It goes round again if a worker died, or another process stored some of the games first.
        while pending:
            try:
                _Pass(db, tournament, pending, played, unable, executor).run(progress, note)
            except WorkerLostError as error:
                lost_workers += 1
                if lost_workers == _LOST_WORKERS:
                    advice = f"`arena resume {tournament.id}` plays the rest."
                    raise ArenaError(f"{error.message} {advice}") from error
            absent = {entrant.id for entrant in unable}
            pending = [
                one for one in _unfinished(db, tournament) if absent.isdisjoint(one.policy_ids)
            ]
    except KeyboardInterrupt:
        raise Interrupted(tournament.id) from None
    if unable:
        raise _unfinished_error(tournament, unable)

    return Work(played.total(), sum(match.series in played for match in lacking))


def _unfinished_error(tournament: Tournament, unable: Mapping[Version, str]) -> UnfinishedError:
    names = defaultdict(list)
    for entrant, cause in unable.items():
        names[cause].append(str(entrant))
    reasons = [f"{', '.join(own)} could not be run ({cause})" for cause, own in names.items()]
    return UnfinishedError(
        f"{'; '.join(reasons)}. Nothing was scored for that, and all other games were played. "
        f"Put it right on each machine, and `arena resume {tournament.id}` plays the rest.",
        {entrant.hash: cause for entrant, cause in unable.items()},
    )


def _unfinished(db: Database, tournament: Tournament) -> list[Pending]:
    with db.read() as connection:
        return matches.unfinished(connection, tournament)


@dataclass
class _Series:
    """A series that is being played. `stored` is how many of its games the database has."""

    lineup: tuple[int, ...]
    stored: int
    match_ids: list[int] = field(default_factory=list)
    exact: ExactResult | None = None
    tally: Tally | None = None

    @property
    def ended_early(self) -> bool:
        return self.tally is not None and self.tally.result.ended_early


class _Pass:
    """One attempt at the unfinished series: count the stored games, then play and save the rest."""

    def __init__(
        self,
        db: Database,
        tournament: Tournament,
        pending: Sequence[Pending],
        played: Counter[str],
        unable: dict[Version, str],
        executor: Executor,
    ) -> None:
        self._db = db
        self._tournament = tournament
        self._played = played
        self._unable = unable
        self._executor = executor
        env = make(tournament.env)
        require(
            env.version == tournament.rules_version,
            f"The rules of {env.name} have changed since tournament {tournament} began. "
            "Start a new one.",
        )
        needed = {policy for match in pending for policy in match.policy_ids}
        with db.read() as connection:
            entrants = [one for one in policies.versions(connection) if one.id in needed]
            artifacts = policies.contents(connection, entrants)
            openings = tournaments.openings(connection, tournament)
            stored = blocks.extents(connection, [match.series for match in pending])
        self._entrants = entrants
        self._plan = Plan(env.spec, custom(env), artifacts, openings, executor.device)
        places = {version.id: place for place, version in enumerate(entrants)}
        self._series: dict[str, _Series] = {}
        for match_id, key, policy_ids in pending:
            lineup = tuple(places[policy] for policy in policy_ids)
            series = self._series.setdefault(key, _Series(lineup, stored.get(key, 0)))
            series.match_ids.append(match_id)
        exact = self._plan.sampler.exact([series.lineup for series in self._series.values()])
        for series, result in zip(self._series.values(), exact, strict=True):
            series.exact = result
        self._unsaved: dict[str, list[Block]] = {}

    def run(self, progress: Progress, note: Callable[[str], None]) -> None:
        self._count_stored_games()
        games = self._tournament.games
        spans = [
            Span(key, series.lineup, series.stored, games)
            for key, series in self._series.items()
            if series.stored < games and not series.ended_early
        ]
        if spans:
            self._play(spans, progress, Forecast(note))
        self._save()

    def _count_stored_games(self) -> None:
        env = self._plan.sampler.env
        for key, series in self._series.items():
            stop = min(series.stored, self._tournament.games)
            for _, games in blocks.read(self._db, key, 0, stop, env.no_move):
                self._add(key, tallies(env, games, [len(games)])[0], [])

    def _play(self, spans: list[Span], progress: Progress, forecast: Forecast) -> None:
        done = 0
        total = sum(span.games for span in spans)
        if not self._executor.scheduler:
            forecast.expect(
                self._plan.sampler.seconds(spans) / (self._executor.workers or threads())
            )
        saved_at = time.monotonic()
        still_wanted = (
            [span for span in batch if self._is_open(span.series)]
            for batch in self._plan.sampler.batches(spans)
        )
        tasks = filter(None, still_wanted)
        with closing(self._executor.play(self._plan, tasks, total)) as batches:
            for batch in batches:
                self._give_up(batch.unable)
                for span, tally, new in batch.spans:
                    self._add(span.series, tally, new)
                    done += span.games
                    if tally.result.ended_early:
                        total -= self._tournament.games - span.stop

                if time.monotonic() - saved_at > _COMMIT_SECONDS:
                    self._save()
                    saved_at = time.monotonic()
                progress("Playing", done, total)
                forecast.observe(done, total)

    def _is_open(self, key: str) -> bool:
        """Whether more games of a series are wanted."""
        series = self._series.get(key)
        if series is None or series.ended_early:
            return False
        return not self._unable or not any(
            self._entrants[policy] in self._unable for policy in series.lineup
        )

    def _give_up(self, causes: Mapping[str, str]) -> None:
        for entrant in self._entrants:
            if entrant.hash in causes:
                self._unable.setdefault(entrant, causes[entrant.hash])

    def _add(self, key: str, tally: Tally, new: list[Block]) -> None:
        if self._is_open(key):
            series = self._series[key]

            series.tally = series.tally.joined(tally) if series.tally else tally
            self._unsaved.setdefault(key, []).extend(new)

    def _save(self) -> None:
        """Commit blocks with their counts. A series that another process added to is left."""
        with self._db.write() as connection:
            tournaments.find(connection, self._tournament.id)  # it may have been deleted
            stored = blocks.extents(connection, list(self._unsaved))
            for key in list(self._unsaved):
                if stored.get(key, 0) != self._series[key].stored:
                    del self._unsaved[key], self._series[key]
            new = [block for own in self._unsaved.values() for block in own]
            changed = {key: self._series[key] for key in self._unsaved}
            updates = [
                Update(match_id, series.tally.result, series.exact)
                for series in changed.values()
                if series.tally
                for match_id in series.match_ids
            ]
            blocks.add(connection, new)
            matches.save(connection, updates)
        for block in new:
            self._series[block.series].stored += block.games
            self._played[block.series] += block.games
        for key, series in changed.items():
            if series.tally and series.tally.result.games == self._tournament.games:
                del self._series[key]
        self._unsaved = {}
