"""Finding the matches that an evaluator asks for, without playing any."""

from collections.abc import Sequence
from dataclasses import dataclass

from arena.core.errors import GamesNeededError
from arena.envs.base import Environment
from arena.evaluation.match_player import usual_opening_depth
from arena.evaluation.repeats import independent_games, mostly_repeats
from arena.store import history
from arena.store.database import Database
from arena.store.matches import Match
from arena.tournament.schedule import Lineup, Seating
from arena.tournament.series import scored_otherwise

_ASKED_GAMES = 1000
_ByIds = dict[tuple[int | None, ...], Match]


@dataclass(frozen=True)
class StoredMatches:
    """Never plays. Gives the stored match of each lineup that holds the most evidence."""

    db: Database
    env: Environment

    def matches(self, seatings: Sequence[Seating]) -> dict[Lineup, Match]:
        plain, varied = self._longest(seatings)
        self._require(seatings, [one for one in seatings if _ids(one) not in plain | varied], None)
        repeating = {
            frozenset(ids)
            for ids in map(_ids, seatings)
            if ids in plain and mostly_repeats(plain[ids]) and self.env.is_large
        }
        needed = [one for one in seatings if frozenset(_ids(one)) in repeating]
        lacking = [one for one in needed if _ids(one) not in varied]
        self._require(seatings, lacking, usual_opening_depth(self.env))
        best = varied | plain | {_ids(one): varied[_ids(one)] for one in needed}
        return {seating.lineup: best[_ids(seating)] for seating in seatings}

    def _longest(self, seatings: Sequence[Seating]) -> tuple[_ByIds, _ByIds]:
        """The matches without openings, and those with them that can stand in for those."""
        env = self.env
        ids = list({version.id or 0 for seating in seatings for version in seating.lineup})
        usable = [
            match
            for match in history.find(self.db, history.Filter(env=env.spec, policy=ids))
            if match.result.games
            and match.tournament.rules_version == env.version
            and not scored_otherwise(env, match)
        ]
        plain: _ByIds = {}
        varied: _ByIds = {}
        for match in sorted(usable, key=lambda match: independent_games(self.db, env, match)):
            lineup = tuple(entrant.id for entrant in match.lineup)
            if not match.tournament.opening_count:
                plain[lineup] = match
            elif env.is_large:
                varied[lineup] = match
        return plain, varied

    def _require(
        self, seatings: Sequence[Seating], missing: Sequence[Seating], openings: int | None
    ) -> None:
        """Refuse if any are `missing`, with the tournament that would play them."""
        if not missing:
            return
        candidates: dict[str, None] = {}
        panel: dict[str, None] = {}
        for lineup, candidate in missing:
            for seat, version in enumerate(lineup):
                (candidates if candidate in (seat, None) else panel)[str(version)] = None
        tournament = {
            "policies": list(candidates),
            "against": list(panel),
            "env": self.env.spec,
            "games": _ASKED_GAMES,
        }
        raise GamesNeededError(
            f"Exact figures are out of reach, and {len(missing)} of the {len(seatings)} matches "
            "needed have not been played.",
            {**tournament, "openings": openings} if openings else tournament,
        )


def _ids(seating: Seating) -> tuple[int | None, ...]:
    return tuple(version.id for version in seating.lineup)
