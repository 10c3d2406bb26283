"""What all trainers share."""

import io
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from arena.core.arrays import Floats, Ints
from arena.core.progress import Progress
from arena.envs.base import Environment
from arena.policy.artifact import Artifact
from arena.policy.loading import load
from arena.training.settings import Settings


@dataclass(frozen=True)
class Job:
    """All that one training run needs, as plain data.

    Attributes:
        env: The environment's name and settings.
        settings: How to train.
        opponent: Whom to train against, or `None` for self-play and solo tasks.
        start: The table that training continues from, if any.
    """

    env: str
    settings: Settings
    opponent: Artifact | None = None
    start: Artifact | None = None


@dataclass(frozen=True)
class Curves:
    """The history of a training run. In self-play, rewards and results are the first seat's.

    Attributes:
        rewards: The learner's total reward in each episode.
        results: Its result in each episode: 1, 0 or -1.
        epsilons: Its chance of exploring in each episode.
        losses: A network's loss at each update.
    """

    rewards: Floats
    results: Ints
    epsilons: Floats
    losses: Floats = field(default_factory=lambda: np.empty(0))

    def pack(self) -> bytes:
        """The arrays, as an .npz file."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, allow_pickle=False, **vars(self))
        return buffer.getvalue()

    @classmethod
    def unpack(cls, data: bytes) -> "Curves":
        """The reverse of `pack`."""
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)


class Learner(ABC):
    """Learns a policy from played episodes only.

    How training is split into calls of `train_to` never changes the result.
    """

    def __init__(self, env: Environment, job: Job) -> None:
        self.env = env
        self.settings = job.settings
        self.opponent = load(job.opponent, env) if job.opponent else None
        opponent_seats = job.opponent.settings.get("seats", [0, 1]) if job.opponent else [0, 1]
        self.seats = [seat for seat in range(env.seats) if 1 - seat in opponent_seats]
        self.rewards: list[float] = []
        self.results: list[int] = []
        self.losses: list[float] = []

    @property
    def episodes(self) -> int:
        """How many episodes have been played."""
        return len(self.rewards)

    @abstractmethod
    def train_to(self, episodes: int) -> None:
        """Play until that many episodes have been played in all."""

    @abstractmethod
    def artifact(self, progress: Progress) -> Artifact:
        """The policy learned so far."""

    def curves(self) -> Curves:
        """The history of training so far."""
        count = min(self.episodes, self.settings.episodes)
        return Curves(
            rewards=np.array(self.rewards[:count]),
            results=np.array(self.results[:count], np.int8),
            epsilons=self.settings.epsilons(0, count).astype(np.float32),
            losses=np.array(self.losses, np.float32),
        )
