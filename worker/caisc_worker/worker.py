"""A Celery worker that runs one job at a time. For more at once, start more workers."""

import logging
import os
import signal
import threading
from contextlib import suppress

from celery.exceptions import WorkerShutdown
from celery.worker import state as celery_state

from caisc_jobs.broker import TASK, celery_app
from caisc_jobs.chores import Chore
from caisc_jobs.database import OUTAGES
from caisc_jobs.logs import log, log_as_json, log_outage
from caisc_jobs.settings import Settings
from caisc_jobs.store import Store
from caisc_jobs.workers import worker_name
from caisc_worker.attempt import Attempt
from caisc_worker.engine import Engine

_POLL_SECONDS = 0.2
_FOLDER_SECONDS = 0.5


class Worker:
    def __init__(self, settings: Settings) -> None:
        log_as_json(settings.log_level)
        self._settings = settings
        self._name = worker_name(os.getpid())
        self._store = Store(settings, guest=True)
        self._stopping = threading.Event()
        self._busy = False
        self._had_folder = True
        # Held while the engine is in use or being replaced.
        self._engine_lock = threading.Lock()

    def run(self) -> None:
        """Work until SIGTERM or SIGINT, then hand back the running job."""
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, self._on_stop_signal)
        # First, as the queue and the engine's caches may lie in the folder.
        while not self._has_folder():
            self._stopping.wait(_FOLDER_SECONDS)
        app = celery_app(self._settings)

        @app.task(name=TASK)
        def run_next_job() -> None:
            self._on_message()

        app.set_current()
        self._engine = Engine(self._settings)
        presence = Chore(self._show_presence, min(self._settings.lease_seconds / 5, 5))
        presence.start()
        try:
            log("worker_started", worker=self._name)
            # The solo pool takes the next message at once; the thread pool waits up to 2 s to ack.
            app.WorkController(
                pool_cls="solo",
                concurrency=1,
                hostname=self._name,
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            ).start()
        finally:
            presence.stop()
            self._engine.close()
            with suppress(*OUTAGES):
                self._store.workers.leave(self._name)
            log("worker_stopped", worker=self._name)

    def _on_stop_signal(self, _number: int, _frame: object) -> None:
        if self._stopping.is_set():
            return
        self._stopping.set()
        celery_state.should_stop = 0
        if not self._busy:
            raise WorkerShutdown(0)

    def _on_message(self) -> None:
        self._busy = True
        try:
            while not self._stopping.is_set() and not self._try_next_job():
                self._stopping.wait(_POLL_SECONDS)
        except OUTAGES as error:  # the job stays queued, so the API publishes another message
            log_outage("database_unavailable", error)
        finally:
            self._busy = False

    def _try_next_job(self) -> bool:
        """False while the engine or the folder is not ready: a claimed job must start at once."""
        with self._engine_lock:
            if not (self._engine.alive and self._engine.ready.wait(_POLL_SECONDS)):
                return False
            if not self._has_folder():
                return False
            if lease := self._store.jobs.claim_next(self._name):
                Attempt(lease, self._engine, self._store, self._settings, self._stopping).run()
            return True

    def _has_folder(self) -> bool:
        try:
            found = self._store.has_folder() and self._store.files.is_writable()
        except OUTAGES:
            return False
        if found != self._had_folder:
            event = "data_folder_found" if found else "data_folder_missing"
            log(event, logging.WARNING, data_dir=str(self._settings.data_dir))
            self._had_folder = found
        return found

    def _show_presence(self) -> None:
        if not self._has_folder():
            self._store.workers.leave(self._name)
            return
        if self._engine.alive:
            self._store.workers.renew(self._name)
            return
        with self._engine_lock:
            if self._stopping.is_set():
                return
            never_started = not self._engine.ready.is_set()
            log("engine_restarted", logging.ERROR if never_started else logging.WARNING)
            self._engine = Engine(self._settings)
        if never_started:
            self._store.workers.leave(self._name)
