"""Finding the matches that an evaluator asks for, without playing any."""

from collections.abc import Sequence
from dataclasses import dataclass

from arena.core.errors import GamesNeededError
from arena.envs.base import Environment
from arena.evaluation.match_player import usual_opening_depth
from arena.evaluation.repeats import independent_games, needing_openings
from arena.store import history
from arena.store.database import Database
from arena.store.matches import Entrant, Match
from arena.store.policies import Version
from arena.tournament.rules import played_under
from arena.tournament.schedule import Lineup, Seating
from arena.tournament.series import scored_otherwise

_ASKED_GAMES = 1000
_ByLineup = dict[Lineup, Match]


@dataclass(frozen=True)
class StoredMatches:
    """Never plays. Gives the stored match of each lineup that holds the most evidence."""

    db: Database
    env: Environment

    def matches(self, seatings: Sequence[Seating]) -> dict[Lineup, Match]:
        plain, varied = self._longest(seatings)
        found = varied | plain
        self._require(seatings, [one for one in seatings if one.lineup not in found], None)
        needed = needing_openings(seatings, plain) if self.env.is_large else []
        lacking = [one for one in needed if one.lineup not in varied]
        self._require(seatings, lacking, usual_opening_depth(self.env))
        return found | {one.lineup: varied[one.lineup] for one in needed}

    def _longest(self, seatings: Sequence[Seating]) -> tuple[_ByLineup, _ByLineup]:
        """The matches without openings, and those with them that can stand in for those."""
        env = self.env
        lineups = {_ids(seating.lineup): seating.lineup for seating in seatings}
        ids = list({version.id or 0 for seating in seatings for version in seating.lineup})
        usable = [
            match
            for match in history.find(self.db, history.Filter(env=env.spec, policy=ids))
            if _ids(match.lineup) in lineups
            and match.result.games
            and not match.result.has_unplayed_games
            and played_under(env, match.tournament)
            and not scored_otherwise(env, match)
        ]
        plain: _ByLineup = {}
        varied: _ByLineup = {}
        for match in sorted(usable, key=lambda match: independent_games(self.db, env, match)):
            lineup = lineups[_ids(match.lineup)]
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


def _ids(lineup: Sequence[Version | Entrant]) -> tuple[int | None, ...]:
    return tuple(one.id for one in lineup)
