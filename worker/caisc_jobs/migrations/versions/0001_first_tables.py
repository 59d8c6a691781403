"""Jobs, tokens and workers."""

import sqlalchemy as sql
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "jobs",
        sql.Column(
            "number", sql.BigInteger().with_variant(sql.Integer, "sqlite"), primary_key=True
        ),
        sql.Column("id", sql.String, nullable=False, unique=True),
        sql.Column("format_version", sql.Integer, nullable=False),
        sql.Column("owner", sql.String, nullable=False),
        sql.Column("idempotency_key", sql.String),
        sql.Column("fingerprint", sql.String, nullable=False),
        sql.Column("inputs", sql.JSON, nullable=False),
        sql.Column("params", sql.JSON, nullable=False),
        sql.Column("status", sql.String, nullable=False),
        sql.Column("stage", sql.String),
        sql.Column("progress", sql.Double, nullable=False),
        sql.Column("attempts", sql.Integer, nullable=False),
        sql.Column("error", sql.JSON),
        sql.Column("worker", sql.String),
        sql.Column("lease", sql.String),
        sql.Column("lease_expires_at", sql.Double),
        sql.Column("created_at", sql.Double, nullable=False),
        sql.Column("started_at", sql.Double),
        sql.Column("finished_at", sql.Double),
        sql.UniqueConstraint("owner", "idempotency_key", name="jobs_idempotency"),
    )
    op.create_index("jobs_by_status", "jobs", ["status", "number"])
    op.create_index("jobs_by_owner", "jobs", ["owner", "number"])
    op.create_table(
        "tokens",
        sql.Column("name", sql.String, primary_key=True),
        sql.Column("digest", sql.String, nullable=False, unique=True),
        sql.Column("created_at", sql.Double, nullable=False),
    )
    op.create_table(
        "workers",
        sql.Column("name", sql.String, primary_key=True),
        sql.Column("expires_at", sql.Double, nullable=False),
    )
