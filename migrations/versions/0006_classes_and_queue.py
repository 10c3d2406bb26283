"""Classes of submissions, and the tournaments that the service has been asked to play."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "submissions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("class_name", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("policy_id", sa.Integer, sa.ForeignKey("policies.id")),
        sa.Column("reason", sa.Text),
        sa.UniqueConstraint("class_name", "name"),
    )
    op.add_column("tournaments", sa.Column("state", sa.Text))
    op.add_column("tournaments", sa.Column("error", sa.Text))
