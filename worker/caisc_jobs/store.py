"""Everything that the service keeps, opened together."""

from caisc_jobs.database import Database
from caisc_jobs.files import JobFiles
from caisc_jobs.settings import Settings, SetupError
from caisc_jobs.table import JobTable
from caisc_jobs.tokens import Tokens
from caisc_jobs.workers import LiveWorkers


class Store:
    def __init__(self, settings: Settings) -> None:
        try:
            self.files = JobFiles(settings.data_dir)
            self.database = Database(settings)
        except OSError as error:
            message = (
                f"Cannot use the data folder {settings.data_dir}: {error.strerror}. "
                "Name another with --data-dir or CAISC_DATA_DIR."
            )
            raise SetupError("bad_data_dir", message) from error
        self.database.migrate()
        self.jobs = JobTable(self.database, settings.lease_seconds)
        self.workers = LiveWorkers(self.database, settings.lease_seconds)
        self.tokens = Tokens(self.database, settings)

    def erase(self, job_id: str) -> None:
        """Erase a finished job: its files first, since a full disk cannot change the table."""
        self.files.erase(job_id)
        self.jobs.delete(job_id)

    def settle(self, job_id: str) -> None:
        """Make a job's folder agree with its row, after an upload or a try has ended."""
        job = self.jobs.find(job_id)
        if job is None:
            self.files.erase(job_id)
        elif job.finished:
            self.files.drop_attempts(job_id, but=job.lease if job.status == "succeeded" else None)
        self.files.end_pending(job_id)
