"""A file's bytes as text, in such a way that the same bytes can be made again."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from seshat_jupyter.core.errors import FileError

HEAD_BYTES = 65_536
Span = tuple[int, int, str]

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


@dataclass(frozen=True)
class Form:
    """How a file is saved."""

    encoding: str = "utf-8"
    bom: bytes = b""
    newline: str = "\n"

    def __str__(self) -> str:
        endings = {"\r\n": "CRLF", "\r": "CR"}.get(self.newline)
        encoding = self.encoding if self.encoding != "utf-8" else None
        return ", ".join(filter(None, [encoding, "BOM" if self.bom else None, endings]))

    @property
    def errors(self) -> str:
        """Bytes that are not valid in the encoding are carried through unchanged."""
        wide = self.encoding.startswith(("utf-16", "utf-32"))
        return "surrogatepass" if wide else "surrogateescape"


def form_of(head: bytes, encoding: str | None = None) -> Form | None:
    """Tell from a file's start how it is saved. None means that it is binary."""
    bom, marked = next((pair for pair in _BOMS if head.startswith(pair[0])), (b"", None))
    if not (name := marked or (_known(encoding) if encoding else _unmarked(head))):
        return None
    text = head.decode(name, "replace")
    crlf = text.count("\r\n")
    newline = "\r\n" if crlf * 2 > text.count("\n") else "\n"
    return Form(name, bom, "\r" if "\r" in text and "\n" not in text else newline)


def _known(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError):
        raise FileError(f"{encoding[:40]!r} is not a text encoding. Try cp1251.") from None
    name = codecs.lookup(encoding).name
    return {"utf-8-sig": "utf-8", "utf-16": "utf-16-le", "utf-32": "utf-32-le"}.get(name, name)


def _unmarked(head: bytes) -> str | None:
    # Trailing zeros are space that was set aside for a text, not a sign of binary data.
    used = head.rstrip(b"\0")
    stray = used.count(0) <= 1 + len(used) // 1000 and not re.search(rb"[\1-\7]", used)
    if (
        (b"\0" in used and not (stray and len(used) > 16))
        or (head and not used)
        or head.startswith(b"%PDF-")
    ):
        for name, high in (("utf-16-le", 1), ("utf-16-be", 0)):
            if used[high::2].count(0) > len(used) / 4 and not re.search(
                "[\0-\x08]", head.decode(name, "ignore")
            ):
                return name
        return None
    text = codecs.getincrementaldecoder("utf-8")("replace").decode(head, len(head) < HEAD_BYTES)
    invalid, unusual = text.count("\ufffd"), len(text) - len(text.encode("ascii", "ignore"))
    return "cp1252" if invalid * 2 > unusual and "\ufffd".encode() not in head else "utf-8"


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
            text = cls(name, content[len(form.bom) :].decode(form.encoding, form.errors), form)
            if text.encode() == content:
                return text
        except UnicodeError:
            pass
        raise FileError(f"{name} is not valid {form.encoding}, so it was left as it is.")

    @cached_property
    def view(self) -> str:
        return self.raw.replace("\r" if self.form.newline == "\r" else "\r\n", "\n")

    def plain(self, given: str) -> str:
        """Spell line endings in text from the model as `view` does."""
        given = given.replace("\r\n", "\n")
        return given.replace("\r", "\n") if self.form.newline == "\r" else given

    def encode(self) -> bytes:
        try:
            return self.form.bom + self.raw.encode(self.form.encoding, self.form.errors)
        except UnicodeEncodeError as error:
            raise FileError(
                f"{self.name} is saved as {self.form.encoding}, which cannot hold the character "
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


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.95 or unit == "GB":
            break
        size /= 1000
    return f"{size:,.0f} B" if unit == "B" else f"{size:,.1f} {unit}"
