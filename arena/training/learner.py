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
    """`opponent` and `start` are the artifacts that the settings name."""

    env: str
    settings: Settings
    opponent: Artifact | None = None
    start: Artifact | None = None


@dataclass(frozen=True)
class Curves:
    """For each episode: the learner's reward, its result (1, 0 or -1) and epsilon. In self-play they are the first
    seat's. `losses` has a network's loss at each update."""

    rewards: Floats
    results: Ints
    epsilons: Floats
    losses: Floats = field(default_factory=lambda: np.empty(0))

    def pack(self) -> bytes:
        np.savez_compressed(buffer := io.BytesIO(), allow_pickle=False, **vars(self))
        return buffer.getvalue()

    @classmethod
    def unpack(cls, data: bytes) -> "Curves":
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls(**arrays)


class Learner(ABC):
    """Learns from played episodes only. How `train_to` is split into calls never changes the result."""

    def __init__(self, env: Environment, job: Job) -> None:
        self.env, self.settings = env, job.settings
        self.opponent = load(job.opponent, env) if job.opponent else None
        theirs = job.opponent.settings.get("seats", [0, 1]) if job.opponent else [1, 0]
        self.seats = [seat for seat in range(env.seats) if 1 - seat in theirs]
        self.rewards: list[float] = []
        self.results: list[int] = []
        self.losses: list[float] = []

    @property
    def episodes(self) -> int:
        return len(self.rewards)

    @abstractmethod
    def train_to(self, episodes: int) -> None:
        """Play until that many episodes have been played in all."""

    @abstractmethod
    def artifact(self, progress: Progress) -> Artifact:
        """The policy learned so far."""

    def curves(self) -> Curves:
        count = min(self.episodes, self.settings.episodes)
        rewards, results = np.array(self.rewards[:count]), np.array(self.results[:count], np.int8)
        epsilons = self.settings.epsilons(0, count).astype(np.float32)
        return Curves(rewards, results, epsilons, np.array(self.losses, np.float32))
