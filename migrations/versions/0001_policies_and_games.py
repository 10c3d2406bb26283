"""Policies, tournaments, matches and blocks of games."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "artifacts",
        sa.Column("hash", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("env", sa.Text),
        sa.Column("settings", sa.JSON, nullable=False),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "policies",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("hash", sa.Text, sa.ForeignKey("artifacts.hash"), nullable=False),
        sa.Column("description", sa.Text, nullable=False),
        sa.Column("tags", sa.JSON, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("details", sa.JSON, nullable=False),
        sa.Column("registered_at", sa.DateTime, nullable=False),
        sa.UniqueConstraint("name", "version"),
    )
    op.create_table(
        "tournaments",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, unique=True),
        sa.Column("env", sa.Text, nullable=False),
        sa.Column("rules_version", sa.Integer, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("games", sa.BigInteger, nullable=False),
        sa.Column("software", sa.JSON, nullable=False),
        sa.Column("started_at", sa.DateTime, nullable=False),
        sqlite_autoincrement=True,
    )
    counts = ["games", "first_wins", "draws", "second_wins", "forfeits", "truncated"]
    counts += ["steps", "steps_squared", "distinct_games"]
    sums = ["first_return", "first_return_squared", "second_return"]
    exact = ["exact_first_wins", "exact_draws", "exact_second_wins", "exact_return"]
    op.create_table(
        "matches",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column(
            "tournament_id", sa.Integer, sa.ForeignKey("tournaments.id"), nullable=False, index=True
        ),
        sa.Column("series", sa.Text, nullable=False, index=True),
        sa.Column("first_id", sa.Integer, sa.ForeignKey("policies.id"), nullable=False, index=True),
        sa.Column("second_id", sa.Integer, sa.ForeignKey("policies.id"), index=True),
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in counts),
        *(sa.Column(name, sa.Double, nullable=False, server_default="0") for name in sums),
        *(sa.Column(name, sa.Double) for name in exact),
        sa.Column("played_at", sa.DateTime),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blocks",
        sa.Column("series", sa.Text, primary_key=True),
        sa.Column("start", sa.BigInteger, primary_key=True),
        sa.Column("games", sa.Integer, nullable=False),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("digits", sa.Integer, nullable=False),
        sa.Column("checksum", sa.BigInteger, nullable=False),
        sa.Column("results", sa.Text, nullable=False),
        sa.Column("outcomes", sa.LargeBinary, nullable=False),
        sa.Column("moves", sa.LargeBinary, nullable=False),
    )
