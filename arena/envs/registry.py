"""Environments by name and settings."""

import math
import re
from functools import cache
from typing import Any, get_args, get_type_hints

from arena.core.errors import ArenaError, require, unknown
from arena.envs.base import Environment
from arena.envs.cup_pong import CupPong
from arena.envs.grid_world import GridWorld
from arena.envs.tic_tac_toe import TicTacToe

DEFAULT = TicTacToe.name
BUILT_IN: dict[str, type[Environment]] = {rules.name: rules for rules in (TicTacToe, GridWorld, CupPong)}
GYMNASIUM = "gymnasium"
MAX_SPEC = 20_000
_made: dict[str, Environment] = {}


@cache
def make(spec: str) -> Environment:
    """The environment for `NAME` or `NAME:KEY=VALUE,...`. Specs that mean the same give the same object."""
    require(len(spec) <= MAX_SPEC, f"An environment's settings take up to {MAX_SPEC:,} characters. Shorten them.")
    name, _, rest = spec.strip().partition(":")
    if name == GYMNASIUM:
        from arena.envs.gym import adapt

        task, _, rest = (
            rest.replace(":", ",", 1).partition(",") if re.match(r"[^,:]+:\w+=", rest) else rest.partition(",")
        )
        env = adapt(task, {key: _literal(text) for key, text in _pairs(rest).items()})
    elif name in BUILT_IN:
        env = BUILT_IN[name](**{key: _typed(name, key, text) for key, text in _pairs(rest).items()})
    else:
        raise unknown("environment", name, [*BUILT_IN, GYMNASIUM], "`arena envs` lists them.")
    return _made.setdefault(env.spec, env)


def _pairs(text: str) -> dict[str, str]:
    parts = [part.partition("=") for part in re.split(r",(?=\s*\w+\s*=)", text) if part.strip()]
    pairs = {key.strip(): value.strip() for key, equals, value in parts if equals}
    require(len(pairs) == len(parts), f"Write each setting once, as KEY=VALUE, not as {text[:60]!r}.")
    return pairs


def _typed(name: str, key: str, text: str) -> Any:
    """A setting has the type of the constructor's parameter."""
    types = {key: (*get_args(hint), hint)[0] for key, hint in get_type_hints(BUILT_IN[name].__init__).items()}
    if key not in types.keys() - {"return"}:
        raise unknown(f"{name} setting", key, types.keys() - {"return"}, "`arena envs` lists the settings.")
    try:
        return types[key](text)
    except ValueError:
        raise ArenaError(f"The {key} must be a {'whole ' * (types[key] is int)}number, not {text[:60]!r}.") from None


def _literal(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if re.fullmatch(r"-?\d{1,18}", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?\d*\.\d+(e-?\d+)?", text) and math.isfinite(float(text)) else text
