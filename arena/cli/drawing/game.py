"""One game, move by move, with questions for whoever has a seat."""

import click

from arena.api.faces import Rows
from arena.core.errors import ArenaError
from arena.envs.base import Ending
from arena.play.single import SingleGame


def play_out(api: Rows, game: SingleGame, players: tuple[str, ...], hints: bool) -> None:
    env, watched = game.env, all(game.policies)
    names = [
        f"{name} ({env.seat_labels[seat]})" if env.seats > 1 else name
        for seat, name in enumerate(players)
    ]
    click.echo(f"\n{' v '.join(names)}")
    while game.ending == Ending.RUNNING:
        seat = game.seat
        if game.policies[seat] is None:
            _ask(api, game, players[-1 - seat], hints)
        elif (action := game.move()) == env.no_move:
            click.echo(f"\n{names[seat]} forfeits ({game.cause}).")
        else:
            click.echo(f"\n{names[seat]} plays {env.labels[action]}.")
        if watched:
            click.echo("\n".join(env.picture(game.states)))
    if not watched:
        click.echo("\n".join(["", *env.picture(game.states)]))
    lead = game.returns[0] - game.returns[-1]
    if env.seats == 1:
        ending = game.ending.name.capitalize()
        click.echo(
            f"\n{ending} after {len(game.actions)} steps, with a return of {game.returns[0]:g}."
        )
    else:
        click.echo("\nA draw." if lead == 0 else f"\n{names[int(lead < 0)]} wins.")


def _ask(api: Rows, game: SingleGame, adviser: str, hints: bool) -> None:
    from arena.cli.drawing import position, terminal  # a game that is only watched needs no rich

    env = game.env
    key = [
        [env.labels[cell] if isinstance(cell, int) else " " for cell in row]
        for row in env.diagram(game.states)
    ]
    size = max(len(cell) for row in key for cell in row)
    labels = "\n".join(" ".join(cell.rjust(size) for cell in row) for row in key)
    click.echo()
    terminal.side_by_side(["\n".join(env.picture(game.states)), labels], gap=5)
    if hints:
        position.draw(api.hint(game, adviser))
    while True:
        mark = f" as {env.seat_labels[game.seat]}" * (env.seats > 1)
        answer = (
            click.prompt(f"Your {env.action_noun}{mark} (h for a hint, q to quit)").strip().lower()
        )
        if answer in ("q", "quit"):
            raise click.Abort
        if answer in ("h", "hint", "?"):
            position.draw(api.hint(game, adviser))
            continue
        try:
            game.move(answer)
            return
        except ArenaError as error:
            click.echo(str(error))
