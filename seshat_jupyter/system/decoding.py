"""The one place where a file's bytes become text. charset-normalizer reads what has no mark."""

import codecs
import io
import math
import re
from dataclasses import dataclass
from typing import IO

_BLOCK = 16_384
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WIDE = ["utf_16_le", "utf_16_be"]
# Given every code page, the library takes a few accents for a rare one.
_NARROW = [
    *("utf_8", "cp1252", "cp1250", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"),
    *("cp932", "euc_jp", "gb18030", "cp949", "cp950"),
]
# The library breaks its many ties by name, so £ would become the Ł of cp1250, and it takes no
# preference as an argument. cp1252 may be this much messier than its best, and still be taken.
_WESTERN_LEAD = 0.5
_MOSTLY_PAIRED = 0.15  # Western text seldom pairs up into so many double-byte characters.
_PLAIN_STRETCH = re.compile(rb"(?<=[\0-\x7f]{6})[\0-\x7f]+(?=[\0-\x7f]{6})")
_MAY_BE_HALF_A_CHARACTER = bytes(range(0x30, 0x100))


@dataclass(frozen=True)
class Encoding:
    name: str = "utf-8"
    bom: bytes = b""

    @property
    def guessed(self) -> bool:
        return not self.name.startswith("utf-")

    def decode(self, content: bytes, errors: str = "replace") -> str:
        return content[len(self.bom) :].decode(self.name, errors)


def decode(content: bytes) -> str | None:
    """Return the text without its byte order mark, or None for binary data."""
    return encoding.decode(content) if (encoding := encoding_of(content)) else None


def marked_encoding(head: bytes) -> Encoding | None:
    return next((Encoding(name, bom) for bom, name in _MARKS.items() if head.startswith(bom)), None)


def encoding_of(source: bytes | IO[bytes], within: float = math.inf) -> Encoding | None:
    """None means binary data. A source that is ASCII for `within` bytes counts as UTF-8."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    head = file.read(_BLOCK)
    if marked := marked_encoding(head):
        return marked
    if _is_binary(head):
        # So is UTF-16 without a mark, in which every ASCII character has a zero byte.
        return _best(head, _WIDE) if head.rstrip(b"\0").count(0) > len(head) / 4 else None
    excerpt = _excerpt(head, file, within)
    return Encoding() if excerpt.isascii() else _best(excerpt, _NARROW)


def _is_binary(head: bytes) -> bool:
    """Zeros at the end are space that was set aside for a text, and exports have stray ones."""
    used = head.rstrip(b"\0")
    if zeros := used.count(0):
        return zeros > 1 + len(used) // 1000 or bool(re.search(rb"[\1-\7]", used))
    return bool(head and not used) or head.startswith(b"%PDF-")


def _excerpt(block: bytes, file: IO[bytes], within: float) -> bytes:
    """Return the first bytes that are not ASCII, with a little around each.

    The library looks at a few places only, and would miss the accents of a mostly English file.
    """
    while block.isascii():
        if (within := within - len(block)) <= 0 or not (block := file.read(_BLOCK)):
            return b""
    block += file.read(_BLOCK)
    if file.read(1):
        block = block.rstrip(_MAY_BE_HALF_A_CHARACTER)
    return _PLAIN_STRETCH.sub(b" ", block)


def _best(sample: bytes, candidates: list[str]) -> Encoding | None:
    from charset_normalizer import from_bytes

    readings = from_bytes(
        sample, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False
    )
    best = readings.best()
    if best is None or (candidates is _WIDE and any(_has_controls(str(r)) for r in readings)):
        return None
    chaos = {name: each.chaos for each in readings for name in each.could_be_from_charset}
    if "utf_8" in chaos:
        return Encoding()
    lead = _WESTERN_LEAD if best.multi_byte_usage < _MOSTLY_PAIRED else 0
    western = chaos.get("cp1252", math.inf) <= best.chaos + lead
    return Encoding("cp1252" if western else codecs.lookup(best.encoding).name)


def _has_controls(text: str) -> bool:
    return bool(re.search("[\0-\x08]", text.rstrip("\0")))
