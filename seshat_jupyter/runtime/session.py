"""One conversation, with its own tools, settings and grants."""

import asyncio
import contextlib
import threading
import warnings
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar
from weakref import WeakSet

from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.core.events import BoardChanged, Emit, Event, TurnEnded
from seshat_jupyter.core.messages import ToolCall, Usage, new_call_id
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.results import CallRecord, Response, ToolResult
from seshat_jupyter.core.settings import SETTINGS, Mode, Settings
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.policy.grants import Grant, Grants
from seshat_jupyter.runtime.calls.executor import run_calls
from seshat_jupyter.runtime.calls.resilience import Breaker, ResultCache
from seshat_jupyter.runtime.loop.budget import Ledger
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.loop.turn import Task, Turn
from seshat_jupyter.runtime.planning import BOARDS, has_agenda
from seshat_jupyter.runtime.state.archive import Archive
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.host import Host
from seshat_jupyter.runtime.state.inbox import Inbox
from seshat_jupyter.runtime.state.models import choose_model, model_size
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.state.resources import Resources
from seshat_jupyter.runtime.tool_context import TurnState
from seshat_jupyter.runtime.toolset.cautions import OPEN_SHELL, shell_is_still_open
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.sent_tools import SentTools
from seshat_jupyter.runtime.toolset.surface import Filters, ToolSurface, build_surface
from seshat_jupyter.runtime.undo.timeline import Reversal, Timeline
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.config import load_layers
from seshat_jupyter.system.event_loop import run_to_end
from seshat_jupyter.system.interrupts import Interrupted

T = TypeVar("T")

MAX_PROMPT_CHARACTERS = 1_000_000


class Session:
    """A conversation with the agent. Get one from `Client.create_session`."""

    def __init__(self, host: Host, settings: Settings, tools: Registry, filters: Filters) -> None:
        self.host = host
        self.settings = settings
        self.tools = tools
        self.filters = filters
        self.privacy = Privacy(host.runner)
        self.timeline = Timeline(host.runner.namespace, lambda: self.conversation)
        self.granted = Grants()
        self.sent_tools = SentTools()
        self.breaker = Breaker()
        self.cache = ResultCache()
        self.told: set[str] = set()  # Cautions that the person has already been given.
        self.turn_number = 0
        self.last_request: bytes | None = None
        self.resources = Resources()
        self.inbox = Inbox()
        self.ledger = Ledger()
        self.served: list[TurnState] = []  # Those whose thread takes jobs now, outermost first.
        self.followed: WeakSet[TurnState] = WeakSet()  # Those whose settings a subagent follows.
        self.boards: dict[str, Board] = {}
        # A host with a screen sets these, for work that goes on between turns. Any thread calls
        # them, and cancelling the future withdraws the ask.
        self.on_board: Callable[[Board], None] = lambda board: None
        self.on_background_ask: Callable[[ApprovalRequest | Question], Future[Any]] | None = None
        # Awaited before each turn and each call of the host's, to bring the tools up to date.
        self.preparers: list[Callable[[TurnState], Awaitable[None]]] = []
        notebook = str(host.notebook.path) if host.notebook and host.notebook.path else None
        self._archive = Archive(host.workspace, notebook, self.privacy.redact_data)
        self.conversation = self._archive.new(settings.save_sessions)
        self._busy = threading.Lock()
        self._running: TurnState | None = None
        self.closed = False

    def __repr__(self) -> str:
        return f"<Session {self.id}, {self.settings.profile}, {self.permission_mode}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def id(self) -> str:
        return self.conversation.id

    @property
    def permission_mode(self) -> Mode:
        return self.settings.permission_mode

    @property
    def usage(self) -> Usage:
        return self.conversation.usage

    def submit_message(
        self, prompt: str, *, on_event: Emit | None = None, **settings: object
    ) -> Response:
        """Run one turn. `settings`, such as `model=`, hold for this turn only.

        Events, approvals and code all run on the calling thread. A limit is reported in
        `stop_reason`, a model that fails raises `ModelError`, and Ctrl+C is raised once the
        conversation is in order again.
        """
        return self.run_task(Task(prompt), on_event, settings)

    async def stream(self, prompt: str, **settings: object) -> AsyncIterator[Event]:
        """Run one turn and yield its events. The last is `TurnEnded`, with the response."""
        with self.exclusive(prompt, settings) as turn:
            events = turn.thread.stream(self._serving(turn, Turn(turn, Task(prompt)).run()))
            last: Event | None = None
            try:
                async with contextlib.aclosing(events):
                    async for event in events:
                        if isinstance(event, TurnEnded):
                            last = event
                        else:
                            yield event
            except Exception:
                if last:
                    yield last
                raise
        # Only now, so that a host which stops at this event finds the session free.
        if last:
            yield last

    def interrupt(self) -> None:
        """Stop the running turn, from any thread. Python code that has begun runs to its end."""
        if turn := self._running:
            turn.thread.cancel()

    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, on_event: Emit | None = None
    ) -> ToolResult:
        """Run a tool with no model. As the host's own call it never asks, but rules still bind."""
        self._require_open()
        require_person("call tools as the host")
        if not isinstance(name, str):
            raise ConfigError(f"call_tool takes the name of a tool, not {name!r}.")
        # A call made from inside a turn is undone with that turn.
        outer = self._running
        checkpoint = outer.checkpoint if outer else Checkpoint(name)
        turn = TurnState(self, outer.overrides if outer else {}, ThreadBridge(), checkpoint, True)
        self._get_ready(turn)
        call = ToolCall(new_call_id(), name, dict(arguments or {}))

        def report(record: CallRecord) -> None:
            if not outer:
                self.conversation.add("call", None, **record.facts())

        async def run() -> None:
            await turn.prepare_tools()
            await run_calls(turn, [call], report)

        try:
            turn.thread.serve(self._serving(turn, run()), on_event)
        except Interrupted:
            raise KeyboardInterrupt from None
        finally:
            if not outer and checkpoint.names:
                self._keep(checkpoint)
        return turn.records[0].result

    def undo(self, *, force: bool = False) -> Reversal:
        """Restore the last turn's variables and files, and take it out of the conversation.

        It refuses to overwrite later changes, unless `force` is set. `redo` then brings them back.
        """
        with self._alone():
            return self.timeline.reverse("undo", force)

    def redo(self, *, force: bool = False) -> Reversal:
        """Apply the last undone turn again, without running its code."""
        with self._alone():
            return self.timeline.reverse("redo", force)

    def reset(self) -> None:
        """Start a new conversation. The old one stays saved, and variables stay as they are."""
        with self._alone():
            self._switch_to(self._archive.new(self.settings.save_sessions))
            self.inbox.clear()

    def resume(self, id: str) -> None:
        """Go on with a saved conversation, named by its id or the start of it."""
        with self._alone():
            if not (id and self.id.startswith(id)):
                self._switch_to(self._archive.open(id))
                self.inbox.clear()

    def configure(self, **settings: object) -> None:
        """Change settings, such as `model=` or `deny=`. Rules and hooks are added to."""
        if settings.keys() - {"deny", "ask"} and settings != {"permission_mode": "never"}:
            require_person("change settings")
        changed = self.settings.changed("this session", **settings)
        if "model" in settings:
            choose_model(changed)
        if "permission_mode" in settings or "profile" in settings:
            self.granted.revoke()
        replaced = {
            name for name in settings if name not in SETTINGS or not SETTINGS[name]["adds_up"]
        }
        for turn in filter(None, (self._running, *self.followed)):
            turn.overrides = {n: v for n, v in turn.overrides.items() if n not in replaced}
        self._change(lambda: setattr(self, "settings", changed))

    def set_permission_mode(self, mode: str) -> None:
        """Change the mode, and withdraw the grants that were given under the old one."""
        self.configure(permission_mode=str(mode))

    def grants(self) -> list[Grant]:
        """List what the person has allowed beyond one call."""
        return list(self.granted)

    def revoke_grant(self, id: int | None = None) -> None:
        """Withdraw the grant with this id, or with None all of them."""
        self.granted.revoke(id)

    def register_tool(self, tool: Tool | Callable[..., Any]) -> Tool:
        require_person("add tools")
        return self.tools.add(tool)

    def unregister_tool(self, name: str) -> None:
        self._change(lambda: self.tools.removed.add(self.tools.named(name).name))

    def restore_tool(self, name: str) -> None:
        """Bring back a tool that `unregister_tool` removed."""
        require_person("restore tools")
        self.tools.removed.discard(self.tools.named(name).name)

    def get_tool_names(self) -> list[str]:
        return [tool.name for tool in self.tools]

    def build_tool_surface(self) -> ToolSurface:
        """Return what this session's model would see."""
        return self.surface_for(self.settings, None)

    def close(self) -> None:
        self.closed = True
        self.interrupt()
        self.conversation.close()
        if self.resources:
            run_to_end(self.resources.aclose())
        self.timeline.done.clear()
        self.timeline.undone.clear()

    # What follows is for the runtime's own use.

    @property
    def running(self) -> TurnState | None:
        return self._running

    def run_task(
        self, task: Task, on_event: Emit | None, settings: Mapping[str, object]
    ) -> Response:
        with self.exclusive(task.prompt, settings) as turn:
            work = self._serving(turn, Turn(turn, task).run())
            response: Response = turn.thread.serve(work, on_event)
        by_keyboard = turn.aborted or not turn.thread.interrupted
        if response.stop_reason == "interrupted" and by_keyboard:
            raise KeyboardInterrupt
        return response

    def surface_for(self, settings: Settings, model: ModelInfo | None) -> ToolSurface:
        size = model_size(settings, model)
        built = build_surface(self.tools, settings, self.filters, size, self.host.workspace)
        return replace(built, render=self.host.render_surface)

    def reload_settings(self) -> None:
        """Read the files and the environment again. A changed hook script loses its trust here."""
        self.settings = self.settings.rebased(load_layers(self.host.project))

    def post_board(self, board: Board) -> None:
        """Show the person the new state of some longer work. Any thread may call this."""
        redact = self.privacy.redact
        rows = tuple(replace(r, text=redact(r.text), detail=redact(r.detail)) for r in board.rows)
        self.boards[board.name] = board = Board(board.name, redact(board.title), rows)
        if (turn := self._running) and not turn.ended:
            turn.emit(BoardChanged(board))
        self.on_board(board)

    def move_workspace(self, folder: Path) -> None:
        self.host = replace(self.host, workspace=folder)

    def require_idle(self) -> None:
        with self._alone():
            return

    @contextlib.contextmanager
    def exclusive(self, prompt: str, overrides: Mapping[str, object]) -> Iterator[TurnState]:
        """Hold the session for one turn or replay, and make it one step of undo."""
        _check_prompt(prompt)
        with self._alone():
            require_person("start a turn")
            turn = TurnState(self, overrides, ThreadBridge(), Checkpoint(shorten(prompt, 80)))
            self._get_ready(turn)
            if self.privacy.schema_only and self.conversation.holds_values():
                self._switch_to(self._archive.new(turn.settings.save_sessions))
                self.conversation.notices.append("Schema privacy starts a new conversation.")
            self.turn_number += 1
            checkpoint, head = turn.checkpoint, self.conversation.head
            checkpoint.span = (self.id, head, head)
            self._running = turn
            try:
                yield turn
            finally:
                self._running = None
                self.granted.end_turn()
                if checkpoint.span and self.conversation.head != head:
                    checkpoint.span = (self.id, head, self.conversation.head)
                    self._keep(checkpoint)

    async def _serving(self, turn: TurnState, work: Awaitable[T]) -> T:
        """Let subagents reach the person through this work, and stop them if it is interrupted."""
        self.served.append(turn)
        interrupted = True
        try:
            result = await work
            interrupted = isinstance(result, Response) and result.stop_reason == "interrupted"
            return result
        except Exception as error:
            interrupted = isinstance(error, Interrupted)
            raise
        finally:
            self.served.remove(turn)
            stops, turn.on_interrupt = turn.on_interrupt, []
            if interrupted and stops:
                await asyncio.gather(*(stop() for stop in stops))

    def _get_ready(self, turn: TurnState) -> None:
        if not self._running:
            self.reload_settings()
            self.privacy.level = turn.settings.privacy
        if not turn.settings.save_sessions:
            self.conversation.close()
        self.privacy.learn_settings(turn.settings)
        self.privacy.learn_secrets()

    def _change(self, change: Callable[[], object]) -> None:
        was_open = shell_is_still_open(self.tools, self.settings)
        change()
        if shell_is_still_open(self.tools, self.settings) and not was_open:
            self.told.add(OPEN_SHELL)
            warnings.warn(OPEN_SHELL, stacklevel=3)

    def _require_open(self) -> None:
        if self.closed:
            raise TurnError("This session is closed. Create another.")

    def _switch_to(self, conversation: Conversation) -> None:
        self.conversation.close()
        self.conversation, self.last_request = conversation, None
        if has_agenda(conversation) or self.boards.keys() & set(BOARDS):
            from seshat_jupyter.runtime.planning.boards import refresh

            refresh(self)

    def _keep(self, checkpoint: Checkpoint) -> None:
        self.timeline.push(checkpoint)
        if not self.host.runner.shows_output:  # A kernel does this after every cell, and says so.
            self.timeline.trim(self.settings.undo_memory)

    @contextlib.contextmanager
    def _alone(self) -> Iterator[None]:
        self._require_open()
        if not self._busy.acquire(blocking=False):
            raise TurnError("A turn is already running in this session.")
        try:
            yield
        finally:
            self._busy.release()


def _check_prompt(prompt: object) -> None:
    if not isinstance(prompt, str) or not prompt.strip():
        raise TurnError("The prompt is empty. Say what you want to know or have done.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise TurnError(
            f"The prompt has {len(prompt):,} characters, and the limit is "
            f"{MAX_PROMPT_CHARACTERS:,}. Put the data in a variable or a file, and name it."
        )
