"""A folder of submissions: each file or folder in it is one entrant."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from arena.core.errors import ArenaError, PolicyFileError, require
from arena.importers import code

_NOT_POLICIES = (
    ".toml",
    ".md",
    ".rst",
    ".pdf",
    ".docx",
    ".html",
    ".png",
    ".jpg",
    ".ipynb",
    ".py",
    ".log",
    ".yml",
)
_NOR_THESE = ("readme", "license", "licence", "requirements", "notes", "thumbs", "desktop")


class Submission(NamedTuple):
    name: str
    paths: list[Path]

    def source(self) -> Path:
        if len(self.paths) > 1:
            raise PolicyFileError(
                f"{' and '.join(path.name for path in self.paths)} have the same name. Keep one."
            )
        [path] = self.paths
        require(
            not path.is_symlink(),
            "It is a link, which could lead to anyone's file. Put the file itself there.",
        )
        if not path.is_dir() or code.is_code(path):
            return path
        files = [file for _, file in code.walk(path)]
        scripts = [file for file in files if file.suffix == ".py" and file.stat().st_size < 1 << 20]
        for script in scripts if len(files) > 1 else ():
            if re.search(rb"^def (act|probabilities)\(", script.read_bytes(), re.MULTILINE):
                raise PolicyFileError(
                    f"{script.name} looks like an agent. Rename it agent.py, or else remove it."
                )
        found = [file for file in files if may_be_policy(file)] or scripts
        if len(found) != 1:
            holds = ", ".join(file.name for file in found[:4]) or "no policy"
            raise PolicyFileError(
                f"The folder has {holds}. Leave one policy file in it, or an agent.py."
            )
        return found[0]

    def layout(self) -> Path | None:
        """NAME.toml beside it, or the one in its folder."""
        path = self.paths[0]
        places = [
            path.parent / f"{self.name}.toml",
            path / code.LAYOUT,
            self.source().with_suffix(".toml"),
        ]
        return next((place for place in places if place.is_file() and not place.is_symlink()), None)


def submissions(folder: Path) -> list[Submission]:
    found: dict[str, list[Path]] = defaultdict(list)
    try:
        for path in sorted(folder.iterdir()):
            name = path.name if path.is_dir() else path.stem
            if (
                code.wanted(path.name)
                and path.suffix.lower() != ".toml"
                and name.lower() not in _NOR_THESE
            ):
                found[name].append(path)
    except OSError as error:
        raise ArenaError(
            f"{folder} cannot be read: {str(error.strerror).lower()}. Name a folder."
        ) from error
    require(found, f"{folder} has no submissions. Give each entrant a file or a folder in it.")
    return [
        Submission(name, list(filter(_is_entry, paths)) or paths) for name, paths in found.items()
    ]


def may_be_policy(file: Path) -> bool:
    return file.suffix.lower() not in _NOT_POLICIES and file.stem.lower() not in _NOR_THESE


def _is_entry(path: Path) -> bool:
    """A report handed in beside the policy is not a second one."""
    return path.is_dir() or path.suffix.lower() == ".py" or may_be_policy(path)
