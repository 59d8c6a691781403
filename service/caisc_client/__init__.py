"""A typed client of the CAISC service."""

from caisc_client.client import Client
from caisc_client.errors import ClientError, JobError, ServiceError, UnreachableError, WaitTimeout
from caisc_jobs.models import Job, JobEvent, Problem

__all__ = [
    "Client",
    "ClientError",
    "Job",
    "JobError",
    "JobEvent",
    "Problem",
    "ServiceError",
    "UnreachableError",
    "WaitTimeout",
]
