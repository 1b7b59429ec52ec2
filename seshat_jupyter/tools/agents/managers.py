"""A session's manager of subagents, set up to post their reports in the project's channels."""

import contextlib
from functools import partial

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.subagents.child import ChildSession
from seshat_jupyter.runtime.subagents.manager import Manager
from seshat_jupyter.runtime.subagents.subagent import Kind, Subagent
from seshat_jupyter.store.checkpoints import Checkpoint


def manager_of(session: SessionState) -> Manager:
    root = session.root if isinstance(session, ChildSession) else session
    manager = root.resources.get(Manager)
    manager.root, manager.on_report = root, partial(_post_report, root)
    return manager


async def start_background(
    session: SessionState, prompt: str, agent_type: str = "general"
) -> Subagent:
    """Start a background agent with no tool call. Raise `ToolError` if a limit is in the way."""
    session.reload_settings()
    origin = TurnState(session, {}, ThreadBridge(), Checkpoint(shorten(prompt, 80)))
    return await manager_of(session).start(origin, Kind(agent_type), prompt, background=True)


def _post_report(root: SessionState, id: str, title: str, text: str, value_free: bool) -> None:
    from seshat_jupyter.tools.channels.posts import report_finished

    # The report has also gone to the parent, so a full disk loses nothing.
    with contextlib.suppress(SeshatError, OSError):
        report_finished(root, id, title, text, value_free)
