"""The lines of a profile, kept within its budget as they are written."""

from collections.abc import Iterable

from seshat_jupyter.core.messages import Image
from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, listing, take

_SHORTEST_LINE = 12


class Page:
    def __init__(self, lens: Lens, room: int) -> None:
        self.lens = lens
        self.room = room
        self.lines: list[str] = []
        self.images: list[Image] = []

    def add(self, line: str) -> None:
        """Add a line, cut to the room that is left."""
        if len(line) > self.room:
            line = line[: self.room - 1] + "…" if self.room >= _SHORTEST_LINE else ""
        if line:
            self.lines.append(line)
            self.room -= len(line) + 1

    def add_listing(self, title: str, parts: Iterable[str], total: int, most: int = 600) -> None:
        """Add one line with as many of `total` parts as fit in `most` characters."""
        if total:
            self.add(f"{title}: {listing(parts, total, min(most, self.room) - len(title) - 2)}")

    def add_lines(self, lines: Iterable[str], total: int, noun: str, reserve: int = 0) -> None:
        """Add as many of `total` lines as fit while `reserve` stays free, and count the rest."""
        room = self.room - reserve
        shown = take(lines, room, gap=1)
        if len(shown) < total:
            shown = take(shown, room - len(f"… {count(total, f'more {noun}')}"), gap=1)
            shown.append(f"… {count(total - len(shown), f'more {noun}')}")
        for line in shown:
            self.add(line)
