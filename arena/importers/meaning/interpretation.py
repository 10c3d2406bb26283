"""One way to read a file, and the policy that it gives."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from arena.core.arrays import Floats
from arena.envs.base import Environment, States
from arena.envs.board import BoardGame
from arena.envs.tabular import TabularEnv, tabular
from arena.importers.layout import Layout
from arena.play.samples import random_positions
from arena.policy.artifact import Artifact
from arena.policy.baselines import against_random
from arena.policy.q_policy import QPolicy, revised

_RANDOM_GAMES = 64


@dataclass(frozen=True)
class Interpretation:
    """The `artifact` for `env` that a file gives when it is read with `layout`.

    What it says about play in every position needs an environment whose positions can be listed.
    """

    layout: Layout
    artifact: Artifact
    env: Environment

    def with_options(self, options: Layout) -> "Interpretation":
        """The same values, with the `options` for choosing among them or for the seats changed."""
        layout = options.over(self.layout)
        selection = layout.selection(default_ties=self.artifact.settings["rule"]["ties"])
        seats = layout.seat_numbers(self.env.seats)
        return Interpretation(layout, revised(self.env, self.artifact, selection, seats), self.env)

    @property
    def seats(self) -> list[int]:
        """The seats that it plays."""
        return list(self.artifact.settings["seats"])

    @property
    def tabular_env(self) -> TabularEnv:
        tabular_env = tabular(self.env)
        assert tabular_env
        return tabular_env

    @cached_property
    def policy(self) -> QPolicy:
        return QPolicy(self.env, self.artifact)

    @cached_property
    def telling_positions(self) -> States | None:
        """Where to compare it with another when positions cannot be listed, if that is known."""
        if self.artifact.kind == "table":
            return self.artifact.arrays["states"]
        if not isinstance(self.env, BoardGame):
            return None
        states = random_positions(self.env, _RANDOM_GAMES)[::-1]  # the fullest boards tell most
        return states[np.isin(self.env.seat(states), self.seats)]

    def q_values(self) -> Floats:
        """[positions, actions], with NaN where it has no value."""
        return self.policy.values(self.tabular_env.states)

    @cached_property
    def probabilities(self) -> Floats:
        """[positions, actions + 1], of which the last is a forfeit."""
        return self.policy.probabilities(self.tabular_env.states)

    @cached_property
    def metrics(self) -> Floats:
        """Its exact chances [seats, 3] of a win, a draw and a loss against random.

        In a solo task, its exact return [1, 1].
        """
        by_seat = [
            against_random(self.tabular_env, self.probabilities, seat) for seat in self.seats
        ]
        return np.array([list(metrics.values()) for metrics in by_seat])
