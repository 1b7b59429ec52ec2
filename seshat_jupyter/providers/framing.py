"""Cuts a response body into JSON events, wherever the network happened to split it."""

import json
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.providers.faults import Fault, fault_from_body

LONGEST_EVENT = 32 * 2**20
DONE: Any = object()

_decode = json.JSONDecoder(strict=False).decode


class Framer:
    """Reads server-sent events or, with `json_lines`, one JSON value a line.

    It splits bytes, not text, because `str.splitlines` also splits at U+2028 inside a string.
    """

    def __init__(self, *, json_lines: bool = False) -> None:
        self._json_lines = json_lines
        self._tail = bytearray()
        self._after_return = False
        self._unparsed = bytearray()
        self._stray = bytearray()
        self._found = False

    def feed(self, chunk: bytes) -> Iterator[Any]:
        if self._after_return and chunk.startswith(b"\n"):
            chunk, self._after_return = chunk[1:], False
        if not chunk:
            return
        self._after_return = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        rest = b"" if chunk.endswith((b"\n", b"\r")) else lines.pop()
        if lines and self._tail:
            lines[0] = bytes(self._tail) + lines[0]
            self._tail.clear()
        self._tail += rest
        yield from self._events(lines)
        if len(self._tail) + len(self._unparsed) + len(self._stray) > LONGEST_EVENT:
            raise Fault("garbled", f"an event of more than {LONGEST_EVENT // 2**20} MB")

    def close(self) -> Iterator[Any]:
        """Yield what the end of the body completes. A body that was no stream is one event."""
        yield from self._events([bytes(self._tail)] if self._tail else [])
        if self._found or not self._stray:
            return
        try:
            yield _decode(self._stray.decode(errors="replace"))
        except ValueError:
            raise fault_from_body(bytes(self._stray[:65536]), 200) from None

    def _events(self, lines: list[bytes]) -> Iterator[Any]:
        for line in lines:
            if not self._found:
                line = line.removeprefix(b"\xef\xbb\xbf")
            if line.startswith(b"data:"):
                data = line[5:]
            elif self._json_lines and line.startswith(b"{"):
                data = line
            else:
                if self._unparsed and not line:
                    yield self._joined()
                elif not self._found and line and not line.startswith((b":", b"event:")):
                    self._stray += line + b"\n"
                continue
            self._found = True
            try:
                if not self._unparsed:
                    yield _decode(data.decode(errors="replace"))
                    continue
            except ValueError:
                if data.strip() == b"[DONE]":
                    yield DONE
                    continue
            self._unparsed += data.strip() and data + b"\n"

    def _joined(self) -> Any:
        """Parse an event whose data took several lines."""
        text = self._unparsed.decode(errors="replace")
        self._unparsed.clear()
        try:
            return _decode(text)
        except ValueError:
            raise Fault("garbled", text) from None
