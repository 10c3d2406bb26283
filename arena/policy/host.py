"""The process that holds a code entrant.

It imports the agent once, and forks a fresh copy for each seat of a batch, one at a time. This file
runs as a script, in the sandbox, and imports nothing of arena's. Requests come as pickles. Answers
go back as JSON and through shared memory, so that nothing an agent sends is ever run.
"""

import ctypes
import gc
import importlib.util
import inspect
import json
import mmap
import operator
import os
import pickle
import random
import re
import resource
import select
import shutil
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Container, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Places in the shared memory, which holds doubles.
DONE = 0  # how many turns have been answered
OUT_OF_MEMORY = 1  # set if the copy ran out of it
SECONDS = 2  # how long the answers took
ANSWERS = 3  # where the answers start

KAGGLE_ENTRY = "agent"
ANEW_EACH_GAME = "anewEachGame"  # in the configuration of an agent that remembers
_KAGGLE_OVERAGE_SECONDS = 60

FOLDER_PREFIX = "arena-agent-"
_LARGEST_FILE = 1 << 30  # that an agent may write

_copies: set[int] = set()  # the process ids of those that are running
_LIBRARIES = ("numpy", "torch")
_generators: list[Any] = []  # those that the agent's modules hold


class Fault(BaseException):
    """Loses the game. An agent's `except Exception` does not catch it."""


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

    def seed_given_or_drawn(own: random.Random, a: Any = None, version: int = 2) -> None:
        reseed(own, given_or_drawn(a), version)

    random.Random.seed = seed_given_or_drawn  # type: ignore
    seed(0)
    agent = importlib.import_module("agent")
    for module in list(sys.modules.values()):
        if belongs_to_agent(str(getattr(module, "__file__", ""))):
            values = vars(module).values()
            _generators.extend(value for value in values if type(value) in generator_types)
    return agent


def use_unnamed_semaphores() -> None:
    """Let multiprocessing's pools work. Their locks would be files in /dev/shm, which is shut."""
    library: Any = importlib.import_module("_multiprocessing")
    named = library.SemLock
    memories = []

    def unnamed(kind: int, value: int, most: int, _name: str, _unlink: bool) -> Any:
        memories.append(mmap.mmap(-1, mmap.PAGESIZE))
        address = ctypes.addressof(ctypes.c_char.from_buffer(memories[-1]))
        ctypes.CDLL(None).sem_init(ctypes.c_void_p(address), 1, value)
        return named._rebuild(address, kind, most, None)

    vars(unnamed)["SEM_VALUE_MAX"] = named.SEM_VALUE_MAX
    library.SemLock = unnamed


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


def serve(channel: socket.socket, memory: int, entry: str, agent: Callable[..., Any]) -> None:
    """Answer batches of positions.

    Each answer or fault is passed on as it comes, so that a crash points to its game.

    Args:
        channel: Where requests come from, and faults go.
        memory: The descriptor of the shared memory, where answers go.
        entry: The name of `agent`.
        agent: The function or class that agent.py defines.
    """
    requests = channel.makefile("rb")
    players: dict[int, Callable[..., Any]] = {}  # the `act` of each game's own Agent

    def ask_instance(observation: Any, legal: list[int]) -> Any:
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
        started = time.perf_counter()
        turns = zip(observations.tolist(), list_of_row, seeds, strict=True)
        for row, (observation, list_number, new_seed) in enumerate(turns):
            if new_seed:
                seed(new_seed)
            legal = legal_lists[list_number]
            try:
                move = ask(observation, legal[:])
                if type(move) is not int or move not in legal:
                    move = checked_move(move, legal)
                moves[row] = move
            except BaseException as error:
                if is_out_of_memory(error):
                    shared[OUT_OF_MEMORY] = 1
                    return
                channel.sendall(json.dumps([row, cause(error)]).encode() + b"\t")
            shared[DONE] = row + 1
        shared[SECONDS] = time.perf_counter() - started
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


def kaggle_player(module: Any, configuration: Mapping[str, Any]) -> Callable[[], Any]:
    """What makes a player for one game, by running the agent's file anew as Kaggle does."""
    code = module.__loader__.get_code(module.__name__)

    def player() -> Any:
        own = importlib.util.module_from_spec(module.__spec__)
        exec(code, vars(own))
        return SimpleNamespace(act=from_kaggle(kaggle_agent(own), configuration))

    return player


def load(connectx: Mapping[str, Any] | None) -> tuple[str, Callable[..., Any]]:
    """Import the agent. Gives its entry's name, and the entry.

    Args:
        connectx: Kaggle's configuration, if the agent may be one of Kaggle's.
    """
    if sys.platform == "linux":
        use_unnamed_semaphores()
    source = b"\n".join(file.read_bytes() for file in Path().rglob("*.py") if file.is_file())
    module = seeded_import(source)
    if connectx and connectx.get(ANEW_EACH_GAME):
        return "Agent", kaggle_player(module, connectx)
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


def open_files() -> dict[int, int]:
    """The place that this process has reached in each plain file, by its descriptor."""
    links = Path("/proc/self/fd").glob("*")
    descriptors = [int(link.name) for link in links if link.is_file()]
    return {descriptor: os.lseek(descriptor, 0, os.SEEK_CUR) for descriptor in descriptors}


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    memory_mb, connectx = pickle.load(control.makefile("rb"))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
    resource.setrlimit(resource.RLIMIT_FSIZE, (_LARGEST_FILE, _LARGEST_FILE))
    os.dup2(1, 2)  # so far errors went to arena, and from here on they are the agent's
    sys.argv = ["agent.py"]
    sys.path.insert(0, str(Path.cwd()))
    reply(control, "ready")
    control.recv(1)
    threading.Thread(target=exit_with, args=[control], daemon=True).start()
    try:
        entry, agent = load(connectx)
        gc.freeze()
        gc.set_threshold(20_000)
    except BaseException as error:
        reply(control, {"fault": cause(error), "missing": isinstance(error, ModuleNotFoundError)})
        return
    places = open_files()

    def run_copy(channel: int, memory: int) -> None:
        for descriptor, place in places.items():  # an earlier copy may have moved on in them
            os.lseek(descriptor, place, os.SEEK_SET)
        serve(socket.socket(fileno=channel), memory, entry, agent)

    forks = threading.active_count() == 2  # a fork would lack any threads of the agent's own
    reply(control, {"entry": entry, "modules": len(sys.modules), "forks": forks})
    if forks:
        take_orders(control, run_copy)
    else:
        _, descriptors, _, _ = socket.recv_fds(control, 1, 2)
        reply(control, os.getpid())
        run_copy(*descriptors)


def exit_with(control: socket.socket) -> None:
    """End everything once arena hangs up, even if the agent never returns."""
    poll = select.poll()
    poll.register(control, select.POLLHUP)
    poll.poll()
    end_all()


def take_orders(control: socket.socket, run_copy: Callable[[int, int], None]) -> None:
    """Fork a copy and end it, by turns, until arena hangs up."""
    while True:
        _, descriptors, _, _ = socket.recv_fds(control, 1, 2)
        if not descriptors:
            return
        copy = os.fork()
        if copy == 0:
            try:
                os.setpgid(0, 0)
                control.close()
                run_copy(*descriptors)
            finally:
                os._exit(0)
        os.setpgid(copy, copy)
        _copies.add(copy)
        for descriptor in descriptors:
            os.close(descriptor)
        reply(control, copy)
        control.recv(1)
        kill_group(copy)
        _, status = os.waitpid(copy, 0)
        _copies.remove(copy)
        reply(control, os.waitstatus_to_exitcode(status))


def kill_group(leader: int) -> None:
    """Stop a process and all that it started."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def end_all() -> None:
    """Stop any copy, empty the agent's folder, and stop this process."""
    for copy in list(_copies):
        kill_group(copy)
        with suppress(ChildProcessError):
            os.waitpid(copy, 0)
    if _home.name.startswith(FOLDER_PREFIX):
        shutil.rmtree(_home, ignore_errors=True)
    kill_group(os.getpid())


if __name__ == "__main__":
    _home = Path.cwd()  # made for this process
    try:
        main()
    except Exception:
        traceback.print_exc()
    finally:
        end_all()
