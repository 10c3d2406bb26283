"""Playing whatever a tournament still lacks. Starting and resuming are the same job."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import NamedTuple

from arena.core.errors import ArenaError, Interrupted, UnfinishedError, WorkerLostError
from arena.core.parallel import threads
from arena.core.progress import Progress
from arena.envs.registry import make
from arena.envs.shipping import Definitions
from arena.play.results import ExactResult
from arena.play.sampler import Span
from arena.play.tally import Tally, tallies
from arena.store import blocks, matches, policies, tournaments
from arena.store.blocks import Block, Extent
from arena.store.database import Database
from arena.store.matches import Match, Pending, Update
from arena.store.policies import Version
from arena.store.tournaments import Tournament
from arena.tournament.counting import Count
from arena.tournament.forecast import Forecast
from arena.tournament.rules import require_current, require_same_games
from arena.tournament.status import running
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
    only: Mapping[str, int] | None = None,
) -> Work:
    """Play and store the games that `tournament` lacks. `note` hears if that will take long.

    With `only`, just those series are played, each up to the number of games that it gives.
    """
    if only is not None and tournament.state in ("cancelled", "failed"):
        # It is not being resumed, so it keeps its status.
        return _finish(db, tournament, executor, progress, note, only)
    with running(db, tournament, progress) as progress_until_cancelled:
        return _finish(db, tournament, executor, progress_until_cancelled, note, only)


def _finish(
    db: Database,
    tournament: Tournament,
    executor: Executor,
    progress: Progress,
    note: Callable[[str], None],
    only: Mapping[str, int] | None,
) -> Work:
    played: Counter[str] = Counter()
    unable: dict[Version, str] = {}
    lost_workers = 0

    try:
        require_same_games(db, tournament)
        lacking = _unfinished(db, tournament, only)
        pending = lacking
        # It goes round again if a worker died, or another process stored or dropped some games.
        while pending:
            try:
                attempt = _Pass(db, tournament, pending, only or {}, played, unable, executor)
                attempt.run(progress, note)
            except WorkerLostError as error:
                lost_workers += 1
                if lost_workers == _LOST_WORKERS:
                    advice = f"`arena resume {tournament.id}` plays the rest."
                    raise ArenaError(f"{error.message} {advice}") from error
            absent = {entrant.id for entrant in unable}
            left = _unfinished(db, tournament, only)
            pending = [one for one in left if absent.isdisjoint(one.policy_ids)]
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


def _unfinished(
    db: Database, tournament: Tournament, only: Mapping[str, int] | None
) -> list[Pending]:
    with db.read() as connection:
        pending = matches.unfinished(connection, tournament)
    if only is None:
        return pending
    return [match for match in pending if match.games < only.get(match.series, 0)]


@dataclass
class _Series:
    """A series that is being played up to game `stop`. `stored` is what the database has of it."""

    lineup: tuple[int, ...]
    stop: int
    stored: Extent
    count: Count
    match_ids: list[int]
    exact: ExactResult | None = None

    @property
    def counted(self) -> int:
        result = self.count.result
        return result.games if result else 0

    @property
    def ended_early(self) -> bool:
        result = self.count.result
        return result is not None and result.ended_early


class _Pass:
    """One attempt at the unfinished series: count the stored games, then play and save the rest.

    A series that another process adds to or drops meanwhile is left for the next pass.
    """

    def __init__(
        self,
        db: Database,
        tournament: Tournament,
        pending: Sequence[Pending],
        stops: Mapping[str, int],
        played: Counter[str],
        unable: dict[Version, str],
        executor: Executor,
    ) -> None:
        self._db = db
        self._tournament = tournament
        self._played = played
        self._unable = unable
        self._executor = executor
        require_current(tournament)
        env = make(tournament.env)
        needed = {policy for match in pending for policy in match.policy_ids}
        by_series: dict[str, list[Pending]] = defaultdict(list)
        for match in pending:
            by_series[match.series].append(match)
        stops = {key: stops.get(key, tournament.games) for key in by_series}
        with db.read() as connection:
            matches.require_stored(connection, tournament)
            entrants = [one for one in policies.versions(connection) if one.id in needed]
            artifacts = policies.contents(connection, entrants)
            openings = tournaments.openings(connection, tournament)
            extents = blocks.extents(connection, [own[0].id for own in by_series.values()])
            stored = {key: extents[own[0].id] for key, own in by_series.items()}
            limits = {key: min(stops[key], one.games) for key, one in stored.items() if one.games}
            earlier = matches.longest(connection, limits)
        self._entrants = entrants
        self._plan = Plan(env.spec, Definitions(env.spec), artifacts, openings, executor.device)
        places = {version.id: place for place, version in enumerate(entrants)}
        self._series: dict[str, _Series] = {}
        for key, own in by_series.items():
            lineup = tuple(places[policy] for policy in own[0].policy_ids)
            count = Count(db, key, earlier[key].result if key in earlier else None)
            ids = [match.id for match in own]
            self._series[key] = _Series(lineup, stops[key], stored[key], count, ids)
        self._find_exact_results(earlier)
        self._unsaved: dict[str, list[Block]] = {}

    def _find_exact_results(self, earlier: Mapping[str, Match]) -> None:
        """Take each from an earlier match of its series if that has it all, or else compute it."""
        unknown = []
        for key, series in self._series.items():
            exact = earlier[key].exact if key in earlier else None
            if exact and all(seat.mean_return is not None for seat in exact.seats):
                series.exact = exact
            else:
                unknown.append(series)
        computed = self._plan.sampler.exact([series.lineup for series in unknown])
        for series, result in zip(unknown, computed, strict=True):
            series.exact = result

    def run(self, progress: Progress, note: Callable[[str], None]) -> None:
        self._count_stored_games()
        spans = [
            Span(key, series.lineup, series.stored.games, series.stop)
            for key, series in self._series.items()
            if series.stored.games < series.stop and not series.ended_early
        ]
        if spans:
            self._play(spans, progress, Forecast(note))
        self._save()

    def _count_stored_games(self) -> None:
        """Count those that the earlier match, if there is one, does not include."""
        env = self._plan.sampler.env
        for key, series in list(self._series.items()):
            stop = min(series.stored.games, series.stop)
            if series.counted == series.stop or series.ended_early:
                self._unsaved[key] = []
                continue
            try:
                for _, games in blocks.read(self._db, key, series.counted, stop, env.no_move):
                    self._add(key, tallies(env, games, [len(games)])[0], [])
            except blocks.GamesGoneError:
                self._leave(key)

    def _play(self, spans: list[Span], progress: Progress, forecast: Forecast) -> None:
        done = 0
        total = sum(span.games for span in spans)
        if not self._executor.scheduler:
            forecast.expect(
                self._plan.sampler.seconds(spans) / (self._executor.workers or threads())
            )
        stops = {span.series: span.stop for span in spans}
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
                        total -= stops[span.series] - span.stop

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
        if not self._is_open(key):
            return
        try:
            self._series[key].count.add(tally)
        except blocks.GamesGoneError:
            self._leave(key)
        else:
            self._unsaved.setdefault(key, []).extend(new)

    def _leave(self, key: str) -> None:
        """Give up a series for this pass, with its unsaved games."""
        self._series.pop(key, None)
        self._unsaved.pop(key, None)

    def _save(self) -> None:
        """Commit blocks with their counts, if their series are still as this pass knows them."""
        with self._db.write() as connection:
            matches.require_stored(connection, self._tournament)
            ids = {key: self._series[key].match_ids[0] for key in self._unsaved}
            extents = blocks.extents(connection, list(ids.values()))
            for key, match_id in ids.items():
                if extents[match_id] != self._series[key].stored:
                    self._leave(key)
            new = [block for own in self._unsaved.values() for block in own]
            changed = {key: self._series[key] for key in self._unsaved}
            updates = [
                Update(match_id, series.count.result, series.exact)
                for series in changed.values()
                if series.count.result
                for match_id in series.match_ids
            ]
            blocks.add(connection, new)
            matches.save(connection, updates)
        for key, series in changed.items():
            added = sum(block.games for block in self._unsaved[key])
            if added:
                series.stored = Extent(series.stored.games + added, series.stored.drops)
                self._played[key] += added
            if series.counted == series.stop:
                del self._series[key]
        self._unsaved = {}
