"""One game, a move at a time, in which a person may hold a seat."""

from collections.abc import Sequence

import numpy as np

from arena.core.errors import require
from arena.core.luck import Luck
from arena.envs.base import Ending, Environment
from arena.policy.base import Policy


class SingleGame:
    """A person's seat has no policy."""

    def __init__(self, env: Environment, policies: Sequence[Policy | None], seed: int) -> None:
        self.env, self.policies = env, [policy and policy.seated() for policy in policies]
        self._luck = Luck.plain(1, seed)
        self.states, self.returns = env.start(self._luck), np.zeros(env.seats)
        self.actions: list[int] = []
        self.ending = Ending.RUNNING

    @property
    def seat(self) -> int:
        return int(self.env.seat(self.states)[0])

    @property
    def cause(self) -> str | None:
        """Why the game was forfeited."""
        told = [cause for policy in self.policies if policy for cause in policy.causes.values()]
        return (
            next(iter(told), "it wants an illegal move") if self.ending == Ending.FORFEIT else None
        )

    def move(self, label: str | None = None) -> int:
        """Make the move called `label`, or else the one that the seat's policy chooses."""
        env, luck = self.env, self._luck.at(len(self.actions))
        require(self.ending == Ending.RUNNING, "The game is over. Start another.")
        if label is None and (policy := self.policies[self.seat]):
            action = int(policy.moves(self.states, luck)[0])
        else:
            action, legal = env.action(str(label)), env.legal(self.states)[0]
            open_ = ", ".join(env.labels[other] for other in np.flatnonzero(legal))
            require(
                legal[action],
                f"{env.action_noun.capitalize()} {label} is not open. Choose from {open_}.",
            )
        self.states, rewards, ended = env.advance(self.states, np.array([action]), luck)
        self.returns += 0 if rewards is None else rewards[0]
        self.actions.append(action)
        if ended[0] or len(self.actions) == env.step_limit:
            returns, endings = env.conclude(self.states, self.returns[None], ended)
            self.returns = returns[0]
            self.ending = Ending(int(endings[0]))
        return action
