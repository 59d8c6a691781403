"""Holding a poll until there is news, and sparing the table a caller's tight loop."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

from fastapi import Request

from caisc_jobs.models import StoredJob

Answer = TypeVar("Answer")

# Less than the time between a worker's reports of progress.
_FRESH_SECONDS = 0.05


class RecentPolls:
    def __init__(self) -> None:
        self.forget()

    def answers(self) -> dict[tuple[str, str], StoredJob]:
        """Unfinished jobs, by token and id.

        Take it before reading the table: an answer that is overtaken meanwhile then goes into a
        dictionary that has been dropped.
        """
        if time.monotonic() > self._stale_at:
            self.forget()
        return self._answers

    def forget(self) -> None:
        self._answers: dict[tuple[str, str], StoredJob] = {}
        self._stale_at: float = time.monotonic() + _FRESH_SECONDS


async def hold(
    request: Request,
    seconds: float,
    answer: Answer,
    read: Callable[[], Answer],
    is_news: Callable[[Answer], bool],
) -> Answer:
    """`read` again until there is news. It must check the token, which may be revoked meanwhile."""
    service, started = request.app.state.service, time.monotonic()
    seconds = min(seconds, service.settings.max_wait_seconds)
    while not is_news(answer) and (waited := time.monotonic() - started) < seconds:
        if service.stopping or await request.is_disconnected():
            break
        # The end of a short job is seen at once; a long wait costs the table little.
        await asyncio.sleep(min(max(waited / 25, 0.02), 0.25, seconds - waited))
        answer = await asyncio.to_thread(read)
    return answer
