"""The docs' `console`, `python` and `sql` examples run as written, page by page."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from arena.cli.main import cli as main

from support import sql

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "policies" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_resolve(page, cli, db, tmp_path):
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    names = {}
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
        if language == "console":
            for line in re.findall(r"^\$ arena (.*?)(?: > .*)?$", text.replace("\\\n", ""), re.MULTILINE):
                cli(*shlex.split(line, comments=True), typed="")
        elif language == "python":
            exec(text, names)
        elif language == "sql":
            cli("run", "random", "naive", "--games", 100)
            assert sql(db, text)
    for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
        assert (page.parent / link).exists()


def test_every_command_is_in_the_docs():
    text = "".join(page.read_text() for page in PAGES)
    assert [name for name in main.list_commands(None) if f"arena {name}" not in text] == []
