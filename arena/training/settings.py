"""What can be set about training."""

from dataclasses import dataclass

from arena.core.errors import require
from arena.core.luck import check_seed

MAX_EPISODES = 100_000_000


@dataclass(frozen=True)
class Settings:
    episodes: int
    seed: int = 0
    discount: float = 1.0
    epsilon: float = 1.0
    caution: float = 0.9

    def __post_init__(self) -> None:
        check_seed(self.seed)
        require(1 <= self.episodes <= MAX_EPISODES, f"Train for 1 to {MAX_EPISODES:,} episodes, not {self.episodes:,}.")
