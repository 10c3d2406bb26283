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
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, representatives
from arena.core.luck import splitmix64
from arena.policy import host

LOAD_SECONDS = 30
_MACHINE_SECONDS = 30  # for what no agent has a hand in
_MAX_REPLY = 1 << 26
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
_PASSED_ON = (
    "PATH",
    "HOME",
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "PYTHONPATH",
    "PYTHONHOME",
    "LD_LIBRARY_PATH",
)
_SET = {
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

    def take(self, rows: Array) -> "Turns":
        return Turns(
            self.numbers[rows], self.seeds[rows], self.observations[rows], self.legal[rows]
        )


class Reply(NamedTuple):
    """`answers` [rows, width] and `faults` by row. If the copy is `dead` the rows stop short, and that is why."""

    answers: Floats
    faults: Mapping[int, str]
    dead: str | None = None


class Host:
    """One agent, imported and ready to be copied. It ends when it is no longer referred to, or arena itself ends."""

    def __init__(self, files: Mapping[str, bytes], memory_mb: int) -> None:
        self._control, theirs = socket.socketpair()
        self._lock, folder = threading.RLock(), tempfile.mkdtemp(prefix="arena-agent-")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-B", host.__file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ} | _SET,
                cwd=folder,
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _stop, self._control, self.process, folder)
        self._control.sendall(pickle.dumps((dict(files), memory_mb)))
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
        self.megabytes = loaded["modules"] // 5 + (sum(map(len, files.values())) >> 19)  # roughly

    def order(self, message: bytes, descriptors: list[int]) -> int:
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
        self.entry, self._seconds = parent.entry, move_seconds
        self._channel, theirs = socket.socketpair()
        self._memory = tempfile.TemporaryFile(dir=_IN_MEMORY)  # noqa: SIM115
        try:
            with theirs:
                pid = parent.order(b"fork", [theirs.fileno(), self._memory.fileno()])
        except OSError:
            self._channel.close()
            self._memory.close()
            raise
        self._waits = Path(f"/proc/{pid}/schedstat")
        self.close = weakref.finalize(self, _end, parent, pid, self._channel, self._memory)

    def _clock(self) -> float:
        """It stands still while the copy waits for a core, which is the machine's doing."""
        with suppress(OSError, IndexError):
            return time.monotonic() - int(self._waits.read_text().split()[1]) / 1e9
        return time.monotonic()

    def ask(self, turns: Turns, abandoned: threading.Event) -> Reply:
        width = turns.legal.shape[1] if self.entry == "probabilities" else 1
        self._memory.truncate(0)
        self._memory.truncate(8 * (host.ANSWERS + len(turns.numbers) * width))
        shared = np.frombuffer(mmap.mmap(self._memory.fileno(), 0))
        options, kinds = _listed(turns.legal)
        arrays = [(array.tobytes(), array.dtype.char, array.shape) for array in (*turns[:3], kinds)]
        data, dead = bytearray(), None

        def progress() -> float:
            if abandoned.is_set():
                raise CancelledError
            return float(shared[host.DONE])

        try:
            self._channel.settimeout(_MACHINE_SECONDS)
            self._channel.sendall(pickle.dumps((turns.legal.shape[1], options, *arrays)))
            _receive(self._channel, self._seconds, data, progress, self._clock)
        except TimeoutError:
            self.close()
            dead = f"time-out: a move took over {self._seconds:g} s"
        except OSError:
            code = self.close()
            dead = OUT_OF_MEMORY if shared[host.OUT_OF_MEMORY] else _ending(code)
        faults: dict[int, str] = {}
        with suppress(
            ValueError, TypeError
        ):  # only an agent that writes to the socket itself can cause these
            faults.update(
                (int(row), one_line(fault))
                for row, fault in map(json.loads, data.split(b"\t")[:-1])
            )
        done = (
            int(np.fmin(abs(shared[host.DONE]), len(turns.numbers) - 1))
            if dead
            else len(turns.numbers)
        )
        return Reply(shared[host.ANSWERS :].reshape(-1, width)[:done].copy(), faults, dead)


def _listed(legal: Mask) -> tuple[list[list[int]], Ints]:
    """The distinct lists of legal actions, and which of them each row has."""
    rows, kinds = representatives(
        legal @ splitmix64(np.zeros(1, np.uint64), np.arange(legal.shape[1]))
    )
    return [list(compress(range(legal.shape[1]), mask)) for mask in legal[rows].tolist()], kinds


OUT_OF_MEMORY = "memory: ran out of it"
KILLED = "exit: its process was killed"


def _ending(code: int | None) -> str:
    if code is None or -code in (signal.SIGKILL, signal.SIGTERM):
        return KILLED
    return f"exit: its process ended with {f'code {code}' if code >= 0 else f'signal {-code}'}"


def _end(parent: Host, pid: int, *resources: Any) -> int | None:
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
    progress: Callable[[], float] = float,
    clock: Callable[[], float] = time.monotonic,
) -> bytearray:
    """Fill `data` with one line. The time limit starts again whenever `progress` changes."""
    channel.settimeout(min(0.1, seconds / 10))
    seen, since = -1.0, 0.0
    while not data.endswith(b"\n"):
        try:
            data += (more := channel.recv(1 << 16))
            if not more or len(data) > _MAX_REPLY:
                raise ConnectionError
        except TimeoutError:
            if (now := progress()) != seen:
                seen, since = now, clock()
            elif clock() - since > seconds:
                raise
    return data


def one_line(text: object) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in str(text)[:200])
