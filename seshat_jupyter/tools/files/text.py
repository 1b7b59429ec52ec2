"""A file's bytes as text, in such a way that the same bytes can be made again."""

import codecs
import io
import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import IO

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.system.decoding import Encoding, encoding_of, marked_encoding

_HEAD_BYTES = 65_536
Span = tuple[int, int, str]


@dataclass(frozen=True)
class Form(Encoding):
    """How a file is saved."""

    newline: str = "\n"

    def __str__(self) -> str:
        endings = {"\r\n": "CRLF", "\r": "CR"}.get(self.newline)
        encoding = self.name if self.name != "utf-8" else None
        return ", ".join(filter(None, [encoding, "BOM" if self.bom else None, endings]))

    @property
    def errors(self) -> str:
        """Bytes that are not valid in the encoding are carried through unchanged."""
        wide = self.name.startswith(("utf-16", "utf-32"))
        return "surrogatepass" if wide else "surrogateescape"


def form_of(
    source: bytes | IO[bytes], encoding: str | None = None, within: float = math.inf
) -> Form | None:
    """Tell how a file is saved, as `encoding_of` does. None means that it is binary."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    head = file.read(-1 if isinstance(source, bytes) else _HEAD_BYTES)
    file.seek(0)
    found: Encoding | None
    if encoding:
        found = marked_encoding(head) or Encoding(_known(encoding))
    elif not (found := encoding_of(file, within)):
        return None
    text = found.decode(head)
    crlf = text.count("\r\n")
    newline = "\r\n" if crlf * 2 > text.count("\n") else "\n"
    return Form(found.name, found.bom, "\r" if "\r" in text and "\n" not in text else newline)


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise FileError(f"{encoding[:40]!r} is not a text encoding. Try cp1251.") from None
    name = codecs.lookup(encoding).name
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


@dataclass(frozen=True)
class Text:
    """`raw` has the file's own line endings. Edits address `view`, in which each is a newline."""

    name: str
    raw: str
    form: Form

    @classmethod
    def of(cls, content: bytes, name: str, encoding: str | None = None) -> "Text":
        if (form := form_of(content, encoding)) is None:
            raise FileError(f"{name} is a binary file, not text.")
        try:
            text = cls(name, form.decode(content, form.errors), form)
            if text.encode() == content:
                return text
        except UnicodeError:
            pass
        raise FileError(f"{name} is not valid {form.name}, so it was left as it is.")

    @cached_property
    def view(self) -> str:
        return self.raw.replace("\r" if self.form.newline == "\r" else "\r\n", "\n")

    def plain(self, given: str) -> str:
        """Spell line endings in text from the model as `view` does."""
        given = given.replace("\r\n", "\n")
        return given.replace("\r", "\n") if self.form.newline == "\r" else given

    def encode(self) -> bytes:
        try:
            return self.form.bom + self.raw.encode(self.form.name, self.form.errors)
        except UnicodeEncodeError as error:
            raise FileError(
                f"{self.name} is saved as {self.form.name}, which cannot hold the character "
                f"U+{ord(error.object[error.start]):04X}. Nothing was written."
            ) from None

    def replaced(self, spans: Iterable[Span]) -> "Text":
        """Replace parts of `view`, given in order. Each line keeps the ending that it had."""
        pairs = [found.start() - n for n, found in enumerate(re.finditer("\r\n", self.raw))]
        parts, done = [], 0
        for start, end, new in spans:
            start, end = (at + bisect_left(pairs, at) for at in (start, end))
            parts += [self.raw[done:start], self._ended(self.raw[start:end], new)]
            done = end
        return replace(self, raw="".join([*parts, self.raw[done:]]))

    def _ended(self, old: str, new: str) -> str:
        *lines, last = new.split("\n")
        found = re.findall("(?m)^(.*?)(\r?\n)", old) if "\n" in old and lines else []
        own, usual = dict(found), found[0][1] if found else self.form.newline
        endings = [own.get(line, usual) for line in lines]
        if len(found) == len(lines):
            endings = [ending for _, ending in found]
        return "".join(map(str.__add__, lines, endings)) + last
