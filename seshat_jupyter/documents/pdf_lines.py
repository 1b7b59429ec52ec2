"""Gathers the words of a PDF's page into phrases, and those into lines."""

import re
import unicodedata
from dataclasses import dataclass

from seshat_jupyter.documents.pdf_words import PageText, Word

_LEADER = re.compile(r"[.·…_]+")
_PROSE_WORDS, _PROSE_CHARACTERS = 5, 30
# So many long phrases side by side are columns of prose, not cells.
_PROSE_LINES = 8


@dataclass(eq=False, slots=True)
class Phrase:
    """Words with no more than a space between them."""

    words: list[Word]
    text: str
    left: float
    right: float
    y: float
    size: float

    @property
    def is_long(self) -> bool:
        return self.text.count(" ") >= _PROSE_WORDS - 1 or len(self.text) > _PROSE_CHARACTERS


Line = list[Phrase]


def phrase_of(words: list[Word], page: PageText) -> Phrase:
    text = " ".join(page.text(words[0].start, words[-1].end).split())
    left, right = min(word.left for word in words), max(word.right for word in words)
    return Phrase(words, text, left, right, words[0].line, max(word.size for word in words))


def phrases_of(words: list[Word], page: PageText) -> list[Phrase]:
    runs: list[list[Word]] = []
    last = None
    for word in words:
        # Dots that lead the eye to a value are no more than a gap.
        if word.line == word.base and _LEADER.fullmatch(page.text(word.start, word.end)):
            is_stop = word.end - word.start == 1 and last and last.end == word.start
            if not is_stop:
                last = None
                continue
        if last and word.continues and not page.text(last.end, word.start).strip():
            runs[-1].append(word)
        else:
            runs.append([word])
        last = word
    return [phrase_of(run, page) for run in runs]


def flows_of(phrases: list[Phrase]) -> list[list[Phrase]]:
    """Split a page into its columns of prose. Each is written whole before the next."""
    runs: list[list[Phrase]] = []
    for phrase in phrases:
        if not runs or runs[-1][-1].y - phrase.y > 4 * phrase.size:
            runs.append([])
        runs[-1].append(phrase)
    flows = runs[:1]
    for run in runs[1:]:
        # What is beside the run: it ends where the text before it ended.
        top, bottom, left = run[0].y - 1, flows[-1][-1].y + 1, run[0].left
        beside = [p for p in flows[-1] if p.right <= left] + run
        if sum(p.is_long and top <= p.y <= bottom for p in beside) >= _PROSE_LINES:
            flows.append(run)
        else:
            flows[-1] += run
    return flows


def lines_of(phrases: list[Phrase]) -> list[Line]:
    lines: list[Line] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.y):
        if not lines or phrase.y - lines[-1][0].y > 0.3 * phrase.size:
            lines.append([])
        lines[-1].append(phrase)
    return [_with_signs(sorted(line, key=lambda phrase: phrase.left)) for line in lines]


def _with_signs(line: Line) -> Line:
    """Accounts set a currency sign at the edge of its cell, away from its number."""
    joined: Line = []
    for phrase in line:
        last = joined[-1] if joined else None
        is_sign = last and len(last.text) == 1 and unicodedata.category(last.text) == "Sc"
        if last and is_sign and re.match(r"[-−–—(\d]", phrase.text):
            words, text = last.words + phrase.words, last.text + phrase.text
            joined[-1] = Phrase(words, text, phrase.left, phrase.right, phrase.y, phrase.size)
        else:
            joined.append(phrase)
    return joined
