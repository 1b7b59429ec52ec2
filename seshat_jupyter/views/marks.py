"""Carries an answer's numbers through a Markdown parser, so that they can be marked after it.

Each is replaced by a key of digits, which changes the meaning of no Markdown or TeX around it.
"""

import os
from collections.abc import Sequence
from typing import NamedTuple

from seshat_jupyter.core.numbers import NO_SOURCE, Number
from seshat_jupyter.views.html import AMBER, visible

UNSOURCED = f"cursor:help;border-bottom:2px dotted {AMBER}"
SOURCED = "cursor:help"


class Mark(NamedTuple):
    text: str
    title: str
    sourced: bool


class Marked(NamedTuple):
    """`pattern` finds the keys in `text`. `styles` are for a mark without a source, and with."""

    text: str
    marks: dict[str, Mark]
    pattern: str = "(?!)"
    styles: tuple[str, str] = (UNSOURCED, SOURCED)

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"marks": {key: mark._asdict() for key, mark in self.marks.items()}}


def marked(text: str, numbers: Sequence[Number]) -> Marked:
    if not numbers:
        return Marked(text, {})
    lead = str(10**14 + int.from_bytes(os.urandom(5)))  # So that no answer can hold a key.
    parts, marks, reached = [], {}, 0
    for place, number in enumerate(numbers):
        key = f"{lead}{place:07}"
        title = number.source or f"{NO_SOURCE} {number.text} in this conversation."
        marks[key] = Mark(number.text, visible(title), bool(number.source))
        parts += [text[reached : number.start], key]
        reached = number.end
    return Marked("".join([*parts, text[reached:]]), marks, rf"{lead}\d{{7}}")
