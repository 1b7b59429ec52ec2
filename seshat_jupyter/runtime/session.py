"""The public API of one conversation. docs/python-api.md lists every public member."""

import contextlib
import warnings
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from functools import partial
from typing import Any, Self

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.events import Emit, Event
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.results import Response, ToolResult
from seshat_jupyter.core.settings import SETTINGS, THIS_SESSION, Mode
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.policy.grants import Grant
from seshat_jupyter.runtime.loop.start import (
    run_host_call,
    run_task,
    stream_task,
    switch_conversation,
)
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.state import protections
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.toolset.cautions import OPEN_SHELL, shell_is_still_open
from seshat_jupyter.runtime.toolset.surface import ToolSurface
from seshat_jupyter.runtime.undo.timeline import Reversal
from seshat_jupyter.system.event_loop import run_to_end


class Session:
    """A conversation with the agent. Get one from `Client.create_session`."""

    def __init__(self, state: SessionState) -> None:
        self._state = state
        state.public = self
        state.on_change.append(partial(protections.record, state))

    def __repr__(self) -> str:
        return f"<Session {self.id}, {self._state.settings.profile}, {self.permission_mode}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def permission_mode(self) -> Mode:
        return self._state.settings.permission_mode

    @property
    def usage(self) -> Usage:
        return self._state.conversation.usage

    def submit_message(
        self, prompt: str, *, on_event: Emit | None = None, **settings: object
    ) -> Response:
        """Run one turn. `settings`, such as `model=`, hold for this turn only.

        Events, approvals and code all run on the calling thread. A limit is reported in
        `stop_reason`, a model that fails raises `ModelError`, and Ctrl+C is raised once the
        conversation is in order again.
        """
        return run_task(self._state, Task(prompt), on_event, settings)

    def stream(self, prompt: str, **settings: object) -> AsyncIterator[Event]:
        """Run one turn and yield its events. The last is `TurnEnded`, with the response."""
        return stream_task(self._state, Task(prompt), settings)

    def interrupt(self) -> None:
        """Stop the running turn, from any thread. Python code that has begun runs to its end."""
        if turn := self._state.running:
            turn.thread.cancel()

    def call_tool(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, on_event: Emit | None = None
    ) -> ToolResult:
        """Run a tool with no model. As the host's own call it never asks, but rules still bind."""
        self._state.require_open()
        require_person("call tools as the host")
        if not isinstance(name, str):
            raise ConfigError(f"call_tool takes the name of a tool, not {name!r}.")
        return run_host_call(self._state, name, dict(arguments or {}), on_event)

    def undo(self, *, force: bool = False) -> Reversal:
        """Restore the last turn's variables and files, and take it out of the conversation.

        It refuses to overwrite later changes, unless `force` is set. `redo` then brings them back.
        """
        return self._state.reverse("undo", force)

    def redo(self, *, force: bool = False) -> Reversal:
        """Apply the last undone turn again, without running its code."""
        return self._state.reverse("redo", force)

    def reset(self) -> None:
        """Start a new conversation. The old one stays saved, and variables stay as they are."""
        state = self._state
        with state.alone():
            switch_conversation(state, state.archive.new(state.settings.save_sessions))
            state.inbox.clear()

    def resume(self, id: str) -> None:
        """Go on with a saved conversation, named by its id or the start of it."""
        state = self._state
        with state.alone():
            if not (id and self.id.startswith(id)):
                switch_conversation(state, state.archive.open(id))
                state.inbox.clear()

    def configure(self, **settings: object) -> None:
        """Change settings, such as `model=` or `deny=`. Rules and hooks are added to."""
        state = self._state
        if settings.keys() - {"deny", "ask"} and settings != {"permission_mode": "never"}:
            require_person("change settings")
        changed = state.settings.changed(THIS_SESSION, **settings)
        if "model" in settings:
            choose_model(changed)
        if "permission_mode" in settings or "profile" in settings:
            state.granted.revoke()
        replaced = {
            name for name in settings if name not in SETTINGS or not SETTINGS[name]["adds_up"]
        }
        for turn in filter(None, (state.running, *state.followed)):
            turn.overrides = {n: v for n, v in turn.overrides.items() if n not in replaced}
        with _warning_of_an_open_shell(state):
            state.settings = changed

    def set_permission_mode(self, mode: str) -> None:
        """Change the mode, and withdraw the grants that were given under the old one."""
        self.configure(permission_mode=str(mode))

    def grants(self) -> list[Grant]:
        """List what the person has allowed beyond one call."""
        return list(self._state.granted)

    def revoke_grant(self, id: int | None = None) -> None:
        """Withdraw the grant with this id, or with None all of them."""
        self._state.granted.revoke(id)

    def register_tool(self, tool: Tool | Callable[..., Any]) -> Tool:
        require_person("add tools")
        return self._state.tools.add(tool)

    def unregister_tool(self, name: str) -> None:
        tools = self._state.tools
        with _warning_of_an_open_shell(self._state):
            tools.removed.add(tools.named(name).name)
            self._state.announce_change()

    def restore_tool(self, name: str) -> None:
        """Bring back a tool that `unregister_tool` removed."""
        require_person("restore tools")
        tools = self._state.tools
        tools.removed.discard(tools.named(name).name)
        self._state.announce_change()

    def get_tool_names(self) -> list[str]:
        return [tool.name for tool in self._state.tools]

    def build_tool_surface(self) -> ToolSurface:
        """Return what this session's model would see."""
        return self._state.surface_for(self._state.settings, None)

    def close(self) -> None:
        state = self._state
        state.closed = True
        self.interrupt()
        state.conversation.close()
        if state.resources:
            run_to_end(state.resources.aclose())
        state.timeline.done.clear()
        state.timeline.undone.clear()


@contextlib.contextmanager
def _warning_of_an_open_shell(state: SessionState) -> Iterator[None]:
    was_open = shell_is_still_open(state.tools, state.settings)
    yield
    if shell_is_still_open(state.tools, state.settings) and not was_open:
        state.told.add(OPEN_SHELL)
        warnings.warn(OPEN_SHELL, stacklevel=4)
