"""A program's output as text to read, released so that no secret is cut in two."""

import re
from collections.abc import Callable

from seshat_jupyter.core.text import strip_ansi
from seshat_jupyter.system.bounded_text import BoundedText

_LONGEST_KEY = 16_000
_KEY_START = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY")
_TITLE = re.compile(r"\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)")
_CONTROL = re.compile(r"[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]")
_SHOWN_OF_A_LINE = 1_000
_SHORTEST_SECRET = 6


def readable(text: str) -> str:
    """Drop colours and controls, and keep only the last state of a progress bar."""
    text = _CONTROL.sub("", strip_ansi(_TITLE.sub("", text))).replace("\0", "\n")
    if "\r" not in text:
        return text
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))


class Unread:
    """Output that one reader has not had yet."""

    def __init__(self, redact: Callable[[str], str], limit: int) -> None:
        self._redact = redact
        self._captured = BoundedText.halves(limit)
        self._held = ""
        self._fresh = False

    def add(self, text: str) -> None:
        self._captured.add(text)
        self._fresh = True

    def lines(self, ended: bool = False) -> str:
        """Take the whole lines. The last, unfinished one waits until the program has `ended`."""
        text = self._captured.take()
        cut = len(text) if ended else _settled(text)
        self._held, self._fresh = text[cut:], False
        self._captured.add(self._held)
        return self._redact(readable(text[:cut]))

    def so_far(self) -> str:
        """Take the whole lines, and show a prompt or progress bar too. That comes again later."""
        if not self._fresh:
            return ""
        lines = self.lines()
        if not self._held or _KEY_START.search(self._held):
            return lines
        # The redactor knows the start of a secret that it has learned, if an ellipsis follows.
        line = self._redact(readable(self._held) + "…").removesuffix("…")[:_SHOWN_OF_A_LINE]
        word = re.split(r"\s", line)[-1]
        if len(word) >= _SHORTEST_SECRET and not re.fullmatch(r"[^=]*[?>)\]$#%]|[^=:]*:", word):
            line = line.removesuffix(word) + "…"
        return lines + line


def _settled(text: str) -> int:
    """Return how much can be redacted without knowing what follows."""
    end = text.rfind("\n") + 1
    for key in _KEY_START.finditer(text, max(len(text) - _LONGEST_KEY, 0)):
        if text.find("-----END", key.end(), end) < 0:
            return text.rfind("\n", 0, key.start()) + 1
    return end
