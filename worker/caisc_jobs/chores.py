"""Work that repeats in the background and outlives any outage."""

import threading
from collections.abc import Callable

from caisc_jobs.logs import log_outage


class Chore:
    """Calls `work` in a thread of its own: at once, every `seconds`, and when woken."""

    def __init__(self, work: Callable[[], object], seconds: float) -> None:
        self._work = work
        self._seconds = seconds
        self._woken = threading.Event()
        self._stopped = False
        self._thread = threading.Thread(target=self._repeat, name=work.__name__, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()
        self._thread.join(timeout=1)

    def _repeat(self) -> None:
        while not self._stopped:
            try:
                self._work()
            except Exception as error:
                log_outage("chore_failed", error, chore=self._thread.name)
            self._woken.wait(self._seconds)
            self._woken.clear()
