"""Code entrants. Whatever one does, each position gets a legal move or a forfeit with a cause.

A cause is its kind, a colon and the details.
"""

import sys
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, find, normalised, sorted_by
from arena.core.errors import ArenaError
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.policy.artifact import Artifact
from arena.policy.base import Policy
from arena.policy.host import KAGGLE_ENTRY
from arena.policy.processes import KILLED, OUT_OF_MEMORY, Copy, Host, LoadError, Reply, Turns

STRIKES = 500  # disqualify an agent
_STRIKES_FOR = {"time-out": 100, "memory": 100, "output": 1}  # in proportion to the time wasted
_FILE = "file:"
_ROOM_MB = 3000  # for the hosts that wait between matches


def code_artifact(
    env: Environment,
    files: Mapping[str, bytes],
    seats: Sequence[int],
    move_seconds: float,
    memory_mb: int,
) -> Artifact:
    """The artifact of an agent.

    Args:
        env: The environment that it is for.
        files: The contents of agent.py and of what it needs, by relative path.
        seats: The seats that it plays.
        move_seconds: Its time limit for a move.
        memory_mb: Its memory limit.
    """
    settings = {"seats": sorted(seats), "move_seconds": move_seconds, "memory_mb": memory_mb}
    arrays = {_FILE + name: np.frombuffer(data, np.uint8) for name, data in files.items()}
    return Artifact("code", env.spec, settings, arrays)


def files_of(artifact: Artifact) -> dict[str, bytes]:
    """The contents of an agent's files, by relative path."""
    return {name.removeprefix(_FILE): array.tobytes() for name, array in artifact.arrays.items()}


def with_table(
    artifact: Artifact, env: Environment, states: States, probabilities: Floats
) -> Artifact:
    """An agent's artifact with the `probabilities` that it gave in all the `states`."""
    order = env.key(states).argsort()
    table = {"states": states[order], "probabilities": probabilities[order]}
    return replace(artifact, compiled=table)


class Tabled(Policy):
    """An agent that gave its probabilities for every position when it was registered.

    It is not run again. It forfeits in a position that its table lacks.
    """

    def __init__(self, env: Environment, artifact: Artifact) -> None:
        self._env = env
        keys = env.key(artifact.compiled["states"])
        self._keys, self._table = sorted_by(keys, artifact.compiled["probabilities"])

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        rows, found = find(self._keys, self._env.key(states))
        forfeit = np.eye(self._env.actions + 1)[self._env.no_move]
        return np.where(found[:, None], self._table[rows], forfeit)


class Hosts:
    """A cache of hosts. Those used last stay loaded, since importing torch takes seconds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._loading = defaultdict[str, Any](threading.Lock)  # a lock for each agent
        self._kept: OrderedDict[str, Host] = OrderedDict()

    def of(self, artifact: Artifact) -> Host:
        """The agent's host, which is started if it is not running."""
        with self._lock:
            loading = self._loading[artifact.hash]
        with loading:
            host = self._kept.get(artifact.hash)
            if host is None or host.process.poll() is not None:
                settings = artifact.settings
                host = Host(files_of(artifact), settings["memory_mb"], settings.get("connectx"))
            with self._lock:
                self._kept[artifact.hash] = host
                self._kept.move_to_end(artifact.hash)
                while len(self._kept) > 2 and self._megabytes() > _ROOM_MB:
                    self._kept.popitem(last=False)
            return host

    def _megabytes(self) -> int:
        return sum(host.megabytes for host in self._kept.values())


HOSTS = Hosts()


class Agent(Policy):
    """A code entrant. Each seat that it plays in a batch gets a fresh copy of its process.

    Attributes:
        entry: What its agent.py defines: "act", "Agent", "probabilities" or Kaggle's "agent".
        room: How many games' memories fit in one copy.
        abandoned: Set when nobody waits for its moves any more.
    """

    positional = False
    interleaved = True

    def __init__(self, env: Environment, artifact: Artifact) -> None:
        self.env = env
        self.artifact = artifact
        self.entry = artifact.settings.get("entry")
        self.batch_games = 5000 if self.entry in ("act", KAGGLE_ENTRY) else 1000
        self.room = sys.maxsize
        self.abandoned = threading.Event()
        self._load_fault: str | None = None

    def abandon(self) -> None:
        self.abandoned.set()

    def seated(self) -> "Seat":
        return Seat(self)

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        return self.seated().probabilities(states, luck)

    @property
    def barred(self) -> str | None:
        """The cause for which it forfeits without being asked, if there is one."""
        if self._load_fault:
            return self._load_fault
        if self.strikes >= STRIKES:
            return "disqualified: kept running out of time, memory or output"
        return None

    def copy(self) -> Copy | None:
        """A fresh copy, or `None` if it cannot be loaded through its own fault.

        An error of the machine is tried again and then raised, so that it is never scored.
        """
        if self.artifact.refusal:
            raise ArenaError(self.artifact.refusal)
        last_error: Exception | None = None
        for _ in range(2):
            try:
                return Copy(HOSTS.of(self.artifact), self.artifact.settings["move_seconds"])
            except (OSError, LoadError) as error:
                last_error = error
        if isinstance(last_error, LoadError) and not last_error.missing:
            self._load_fault = f"load: {last_error}"
            return None
        raise ArenaError(
            f"The agent with hash {self.artifact.hash[:8]} could not be started ({last_error}), "
            "so nothing was scored for it. Put that right on each machine; `arena resume` plays "
            "what is missing."
        )


class Seat(Policy):
    """An agent in one seat, through one batch of games. Its copy is replaced if it dies."""

    positional = False

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.causes: dict[int, str] = {}
        self._copy: Copy | None = None
        self._past: list[Turns] = []  # kept for an agent with memory
        self._known_games = set[int]()  # those that this copy has seen

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        env = self._agent.env
        luck = luck or Luck.plain(len(states))
        if self._agent.entry != "probabilities":
            return np.eye(env.actions + 1)[self.moves(states, luck)]
        turns = self._turns(states, luck)
        chances = self._answers(turns, width=env.actions)
        totals = chances.sum(axis=1)
        allowed = (chances == 0) | ((chances > 0) & turns.legal)
        valid = np.isfinite(totals) & (totals > 0) & allowed.all(axis=1)
        forfeits = self._forfeits(turns, valid)
        chances[forfeits] = 0
        return normalised(np.column_stack([chances, forfeits]))

    def moves(self, states: States, luck: Luck) -> Ints:
        if self._agent.entry == "probabilities":
            return super().moves(states, luck)
        env = self._agent.env
        turns = self._turns(states, luck)
        answers = self._answers(turns, width=1)[:, 0]
        moves = np.fmin(np.abs(answers), env.actions - 1).astype(np.intp)  # whatever it wrote
        valid = turns.legal[np.arange(len(moves)), moves]
        moves[self._forfeits(turns, valid)] = env.no_move
        return moves

    def _turns(self, states: States, luck: Luck) -> Turns:
        env = self._agent.env
        observations = env.observe(states)
        if observations.dtype == np.float16:  # which a memoryview cannot read
            observations = observations.astype(float)
        return Turns(luck.numbers, luck.step_seeds(), observations, env.legal(states))

    def _forfeits(self, turns: Turns, valid: Mask) -> Mask:
        """Which games are forfeited, for a fault or for an answer that is not `valid`.

        The agent's own process is not trusted to have checked its answers.
        """
        for number in turns.numbers[~valid].tolist():
            self.causes.setdefault(number, "illegal move: its answer is not among the legal moves")
        if not self.causes:
            return ~valid
        return np.isin(turns.numbers, list(self.causes))

    def _answers(self, turns: Turns, width: int) -> Floats:
        """The answers [turns, width], from as many copies as it takes. Faults go in `causes`."""
        agent = self._agent
        count = len(turns.numbers)
        answers = np.zeros((count, width))
        pending = np.arange(count)
        size = count  # how many to ask at once
        while len(pending):
            size = min(size, agent.room)
            rows = pending[:size]
            if agent.barred or self._lacks_room_for(turns.numbers[rows]):
                self._drop_copy()
            if self._copy is None and not agent.barred:
                self._copy = agent.copy()
            if self._copy is None:
                for number in turns.numbers[pending].tolist():
                    self.causes[number] = str(agent.barred)
                break
            answered, fatal_game = self._ask(turns if len(rows) == count else turns.take(rows))
            answers[pending[: len(answered)]] = answered
            pending = pending[len(answered) :]
            pending = pending[turns.numbers[pending] != fatal_game]
            size = 2 * size if self._copy else 1  # after a death, singly at first
        if agent.entry == "Agent":
            self._past.append(turns)
        return answers

    def _lacks_room_for(self, numbers: Ints) -> bool:
        if not self._known_games:
            return False
        return len(self._known_games.union(numbers.tolist())) > self._agent.room

    def _drop_copy(self) -> None:
        self._copy = None
        self._known_games = set()

    def _ask(self, turns: Turns) -> tuple[Floats, int]:
        """The answers up to where the copy died, if it did, and the game that killed it, or -1."""
        agent = self._agent
        games_before = len(self._known_games)
        asked, reply = self._reply(turns)
        if reply.dead == OUT_OF_MEMORY and agent.entry == "Agent":
            games_held = min(agent.room, games_before + len(reply.answers) + 1)
            if games_held > 1:  # no one game is to blame
                agent.room = games_held // 2
                return reply.answers[:0], -1
        if reply.dead == KILLED:  # perhaps from outside, so it gets a second go
            self._copy = agent.copy()
            if self._copy:
                asked, reply = self._reply(turns)

        numbers = asked.numbers
        faults = dict(reply.faults)
        fatal_game = -1
        if reply.dead:
            faults[len(reply.answers)] = reply.dead
            fatal_game = int(numbers[len(reply.answers)])
        strikes = 0
        for row, fault in faults.items():
            self.causes[int(numbers[row % len(numbers)])] = fault
            strikes += _STRIKES_FOR.get(fault.partition(":")[0], 0)
        agent.strikes += strikes
        repeated = len(numbers) - len(turns.numbers)
        return reply.answers[repeated:], fatal_game

    def _reply(self, turns: Turns) -> tuple[Turns, Reply]:
        """The turns that the copy was asked, and its reply.

        An agent with memory first sees again the earlier turns of any game that the copy lacks.
        """
        assert self._copy
        if self._agent.entry == "Agent":
            new_games = list(set(turns.numbers.tolist()) - self._known_games)
            self._known_games.update(new_games)
            if new_games:
                earlier = [past.take(np.isin(past.numbers, new_games)) for past in self._past]
                turns = Turns.joined([*earlier, turns])
        reply = self._copy.ask(turns, self._agent.abandoned)
        if reply.dead:
            self._drop_copy()
        return turns, reply
