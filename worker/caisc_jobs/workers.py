"""Which workers are alive, for the probes and the metrics."""

import socket

import sqlalchemy as sql

from caisc_jobs.database import Database
from caisc_jobs.schema import workers


def worker_name(pid: int) -> str:
    return f"{socket.gethostname()}:{pid}"


class LiveWorkers:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self._database = database
        self._lease_end = database.now + lease_seconds

    def renew(self, name: str) -> None:
        renewal = workers.update().filter_by(name=name).values(expires_at=self._lease_end)
        if not self._database.change(renewal):
            self._database.change(workers.delete().where(workers.c.expires_at < self._database.now))
            self._database.change(workers.insert().values(name=name, expires_at=self._lease_end))

    def leave(self, name: str) -> None:
        self._database.change(workers.delete().filter_by(name=name))

    def alive(self) -> list[str]:
        query = sql.select(workers.c.name).where(workers.c.expires_at >= self._database.now)
        return [row.name for row in self._database.rows(query)]

    def alive_on_this_host(self) -> bool:
        return any(name.rpartition(":")[0] == socket.gethostname() for name in self.alive())
