"""The docs' `console`, `python` and `sql` examples run as written, page by page."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

from arena import Arena

from support import sql

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "policies" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_resolve(page, cli, db, tmp_path):
    shutil.copytree(ROOT / "policies", tmp_path / "policies")
    names = {}
    for language, text in re.findall(
        r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    ):
        if language == "console":
            for line in re.findall(
                r"^\$ arena (.*?)(?: > .*)?$", text.replace("\\\n", ""), re.MULTILINE
            ):
                cli(*shlex.split(line, comments=True), typed="")
        elif language == "python":
            exec(text, names)
        elif language == "sql":
            cli("run", "random", "naive", "--games", 100)
            assert sql(db, text)
    for link in re.findall(r"\]\(([^):#]+)[)#]", page.read_text()):
        assert (page.parent / link).exists()


def test_the_reference_is_current_and_has_every_call():
    reference = runpy.run_path(ROOT / "docs" / "reference.py")
    assert reference["PAGE"].read_text() == reference["page"](), "Run docs/reference.py."
    calls = (ROOT / "docs" / "python.md").read_text()
    assert [
        name for name in dir(Arena) if not name.startswith("_") and f"`{name}`" not in calls
    ] == []
