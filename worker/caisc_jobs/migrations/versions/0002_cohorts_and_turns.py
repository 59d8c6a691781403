"""Names, tags, the feed of events, callers' turns, and the id of the data folder."""

from collections import Counter

import sqlalchemy as sql
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("jobs", sql.Column("name", sql.String))
    op.add_column("jobs", sql.Column("tags", sql.JSON, nullable=False, server_default="[]"))
    op.add_column("jobs", sql.Column("artifacts_for", sql.String))
    op.add_column("jobs", sql.Column("event", sql.BigInteger))
    _number_finished_jobs()
    op.drop_index("jobs_by_status")
    op.create_index("jobs_by_status", "jobs", ["status", "owner", "number"])
    op.create_index("jobs_by_event", "jobs", ["owner", "event"], unique=True)
    op.create_index("jobs_by_start", "jobs", ["owner", "started_at"])
    op.create_table(
        "callers",
        sql.Column("owner", sql.String, primary_key=True),
        sql.Column("event", sql.BigInteger, nullable=False),
        sql.Column("started_at", sql.Double, nullable=False),
    )
    op.create_table("folder", sql.Column("id", sql.String, primary_key=True))


def _number_finished_jobs() -> None:
    connection, latest = op.get_bind(), Counter[str]()
    finished = "SELECT number, owner FROM jobs WHERE finished_at > 0 ORDER BY finished_at, number"
    update = sql.text("UPDATE jobs SET event = :event WHERE number = :number")
    for number, owner in connection.execute(sql.text(finished)).all():
        latest[owner] += 1
        connection.execute(update, {"event": latest[owner], "number": number})
