import json

import pytest
from click.testing import CliRunner
from hypothesis import settings

from arena import Arena
from arena.cli.main import cli as main

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ARENA_DB", raising=False)
    monkeypatch.setenv("COLUMNS", "80")


@pytest.fixture
def db(tmp_path):
    return tmp_path / "arena.db"


@pytest.fixture
def api(db):
    with Arena(db) as arena:
        yield arena


class Cli:
    """Runs commands in the test's folder. An unexpected exception fails the test."""

    def run(self, *arguments, typed=None):
        return CliRunner().invoke(main, list(map(str, arguments)), input=typed, catch_exceptions=False)

    def __call__(self, *arguments, typed=None):
        done = self.run(*arguments, typed=typed)
        assert done.exit_code == 0, done.output
        return done

    def json(self, *arguments):
        return json.loads(self(*arguments, "--format", "json").stdout)

    def error(self, *arguments):
        done = self.run(*arguments)
        assert done.exit_code != 0
        assert done.stdout == ""
        return done.stderr


@pytest.fixture
def cli():
    return Cli()
