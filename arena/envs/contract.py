"""What the engine takes for granted about an environment, checked on random games."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from arena.core.arrays import Array, Floats, Ints, Mask, representatives
from arena.core.errors import ArenaError
from arena.core.luck import Luck, pick, thresholds
from arena.envs.base import Ending, Environment, Listable, Outcomes, States, Step
from arena.envs.keys import is_numeric, numeric_keys
from arena.envs.listing import reachable

_MOST_COMPARED = 50_000  # positions, when their keys are checked


class _BrokenPromiseError(Exception):
    """Its text is the promise. `check_environment` adds whose it is."""


class _Turn(NamedTuple):
    """One move in each of the random `games` that are still on, and what came of it."""

    games: Ints
    states: States
    seats: Ints
    observations: Array
    actions: Ints
    rewards: Floats
    endings: Array


@dataclass(frozen=True)
class _RulesLuck(Luck):
    """Luck as the rules may use it. The draws that choose the players' moves are not theirs."""

    def for_choice(self) -> Ints:
        raise _BrokenPromiseError("it must draw with `luck.for_chance`, not `luck.for_choice`")


def check_environment(env: Environment, games: int = 100) -> None:
    """Play random games, and raise an `ArenaError` that names the first promise that is broken.

    Args:
        env: An instance of the environment.
        games: How many games to play.
    """
    try:
        _check_attributes(env)
        if isinstance(env, Listable):
            _check_starts(env)
        turns = _play(env, np.arange(games))
        _check_randomness(env, turns)
        _check_seats(env, turns)
        if env.keyed:
            _check_keys(env, turns)
        if isinstance(env, Listable) and env.is_tabular:
            _check_nothing_hidden(env, turns)
        _check_declarations(env)
    except _BrokenPromiseError as broken:
        raise ArenaError(f"{type(env).__name__} breaks the contract: {broken}.") from None


def _holds(condition: object, promise: str) -> None:
    if not condition:
        raise _BrokenPromiseError(promise)


def _is_array(value: object, shape: tuple[int, ...], kinds: str) -> bool:
    """Whether it is a numpy array of that shape, whose `dtype.kind` is one of `kinds`."""
    return isinstance(value, np.ndarray) and value.shape == shape and value.dtype.kind in kinds


def _is_distribution(chances: Floats) -> bool:
    return np.allclose(chances.sum(axis=-1), 1) and bool(chances.min() >= 0)


def _check_attributes(env: Environment) -> None:
    names = ["name", "version", "seats", "actions", "step_limit"]
    if isinstance(env, Listable):
        names.append("positions")
    for name in names:
        _holds(hasattr(env, name), f"it must set `{name}`")
    _holds(env.seats in (1, 2), "`seats` must be 1 or 2")
    _holds(env.step_limit >= 1, "`step_limit` must be at least 1")
    labels = env.labels
    _holds(len(set(labels)) == len(labels) == env.actions, "each action must have its own label")


def _check_starts(env: Listable) -> None:
    states, chances = env.starts()
    _holds(
        _is_array(chances, (len(states),), "iuf") and _is_distribution(chances),
        "`starts` must give a chance for each position, and they must add up to 1",
    )


def _play(env: Environment, games: Ints) -> list[_Turn]:
    """Play the random games with those numbers, checking each position and move on the way."""

    def luck_at(step: int) -> Luck:
        luck = Luck.of(np.zeros(1, np.uint64), games)
        return _RulesLuck(luck.numbers, luck.offsets, luck.strides, step)

    states = env.start(luck_at(-1))
    _holds(
        isinstance(states, np.ndarray) and states.shape[:1] == games.shape,
        "`start` must give an array with a position for each game",
    )
    if isinstance(env, Listable):
        _holds(env.keyed, "a `Listable` whose positions are not numbers must have a `key`")
    turns = []
    for step in range(env.step_limit):
        luck = luck_at(step)
        before = states.copy()
        _check_positions(env, states)
        seats = env.seat(states).astype(np.intp)
        observations = env.observe(states).copy()
        actions = pick(thresholds(env.legal(states).astype(float)), Luck.for_choice(luck))
        listed = _checked_outcomes(env, states, actions) if isinstance(env, Listable) else None
        after, rewards, endings = _checked_step(env, states, actions, luck)
        _holds(
            np.array_equal(env.observe(states), observations) and _same_numbers(states, before),
            "a step must leave the positions that it was given as they are",
        )
        turn = _Turn(games, states, seats, observations, actions, rewards, endings)
        if listed is not None and env.is_tabular:
            _check_step_is_listed(env, turn, after, listed)
        turns.append(turn)
        going_on = endings == Ending.RUNNING
        if not going_on.any():
            break
        games = games[going_on]
        states = after[going_on]
    return turns


def _same_numbers(states: States, others: States) -> bool:
    """Whether two batches are equal. Positions that are not numbers cannot be compared."""
    if not is_numeric(states.dtype):
        return True
    return np.array_equal(numeric_keys(states), numeric_keys(others))


def _check_positions(env: Environment, states: States) -> None:
    """Check what the environment says of positions in which a move is due."""
    batch = len(states)
    legal = env.legal(states)
    _holds(_is_array(legal, (batch, env.actions), "b"), "`legal` must be a mask [batch, actions]")
    _holds(legal.any(axis=1).all(), "a game that has not ended must have a legal action")
    seats = env.seat(states)
    _holds(
        _is_array(seats, (batch,), "biuf") and np.isin(seats, range(env.seats)).all(),
        "`seat` must give one seat for each position, counting from 0",
    )
    observations = env.observe(states)
    _holds(
        observations.ndim == 2 and len(observations) == batch,
        "`observe` must give a row for each position",
    )
    _holds(np.isfinite(observations).all(), "observations must be finite")
    _holds(
        np.array_equal(env.observe(states[-1:]), observations[-1:]),
        "an observation must depend on its own position alone",
    )
    if env.keyed:
        _holds(_is_array(env.key(states), (batch,), "iu"), "`key` must give one integer for each")
    if env.numbered_states:
        in_range = np.isin(observations, np.arange(env.numbered_states)).all()
        _holds(
            observations.shape[1] == 1 and in_range,
            "with `numbered_states`, an observation must be one whole number below that",
        )
    if env.numbered_states and env.keyed and not env.hidden_information:
        _holds(
            np.array_equal(env.key(states), observations[:, 0]),
            "with `numbered_states`, a position must be the number that is observed",
        )
    weights = env.naive(states)
    _holds(
        weights.shape == legal.shape
        and weights.min() >= 0
        and weights.any(axis=1).all()
        and not weights[~legal].any(),
        "`naive` must give weights [batch, actions] to legal actions, and to no others",
    )


def _checked_outcomes(env: Listable, states: States, actions: Ints) -> Outcomes:
    listed = env.outcomes(states, actions)
    shape = listed.chances.shape
    _holds(len(shape) == 2 and shape[0] == len(states), "chances must be [batch, outcomes]")
    _holds(_is_distribution(listed.chances), "chances must add up to 1")
    _holds(
        listed.states.shape == (*shape, *states.shape[1:]),
        "`outcomes` must give a position for each outcome [batch, outcomes, ...]",
    )
    _holds(
        _is_array(listed.rewards, (*shape, env.seats), "biuf"),
        "rewards must be [batch, outcomes, seats]",
    )
    _holds(np.isfinite(listed.rewards).all(), "the rewards of every outcome must be finite")
    _holds(_is_array(listed.finished, shape, "b"), "`finished` must be a mask [batch, outcomes]")
    return listed


def _checked_step(
    env: Environment, states: States, actions: Ints, luck: Luck
) -> tuple[States, Floats, Array]:
    """The parts of a `Step`, with zeros for rewards that are left out."""
    batch = len(states)
    after, rewards, endings = Step(*env.step(states, actions, luck))
    _holds(
        isinstance(after, np.ndarray) and after.shape == states.shape,
        "a step must give positions of the shape that it was given",
    )
    if rewards is None:
        rewards = np.zeros((batch, env.seats))
    _holds(_is_array(rewards, (batch, env.seats), "biuf"), "rewards must be [batch, seats]")
    _holds(np.isfinite(rewards).all(), "rewards must be finite")
    allowed = [Ending.RUNNING, Ending.FINISHED, Ending.TRUNCATED]
    _holds(
        _is_array(endings, (batch,), "biuf") and np.isin(endings, allowed).all(),
        "a step's endings must be one True or False for each game [batch]",
    )
    return after, rewards, endings


def _check_step_is_listed(env: Environment, turn: _Turn, after: States, listed: Outcomes) -> None:
    """Tables are made from `outcomes`, so a `step` that did otherwise would be another game."""
    ended = turn.endings[:, None] != Ending.RUNNING
    matches = (
        (listed.chances > 0)
        & (listed.finished == ended)
        & np.isclose(listed.rewards, turn.rewards[:, None]).all(axis=2)
        & (ended | (_outcome_keys(env, listed) == env.key(after)[:, None]))
    )
    _holds(matches.any(axis=1).all(), "`step` must give one of the outcomes that it lists")


def _outcome_keys(env: Environment, listed: Outcomes) -> Ints:
    """The key of each outcome's position [batch, outcomes], or 0 where no game goes on from it."""
    going_on = (listed.chances > 0) & ~listed.finished
    keys = np.zeros(going_on.shape, np.int64)
    if going_on.any():
        keys[going_on] = env.key(listed.states[going_on])
    return keys


def _check_randomness(env: Environment, turns: list[_Turn]) -> None:
    games = turns[0].games
    _holds(_same_games(turns, _play(env, games), games), "all its randomness must come from `luck`")
    some = games[1::3]
    if len(some):
        _holds(
            _same_games(turns, _play(env, some), some),
            "a game must not depend on the other games of its batch",
        )


def _same_games(turns: list[_Turn], again: list[_Turn], games: Ints) -> bool:
    """Whether `again`, which has just those `games`, has them as `turns` does."""
    for turn, other in zip(turns, again, strict=False):
        rows = np.isin(turn.games, games)
        same = (
            np.array_equal(turn.endings[rows], other.endings)
            and np.allclose(turn.observations[rows], other.observations)
            and np.allclose(turn.rewards[rows], other.rewards)
        )
        if not same:
            return False
    return True


def _check_seats(env: Environment, turns: list[_Turn]) -> None:
    movers = np.concatenate([turn.seats for turn in turns])
    _holds(len(np.unique(movers)) == env.seats, "`seat` must give each seat a turn")


def _check_keys(env: Environment, turns: list[_Turn]) -> None:
    """Whatever is worked out for one position is used for all that have its key."""
    states = _sample([turn.states for turn in turns])
    if isinstance(env, Listable) and env.is_tabular:
        listed = reachable(env, limit=env.positions)
        _check_positions(env, listed)
        rows, actions = np.nonzero(env.legal(listed))
        after = _checked_outcomes(env, listed[rows], actions)
        following = after.states[(after.chances > 0) & ~after.finished]
        states = np.concatenate([states, _sample([listed, following])])
    examples, index = representatives(env.key(states))
    twins = examples[index]
    views = {"observation": env.observe, "legal actions": env.legal, "seat": env.seat}
    for name, view in views.items():
        seen = view(states)
        _holds(np.array_equal(seen, seen[twins]), f"equal keys must mean the same {name}")
    if isinstance(env, Listable) and not env.hidden_information:
        _holds(_same_outcomes(env, states, twins), "equal keys must mean the same outcomes")


def _sample(batches: list[States]) -> States:
    """The positions of `batches`, thinned evenly if there are too many."""
    states = np.concatenate(batches)
    return states[:: 1 + len(states) // _MOST_COMPARED]


def _same_outcomes(env: Listable, states: States, twins: Ints) -> bool:
    """Whether each legal action does the same in each position as in its twin among them."""
    legal = env.legal(states)
    rows, actions = np.nonzero(legal)
    move_numbers = legal.cumsum().reshape(legal.shape) - 1
    twin_moves = move_numbers[twins[rows], actions]
    listed = env.outcomes(states[rows], actions)
    keys = _outcome_keys(env, listed)
    rewards = listed.rewards * listed.chances[..., None]
    amounts = [listed.chances, listed.chances * listed.finished, rewards]
    same_amounts = all(np.allclose(amount, amount[twin_moves]) for amount in amounts)
    return same_amounts and np.array_equal(keys, keys[twin_moves])


def _check_nothing_hidden(env: Listable, turns: list[_Turn]) -> None:
    """Tables let `perfect` see the whole position, which is fair only if a player could know it.

    So where a player has seen, done and earned the same, its move must have the same prospects.
    """
    histories = np.zeros((len(turns[0].games), env.seats), np.int64)
    for turn in turns:
        parts = (
            histories[turn.games, turn.seats],
            turn.seats,
            turn.observations,
            env.legal(turn.states),
            turn.actions,
        )
        known = _joint_keys(*parts)
        listed = env.outcomes(turn.states, turn.actions)
        amounts: Array = np.dstack([listed.rewards, listed.finished])
        prospects = (listed.chances[..., None] * amounts).sum(axis=1)
        examples, index = representatives(known)
        _holds(
            np.allclose(prospects, prospects[examples[index]]),
            "a move's result depends on what the mover is never shown, so it must set "
            "`hidden_information = True`, or show that in `observe`",
        )
        histories[turn.games, turn.seats] = known
        for seat in range(env.seats):
            histories[turn.games, seat] = _joint_keys(histories[turn.games, seat], turn.rewards)


def _joint_keys(*parts: Array) -> Ints:
    """One key [batch] for all the numeric `parts` [batch, ...] together."""
    return numeric_keys(np.column_stack([numeric_keys(part) for part in parts]))


def _check_declarations(env: Environment) -> None:
    """What the class declares must not contradict what its rules show."""
    traits = env.traits
    _holds(env.has_chance or not traits.has_chance, "it has chance, so `has_chance` must be True")
    _holds(
        env.worst_reward <= min(0, traits.lowest_reward),
        f"`worst_reward` must be at most {min(0, traits.lowest_reward):g}",
    )
    forfeits = np.asarray(env.forfeit_rewards)
    _holds(forfeits.shape == (env.seats, env.seats), "`forfeit_rewards` must be [seats, seats]")
    if env.seats == 1:
        return
    forfeiter_loses: Mask = np.diag(forfeits) < np.diag(forfeits[:, ::-1])
    _holds(forfeiter_loses.all(), "`forfeit_rewards` must give the seat that forfeits less")
    _holds(
        env.pays_midway or not traits.pays_midway,
        "it has rewards before the last move, so `pays_midway` must be True",
    )
    _holds(
        traits.constant_sum or not env.zero_sum,
        "the sum of its returns varies, so `zero_sum` must be False",
    )
    _holds(
        traits.equal_returns or not env.cooperative,
        "its seats' returns differ, so `cooperative` must be False",
    )
    _holds(
        not (env.cooperative and env.won_or_lost),
        "its seats share one return, so `won_or_lost` must be False",
    )
