"""The way behind the public API, for our own hosts and for tools that steer the agent itself.

pyproject.toml lists the modules that may import this.
"""

from typing import TYPE_CHECKING

from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext

if TYPE_CHECKING:
    from seshat_jupyter.runtime.calls.pause import Pause


def state_of(session: Session) -> SessionState:
    return session._state


def turn_of(context: TurnContext) -> TurnState:
    return context._turn


def pause_of(context: ToolContext) -> "Pause | None":
    """Return the way to ask in mid-call, if the call runs on a grant."""
    return context._pause


def runs_unasked(context: ToolContext) -> bool:
    """Whether a rule, a hook, `bypass` or the host itself has let the call run."""
    return context._unasked
