"""CSV and its relatives."""

import contextlib
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.columns import kind_of
from seshat_jupyter.data.loading.conversions import needs_cleaning
from seshat_jupyter.data.loading.decisions import Decision, Judge
from seshat_jupyter.data.loading.encodings import EncodedText
from seshat_jupyter.data.loading.frames import write_types
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest
from seshat_jupyter.data.loading.script import Script, literal

# In order of preference: a comma is the likeliest to be part of a value.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas"}
_SEP_LINE = re.compile(r'(?i)"?sep=([\t -~])"?[,;\t]*[\r\n]')
LONGEST_LINE = 10_000_000


class _QuoteError(LoadError):
    pass


@dataclass(frozen=True)
class _Dialect:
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
            raise _QuoteError(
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


class Lines:
    """The lines of a text file, up to the limit of what is examined."""

    def __init__(self, text: EncodedText) -> None:
        self.text = text
        self.complete = True

    def __iter__(self) -> Iterator[str]:
        examined = number = 0
        with self.text.open() as file:
            while line := file.readline(LONGEST_LINE):
                if examined > source.EXAMINED_CHARACTERS:
                    self.complete = False
                    return
                number += 1
                examined += len(line)
                if len(line) == LONGEST_LINE:
                    raise LoadError(f"Line {number:,} is over 10 MB long, so this is not a table.")
                if "\0" in line:
                    raise LoadError(
                        f"Line {number:,} has a NUL character, at which pandas would cut the value "
                        "short. Remove the NULs, or pass encoding if the file is UTF-16."
                    )
                yield line


@contextlib.contextmanager
def _long_fields() -> Iterator[None]:
    previous = csv.field_size_limit(LONGEST_LINE)
    try:
        yield
    finally:
        csv.field_size_limit(previous)


def plan_delimited(request: LoadRequest, text: EncodedText) -> LoadPlan:
    with _long_fields():
        dialect = _sniff(text.head, request)
        try:
            return _plan(request, text, dialect)
        except _QuoteError:
            others = [replace(dialect, backslashes=True)]
            if dialect.separator == "\t":
                others.append(replace(dialect, quotes=False))
            for other in others:
                with contextlib.suppress(_QuoteError):
                    return _plan(request, text, other)
            raise


def _sample(head: str, separator: str) -> list[Row]:
    rows = _Dialect(separator, skip_spaces=True, strict=False).rows(io.StringIO(head, newline=""))
    return list(islice((row for row in rows if row.filled), 200))


def _sniff(head: str, request: LoadRequest) -> _Dialect:
    declared = _SEP_LINE.match(head)
    if request.header_row:
        head = "".join(islice(io.StringIO(head, newline=""), request.header_row - 1, None))
    separator = request.separator or (declared[1] if declared else _find_separator(head))
    if separator == " ":
        return _Dialect(separator)
    mark = re.escape(separator)
    always_spaced = f"{separator} " in head and not re.search(rf"{mark}[^ \r\n]", head)
    return _Dialect(
        separator,
        skip_spaces=always_spaced or _needs_space_skipping(head, separator),
        strict=not re.search(rf'(^|[\r\n{mark}]) *"[^"\n]*" +([\r\n{mark}]|$)', head),
    )


def _needs_space_skipping(head: str, separator: str) -> bool:
    rows = _Dialect(separator, strict=False).rows(io.StringIO(head, newline=""))
    cells = (cell for row in islice(rows, 200) for cell in row.cells)
    return any(cell.startswith(" ") and cell.lstrip(" ").startswith('"') for cell in cells)


def _find_separator(head: str) -> str:
    shares = {}
    for separator in _SEPARATORS:
        widths = Counter(len(row.cells) for row in _sample(head, separator))
        usual = max((n for width, n in widths.items() if width > 1), default=0)
        shares[separator] = usual / max(widths.total(), 1)
    best = max(shares, key=shares.__getitem__)
    lines = [line for line in head.splitlines()[:200] if line.strip()]
    if not lines:
        return ","
    if best == "," and "," not in lines[0] and '"' not in head:
        # One column of numbers with decimal commas.
        values = {kind_of(line) for line in lines[1:]}
        if shares[best] and values <= {"number", "missing"}:
            return ";"
    if shares[best] >= 0.1:
        return best
    rows = _sample(head, " ")
    aligned = len({len(row.cells) for row in rows}) == 1 and len(rows[0].cells) > 1
    whole = any(kind_of(line) != "text" for line in lines)
    if aligned and not whole and all(kind_of(r.cells[-1]) == "number" for r in rows[1:] or rows):
        return " "
    return ","


def _plan(request: LoadRequest, text: EncodedText, dialect: _Dialect) -> LoadPlan:
    script = Script(request, "read_csv")
    dialect.describe(script)
    text.describe(script)
    if dialect.separator != " " and _ends_lines_with_cr(text.head):
        script.arguments["lineterminator"] = "\r"
    lines = Lines(text)
    grid = Grid(script, "line")
    grid.read(_rows(dialect, lines, skip_first=bool(_SEP_LINE.match(text.head))))
    grid.finish(complete=lines.complete)
    if grid.overhang > 1 and lines.complete:
        script.arguments["usecols"] = list(range(len(grid.columns)))
    elif grid.overhang:
        script.arguments["index_col"] = False
    commas = dialect.separator == "," and len(grid.columns) > 1
    decisions = Judge(script, "line", comma_separated=commas).decide(grid.columns)
    native = set() if grid.footer else _read_natively(decisions, script, complete=lines.complete)
    if grid.footer and any(decision.decimal == "," for decision in decisions):
        script.note("decimal commas")
    write_types(grid, decisions, native, complete=lines.complete)
    if not lines.complete:
        guard_the_rest(script, decisions, grid.rows)
    return script.plan()


def _ends_lines_with_cr(head: str) -> bool:
    return "\r" in head and "\n" not in re.sub(r'"[^"]*"', "", head)


def _rows(dialect: _Dialect, lines: Lines, *, skip_first: bool) -> Iterator[Row]:
    try:
        for row in dialect.rows(lines):
            if not (skip_first and row.record == 0):
                yield row
    except _QuoteError:
        # The limit may fall inside a quoted value.
        if lines.complete:
            raise


def _read_natively(decisions: list[Decision], script: Script, *, complete: bool) -> set[str]:
    """Set the number format of the file, and return the columns that need nothing more."""
    numbers = [d for d in decisions if d.kind == "number" and not needs_cleaning(d)]
    if not complete:
        # read_csv would drop a later leading zero, or a misplaced separator, without a word.
        numbers = [d for d in numbers if not d.is_whole and not d.thousands]
    marks = Counter(d.decimal for d in numbers if d.decimal)
    decimal = "," if marks[","] > marks["."] else "."
    numbers = [d for d in numbers if d.decimal in (decimal, None)]
    if decimal == ",":
        script.arguments["decimal"] = ","
        script.note("decimal commas")
    if thousands := next((d.thousands for d in numbers if d.thousands), None):
        script.arguments["thousands"] = thousands
        script.note(f"{thousands!r} separates thousands")
    flags = [d for d in decisions if d.kind == "bool" and not d.column.padding]
    return {d.column.name for d in numbers + flags}


def guard_the_rest(script: Script, decisions: list[Decision], rows: int) -> None:
    """Make the code stop if a number that was not examined turns out to be an id."""
    script.note(
        f"only the first {count(rows, 'row')} were examined: the code raises an error if a later "
        "value does not fit its column's type, but does not look for short rows or totals"
    )
    if names := [d.column.name for d in decisions if d.is_whole and d.column.written]:
        frame = f"{script.request.name}[{literal(names)}]"
        test = r'values.astype("string").str.match(r"\s*-?(0\d|\d{16})").any()'
        script.steps += [
            f"if {frame}.apply(\n    lambda values: {test}\n).any():",
            '    raise ValueError("Leading zeros or over 15 digits: keep that column as text.")',
        ]
