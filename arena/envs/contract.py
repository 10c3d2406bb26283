"""What the engine takes for granted about an environment, checked on random games."""

import numpy as np

from arena.core.arrays import Array
from arena.core.errors import ArenaError
from arena.core.luck import Luck
from arena.envs.base import Environment, Listable
from arena.envs.compiled import compiled


def check_environment(env: Environment, games: int = 100) -> None:
    """Raise an `ArenaError` that names the first promise that `env` breaks."""

    def holds(condition: object, promise: str) -> None:
        if not condition:
            raise ArenaError(f"{type(env).__name__} breaks the contract: {promise}.")

    for name in ("name", "version", "seats", "actions", "step_limit", *["positions"] * isinstance(env, Listable)):
        holds(hasattr(env, name), f"it must set `{name}`")
    holds(env.seats in (1, 2), "`seats` must be 1 or 2")
    holds(len(set(env.labels)) == len(env.labels) == env.actions, "each action must have its own label")

    def played() -> list[Array]:
        rng, luck = np.random.default_rng(0), Luck.plain(games)
        states, trace = env.start(luck), []
        holds(len(states) == games, "`start` must give a position for each game")
        for step in range(env.step_limit):
            luck, legal, seen = luck.at(step), env.legal(states), env.observe(states).copy()
            holds(
                legal.shape == (len(states), env.actions) and legal.dtype == bool,
                "`legal` must be a mask [batch, actions]",
            )
            holds(legal.any(axis=1).all(), "a game that has not ended must have a legal action")
            holds(np.isin(env.seat(states), range(env.seats)).all(), "`seat` must count from 0")
            holds(
                seen.ndim == 2 and np.array_equal(env.observe(states[-1:]), seen[-1:]),
                "`observe` must give a row for each position alone",
            )
            actions = (legal * (1 + rng.random(legal.shape))).argmax(axis=1)
            if isinstance(env, Listable):
                listed = env.outcomes(states, actions)
                holds(
                    listed.rewards.shape == (*listed.chances.shape, env.seats),
                    "rewards must be [batch, outcomes, seats]",
                )
                holds(
                    np.allclose(listed.chances.sum(axis=1), 1) and listed.chances.min() >= 0, "chances must add up to 1"
                )
            after, rewards, ended = env.step(states, actions, luck)
            holds(
                np.array_equal(env.observe(states), seen),
                "a step must leave the positions that it was given as they are",
            )
            holds(
                rewards is None or (rewards.shape == (len(states), env.seats) and np.isfinite(rewards).all()),
                "rewards must be finite",
            )
            trace += [seen, np.asarray(ended)]
            if not len(going := np.flatnonzero(ended == 0)):
                break
            states, luck = after[going], luck.take(going)
        return trace

    once, again = played(), played()
    holds(len(once) == len(again) and all(map(np.array_equal, once, again)), "all its randomness must come from `luck`")
    if isinstance(env, Listable) and (tables := compiled(env)):
        holds(tables.positions <= env.positions, "`positions` must be at least the number of positions")
