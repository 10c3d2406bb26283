"""Solo tasks have successes, exact steps and an optimum."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "matches", sa.Column("successes", sa.BigInteger, nullable=False, server_default="0")
    )
    for name in ("exact_steps", "exact_success", "optimal_return", "perfect_steps"):
        op.add_column("matches", sa.Column(name, sa.Double))
