"""A conversation's tasks, plan and goal. Its modules are imported only once there is one."""

from seshat_jupyter.runtime.state.conversation import Conversation

ENTRY = "agenda"
BOARDS = ("plan", "tasks", "goal")


def has_agenda(conversation: Conversation) -> bool:
    return ENTRY in conversation.kinds
