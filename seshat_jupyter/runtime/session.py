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
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.caller import Caller, Interrupted
from seshat_jupyter.runtime.context import Activity
from seshat_jupyter.runtime.conversation import Conversation
from seshat_jupyter.runtime.executor import run_calls
from seshat_jupyter.runtime.host import Host
from seshat_jupyter.runtime.models import choose_model
from seshat_jupyter.runtime.registry import Registry
from seshat_jupyter.runtime.turn import Turn

MAX_PROMPT_CHARACTERS = 1_000_000


class Session:
    """A conversation with the agent. Get one from `Client.create_session`."""

    def __init__(self, host: Host, settings: Settings, tools: Registry) -> None:
        self.id = os.urandom(6).hex()
        self.host = host
        self.settings = settings
        self.tools = tools
        self.conversation = Conversation()
        self.granted: set[str] = set()
        self.responses: list[Response] = []
        self.turn_number = 0
        self._busy = threading.Lock()
        self._running: Activity | None = None
        self._closed = False

    def __repr__(self) -> str:
        return f"<Session {self.id}: {len(self.responses)} turns, {self.permission_mode}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def permission_mode(self) -> Mode:
        return self.settings.permission_mode

    @property
    def usage(self) -> Usage:
        return sum((response.usage for response in self.responses), Usage())

    def submit_message(
        self, prompt: str, *, on_event: Emit | None = None, **settings: object
    ) -> Response:
        """Run one turn. `settings`, such as `model=`, hold for this turn only.

        Events, approvals and code all run on the calling thread. A limit is reported in
        `stop_reason`, a model that fails raises `ModelError`, and Ctrl+C is raised once the
        conversation is in order again.
        """
        with self._turn(prompt, settings) as activity:
            response: Response = activity.caller.serve(Turn(activity, prompt).run(), on_event)
        if response.stop_reason == "interrupted" and not activity.caller.interrupted:
            raise KeyboardInterrupt
        return response

    async def stream(self, prompt: str, **settings: object) -> AsyncIterator[Event]:
        """Run one turn and yield its events. The last is `TurnEnded`, with the response."""
        with self._turn(prompt, settings) as activity:
            events = activity.caller.stream(Turn(activity, prompt).run())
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
        activity = Activity(self, self.settings, Caller(), direct=True)
        call = ToolCall(f"call_{os.urandom(8).hex()}", name, dict(arguments or {}))
        try:
            activity.caller.serve(run_calls(activity, [call], lambda record: None), on_event)
        except Interrupted:
            raise KeyboardInterrupt from None
        return activity.records[0].result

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

    def _require_open(self) -> None:
        if self._closed:
            raise TurnError("This session is closed. Create another.")

    @contextlib.contextmanager
    def _turn(self, prompt: str, overrides: Mapping[str, object]) -> Iterator[Activity]:
        self._require_open()
        if not isinstance(prompt, str) or not prompt.strip():
            raise TurnError("The prompt is empty. Say what you want to know or have done.")
        if len(prompt) > MAX_PROMPT_CHARACTERS:
            raise TurnError(
                f"The prompt has {len(prompt):,} characters, and the limit is "
                f"{MAX_PROMPT_CHARACTERS:,}. Put the data in a variable or a file, and name it."
            )
        settings = self.settings.changed("this turn", **overrides)
        if not self._busy.acquire(blocking=False):
            raise TurnError("A turn is already running in this session.")
        try:
            self.turn_number += 1
            self._running = Activity(self, settings, Caller())
            yield self._running
        finally:
            self._running = None
            self._busy.release()
