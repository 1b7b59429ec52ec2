"""Turns a file's bytes into text."""

import codecs
import contextlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.request import INSTALL, LoadError, LoadPlan
from seshat_jupyter.data.loading.script import Script

_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
# Other scripts, read as cp1252, give runs of accents or symbols inside words.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f\xa0]{4}|[A-Za-z][¡-¬®-³µ¶¸-¿ƒ†‡ˆ‰‹›˜Ÿ][a-z]|[a-z][ŠŽŒÀ-Þ]")
_BINARY = "The file is binary, and not a workbook, Parquet or Feather. Export the table as CSV."
_FIX = 'Pass encoding, such as "cp1252", "cp1251" or "shift_jis", or save the file as UTF-8.'


@dataclass(frozen=True)
class EncodedText:
    file: source.TableFile
    encoding: str
    guessed: bool = False

    @contextlib.contextmanager
    def open(self) -> Iterator[IO[str]]:
        with self.file.open() as raw, io.TextIOWrapper(raw, self.encoding, newline="") as text:
            yield text

    @cached_property
    def head(self) -> str:
        with self.open() as text:
            return text.read(source.HEAD_BYTES)

    def describe(self, script: Script) -> None:
        """Add the encoding and the compression to the code and the notes."""
        if self.encoding != "utf-8":
            script.arguments["encoding"] = self.encoding
            doubt = ", a guess: pass encoding if letters look wrong" if self.guessed else ""
            script.note(f"encoding {self.encoding}{doubt}")
        if self.file.compression != source.implied_compression(script.request.written_as):
            script.arguments["compression"] = self.file.compression
        if self.file.compression:
            script.note(f"compressed with {self.file.compression}")


def with_encoding(
    file: source.TableFile, chosen: str | None, plan: Callable[[EncodedText], LoadPlan]
) -> LoadPlan:
    """Run `plan` on the file's text, again if a late byte shows that it is not UTF-8."""
    head = file.head()
    declared = _declared(head)
    if chosen and (chosen := codecs.lookup(chosen).name) == "utf-8" and declared == "utf-8-sig":
        chosen = declared
    known = chosen or declared
    if not (known or "").startswith(("utf-16", "utf-32")) and _is_binary(head):
        raise LoadError(_BINARY)
    text = EncodedText(file, known or "utf-8")
    try:
        try:
            return _planned(text, plan)
        except UnicodeError:
            if known:
                raise
        text = EncodedText(file, _guess(file), guessed=True)
        return _planned(text, plan)
    except UnicodeError:
        raise LoadError(f"The file is not valid {text.encoding}. {_FIX}") from None


def _planned(text: EncodedText, plan: Callable[[EncodedText], LoadPlan]) -> LoadPlan:
    if not text.head.strip():
        raise LoadError("The file is empty. Export it again.")
    return plan(text)


def _is_binary(head: bytes) -> bool:
    return len(_CONTROL.findall(head)) > max(2, len(head) // 50)


def _declared(head: bytes) -> str | None:
    for bom, encoding in _BOMS.items():
        if head.startswith(bom):
            return encoding
    for encoding, low, high in (("utf-16-le", 0, 1), ("utf-16-be", 1, 0)):
        if head[high::2].count(0) > len(head) / 4 and not _CONTROL.search(head[low:200:2]):
            return encoding
    return None


def _unusual_lines(file: source.TableFile) -> list[bytes]:
    """Return lines that are not ASCII, from the start to the first that is not UTF-8 or later."""
    lines: list[bytes] = []
    with file.open() as raw, io.TextIOWrapper(raw, "latin-1") as text:
        examined = 0
        while examined <= source.EXAMINED_CHARACTERS and (line := text.readline(source.HEAD_BYTES)):
            examined += len(line)
            if not line.isascii():
                lines.append(line.encode("latin-1"))
            if len(lines) == 500:
                break
    return lines


def _guess(file: source.TableFile) -> str:
    lines = _unusual_lines(file)
    valid = sum(line.decode(errors="ignore").encode() == line for line in lines)
    if valid * 4 >= len(lines):
        raise LoadError(f"The file mixes UTF-8 with another encoding, or is cut short. {_FIX}")
    sample = b"".join(lines)[: source.HEAD_BYTES]
    # Detectors often mistake a few Western accents for a rarer code page.
    with contextlib.suppress(UnicodeError):
        if len(_NOT_WESTERN.findall(sample.decode("cp1252"))) <= len(lines) // 20:
            return "cp1252"
    try:
        from charset_normalizer import from_bytes
    except ImportError:
        raise LoadError(f"The file is not UTF-8. {_FIX} To detect it, run: {INSTALL}") from None
    if (match := from_bytes(sample).best()) is None:
        raise LoadError(f"The file's encoding cannot be told. {_FIX}")
    return match.encoding
