"""What a session holds, and what one of its turns holds. Each refers to the other."""

import asyncio
import contextlib
import threading
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast
from weakref import WeakSet

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.events import BoardChanged, Event, Notice, PermissionRequired, TurnEnded
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.hooks import Hook
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.results import CallRecord, Preview
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.data.connections import connections_in
from seshat_jupyter.policy.grants import Grants
from seshat_jupyter.runtime.calls.resilience import Breaker, ResultCache
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.state.archive import Archive
from seshat_jupyter.runtime.state.host import Host
from seshat_jupyter.runtime.state.inbox import Inbox
from seshat_jupyter.runtime.state.models import model_size
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.state.resources import Resources
from seshat_jupyter.runtime.toolset.cautions import cautions
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.sent_tools import SentTools
from seshat_jupyter.runtime.toolset.surface import Filters, ToolSurface, build_surface
from seshat_jupyter.runtime.undo.timeline import Direction, Reversal, Timeline
from seshat_jupyter.store.checkpoints import Checkpoint, Step
from seshat_jupyter.store.config import load_layers

if TYPE_CHECKING:
    from seshat_jupyter.core.boards import Board
    from seshat_jupyter.effects.file_watch import Seen
    from seshat_jupyter.policy.intent import Intent
    from seshat_jupyter.store.workspace.versions import FileCheckpoint

R = TypeVar("R")


class SessionState:
    """All that lies behind a `Session`.

    Attributes:
        on_change: Called when the settings are replaced, or a tool is removed or restored.
        told: Cautions that the person has already been given.
        reserved: The requests under way, each with who pays and the most that it can cost.
        served: The turns whose thread takes work now, outermost first.
        followed: The turns whose settings a subagent follows.
        on_board: With `on_background_ask`, set by a host with a screen, for work that goes on
            between turns. Any thread calls them, and cancelling the future withdraws the ask.
        preparers: Awaited before each turn and each call of the host's, to update the tools.
        public: The `Session` in front of it, once there is one.
    """

    def __init__(self, host: Host, settings: Settings, tools: Registry, filters: Filters) -> None:
        self.host = host
        self._settings = settings
        self.on_change: list[Callable[[], None]] = []
        self.tools = tools
        self.filters = filters
        self.privacy = Privacy(host.runner)
        self.timeline = Timeline(host.runner.namespace, lambda: self.conversation, self.privacy)
        self.granted = Grants()
        self.sent_tools = SentTools()
        self.breaker = Breaker()
        self.cache = ResultCache()
        self.told: set[str] = set()
        self.turn_number = 0
        self.last_request: bytes | None = None
        self.resources = Resources()
        self.inbox = Inbox()
        self.reserved: dict[asyncio.Event, tuple[Sequence[TurnState], Usage]] = {}
        self.running: TurnState | None = None
        self.served: list[TurnState] = []
        self.followed: WeakSet[TurnState] = WeakSet()
        self.boards: dict[str, Board] = {}
        self.on_board: Callable[[Board], None] = lambda board: None
        self.on_background_ask: Callable[[ApprovalRequest | Question], Future[Any]] | None = None
        self.preparers: list[Callable[[TurnState], Awaitable[None]]] = []
        notebook = str(host.notebook.path) if host.notebook and host.notebook.path else None
        self.archive = Archive(host.workspace, notebook, self.privacy.redact_data)
        self.conversation = self.archive.new(settings.save_sessions)
        self.public: object = None
        self.closed = False
        self._busy = threading.Lock()

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def settings(self) -> Settings:
        return self._settings

    @settings.setter
    def settings(self, settings: Settings) -> None:
        if settings is not self._settings:  # Reading unchanged files again is no change.
            self._settings = settings
            self.announce_change()

    def announce_change(self) -> None:
        for listener in list(self.on_change):
            listener()

    def surface_for(self, settings: Settings, model: ModelInfo | None) -> ToolSurface:
        size = model_size(settings, model)
        workspace, databases = self.host.workspace, connections_in(self.host.runner.namespace)
        built = build_surface(self.tools, settings, self.filters, size, workspace, bool(databases))
        return replace(built, render=self.host.render_surface)

    def reload_settings(self) -> None:
        """Read the files and the environment again. A changed hook script loses its trust here."""
        self.settings = self.settings.rebased(load_layers(self.host.project))

    def post_board(self, board: "Board") -> None:
        """Show the person the new state of some longer work. Any thread may call this."""
        redact = self.privacy.redact
        rows = tuple(replace(r, text=redact(r.text), detail=redact(r.detail)) for r in board.rows)
        self.boards[board.name] = board = replace(board, title=redact(board.title), rows=rows)
        if (turn := self.running) and not turn.ended:
            turn.emit(BoardChanged(board))
        self.on_board(board)

    def reverse(
        self, direction: Direction, force: bool, through: Checkpoint | None = None
    ) -> Reversal:
        """Undo or redo the nearest turn, or all as far as `through`."""
        from seshat_jupyter.runtime.undo.modules import ModulesInStep

        began, timeline = time.time_ns(), self.timeline
        modules, limit = self.resources.get(ModulesInStep), self.settings.undo_memory
        with self.alone(), modules.reversing(timeline, self.host.runner, limit) as reloads:
            if through:
                reversal = timeline.reverse_through(through, direction, force)
            else:
                reversal = timeline.reverse(direction, force)
            self.trim_saved_files(began)
        return replace(reversal, reloads=tuple(reloads))

    def trim_saved_files(self, keep_since: int) -> None:
        """Keep saved file versions under `undo_disk`, sparing those from a given time on."""
        from seshat_jupyter.effects.saved_versions import SavedVersions

        with contextlib.suppress(OSError):
            store = SavedVersions(seshat_home(), self.host.workspace)
            store.trim(self.settings.undo_disk, keep_since)

    def move_workspace(self, folder: Path) -> None:
        self.host = self.host._replace(workspace=folder)

    def require_open(self) -> None:
        if self.closed:
            raise TurnError("This session is closed. Create another.")

    def require_idle(self) -> None:
        with self.alone():
            return

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        self.require_open()
        if not self._busy.acquire(blocking=False):
            raise TurnError("A turn is already running in this session.")
        try:
            yield
        finally:
            self._busy.release()


@dataclass(eq=False)
class TurnState:
    """The state of one turn, or of one call that the host makes itself.

    Attributes:
        host_call: The tool that the host called, if this is no turn of a model's.
        parent: For the turn of a subagent, the turn that started it.
        spent: What it has used, its subagents included.
        on_interrupt: Awaited if it is interrupted, to stop what it has left running.
        aborted: The person interrupted while a subagent of theirs was using their thread.
        ended: `TurnEnded` has been sent.
        is_outside: It is one call of an outside agent's.
        already_ran: In a repair, the part of the failed cell that had run.
    """

    session: SessionState
    overrides: Mapping[str, object]
    thread: ThreadBridge[Any]
    checkpoint: Checkpoint
    host_call: str | None = None
    model: ModelInfo | None = None
    judge: Callable[[Tool, Preview], Awaitable[str | None]] | None = None
    records: list[CallRecord] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    replies: int = 0
    halted: str = ""
    parent: "TurnState | None" = None
    spent: Usage = field(default_factory=Usage)
    on_interrupt: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    aborted: bool = False
    ended: bool = False
    already_ran: str | None = None
    is_outside: bool = False
    _started: float = field(default_factory=time.monotonic)
    _settings: tuple[Settings, Settings] | None = None

    @property
    def direct(self) -> bool:
        return self.host_call is not None

    @property
    def hides_values(self) -> bool:
        """The host's own call is the person's: they may read everything, and pass their data."""
        return self.session.privacy.schema_only and not self.direct

    @property
    def settings(self) -> Settings:
        """The session's settings as they are now, so that a host can tighten them mid-turn."""
        base = self.session.settings
        if self._settings is None or self._settings[0] is not base:
            self._settings = (base, base.changed("this turn", **self.overrides))
        return self._settings[1]

    @property
    def lineage(self) -> list["TurnState"]:
        """This turn and those above it. The last is the person's own."""
        return [self, *(self.parent.lineage if self.parent else ())]

    def files(self) -> "FileCheckpoint":
        """Where a change to a file is recorded, so that undoing the turn takes it back."""
        from seshat_jupyter.store.workspace.versions import FileCheckpoint, Versions

        if "files" not in (parts := self.checkpoint.parts):
            seen = self.session.resources.get(Versions)
            made = FileCheckpoint(self.session.host.workspace, seen, self.settings.undo_disk)
            parts.setdefault("files", made)
        return cast("FileCheckpoint", parts["files"])

    def record_files(self, seen: "Seen", step: Step | None) -> None:
        if seen.gap or any(not effect.foreign for effect in seen.effects):
            self.files().adopt(seen.effects, seen.gap, step)

    def charge(self, usage: Usage) -> None:
        """Count a reply. Whoever asked for it adds it to this session's own conversation."""
        self.spent += usage
        for payer in self.lineage[1:]:
            payer.spent += usage
            payer.session.conversation.add("aside", usage=asdict(usage))

    def charge_aside(self, usage: Usage) -> None:
        """Count a request that adds no reply to the conversation."""
        self.charge(usage)
        self.session.conversation.add("aside", usage=asdict(usage))

    def hooks(self, when: Literal["pre", "post"]) -> tuple[Hook, ...]:
        def current() -> tuple[Hook, ...]:
            return self.settings.pre_tool_hooks if when == "pre" else self.settings.post_tool_hooks

        if any(hook.command for hook in current()):
            self.session.reload_settings()  # An earlier call may have changed a trusted script.
        return current()

    async def prepare_tools(self) -> None:
        for prepare in self.session.preparers:
            await prepare(self)
        settings = self.settings
        # A subagent has only some of the tools that its parent's hooks are for.
        if not self.parent and (hooks := (*settings.pre_tool_hooks, *settings.post_tool_hooks)):
            from seshat_jupyter.policy.hooks.reach import check_reach

            for caution in check_reach(hooks, self.session.tools.everything()):
                self.warn_once(caution)

    def warn_once(self, text: str, key: str | None = None) -> None:
        """Give the person a caution, unless this session already has."""
        if (key := key or text) not in self.session.told:
            self.session.told.add(key)
            self.emit(Notice(text, "warning"))

    def give_cautions(self) -> None:
        for caution in cautions(self.session.tools, self.settings):
            self.warn_once(caution)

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

    def check_budget(self, input_tokens: int) -> None:
        """Raise `OverBudget` if this kind of agent has a limit besides the caps in settings."""

    def objection(self, intent: "Intent") -> str | None:
        """Say why this kind of agent may not make a call that the gate would let through."""
        return None

    async def on_main_thread(self, function: Callable[[], R]) -> R:
        return await self.thread.run(function)
