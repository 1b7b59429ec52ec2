"""Keeps the start and the end of any amount of text, in bounded memory."""

import re
from typing import Self

from seshat_jupyter.core.text import omission

_LONGEST_WORD = 500


class BoundedText:
    """`head` and `tail` are how many characters are kept of the start and of the end."""

    def __init__(self, head: int, tail: int) -> None:
        self._head_size, self._tail_size = head, tail
        self._clear()

    @classmethod
    def halves(cls, limit: int) -> Self:
        return cls(limit // 2, limit - limit // 2)

    def _clear(self) -> None:
        self._head: list[str] = []
        self._tail: list[str] = []
        self._room = self._head_size
        self._overflow = self._untrimmed = 0

    @property
    def left_out(self) -> int:
        return max(0, self._overflow - self._tail_size)

    def add(self, text: str) -> str:
        """Add text, and return the part of it that still fitted in the start."""
        if fitted := text[: self._room]:
            self._head.append(fitted)
            self._room -= len(fitted)
        if extra := len(text) - len(fitted):
            self._tail.append(text[-min(extra, self._tail_size) :])
            self._overflow += extra
            self._untrimmed += extra
            if self._untrimmed > self._tail_size:  # Seldom, so that a small write stays cheap.
                self._tail, self._untrimmed = [self._last()], 0
        return fitted

    def ending(self) -> str:
        """What did not fit in the start: a note of the gap, if any, and the last part."""
        return (omission(self.left_out) if self.left_out else "") + self._last()

    def __str__(self) -> str:
        return "".join(self._head) + self.ending()

    def take(self) -> str:
        """Return what is held, without the words that the gap cuts, and start afresh."""
        head, tail, left_out = "".join(self._head), self._last(), self.left_out
        self._clear()
        if not left_out:
            return head + tail
        # Half a secret would not be recognised.
        before, after = _first_word(head[::-1]), _first_word(tail)
        return head[: len(head) - before] + omission(left_out + before + after) + tail[after:]

    def _last(self) -> str:
        return "".join(self._tail)[-self._tail_size :]


def _first_word(text: str) -> int:
    gap = re.search(r"[\s\0]", text[:_LONGEST_WORD])
    return gap.start() if gap else min(_LONGEST_WORD, len(text) // 2)
