"""A moment's memory of status polls, so that a caller in a tight loop does not load the table."""

import time

from caisc_jobs.models import StoredJob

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
