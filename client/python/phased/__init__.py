"""A durable job queue, and callbacks in the order of Node's event loop, from phased."""

from .app import App
from .client import Client, Job
from .errors import Error, JobFailed
from .loop import Loop, Pending
from .running import Attempt, Permanent, Retry, Stopped, current
from .task import Task

__all__ = ["App", "Attempt", "Client", "Error", "Job", "JobFailed", "Loop", "Pending", "Permanent",
           "Retry", "Stopped", "Task", "current"]
