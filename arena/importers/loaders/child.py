"""The process that runs a loader. It imports the loader once, and reads each file with it."""

import os
import pickle
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from arena.core.errors import ArenaError, LoaderNeededError, PolicyFileError
from arena.envs.registry import DEFAULT, make
from arena.importers.live.conversion import NotDataError
from arena.importers.live.objects import convert, remarks_on
from arena.importers.live.player import AnswerError, import_loader
from arena.importers.loaders.packing import agent_files
from arena.importers.loaders.replies import as_line
from arena.importers.request import Imported, Request
from arena.policy.agent import code_artifact

_opened: set[Path] = set()  # the files that this process has read


def outcomes(files: Sequence[Path], request: Request) -> Iterator[Imported | ArenaError]:
    """The policy in each file, up to the first that is refused, for which it gives the error."""
    assert request.loader
    try:
        make(request.env or DEFAULT)  # before the loader's modules can hide the environment's
        loader = import_loader(request.loader)
        opened_by_import = set(_opened)
        for file in files:
            yield _read(loader, file, request)
            _opened.intersection_update(opened_by_import)
    except LoaderNeededError as error:
        yield PolicyFileError(f"{error.message} Have load(path) return a module or a function.")
    except ArenaError as error:
        yield error
    except AnswerError as error:
        yield PolicyFileError(f"its loader does not fit. {error} Mend {request.loader.name}.")
    except (Exception, SystemExit) as error:
        yield _failure(error, request.loader)


def _read(loader: ModuleType, file: Path, request: Request) -> Imported:
    """The policy in one file. If it is code, it has yet to have its trial."""
    assert request.loader
    load = getattr(loader, "load", None)
    encode = getattr(loader, "encode", None)
    if not (callable(load) or callable(encode)):
        raise PolicyFileError(
            f"{request.loader.name} defines neither load(path) nor encode(board, seat). "
            "See docs/loaders.md."
        )
    source = load(str(file)) if load else file
    if source is None:
        raise PolicyFileError("its loader's load gives None. Have it return the policy.")
    try:
        return convert(source, encode, request)
    except NotDataError as error:
        env = make(request.env or DEFAULT)
        files = agent_files(error.player, env, request.loader, file, _opened.copy())
        remark = (
            f"It is kept as code, with its loader, since {error}. "
            "So it plays more slowly, and needs the loader's libraries wherever it plays."
        )
        artifact = code_artifact(env, files, seats=(), move_seconds=0, memory_mb=0)
        remarks = [remark, *remarks_on(error.player, request.told)]
        return Imported(artifact, "code, with its loader", layout=request.told, remarks=remarks)


def _failure(error: BaseException, loader: Path) -> PolicyFileError:
    """An error from the user's code, with the last line of theirs that it came through."""
    place = ""
    for frame in traceback.extract_tb(error.__traceback__):
        path = Path(frame.filename)
        is_library = "site-packages" in path.parts or path.is_relative_to(Path(__file__).parents[2])
        if path.is_relative_to(loader.parent) and not is_library:
            place = f" at line {frame.lineno} of {path.name}"
    text = " ".join(str(error).split())[:400]
    return PolicyFileError(f"its loader fails{place} ({type(error).__name__}: {text}). Mend that.")


def _note_opening(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | os.PathLike):
        path, _, flags = arguments
        if not flags & (os.O_WRONLY | os.O_RDWR):
            _opened.add(Path(os.path.normpath(Path(path).absolute())))


def main() -> None:
    """Take a pickled job from standard input, and write the replies to standard output."""
    files, request, _ = pickle.load(sys.stdin.buffer)
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # what the user's code prints is no reply
        sys.argv = [request.loader.name]
        sys.addaudithook(_note_opening)
        for outcome in outcomes(files, request):
            replies.write(as_line(outcome))
            replies.flush()
    os._exit(0)  # without waiting for threads that the user's code has started


if __name__ == "__main__":
    main()
