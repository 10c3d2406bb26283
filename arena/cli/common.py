"""Options that several commands take, and the connection that they all use."""

import shlex
import sys
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from arena.core.messages import for_terminal

if TYPE_CHECKING:
    from rich.progress import Progress

    from arena.api.faces import Rows

Command = TypeVar("Command", bound=Callable[..., Any])

format_option = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv", "markdown"]),
    default="table",
    help="How to print it.",
)
env_option = click.option(
    "--env", help="The environment.  [default: the policies' own, else tic-tac-toe]"
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the file if it exists.")
plot_option = click.option(
    "--plot", metavar="FILE", type=click.Path(), help="Also draw it to a .png or .svg file."
)
openings_option = click.option(
    "--openings",
    metavar="N|FILE",
    help="Start from random positions N moves deep, or a file's lines.",
)
replay_option = click.option(
    "--replay-timeouts",
    is_flag=True,
    help="Play again each match in which an agent ran out of time or memory.",
)
tournament_argument = click.argument("tournament", required=False)
panel_option = click.option(
    "--against", metavar="PANEL...", multiple=True, help="The panel.  [default: the baselines]"
)


class WithPanel(click.Command):
    """A command whose --against takes all the words up to the next option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for word in args:
            continues = spread[-2:-1] == ["--against"] or "".join(spread[-1:]).startswith(
                "--against="
            )
            spread += ["--against", word] if continues and not word.startswith("-") else [word]
        return super().parse_args(ctx, spread)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


executor_options = options(
    click.option(
        "--workers",
        type=int,
        help="Play in this many processes.  [default: what the job gains from]",
    ),
    click.option(
        "--scheduler",
        metavar="ADDRESS",
        help="Play on this Dask cluster, such as tcp://127.0.0.1:8786.",
    ),
    click.option("--device", help="Run networks in torch on this device, such as cuda."),
)


def playing_options(games: int = 10_000) -> Callable[[Command], Command]:
    """Those of every command that may play games."""
    return options(
        env_option,
        click.option("--games", default=games, show_default=True, help="Games in each seating."),
        click.option(
            "--seed", default=0, show_default=True, help="The same seed gives the same games."
        ),
        executor_options,
    )


label_options = options(
    click.option("--description", default="", help="A line about this version."),
    click.option("--tag", "tags", multiple=True, help="A tag for this version. May be repeated."),
)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The options that were set."""
    return {name: value for name, value in values.items() if value is not None}


def again() -> str:
    """How to begin a command on the same database, with no password in it."""
    from arena.store.location import shown

    db = click.get_current_context().find_root().params["db"]
    return shlex.join(["arena", *(["--db", shown(db)] if db else [])])


def note(text: str) -> None:
    _BAR.stop()
    click.echo(for_terminal(text), err=True)


def connect() -> "Rows":
    from arena.api.faces import Rows

    context = click.get_current_context()
    context.call_on_close(_BAR.stop)
    return context.with_resource(
        Rows(context.find_root().params["db"], create=False, progress=_BAR.show, note=note)
    )


class _Bar:
    """A progress bar that appears on a terminal once a task has run for half a second."""

    def __init__(self) -> None:
        self._task, self._began = "", 0.0
        self._bar: Progress | None = None

    def show(self, task: str, done: int, total: int) -> None:
        if task != self._task or done == total:
            self.stop()
            self._task, self._began = task, time.monotonic()
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        elif time.monotonic() - self._began > 0.5 and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            self._bar = Progress(
                console=Console(stderr=True), transient=True, redirect_stdout=False
            )
            self._bar.add_task(task, total=total, completed=done)
            self._bar.start()

    def stop(self) -> None:
        if self._bar:
            self._bar.stop()
        self._task, self._bar = "", None


_BAR = _Bar()
