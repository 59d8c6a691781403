"""The feed of a caller's finished jobs, with which one poll follows a whole cohort."""

from asyncio import to_thread
from typing import Annotated

from fastapi import APIRouter, Query, Request

from caisc_jobs.models import EventPage, Job, JobEvent, StoredJob
from caisc_service.access import Credentials, TheService, authenticate
from caisc_service.polls import hold
from caisc_service.problems import documented
from caisc_service.queries import Cursor, Limit, Tags

router = APIRouter(tags=["jobs"], responses=documented(401, 422, 503))


@router.get("/v1/events")
async def list_events(
    request: Request,
    service: TheService,
    credentials: Credentials,
    tag: Tags,
    cursor: Cursor = "",
    limit: Limit = 100,
    wait: Annotated[
        float, Query(ge=0, allow_inf_nan=False, description="Seconds to wait for an event.")
    ] = 0,
) -> EventPage:
    """The caller's jobs as they succeed, fail or are canceled. With no cursor, from the first."""
    after = int(cursor or 0)

    def read() -> list[StoredJob]:
        return service.store.jobs.events(authenticate(service, credentials), limit, tag, after)

    jobs = await hold(request, wait, await to_thread(read), read, bool)
    if jobs:  # no later poll may say that they are running
        service.polls.forget()
    events = [
        JobEvent(cursor=str(job.event), **{name: getattr(job, name) for name in Job.model_fields})
        for job in jobs
    ]
    return EventPage(events=events, next_cursor=events[-1].cursor if events else str(after))
