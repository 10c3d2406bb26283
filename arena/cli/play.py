"""Playing and watching single games."""

from itertools import count
from typing import TYPE_CHECKING

import click

from arena.cli.common import connect, env_option
from arena.core.errors import ArenaError

if TYPE_CHECKING:
    from arena.api.faces import Rows
    from arena.play.single import SingleGame


@click.command()
@click.argument("players", metavar="FIRST [SECOND]", nargs=-1, required=True)
@env_option
@click.option("--hints", is_flag=True, help="Show the hint before each of your moves.")
@click.option("--seed", type=int, help="The same seed gives the same game.  [default: a new one each time]")
def play(players: tuple[str, ...], env: str | None, hints: bool, seed: int | None) -> None:
    """Watch a game, or take a seat as human.

    At your turn, type a move, h for a hint, or q to quit. A hint shows your opponent's values, or perfect play's if
    it does not play your seat. These games are not stored.

    Example: arena play human demo-table
    """
    api = connect()
    game = api.play(players, env=env, seed=seed)
    try:
        for number in count(1):
            _one_game(api, game, players, hints)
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


def _one_game(api: "Rows", game: "SingleGame", players: tuple[str, ...], hints: bool) -> None:
    from arena.envs.base import Ending

    env = game.env
    names = (
        [f"{player} ({mark})" for player, mark in zip(players, env.seat_labels, strict=True)]
        if env.seats > 1
        else players
    )
    click.echo(f"\n{' v '.join(names)}")
    while game.ending == Ending.RUNNING:
        seat = game.seat
        if game.policies[seat] is None:
            _ask(api, game, players[-1 - seat], hints)
        elif (action := game.move()) == env.no_move:
            click.echo(f"\n{names[seat]} forfeits ({game.cause}).")
        else:
            click.echo(f"\n{names[seat]} plays {env.labels[action]}.")
        if all(game.policies) or game.ending != Ending.RUNNING:
            click.echo("\n".join(["", *env.picture(game.states)][all(game.policies) :]))
    lead = game.returns[0] - game.returns[-1]
    if env.seats == 1:
        click.echo(
            f"\n{game.ending.name.capitalize()} after {len(game.actions)} steps, with a return of {game.returns[0]:g}."
        )
    else:
        click.echo("\nA draw." if lead == 0 else f"\n{names[int(lead < 0)]} wins.")


def _ask(api: "Rows", game: "SingleGame", adviser: str, hints: bool) -> None:
    from arena.cli.findings import draw_position
    from arena.cli.terminal import side_by_side

    env = game.env
    key = [[env.labels[cell] if isinstance(cell, int) else " " for cell in row] for row in env.diagram(game.states)]
    size = max(len(cell) for row in key for cell in row)
    click.echo()
    side_by_side(
        ["\n".join(env.picture(game.states)), "\n".join(" ".join(c.rjust(size) for c in row) for row in key)], gap=5
    )
    if hints:
        draw_position(api.hint(game, adviser))
    while True:
        mark = f" as {env.seat_labels[game.seat]}" * (env.seats > 1)
        answer = click.prompt(f"Your {env.action_noun}{mark} (h for a hint, q to quit)").strip().lower()
        if answer in ("q", "quit"):
            raise click.Abort
        if answer in ("h", "hint", "?"):
            draw_position(api.hint(game, adviser))
            continue
        try:
            game.move(answer)
            return
        except ArenaError as error:
            click.echo(str(error))
