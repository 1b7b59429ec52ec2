"""Reading and writing channels for a session. Everything here blocks, and works on any thread."""

import contextlib
import time

from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.text import clip, count, replace_surrogates, shorten
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.channels import (
    MAX_TEXT,
    PERSON,
    ChannelError,
    ChannelStore,
    Draft,
    Message,
    Thread,
    message_number,
)

MOST_THREADS = 50
MOST_MESSAGES = 50
WITHHELD = "Withheld: it was written without schema privacy."


class Origins(dict[str, int]):
    """The threads that started a session's agents, by agent id."""


def store_of(session: SessionState) -> ChannelStore:
    return ChannelStore(session.host.project)


def threads(session: SessionState, channel: str | None = None) -> list[Thread]:
    """Return the threads that were written in last, newest first."""
    dispatch(session)
    return store_of(session).threads(channel, MOST_THREADS, MOST_MESSAGES)


def react_as_person(session: SessionState, message_id: int | str, emoji: str) -> Message:
    """Add the person's reaction, or take it away if it is already there."""
    require_person("react as the user")
    message = store_of(session).react(message_number(message_id), None, emoji, PERSON, None)
    announce(session)
    return message


def report_finished(
    session: SessionState, agent_id: str, title: str, text: str, value_free: bool
) -> None:
    """Post a background agent's report in the thread that started it, or else as a new one."""
    if (thread := session.resources.get(Origins).get(agent_id)) is not None:
        answer = _fitted(session, text.removeprefix(f"{agent_id} completed."))
        with contextlib.suppress(ChannelError):  # The thread may have been deleted.
            if answer:
                post(session, Draft(agent_id, answer, value_free, thread=thread))
        return
    report = _fitted(session, f"{shorten(cleaned(session, title), 200)}\n\n{text}")
    post(session, Draft(agent_id, report, value_free, kind="task_completed"))


def _fitted(session: SessionState, text: str) -> str:
    return clip(cleaned(session, text).strip(), MAX_TEXT)


def post(session: SessionState, draft: Draft) -> Message:
    message = store_of(session).post(draft)
    announce(session)
    return message


def dispatch(session: SessionState) -> None:
    """Post the stimuli that are due, whichever kernel queued them."""
    if store_of(session).dispatch(time.time()):
        announce(session)


def cleaned(session: SessionState, text: str) -> str:
    """Redacted even with privacy off, because other sessions read what is stored."""
    return session.privacy.redactor.redact(replace_surrogates(text))


def announce(session: SessionState) -> None:
    session.post_board(Board("channels", count(store_of(session).count(), "thread"), ()))
