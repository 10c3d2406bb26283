"""Playing and watching single games."""

from itertools import count

import click

from arena import api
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

    At your turn, type a move, h for a hint, or q to quit. A hint shows your opponent's values, or
    perfect play's if it does not play your seat. These games are not stored.

    Example: arena play human demo-table
    """
    from arena.cli.drawing.game import play_out

    space = connect()
    game = api.playing.play(space, players, env, seed)
    try:
        for number in count(1):
            play_out(space, game, players, hints)
            if all(game.policies):
                return
            next_seed = None if seed is None else (seed + number) % 2**63
            try:
                game = api.playing.play(space, players[::-1], env, next_seed)
                players = players[::-1]
                swapped = len(players) > 1
            except ArenaError:  # a policy with one seat keeps it
                game = api.playing.play(space, players, env, next_seed)
                swapped = False
            if not click.confirm("Rematch with seats swapped?" if swapped else "Rematch?"):
                return
    except (click.Abort, KeyboardInterrupt):
        click.echo("\nGoodbye.")
