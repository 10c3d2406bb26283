"""Reading files in a child process, so that a hostile or broken one cannot exhaust or crash this one.

The child runs only arena's own code. It gets the files' bytes, and never their paths.
"""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

from arena.core.errors import ArenaError, PolicyFileError
from arena.importers.limits import MAX_FILE_BYTES, MAX_MEMORY_BYTES, cpu_seconds, within
from arena.importers.request import Imported, Request

_SMALLER = "Save the policy alone, in a smaller file."


def read(contents: list[bytes], request: Request) -> Imported:
    for data in contents:
        within(len(data), MAX_FILE_BYTES, "bytes")
    return _in_child(contents, request)


def _in_child(contents: list[bytes], request: Request) -> Imported:
    seconds = cpu_seconds(sum(map(len, contents)))
    environment = {
        **os.environ,
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
    }
    command, job = (
        [sys.executable, "-P", "-m", __name__],
        pickle.dumps((contents, request, seconds)),
    )
    too_slow = PolicyFileError(
        f"reading it took over {seconds} seconds, the limit for its size. {_SMALLER}"
    )
    try:
        done = subprocess.run(
            command, input=job, capture_output=True, env=environment, timeout=10 * seconds
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if -done.returncode == getattr(signal, "SIGXCPU", None):
        raise too_slow
    if done.returncode:
        last_line = "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:])
        cause = last_line[:200] or f"exit {done.returncode}"
        raise PolicyFileError(
            f"it could not be read ({cause}). Save it in another form that docs/policy-files.md shows."
        )
    outcome: Imported | ArenaError = pickle.loads(done.stdout)
    if isinstance(outcome, ArenaError):
        raise outcome
    return outcome


def _serve() -> None:
    import gc

    gc.disable()
    from arena.importers.read import from_files

    contents, request, seconds = pickle.load(sys.stdin.buffer)
    with suppress(
        ImportError, ValueError
    ):  # Windows has no limits, and one that is already lower stays
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    outcome: Any
    try:
        outcome = from_files(contents, request)
    except ArenaError as error:
        outcome = error
    except (MemoryError, RecursionError):
        outcome = PolicyFileError(
            f"it is too large or too deeply nested to read in {MAX_MEMORY_BYTES >> 30} GiB. {_SMALLER}"
        )
    pickle.dump(outcome, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve()
