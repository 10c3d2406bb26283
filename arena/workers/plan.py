"""All that a worker needs to play any batch of a tournament, as plain data."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from arena.core import VERSION
from arena.core.errors import require
from arena.envs.base import Environment
from arena.envs.registry import make, register_environment
from arena.play.openings import Lines
from arena.play.sampler import MatchSampler, Span
from arena.play.tally import Tally, tallies
from arena.policy.artifact import Artifact
from arena.policy.loading import load
from arena.store import blocks
from arena.store.blocks import Block

_LOADING = threading.Lock()


class Task(NamedTuple):
    """`strikes` holds what each policy has earned anywhere so far, so that a disqualification holds everywhere."""

    spans: Sequence[Span]
    strikes: Mapping[int, int]


class Played(NamedTuple):
    spans: list[tuple[Span, Tally, list[Block]]]
    strikes: Mapping[int, int]


@dataclass
class Plan:
    """`rules` is the class of an environment that is not built in."""

    env: str
    rules: type[Environment] | None
    artifacts: Sequence[Artifact]
    openings: Lines | None
    device: str | None
    version: str = VERSION
    _sampler: MatchSampler | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {
            **{field.name: getattr(self, field.name) for field in fields(self)},
            "_sampler": None,
        }

    def __sizeof__(self) -> int:
        """Dask weighs this when it decides whether to copy the plan to an idle worker."""
        return 1000

    @property
    def sampler(self) -> MatchSampler:
        """Loaded once in each process."""
        with _LOADING:
            if self._sampler is None:
                require(
                    self.version == VERSION,
                    f"A worker has arena {VERSION}. Install {self.version} on it.",
                )
                if self.rules:
                    register_environment(self.rules)
                env = make(self.env)
                self._sampler = MatchSampler(
                    env, [load(one, env, self.device) for one in self.artifacts], self.openings
                )
            return self._sampler

    def play(self, task: Task) -> Played:
        sampler, spans = self.sampler, task.spans
        for policy, strikes in task.strikes.items():
            sampler.policies[policy].strikes = max(strikes, sampler.policies[policy].strikes)
        games = sampler.play(spans)
        counted = tallies(sampler.env, games, [span.games for span in spans])
        struck = {
            one: sampler.policies[one].strikes
            for one in spans[0].lineup
            if sampler.policies[one].strikes
        }
        return Played(list(zip(spans, counted, blocks.pack(games, spans), strict=True)), struck)
