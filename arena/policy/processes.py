"""Starting, asking and stopping the processes of a code entrant. host.py is the other end."""

import json
import mmap
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, representatives
from arena.core.luck import splitmix64
from arena.policy import host

OUT_OF_MEMORY = "memory: ran out of it"
KILLED = "exit: its process was killed"
LOAD_SECONDS = 30
_MACHINE_SECONDS = 30  # for what no agent has a hand in
_MAX_REPLY = 1 << 26
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_INHERITED_VARIABLES = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "PYTHONPATH",
    "PYTHONHOME",
    "LD_LIBRARY_PATH",
)
_FIXED_VARIABLES = {
    "PYTHONHASHSEED": "0",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


class LoadError(Exception):
    """The agent could not be imported. A `missing` module may be the machine's fault."""

    def __init__(self, fault: str, missing: bool = False) -> None:
        super().__init__(fault)
        self.missing = missing


class Turns(NamedTuple):
    """Positions to answer, each with its game's number and a seed."""

    numbers: Ints
    seeds: Ints
    observations: Array
    legal: Mask

    @classmethod
    def joined(cls, parts: Sequence["Turns"]) -> "Turns":
        """All the turns of `parts`, in order."""
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: Array) -> "Turns":
        """Some of the turns."""
        return Turns(
            self.numbers[rows], self.seeds[rows], self.observations[rows], self.legal[rows]
        )


class Reply(NamedTuple):
    """What a copy gave for some turns.

    Attributes:
        answers: A move or probabilities for each turn [rows, width], up to where it died.
        faults: The cause of each fault that it survived, by row.
        dead: Why it died, if it did.
    """

    answers: Floats
    faults: Mapping[int, str]
    dead: str | None = None


class Host:
    """A process with one agent imported, ready to be copied.

    It ends when it is no longer referred to, or when arena itself ends.

    Args:
        files: The agent's files by name.
        memory_mb: Its memory limit.
        connectx: Kaggle's configuration, if the agent may be one of Kaggle's.
    """

    def __init__(
        self, files: Mapping[str, bytes], memory_mb: int, connectx: Mapping[str, Any] | None = None
    ) -> None:
        self._control, theirs = socket.socketpair()
        self._lock = threading.RLock()
        folder = tempfile.mkdtemp(prefix="arena-agent-")
        inherited = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-B", host.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=inherited | _FIXED_VARIABLES,
                cwd=folder,
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _stop, self._control, self.process, folder)
        self._control.sendall(pickle.dumps((dict(files), memory_mb, connectx)))
        try:
            loaded = json.loads(_receive(self._control, LOAD_SECONDS, bytearray()))
        except TimeoutError:
            loaded = {"fault": f"time-out: importing it took over {LOAD_SECONDS} s"}
        except (OSError, ValueError):
            loaded = {"fault": "exit: its process ended"}
        if "entry" not in loaded:
            self.close()
            raise LoadError(one_line(loaded.get("fault")), bool(loaded.get("missing")))
        self.entry = str(loaded["entry"])
        # A rough estimate: a fifth of a megabyte for each module, and twice the size of its files.
        file_bytes = sum(len(data) for data in files.values())
        self.megabytes: int = loaded["modules"] // 5 + (file_bytes >> 19)

    def order(self, message: bytes, descriptors: list[int]) -> int:
        """Have the host fork a copy, or end one. Gives the copy's process id, or its exit code.

        Args:
            message: The process id of a copy to end. To fork, anything but nothing.
            descriptors: To fork, the new copy's channel and shared memory.
        """
        with self._lock:
            try:
                socket.send_fds(self._control, [message], descriptors)
                return int(_receive(self._control, _MACHINE_SECONDS, bytearray()))
            except OSError:
                self.close()
                raise


def _stop(control: socket.socket, process: "subprocess.Popen[bytes]", folder: str) -> None:
    control.close()
    try:
        process.wait(1)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    shutil.rmtree(folder, ignore_errors=True)


class Copy:
    """A fork of a host, which plays one seat."""

    def __init__(self, parent: Host, move_seconds: float) -> None:
        self.entry = parent.entry
        self._move_seconds = move_seconds
        self._channel, theirs = socket.socketpair()
        self._memory = tempfile.TemporaryFile(dir=_IN_MEMORY)  # noqa: SIM115
        try:
            with theirs:
                pid = parent.order(b"fork", [theirs.fileno(), self._memory.fileno()])
        except OSError:
            self._channel.close()
            self._memory.close()
            raise
        self._schedstat = Path(f"/proc/{pid}/schedstat")
        self.close = weakref.finalize(self, _end, parent, pid, self._channel, self._memory)

    def _clock(self) -> float:
        """Seconds on a clock that stands still while the copy waits for a core."""
        waited = 0.0
        with suppress(OSError, IndexError):
            waited = int(self._schedstat.read_text().split()[1]) / 1e9
        return time.monotonic() - waited

    def ask(self, turns: Turns, abandoned: threading.Event) -> Reply:
        """Have the copy answer `turns`. The wait is cancelled if `abandoned` is set."""
        count = len(turns.numbers)
        width = turns.legal.shape[1] if self.entry == "probabilities" else 1
        self._memory.truncate(0)
        self._memory.truncate(8 * (host.ANSWERS + count * width))
        shared = np.frombuffer(mmap.mmap(self._memory.fileno(), 0))
        received = bytearray()
        dead = None

        def progress() -> float:
            if abandoned.is_set():
                raise CancelledError
            return float(shared[host.DONE])

        try:
            self._channel.settimeout(_MACHINE_SECONDS)
            self._channel.sendall(_request(turns))
            _receive(self._channel, self._move_seconds, received, progress, self._clock)
        except TimeoutError:
            self.close()
            dead = f"time-out: a move took over {self._move_seconds:g} s"
        except OSError:
            code = self.close()
            dead = OUT_OF_MEMORY if shared[host.OUT_OF_MEMORY] else _ending(code)
        done = count
        if dead:  # the agent could have written anything there
            done = int(np.fmin(abs(shared[host.DONE]), count - 1))
        answers = shared[host.ANSWERS :].reshape(-1, width)[:done].copy()
        return Reply(answers, _faults(received), dead)


def _request(turns: Turns) -> bytes:
    """The turns as `host.serve` reads them, with no need for numpy."""
    actions = turns.legal.shape[1]
    # Each distinct list of legal actions is sent once. A random hash of the masks finds them.
    hashes = turns.legal @ splitmix64(np.zeros(1, np.uint64), np.arange(actions))
    rows, list_of_row = representatives(hashes)
    legal_lists = [list(compress(range(actions), mask)) for mask in turns.legal[rows].tolist()]
    arrays = [turns.numbers, turns.seeds, turns.observations, list_of_row]
    packed = [(array.tobytes(), array.dtype.char, array.shape) for array in arrays]
    return pickle.dumps((actions, legal_lists, *packed))


def _faults(received: bytearray) -> dict[int, str]:
    """The causes that a copy has sent, by row. A tab ends each."""
    faults = {}
    # Only an agent that writes to the socket itself can cause these errors.
    with suppress(ValueError, TypeError):
        for message in received.split(b"\t")[:-1]:
            row, cause = json.loads(message)
            faults[int(row)] = one_line(cause)
    return faults


def _ending(code: int | None) -> str:
    """The cause for a copy that ended with that exit code."""
    if code is None or -code in (signal.SIGKILL, signal.SIGTERM):
        return KILLED
    if code < 0:
        return f"exit: its process ended with signal {-code}"
    return f"exit: its process ended with code {code}"


def _end(parent: Host, pid: int, *resources: Any) -> int | None:
    """End a copy and close its `resources`. Gives its exit code, unless its host is gone."""
    try:
        return parent.order(str(pid).encode(), [])
    except OSError:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        return None
    finally:
        for resource in resources:
            resource.close()


def _receive(
    channel: socket.socket,
    seconds: float,
    data: bytearray,
    progress: Callable[[], float] = lambda: 0.0,
    clock: Callable[[], float] = time.monotonic,
) -> bytearray:
    """Fill `data` with one line. The time limit starts again whenever `progress` changes."""
    channel.settimeout(min(0.1, seconds / 10))
    last_progress = -1.0
    since = 0.0
    while not data.endswith(b"\n"):
        try:
            more = channel.recv(1 << 16)
        except TimeoutError:
            current_progress = progress()
            if current_progress != last_progress:
                last_progress = current_progress
                since = clock()
            elif clock() - since > seconds:
                raise
            continue
        data += more
        if not more or len(data) > _MAX_REPLY:
            raise ConnectionError
    return data


def one_line(text: object) -> str:
    """Text from an agent, cut short and made safe to print."""
    return "".join(letter if letter.isprintable() else " " for letter in str(text)[:200])
