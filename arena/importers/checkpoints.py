"""A folder of one training run's checkpoints, in the order that their names give."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from arena.core.errors import ArenaError, require
from arena.importers import code
from arena.importers.submissions import may_be_policy

_NUMBER = re.compile(r"(\d{1,15}(?:\.\d+)?)([kKM](?![a-zA-Z]))?")
_SCALES = {"": 1, "k": 1000, "K": 1000, "M": 1_000_000}
_OFTEN_LOGS = (".json", ".csv", ".txt")


class Run(NamedTuple):
    steps: dict[Path, int]
    left_out: list[str]


def checkpoints(folder: Path) -> Run:
    """The files that are named alike. A step is the last whole number in which they all differ."""
    files = {name: file for name, file in code.walk(folder) if may_be_policy(file)}
    alike: dict[str, list[str]] = defaultdict(list)
    for name in files:
        alike[_NUMBER.sub("#", name.removesuffix(Path(name).suffix)) + Path(name).suffix].append(
            name
        )
    runs = [names for names in alike.values() if len(names) > 1]
    advice = "Name one file, or the folder of one run."
    require(runs, f"{folder} has neither numbered checkpoints nor an agent.py. {advice}")
    names = max(runs, key=lambda names: (not names[0].endswith(_OFTEN_LOGS), len(names)))
    found = [list(_NUMBER.finditer(name.removesuffix(Path(name).suffix))) for name in names]
    for column in reversed(list(zip(*found, strict=True))):
        steps = [round(float(number[1]) * _SCALES[number[2] or ""]) for number in column]
        whole = all(number[2] or "." not in number[1] for number in column)
        if (
            whole
            and len(set(steps)) == len(steps)
            and not names[0][: column[0].start()].rstrip("_-=").endswith("seed")
        ):
            require(
                sorted(steps) not in ([0, 1], [1, 2]),
                f"{' and '.join(names)} may be one for each seat. If so name both files, and if not, each in turn.",
            )
            ordered = {files[name]: step for step, name in sorted(zip(steps, names, strict=True))}
            return Run(ordered, sorted(files.keys() - names))
    raise ArenaError(
        f"No number in the names of {folder}'s files gives each a step of its own. {advice}"
    )
