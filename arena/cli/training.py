"""Commands that train policies."""

from typing import Any

import click

from arena.cli.common import connect, env_option, given, label_options


@click.command()
@click.argument("kind", type=click.Choice(["q-table", "network"]))
@click.argument("name")
@env_option
@click.option("--episodes", type=int, help="Games to learn from.  [default: 50,000 for a table, 500 for a network]")
@click.option("--seed", type=int, help="The same seed gives the same policy.  [default: 0]")
@label_options
def train(**settings: Any) -> None:
    """Train a policy and register it.

    Example: arena train q-table mine --episodes 10000
    """
    connect().train(**given(settings))
