"""Gathers, in bounded memory, what all the values of one column say about its type."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from itertools import filterfalse
from typing import Any, NamedTuple

from seshat_jupyter.data.loading.dates import ORDERS, YEARS, parse_date
from seshat_jupyter.data.loading.numbers import EXACT_DIGITS, SERIAL_DAYS, Number, parse_number

# Missing among numbers and dates, in lower case. In a column of text, most of them are text.
MISSING = frozenset(
    {"", "-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "?", "\\n", "missing"}
    | {"na", "n/a", "n.a.", "k.a.", "nan", "-nan", "nat", "null", "(null)", "none", "nil", "<na>"}
    | {"#n/a", "#n/a n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {"1.#ind", "-1.#ind", "1.#qnan", "-1.#qnan"}
    | {"/", "·", "−", "n.d.", "n/d", "n.p.", "n.v.", "n.c.", "(na)", "suppressed", "withheld"}
    | {sign * times for sign in "*-." for times in range(1, 13)}
    | {"#" * times for times in range(2, 21)}  # A spreadsheet's column was too narrow.
)
# What statistical offices print for a figure that they hold back. Elsewhere these are words.
_FLAG = re.compile(r"x|\([DSXZNLcxsz]\)|\[[a-z]\]|: ?[a-z]{1,3}|\.\.[A-Z]|#|n[adp]|N[DP]")
_LETTER_FLAG = re.compile(r"[XCSFMDcsz]")  # Also a chromosome, a grade or a size.
_DOTTED = re.compile(r"\d{1,9}\.\d{1,9}", re.ASCII)
_MOST_DOTTED = 2_000
_WHOLE = r"-?(?:0|[1-9][0-9]{0,14})"
_PLAIN = {
    "": re.compile(_WHOLE),
    ".": re.compile(rf"{_WHOLE}(?:\.(?!0{6})[0-9]+)?"),
    ",": re.compile(rf"{_WHOLE}(?:,(?!0{6})[0-9]+)?"),
}
_TEXT_TRAITS = {
    "word": re.compile(r"(?![eE])[^\W\d]"),  # pandas will not take it for a number.
    "prose": re.compile(r"[a-z]|.{6}"),  # Not a short code, such as a country's.
    "measure": re.compile(r"^-?\d[\d.,]* ?[^\W\d]{1,4}$"),
    "text with ,": re.compile(r"^\D{0,4}\d[\d.]*,(\d\d?|\d{4,})(\D{1,8}[23]?)?$"),  # As in 12,5 kg.
    "decomposed": re.compile(r"[A-Za-z][\u0300-\u036f]"),
}
_STORED = {bool: "bool", int: "number", float: "number"}
_STORED |= {datetime.date: "date", datetime.datetime: "date"}


class Example(NamedTuple):
    line: int
    value: str


def kind_of(cell: object) -> str:
    """Return "missing", "number", "date", "bool", "text" or "other"."""
    if not isinstance(cell, str):
        return "missing" if cell is None else _STORED.get(type(cell), "other")
    text = cell.strip()
    if text.lower() in MISSING:
        return "missing"
    if text.lower() in ("true", "false"):
        return "bool"
    if parse_number(text):
        return "number"
    return "text" if parse_date(text) is None else "date"


def is_flag(cell: object) -> bool:
    return isinstance(cell, str) and bool(_FLAG.fullmatch(cell.strip()))


class Column:
    def __init__(self, name: str, position: int) -> None:
        self.name = name
        self.position = position
        self.written: Counter[str] = Counter()  # Kinds of the values that are spelled as text.
        self.stored: Counter[str] = Counter()  # Kinds of the values that the file itself types.
        self.examples: dict[str, Example] = {}  # The first value with each kind or trait.
        self.markers: set[str] = set()
        self.flags: set[str] = set()  # Counted as text, until `take_flags_as_missing`.
        self.dotted: dict[str, None] = {}  # The first spellings like 1.10, in order.
        self.has_gaps = False
        self.padding: set[str] = set()
        self.shared: set[str] | None = None  # Traits of every number.
        self.units: set[str] = set()
        self.fillers: set[str] = set()
        self.formats: dict[str, set[str]] = {order: set() for order in ORDERS}
        self._plain: str | None = None
        self._seen = 0

    @property
    def kinds(self) -> Counter[str]:
        return self.written + self.stored

    def add(self, cells: Sequence[Any], lines: Sequence[int]) -> None:
        """Take in some cells, and the line of each."""
        if len(self.dotted) < _MOST_DOTTED and not self.written["text"] and self._seen < 50_000:
            self.dotted |= dict.fromkeys(filter(_DOTTED.fullmatch, map(str, cells)))
        self._seen += len(cells)
        if set(map(type, cells)) != {str}:
            cells, lines = self._add_stored(cells, lines)
        # Built backwards, so that a repeated value keeps its first line.
        line_of = dict(zip(reversed(cells), reversed(lines), strict=True))
        for cell in sorted(self._telling(list(line_of)), key=line_of.__getitem__):
            self._add_text(cell, line_of[cell])

    def take_flags_as_missing(self, *, may_be_codes: bool) -> None:
        """Do so if the only words among numbers are such as x, (D) and [c]."""
        kinds, seen = self.kinds, self.examples.keys()
        if not self.flags or "unflagged" in seen or kinds.keys() != {"number", "text"}:
            return
        is_measured = bool({".", ",", "float"} & seen or self.fillers)
        if may_be_codes or not (is_measured or all(map(is_flag, self.flags))):
            return
        if self.written["text"] <= max(50, self.written.total() / 2):  # Or some were not read.
            del self.written["text"]
            self.markers |= self.flags
            self.has_gaps = True

    def _telling(self, cells: list[str]) -> list[str]:
        """Leave out the values that cannot change the outcome, which is most of a long column."""
        if self.written["text"] > max(50, self.written.total() / 2):
            return [c for c in cells if c != c.strip() or c.lower() in MISSING]
        if self._plain is None:
            return cells
        rest = list(filterfalse(_PLAIN[self._plain].fullmatch, cells))
        self.written["number"] += len(cells) - len(rest)
        return rest

    def _add_stored(
        self, cells: Sequence[Any], lines: Sequence[int]
    ) -> tuple[list[str], list[int]]:
        texts, text_lines = [], []
        for cell, line in zip(cells, lines, strict=True):
            if isinstance(cell, str):
                texts.append(cell)
                text_lines.append(line)
            elif cell is None:
                self.has_gaps = True
            else:
                kind = kind_of(cell)
                self.stored[kind] += 1
                if trait := _stored_trait(cell, kind):
                    self._saw(trait, line, "")
        return texts, text_lines

    def _saw(self, trait: str, line: int, value: str) -> None:
        if trait not in self.examples:
            self.examples[trait] = Example(line, value)

    def _add_text(self, cell: str, line: int) -> None:
        text = cell.strip()
        if text.lower() in MISSING:
            self.markers.add(cell)
            self.has_gaps = True
            return
        if text != cell:
            self.padding.update(cell.replace(text, ""))
        if number := parse_number(text):
            kind = "number"
            self._add_number(number, text, line)
        elif (formats := parse_date(text)) is not None:
            kind = "date"
            self._add_date(formats, text, line)
        elif text.lower() in ("true", "false"):
            kind = "bool"
        else:
            kind = "text"
            if is_flag(text) or _LETTER_FLAG.fullmatch(text):
                self.flags.add(cell)
            else:
                self._saw("unflagged", line, text)
            for trait, pattern in _TEXT_TRAITS.items():
                if trait not in self.examples and pattern.search(text):
                    self._saw(trait, line, text)
        self.written[kind] += 1
        self._saw(kind, line, text)

    def _add_number(self, number: Number, text: str, line: int) -> None:
        for trait in number.traits:
            self._saw(trait, line, text)
        self.shared = number.traits if self.shared is None else self.shared & number.traits
        self.fillers |= number.fillers
        self.units.add(number.unit)
        mark = number.decimals if len(number.decimals) == 1 else ""
        if mark:
            self._saw(f"decimal {mark}", line, text)
        if not self._plain and _PLAIN[mark].fullmatch(text):
            self._plain = mark

    def _add_date(self, formats: dict[str, str], text: str, line: int) -> None:
        if not formats:
            self._saw("impossible", line, text)
        for order, known in self.formats.items():
            if order not in formats:
                self._saw(f"not {order}", line, text)
            elif len(known) < 10:
                known.add(formats[order])
        if len(formats) > 1 and len(set(formats.values())) > 1:
            self._saw("either order", line, text)


def _stored_trait(cell: Any, kind: str) -> str | None:
    if kind == "date":
        return None if cell.year in YEARS else "impossible"
    if kind != "number":
        return None
    if isinstance(cell, float):
        return "float"
    if cell in SERIAL_DAYS:
        return "serial"
    return "stored long" if abs(cell) >= 10**EXACT_DIGITS else None
