"""Magics that move through the conversation's history."""

from itertools import islice

from seshat_jupyter.analysis.flags import flags_and_words
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store.log import delete_session, find_session, list_sessions
from seshat_jupyter.views.html import note
from seshat_jupyter.views.reports import sessions_report

ACTIONS = ("list", "resume", "reset", "delete")
_LISTED = 30


def undo(host: KernelHost, line: str) -> None:
    _reverse(host, "undo", line)


def redo(host: KernelHost, line: str) -> None:
    _reverse(host, "redo", line)


def _reverse(host: KernelHost, direction: Direction, line: str) -> None:
    flags, _ = flags_and_words(f"agent_{direction}", line, most=0)
    said = host.reverse(direction, force="force" in flags)
    host.frontend.show(note(said))


def sessions(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_sessions", line, most=2)
    session = host.session
    match words:
        case [] | ["list"]:
            here = str(host.state.host.project)
            found = (s for s in list_sessions() if "all" in flags or s.workspace == here)
            host.frontend.show(sessions_report(list(islice(found, _LISTED)), session.id))
            return
        case ["reset"]:
            session.reset()
            said = "Started a new conversation. Your variables are as they were."
        case ["resume", id]:
            session.resume(id)
            said = " ".join(host.state.conversation.notices) or "That is the current conversation."
            host.state.conversation.notices.clear()
        case ["delete", id]:
            if (id := find_session(id)) == session.id:
                session.reset()
            delete_session(id)
            said = f"Deleted conversation {id}."
        case [action, *_] if action not in ACTIONS:
            raise ConfigError(unknown_name("action", action, ACTIONS))
        case _:
            raise ConfigError("Use: %agent_sessions [list | resume ID | reset | delete ID]")
    host.remember_session()
    host.frontend.show(note(said))
