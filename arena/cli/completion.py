"""Shell completion of the names that a database holds."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from arena.core.errors import ArenaError

_POLICIES = ("policy", "policies", "opponent", "against", "players", "groups", "start_from")
_LISTS = {**dict.fromkeys(_POLICIES, "policies"), "tournament": "tournaments", "env": "envs"}


def completing(command: click.Command) -> click.Command:
    """A parameter's name says what it takes."""
    for parameter in command.params:
        if parameter.name in _LISTS:
            parameter.type = _Name()
    return command


class _Name(click.types.StringParamType):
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
        return [
            CompletionItem(name)
            for name in sorted(filter(None, names))
            if name.startswith(incomplete)
        ]
