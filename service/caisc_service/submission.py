"""Accepting a job: check the limits, stream to disk, sync, commit the row, ring for a worker."""

import errno
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from caisc_engine.inputs import check_input_set
from caisc_jobs.database import OUTAGES
from caisc_jobs.files import new_job_id
from caisc_jobs.logs import log
from caisc_jobs.models import StoredJob
from caisc_jobs.table import NewJob
from caisc_service.access import find_job, no_such_job
from caisc_service.body import batches, declared_size
from caisc_service.form import Form
from caisc_service.problems import Refusal
from caisc_service.service import Service


class Submission:
    def __init__(self, service: Service, caller: str, idempotency_key: str | None) -> None:
        self._service = service
        self._settings = service.settings
        self._store = service.store
        self._caller = caller
        self._key = idempotency_key
        self._id = new_job_id()

    async def accept(self, request: Request) -> StoredJob:
        size = declared_size(request, self._settings.max_upload_bytes)
        with self._upload_slot():
            # A retry of an accepted job needs no room in the queue or on the disk.
            if earlier := await run_in_threadpool(self._earlier_job):
                return _same_job(earlier, await self._receive(request, None))
            try:
                folder = await run_in_threadpool(self._begin, size)
                form = await self._receive(request, folder)
                return await run_in_threadpool(self._commit, form)
            finally:
                with suppress(*OUTAGES):  # the sweeper will settle it
                    await run_in_threadpool(self._store.settle, self._id)

    @contextmanager
    def _upload_slot(self) -> Iterator[None]:
        uploads, limit = self._service.uploads, self._settings.max_concurrent_uploads
        if list(uploads.values()).count(self._caller) >= limit:
            detail = f"You already have {limit} uploads open. Let one finish first."
            raise Refusal(429, "too_many_uploads", detail, retry=True)
        uploads[self._id] = self._caller
        try:
            yield
        finally:
            del uploads[self._id]

    def _earlier_job(self) -> StoredJob | None:
        return self._store.jobs.with_key(self._caller, self._key) if self._key else None

    def _begin(self, size: int) -> Path:
        self._check_queue()
        self._check_disk(size)
        return self._store.files.begin(self._id)

    async def _receive(self, request: Request, folder: Path | None) -> Form:
        settings = self._settings

        def write(batch: list[bytes]) -> None:
            if folder:
                self._check_disk(sum(map(len, batch)))
            form.feed(batch)

        with closing(Form(request.headers.get("content-type", ""), folder, settings)) as form:
            body = batches(request, settings.max_upload_bytes, settings.upload_idle_seconds)
            async for batch in body:
                await run_in_threadpool(write, batch)
            form.finish()
        return form

    def _commit(self, form: Form) -> StoredJob:
        files = self._store.files
        names = self._gather_inputs(form)
        files.sync(files.inputs(self._id))
        self._check_queue()
        if not files.keep_pending(self._id):
            detail = "The service stalled and lost this upload. Send it again."
            raise Refusal(503, "upload_lost", detail, retry=True)
        params = form.sent_params()
        job = NewJob(self._id, self._caller, self._key, form.fingerprint(), names, params)
        if not self._store.jobs.add(job):  # a twin with the same key got there first
            return _same_job(self._earlier_job(), form)
        self._service.dispatcher.wake()
        log("job_accepted", job_id=self._id, caller=self._caller)
        return find_job(self._service, self._caller, self._id)

    def _gather_inputs(self, form: Form) -> list[str]:
        """Check the set of inputs, and link those of `inputs_from` that were not sent anew."""
        if form.inputs_from is None:
            check_input_set(form.files, form.params)
            return list(form.files)
        source = find_job(self._service, self._caller, form.inputs_from)
        reused = [name for name in source.inputs if name not in form.files]
        check_input_set([*reused, *form.files], form.params)
        try:
            for name in reused:
                self._store.files.share_input(name, source.id, self._id)
        except FileNotFoundError:  # deleted this moment
            raise no_such_job() from None
        return [*reused, *form.files]

    def _check_queue(self) -> None:
        if self._store.jobs.queued(self._caller) >= (limit := self._settings.max_queued_jobs):
            detail = f"You already have {limit} jobs waiting. Let some start, or cancel some."
            raise Refusal(429, "too_many_queued_jobs", detail, retry=True)

    def _check_disk(self, size: int) -> None:
        if self._store.files.free_bytes() - size < self._settings.min_free_disk_bytes:
            raise OSError(errno.ENOSPC, "An upload would pass CAISC_MIN_FREE_DISK_BYTES")


def _same_job(earlier: StoredJob | None, form: Form) -> StoredJob:
    if earlier is None or earlier.fingerprint != form.fingerprint():
        detail = "This Idempotency-Key was used with other files or parameters. Use a new key."
        raise Refusal(422, "idempotency_key_reused", detail)
    return earlier
