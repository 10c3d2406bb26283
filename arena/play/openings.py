"""Opening moves that all lineups start from. Game `n` takes line `n`, going round when they run out."""

from collections.abc import Sequence

import numpy as np

from arena.core.arrays import Ints
from arena.core.errors import ArenaError, require
from arena.core.luck import Luck, digest, pick, thresholds
from arena.envs.base import Environment, States, split_moves
from arena.envs.keys import numeric_keys
from arena.play.engine import Chooser

MAX_LINES = 10_000
Lines = list[list[int]]


def random_lines(env: Environment, depth: int, seed: int) -> Lines:
    """Lines of `depth` random moves, each to a different unfinished position."""
    _require_fixed(env)
    require(
        0 < depth < env.step_limit,
        f"Openings are from 1 to {env.step_limit - 1} moves deep, not {depth}.",
    )
    luck = Luck.plain(
        min(4 * MAX_LINES, env.batch_games * 4), int(digest("openings", env.spec, seed)[:16], 16)
    )
    states, lines = env.start(luck), np.empty((len(luck.numbers), 0), int)
    for step in range(depth):
        actions = pick(thresholds(env.legal(states).astype(float)), luck.at(step).for_choice())
        states, _, ended = env.step(states, actions, luck.at(step))
        going = np.flatnonzero(ended == 0)
        require(len(going), f"Random games do not last {depth} moves. Use shorter openings.")
        states, lines, luck = (
            states[going],
            np.column_stack([lines, actions])[going],
            luck.take(going),
        )
    keys = env.key(states) if env.keyed else numeric_keys(lines)
    firsts = np.sort(np.unique(keys, return_index=True)[1])
    kept: Lines = lines[firsts[:MAX_LINES]].tolist()
    return kept


def moves_in(line: str, env: Environment) -> list[str]:
    """Where each label is one character, the moves may be run together, as in 4453."""
    moves = split_moves(line)
    return list("".join(moves)) if max(map(len, env.labels)) == 1 else moves


def read_lines(text: str, env: Environment) -> Lines:
    """One opening on each line. Those that reach the same position count once."""
    _require_fixed(env)
    lines: dict[int, list[int]] = {}
    bare = (line.partition("#")[0].strip() for line in text.splitlines())
    rows = [(number, row) for number, row in enumerate(bare, 1) if row]
    require(
        0 < len(rows) <= MAX_LINES,
        f"A file of openings has from 1 to {MAX_LINES:,} lines of moves, such as 4,4,5.",
    )
    for number, row in rows:
        try:
            labels = moves_in(row, env)
            states = env.position(" ".join(labels))
            line = [env.action(label) for label in labels]
            keys = env.key(states) if env.keyed else numeric_keys(np.array([line]))
            lines.setdefault(int(keys[0]), line)
        except ArenaError as error:
            raise ArenaError(f"Line {number} of the openings: {error.message}") from error
    return list(lines.values())


def _require_fixed(env: Environment) -> None:
    require(
        env.seats == 2 and not env.has_chance,
        f"Openings need two seats and no chance, unlike {env.spec}. Leave them out.",
    )


def with_openings(choose: Chooser, lines: Sequence[Sequence[int]] | None) -> Chooser:
    if not lines:
        return choose
    book = np.full((max(map(len, lines)), len(lines)), -1)
    for column, line in enumerate(lines):
        book[: len(line), column] = line

    def following(states: States, lineups: Ints, luck: Luck) -> Ints:
        if luck.step >= len(book):
            return choose(states, lineups, luck)
        choices: Ints = book[luck.step, luck.numbers % len(lines)]
        if len(free := np.flatnonzero(choices < 0)):
            choices[free] = choose(states[free], lineups[free], luck.take(free))
        return choices

    return following
