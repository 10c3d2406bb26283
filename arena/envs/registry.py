"""Environments by name."""

from collections.abc import Callable
from functools import cache

from arena.core.errors import require, unknown
from arena.envs.base import Environment
from arena.envs.tic_tac_toe import TicTacToe

DEFAULT = TicTacToe.name
_MAKERS: dict[str, Callable[[], Environment]] = {TicTacToe.name: TicTacToe}


@cache
def make(spec: str) -> Environment:
    """The environment that `spec` names, as `NAME` or `NAME:KEY=VALUE,...`."""
    name, _, settings = spec.partition(":")
    if name not in _MAKERS:
        raise unknown("environment", name, _MAKERS, f"Choose from {', '.join(_MAKERS)}.")
    require(not settings, f"{name} has no settings. Name it alone.")
    return _MAKERS[name]()
