"""Submit, list, poll, cancel and delete."""

import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from caisc_jobs.logs import log
from caisc_jobs.models import Job, JobPage, Status
from caisc_service.access import Caller, OwnJob, PolledJob, TheService, find_job, reread
from caisc_service.openapi import request_body
from caisc_service.problems import Refusal, documented
from caisc_service.submission import Submission

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=documented(401, 422, 503))

_LOCATION = {"Location": {"description": "The job's path.", "schema": {"type": "string"}}}


@router.post(
    "",
    status_code=202,
    responses={202: {"headers": _LOCATION}, **documented(400, 404, 408, 413, 415, 429, 507)},
    openapi_extra=request_body("multipart/form-data", "Submission"),
)
async def submit_job(
    request: Request,
    response: Response,
    service: TheService,
    caller: Caller,
    idempotency_key: Annotated[
        str,
        Header(
            alias="Idempotency-Key",
            pattern=r"^[ -~]{0,255}$",
            description="Any text unique to this job. A retry with it returns the first job.",
        ),
    ] = "",
) -> Job:
    """Queue a job. Once this has answered 202, the job outlives any crash or restart."""
    job = await Submission(service, caller, idempotency_key or None).accept(request)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return job


@router.get("")
def list_jobs(
    service: TheService,
    caller: Caller,
    status: Status | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    cursor: Annotated[
        str, Query(pattern=r"^[0-9]{0,18}$", description="The last page's `next_cursor`.")
    ] = "",
) -> JobPage:
    """The caller's jobs, newest first."""
    jobs = service.store.jobs.newest(caller, limit + 1, status, int(cursor) if cursor else None)
    next_cursor = str(jobs[limit - 1].number) if len(jobs) > limit else None
    return JobPage(jobs=[*jobs[:limit]], next_cursor=next_cursor)


@router.get("/{id}", responses=documented(404))
async def get_job(
    request: Request,
    job: PolledJob,
    wait: Annotated[
        float,
        Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the job to end."),
    ] = 0,
) -> Job:
    """A job's status, stage and progress, and why it failed."""
    service, started = request.app.state.service, time.monotonic()
    wait = min(wait, service.settings.max_wait_seconds)
    while not job.finished and (waited := time.monotonic() - started) < wait:
        if service.stopping or await request.is_disconnected():
            break
        # The end of a short job is seen at once; a long wait costs the table little.
        await asyncio.sleep(min(max(waited / 25, 0.02), 0.25, wait - waited))
        job = await reread(service, job)
    return job


@router.post("/{id}/cancel", responses=documented(404, 409, 507))
def cancel_job(service: TheService, job: OwnJob) -> Job:
    """Stop a queued or running job. Canceling it again changes nothing."""
    service.store.jobs.cancel(job.id)
    job = find_job(service, job.owner, job.id)
    if job.status != "canceled":
        raise Refusal(409, "job_finished", f"The job has already {job.status}.")
    log("job_canceled", job_id=job.id)
    return job


@router.delete("/{id}", status_code=204, responses=documented(404, 409, 507))
def delete_job(service: TheService, job: OwnJob) -> None:
    """Erase a finished job: its inputs, its results and its row."""
    if not job.finished:
        raise Refusal(409, "job_not_finished", f"The job is {job.status}. Cancel it first.")
    service.store.erase(job.id)
    log("job_deleted", job_id=job.id)
