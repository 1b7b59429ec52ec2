"""What one turn, or one direct call, has to work with."""

import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.core.events import (
    Event,
    Notice,
    Output,
    PermissionRequired,
    ToolProgress,
    TurnEnded,
)
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.core.messages import ToolCall, Usage, new_call_id
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.results import CallRecord, Preview, ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.execution.assets import Displayed
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.store.checkpoints import Checkpoint

if TYPE_CHECKING:
    from seshat_jupyter.runtime.session import Session
    from seshat_jupyter.store.workspace.versions import FileCheckpoint

R = TypeVar("R")


@dataclass(eq=False)
class TurnState:
    """The state of one turn, or of one call that the host makes itself (`direct`).

    Attributes:
        parent: For the turn of a subagent, the activity that started it.
        spent: What it has used, its subagents included.
        on_interrupt: Awaited if it is interrupted, to stop what it has left running.
        aborted: The person interrupted while a subagent of theirs was using their thread.
        ended: `TurnEnded` has been sent.
    """

    session: "Session"
    overrides: Mapping[str, object]
    thread: ThreadBridge[Any]
    checkpoint: Checkpoint
    direct: bool = False
    model: ModelInfo | None = None
    judge: Callable[[Tool, Preview], Awaitable[str | None]] | None = None
    records: list[CallRecord] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    halted: str = ""
    parent: "TurnState | None" = None
    spent: Usage = field(default_factory=Usage)
    on_interrupt: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    aborted: bool = False
    ended: bool = False
    _started: float = field(default_factory=time.monotonic)
    _settings: tuple[Settings, Settings] | None = None

    @property
    def settings(self) -> Settings:
        """The session's settings as they are now, so that a host can tighten them mid-turn."""
        base = self.session.settings
        if self._settings is None or self._settings[0] is not base:
            self._settings = (base, base.changed("this turn", **self.overrides))
        return self._settings[1]

    @property
    def lineage(self) -> list["TurnState"]:
        """This activity and those above it. The last is the person's own."""
        return [self, *(self.parent.lineage if self.parent else ())]

    def charge(self, usage: Usage) -> None:
        """Count a reply. Whoever asked for it adds it to this session's own conversation."""
        self.spent += usage
        for payer in self.lineage[1:]:
            payer.spent += usage
            payer.session.conversation.add("aside", usage=asdict(usage))

    def hooks(self, when: Literal["pre", "post"]) -> tuple[Hook, ...]:
        def current() -> tuple[Hook, ...]:
            return self.settings.pre_tool_hooks if when == "pre" else self.settings.post_tool_hooks

        if any(hook.command for hook in current()):
            self.session.reload_settings()  # An earlier call may have changed a trusted script.
        return current()

    async def prepare_tools(self) -> None:
        for prepare in self.session.preparers:
            await prepare(self)

    def warn_once(self, text: str, key: str | None = None) -> None:
        """Give the person a caution, unless this session already has."""
        if (key := key or text) not in self.session.told:
            self.session.told.add(key)
            self.emit(Notice(text, "warning"))

    def halt(self, reason: str) -> None:
        self.halted = self.session.privacy.redact(f"A hook halted the turn. {reason}".strip())

    @property
    def seconds(self) -> float:
        """Time spent so far, without the time spent waiting for the person."""
        return time.monotonic() - self._started

    def emit(self, event: Event) -> None:
        event.session_id = self.session.id
        event.turn_number = self.session.turn_number
        event.timestamp = time.time()
        self.ended = self.ended or isinstance(event, TurnEnded)
        self.thread.post(event)

    @contextlib.contextmanager
    def clock_stopped(self) -> Iterator[None]:
        paused = time.monotonic()
        try:
            yield
        finally:
            self._started += time.monotonic() - paused

    async def ask(self, question: Question) -> str | None:
        """Put a question to the person. None means that nobody is there."""
        if (asker := self.session.host.on_question) is None:
            return None
        with self.clock_stopped():
            return await self.thread.run(lambda: asker(question))

    async def approve(self, request: ApprovalRequest) -> Decision | bool | None:
        """Put a call to the person. None means that nobody is there."""
        self.emit(PermissionRequired(request))
        if (approver := self.session.host.on_approval) is None:
            return None
        with self.clock_stopped():
            return await self.thread.run(lambda: approver(request))

    def turn_to_ask(self) -> AbstractAsyncContextManager[None]:
        """Subagents queue here, so that one yes can settle what the next would have asked."""
        return contextlib.nullcontext()

    def objection(self, intent: Intent) -> str | None:
        """Say why this kind of agent may not make a call that the gate would let through."""
        return None

    async def on_main_thread(self, function: Callable[[], R]) -> R:
        return await self.thread.run(function)


@dataclass(frozen=True)
class ToolContext:
    """Handed to a tool whose first parameter has this type."""

    turn: TurnState = field(repr=False)
    call_id: str
    intent: Intent = field(repr=False)
    prepared: Any = field(default=None, repr=False)

    @property
    def session(self) -> "Session":
        return self.turn.session

    @property
    def workspace(self) -> Path:
        return self.session.host.workspace

    @property
    def files(self) -> "FileCheckpoint":
        """Where a write is recorded, so that undoing the turn takes it back."""
        from seshat_jupyter.store.workspace.versions import FileCheckpoint, Versions

        made = FileCheckpoint(self.workspace, self.session.resources.get(Versions))
        return cast(FileCheckpoint, self.turn.checkpoint.parts.setdefault("files", made))

    def real_path(self, given: str) -> Path:
        """Return where a target of this call led when it was cleared, with no link left in it."""
        named = Place.of(given, self.workspace, False).named
        return next(place.real for place in self.intent.places if place.named == named)

    def show(self, data: dict[str, Any]) -> None:
        """Show the person a rich output, as a MIME bundle, while the tool still runs."""
        self.turn.emit(Output("", Displayed(self.session.privacy.redact_data(data))))

    def progress(self, text: str) -> None:
        """Show output to the person while the tool still runs."""
        self.turn.emit(ToolProgress(self.call_id, self.session.privacy.redact(text)))

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        """Call another tool, through the same hooks, gate and approval as any call."""
        from seshat_jupyter.runtime.calls.executor import run_calls

        records: list[CallRecord] = []
        call = ToolCall(new_call_id(), name, arguments)
        await run_calls(self.turn, [call], records.append)
        self.session.conversation.add("call", None, **records[0].facts())
        return records[0].result

    async def on_main_thread(self, function: Callable[[], R]) -> R:
        """Run a function on the thread that started the turn, which owns the namespace."""
        return await self.turn.on_main_thread(function)
