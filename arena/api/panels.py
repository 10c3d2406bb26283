"""Choosing the panel that policies are judged against."""

from collections.abc import Sequence
from contextlib import suppress

from arena.api import names
from arena.api.workspace import Workspace
from arena.core.errors import ArenaError
from arena.envs.base import Environment
from arena.envs.tabular import tabular
from arena.evaluation.panel import Panel
from arena.policy.baselines import BASELINES
from arena.store.policies import Version

_LADDER = ("random", "naive", "minimax:depth=4", "mcts:simulations=200")


def panel_for(
    space: Workspace, candidates: Sequence[Version], against: names.Specs, env: str | None
) -> Panel:
    """The panel that `against` names, or else the usual one of the policies' environment."""
    members = space.roster().entrants(against)
    chosen = names.environment(env, [*candidates, *members])
    names.check_opponents(chosen, members)
    return Panel(chosen, members) if members else default_panel(space, chosen)


def default_panel(space: Workspace, env: Environment) -> Panel:
    """The baselines with exact results where there are any, and otherwise the ladder."""
    if env.seats > 1 and tabular(env):
        return Panel(env, space.roster().entrants(BASELINES))
    return ladder(space, env)


def ladder(space: Workspace, env: Environment) -> Panel:
    """The baselines that can be sampled in `env`, weakest first. A solo task has none."""
    members = []
    for version in space.roster().select(_LADDER if env.seats > 1 else ()):
        with suppress(ArenaError):
            space.policy(version, env)
            members.append(version)
    return Panel(env, members)
