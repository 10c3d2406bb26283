"""Finding the files on this machine that belong with a policy's own, which lie beside it.

A model's bytes are only searched here. Parsing them is left to the child process.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from arena.core.errors import PolicyFileError
from arena.importers.companions import STATISTICS_HEAD, is_statistics, weights_name
from arena.importers.formats.containers import is_onnx
from arena.importers.limits import MAX_FILE_BYTES, MAX_FILES, check_limit
from arena.importers.request import Request, Upload

# Those of the files that may have companions.
MODEL_SUFFIXES = (".onnx", ".zip")
# A tensor's entry "location" in protobuf, up to its value, whose length takes one or two bytes.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_STATISTICS_WORD = re.compile(r"vec[-_]?norm(alize)?|stats")
_ZOO_FILES = ("config.yml", "args.yml")


def with_companions(
    request: Request, files: Sequence[Path | Upload], contents: Sequence[bytes]
) -> Request:
    """`request`, with the bytes of every other file that reading the policy may need.

    Args:
        request: What is known about the policy.
        files: Its own files. Nothing on this machine is read for those that are uploads.
        contents: Their bytes.
    """
    if isinstance(request.normalize, Path):
        request = replace(request, normalize=_read_named(request.normalize))
    beside = [
        _read_companions(file, data, request.shared_folder)
        for file, data in zip(files, contents, strict=True)
        if isinstance(file, Path)
    ]
    return replace(request, beside=beside)


def _read_named(statistics: Path) -> Upload:
    try:
        with statistics.open("rb") as opened:
            data = opened.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise PolicyFileError(
            f"{statistics} cannot be read: {str(error.strerror).lower()}. "
            "Give --normalize the file that VecNormalize.save() wrote."
        ) from error
    check_limit(len(data), MAX_FILE_BYTES, "bytes of statistics")
    return Upload(statistics.name, data)


def _read_companions(file: Path, data: bytes, shared_folder: bool) -> dict[str, bytes]:
    """The contents of the files that may belong with `file`, by their names from its folder.

    Args:
        file: A policy's file.
        data: Its contents.
        shared_folder: Whether other people's files lie there too. If so, only those that are
            named after `file` count.
    """
    paths = []
    if is_onnx(data):
        paths = [*_weight_files(file, data), *_statistics_files(file)]
    elif data.startswith(b"PK") and b"policy.pth" in data:
        paths = _statistics_files(file)
    if shared_folder:
        paths = [path for path in paths if is_named_after(path, file)]
    check_limit(sum(path.stat().st_size for path in paths), MAX_FILE_BYTES, "bytes beside it")
    return {path.relative_to(file.parent).as_posix(): path.read_bytes() for path in paths}


def without_companions(files: Sequence[Path]) -> list[Path]:
    """One person's `files`, without the ONNX weights and the VecNormalize statistics among them."""
    weights = set()
    for file in files:
        if file.suffix.lower() == ".onnx" and file.stat().st_size <= MAX_FILE_BYTES:
            weights.update(_weight_files(file, file.read_bytes()))
    return [file for file in files if file not in weights and not _holds_statistics(file)]


def is_named_after(companion: Path, file: Path) -> bool:
    """Whether `companion` is weights or statistics that have the name of the model in `file`.

    Examples are net.onnx.data for net.onnx, and ppo_vecnormalize_500_steps.pkl for
    ppo_500_steps.zip.
    """
    if companion.parent != file.parent or file.suffix.lower() not in MODEL_SUFFIXES:
        return False
    if companion.name in (f"{file.name}.data", f"{file.name}_data", f"{file.stem}.data"):
        return True
    return _words(companion) == _words(file) and _holds_statistics(companion)


@lru_cache(maxsize=MAX_FILES)
def _words(file: Path) -> list[str]:
    """The words and numbers of a file's name, apart from those that only say "statistics"."""
    return re.findall(r"[^\W_]+", _STATISTICS_WORD.sub("", file.stem.lower()))


def _weight_files(file: Path, model: bytes) -> list[Path]:
    """The files that an ONNX `model` names, of those that are in its folder."""
    names = {weights_name(location) for location in _locations(model)}
    paths = [file.parent / name for name in sorted(filter(None, names))]
    return [path for path in paths if _is_file_in(path, file.parent)]


def _locations(model: bytes) -> Iterator[str]:
    for found in _LOCATION.finditer(model):
        length = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
        yield model[found.end() : found.end() + length].decode(errors="replace")


def _is_file_in(path: Path, folder: Path) -> bool:
    """Whether `path` is a plain file that, once links are followed, is still below `folder`."""
    try:
        return path.is_file() and path.resolve().is_relative_to(folder.resolve())
    except OSError:  # it may not be looked at, or its name is too long
        return False


def _statistics_files(file: Path) -> list[Path]:
    """The statistics that are named after `file`, or else those that are no other model's."""
    try:
        neighbours = sorted(file.parent.iterdir())
    except OSError:  # a folder may let its files be read without letting them be listed
        return []
    beside = [path for path in neighbours if _holds_statistics(path)]
    in_zoo = [
        path / "vecnormalize.pkl"
        for path in neighbours
        if _is_file_in(path / "vecnormalize.pkl", file.parent) and _is_zoo_folder(path)
    ]
    named = [path for path in beside if is_named_after(path, file)]
    named += [path for path in in_zoo if path.parent.name == file.stem]
    if named:
        return named
    models = [path for path in neighbours if path.suffix.lower() == file.suffix.lower()]
    unclaimed = [path for path in beside if not any(is_named_after(path, one) for one in models)]
    return unclaimed + in_zoo


def _is_zoo_folder(path: Path) -> bool:
    """Whether `path` is the subfolder in which RL Zoo keeps a run's settings."""
    signs = [path.with_name(f"{path.name}.zip"), *(path / name for name in _ZOO_FILES)]
    return any(_is_file_in(sign, path.parent) for sign in signs)


def _holds_statistics(path: Path) -> bool:
    if path.name.startswith(".") or not _is_file_in(path, path.parent):
        return False
    try:
        with path.open("rb") as opened:
            return is_statistics(opened.read(STATISTICS_HEAD))
    except OSError:
        return False
