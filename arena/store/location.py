"""Where a database is, and how to name it without giving away a password."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from arena.core.errors import DatabaseError

_MALFORMED = (
    "That database URL is malformed. Give a path, or postgresql://USER:PASSWORD@HOST/NAME with any @ in the password "
    "written as %40."
)


def default_location() -> str:
    return os.environ.get("ARENA_DB") or "arena.db"


def locate(location: str) -> Path | URL:
    if re.search(r"://|^postgres\w*:|password\s*=|^\w\w+:.*@", location, re.IGNORECASE):
        try:
            url = make_url(location)
        except (ArgumentError, ValueError):
            raise DatabaseError(_MALFORMED) from None
        if url.get_backend_name() in ("postgresql", "postgres"):
            if location.count("@") > 1 or re.search(r"password=.*@", location):
                raise DatabaseError(_MALFORMED)
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() != "sqlite":
            raise DatabaseError(
                f"arena stores in SQLite or PostgreSQL, not {url.get_backend_name()}. Change --db."
            )
        location = url.database or ""
    if location in ("", ":memory:"):
        raise DatabaseError(
            "The database must be a file, so that nothing is lost. Give a path to --db."
        )
    return Path(location).expanduser()


def shown(location: str) -> str:
    if isinstance(locate(location), Path):
        return location
    return (
        make_url(location)
        .difference_update_query(["password", "sslpassword"])
        .render_as_string(hide_password=True)
    )
