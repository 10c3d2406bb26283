"""What can be set about training, and the defaults of each method."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np

from arena.core.arrays import Floats
from arena.core.errors import ArenaError, require, unknown, whole
from arena.core.luck import check_seed
from arena.envs.base import Environment
from arena.envs.board import BoardGame
from arena.envs.tabular import tabular

MAX_EPISODES = 20_000_000
KINDS = ("q-table", "network")


@dataclass(frozen=True)
class Settings:
    """docs/training.md explains each. `None` is a setting that the method does not use."""

    method: str
    episodes: int
    seed: int
    discount: float
    epsilon: float
    epsilon_decay: float
    epsilon_floor: float
    opponent: str
    learning_rate: float | None = None
    win: float | None = None
    tie: float | None = None
    loss: float | None = None
    symmetry: bool | None = None
    after_move: bool | None = None
    explore: str | None = None
    backward: bool | None = None
    planning: int | None = None
    caution: float | None = None
    start_from: str | None = None
    layers: tuple[int, ...] | None = None
    dropout: float | None = None
    device: str | None = None

    def epsilons(self, start: int, stop: int) -> Floats:
        floor = self.epsilon_floor
        epsilons: Floats = floor + (self.epsilon - floor) * np.exp(
            -self.epsilon_decay * np.arange(start, stop)
        )
        return epsilons

    def stated(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def resolve(kind: str, env: Environment, given: Mapping[str, Any]) -> Settings:
    """Fill in the defaults, and refuse a setting that would have no effect."""
    require(kind in KINDS, f"arena trains a q-table or a network, not {kind!r}.")
    names = [field.name for field in fields(Settings)]
    given = {name.replace("-", "_"): value for name, value in given.items() if value is not None}
    for name in given.keys() - set(names):
        raise unknown("training setting", name, names, "`arena train --help` lists them.")
    given = {name: _checked(name, value) for name, value in given.items()}
    defaults = _defaults(kind, env, given)
    for name in sorted(given.keys() - defaults.keys()):
        method = (
            "planning"
            if defaults.get("planning")
            else "dqn"
            if defaults["method"] == "dqn"
            else "Q-learning"
        )
        raise ArenaError(
            f"--{name.replace('_', '-')} has no effect on a {kind} trained by {method} in {env.spec}. Leave it out."
        )
    settings = {**defaults, **given}
    return Settings(
        **settings | {"epsilon_floor": min(settings["epsilon"], settings["epsilon_floor"])}
    )


def _defaults(kind: str, env: Environment, given: Mapping[str, Any]) -> dict[str, Any]:
    fits = isinstance(env, BoardGame) and tabular(env) is not None
    method = "table" if kind == "q-table" else given.get("method", "fit" if fits else "dqn")
    require(given.get("method", method) == method, "--method is for networks. Leave it out.")
    require(
        method != "table" or tabular(env),
        f"{env.spec} has too many positions to list, or does not say what they are. Train a network.",
    )
    require(
        method != "fit" or fits,
        f"Fitting is for board games small enough to list. Use --method dqn for {env.spec}.",
    )
    require(
        env.seats == 2 or given.get("opponent", "self") == "self",
        f"{env.spec} has one seat. Leave out --opponent.",
    )
    usual_episodes = {"table": env.episodes, "fit": 500, "dqn": 10_000 if env.seats == 2 else 600}
    episodes = given.get("episodes", usual_episodes[method])
    # A stated epsilon is constant unless its decay is stated too.
    decay = 0.0 if "epsilon" in given or method == "fit" else 8 / episodes
    defaults: dict[str, Any] = {
        "method": method,
        "episodes": episodes,
        "seed": 0,
        "opponent": "self",
    }
    defaults |= {
        "discount": env.discount,
        "epsilon": 1.0,
        "epsilon_decay": decay,
        "epsilon_floor": 0.05,
    }
    if method != "table":
        defaults |= {"layers": (128, 128), "dropout": 0.0, "device": "cpu"}
    if method == "dqn":
        # Self-play that explores too little narrows to a few lines, and forgets how to meet any others.
        defaults["epsilon_floor"] = 0.2 if env.seats == 2 else 0.05
        return defaults | {"learning_rate": 0.001, "discount": min(env.discount, 0.99)}
    textbook = given.keys() & {"learning_rate", "start_from", "backward"}
    plans = bool(given.get("planning", not textbook))
    if env.seats == 2:
        defaults |= {"win": 1.0, "tie": 0.0, "loss": -1.0} | ({"caution": 0.9} if plans else {})
    if isinstance(env, BoardGame):
        defaults |= {"symmetry": plans, "after_move": plans or method == "fit"}
    if plans:
        return defaults | {"planning": 1000 if env.seats == 1 else 10_000, "explore": "least-tried"}
    defaults |= {
        "planning": 0,
        "explore": "random",
        "learning_rate": 0.1,
        "backward": False,
        "start_from": None,
    }
    exploring = (
        {}
        if given.keys() & {"epsilon", "epsilon_decay"}
        else {"epsilon": 0.1, "epsilon_decay": 0.0}
    )
    return defaults | {"discount": 0.9 if env.seats == 2 else env.discount} | exploring


_RANGES = {
    **dict.fromkeys(
        ("discount", "epsilon", "epsilon_floor", "epsilon_decay", "caution"), (0.0, 1.0)
    ),
    **dict.fromkeys(("win", "tie", "loss"), (-1e6, 1e6)),
    "learning_rate": (1e-9, 1.0),
    "dropout": (0.0, 0.99),
    "episodes": (1, MAX_EPISODES),
    "planning": (0, MAX_EPISODES),
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "method": ("fit", "dqn", "table"),
    "explore": ("random", "least-tried"),
}
_CHOICES |= dict.fromkeys(("symmetry", "after_move", "backward"), (True, False))


def _checked(name: str, value: Any) -> Any:
    option = "--" + name.replace("_", "-")
    if name in _RANGES:
        low, high = _RANGES[name]
        fits = isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high
        require(fits, f"{option} takes a number from {low:,.10g} to {high:,.10g}, not {value!r}.")
        return whole(value, option) if isinstance(low, int) else float(value)
    if name in _CHOICES:
        require(
            value in _CHOICES[name],
            f"{option} takes {' or '.join(map(str, _CHOICES[name][:2]))}, not {value!r}.",
        )
        return _CHOICES[name][_CHOICES[name].index(value)]
    if name == "seed":
        check_seed(seed := whole(value, "The seed"))
        return seed
    if name == "layers":
        sizes = [
            str(size).strip()
            for size in (value if isinstance(value, list | tuple) else str(value).split(","))
        ]
        fits = all(size.isdecimal() and len(size) < 5 and 1 <= int(size) <= 4096 for size in sizes)
        fits = fits and 1 <= len(sizes) <= 10
        require(
            fits, f"--layers takes up to 10 sizes from 1 to 4,096, such as 128,128, not {value!r}."
        )
        return tuple(map(int, sizes))
    return str(value)
