"""Passes a monitor's lines to the model, no faster than it can use them."""

from collections import deque

from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.tools.shell.output import Unread

BULLETIN_SECONDS = 1.0

_MAX_LINES = 20
_MAX_LINE = 300
# While the model is not reading, a monitor must not push other news out of the inbox.
_MAX_UNREAD_BULLETINS = 10
_MAX_UNREAD_CHARACTERS = 3_000
_BUFFER = 20_000


class Bulletins:
    def __init__(self, session: SessionState, name: str, private_name: str) -> None:
        self._session = session
        self._name = name
        self._private_name = private_name
        self._output = Unread(session.privacy.redact, _BUFFER)
        self._latest: deque[str] = deque(maxlen=_MAX_LINES)
        self._skipped = False
        self._unread: list[int] = []
        self._history_length = 0

    def add(self, text: str) -> None:
        self._output.add(text)

    def post(self, ended: bool = False) -> None:
        lines = [line for line in self._output.lines(ended).splitlines() if line.strip()]
        self._skipped |= len(self._latest) + len(lines) > _MAX_LINES
        self._latest += (
            line if len(line) <= _MAX_LINE else f"{line[:_MAX_LINE]}…"
            for line in lines[-_MAX_LINES:]
        )
        if not self._latest or not (self._has_room() or ended):
            return
        skipped = " (the latest lines; job_output has more)" if self._skipped else ""
        text = "\n".join([f"{self._name} printed{skipped}:", *self._latest])
        size = f"{'over ' if self._skipped else ''}{count(len(self._latest), 'line')}"
        self._session.inbox.post(text, f"{self._private_name} printed {size}.")
        self._unread.append(len(text))
        self._latest.clear()
        self._skipped = False

    def _has_room(self) -> bool:
        length = len(self._session.conversation.messages)
        if length != self._history_length or not self._session.inbox:
            self._history_length, self._unread = length, []
        few = len(self._unread) < _MAX_UNREAD_BULLETINS
        return few and sum(self._unread) < _MAX_UNREAD_CHARACTERS
