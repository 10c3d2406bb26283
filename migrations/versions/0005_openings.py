"""A tournament may start its games from openings."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("tournaments", sa.Column("openings", sa.JSON(none_as_null=True)))
    op.add_column("tournaments", sa.Column("openings_key", sa.Text))
    op.add_column("tournaments", sa.Column("opening_count", sa.Integer))
