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
    """Read the sweep in the file at `path`.

    Returns:
        The runs, and the rivals that the first seed of each configuration then meets in a round
        robin, or `None` for no round robin.
    """
    try:
        shared = tomllib.loads(small_text(path))
    except (ValueError, RecursionError) as error:
        raise ArenaError(f"{path} is not a sweep: {error}. docs/training.md shows one.") from error
    configurations = shared.pop("train", None)
    rivals = shared.pop("round-robin", None)
    require(
        _are_sections(configurations),
        f"{path} has no [[train]] sections. Give each configuration one, with its name.",
    )
    require(
        isinstance(rivals, list | None), 'round-robin takes a list of policies, such as ["random"].'
    )
    runs = []
    for configuration in configurations:
        runs += _runs(path, {**shared, **configuration})
    require(
        len(runs) <= MAX_RUNS,
        f"A sweep takes up to {MAX_RUNS:,} runs, not {len(runs):,}. Split it.",
    )
    names = {run.name for run in runs}
    require(len(names) == len(runs), f"{path} has a name or a seed twice. Make each different.")
    return runs, rivals


def _are_sections(value: object) -> bool:
    if not isinstance(value, list) or not value:
        return False
    return all(isinstance(section, dict) for section in value)


def _runs(path: Path, settings: dict[str, Any]) -> list[Run]:
    """A run for each seed of one configuration."""
    group = settings.pop("name", None)
    kind = settings.pop("kind", "q-table")
    env = settings.pop("env", None)
    only_seed = settings.pop("seed", 0)
    seeds = settings.pop("seeds", [only_seed])
    require(isinstance(group, str), f"A [[train]] section of {path} has no name. Give it one.")
    require(
        isinstance(seeds, list) and seeds,
        f"The seeds of {group} must be a list, such as [0, 1, 2].",
    )
    spec = str(env) if env else None
    return [Run(group, f"{group}-{seed}", kind, spec, {**settings, "seed": seed}) for seed in seeds]
