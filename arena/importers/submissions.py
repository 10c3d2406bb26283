"""A folder of submissions: each file or folder in it is one entrant."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from arena.core.errors import ArenaError, PolicyFileError, require
from arena.core.luck import digest
from arena.importers import code
from arena.importers.beside import MODEL_SUFFIXES, is_named_after, without_companions
from arena.importers.folders import is_ignored, is_paperwork, may_be_policy, walk
from arena.importers.layout import Layout

_MAX_SCRIPT_BYTES = 1 << 20
_DEFINES_AN_AGENT = re.compile(rb"^def (act|probabilities)\(", re.MULTILINE)


class Submission(NamedTuple):
    """An entrant's `name`, and the `paths` that have it. There should be only one."""

    name: str
    paths: list[Path]

    def source(self) -> Path:
        """The file or the folder to register."""
        if len(self.paths) > 1:
            names = " and ".join(path.name for path in self.paths)
            raise PolicyFileError(f"{names} have the same name. Keep one.")
        [path] = self.paths
        require(
            not path.is_symlink(),
            "It is a link, which could lead to anyone's file. Put the file itself there.",
        )
        if path.is_dir() and not code.is_code(path):
            return _policy_file_in(path)
        return path

    def layout(self) -> Layout:
        """The options that its own layout file states."""
        return Layout.given({}, self._layout_file())

    def code_digest(self) -> str | None:
        """A digest of its files and its layout, if it is code that can be read."""
        try:
            source = self.source()
            if not code.is_code(source):
                return None
            files = code.read_files(source)
            hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
            return digest(sorted(hashes.items()), self.layout().options())
        except (ArenaError, OSError):  # registering it gives the reason
            return None

    def _layout_file(self) -> Path | None:
        """Its layout file: NAME.toml beside it, or else one in its folder."""
        path = self.paths[0]
        candidates = [
            path.parent / f"{self.name}.toml",
            path / code.LAYOUT_FILE,
            self.source().with_suffix(".toml"),
        ]
        for candidate in candidates:
            if candidate.is_file() and not candidate.is_symlink():
                return candidate
        return None


def submissions(folder: Path) -> list[Submission]:
    """The submissions in `folder`, in the order of their files' names."""
    paths_by_name = defaultdict(list)
    try:
        paths = sorted(folder.iterdir())
        models = [path for path in paths if path.suffix.lower() in MODEL_SUFFIXES]
        for path in paths:
            if _is_companion(path, models):
                continue
            name = path.name if path.is_dir() else path.stem
            is_layout = path.suffix.lower() == ".toml"
            if not (is_layout or is_ignored(path.name) or is_paperwork(name)):
                paths_by_name[name].append(path)
    except OSError as error:
        cause = str(error.strerror).lower()
        raise ArenaError(f"{folder} cannot be read: {cause}. Name a folder.") from error
    require(
        paths_by_name, f"{folder} has no submissions. Give each entrant a file or a folder in it."
    )
    return [Submission(name, _without_reports(paths)) for name, paths in paths_by_name.items()]


def _is_companion(path: Path, models: list[Path]) -> bool:
    """Whether `path` holds the weights or the statistics of one of `models`."""
    return path not in models and any(is_named_after(path, model) for model in models)


def _without_reports(paths: list[Path]) -> list[Path]:
    """A report handed in beside a policy, under the same name, is not a second policy."""
    policies = [
        path
        for path in paths
        if path.is_dir() or path.suffix.lower() == ".py" or may_be_policy(path)
    ]
    return policies or paths


def _policy_file_in(folder: Path) -> Path:
    """The one policy file, or else the one script, in a folder that has no agent.py."""
    files = [file for _, file in walk(folder)]
    scripts = [
        file for file in files if file.suffix == ".py" and file.stat().st_size < _MAX_SCRIPT_BYTES
    ]
    if len(files) > 1:
        for script in scripts:
            if _DEFINES_AN_AGENT.search(script.read_bytes()):
                raise PolicyFileError(
                    f"{script.name} looks like an agent. Rename it agent.py, or else remove it."
                )
    candidates = [file for file in without_companions(files) if may_be_policy(file)] or scripts
    if len(candidates) != 1:
        names = ", ".join(file.name for file in candidates[:4]) or "no policy"
        raise PolicyFileError(
            f"The folder has {names}. Leave one policy file in it, or an agent.py."
        )
    return candidates[0]
