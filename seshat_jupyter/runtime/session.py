"""One conversation, with its own tools, settings and grants."""

import contextlib
import os
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, Self

from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.events import Emit, Event
from seshat_jupyter.core.messages import ToolCall, Usage
from seshat_jupyter.core.results import Response, ToolResult
from seshat_jupyter.core.settings import Mode, Settings
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.archive import Archive
from seshat_jupyter.runtime.caller import Caller, Interrupted
from seshat_jupyter.runtime.context import Activity
from seshat_jupyter.runtime.conversation import Conversation
from seshat_jupyter.runtime.executor import run_calls
from seshat_jupyter.runtime.host import Host
from seshat_jupyter.runtime.models import choose_model
from seshat_jupyter.runtime.privacy import Privacy
from seshat_jupyter.runtime.registry import Registry
from seshat_jupyter.runtime.timeline import Reversal, Timeline
from seshat_jupyter.runtime.turn import Task, Turn
from seshat_jupyter.store.checkpoints import Checkpoint

MAX_PROMPT_CHARACTERS = 1_000_000


class Session:
    """A conversation with the agent. Get one from `Client.create_session`."""

    def __init__(
        self, host: Host, settings: Settings, tools: Registry, notebook: str | None = None
    ) -> None:
        self.host = host
        self.settings = settings
        self.tools = tools
        self.privacy = Privacy(host.runner)
        self.timeline = Timeline(host.runner.namespace, lambda: self.conversation)
        self.granted: set[str] = set()
        self.turn_number = 0
        self.last_request: bytes | None = None
        self._archive = Archive(host.workspace, notebook, self.privacy.redact_data)
        self.conversation = self._archive.new(settings.save_sessions)
        self._busy = threading.Lock()
        self._running: Activity | None = None
        self._closed = False

    def __repr__(self) -> str:
        return f"<Session {self.id}, {self.permission_mode}>"

    @property
    def id(self) -> str:
        return self.conversation.id

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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

    def run_task(
        self, task: Task, on_event: Emit | None, settings: Mapping[str, object]
    ) -> Response:
        with self.exclusive(task.prompt, settings) as activity:
            response: Response = activity.caller.serve(Turn(activity, task).run(), on_event)
        if response.stop_reason == "interrupted" and not activity.caller.interrupted:
            raise KeyboardInterrupt
        return response

    async def stream(self, prompt: str, **settings: object) -> AsyncIterator[Event]:
        """Run one turn and yield its events. The last is `TurnEnded`, with the response."""
        with self.exclusive(prompt, settings) as activity:
            events = activity.caller.stream(Turn(activity, Task(prompt)).run())
            async with contextlib.aclosing(events):
                async for event in events:
                    yield event

    def interrupt(self) -> None:
        """Stop the running turn, from any thread. Python code that has begun runs to its end."""
        if activity := self._running:
            activity.caller.cancel()

    def call_tool(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        on_event: Emit | None = None,
    ) -> ToolResult:
        """Run a tool with no model. This is the host's own call, so it never asks."""
        self._require_open()
        # A call made from inside a turn is undone with that turn.
        outer = self._running
        checkpoint = outer.checkpoint if outer else Checkpoint(name)
        activity = Activity(self, outer.settings if outer else self.settings, Caller(), checkpoint)
        activity.direct = True
        self._apply_privacy(activity.settings)
        call = ToolCall(f"call_{os.urandom(8).hex()}", name, dict(arguments or {}))
        try:
            activity.caller.serve(run_calls(activity, [call], lambda record: None), on_event)
        except Interrupted:
            raise KeyboardInterrupt from None
        finally:
            if not outer and checkpoint.names:
                self._keep(checkpoint)
        return activity.records[0].result

    def undo(self, *, force: bool = False) -> Reversal:
        """Restore the variables of the last turn, and take it out of the conversation.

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

    def resume(self, id: str) -> None:
        """Go on with a saved conversation, named by its id or the start of it."""
        with self._alone():
            if not (id and self.id.startswith(id)):
                self._switch_to(self._archive.open(id))

    def configure(self, **settings: object) -> None:
        """Change settings, such as `model=` or `max_steps=`, for this session."""
        changed = self.settings.changed("this session", **settings)
        choose_model(changed)
        self.settings = changed

    def set_permission_mode(self, mode: str) -> None:
        """Change the mode, and withdraw the grants that were given under the old one."""
        self.configure(permission_mode=str(mode))
        self.granted.clear()

    def register_tool(self, tool: Tool | Callable[..., Any]) -> Tool:
        return self.tools.add(tool)

    def unregister_tool(self, name: str) -> None:
        self.tools.remove(name)

    def get_tool_names(self) -> list[str]:
        return [tool.name for tool in self.tools]

    def close(self) -> None:
        self._closed = True
        self.interrupt()
        self.conversation.close()
        self.timeline.done.clear()
        self.timeline.undone.clear()

    def require_idle(self) -> None:
        with self._alone():
            return

    def _require_open(self) -> None:
        if self._closed:
            raise TurnError("This session is closed. Create another.")

    def _switch_to(self, conversation: Conversation) -> None:
        self.conversation.close()
        self.conversation, self.last_request = conversation, None

    def _apply_privacy(self, settings: Settings) -> None:
        self.privacy.level = settings.privacy
        self.privacy.learn_secrets()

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

    @contextlib.contextmanager
    def exclusive(self, prompt: str, overrides: Mapping[str, object]) -> Iterator[Activity]:
        """Hold the session for one turn or replay, and make it one step of undo."""
        if not isinstance(prompt, str) or not prompt.strip():
            raise TurnError("The prompt is empty. Say what you want to know or have done.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise TurnError(
                f"The prompt has {len(prompt):,} characters, and the limit is "
                f"{MAX_PROMPT_CHARACTERS:,}. Put the data in a variable or a file, and name it."
            )
        settings = self.settings.changed("this turn", **overrides)
        with self._alone():
            self._apply_privacy(settings)
            if self.privacy.schema_only and self.conversation.holds_values():
                self._switch_to(self._archive.new(settings.save_sessions))
                self.conversation.notices.append("Schema privacy starts a new conversation.")
            self.turn_number += 1
            checkpoint, head = Checkpoint(shorten(prompt, 80)), self.conversation.head
            checkpoint.span = (self.id, head, head)
            self._running = Activity(self, settings, Caller(), checkpoint)
            try:
                yield self._running
            finally:
                self._running = None
                if checkpoint.span and self.conversation.head != head:
                    checkpoint.span = (self.id, head, self.conversation.head)
                    self._keep(checkpoint)
