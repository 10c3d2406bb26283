"""The process that holds a code entrant.

It imports the agent once, and forks a fresh copy for each seat of a batch. This file runs as a
script and imports nothing of arena's. Requests come as pickles. Answers go back as JSON and through
shared memory, so that nothing an agent sends is ever run.
"""

import fcntl
import gc
import importlib
import inspect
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

# Places in the shared memory, which holds doubles.
DONE = 0  # how many turns have been answered
OUT_OF_MEMORY = 1  # set if the copy ran out of it
ANSWERS = 2  # where the answers start

KAGGLE_ENTRY = "agent"
_KAGGLE_OVERAGE_SECONDS = 60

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


class Struct(dict[str, Any]):
    """A dict whose keys are also attributes, like Kaggle's observation and configuration."""

    def __init__(self, entries: Mapping[str, Any]) -> None:
        super().__init__(entries)
        self.__dict__ = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Struct, (dict(self),)


def seed(number: int) -> None:
    """Seed every generator that the agent is known to have."""
    random.seed(number)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(random.getrandbits(32))
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(random.getrandbits(63))
    for generator in _generators:
        bits = getattr(generator, "bit_generator", None)
        if bits:
            bits.state = type(bits)(random.getrandbits(63)).state
        else:
            generator.seed(random.getrandbits(32))


def seeded_import(source: bytes) -> Any:
    """Import the agent with all the randomness that it is likely to use under our control."""
    for library in _LIBRARIES:
        if re.search(rb"^\s*(import|from)\b.*\b%b\b" % library.encode(), source, re.MULTILINE):
            importlib.import_module(library)
    generator_types: list[type] = [random.Random]
    numpy = sys.modules.get("numpy")
    if numpy:
        generator_types += [numpy.random.Generator, numpy.random.RandomState]
        default_rng = numpy.random.default_rng
        numpy.random.default_rng = lambda seed=None: default_rng(given_or_drawn(seed))
    reseed = random.Random.seed
    random.Random.seed = lambda own, a=None: reseed(own, given_or_drawn(a))  # type: ignore
    seed(0)
    agent = importlib.import_module("agent")
    for module in list(sys.modules.values()):
        if belongs_to_agent(str(getattr(module, "__file__", ""))):
            values = vars(module).values()
            _generators.extend(value for value in values if type(value) in generator_types)
    return agent


def given_or_drawn(given: Any) -> Any:
    """The seed for a new generator. One that was given none must not take it from the system."""
    return random.getrandbits(63) if given is None else given


def belongs_to_agent(path: str) -> bool:
    """Whether a file is one of the agent's own."""
    return path.startswith(sys.path[0])


def cause(error: BaseException) -> str:
    """The cause of a forfeit for `error`: one short line, the same in every process."""
    if isinstance(error, Fault):
        return str(error)
    if isinstance(error, SystemExit):
        return "exit: called sys.exit"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if belongs_to_agent(frame.filename)]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    text = str(error).replace(sys.path[0] + os.sep, "")
    return f"error: {type(error).__name__}: {text[:140]}{place}"


def is_out_of_memory(error: BaseException) -> bool:
    """torch has no error of its own for that, and only says so."""
    return isinstance(error, MemoryError) or "can't allocate memory" in cause(error)


def reply(channel: socket.socket, message: object) -> None:
    """Send one line of JSON."""
    channel.sendall(json.dumps(message).encode() + b"\n")


def checked_move(move: Any, legal: Container[int]) -> int:
    """`move` as an int, if it is a whole number among the `legal` ones."""
    if not isinstance(move, bool):
        with suppress(TypeError):
            action = operator.index(move)
            if action in legal:
                return action
    if isinstance(move, int | float | str | tuple | list | None):
        raise Fault(f"illegal move: gave {repr(move)[:40]}")
    raise Fault(f"illegal move: gave a {type(move).__name__}")


def view_of(data: bytes, item_format: Any, shape: Any) -> Any:
    """An array that was sent as its bytes."""
    return memoryview(data).cast(item_format, shape)


def serve(
    channel: socket.socket, memory: int, entry: str, agent: Callable[..., Any], sink: Sink
) -> None:
    """Answer batches of positions.

    Each answer or fault is passed on as it comes, so that a crash points to its game.

    Args:
        channel: Where requests come from, and faults go.
        memory: The descriptor of the shared memory, where answers go.
        entry: The name of `agent`.
        agent: The function or class that agent.py defines.
        sink: Where the agent's output goes.
    """
    requests = channel.makefile("rb")
    players: dict[int, Callable[..., Any]] = {}  # the `act` of each game's own Agent

    def ask_instance(observation: Any, legal: list[int]) -> Any:
        seed(seeds[row])
        if numbers[row] not in players:
            players[numbers[row]] = agent().act
        return players[numbers[row]](observation, legal)

    def ask_probabilities(observation: Any, legal: list[int]) -> int:
        """Write the probabilities to `answers`. Gives a legal move, which is not used."""
        chances = agent(observation, legal[:])
        if not isinstance(chances, Mapping):
            listed = legal if len(chances) == len(legal) else range(actions)
            chances = dict(zip(listed, chances, strict=True))
        for action, chance in chances.items():
            if chance:
                answers[row * actions + checked_move(action, range(actions))] = float(chance)
        return legal[0]

    adapters: dict[str, Callable[..., Any]] = {
        "Agent": ask_instance,
        "probabilities": ask_probabilities,
    }
    ask = adapters.get(entry, agent)
    while True:
        actions, legal_lists, *arrays = pickle.load(requests)
        numbers, seeds, observations, list_of_row = (view_of(*array) for array in arrays)
        shared: Any = memoryview(mmap.mmap(memory, 0)).cast("d")
        answers = shared[ANSWERS:]
        moves = [0] * len(numbers) if ask is ask_probabilities else answers
        seed(seeds[0])
        turns = zip(observations.tolist(), list_of_row, strict=True)
        for row, (observation, list_number) in enumerate(turns):
            legal = legal_lists[list_number]
            try:
                move = ask(observation, legal[:])
                if sink.written:
                    sink.write(b"")  # raises again if the agent caught it
                if type(move) is not int or move not in legal:
                    move = checked_move(move, legal)
                moves[row] = move
            except BaseException as error:
                if is_out_of_memory(error):
                    shared[OUT_OF_MEMORY] = 1
                    return
                channel.sendall(json.dumps([row, cause(error)]).encode() + b"\t")
            shared[DONE] = row + 1
            sink.written = 0
        channel.sendall(b"\n")


def parameters(function: Any) -> list[str]:
    """The names of a function's positional parameters, or none if it does not tell."""
    try:
        listed = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [one.name for one in listed if one.kind <= one.POSITIONAL_OR_KEYWORD]


def takes_configuration(function: Any) -> bool:
    """Whether a function's second parameter is named for Kaggle's configuration."""
    names = parameters(function)
    return len(names) > 1 and names[1].lower().lstrip("_").startswith(("conf", "cfg"))


def kaggle_agent(module: Any) -> Any:
    """The file's last callable, which Kaggle plays, unless the file is written for arena."""
    callables = [value for value in vars(module).values() if callable(value)]
    if not callables:
        return None
    last = callables[-1]
    act = getattr(module, "act", None)
    if callable(act):
        return last if takes_configuration(act) else None
    if hasattr(module, "Agent") or hasattr(module, "probabilities"):
        return last if takes_configuration(last) and not takes_legal(module) else None
    if isinstance(last, type) or parameters(last)[1:2] == ["legal"] or not parameters(last):
        return None
    return last


def takes_legal(module: Any) -> bool:
    """Whether the module's `Agent.act` or `probabilities` names its last parameter `legal`."""
    method = getattr(getattr(module, "Agent", None), "act", None)
    entries = (method, getattr(module, "probabilities", None))
    return any(name.startswith("legal") for entry in entries for name in parameters(entry)[-1:])


def from_kaggle(agent: Callable[..., Any], configuration: Mapping[str, Any]) -> Callable[..., Any]:
    """An `act` that asks a Kaggle ConnectX agent, whose board is arena's own observation."""
    config = Struct(configuration)
    obs = Struct({"remainingOverageTime": _KAGGLE_OVERAGE_SECONDS})
    cells = config["rows"] * config["columns"]
    takes_one = len(parameters(agent)) == 1

    def act(board: list[int], legal: list[int]) -> Any:
        step = cells - board.count(0)
        obs["board"] = board
        obs["step"] = step
        obs["mark"] = 1 + step % 2
        return agent(obs) if takes_one else agent(obs, config)

    return act


def load(
    files: Mapping[str, bytes], memory_mb: int, connectx: Mapping[str, Any] | None
) -> tuple[str, Callable[..., Any]]:
    """Write out the agent's files and import it. Gives its entry's name, and the entry.

    Args:
        files: The agent's files by name.
        memory_mb: Its memory limit.
        connectx: Kaggle's configuration, if the agent may be one of Kaggle's.
    """
    for name, data in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(data)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
    source = b"\n".join(data for name, data in files.items() if name.endswith(".py"))
    module = seeded_import(source)
    if connectx:
        found = kaggle_agent(module)
        if found is not None:
            return KAGGLE_ENTRY, from_kaggle(found, connectx)
    for entry in ("act", "Agent", "probabilities"):
        found = getattr(module, entry, None)
        if callable(found):
            return entry, found
    raise Fault(
        "error: agent.py needs a function act(observation, legal), "
        "or a class Agent with that method; Kaggle's agent(obs, config) plays only connect-four"
    )


def open_files() -> list[int]:
    """The descriptors of this process's plain files."""
    links = Path("/proc/self/fd").glob("*")
    return [int(link.name) for link in links if link.is_file()]


def reopen(descriptor: int) -> None:
    """Give this fork its own place in an open file, which it would share with the other forks."""
    with suppress(OSError):
        own = os.open(f"/proc/self/fd/{descriptor}", fcntl.fcntl(descriptor, fcntl.F_GETFL))
        os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
        os.dup2(own, descriptor)
        os.close(own)


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    files, memory_mb, connectx = pickle.load(control.makefile("rb"))
    sink = Sink()
    sys.stdout = sys.stderr = io.TextIOWrapper(io.BufferedWriter(sink), "utf-8", "replace")
    sys.argv = ["agent.py"]
    sys.path.insert(0, str(Path.cwd()))
    try:
        sink.written = -1000 * MAX_OUTPUT  # an import may print far more than a move
        signal.alarm(60)  # in case arena is gone, and so cannot stop an import that never ends
        entry, agent = load(files, memory_mb, connectx)
        signal.alarm(0)
        sys.stdout.flush()
        sink.written = 0
        gc.freeze()
        gc.set_threshold(20_000)
    except BaseException as error:
        reply(control, {"fault": cause(error), "missing": isinstance(error, ModuleNotFoundError)})
        return
    held_files = open_files()

    def run_copy(channel: int, memory: int) -> None:
        control.close()
        for descriptor in held_files:
            reopen(descriptor)
        serve(socket.socket(fileno=channel), memory, entry, agent, sink)

    reply(control, {"entry": entry, "modules": len(sys.modules)})
    take_orders(control, run_copy)


def take_orders(control: socket.socket, run_copy: Callable[[int, int], None]) -> None:
    """Fork and end copies until arena hangs up. Only an order to fork comes with descriptors."""
    copies: set[int] = set()
    try:
        while True:
            message, descriptors, _, _ = socket.recv_fds(control, 32, 2)
            if not message:
                return
            if not descriptors:
                copy = int(message)
                copies.remove(copy)
                reply(control, end(copy))
                continue
            copy = os.fork()
            if copy == 0:
                try:
                    run_copy(*descriptors)
                finally:
                    os._exit(0)
            os.setpgid(copy, copy)
            copies.add(copy)
            for descriptor in descriptors:
                os.close(descriptor)
            reply(control, copy)
    finally:
        for copy in copies:
            end(copy)


def end(copy: int) -> int:
    """Stop a copy and all that it started. Gives its exit code if it had ended by itself."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(copy, signal.SIGKILL)
    _, status = os.waitpid(copy, 0)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    home = Path.cwd()  # made for this process
    try:
        main()
    finally:
        if home.name.startswith("arena-agent-"):
            shutil.rmtree(home, ignore_errors=True)
        os.killpg(os.getpid(), signal.SIGKILL)  # with whatever the agent started
