"""The job table: the only truth about a job. Every change of state is in this file.

    queued -> running -> succeeded | failed
    running -> queued                (a lost worker or a graceful stop)
    queued | running -> canceled

Each change is one UPDATE that names the state it starts from, so of two rivals only one wins.
"""

import secrets
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sql

from caisc_jobs.database import Database
from caisc_jobs.models import STATUSES, UNFINISHED, Problem, Status, StoredJob
from caisc_jobs.schema import jobs

FORMAT_VERSION = 1
MOST_ATTEMPTS = 3

WORKER_LOST = Problem.of(
    500,
    "worker_lost",
    f"The process that ran this job died on each of {MOST_ATTEMPTS} tries. The usual cause is a "
    "machine that runs out of memory.",
)

Condition = sql.ColumnElement[bool]

_QUEUED = jobs.c.status == "queued"
_RUNNING = jobs.c.status == "running"
_BACK_IN_QUEUE = {"status": "queued", "stage": None, "progress": 0.0, "started_at": None}
# Built once, because every status poll runs it.
_OWNED_JOB = jobs.select().where(
    jobs.c.id == sql.bindparam("id"), jobs.c.owner == sql.bindparam("owner")
)


@dataclass(frozen=True)
class NewJob:
    id: str
    owner: str
    idempotency_key: str | None
    fingerprint: str
    inputs: list[str]
    params: dict[str, Any]


@dataclass(frozen=True)
class Lease:
    """A worker's right to one try of a job. It is void once the row holds another token."""

    job: StoredJob
    token: str

    @property
    def is_held(self) -> Condition:
        return sql.and_(jobs.c.id == self.job.id, jobs.c.lease == self.token, _RUNNING)


class JobTable:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self._now = database.now
        self._lease_end = database.now + lease_seconds

    # What callers do

    def add(self, job: NewJob) -> bool:
        """Queue a job. False if its owner has already used the idempotency key."""
        start = {"status": "queued", "progress": 0.0, "attempts": 0, "created_at": self._now}
        insert = jobs.insert().values(**asdict(job), **start, format_version=FORMAT_VERSION)
        try:
            self._database.change(insert)
        except sql.exc.IntegrityError:
            return False
        return True

    def get(self, job_id: str, owner: str) -> StoredJob | None:
        return self._first(_OWNED_JOB, id=job_id, owner=owner)

    def with_key(self, owner: str, idempotency_key: str) -> StoredJob | None:
        return self._first(jobs.select().filter_by(owner=owner, idempotency_key=idempotency_key))

    def newest(
        self, owner: str, count: int, status: Status | None, before: int | None
    ) -> list[StoredJob]:
        query = jobs.select().filter_by(owner=owner).order_by(jobs.c.number.desc()).limit(count)
        if status is not None:
            query = query.filter_by(status=status)
        if before is not None:
            query = query.where(jobs.c.number < before)
        return self._all(query)

    def cancel(self, job_id: str) -> None:
        self._finish("canceled", jobs.c.id == job_id, jobs.c.status.in_(UNFINISHED))

    def delete(self, job_id: str) -> None:
        self._database.change(jobs.delete().filter_by(id=job_id))

    # What workers do

    def claim_next(self, worker: str) -> Lease | None:
        """Take the oldest queued job that this version can read."""
        readable = jobs.c.format_version <= FORMAT_VERSION
        oldest = jobs.select().where(_QUEUED, readable).order_by(jobs.c.number).limit(1)
        while job := self._first(oldest):
            token = secrets.token_hex(8)
            if self._update(
                jobs.c.id == job.id,
                _QUEUED,
                status="running",
                attempts=jobs.c.attempts + 1,
                worker=worker,
                lease=token,
                lease_expires_at=self._lease_end,
                started_at=self._now,
            ):
                return Lease(job, token)
        return None

    def holds(self, lease: Lease) -> bool:
        return self._count(lease.is_held) > 0

    def renew(self, lease: Lease, stage: str | None, progress: float) -> bool:
        return self._update(
            lease.is_held, lease_expires_at=self._lease_end, stage=stage, progress=progress
        )

    def succeed(self, lease: Lease) -> None:
        """Publish the results in the lease's folder, if the lease is still held."""
        self._finish("succeeded", lease.is_held, stage=None, progress=1.0)

    def fail(self, lease: Lease, problem: Problem, stage: str | None) -> None:
        self._finish("failed", lease.is_held, error=problem.model_dump(), stage=stage)

    def lose(self, lease: Lease) -> None:
        """Give up a try whose engine has died."""
        self._recover(lease.is_held)

    def release(self, lease: Lease) -> None:
        """Hand a job back on a graceful stop, which does not count as a try."""
        self._update(lease.is_held, attempts=jobs.c.attempts - 1, **_BACK_IN_QUEUE)

    # Recovery

    def recover_expired(self) -> list[str]:
        return self._recover(jobs.c.lease_expires_at < self._now)

    def recover_from(self, worker: str) -> list[str]:
        """Take back the job of a worker that is known to be dead."""
        return self._recover(jobs.c.worker == worker)

    def _recover(self, lost: Condition) -> list[str]:
        """Queue lost jobs again, or fail them after the last try. Return their ids."""
        ids = self._ids(_RUNNING, lost)
        if ids:
            found = sql.and_(jobs.c.id.in_(ids), _RUNNING, lost)
            spent = jobs.c.attempts >= MOST_ATTEMPTS
            self._finish("failed", found, spent, error=WORKER_LOST.model_dump())
            self._update(found, ~spent, **_BACK_IN_QUEUE)
        return ids

    # Housekeeping and figures

    def find(self, job_id: str) -> StoredJob | None:
        """A job whoever owns it. Never for a caller's request."""
        return self._first(jobs.select().filter_by(id=job_id))

    def finished_before(self, seconds_ago: float) -> list[str]:
        return self._ids(jobs.c.finished_at < self._now - seconds_ago)

    def queued(self, owner: str | None = None) -> int:
        return self._count(_QUEUED, sql.true() if owner is None else jobs.c.owner == owner)

    def counts(self) -> dict[Status, int]:
        query = sql.select(jobs.c.status, sql.func.count()).group_by(jobs.c.status)
        return dict.fromkeys(STATUSES, 0) | {row[0]: row[1] for row in self._database.rows(query)}

    def oldest_queued_seconds(self) -> float:
        age = sql.select(self._now - sql.func.min(jobs.c.created_at)).where(_QUEUED)
        return self._database.value(age) or 0.0

    def _all(self, query: sql.Executable, **values: Any) -> list[StoredJob]:
        rows = self._database.rows(query, **values)
        return [StoredJob.model_validate(row._asdict()) for row in rows]

    def _first(self, query: sql.Executable, **values: Any) -> StoredJob | None:
        return next(iter(self._all(query, **values)), None)

    def _ids(self, *conditions: Condition) -> list[str]:
        return [row.id for row in self._database.rows(sql.select(jobs.c.id).where(*conditions))]

    def _count(self, *conditions: Condition) -> int:
        return self._database.value(sql.select(sql.func.count(jobs.c.number)).where(*conditions))

    def _update(self, *conditions: Condition, **values: Any) -> bool:
        return self._database.change(jobs.update().where(*conditions).values(values)) > 0

    def _finish(self, status: Status, *conditions: Condition, **values: Any) -> None:
        self._update(*conditions, status=status, finished_at=self._now, **values)
