"""A session's background work, such as commands and agents: `session.resources.get(Jobs)`."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from typing import Literal, Protocol

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import unknown_name

JobStatus = Literal["running", "completed", "failed", "stopped"]

MAX_ENDED = 50


class Job(Protocol):
    """Its methods are called on the session's loop."""

    @property
    def id(self) -> str: ...

    @property
    def description(self) -> str:
        """One line, in the words of whoever started it."""

    @property
    def status(self) -> JobStatus: ...

    def new_output(self) -> ToolResult:
        """Say how it stands, with what it has put out since this was last called."""

    async def wait(self, timeout: float) -> None:
        """Return when it has ended, or after `timeout` seconds. Cancelling leaves it running."""

    async def stop(self) -> None:
        """End it. This does nothing to a job that has ended."""


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._issued: Counter[str] = Counter()

    def __iter__(self) -> Iterator[Job]:
        return iter(list(self._jobs.values()))

    def new_id(self, kind: str) -> str:
        """Return an id such as `job-1` or `agent-1`."""
        self._issued[kind] += 1
        return f"{kind}-{self._issued[kind]}"

    def add(self, job: Job) -> None:
        for old in [each for each in self if each.status != "running"][:-MAX_ENDED]:
            del self._jobs[old.id]
        self._jobs[job.id] = job

    def find(self, id: str) -> Job | None:
        return self._jobs.get(id.strip())

    def get(self, id: str) -> Job:
        """Raise `ToolError` if this session has no such job."""
        if job := self.find(id):
            return job
        none = "" if self._jobs else " This session has started none."
        raise PlainError(unknown_name("job", id, self._jobs) + none)

    async def aclose(self) -> None:
        await asyncio.gather(*(job.stop() for job in self), return_exceptions=True)
