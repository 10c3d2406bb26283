import re
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from click.testing import CliRunner

import arena.cli
from arena.cli.main import cli as main

from support import command, sql


def test_demo_stores_160000_games_and_twice_changes_nothing(cli, db):
    first = cli("demo")
    assert "arena replay" in first.stderr
    assert max(map(len, first.stdout.splitlines())) <= 80
    assert cli("demo").stdout == first.stdout
    assert sql(db, "SELECT count(*) FROM games") == [(160_000,)]
    assert [(row["name"], row["version"]) for row in cli.json("policies")] == [
        ("demo-network", 1),
        ("demo-table", 1),
    ]
    assert len(cli.json("history")) == 16


def test_the_matrix_says_whose_wins_it_shows(cli):
    cli("run", "random", "naive")
    lines = cli("matrix", "--exact").stdout.splitlines()
    assert "Rows move first (X), columns second (O)" in lines[1]
    assert "the row wins/draws/loses" in lines[1]
    assert lines[3].split()[-2:] == ["random", "naive"]
    assert lines[5].split() == ["random", "58.5/12.7/28.8", "32.6/9.1/58.3"]
    assert lines[6].split() == ["naive", "84.4/6.9/8.7", "50.0/22.2/27.8"]
    assert lines[-2].split()[:2] == ["1", "naive"]
    assert lines[-2].split()[2] == "84.4/6.9/8.7"


def test_standings_follow_from_the_matrix(api):
    rows = api.run(["random", "naive"], games=100).set_index(["first", "second"])
    first, second = rows.loc["naive", "random"], rows.loc["random", "naive"]
    top = api.standings().iloc[0]
    assert (top.policy, top.first_win, top.second_win) == (
        "naive",
        first.first_wins / 100,
        second.second_wins / 100,
    )
    assert top.score == pytest.approx(
        (first.first_wins + second.second_wins + (first.draws + second.draws) / 2) / 200
    )


def test_thirty_entrants_fit_eighty_columns(cli, api):
    names = [f"a-student-with-a-long-name-{number}" for number in range(30)]
    for number, name in enumerate(names):
        api.register(name, lambda board, legal, number=number: legal[number % len(legal)])
    lines = cli("run", *names, "--games", 10).stdout.splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.count("/") for line in lines if "*" in line) == 2 * 900


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run radnom", "Did you mean 'random'?"),
        ("run random@2", "no version '2'"),
        ("run random --env tictactoe", "Did you mean 'tic-tac-toe'?"),
        ("run random --games 0", "from 1 to"),
        ("run random --seed -1", "The seed must be"),
        ("run random --seed 9223372036854775808", "The seed must be"),
        ("run random --workers 0", "workers"),
        ("run random --name 12", "tournament's number"),
        ("matrix frist", "Did you mean 'first'?"),
        ("matrix 99999999999999999999999", "no tournament"),
        ("history --policy naiv", "Did you mean 'naive'?"),
        ("history --since yesterday", "not a date"),
        ("games --result win", "--policy"),
        ("games --opening 0 --format json", "no cell '0'"),
        ("games --limit -1", "limit"),
        ("replay --number 10", "No stored game"),
        ("register mine nothing.csv", "nothing.csv"),
        ("register random nothing.csv", "reserved"),
        ("train q-table a@b", "'@'"),
        ("train q-table a --episodes 0", "episodes"),
        ("export random out.npz", "built in"),
        ("matirx", "Did you mean 'matrix'?"),
    ],
)
def test_bad_input_gets_a_clear_error_and_stores_nothing(cli, db, arguments, message):
    cli("run", "random", "--games", 10, "--name", "first")
    before = db.read_bytes()
    assert message in cli.error(*arguments.split())
    assert db.read_bytes() == before


@pytest.mark.parametrize("name", main.list_commands(None))
def test_help_has_an_example(cli, name):
    assert f"arena {name}" in cli(name, "--help").stdout.partition("Example")[2]


def test_every_drawing_that_a_command_names_exists():
    source = "".join(file.read_text() for file in Path(arena.cli.__file__).parent.glob("*.py"))
    drawings = set(re.findall(r'"(\w+:\w+)"[,)]', source))
    assert len(drawings) > 20
    assert all(callable(resolve_name(f"arena.cli.drawing.{name}")) for name in drawings)


def test_a_tournament_loads_no_heavy_library(db):
    arguments = command(db, "run", "random", "perfect", "--games", 10)[1:]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded
    assert not loaded & {"torch", "pandas", "alembic", "scipy", "matplotlib"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ra", ["ratings"]),
        ("run --sch", ["--scheduler"]),
        ("run le", ["learner"]),
        ("matrix c", ["cup"]),
        ("run x --env c", ["connect-four", "cup-pong"]),
    ],
)
def test_completion(cli, monkeypatch, typed, offered):
    cli("train", "q-table", "learner", "--episodes", 1)
    cli("run", "learner", "--games", 1, "--name", "cup")
    environment = {
        "_ARENA_COMPLETE": "bash_complete",
        "COMP_WORDS": f"arena {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    done = CliRunner().invoke(main, prog_name="arena", env=environment)
    assert [line.removeprefix("plain,") for line in done.stdout.split()] == offered
