"""Commands that train policies and show how training went."""

from contextlib import ExitStack
from typing import Any

import click

from arena import api
from arena.cli.common import (
    connect,
    env_option,
    format_option,
    label_options,
    options,
    plot_option,
)
from arena.cli.formats import show

_settings = options(
    click.option(
        "--episodes",
        type=int,
        help="Games to learn from.  [tic-tac-toe: 50,000, or 500 for a network]",
    ),
    click.option("--seed", type=int, help="The same seed gives the same policy.  [default: 0]"),
    click.option("--opponent", metavar="POLICY", help="Whom it plays.  [default: self]"),
    click.option(
        "--learning-rate",
        type=float,
        help="Learn by textbook Q-learning at this rate, or set DQN's.",
    ),
    click.option("--discount", type=float, help="What a reward one move later is worth."),
    click.option(
        "--epsilon",
        type=float,
        help="The share of moves that explore. Constant unless it has a decay.",
    ),
    click.option("--epsilon-decay", type=float, help="Epsilon falls as exp(-decay * episode)."),
    click.option("--epsilon-floor", type=float, help="What epsilon falls to.  [default: 0.05]"),
    click.option("--explore", metavar="random|least-tried", help="Which move it explores with."),
    click.option("--win", type=float, help="The reward for a win.  [default: 1]"),
    click.option("--tie", type=float, help="The reward for a draw.  [default: 0]"),
    click.option("--loss", type=float, help="The reward for a loss.  [default: -1]"),
    click.option(
        "--symmetry/--no-symmetry",
        default=None,
        help="Turned and mirrored boards share their values.",
    ),
    click.option(
        "--after-move/--no-after-move",
        default=None,
        help="Moves that make the same board share a value.",
    ),
    click.option(
        "--backward",
        is_flag=True,
        default=None,
        help="Update after each game, from the last move back.",
    ),
    click.option(
        "--planning",
        type=int,
        metavar="N",
        help="Plan from counts at least every N episodes; 0 is off.",
    ),
    click.option(
        "--caution",
        type=float,
        help="In planning, the weight on the worst reply seen.  [default: 0.9]",
    ),
    click.option(
        "--start-from", metavar="POLICY", help="Continue Q-learning from a registered table."
    ),
    click.option(
        "--method", metavar="fit|dqn", help="How a network learns.  [default: fit for small boards]"
    ),
    click.option(
        "--layers", metavar="SIZES", help="A network's hidden layers.  [default: 128,128]"
    ),
    click.option("--dropout", type=float, help="A network's dropout.  [default: 0]"),
    click.option("--device", help="Where torch trains, such as cuda.  [default: cpu]"),
)


@click.command()
@click.argument("kind", type=click.Choice(["q-table", "network"]))
@click.argument("name")
@env_option
@_settings
@click.option(
    "--checkpoint-every", type=int, metavar="N", help="Also register a version every N episodes."
)
@click.option("--watch", is_flag=True, help="Show its values as it learns.")
@label_options
def train(
    kind: str,
    name: str,
    env: str | None,
    checkpoint_every: int | None,
    watch: bool,
    description: str,
    tags: tuple[str, ...],
    **settings: Any,
) -> None:
    """Train a policy and register it.

    By default a table counts what it sees and plans from the counts. --learning-rate gives textbook
    Q-learning.

    Example: arena train q-table mine --learning-rate 0.1 --epsilon 0.1 --opponent random
    """
    with ExitStack() as stack:
        frame = None
        if watch:
            from arena.cli.drawing.position import watching

            frame = stack.enter_context(watching())
        api.training.train(
            connect(),
            kind,
            name,
            settings,
            env=env,
            description=description,
            tags=tags,
            checkpoint_every=checkpoint_every,
            watch=frame,
        )


@click.command()
@click.argument("policy")
@click.option("--losses", is_flag=True, help="List a network's loss at each update instead.")
@plot_option
@format_option
def training(form: str, **settings: Any) -> None:
    """Show how a policy's training went.

    The table sums up each tenth of the run. Other formats have a row for each episode.

    Example: arena training mine --plot training.png
    """
    show(api.training.training(connect(), **settings), form, "training:training")


@click.command()
@click.argument("file", type=click.Path())
@click.option("--workers", type=int, help="How many to train at once.  [default: one a core]")
@format_option
def sweep(form: str, **settings: Any) -> None:
    """Train the configurations and seeds of a TOML file, and compare them.

    Example: arena sweep policies/q-learning-against-random.toml
    """
    show(api.training.sweep(connect(), **settings), form, "training:sweep")
