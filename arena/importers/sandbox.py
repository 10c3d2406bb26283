"""Reading files in a child process, so that a hostile or broken one cannot bring this one down.

The child runs only arena's code and the environment's. It gets the files' bytes, never their paths.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

from arena.core.errors import ArenaError, PolicyFileError
from arena.envs.shipping import Definitions
from arena.importers.limits import (
    MAX_FILE_BYTES,
    MAX_MEMORY_BYTES,
    SAVE_SMALLER,
    check_limit,
    cpu_seconds,
)
from arena.importers.request import Imported, Request

# On a busy machine the child may wait this many times as long as it computes.
_WALL_CLOCK_FACTOR = 10


def read(contents: list[bytes], request: Request) -> Imported:
    """Import a policy, with limits on time and memory.

    Args:
        contents: The bytes of one file, or of one for each seat.
        request: What is known about the policy.
    """
    for data in contents:
        check_limit(len(data), MAX_FILE_BYTES, "bytes")
    return _in_child(contents, request)


def _in_child(contents: list[bytes], request: Request) -> Imported:
    seconds = cpu_seconds(sum(map(len, contents)))
    too_slow = PolicyFileError(
        f"reading it took over {seconds} seconds, the limit for its size. {SAVE_SMALLER}"
    )
    variables = {
        **os.environ,
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONPATH": os.pathsep.join(folder for folder in sys.path if folder),
    }
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((contents, request, seconds, Definitions(request.env))),
            capture_output=True,
            env=variables,
            timeout=_WALL_CLOCK_FACTOR * seconds,
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if hasattr(signal, "SIGXCPU") and child.returncode == -signal.SIGXCPU:
        raise too_slow
    if child.returncode:
        raise _crash_error(child)
    outcome: Imported | ArenaError = pickle.loads(child.stdout)
    if isinstance(outcome, ArenaError):
        raise outcome
    return outcome


def _crash_error(child: subprocess.CompletedProcess[bytes]) -> PolicyFileError:
    lines = child.stderr.decode(errors="replace").strip().splitlines()
    cause = lines[-1][:200] if lines else f"exit {child.returncode}"
    return PolicyFileError(
        f"it could not be read ({cause}). Save it in another form that docs/policy-files.md shows."
    )


def _child_main() -> None:
    """Take a pickled job from standard input, and write its pickled outcome to standard output."""
    gc.disable()  # the process is short-lived, and makes millions of objects
    from arena.importers.read import from_files

    contents, request, seconds, _ = pickle.load(sys.stdin.buffer)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints is no reply
    _limit_resources(seconds)
    outcome: Imported | ArenaError
    try:
        outcome = from_files(contents, request)
    except ArenaError as error:
        outcome = error
    except (MemoryError, RecursionError):
        outcome = PolicyFileError(
            f"it is too large or too deeply nested to read in {MAX_MEMORY_BYTES >> 30} GiB. "
            f"{SAVE_SMALLER}"
        )
    pickle.dump(outcome, replies)
    replies.flush()
    os._exit(0)  # without freeing those objects one by one


def _limit_resources(seconds: int) -> None:
    # Windows has no such limits, and one that is already lower cannot be raised.
    with suppress(ImportError, ValueError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


if __name__ == "__main__":
    _child_main()
