"""Commands that train policies and show how training went."""

import time
from collections import Counter
from statistics import fmean
from typing import Any

import click

from arena.cli.common import connect, env_option, format_option, given, label_options, options, plot_option
from arena.cli.formats import show
from arena.core.table import Table

_settings = options(
    click.option("--episodes", type=int, help="Games to learn from.  [tic-tac-toe: 50,000, or 500 for a network]"),
    click.option("--seed", type=int, help="The same seed gives the same policy.  [default: 0]"),
    click.option("--opponent", metavar="POLICY", help="Whom it plays.  [default: self]"),
    click.option("--learning-rate", type=float, help="Learn by textbook Q-learning at this rate, or set DQN's."),
    click.option("--discount", type=float, help="What a reward one move later is worth."),
    click.option("--epsilon", type=float, help="The share of moves that explore. Constant unless it has a decay."),
    click.option("--epsilon-decay", type=float, help="Epsilon falls as exp(-decay * episode)."),
    click.option("--epsilon-floor", type=float, help="What epsilon falls to.  [default: 0.05]"),
    click.option("--explore", metavar="random|least-tried", help="Which move it explores with."),
    click.option("--win", type=float, help="The reward for a win.  [default: 1]"),
    click.option("--tie", type=float, help="The reward for a draw.  [default: 0]"),
    click.option("--loss", type=float, help="The reward for a loss.  [default: -1]"),
    click.option("--symmetry/--no-symmetry", default=None, help="Turned and mirrored boards share their values."),
    click.option("--after-move/--no-after-move", default=None, help="Moves that make the same board share a value."),
    click.option("--backward", is_flag=True, default=None, help="Update after each game, from the last move back."),
    click.option("--planning", type=int, metavar="N", help="Plan from counts at least every N episodes; 0 is off."),
    click.option("--caution", type=float, help="In planning, the weight on the worst reply seen.  [default: 0.9]"),
    click.option("--start-from", metavar="POLICY", help="Continue Q-learning from a registered table."),
    click.option("--method", metavar="fit|dqn", help="How a network learns.  [default: fit for small boards]"),
    click.option("--layers", metavar="SIZES", help="A network's hidden layers.  [default: 128,128]"),
    click.option("--dropout", type=float, help="A network's dropout.  [default: 0]"),
    click.option("--device", help="Where torch trains, such as cuda.  [default: cpu]"),
)


@click.command()
@click.argument("kind", type=click.Choice(["q-table", "network"]))
@click.argument("name")
@env_option
@_settings
@click.option("--checkpoint-every", type=int, metavar="N", help="Also register a version every N episodes.")
@click.option("--watch", is_flag=True, help="Show its values as it learns.")
@label_options
def train(watch: bool, **settings: Any) -> None:
    """Train a policy and register it.

    By default a table counts what it sees and plans from the counts. --learning-rate gives textbook Q-learning.

    Example: arena train q-table mine --learning-rate 0.1 --epsilon 0.1 --opponent random
    """
    if not watch:
        connect().train(**given(settings))
        return
    from rich.live import Live

    from arena.cli.findings import spatial
    from arena.cli.terminal import console

    with Live(console=console(), auto_refresh=False) as live:

        def frame(episodes: int, table: Table) -> None:
            live.update(spatial(table).append(f"\nafter {episodes:,} episodes\n"), refresh=True)
            time.sleep(0.12 * live.console.is_terminal)

        connect().train(**given(settings), watch=frame)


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
    show(connect().training(**settings), form, _draw_training)


def _draw_training(table: Table) -> None:
    from arena.cli.terminal import grid, say
    from arena.reports.wording import percent

    rows, results = list(table.rows), table.about.get("results", [])
    size = max(1, -(-len(rows) // 10))
    summary = []
    for part in (rows[start : start + size] for start in range(0, len(rows), size)):
        counts = Counter(row[2] for row in part) if results else Counter()
        shares = (
            [*(percent(counts[result] / len(part)) for result in results), f"{part[-1][-1]:.3f}"] if results else []
        )
        summary.append([f"{part[0][0]:,}-{part[-1][0]:,}", f"{fmean(row[1] for row in part):.4g}", *shares])
    say(f"Training of {table.about['policy']}", "bold")
    if results:
        say(" ".join(f"{name}={value}" for name, value in (table.about["settings"] or {}).items()), "dim")
    headers = (
        ["episodes", "mean reward", *(f"% {result}" for result in results), "epsilon"]
        if results
        else ["updates", "mean loss"]
    )
    grid(headers, summary, "r" * len(headers))


@click.command()
@click.argument("file", type=click.Path())
@click.option("--workers", type=int, help="How many to train at once.  [default: one a core]")
@format_option
def sweep(form: str, **settings: Any) -> None:
    """Train the configurations and seeds of a TOML file, and compare them.

    Example: arena sweep policies/q-learning-against-random.toml
    """
    show(connect().sweep(**settings), form, _draw_sweep)


_SWEEP_HEADS = {
    "training_wins": "% won in\ntraining",
    "first_win_vs_random": "% won v\nrandom,\nfirst",
    "second_win_vs_random": "% won v\nrandom,\nsecond",
    "cannot_lose": "% of seeds\nthat cannot\nlose",
    "exact_return": "exact\nreturn",
    "optimal_return": "best\npossible",
    "exact_steps": "exact\nsteps",
}


def _draw_sweep(table: Table) -> None:
    from arena.cli.terminal import grid
    from arena.reports.wording import number, percent

    heads = {name: head for name, head in _SWEEP_HEADS.items() if name in table.fields}
    rows = [
        [
            row["configuration"],
            str(row["seeds"]),
            f"{row['episodes']:,}",
            *((percent if "%" in head else number)(row[name]) for name, head in heads.items()),
        ]
        for row in table.records()
    ]
    grid(["configuration", "seeds", "episodes", *heads.values()], rows, "l" + "r" * (len(heads) + 2))
