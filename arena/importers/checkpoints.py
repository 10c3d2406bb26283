"""A folder of one training run's checkpoints, in the order that their names give."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from arena.core.errors import ArenaError, require
from arena.importers.beside import MODEL_SUFFIXES, without_companions
from arena.importers.folders import may_be_policy, walk

_NUMBER = re.compile(r"(?P<digits>\d{1,15}(?:\.\d+)?)(?P<unit>[kKM](?![a-zA-Z]))?")
_UNITS = {None: 1, "k": 1000, "K": 1000, "M": 1_000_000}
_OFTEN_LOGS = (".json", ".csv", ".txt")
_ADVICE = "Name one file, or the folder of one run."


class Run(NamedTuple):
    """Each checkpoint's training step, in order, and the names of the files that are left out."""

    steps: dict[Path, int]
    left_out: list[str]


def checkpoints(folder: Path) -> Run:
    """The run in `folder`: the files whose names differ only in their numbers.

    A file's step is the last whole number in which all those names differ.
    """
    files = _policy_files(folder)
    groups = _named_alike(files)
    require(groups, f"{folder} has neither numbered checkpoints nor an agent.py. {_ADVICE}")
    names = max(groups, key=_likeness_to_a_run)
    steps = _steps(names)
    if steps is None:
        raise ArenaError(
            f"No number in the names of {folder}'s files gives each a step of its own. {_ADVICE}"
        )
    if sorted(steps) in ([0, 1], [1, 2]):
        raise ArenaError(
            f"{' and '.join(names)} may be one for each seat. "
            "If so name both files, and if not, each in turn."
        )
    in_order = sorted(zip(steps, names, strict=True))
    left_out = sorted(files.keys() - names)
    return Run({files[name]: step for step, name in in_order}, left_out)


def lone_model(folder: Path) -> Path | None:
    """The ONNX file or the zip in `folder`, if it holds no other policy."""
    files = list(_policy_files(folder).values())
    if len(files) == 1 and files[0].suffix.lower() in MODEL_SUFFIXES:
        return files[0]
    return None


def _policy_files(folder: Path) -> dict[str, Path]:
    """The files below `folder` that may each hold a policy, by their names from it."""
    names = {file: name for name, file in walk(folder) if may_be_policy(file)}
    return {names[file]: file for file in without_companions(list(names))}


def _without_suffix(name: str) -> str:
    return name.removesuffix(Path(name).suffix)


def _named_alike(names: Iterable[str]) -> list[list[str]]:
    """The groups of two or more names that differ only in their numbers."""
    by_pattern = defaultdict(list)
    for name in names:
        pattern = _NUMBER.sub("#", _without_suffix(name)) + Path(name).suffix
        by_pattern[pattern].append(name)
    return [group for group in by_pattern.values() if len(group) > 1]


def _likeness_to_a_run(names: list[str]) -> tuple[bool, int]:
    """Files that are unlikely to be logs come first, and then the larger group."""
    return not names[0].endswith(_OFTEN_LOGS), len(names)


def _steps(names: list[str]) -> list[int] | None:
    """The step in each of these names, or None if none of their numbers can be one."""
    numbers_by_name = [list(_NUMBER.finditer(_without_suffix(name))) for name in names]
    for numbers in reversed(list(zip(*numbers_by_name, strict=True))):
        steps = [round(float(number["digits"]) * _UNITS[number["unit"]]) for number in numbers]
        if len(set(steps)) == len(steps) and _may_be_steps(numbers):
            return steps
    return None


def _may_be_steps(numbers: Sequence[re.Match[str]]) -> bool:
    """Fractions, such as rewards, are not steps unless they have a unit. Nor are seeds."""
    if any("." in number["digits"] and not number["unit"] for number in numbers):
        return False
    first = numbers[0]
    label = first.string[: first.start()].rstrip("_-=")
    return not label.endswith("seed")
