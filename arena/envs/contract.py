"""What the engine takes for granted about an environment, checked on random games."""

from functools import partial

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import require
from arena.core.luck import Luck
from arena.envs.base import Environment, Listable
from arena.envs.tabular import tabular


def check_environment(env: Environment, games: int = 100) -> None:
    """Raise an `ArenaError` that names the first promise that `env` breaks."""
    for name in (
        "name",
        "version",
        "seats",
        "actions",
        "step_limit",
        *["positions"] * isinstance(env, Listable),
    ):
        _holds(env, hasattr(env, name), f"it must set `{name}`")
    _holds(env, env.seats in (1, 2), "`seats` must be 1 or 2")
    _holds(
        env,
        len(set(env.labels)) == len(env.labels) == env.actions,
        "each action must have its own label",
    )
    once, again = _played(env, games), _played(env, games)
    repeats = len(once) == len(again) and all(map(np.array_equal, once, again))
    _holds(env, repeats, "all its randomness must come from `luck`")
    if isinstance(env, Listable) and (tables := tabular(env)):
        _holds(
            env,
            tables.positions <= env.positions,
            "`positions` must be at least the number of positions",
        )


def _played(env: Environment, games: int) -> list[Array]:
    """The observations and endings at each step of some random games, which are checked on the way."""
    holds, rng, luck = partial(_holds, env), np.random.default_rng(0), Luck.plain(games)
    states, trace = env.start(luck), []
    holds(len(states) == games, "`start` must give a position for each game")
    for step in range(env.step_limit):
        luck, legal, seen = luck.at(step), env.legal(states), env.observe(states).copy()
        is_mask = legal.shape == (len(states), env.actions) and legal.dtype == bool
        holds(is_mask, "`legal` must be a mask [batch, actions]")
        holds(legal.any(axis=1).all(), "a game that has not ended must have a legal action")
        holds(np.isin(env.seat(states), range(env.seats)).all(), "`seat` must count from 0")
        by_rows = seen.ndim == 2 and np.array_equal(env.observe(states[-1:]), seen[-1:])
        holds(by_rows, "`observe` must give a row for each position alone")
        actions = (legal * (1 + rng.random(legal.shape))).argmax(axis=1)
        if isinstance(env, Listable):
            listed = env.outcomes(states, actions)
            chances = listed.chances
            holds(
                listed.rewards.shape == (*chances.shape, env.seats),
                "rewards must be [batch, outcomes, seats]",
            )
            holds(
                np.allclose(chances.sum(axis=1), 1) and chances.min() >= 0,
                "chances must add up to 1",
            )
        after, rewards, ended = env.step(states, actions, luck)
        untouched = np.array_equal(env.observe(states), seen)
        holds(untouched, "a step must leave the positions that it was given as they are")
        if rewards is not None:
            holds(
                rewards.shape == (len(states), env.seats) and np.isfinite(rewards).all(),
                "rewards must be finite",
            )
        trace += [seen, np.asarray(ended)]
        if not len(going := np.flatnonzero(ended == 0)):
            break
        states, luck = after[going], luck.take(going)
    return trace


def _holds(env: Environment, condition: object, promise: str) -> None:
    require(condition, f"{type(env).__name__} breaks the contract: {promise}.")
