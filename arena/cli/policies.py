"""Commands that add, list and export policies."""

from typing import Any

import click

from arena.cli.common import connect, env_option, format_option, given, label_options, note, overwrite_option
from arena.cli.formats import show
from arena.core.table import Table


@click.command()
@click.argument("name")
@click.argument("file", type=click.Path())
@env_option
@label_options
@click.option("--marks", help="What stands for each cell: empty=0,own=1,other=-1 or empty=-,first=x,second=o.")
@click.option("--seats", metavar="first|second|both", help="The seats that it was trained for.")
@click.option("--ties", metavar="random|first|last", help="Its choice among equal values.")
@click.option("--activation", help="What follows each hidden layer, such as relu.")
def register(**settings: Any) -> None:
    """Import, check and store a policy.

    Example: arena register mine q_table.csv
    """
    connect().register(**given(settings))


@click.command()
@click.argument("name", required=False)
@click.option("--retired", is_flag=True, help="List retired policies too.")
@format_option
def policies(name: str | None, retired: bool, form: str) -> None:
    """List the policies, or one policy's versions.

    The baselines random, naive and perfect need no registering and are not listed.

    Example: arena policies demo-table
    """
    show(connect().policies(name, retired=retired), form, _draw_policies)


def _draw_policies(table: Table) -> None:
    from arena.cli.terminal import entrant, grid

    if not table.rows:
        note("No policies are registered yet. Add one with `arena register` or `arena train`.")
        return
    rows = [
        [
            entrant(row, "name") + " (retired)" * row["retired"],
            row["env"] or "any",
            row["kind"],
            row["seats"],
            row["hash"][:8],
            row["tags"],
            row["description"] or row["origin"],
        ]
        for row in table.records()
    ]
    grid(["policy", "environment", "kind", "seats", "hash", "tags", "about"], rows)


@click.command()
@click.argument("policy")
@click.argument("file", type=click.Path())
@overwrite_option
def export(policy: str, file: str, overwrite: bool) -> None:
    """Write a policy to a file.

    The file registers again to the same hash, with no options.

    Example: arena export demo-network network.npz
    """
    note(f"Wrote {connect().export(policy, file, overwrite=overwrite)} to {file}.")
