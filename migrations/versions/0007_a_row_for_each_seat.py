"""Each seat of a match gets a row, with its own wins, returns and forfeits.

What the old columns lack is counted from the stored games: the extremes, the second seat's squared
returns, and whose forfeits they were.

A class also gets a row for its rules, when it is next enrolled. `leases` tells who is playing a
tournament.
"""

import json
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_PAGE = 2000
_ZERO_SUM = ("tic-tac-toe", "connect-four")  # elsewhere the second seat's exact return is unknown
_MATCHES = sa.text(
    "SELECT matches.*, env FROM matches JOIN tournaments ON tournaments.id = tournament_id "
    f"WHERE matches.id > :after ORDER BY matches.id LIMIT {_PAGE}"
)
_BLOCKS = sa.text(
    "SELECT * FROM blocks WHERE series = :series AND start >= :start AND start < :stop"
)
_STEPS = sa.text("UPDATE matches SET fewest_steps = :fewest, most_steps = :most WHERE id = :id")
_EXACT = ("exact_draws", "exact_steps", "exact_success", "optimal_return", "perfect_steps")
_MOVED = (
    *("first_id", "first_wins", "first_return", "first_return_squared", "exact_first_wins"),
    *("second_id", "second_wins", "second_return", "exact_second_wins"),
    *("exact_return", "forfeits"),
)


def upgrade() -> None:
    seats = op.create_table(
        "seats",
        sa.Column(
            "match_id",
            sa.Integer,
            sa.ForeignKey("matches.id", ondelete="CASCADE"),
            primary_key=True,
        ),
        sa.Column("seat", sa.Integer, primary_key=True),
        sa.Column(
            "policy_id", sa.Integer, sa.ForeignKey("policies.id"), nullable=False, index=True
        ),
        sa.Column("wins", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("returns", sa.Double, nullable=False, server_default="0"),
        sa.Column("returns_squared", sa.Double, nullable=False, server_default="0"),
        sa.Column("lowest_return", sa.Double),
        sa.Column("highest_return", sa.Double),
        sa.Column("forfeits", sa.Text),
        sa.Column("exact_wins", sa.Double),
        sa.Column("exact_return", sa.Double),
    )
    op.add_column("matches", sa.Column("fewest_steps", sa.Integer))
    op.add_column("matches", sa.Column("most_steps", sa.Integer))
    op.add_column(
        "matches", sa.Column("ended_early", sa.BigInteger, nullable=False, server_default="0")
    )
    _fill(seats)
    _drop_moved_columns()
    op.create_table(
        "classes",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("env", sa.Text),
        sa.Column("options", sa.JSON, nullable=False),
        sqlite_with_rowid=False,
    )
    op.add_column("submissions", sa.Column("code_digest", sa.Text))
    op.create_table(
        "leases",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column(
            "tournament_id",
            sa.Integer,
            sa.ForeignKey("tournaments.id", ondelete="CASCADE"),
            nullable=False,
        ),
        sa.Column("expires", sa.Double, nullable=False),
        sa.Column("stop_reason", sa.Text),
    )
    op.add_column("tournaments", sa.Column("rules_id", sa.Text))
    _add_checks()


def _add_checks() -> None:
    """Add the columns by which a changed row is told from an honest one."""
    for table, name in (
        ("tournaments", "scheduled_games"),
        ("matches", "expectation_count"),
        ("matches", "drops"),
    ):
        op.add_column(table, sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE tournaments SET scheduled_games = games")
    of_match = " + ".join(f"CASE WHEN {name} IS NULL THEN 0 ELSE 1 END" for name in _EXACT)
    of_seats = "SELECT count(exact_wins) + count(exact_return) FROM seats WHERE match_id = id"
    op.execute(f"UPDATE matches SET expectation_count = {of_match} + ({of_seats})")


def _fill(seats: sa.Table) -> None:
    connection = op.get_bind()

    @lru_cache(maxsize=_PAGE)
    def summary(series: str, games: int) -> _Summary:
        found = _Summary()
        for start in range(0, games, 100_000):
            wanted = {"series": series, "start": start, "stop": min(games, start + 100_000)}
            for block in connection.execute(_BLOCKS, wanted).all():
                # A damaged block must not keep the database shut. `arena verify` names it.
                with suppress(ValueError, TypeError, LookupError, ZeroDivisionError):
                    found.add(block, games - block.start)
        return found

    after = 0
    while page := connection.execute(_MATCHES, {"after": after}).all():
        rows = []
        steps = []
        for match in page:
            found = summary(match.series, match.games)
            rows += _seats_of(match, found)
            fewest = min(found.steps, default=None)
            steps.append({"id": match.id, "fewest": fewest, "most": max(found.steps, default=None)})
        connection.execute(seats.insert(), rows)
        connection.execute(_STEPS, steps)
        after = page[-1].id


class _Summary:
    """The games of a match: how many had each result, and the extremes of each block's steps."""

    def __init__(self) -> None:
        self.results: Counter[tuple[tuple[float, ...], str | None]] = Counter()
        self.steps: set[int] = set()

    def add(self, block: Any, games: int) -> None:
        """Count up to `games` of a block in format 1."""
        results = json.loads(block.results)
        which = np.frombuffer(block.outcomes, f">u{len(block.outcomes) // block.games}")[:games]
        for index, count in enumerate(np.bincount(which).tolist()):
            if count:
                self.results[tuple(results[index]["returns"]), results[index].get("cause")] += count
        words = np.frombuffer(block.moves, f">u{max(1, block.digits // 2)}")
        words = words.reshape(block.games, len(words) // block.games)[:games]
        codes = np.hstack([words >> 4, words & 15]) if block.digits == 1 else words
        steps = np.count_nonzero(codes, axis=1)
        self.steps |= {int(steps.min()), int(steps.max())}

    def of_seat(self, seat: int) -> dict[str, Any]:
        earned = [(returns[seat], count) for (returns, _), count in self.results.items()]
        forfeits: Counter[str] = Counter()
        for (returns, cause), count in self.results.items():
            if cause and returns.index(min(returns)) == seat:
                forfeits[cause.partition(":")[0]] += count
        return {
            "seat": seat,
            "returns_squared": sum(count * value**2 for value, count in earned),
            "lowest_return": min((value for value, _ in earned), default=None),
            "highest_return": max((value for value, _ in earned), default=None),
            "forfeits": json.dumps(forfeits, sort_keys=True) if forfeits else None,
        }


def _seats_of(match: Any, found: _Summary) -> list[dict[str, Any]]:
    first = found.of_seat(0) | {
        "match_id": match.id,
        "policy_id": match.first_id,
        "wins": match.first_wins,
        "returns": match.first_return,
        "returns_squared": match.first_return_squared,
        "exact_wins": match.exact_first_wins,
        "exact_return": match.exact_return,
    }
    if match.second_id is None:
        return [first]
    mirrored = match.exact_return is not None and match.env.partition(":")[0] in _ZERO_SUM
    second = found.of_seat(1) | {
        "match_id": match.id,
        "policy_id": match.second_id,
        "wins": match.second_wins,
        "returns": match.second_return,
        "exact_wins": match.exact_second_wins,
        "exact_return": 0.0 - match.exact_return if mirrored else None,
    }
    return [first, second]


def _drop_moved_columns() -> None:
    """SQLite rebuilds the table for this, and would forget the numbers of deleted matches."""
    connection = op.get_bind()
    last_id = None
    if connection.dialect.name == "sqlite":
        query = sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'matches'")
        last_id = connection.scalar(query)
    op.drop_index("ix_matches_first_id", "matches")
    op.drop_index("ix_matches_second_id", "matches")
    with op.batch_alter_table("matches", table_kwargs={"sqlite_autoincrement": True}) as batch:
        for column in _MOVED:
            batch.drop_column(column)
    if last_id is not None:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'matches'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('matches', {int(last_id)})")
