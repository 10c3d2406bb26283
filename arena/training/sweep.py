"""A TOML file of configurations and seeds."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from arena.core.errors import ArenaError, require
from arena.core.files import small_text

MAX_RUNS = 1000


@dataclass(frozen=True)
class Run:
    """One seed of the configuration called `group`."""

    group: str
    name: str
    kind: str
    env: str | None
    settings: dict[str, Any]


def read(path: Path) -> tuple[list[Run], list[str] | None]:
    """The runs, and whom the first seed of each configuration then meets in a round robin, if anyone."""
    try:
        shared = tomllib.loads(small_text(path))
    except (ValueError, RecursionError) as error:
        raise ArenaError(f"{path} is not a sweep: {error}. docs/training.md shows one.") from error
    configurations, rivals = shared.pop("train", None), shared.pop("round-robin", None)
    listed = isinstance(configurations, list) and all(
        isinstance(one, dict) for one in configurations
    )
    require(
        listed and configurations,
        f"{path} has no [[train]] sections. Give each configuration one, with its name.",
    )
    require(
        isinstance(rivals, list | None), 'round-robin takes a list of policies, such as ["random"].'
    )
    runs = []
    for settings in ({**shared, **configuration} for configuration in configurations):
        group, kind, env = (
            settings.pop("name", None),
            settings.pop("kind", "q-table"),
            settings.pop("env", None),
        )
        seeds = settings.pop("seeds", [settings.pop("seed", 0)])
        require(isinstance(group, str), f"A [[train]] section of {path} has no name. Give it one.")
        require(
            isinstance(seeds, list) and seeds,
            f"The seeds of {group} must be a list, such as [0, 1, 2].",
        )
        runs += [
            Run(group, f"{group}-{seed}", kind, env and str(env), {**settings, "seed": seed})
            for seed in seeds
        ]
    require(
        len(runs) <= MAX_RUNS,
        f"A sweep takes up to {MAX_RUNS:,} runs, not {len(runs):,}. Split it.",
    )
    require(
        len({run.name for run in runs}) == len(runs),
        f"{path} has a name or a seed twice. Make each different.",
    )
    return runs, rivals
