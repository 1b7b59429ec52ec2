"""Changing part of a JSON text in the text's own layout."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from seshat_jupyter.core.text import replace_surrogates

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class Span(NamedTuple):
    """A member of an object or array. Its key begins at `start`, and its value at `value_start`."""

    key: str
    start: int
    value_start: int
    end: int
    value: Any


class JsonText:
    """Valid JSON whose root is an object with at least one member."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = text.index("{")
        first = self._skip(self.root + 1)
        lead = text[self.root + 1 : first]
        self._newline = next((end for end in ("\r\n", "\n", "\r") if end in lead), "")
        self._indent = lead.rpartition(self._newline)[2] if self._newline else None
        key_end = _DECODER.raw_decode(text, first)[1]
        self._colon = ": " if text[self._skip(key_end) + 1] == " " else ":"
        self._comma = ", " if self._colon == ": " and not self._newline else ","

    def _skip(self, position: int) -> int:
        return _SPACE.match(self.text, position).end()  # type: ignore[union-attr]

    def members(self, start: int) -> list[Span]:
        """List the members of the object or array that opens at `start`."""
        text, position = self.text, self._skip(start + 1)
        spans = []
        while text[position] not in "]}":
            key, value_start = "", position
            if text[start] == "{":
                key, end = _DECODER.raw_decode(text, position)
                value_start = self._skip(self._skip(end) + 1)
            value, end = _DECODER.raw_decode(text, value_start)
            spans.append(Span(key, position, value_start, end, value))
            position = self._skip(end)
            position = self._skip(position + 1) if text[position] == "," else position
        return spans

    def _break(self, depth: int) -> str:
        return self._newline + (self._indent or "") * depth

    def dump(self, value: Any, depth: int) -> str:
        separators = (self._comma, self._colon)
        text = json.dumps(
            value, indent=self._indent, separators=separators, ensure_ascii=False, sort_keys=True
        )
        return replace_surrogates(text).replace("\n", self._break(depth))

    def container(
        self, start: int, spans: list[Span], pieces: list[tuple[int | None, str]], depth: int
    ) -> str:
        """Rebuild an object or array from pieces, each with the index of the member that it was."""
        text = self.text
        opening, closing = "{}" if text[start] == "{" else "[]"
        if not pieces:
            return opening + closing if spans else text[start : self._skip(start + 1) + 1]
        lead, tail = self._break(depth + 1), self._break(depth)
        if spans:
            lead = text[start + 1 : spans[0].start]
            tail = text[spans[-1].end : self._skip(spans[-1].end)]
        usual = text[spans[0].end : spans[1].start] if len(spans) > 1 else self._comma + lead
        parts = [opening, lead, pieces[0][1]]
        for index, piece in pieces[1:]:
            parts += [text[spans[index - 1].end : spans[index].start] if index else usual, piece]
        return "".join([*parts, tail, closing])

    def patched(
        self,
        start: int,
        new: Mapping[str, Any],
        depth: int,
        special: Mapping[str, Callable[[Span], str]] | None = None,
    ) -> str:
        """Turn the object at `start` into `new`. `special` gives the text for some of its keys."""
        spans = self.members(start)
        pieces: list[tuple[int | None, str]] = []
        for index, span in enumerate(spans):
            if special and span.key in special:
                value = special[span.key](span)
            elif span.key in new:
                value = self.changed(span, new[span.key], depth + 1)
            else:
                continue
            pieces.append((index, self.text[span.start : span.value_start] + value))
        keys = [spans[index].key for index, _ in pieces if index is not None]
        for key in sorted(new.keys() - keys):
            place = next((n for n, other in enumerate(keys) if other > key), len(keys))
            keys.insert(place, key)
            member = self.dump(key, 0) + self._colon + self.dump(new[key], depth + 1)
            pieces.insert(place, (None, member))
        return self.container(start, spans, pieces, depth)

    def changed(self, span: Span, value: Any, depth: int) -> str:
        if span.value == value:
            return self.text[span.value_start : span.end]
        if isinstance(span.value, dict) and isinstance(value, dict):
            return self.patched(span.value_start, value, depth)
        return self.dump(value, depth)
