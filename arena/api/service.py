"""The calls that are safe to offer over a network. Reading never plays or stores, and no text is taken for a path."""

import secrets
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from arena.api import names
from arena.api.faces import Rows
from arena.api.report import seats_by_name, variants
from arena.core.errors import GamesNeededError, LimitError, NotFoundError, require
from arena.core.luck import Luck, check_seed
from arena.core.table import Record, ResultTable
from arena.envs.base import Ending, Environment, split_moves
from arena.envs.registry import make, passes_settings_on
from arena.policy.base import Policy
from arena.reports import scenes
from arena.reports.listings import tournament_list
from arena.reports.position import inspect
from arena.store import history, tournaments
from arena.store.policies import Version
from arena.tournament.schedule import Lineup
from arena.workers.executor import Executor

MAX_ENTRANTS, MAX_GAMES, MAX_QUEUE = 200, 100_000_000, 20
MAX_SEARCH = {"mcts": 10_000, "minimax": 8}


class Service(Rows):
    def __init__(self, location: str | None) -> None:
        super().__init__(location)
        with self._db.read():
            pass  # a database that cannot be opened says so before anything listens

    @property
    def name(self) -> str:
        return str(self._db.path.resolve()) if self._db.path else self._db.name

    def environment(self, spec: str | None) -> str | None:
        """`spec` in its plain form, if it is an installed environment that may be asked for."""
        require(
            not passes_settings_on(spec or "") or spec in self.environments(),
            "Over HTTP, Gymnasium and OpenSpiel take only settings that the database already has. "
            "Use them once from the command line.",
        )
        return make(spec).spec if spec else None

    def environments(self) -> list[str]:
        """Those of tournaments, the latest first, and then those of policies."""
        own = (
            version.env
            for versions in self._roster().names.values()
            for version in versions
            if version.env
        )
        return list(dict.fromkeys([*self.latest(), *own]))

    def latest(self) -> dict[str, int]:
        """The last tournament in each environment, the latest first."""
        with self._db.read() as connection:
            return dict(reversed(tournaments.environments(connection).items()))

    def match(self, number: int) -> Record:
        for match in history.find(self._db, history.Filter(match=number)):
            return match
        raise NotFoundError(f"There is no match {number}. Its tournament may have been deleted.")

    def version(self, policy: str) -> Version:
        return self._roster().one(policy)

    def start(
        self, policies: list[str], against: list[str], env: str | None, games: int, **settings: Any
    ) -> int:
        """Store a tournament and queue it. Gives its number."""
        entrants, panel = map(self._roster().entrants, (policies, against))
        rules = names.environment(self.environment(env), entrants + panel)
        matches = 2 * len(entrants) * len(panel) or len(entrants) ** rules.seats
        require(
            len(entrants + panel) <= MAX_ENTRANTS and matches * games <= MAX_GAMES,
            f"The service takes up to {MAX_ENTRANTS} entrants and {MAX_GAMES:,} games in all. Ask for fewer.",
        )
        self._require_room()
        return self.queue(self._open(policies, against, rules.spec, games, **settings).id)

    def queue(self, tournament: int) -> int:
        self._require_room()
        self.mark(tournament, "queued")
        return tournament

    def mark(self, tournament: int, state: str | None, error: str | None = None) -> None:
        with self._db.write() as connection:
            tournaments.set_state(connection, tournament, state, error)

    def queued(self) -> list[int]:
        with self._db.read() as connection:
            return tournaments.queued(connection)

    def status(self, tournament: str | int | None) -> Record:
        return next(tournament_list(self._db, only=self._tournament(tournament).id).records())

    def move(self, policy: str, position: str, env: str | None, seed: int | None) -> Record:
        """One move, drawn as it would be in a game, and the figures of all the legal ones."""
        check_seed(seed := secrets.randbits(63) if seed is None else seed)
        version, rules, states = self._position(policy, position, env)
        player = self._player(version, rules)
        table = inspect(rules, version, player, states)
        action = int(player.moves(states, Luck.plain(1, seed).at(0))[0])
        chosen = (
            {"action": action, "label": rules.labels[action]} if action != rules.no_move else {}
        )
        identity = {"policy": version.name, "version": version.version, "seat": table.about["seat"]}
        return {**identity, "action": None, "label": None, **chosen, "moves": list(table.records())}

    def game(self, players: Sequence[str], env: str | None, seed: int, moves: str) -> Record:
        """A game up to its end or a person's next turn, given the `moves` that people have made in it."""
        game, waiting = self.play(players, env=env, seed=seed), split_moves(moves)
        positions = [game.states]
        while game.ending == Ending.RUNNING and (game.policies[game.seat] or waiting):
            if game.move(None if game.policies[game.seat] else waiting.pop(0)) != game.env.no_move:
                positions.append(game.states)
        film = scenes.film(game.env, game.actions[: len(positions) - 1], positions)
        legal = (
            np.flatnonzero(game.env.legal(game.states)[0]).tolist()
            if game.ending == Ending.RUNNING
            else []
        )
        return {"game": game, "film": {**film, "legal": legal}}

    def chart(self, policy: str, env: str | None, key: str | None) -> Record:
        rules = names.environment(env, [version := self.version(policy)])
        chart = scenes.chart({rules: {str(version): self._player(version, rules)}}, key)
        return {
            **chart,
            "seats": seats_by_name([version], rules),
            "envs": variants(rules, [version]),
        }

    def findings(self, policy: str, env: str | None) -> Record:
        """Its audit, with the games that beat it."""
        table = self.audit(policy, env=env)
        return {
            "table": table,
            "films": self._audit(policy, env).films() if "shortest_loss" in table.fields else {},
        }

    def film(self, match: int, number: int) -> Record:
        return self._film(match=match, number=number)

    def curves(self, policy: str) -> list[ResultTable]:
        return self._training_plots([self.version(policy)])

    def _require_room(self) -> None:
        if len(self.queued()) >= MAX_QUEUE:
            raise LimitError(
                f"{MAX_QUEUE} tournaments are waiting, which is the limit. Cancel one, or try later."
            )

    def _load(
        self, versions: Sequence[Version], env: Environment, device: str | None = None
    ) -> list[Policy]:
        for version in versions:
            kind, _, setting = version.name.partition(":")
            most = MAX_SEARCH.get(kind)
            require(
                not most or int(setting.partition("=")[2]) <= most,
                f"The service takes {kind} up to {most}.",
            )
        return super()._load(versions, env, device)

    def _play(
        self,
        env: Environment,
        lineups: Sequence[Lineup],
        games: int,
        seed: int,
        executor: Executor,
        label: str = "panel",
    ) -> list[Record]:
        """The longest stored match of each lineup."""
        ids = list({version.id or 0 for lineup in lineups for version in lineup})
        found = history.find(self._db, history.Filter(env=env.spec, policy=ids, opponent=ids))
        usable = sorted(
            (one for one in found if one["games"] and not one["opening_count"]),
            key=itemgetter("games"),
        )
        stored = {(match["first_id"], match["second_id"]): match for match in usable}
        if missing := [lineup for lineup in lineups if (lineup[0].id, lineup[1].id) not in stored]:
            everyone = {
                str(version): version.kind == "baseline" for lineup in missing for version in lineup
            }
            panel = [name for name, baseline in everyone.items() if baseline]
            policies = [name for name in everyone if name not in panel]
            raise GamesNeededError(
                f"Exact figures are out of reach, and {len(missing)} of the matches needed have not been played.",
                {
                    "policies": policies or panel,
                    "against": panel if policies else [],
                    "env": env.spec,
                    "games": 1000,
                },
            )
        return [stored[lineup[0].id, lineup[1].id] for lineup in lineups]
