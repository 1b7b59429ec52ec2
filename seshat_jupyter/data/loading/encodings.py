"""A table file as a stream of text, in an encoding that pandas can be given."""

import codecs
import contextlib
import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice, takewhile
from typing import IO

from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.request import LoadError, LoadPlan
from seshat_jupyter.data.loading.script import Script
from seshat_jupyter.system.decoding import encoding_of

# The codecs that skip a byte order mark.
_SKIPPING = {"utf-8": "utf-8-sig", "utf-16-le": "utf-16", "utf-16-be": "utf-16"}
_BINARY = "The file is binary, and not a workbook, Parquet or Feather. Export the table as CSV."
_FIX = 'Pass encoding, such as "cp1252", "cp1251" or "shift_jis", or save the file as UTF-8.'
_MIXED = f"The file mixes UTF-8 with another encoding, or is cut short. {_FIX}"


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
    """Run `plan` on the file's text. A table is refused if any of it would be misread."""
    with file.open() as raw:
        found = encoding_of(raw, 0 if chosen else source.EXAMINED_CHARACTERS)
    name = codecs.lookup(chosen).name if chosen else found.name if found else ""
    if not found and not name.startswith(("utf-16", "utf-32")):
        raise LoadError(_BINARY)
    if found and found.bom and name == found.name:
        name = _SKIPPING.get(name, "utf-32")
    text = EncodedText(file, name, guessed=bool(found and found.guessed and not chosen))
    if text.guessed and _has_utf8_lines(file):
        raise LoadError(_MIXED)
    try:
        if not text.head.strip():
            raise LoadError("The file is empty. Export it again.")
        return plan(text)
    except UnicodeError:
        mixed = name == "utf-8" and not chosen
        raise LoadError(_MIXED if mixed else f"The file is not valid {name}. {_FIX}") from None


def _has_utf8_lines(file: source.TableFile) -> bool:
    """Files that were joined have no one right encoding. A few lines may be valid by chance."""
    with file.open() as raw, io.TextIOWrapper(raw, "utf-8", "surrogateescape") as text:
        lines = iter(lambda: text.readline(source.HEAD_BYTES), "")
        examined = takewhile(lambda _: raw.tell() <= source.EXAMINED_CHARACTERS, lines)
        unusual = list(islice(filterfalse(str.isascii, examined), 500))
    valid = sum(not re.search("[\udc80-\udcff]", line) for line in unusual)
    return valid > 0 and valid * 4 >= len(unusual)
