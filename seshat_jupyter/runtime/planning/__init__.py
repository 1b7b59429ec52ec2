"""A conversation's tasks, plan and goal. Its modules are imported only once there is one."""

from seshat_jupyter.runtime.state.session_state import SessionState

ENTRY = "agenda"
BOARDS = ("plan", "tasks", "goal")


def uses_agenda(session: SessionState) -> bool:
    """Boards may also be left from another conversation."""
    return ENTRY in session.conversation.kinds or not session.boards.keys().isdisjoint(BOARDS)
