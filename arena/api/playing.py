"""Single games, to watch or to take part in."""

import secrets
from collections.abc import Sequence

from arena.api import names
from arena.api.base import Base, T
from arena.core.errors import require, whole
from arena.core.luck import check_seed
from arena.envs.tabular import tabular
from arena.play.single import SingleGame
from arena.reports.position import inspect
from arena.store.policies import Version

HUMAN = "human"


class Playing(Base[T]):
    def play(
        self, players: Sequence[str], *, env: str | None = None, seed: int | None = None
    ) -> SingleGame:
        """Start a game between policies and "human", in seat order. Call its `move` until it ends. It is not stored."""
        roster = self._roster()
        versions = [_seated(roster, player) for player in players]
        rules = names.environment(env, [version for version in versions if version])
        require(
            len(players) == rules.seats,
            f"{rules.spec} takes {('one player', 'two players')[rules.seats - 1]}. Name as many.",
        )
        for seat, version in enumerate(versions):
            require(
                not version or version.plays(seat),
                f"{version} does not play {rules.seat_labels[seat]}. Name the players the other way round.",
            )
        check_seed(seed := secrets.randbits(63) if seed is None else whole(seed, "The seed"))
        return SingleGame(
            rules, [self._player(version, rules) if version else None for version in versions], seed
        )

    def hint(self, game: SingleGame, policy: str = HUMAN) -> T:
        """What `policy` makes of the position, as `inspect` gives it. Failing that, the best baseline advises."""
        roster = self._roster()
        version = _seated(roster, policy)
        if not (version and version.plays(game.seat)):
            version = roster.one("perfect" if tabular(game.env) else "naive")
        return self._table(inspect(game.env, version, self._player(version, game.env), game.states))


def _seated(roster: names.Roster, player: str) -> Version | None:
    """None is a person."""
    return None if str(player).lower() == HUMAN else roster.one(player)
