"""Starts conversations, and reopens saved ones."""

from pathlib import Path

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.store.codec import Redact
from seshat_jupyter.store.log import LogInUseError, SessionLog, copy_session, find_session, new_id

VARIABLES_GONE = (
    "[The kernel has restarted since the messages above. Their variables are gone: only those that "
    "later messages list exist.]"
)


class Archive:
    def __init__(self, workspace: Path, notebook: str | None, redact: Redact) -> None:
        self._place = (workspace, notebook, redact)

    def new(self, saved: bool) -> Conversation:
        id = new_id()
        return Conversation(id, SessionLog(id, *self._place) if saved else None)

    def open(self, start_of_id: str) -> Conversation:
        id = find_session(start_of_id)
        try:
            try:
                return self._read(id)
            except LogInUseError as in_use:
                conversation = self._read(copy_session(id))
                conversation.notices.append(f"{in_use} This one goes on with a copy.")
                return conversation
        except OSError as error:
            raise ConfigError(f"Session {id} cannot be opened: {error}") from None

    def _read(self, id: str) -> Conversation:
        log = SessionLog(id, *self._place)
        entries, problems = log.read()
        conversation = Conversation(id, log, entries)
        turns = sum(entry.kind == "prompt" for entry in conversation.path())
        resumed = f"Resumed conversation {id}, with {count(turns, 'earlier turn')}."
        conversation.notices.append(" ".join([resumed, *problems]))
        if conversation.messages and conversation.messages[-1].text != VARIABLES_GONE:
            conversation.add_note(VARIABLES_GONE)
        return conversation
