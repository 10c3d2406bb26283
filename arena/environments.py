"""What an environment of your own is built from. docs/your-environment.md shows how."""

from arena.core.luck import Luck
from arena.envs.base import Environment, Listable, Outcomes, Step
from arena.envs.contract import check_environment
from arena.envs.registry import register_environment

__all__ = [
    "Environment",
    "Listable",
    "Luck",
    "Outcomes",
    "Step",
    "check_environment",
    "register_environment",
]
