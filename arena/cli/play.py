"""Playing and watching single games."""

from itertools import count

import click

from arena.cli.common import connect, env_option
from arena.core.errors import ArenaError


@click.command()
@click.argument("players", metavar="FIRST [SECOND]", nargs=-1, required=True)
@env_option
@click.option("--hints", is_flag=True, help="Show the hint before each of your moves.")
@click.option(
    "--seed", type=int, help="The same seed gives the same game.  [default: a new one each time]"
)
def play(players: tuple[str, ...], env: str | None, hints: bool, seed: int | None) -> None:
    """Watch a game, or take a seat as human.

    At your turn, type a move, h for a hint, or q to quit. A hint shows your opponent's values, or perfect play's if
    it does not play your seat. These games are not stored.

    Example: arena play human demo-table
    """
    from arena.cli.drawing.game import play_out

    api = connect()
    game = api.play(players, env=env, seed=seed)
    try:
        for number in count(1):
            play_out(api, game, players, hints)
            if all(game.policies):
                return
            following, question = None if seed is None else (seed + number) % 2**63, "Rematch"
            try:
                game, players = api.play(players[::-1], env=env, seed=following), players[::-1]
                question += " with seats swapped" * (len(players) > 1)
            except ArenaError:  # a policy with one seat keeps it
                game = api.play(players, env=env, seed=following)
            if not click.confirm(f"{question}?"):
                return
    except (click.Abort, KeyboardInterrupt):
        click.echo("\nGoodbye.")
