"""The process that holds a code entrant. It imports the agent once, and forks a fresh copy for each seat of a batch.

This file runs as a script and imports nothing of arena's. Requests come as pickles. Answers go back as JSON and
through shared memory, so that nothing an agent sends is ever run.
"""

import fcntl
import gc
import importlib
import io
import json
import mmap
import operator
import os
import pickle
import random
import re
import resource
import shutil
import signal
import socket
import sys
import traceback
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

MAX_OUTPUT = 1 << 16  # bytes in one move
DONE, OUT_OF_MEMORY, ANSWERS = 0, 1, 2  # places in the shared memory, which holds doubles
_LIBRARIES = ("numpy", "torch")
_generators: list[Any] = []  # those that the agent's modules hold


class Fault(BaseException):
    """Loses the game. An agent's `except Exception` does not catch it."""


class Sink(io.RawIOBase):
    """Counts what the agent prints, and drops it."""

    written = 0

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, data: Any) -> int:
        self.written += len(data)
        if self.written > MAX_OUTPUT:
            raise Fault(f"output: printed over {MAX_OUTPUT >> 10} kB in one move")
        return len(data)


def seed(number: int) -> None:
    random.seed(number)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(random.getrandbits(32))
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(random.getrandbits(63))
    for generator in _generators:
        if bits := getattr(generator, "bit_generator", None):
            bits.state = type(bits)(random.getrandbits(63)).state
        else:
            generator.seed(random.getrandbits(32))


def seeded_import(source: bytes) -> Any:
    """Import the agent with all the randomness that it is likely to use under our control."""
    for library in _LIBRARIES:
        if re.search(rb"^\s*(import|from)\b.*\b%b\b" % library.encode(), source, re.MULTILINE):
            importlib.import_module(library)
    kinds: tuple[type, ...] = (random.Random,)
    if numpy := sys.modules.get("numpy"):
        made, kinds = (
            numpy.random.default_rng,
            (*kinds, numpy.random.Generator, numpy.random.RandomState),
        )
        numpy.random.default_rng = lambda seed=None: made(
            random.getrandbits(63) if seed is None else seed
        )
    reseed = random.Random.seed
    random.Random.seed = lambda own, a=None: reseed(own, random.getrandbits(63) if a is None else a)  # type: ignore
    seed(0)
    agent = importlib.import_module("agent")
    own = [
        one
        for one in sys.modules.values()
        if str(getattr(one, "__file__", "")).startswith(sys.path[0])
    ]
    _generators.extend(
        value for module in own for value in vars(module).values() if type(value) in kinds
    )
    return agent


def cause(error: BaseException) -> str:
    """One short line, the same in every process."""
    if isinstance(error, Fault):
        return str(error)
    if isinstance(error, SystemExit):
        return "exit: called sys.exit"
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(sys.path[0])
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"error: {type(error).__name__}: {str(error).replace(sys.path[0] + os.sep, '')[:140]}{place}"


def reply(channel: socket.socket, message: object) -> None:
    channel.sendall(json.dumps(message).encode() + b"\n")


def checked_move(move: Any, legal: Container[int]) -> int:
    with suppress(TypeError):
        if not isinstance(move, bool) and (action := operator.index(move)) in legal:
            return action
    shown = (
        repr(move)[:40]
        if isinstance(move, int | float | str | tuple | list | None)
        else f"a {type(move).__name__}"
    )
    raise Fault(f"illegal move: gave {shown}")


def view_of(data: bytes, kind: Any, shape: Any) -> Any:
    return memoryview(data).cast(kind, shape)


def serve(
    channel: socket.socket, memory: int, entry: str, agent: Callable[..., Any], sink: Sink
) -> None:
    """Answer batches of positions, sending each answer or fault as it comes, so that a crash points to its game."""
    requests = channel.makefile("rb")
    players: dict[int, Callable[..., Any]] = {}

    def remembering(observation: Any, legal: list[int]) -> Any:
        seed(seeds[row])
        if numbers[row] not in players:
            players[numbers[row]] = agent().act
        return players[numbers[row]](observation, legal)

    def weighing(observation: Any, legal: list[int]) -> int:
        first, chances = legal[0], agent(observation, legal[:])
        if not isinstance(chances, Mapping):
            chances = dict(
                zip(legal if len(chances) == len(legal) else range(actions), chances, strict=True)
            )
        for action, chance in chances.items():
            if chance:
                answers[row * actions + checked_move(action, range(actions))] = float(chance)
        return first

    ask = {"act": agent, "Agent": remembering, "probabilities": weighing}[entry]
    while True:
        actions, options, *arrays = pickle.load(requests)
        numbers, seeds, observations, kinds = (view_of(*array) for array in arrays)
        shared: Any = memoryview(mmap.mmap(memory, 0)).cast("d")
        answers = shared[ANSWERS:]
        moves = [0] * len(kinds) if ask is weighing else answers
        seed(seeds[0])
        for row, (observation, kind) in enumerate(zip(observations.tolist(), kinds, strict=True)):
            legal = options[kind]
            try:
                move = ask(observation, legal[:])
                if sink.written:
                    sink.write(b"")  # raises again if the agent caught it
                moves[row] = (
                    move if type(move) is int and move in legal else checked_move(move, legal)
                )
            except BaseException as error:
                if isinstance(error, MemoryError) or "can't allocate memory" in cause(
                    error
                ):  # as torch puts it
                    shared[OUT_OF_MEMORY] = 1
                    return
                channel.sendall(json.dumps([row, cause(error)]).encode() + b"\t")
            shared[DONE], sink.written = row + 1, 0
        channel.sendall(b"\n")


def load(files: Mapping[str, bytes], memory_mb: int) -> tuple[str, Callable[..., Any]]:
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
    module = seeded_import(b"\n".join(data for name, data in files.items() if name.endswith(".py")))
    for entry in ("act", "Agent", "probabilities"):
        if callable(found := getattr(module, entry, None)):
            return entry, found
    raise Fault(
        "error: agent.py needs a function act(observation, legal), or a class Agent with that method"
    )


def open_files() -> list[int]:
    found = Path("/proc/self/fd").glob("*")
    return [int(link.name) for link in found if link.is_file()]


def reopen(descriptor: int) -> None:
    """A fork shares its place in each open file with the other forks, unless it opens the file again."""
    with suppress(OSError):
        own = os.open(f"/proc/self/fd/{descriptor}", fcntl.fcntl(descriptor, fcntl.F_GETFL))
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(own, descriptor)
        os.close(own)


def main() -> None:
    control, sink, copies = socket.socket(fileno=int(sys.argv[1])), Sink(), set[int]()
    files, memory_mb = pickle.load(control.makefile("rb"))
    sys.stdout = sys.stderr = io.TextIOWrapper(io.BufferedWriter(sink), "utf-8", "replace")
    sys.argv = ["agent.py"]
    sys.path.insert(0, str(Path.cwd()))
    try:
        sink.written = -1000 * MAX_OUTPUT
        signal.alarm(60)  # in case arena is gone, and so cannot stop an import that never ends
        entry, agent = load(files, memory_mb)
        signal.alarm(0)
        sys.stdout.flush()
        sink.written = 0
        gc.freeze()
        gc.set_threshold(20_000)
    except BaseException as error:
        reply(control, {"fault": cause(error), "missing": isinstance(error, ModuleNotFoundError)})
        return
    held = open_files()
    reply(control, {"entry": entry, "modules": len(sys.modules)})
    try:
        while (order := socket.recv_fds(control, 32, 2))[0]:
            if not order[1]:
                copies.remove(copy := int(order[0]))
                reply(control, end(copy))
            elif copy := os.fork():
                os.setpgid(copy, copy)
                copies.add(copy)
                list(map(os.close, order[1]))
                reply(control, copy)
            else:
                try:
                    control.close()
                    list(map(reopen, held))
                    serve(socket.socket(fileno=order[1][0]), order[1][1], entry, agent, sink)
                finally:
                    os._exit(0)
    finally:
        list(map(end, copies))


def end(copy: int) -> int:
    """Stop a copy and all that it started. Gives its exit code if it had ended by itself."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(copy, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])


if __name__ == "__main__":
    home = Path.cwd()  # made for this process
    try:
        main()
    finally:
        if home.name.startswith("arena-agent-"):
            shutil.rmtree(home, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # with whatever the agent started
