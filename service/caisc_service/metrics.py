"""Prometheus metrics. Those of jobs are read from the table, so every API process agrees."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from caisc_jobs.database import OUTAGES
from caisc_jobs.store import Store


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "caisc_http_requests",
            "Requests answered",
            ["method", "route", "status"],
            registry=self.registry,
        )
        self._seconds = Histogram(
            "caisc_http_request_seconds", "Time to answer", ["route"], registry=self.registry
        )

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(route).observe(seconds)


class StoreCollector(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            from_database = list(self._from_database())
        except OUTAGES:
            from_database = []
        yield from from_database
        yield GaugeMetricFamily(
            "caisc_database_up", "Whether the job table answers", int(bool(from_database))
        )
        with suppress(OSError):  # the folder is not mounted
            free = self._store.files.free_bytes()
            yield GaugeMetricFamily("caisc_free_disk_bytes", "Free space in the data folder", free)

    def _from_database(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("caisc_jobs", "Stored jobs", labels=["status"])
        for status, count in self._store.jobs.counts().items():
            jobs.add_metric([status], count)
        yield jobs
        yield GaugeMetricFamily(
            "caisc_oldest_queued_job_age_seconds",
            "Time since the oldest queued job was submitted",
            self._store.jobs.oldest_queued_seconds(),
        )
        yield GaugeMetricFamily("caisc_workers", "Live workers", len(self._store.workers.alive()))
