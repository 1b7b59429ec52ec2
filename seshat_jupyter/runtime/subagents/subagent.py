"""One subagent: its runs, its mailbox and its report. It is a `Job` of its parent's session."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from seshat_jupyter.core.boards import Row, RowAction, RowStatus
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.events import Event, Notice, Output, RequestStarted, ToolEnded, ToolStarted
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.results import CallRecord, Response, ToolResult
from seshat_jupyter.core.text import clip, count, shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.execution.assets import Picture
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.loop.turn import Turn
from seshat_jupyter.runtime.state.jobs import Jobs, JobStatus
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.subagents.child import ChildSession, Listener
from seshat_jupyter.runtime.subagents.instructions import instructions, without_attachments
from seshat_jupyter.runtime.subagents.own_kernel import OwnKernel
from seshat_jupyter.store.checkpoints import Checkpoint

MAX_REPORT_CHARACTERS = 20_000
MAX_SHOWN = 8
WITHHELD = "Its report is withheld, because it was written without schema privacy."

_ROW_STATUS: dict[JobStatus, RowStatus] = {
    "running": "running",
    "completed": "done",
    "failed": "failed",
    "stopped": "stopped",
}


class Isolation(Protocol):
    """A folder of the agent's own, such as a git worktree."""

    async def enter(self, workspace: Path) -> Path:
        """Return the folder that stands for this one."""

    async def leave(self, before_removing: Callable[[], Awaitable[None]]) -> str:
        """Remove the folder if no work is lost by that, and say what became of it."""


@dataclass(frozen=True)
class Kind:
    """What stays the same over all the runs of a subagent."""

    type: str = "general"
    role: str = ""
    nickname: str = ""
    tools: tuple[str, ...] | None = None
    fork: bool = False
    isolation: Isolation | None = None


class Subagent:
    """Its methods run on the loop.

    Attributes:
        closed: Its kernel and jobs are gone, and it takes no messages.
        clean: No value of the person's has reached its model in this run.
        shown: Figures and tables that the person has yet to see.
        waiters: How many calls wait for its report, which then needs no other delivery.
    """

    def __init__(
        self,
        id: str,
        kind: Kind,
        origin: TurnState,
        queue: asyncio.Lock,
        on_change: Callable[[], None],
    ) -> None:
        self.id = id
        self.kind = kind
        self.name = f"{id} ({kind.nickname or kind.type})"
        self.parent = origin.session
        self.session = ChildSession(origin, self.name, kind.type, kind.tools)
        self.depth = len(origin.lineage)
        self.description = ""
        self.status: JobStatus = "stopped"
        self.closed = False
        self.waiters = 0
        self.spent = Usage()
        self.shown: deque[object] = deque(maxlen=MAX_SHOWN)
        self.task: asyncio.Task[None] | None = None
        self._listener = Listener(self._hear, self._set_waiting, queue)
        self._on_change = on_change
        self._doing = self._answer = self._ending = ""
        self._notes: list[str] = []
        self._printed: list[str] = []
        self._calls = 0
        self._seconds_used = 0.0
        self._named_without_values = origin.session.privacy.schema_only
        self.clean = True
        self.waiting = self._has_mail = self._stopping = self._winding_down = False

    @property
    def kernel(self) -> OwnKernel:
        return self.session.resources.get(OwnKernel)

    def begin(self, origin: TurnState, prompt: str, max_steps: int, background: bool) -> None:
        self.session.follow(origin, max_steps)
        self._seconds_used = 0.0 if background else origin.seconds  # A turn waits for it.
        self.description = shorten(prompt, 80)
        self.status = "running"
        self.closed = self._stopping = self._winding_down = False
        self._doing, self._answer, self._ending = "starting", "", ""
        self._notes, self._printed = [], []
        schema = self.session.settings.privacy == "schema"
        self.clean = schema and (origin.session.privacy.schema_only or origin.direct)
        if origin.session.privacy.schema_only and not self._named_without_values:
            self.kind = replace(self.kind, role="", nickname="")
            self.name = self.session.name = f"{self.id} ({self.kind.type})"

    async def run(self, prompt: str, checkpoint: Checkpoint) -> None:
        """Work to the end. Whatever happens, it is in the report."""
        status: JobStatus = "failed"
        try:
            if isolation := self.kind.isolation:
                self.session.move_workspace(await isolation.enter(self.parent.host.workspace))
            response = await self._run_turn(prompt, checkpoint)
            while response.stop_reason == "end_turn" and self._has_mail and self.session.inbox:
                self._has_mail = False
                response = await self._run_turn("Act on the news, and report again.", checkpoint)
            self._ending = response.detail
            if response.stop_reason in ("end_turn", "interrupted"):
                status = "completed" if response.stop_reason == "end_turn" else "stopped"
        except asyncio.CancelledError:
            status = "stopped"
        except Exception as error:
            self._ending = str(error) if isinstance(error, SeshatError) else repr(error)
        self._winding_down = True  # What follows must not be cut short.
        await self.session.resources.get(Jobs).aclose()
        # Its kernel works in that folder.
        if self.kind.isolation and (note := await self.kind.isolation.leave(self.kernel.aclose)):
            self._notes.append(note)
        self.status, self._has_mail = status, False

    async def _run_turn(self, prompt: str, checkpoint: Checkpoint) -> Response:
        session = self.session
        with session.working(checkpoint, self._listener, self._seconds_used) as turn:
            schema = session.privacy.schema_only
            self.clean = self.clean and schema
            # A description made under laxer privacy has values in it.
            known = [c.summary for c in self.kernel.copies if c.clean or not schema]
            state = "\n".join(["Variables, as they were handed to you:", *known]) if known else ""
            if not any(entry.kind == "prompt" for entry in session.conversation.path()):
                prompt = f"{instructions(self.kind.type, self.kind.role)}\n\n{prompt}"
            elif not self.kernel.in_use:
                state = "Your kernel is new, and has no variables."
            task = Task(without_attachments(prompt, session.host.workspace), lambda _: state)
            try:
                response = await Turn(turn, task).run()
            finally:
                self.spent += turn.spent
                self._seconds_used = turn.seconds
        self._answer = response.text or self._answer
        return response

    def post(self, sender: TurnState, message: str) -> None:
        self.session.also_follow(sender)
        clean = sender.session.privacy.schema_only or sender.direct
        said = f"Message from the agent that started you: {message}"
        self.session.inbox.post(said, said if clean else "A message was withheld, for privacy.")
        self.clean, self._has_mail = self.clean and clean, True

    def _hear(self, event: Event) -> None:
        if isinstance(event, RequestStarted):
            self._doing = "thinking"
        elif isinstance(event, ToolStarted):
            self._doing = event.call.name
        elif isinstance(event, ToolEnded):
            self._record(event.record)
        else:
            if isinstance(event, Output) and event.asset is not None:
                self.shown.append(event.asset)
            elif isinstance(event, Notice) and event.level == "warning":
                self._notes.append(f"Warning: {event.text}")
            return
        self._on_change()

    def _record(self, record: CallRecord) -> None:
        self._calls += 1
        self.session.root.conversation.add("call", None, **record.facts(), agent=self.id)
        if record.call.name == "run_python" and record.status == "done":
            self.shown += [Picture(image, f"from {self.name}") for image in record.result.images]
            if self.session.privacy.schema_only:
                self._printed.append(clip(record.result.text, 4_000))

    def _set_waiting(self, waiting: bool) -> None:
        self.waiting = waiting
        self._on_change()

    def row(self) -> Row:
        running = self.status == "running"
        spent = self.spent + (run.spent if (run := self.session.running) else Usage())
        doing = "waiting for you" if self.waiting else self._doing
        facts = [doing if running else shorten(self._ending, 100) * (self.status == "failed")]
        facts += [count(self._calls, "call"), count(spent.total_tokens, "token")]
        return Row(
            f"{self.name}: {self.description}",
            "waiting" if self.waiting else _ROW_STATUS[self.status],
            " · ".join(filter(None, facts)),
            self.depth - 1,
            (RowAction("Stop", "close_agent", {"agent_id": self.id}),) * running,
        )

    def new_output(self) -> ToolResult:
        """Its report, or how it stands."""
        if self.status == "running":
            doing = "waiting for the user" if self.waiting else self._doing
            return plain(f"{self.id} is running ({doing}), after {count(self._calls, 'call')}.")
        head = f"{self.id} {self.status}."
        ending = self._ending * (self.status == "failed")
        answer = clip(self._answer, MAX_REPORT_CHARACTERS)
        text = "\n".join(
            filter(None, [" ".join(filter(None, [head, ending, *self._notes])), answer])
        )
        private = text if self.clean else f"{head} {WITHHELD}"
        if self._printed:
            # Its model was told that the person sees this output.
            printed = clip("\n".join(self._printed), MAX_REPORT_CHARACTERS)
            text = f"{text}\n\nIts code put out:\n{printed}"
        return ToolResult(text, self.status != "completed", without_values=private)

    async def wait(self, timeout: float | None) -> None:
        self.waiters += 1
        try:
            if self.task and self.status == "running":
                await asyncio.wait([self.task], timeout=timeout)
        finally:
            self.waiters -= 1

    async def stop(self) -> None:
        if (task := self.task) is None or self.status != "running":
            return
        if not self._stopping:
            self._stopping = True
            # Deferred, so that a task which has not begun still reaches its own clean-up.
            asyncio.get_running_loop().call_soon(self._cancel, task)
        await asyncio.wait([task])

    def _cancel(self, task: asyncio.Task[None]) -> None:
        if not self._winding_down:
            task.cancel()

    async def aclose(self) -> None:
        self.closed = True
        await self.stop()
        await self.session.renew_resources()
