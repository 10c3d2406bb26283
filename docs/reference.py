"""Write commands.md from the commands' own help. A test fails when it is out of date."""

from pathlib import Path

import click

from arena.cli.main import cli

PAGE = Path(__file__).with_name("commands.md")
INTRO = """# Commands

`arena [--db PATH_OR_URL] COMMAND`. The database is `$ARENA_DB`, else `./arena.db`. Results go to stdout, and notes to
stderr. This page is written by `docs/reference.py` from each command's `--help`.

For tab completion of commands, options, policies and tournaments, add the line for your shell to its start-up file:

```sh
eval "$(_ARENA_COMPLETE=bash_source arena)"    # ~/.bashrc
eval "$(_ARENA_COMPLETE=zsh_source arena)"     # ~/.zshrc
_ARENA_COMPLETE=fish_source arena | source     # ~/.config/fish/config.fish
```
"""


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def page():
    root, commands, options = click.Context(cli, info_name="arena"), [], {}
    for name in cli.list_commands(root):
        context = click.Context(command := cli.get_command(root, name), root, name)
        records = [
            one.get_help_record(context) for one in command.params if isinstance(one, click.Option)
        ]
        for record in records:
            options.setdefault(record, []).append(name)
        usage = " ".join(["arena", name, *command.collect_usage_pieces(context)[1:]])
        example = command.help.partition("Example:")[2]
        commands.append(
            f"| `{cell(usage)}` | {command.get_short_help_str(200)} | `{cell(example)}` |"
        )
    rows = [
        f"| `{cell(flag)}` | {cell(text)} | {', '.join(names)} |"
        for (flag, text), names in options.items()
    ]
    rule = "| --- | --- | --- |"
    parts = [
        INTRO,
        "| Command | Does | Example |",
        rule,
        *commands,
        "\n## Options\n",
        "| Option | Meaning | Of |",
        rule,
    ]
    return "\n".join([*parts, *sorted(rows), ""])


if __name__ == "__main__":
    PAGE.write_text(page())
