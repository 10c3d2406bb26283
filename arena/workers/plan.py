"""All that a worker needs to play any batch of a tournament, as plain data."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from arena.core import VERSION
from arena.core.errors import CannotRunError, require
from arena.envs.registry import make
from arena.envs.shipping import Definitions
from arena.play.openings import Lines
from arena.play.sampler import MatchSampler, Span
from arena.play.tally import Tally, tallies
from arena.policy.artifact import Artifact
from arena.policy.loading import load
from arena.store import blocks
from arena.store.blocks import Block

_LOADING = threading.Lock()


Task = Sequence[Span]


class Played(NamedTuple):
    """The counts and blocks of each span of a batch, or why a policy, by hash, could not play."""

    spans: list[tuple[Span, Tally, list[Block]]]
    unable: Mapping[str, str] = {}


@dataclass
class Plan:
    """A tournament's environment and policies. `definitions` are needed unless it is built in."""

    env: str
    definitions: Definitions | None
    artifacts: Sequence[Artifact]
    openings: Lines | None
    device: str | None
    version: str = VERSION
    _sampler: MatchSampler | None = None
    _ends: dict[str, int] = field(default_factory=dict)  # of the series that have ended early

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_sampler": None}

    def __sizeof__(self) -> int:
        """Dask weighs this when it decides whether to copy the plan to an idle worker."""
        return 1000

    @property
    def sampler(self) -> MatchSampler:
        """The policies, ready to play. They are loaded once in each process."""
        with _LOADING:
            if self._sampler is None:
                self._sampler = self._loaded()
            return self._sampler

    def play(self, task: Task) -> Played:
        sampler = self.sampler
        first = task[0]
        if first.start >= self._ends.get(first.series, first.stop):
            return Played([])
        try:
            games = sampler.play(task)
        except CannotRunError as error:
            return Played([], {error.policy: error.cause})
        spans = task if len(task) > 1 else [first._replace(stop=first.start + len(games))]
        counted = tallies(sampler.env, games, [span.games for span in spans])
        if counted[0].result.ended_early:
            self._ends[first.series] = spans[0].stop
        return Played(list(zip(spans, counted, blocks.pack(games, spans), strict=True)))

    def _loaded(self) -> MatchSampler:
        require(
            self.version == VERSION, f"A worker has arena {VERSION}. Install {self.version} on it."
        )
        env = make(self.env)
        policies = [load(artifact, env, self.device) for artifact in self.artifacts]
        return MatchSampler(env, policies, self.openings)
