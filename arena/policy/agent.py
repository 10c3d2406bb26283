"""Code entrants: whatever one does, each of its positions gets a legal move or a forfeit with a cause.

A cause is its kind, a colon and the details.
"""

import sys
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from arena.core.arrays import Floats, Ints, Mask, find, normalised
from arena.core.errors import ArenaError, require
from arena.core.luck import Luck
from arena.envs.base import Environment, States
from arena.policy.artifact import Artifact
from arena.policy.base import Policy
from arena.policy.processes import KILLED, OUT_OF_MEMORY, Copy, Host, LoadError, Reply, Turns

STRIKES = 500  # disqualify an agent
_STRIKES_FOR = {
    "time-out": 100,
    "memory": 100,
    "output": 1,
}  # in proportion to the time that each wastes
_FILE = "file:"
_ROOM_MB = 3000  # for the hosts that wait between matches


def code_artifact(
    env: Environment,
    files: Mapping[str, bytes],
    seats: Sequence[int],
    move_seconds: float,
    memory_mb: int,
) -> Artifact:
    settings = {"seats": sorted(seats), "move_seconds": move_seconds, "memory_mb": memory_mb}
    arrays = {_FILE + name: np.frombuffer(data, np.uint8) for name, data in files.items()}
    return Artifact("code", env.spec, settings, arrays)


def files_of(artifact: Artifact) -> dict[str, bytes]:
    return {name.removeprefix(_FILE): array.tobytes() for name, array in artifact.arrays.items()}


def with_table(
    artifact: Artifact, env: Environment, states: States, probabilities: Floats
) -> Artifact:
    order = env.key(states).argsort()
    return replace(
        artifact, compiled={"states": states[order], "probabilities": probabilities[order]}
    )


class Tabled(Policy):
    """An agent that gave its probabilities for every position when it was registered, and is not run again."""

    def __init__(self, env: Environment, artifact: Artifact) -> None:
        self._env, self._keys = env, env.key(artifact.compiled["states"])
        self._table = artifact.compiled["probabilities"]

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        rows, found = find(self._keys, self._env.key(states))
        return np.where(found[:, None], self._table[rows], np.eye(self._env.actions + 1)[-1])


class Hosts:
    """The hosts that were used last stay loaded, since importing torch takes seconds."""

    def __init__(self) -> None:
        self._lock, self._loading = threading.Lock(), defaultdict[str, Any](threading.Lock)
        self._kept: OrderedDict[str, Host] = OrderedDict()

    def of(self, artifact: Artifact) -> Host:
        with self._lock:
            loading = self._loading[artifact.hash]
        with loading:
            host = self._kept.get(artifact.hash)
            if host is None or host.process.poll() is not None:
                host = Host(files_of(artifact), artifact.settings["memory_mb"])
            with self._lock:
                self._kept[artifact.hash] = host
                self._kept.move_to_end(artifact.hash)
                while (
                    len(self._kept) > 2
                    and sum(kept.megabytes for kept in self._kept.values()) > _ROOM_MB
                ):
                    self._kept.popitem(last=False)
            return host


HOSTS = Hosts()


class Agent(Policy):
    positional = False
    interleaved = True

    def __init__(self, env: Environment, artifact: Artifact) -> None:
        self.env, self.artifact = env, artifact
        self.entry = artifact.settings.get("entry")
        self.batch_games = 5000 if self.entry == "act" else 1000
        self.room = sys.maxsize  # how many games' memories fit in one copy
        self.abandoned = threading.Event()
        self._unloadable: str | None = None

    def abandon(self) -> None:
        self.abandoned.set()

    def seated(self) -> "Seat":
        return Seat(self)

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        return self.seated().probabilities(states, luck)

    @property
    def barred(self) -> str | None:
        """Why it forfeits without being asked."""
        out = (
            "disqualified: kept running out of time, memory or output"
            if self.strikes >= STRIKES
            else None
        )
        return self._unloadable or out

    def copy(self) -> Copy | None:
        """A fault of the machinery is tried again and then raised, so that it is never scored."""
        require(not self.artifact.refusal, str(self.artifact.refusal))
        trouble: Exception | None = None
        for _ in range(2):
            try:
                return Copy(HOSTS.of(self.artifact), self.artifact.settings["move_seconds"])
            except (OSError, LoadError) as error:
                trouble = error
        if isinstance(trouble, LoadError) and not trouble.missing:
            self._unloadable = f"load: {trouble}"
            return None
        raise ArenaError(
            f"The agent with hash {self.artifact.hash[:8]} could not be started ({trouble}), so nothing was scored "
            "for it. Put that right on each machine; `arena resume` plays what is missing."
        )


class Seat(Policy):
    """One copy of an agent, through one batch of games."""

    positional = False

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self.causes: dict[int, str] = {}
        self._copy: Copy | None = None
        self._past: list[Turns] = []
        self._known = set[int]()  # the games that this copy has seen

    def probabilities(self, states: States, luck: Luck | None = None) -> Floats:
        luck = luck or Luck.plain(len(states))
        if self._agent.entry != "probabilities":
            return np.eye(self._agent.env.actions + 1)[self.moves(states, luck)]
        turns, chances = self._answers(states, luck, self._agent.env.actions)
        totals = chances.sum(axis=1)
        sound = (
            np.isfinite(totals)
            & (totals > 0)
            & ((chances == 0) | (chances > 0) & turns.legal).all(axis=1)
        )
        failed = self._failed(turns, sound)
        chances[failed] = 0
        return normalised(np.column_stack([chances, failed]))

    def moves(self, states: States, luck: Luck) -> Ints:
        if self._agent.entry == "probabilities":
            return super().moves(states, luck)
        env, (turns, answers) = self._agent.env, self._answers(states, luck, 1)
        moves = np.fmin(np.abs(answers[:, 0]), env.actions - 1).astype(np.intp)
        moves[self._failed(turns, turns.legal[np.arange(len(moves)), moves])] = env.no_move
        return moves

    def _failed(self, turns: Turns, sound: Mask) -> Mask:
        """The agent's own process is not trusted to have checked its answers."""
        for number in turns.numbers[~sound].tolist():
            self.causes.setdefault(number, "illegal move: its answer is not among the legal moves")
        return np.isin(turns.numbers, list(self.causes)) if self.causes else ~sound

    def _answers(self, states: States, luck: Luck, width: int) -> tuple[Turns, Floats]:
        env, seen = self._agent.env, self._agent.env.observe(states)
        observations = seen.astype(float) if seen.dtype == np.float16 else seen
        turns = Turns(luck.numbers, luck.step_seeds(), observations, env.legal(states))
        answers, pending, size = np.zeros((len(states), width)), np.arange(len(states)), len(states)
        while len(pending):
            size = min(size, self._agent.room)
            if (
                self._known
                and len(self._known.union(turns.numbers[pending[:size]].tolist()))
                > self._agent.room
            ):
                self._copy, self._known = None, set()
            self._copy = None if self._agent.barred else self._copy or self._agent.copy()
            if self._copy is None:
                self.causes.update(
                    dict.fromkeys(turns.numbers[pending].tolist(), str(self._agent.barred))
                )
                break
            settled, guilty = self._ask(
                turns if size == len(pending) == len(states) else turns.take(pending[:size])
            )
            answers[pending[: len(settled)]] = settled
            pending = pending[len(settled) :]
            pending, size = (
                pending[turns.numbers[pending] != guilty],
                2 * size if self._copy else 1,
            )  # singly at first
        if self._agent.entry == "Agent":
            self._past.append(turns)
        return turns, answers

    def _ask(self, turns: Turns) -> tuple[Floats, int]:
        """The answers up to where the copy died, if it did, and the number of the game that killed it, or -1."""
        crowd = len(self._known)
        asked, reply = self._reply(turns)
        crowd = min(self._agent.room, crowd + len(reply.answers) + 1)
        if (
            reply.dead == OUT_OF_MEMORY and self._agent.entry == "Agent" and crowd > 1
        ):  # no one game is to blame
            self._agent.room = crowd // 2
            return reply.answers[:0], -1
        if reply.dead == KILLED and (
            fresh := self._agent.copy()
        ):  # perhaps from outside, so it gets a second go
            self._copy = fresh
            asked, reply = self._reply(turns)
        numbers = asked.numbers
        faults = {**reply.faults, **({len(reply.answers): reply.dead} if reply.dead else {})}
        self.causes.update(
            {int(numbers[row % len(numbers)]): fault for row, fault in faults.items()}
        )
        self._agent.strikes += sum(
            _STRIKES_FOR.get(fault.partition(":")[0], 0) for fault in faults.values()
        )
        guilty = int(numbers[len(reply.answers)]) if reply.dead else -1
        return reply.answers[len(numbers) - len(turns.numbers) :], guilty

    def _reply(self, turns: Turns) -> tuple[Turns, Reply]:
        """An agent with memory first sees again the earlier turns of any game that it has forgotten."""
        assert self._copy
        if self._agent.entry == "Agent":
            lost = set(turns.numbers.tolist()) - self._known
            self._known |= lost
            earlier = [past.take(np.isin(past.numbers, list(lost))) for past in self._past if lost]
            turns = Turns(*map(np.concatenate, zip(*earlier, turns, strict=True)))
        if (reply := self._copy.ask(turns, self._agent.abandoned)).dead:
            self._copy, self._known = None, set()
        return turns, reply
