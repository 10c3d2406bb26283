"""Write commands.md from the commands' own help. A test fails when it is out of date."""

from pathlib import Path

import click

from arena.cli.main import cli

PAGE = Path(__file__).with_name("commands.md")
INTRO = """# Commands

`arena [--db PATH_OR_URL] COMMAND`. The database is `$ARENA_DB`, else `./arena.db`. \
Results go to stdout, and notes to
stderr. This page is written by `docs/reference.py` from each command's `--help`.

For tab completion of commands, options, policies and tournaments, \
add the line for your shell to its start-up file:

```sh
eval "$(_ARENA_COMPLETE=bash_source arena)"    # ~/.bashrc
eval "$(_ARENA_COMPLETE=zsh_source arena)"     # ~/.zshrc
_ARENA_COMPLETE=fish_source arena | source     # ~/.config/fish/config.fish
```
"""


def cell(text):
    """`text` on one line, fit for a Markdown table."""
    return " ".join(text.split()).replace("|", "\\|")


def command_row(context):
    """A command's usage, summary and example."""
    command = context.command
    arguments = command.collect_usage_pieces(context)[1:]
    usage = " ".join(["arena", context.info_name, *arguments])
    example = command.help.partition("Example:")[2]
    return f"| `{cell(usage)}` | {command.get_short_help_str(200)} | `{cell(example)}` |"


def option_rows(contexts):
    """Each distinct option, with the commands that have it."""
    commands_of = {}
    for context in contexts:
        for parameter in context.command.params:
            if isinstance(parameter, click.Option):
                record = parameter.get_help_record(context)
                commands_of.setdefault(record, []).append(context.info_name)
    return sorted(
        f"| `{cell(flag)}` | {cell(text)} | {', '.join(names)} |"
        for (flag, text), names in commands_of.items()
    )


def page():
    """The text of commands.md."""
    root = click.Context(cli, info_name="arena")
    contexts = [
        click.Context(cli.get_command(root, name), root, name) for name in cli.list_commands(root)
    ]
    lines = [
        INTRO,
        "| Command | Does | Example |",
        "| --- | --- | --- |",
        *map(command_row, contexts),
        "\n## Options\n",
        "| Option | Meaning | Of |",
        "| --- | --- | --- |",
        *option_rows(contexts),
    ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
