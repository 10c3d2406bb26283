"""Filling the templates. Everything is escaped, so users' text stays text."""

import base64
import hashlib
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from arena.core.table import ResultTable
from arena.envs.base import SEATS
from arena.envs.registry import make
from arena.reports import matches, wording
from arena.reports.standings import standings

STATIC = Path(__file__).parent / "static"


def page(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)


def _link(path: str, /, **query: object) -> str:
    return f"#/{path}?{urlencode({name: value for name, value in query.items() if value is not None}, doseq=True)}"


def _plot(table: ResultTable, kind: str) -> str:
    from arena.reports import plots

    return "data:image/png;base64," + base64.b64encode(plots.drawn(kind, table, "png")).decode()


def _static(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _fingerprint(text: str) -> str:
    """What a Content-Security-Policy knows an inline script or style by."""
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
_TEMPLATES.globals.update(link=_link, static=_static, make=make, standings=standings, SEATS=SEATS)
_TEMPLATES.globals.update(interval=wording.interval, mean=wording.mean)
_TEMPLATES.tests["repeated"] = matches.repeats
_TEMPLATES.filters.update(
    {
        name: getattr(wording, name)
        for name in ("entrant", "percent", "number", "shares", "result", "moves")
    },
    outcomes=matches.outcome_shares,
    repeats=matches.repeats,
    rows=lambda table: list(table.records()),
    thousands="{:,}".format,
    plot=_plot,
    fingerprint=_fingerprint,
)
