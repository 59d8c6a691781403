"""A worker under `caisc serve`, which stops when the pipe from that process closes."""

import os
import signal
import threading

from caisc_jobs.settings import Settings
from caisc_worker.worker import Worker


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    Worker(Settings()).run()
