"""Hiding a private key from a view that has only some of its lines, or marks in front of them."""

import re
from collections.abc import Callable
from pathlib import Path

from seshat_jupyter.store.workspace.files import open_file
from seshat_jupyter.system.decoding import Encoding, encoding_of

_LONGEST = 20_000
_CHUNK = 2**22
_BEGIN = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_RUN = re.compile(r"[A-Za-z0-9+/=]{4,}")
_BODY_LINE = re.compile(r"[A-Za-z0-9+/=]{16,}|(?<!\S)[A-Za-z0-9+/=]{4,}(?=[\r\n])")
_FULL_LINE = re.compile(r"[A-Za-z0-9+/=]{32}")
_LOOKS_ENCODED = re.compile(r"(?m)[A-Za-z0-9+/=]{16}|^\W{0,20}[A-Za-z0-9+/=]{4,}\r?$")


def may_hold_key(text: str) -> bool:
    """A quick test of what is to be shown, which spares reading the files that it came from."""
    return bool(_LOOKS_ENCODED.search(text))


class PrivateKeys:
    """The redactor knows a key only from its first line. This learns the others from the file."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._lines: set[str] = set()
        self._files: set[Path] = set()
        sample = f"-----BEGIN PRIVATE KEY-----\n{'A' * 64}"
        self._mark = "" if (mark := redact(sample)) == sample else mark  # Redaction may be off.

    def learn(self, content: bytes, encoding: Encoding | None = None) -> None:
        name = (encoding or encoding_of(content, 0) or Encoding()).name
        if not self._mark or "PRIVATE KEY".encode(name) not in content:
            return
        for after in _BEGIN.split(content.decode(name, "replace"))[1:]:
            body, ended, _ = after[:_LONGEST].partition("-----END")
            if ended and _FULL_LINE.search(body):
                self._lines.update(_BODY_LINE.findall(body))

    def learn_file(self, path: Path) -> None:
        if path in self._files or not self._mark:
            return
        self._files.add(path)
        with open_file(path) as file:
            held, encoding = b"", encoding_of(file, 0)
            file.seek(0)
            while chunk := file.read(_CHUNK):
                self.learn(held := held[-4 * _LONGEST :] + chunk, encoding)

    def hide(self, text: str) -> str:
        return _RUN.sub(self._hidden, text) if self._lines else text

    def _hidden(self, run: re.Match[str]) -> str:
        if run[0] in self._lines:
            return self._mark
        is_added_line = run[0][0] == "+" and run[0][1:] in self._lines
        return f"+{self._mark}" if is_added_line else run[0]
