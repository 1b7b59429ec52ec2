"""How a text file separates and quotes its fields."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.header import COMMENT
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError, LoadRequest
from seshat_jupyter.data.loading.script import Script

# In order of preference: a comma is the likeliest to be part of a value.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_ANY_SEPARATOR = re.compile(r"[\t;|,]")
_QUOTED = re.compile(r'(?<![^\t;|,\r\n ])"(?:[^"]++|"")*+"(?![^\t;|,\r\n ])')
SEP_LINE = re.compile(r'(?i)"?sep=([\t -~])"?[,;\t]*[\r\n]')
_SAMPLE = 200


class QuoteError(LoadError):
    pass


@dataclass(frozen=True)
class Dialect:
    separator: str
    skip_spaces: bool = False
    backslashes: bool = False
    quotes: bool = True
    strict: bool = True

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.separator,
            skipinitialspace=self.skip_spaces or self.separator == " ",
            escapechar="\\" if self.backslashes else None,
            quoting=csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE,
            strict=self.strict,
        )
        line = 1
        try:
            for record, cells in enumerate(reader):
                yield Row(line, record, cells)
                line = reader.line_num + 1
        except csv.Error:
            raise QuoteError(
                f"Line {line:,} has a quote that is not closed, or text after a closing quote. "
                "Correct that line, or pass separator if it was misjudged."
            ) from None

    def describe(self, script: Script) -> None:
        if self.separator != ",":
            script.arguments["sep"] = r"\s+" if self.separator == " " else self.separator
            name = "spaces" if self.separator == " " else _SEPARATORS.get(self.separator)
            script.note(f"separated by {name or repr(self.separator)}")
        if self.skip_spaces:
            script.arguments["skipinitialspace"] = True
        if self.backslashes:
            script.arguments["escapechar"] = "\\"
            script.note("backslashes escape quotes")
        if not self.quotes:
            script.arguments["quoting"] = csv.QUOTE_NONE
            script.note("quotes are part of the values")


def sniff(head: str, request: LoadRequest) -> Dialect:
    declared = SEP_LINE.match(head)
    if request.header_row:
        head = "".join(islice(io.StringIO(head, newline=""), request.header_row - 1, None))
    separator = request.separator or (declared[1] if declared else _find_separator(head))
    if separator == " ":
        return Dialect(separator)
    mark = re.escape(separator)
    always_spaced = f"{separator} " in head and not re.search(rf"{mark}[^ \r\n]", head)
    return Dialect(
        separator,
        skip_spaces=always_spaced or _needs_space_skipping(head, separator),
        strict=not re.search(rf'(^|[\r\n{mark}]) *"[^"\n]*" +([\r\n{mark}]|$)', head),
    )


def _needs_space_skipping(head: str, separator: str) -> bool:
    rows = Dialect(separator, strict=False).rows(io.StringIO(head, newline=""))
    cells = (cell for row in islice(rows, 200) for cell in row.cells)
    return any(cell.startswith(" ") and cell.lstrip(" ").startswith('"') for cell in cells)


def _find_separator(head: str) -> str:
    # What quotes or a comment hold says nothing about the separator.
    lines = [line for line in re.split(r"[\r\n]+", _QUOTED.sub('"', head)) if line.strip()]
    rest = [line for line in lines if not COMMENT.match(line) or re.match(r"#\S", line)]
    lines = (rest or lines)[:_SAMPLE]
    if not lines:
        return ","
    scores = {separator: _score(lines, separator) for separator in _SEPARATORS}
    scores[" "] = _score_spaces(lines)
    best = max(scores, key=scores.__getitem__)
    # One column of numbers with decimal commas.
    if best == "," and "," not in lines[0] and '"' not in head:
        values = {kind_of(line) for line in lines[1:]}
        if values <= {"number", "missing"}:
            return ";"
    return best if best == " " or sum(best in line for line in lines) * 10 >= len(lines) else ","


def _score(lines: list[str], separator: str) -> float:
    """Count the lines that it splits, and those for less that it splits oddly."""
    rows = [line.split(separator) for line in lines if separator in line]
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    score = 0.0
    for cells in rows:
        is_prose = all(cell[:1] == " " for cell in cells[1:]) and kind_of(cells[0]) == "text"
        has_others = any(_ANY_SEPARATOR.search(c) and kind_of(c) == "text" for c in cells)
        score += 0.5 ** (is_prose + has_others) * (1 if len(cells) == usual else 0.8)
    return score or -1


def _score_spaces(lines: list[str]) -> float:
    """Text is full of spaces, so only a block with columns of numbers counts."""
    rows = [line.split() for line in lines]
    usual = Counter(map(len, rows[len(rows) // 2 :])).most_common(1)[0][0]
    block = [line for line, words in zip(lines, rows, strict=True) if len(words) == usual]
    if usual == 1 or any(kind_of(line) != "text" for line in block):
        return -2

    def has_figures(line: str) -> bool:
        words = line.split()
        kinds = [kind_of(word) for word in words]
        if any(_ANY_SEPARATOR.search(w) for w, k in zip(words, kinds, strict=True) if k == "text"):
            return False
        is_quoted = words[0] == '"' and "\t" not in line  # That stands for a whole field.
        if is_quoted or kinds[-1] in ("number", "missing"):
            return True
        return "number" in kinds and "  " in line.strip()

    fitting = [line for line in block if has_figures(line)]
    is_aligned = any("  " in line.strip() or re.search(r"\d\.\d", line) for line in fitting)
    if len(block) == len(lines) and len(fitting) >= max(len(block) - 1, 1):
        return len(block)
    # R leaves its row names unnamed. Words before one number may be an address instead.
    if block == lines[1:] and len(rows[0]) == usual - 1:
        figures = (sum(kind_of(word) != "text" for word in words) for words in rows[1:])
        is_plain = not _ANY_SEPARATOR.search(lines[0]) and min(figures) > 1
        if is_plain or set(rows[0]) == {'"'}:
            return len(lines)
    # Below a name of one word, "Room 1" and "Room 2" are one column.
    is_most = len(block) - len(fitting) <= max(len(block) // 4, 1) and len(fitting) > 1
    has_names = len(fitting) < len(block)
    return len(fitting) + has_names if is_most and (is_aligned or has_names) else -2
