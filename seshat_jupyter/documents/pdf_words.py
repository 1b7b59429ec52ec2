"""The words of a PDF's page, with where they stand."""

import ctypes
import math
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import pypdfium2.raw as pdfium

# In font sizes: the widest space between two words of one cell.
_WIDEST_SPACE = 0.75
_WIDEST_PAGE = 14_400


@dataclass(slots=True)
class Word:
    """x runs along the text and y down the lines, however the text is turned.

    Attributes:
        start: Where its characters start among the page's. They stop at `end`.
        line: The y of the line that it stands on, or for a raised word belongs to.
        turns: How many quarter turns the text has.
        continues: No more than a space is between it and the word before.
    """

    start: int
    end: int
    left: float
    right: float
    base: float
    size: float
    turns: int
    line: float
    continues: bool = False


class PageText:
    """`characters` has a text for each, in reading order. A raised one starts with ^."""

    def __init__(self, text_page: Any) -> None:
        self._page = page = text_page.raw
        codes = (pdfium.FPDFText_GetUnicode(page, at) for at in range(text_page.count_chars()))
        self.characters = [chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes]
        self._box, self._matrix = pdfium.FS_RECTF(), pdfium.FS_MATRIX()
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        runs = re.finditer(r"\S+", "".join(self.characters))
        words = [word for run in runs for word in self._words(run)]
        self._connect(words)
        usual = Counter(word.turns for word in words).most_common(1)
        self.words = [
            word
            for word in words
            if word.turns == usual[0][0] and -_WIDEST_PAGE < word.left <= word.right < _WIDEST_PAGE
        ]

    def text(self, start: int = 0, end: int | None = None) -> str:
        # PDFium marks the hyphen of a word that was broken over two lines.
        text = re.sub("[\x02\ufffe\r]", "", "".join(self.characters[start:end]))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _glyph(self, at: int) -> Word:
        page, box, matrix = self._page, self._box, self._matrix
        pdfium.FPDFText_GetLooseCharBox(page, at, box)
        pdfium.FPDFText_GetCharOrigin(page, at, self._x, self._y)
        pdfium.FPDFText_GetMatrix(page, at, matrix)
        size = abs(pdfium.FPDFText_GetFontSize(page, at)) * math.hypot(matrix.c, matrix.d) or 1
        turns = round(math.atan2(matrix.b, matrix.a) / (math.pi / 2)) % 4
        x, y = self._x.value, self._y.value
        left, right, base = (
            (box.left, box.right, -y),
            (box.bottom, box.top, x),
            (-box.right, -box.left, y),
            (-box.top, -box.bottom, -x),
        )[turns]
        return Word(at, at + 1, left, right, base, size, turns, base)

    def _words(self, run: re.Match[str]) -> list[Word]:
        words = [self._glyph(run.start())]
        # Asking for every letter is slow, and only digits change their meaning by where they are.
        inner = range(run.start() + 1, run.end())
        for at in inner if re.search("[\\d\x02]", run[0]) else inner[-1:]:
            word, glyph = words[-1], self._glyph(at)
            near = at > word.end or abs(glyph.left - word.right) < _WIDEST_SPACE * word.size
            if at > word.end or (near and abs(glyph.base - word.base) < 0.05 * word.size):
                word.end = glyph.end
                word.left, word.right = min(word.left, glyph.left), max(word.right, glyph.right)
            else:
                words.append(glyph)
        return words

    def _connect(self, words: list[Word]) -> None:
        unwritten, written = [], 0
        for before, word in pairwise(words):
            size = max(before.size, word.size)
            gap = max(word.left - before.right, before.left - word.right) / size
            if gap > _WIDEST_SPACE or word.turns != before.turns:
                continue
            if abs(word.base - before.line) > 0.7 * size:
                continue
            word.continues = True
            between = range(before.end, word.start)
            is_written = any(not pdfium.FPDFText_IsGenerated(self._page, at) for at in between)
            if self._mark_script(before, word, gap) or not between:
                continue
            written += is_written
            unwritten += [word] * (not is_written and gap > 0.15)
        # Where a page writes its spaces, a gap with none in it is between two cells.
        for word in unwritten if 4 * written > len(unwritten) else ():
            word.continues = False

    def _mark_script(self, before: Word, word: Word, gap: float) -> bool:
        """Spell out a raised or lowered word, or the end of one. Return whether the two touch."""
        rise = (before.line - word.base) / before.size
        if gap < 0.2 and word.size < 0.9 * before.size and (rise > 0.15 or rise < -0.08):
            word.line, lead = before.line, "^" if rise > 0 else "_"
        elif before.line != before.base and abs(word.base - before.base) < 0.05 * word.size:
            word.line, lead = before.line, " " * (gap > 0.2 and word.start > before.end)
        elif before.line != before.base and gap < 0.5:
            lead = " " * (gap > 0.15 or self.characters[word.start].isdigit())
        else:
            return False
        self.characters[before.end : word.start] = [""] * (word.start - before.end)
        self.characters[word.start] = lead + self.characters[word.start]
        return gap <= 0.2
