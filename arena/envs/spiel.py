"""OpenSpiel's two-player games of turns. Chance is settled within a step, and a policy sees only what its seat does."""

import hashlib
import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from arena.core.arrays import Array, Ints, Mask
from arena.core.errors import ArenaError, missing_extra, require, unknown
from arena.core.luck import Luck
from arena.envs.base import Environment, States, Step, written
from arena.envs.probe import Traits

try:
    import pyspiel
except ImportError:
    raise missing_extra("An OpenSpiel game", "openspiel") from None


class Spiel(Environment):
    name = "openspiel"
    version = 1
    seats = 2
    batch_games = 1000
    vectorised = False

    def __init__(self, game: str, settings: Mapping[str, Any]) -> None:
        kinds = {
            kind.short_name: kind for kind in pyspiel.registered_games() if kind.default_loadable
        }
        if game not in kinds:
            raise unknown("OpenSpiel game", game, kinds, "pyspiel.registered_names() lists them.")
        known = {
            key: value
            for key, value in kinds[game].parameter_specification.items()
            if "file" not in key
        }
        for key in settings.keys() - known.keys():
            raise unknown(f"{game} setting", key, known, f"It has {', '.join(known) or 'none'}.")
        try:
            self._game = pyspiel.load_game(
                game, {key: type(known[key])(value) for key, value in settings.items()}
            )
        except (RuntimeError, ValueError, TypeError) as error:
            raise ArenaError(
                f"OpenSpiel cannot make {game}: {str(error).splitlines()[0]}. Check its settings."
            ) from error
        kind, types = self._game.get_type(), pyspiel.GameType
        turns = (
            kind.dynamics == types.Dynamics.SEQUENTIAL
            and kind.chance_mode != types.ChanceMode.SAMPLED_STOCHASTIC
        )
        require(
            turns and self._game.num_players() == 2,
            f"{game} is not a game of two players and turns. Choose another.",
        )
        self._id, self.settings = game, dict(sorted(settings.items()))
        self.actions, self.step_limit = (
            self._game.num_distinct_actions(),
            min(self._game.max_game_length(), 20_000),
        )
        require(
            self.actions < 2**16 - 1,
            f"{game} has over 65,534 actions, which is the limit. Choose another game.",
        )
        self.hidden_information = kind.information != types.Information.PERFECT_INFORMATION
        lowest = self._game.min_utility()
        highest = self._game.max_utility()
        self.traits = Traits(
            has_chance=kind.chance_mode != types.ChanceMode.DETERMINISTIC,
            constant_sum=kind.utility in (types.Utility.ZERO_SUM, types.Utility.CONSTANT_SUM),
            equal_returns=kind.utility == types.Utility.IDENTICAL,
            lowest_reward=lowest,
            largest_reward=max(highest, -lowest),
        )
        self.won_or_lost = (lowest, highest) == (-1, 1) and not self.cooperative
        self.forfeit_rewards = np.array([[lowest, highest], [highest, lowest]])
        recalls = self.hidden_information and kind.provides_information_state_tensor
        self._view = (
            "information_state"
            if recalls or not kind.provides_observation_tensor
            else "observation"
        )
        self._has_tensor = (
            kind.provides_observation_tensor or kind.provides_information_state_tensor
        )

    @property
    def spec(self) -> str:
        return ",".join([f"{self.name}:{self._id}", *written(self.settings)])

    def start(self, luck: Luck) -> States:
        return self._settled([self._game.new_initial_state() for _ in luck.numbers], luck)

    def seat(self, states: States) -> Ints:
        return np.array([max(0, state.current_player()) for state in states], np.intp)

    def legal(self, states: States) -> Mask:
        legal, lists = (
            np.zeros((len(states), self.actions), bool),
            [state.legal_actions() for state in states],
        )
        legal[
            np.arange(len(states)).repeat(list(map(len, lists))),
            [action for own in lists for action in own],
        ] = True
        return legal

    def observe(self, states: States) -> Array:
        require(
            self._has_tensor, f"{self._id} has no observations for a network. Choose another game."
        )
        return np.array(
            [
                getattr(state, f"{self._view}_tensor")(max(0, state.current_player()))
                for state in states
            ],
            np.float32,
        )

    def key(self, states: States) -> Ints:
        """Of what the mover sees."""
        views = np.column_stack([self.observe(states), self.legal(states), self.seat(states)])
        hashes = (hashlib.blake2b(view.tobytes(), digest_size=8).digest() for view in views)
        return np.frombuffer(b"".join(hashes), np.int64)

    def step(self, states: States, actions: Ints, luck: Luck) -> Step:
        children = [
            state.child(action) for state, action in zip(states, actions.tolist(), strict=True)
        ]
        after = self._settled(children, luck)
        ended = np.array([state.is_terminal() for state in after])
        rewards = np.zeros((len(after), 2))
        rewards[ended] = np.reshape([state.returns() for state in after[ended]], (-1, 2))
        return Step(after, rewards, ended)

    def picture(self, states: States) -> list[str]:
        state = states[0]
        hidden = self.hidden_information and not state.is_terminal()
        return (
            getattr(state, f"{self._view}_string")() if hidden else str(state)
        ).splitlines() or [""]

    def _settled(self, states: list[Any], luck: Luck) -> States:
        for state, seed in (
            zip(states, luck.seeds().tolist(), strict=True) if self.has_chance else ()
        ):
            dice = random.Random(seed * 2**16 + luck.step + 1) if state.is_chance_node() else None
            while dice and state.is_chance_node():
                state.apply_action(pyspiel.sample_action(state.chance_outcomes(), dice.random())[0])
        return np.fromiter(states, object, len(states))
