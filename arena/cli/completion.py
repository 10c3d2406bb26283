"""Shell completion of the names that a database holds."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from arena.core.errors import ArenaError

_LISTS = {  # the listing that holds the names for each parameter
    "policy": "policies",
    "policies": "policies",
    "opponent": "policies",
    "against": "policies",
    "players": "policies",
    "groups": "policies",
    "start_from": "policies",
    "tournament": "tournaments",
    "env": "envs",
}


def completing(command: click.Command) -> click.Command:
    """Give completion to the command's parameters that take a policy, tournament or environment."""
    for parameter in command.params:
        if parameter.name in _LISTS:
            parameter.type = _Name()
    return command


class _Name(click.types.StringParamType):
    """Text that completes to a name from the database."""

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        from arena.api.faces import Rows
        from arena.policy.baselines import BASELINES

        listing = _LISTS[str(param.name)]
        names = list(BASELINES) if listing == "policies" else []
        with suppress(ArenaError), Rows(ctx.find_root().params["db"], create=False) as api:
            names += [
                row["env" if listing == "envs" else "name"]
                for row in getattr(api, listing)().records()
            ]
        matches = [name for name in names if name and name.startswith(incomplete)]
        return [CompletionItem(name) for name in sorted(matches)]
