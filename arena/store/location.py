"""Where a database is, and how to name it without giving away a password."""

import os
import re
from pathlib import Path

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from arena.core.errors import DatabaseError

_MALFORMED = (
    "That database URL is malformed. Give a path, or postgresql://USER:PASSWORD@HOST/NAME with "
    "any @ in the password written as %40."
)
# Also matches a mistyped URL, which as a path would be printed with its password.
_MEANT_AS_URL = re.compile(r"://|^postgres\w*:|password\s*=|^\w\w+:.*@", re.IGNORECASE)


def default_location() -> str:
    """The database to use when none is named."""
    return os.environ.get("ARENA_DB") or "arena.db"


def locate(location: str) -> Path | URL:
    """The SQLite file or the PostgreSQL database that a path or URL names."""
    if not _MEANT_AS_URL.search(location):
        return _file(location)
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise DatabaseError(_MALFORMED) from None
    backend = url.get_backend_name()
    if backend == "sqlite":
        return _file(url.database or "")
    if backend not in ("postgresql", "postgres"):
        raise DatabaseError(f"arena stores in SQLite or PostgreSQL, not {backend}. Change --db.")
    if location.count("@") > 1 or re.search(r"password=.*@", location):
        raise DatabaseError(_MALFORMED)
    return url.set(drivername="postgresql+psycopg")


def shown(location: str) -> str:
    """The location without any password, for messages."""
    if isinstance(locate(location), Path):
        return location
    url = make_url(location).difference_update_query(["password", "sslpassword"])
    return url.render_as_string(hide_password=True)


def _file(path: str) -> Path:
    if path in ("", ":memory:"):
        raise DatabaseError(
            "The database must be a file, so that nothing is lost. Give a path to --db."
        )
    return Path(path).expanduser()
