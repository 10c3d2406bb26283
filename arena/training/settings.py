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
    """How to train, as docs/training.md explains. A setting that is `None` does not apply."""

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
        """The chance of exploring in each episode from `start` up to `stop`."""
        decay = np.exp(-self.epsilon_decay * np.arange(start, stop))
        epsilons: Floats = self.epsilon_floor + (self.epsilon - self.epsilon_floor) * decay
        return epsilons

    def stated(self) -> dict[str, Any]:
        """The settings that apply, by name."""
        return {name: value for name, value in vars(self).items() if value is not None}


def resolve(kind: str, env: Environment, given: Mapping[str, Any]) -> Settings:
    """Check a user's settings and fill in the defaults. One that would have no effect is refused.

    Args:
        kind: What to train: one of `KINDS`.
        env: Where to train it.
        given: The user's settings, in which `None` asks for the default.
    """
    require(kind in KINDS, f"arena trains a q-table or a network, not {kind!r}.")
    given = {name.replace("-", "_"): value for name, value in given.items() if value is not None}
    names = [field.name for field in fields(Settings)]
    misspelt = sorted(given.keys() - set(names))
    if misspelt:
        raise unknown("training setting", misspelt[0], names, "docs/training.md lists them.")
    given = {name: _checked(name, value) for name, value in given.items()}
    defaults = _defaults(kind, env, given)
    unused = sorted(given.keys() - defaults.keys())
    if unused:
        raise ArenaError(
            f"{_option(unused[0])} has no effect on a {kind} trained by {_algorithm(defaults)} "
            f"in {env.spec}. Leave it out."
        )
    settings = {**defaults, **given}
    settings["epsilon_floor"] = min(settings["epsilon"], settings["epsilon_floor"])
    return Settings(**settings)


def _option(name: str) -> str:
    return "--" + name.replace("_", "-")


def _algorithm(defaults: Mapping[str, Any]) -> str:
    if defaults.get("planning"):
        return "planning"
    return "dqn" if defaults["method"] == "dqn" else "Q-learning"


def _method(kind: str, env: Environment, given: Mapping[str, Any]) -> str:
    """The method that was asked for, or else the best one for `env`."""
    can_fit = isinstance(env, BoardGame) and tabular(env) is not None
    if kind == "q-table":
        require(given.get("method", "table") == "table", "--method is for networks. Leave it out.")
        method = "table"
    else:
        method = given.get("method", "fit" if can_fit else "dqn")
    if method == "table" and not tabular(env):
        raise ArenaError(
            f"{env.spec} has too many positions to list, or does not say what they are. "
            "Train a network."
        )
    if method == "fit" and not can_fit:
        raise ArenaError(
            f"Fitting is for board games small enough to list. Use `--method dqn` for {env.spec}."
        )
    return method


def _defaults(kind: str, env: Environment, given: Mapping[str, Any]) -> dict[str, Any]:
    """The default of every setting that applies, which depends on those that were `given`."""
    method = _method(kind, env, given)
    if env.seats != 2 and given.get("opponent", "self") != "self":
        raise ArenaError(f"{env.spec} has one seat. Leave out --opponent.")
    usual_episodes = {"table": env.episodes, "fit": 500, "dqn": 10_000 if env.seats == 2 else 600}
    episodes = given.get("episodes", usual_episodes[method])
    # A stated epsilon is constant unless its decay is stated too.
    constant_epsilon = "epsilon" in given or method == "fit"
    defaults: dict[str, Any] = {
        "method": method,
        "episodes": episodes,
        "seed": 0,
        "opponent": "self",
        "discount": env.discount,
        "epsilon": 1.0,
        "epsilon_decay": 0.0 if constant_epsilon else 8 / episodes,
        "epsilon_floor": 0.05,
    }
    if method != "table":
        defaults.update(layers=(128, 128), dropout=0.0, device="cpu")
    if method == "dqn":
        return defaults | _dqn_defaults(env)
    return defaults | _tabular_defaults(method, env, given)


def _dqn_defaults(env: Environment) -> dict[str, Any]:
    defaults = {"learning_rate": 0.001, "discount": min(env.discount, 0.99)}
    if env.seats == 2:
        # Self-play that explores too little narrows to a few lines, and forgets all the others.
        defaults["epsilon_floor"] = 0.2
    return defaults


def _tabular_defaults(method: str, env: Environment, given: Mapping[str, Any]) -> dict[str, Any]:
    """A table is learned by planning, unless a setting of Q-learning was given."""
    asks_for_q_learning = given.keys() & {"learning_rate", "start_from", "backward"}
    plans = bool(given.get("planning", not asks_for_q_learning))
    defaults: dict[str, Any] = {}
    if env.seats == 2:
        defaults.update(win=1.0, tie=0.0, loss=-1.0)
    if isinstance(env, BoardGame):
        defaults.update(symmetry=plans, after_move=plans or method == "fit")
    if plans:
        defaults.update(planning=1000 if env.seats == 1 else 10_000, explore="least-tried")
        if env.seats == 2:
            defaults["caution"] = 0.9
        return defaults
    defaults.update(
        planning=0, explore="random", learning_rate=0.1, backward=False, start_from=None
    )
    if env.seats == 2:
        defaults["discount"] = 0.9
    if "epsilon" not in given and "epsilon_decay" not in given:
        defaults.update(epsilon=0.1, epsilon_decay=0.0)
    return defaults


_RANGES = {  # a setting with integer limits takes whole numbers
    "episodes": (1, MAX_EPISODES),
    "planning": (0, MAX_EPISODES),
    "discount": (0.0, 1.0),
    "epsilon": (0.0, 1.0),
    "epsilon_floor": (0.0, 1.0),
    "epsilon_decay": (0.0, 1.0),
    "caution": (0.0, 1.0),
    "win": (-1e6, 1e6),
    "tie": (-1e6, 1e6),
    "loss": (-1e6, 1e6),
    "learning_rate": (1e-9, 1.0),
    "dropout": (0.0, 0.99),
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "method": ("fit", "dqn", "table"),  # a table's method follows from its kind, so is not offered
    "explore": ("random", "least-tried"),
    "symmetry": (True, False),
    "after_move": (True, False),
    "backward": (True, False),
}


def _checked(name: str, value: Any) -> Any:
    """A setting's value as a plain Python value, if it is valid."""
    if name in _RANGES:
        return _number(_option(name), value, *_RANGES[name])
    if name in _CHOICES:
        choices = _CHOICES[name]
        offered = f"{choices[0]} or {choices[1]}"
        require(value in choices, f"{_option(name)} takes {offered}, not {value!r}.")
        return choices[choices.index(value)]
    if name == "seed":
        seed = whole(value, "The seed")
        check_seed(seed)
        return seed
    if name == "layers":
        return _layers(value)
    return str(value)


def _number(option: str, value: Any, low: float, high: float) -> float:
    valid = isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high
    require(valid, f"{option} takes a number from {low:,.10g} to {high:,.10g}, not {value!r}.")
    return whole(value, option) if isinstance(low, int) else float(value)


def _layers(value: Any) -> tuple[int, ...]:
    """The sizes of the hidden layers, from a list or from text such as "128,128"."""
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    sizes = [str(part).strip() for part in parts]
    in_range = all(size.isdecimal() and len(size) < 5 and 1 <= int(size) <= 4096 for size in sizes)
    require(
        in_range and 1 <= len(sizes) <= 10,
        f"--layers takes up to 10 sizes from 1 to 4,096, such as 128,128, not {value!r}.",
    )
    return tuple(map(int, sizes))
