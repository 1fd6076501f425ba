"""A durable job queue, and callbacks in the order of Node's event loop, from phased."""

from .client import Client, Job
from .errors import Error, JobFailed
from .loop import Loop, Pending

__all__ = ["Client", "Error", "Job", "JobFailed", "Loop", "Pending"]
