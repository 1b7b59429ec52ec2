"""What agents write down while they work. It lasts as long as the session."""

import time
from dataclasses import dataclass

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten, unknown_name
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState

MAX_ENTRIES = 500
MAX_KEY = 200
MAX_CHARACTERS = 10_000


def _check_size(text: str, what: str) -> None:
    if len(text) > MAX_CHARACTERS:
        raise PlainError(
            f"{what} would have {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "Nothing was changed. Shorten it, or use a file."
        )


@dataclass(frozen=True)
class _Entry:
    value: str
    type: str
    author: str
    clean: bool
    expires: float


class SharedMemory:
    """One for a session and all its subagents."""

    def __init__(self) -> None:
        self._entries: dict[str, _Entry] = {}

    def _live(self) -> dict[str, _Entry]:
        now = time.monotonic()
        self._entries = {key: e for key, e in self._entries.items() if e.expires > now}
        return self._entries

    def write(self, by: TurnState, key: str, value: str, type: str, minutes: float) -> ToolResult:
        if not key.strip() or len(key) > MAX_KEY:
            raise PlainError(f"Give a key of 1 to {MAX_KEY} characters.")
        if not minutes >= 0:
            raise PlainError("ttl_minutes is 0, for no limit, or more.")
        _check_size(value, "The value")
        if key not in self._live() and len(self._entries) >= MAX_ENTRIES:
            raise PlainError(f"Shared memory is full, with {MAX_ENTRIES} entries. Delete some.")
        author = getattr(by.session, "name", "the main agent")
        expires = time.monotonic() + (minutes * 60 or float("inf"))
        self._entries[key] = _Entry(value, type, author, by.hides_values, expires)
        return plain("Written.")

    def _find(self, key: str) -> _Entry:
        if entry := self._live().get(key):
            return entry
        raise PlainError(
            unknown_name("key", key, self._entries), "No entry has that key. List them."
        )

    def read(self, key: str) -> ToolResult:
        entry = self._find(key)
        text = f"{entry.type}, from {entry.author}:\n{entry.value}"
        return ToolResult(text, without_values=text if entry.clean else None)

    def delete(self, key: str) -> ToolResult:
        self._find(key)
        del self._entries[key]
        return plain("Deleted.")

    def listing(self, type: str | None) -> ToolResult:
        lines = {
            f"{key} ({entry.type}, from {entry.author}): {shorten(entry.value, 100)}": entry.clean
            for key, entry in self._live().items()
            if type in (None, entry.type)
        }
        private = [line for line, clean in lines.items() if clean]
        private += [f"Withheld: {len(lines) - len(private)}."] * (len(private) < len(lines))
        none = "There are no entries."
        return ToolResult("\n".join(lines) or none, without_values="\n".join(private) or none)


class Scratchpad:
    def __init__(self) -> None:
        self._text = ""
        self._clean = True

    def update(self, by: TurnState, content: str, append: bool) -> ToolResult:
        kept = self._text if append else ""
        _check_size(text := "\n".join(filter(None, [kept, content])), "The scratchpad")
        self._text, self._clean = text, by.hides_values and (self._clean or not kept)
        return plain(f"The scratchpad has {len(text):,} characters.")

    def for_model(self, turn: TurnState) -> str:
        return self._text if self._clean or not turn.session.privacy.schema_only else ""


class Scratchpads(dict[str, Scratchpad]):
    """A session's, by conversation."""


def scratchpad_of(session: SessionState) -> Scratchpad:
    return session.resources.get(Scratchpads).setdefault(session.id, Scratchpad())
