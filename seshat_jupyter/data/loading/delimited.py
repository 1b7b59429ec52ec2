"""CSV and its relatives."""

import contextlib
import csv
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.conversions import needs_cleaning
from seshat_jupyter.data.loading.decisions import (
    COMMA_SEPARATED,
    SEMICOLON_SEPARATED,
    Decision,
    Judge,
)
from seshat_jupyter.data.loading.dialect import SEP_LINE, Dialect, QuoteError, sniff
from seshat_jupyter.data.loading.encodings import EncodedText
from seshat_jupyter.data.loading.frames import write_types
from seshat_jupyter.data.loading.grid import Grid
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.quotes import Quotes, StrayQuoteError
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest
from seshat_jupyter.data.loading.script import Script, literal
from seshat_jupyter.data.loading.short_rows import RaggedError

LONGEST_LINE = 10_000_000
_CONVENTIONS = {",": COMMA_SEPARATED, ";": SEMICOLON_SEPARATED}


class Lines:
    """The lines of a text file, up to the limit of what is examined."""

    def __init__(self, text: EncodedText) -> None:
        self.text = text
        self.complete = True
        self.unended = 0  # The last line, if no line break ends it.
        self.ending = ""  # The last character that was given out.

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
                self.ending = line[-1]
                if self.ending not in "\r\n":
                    self.unended = number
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
        dialect = sniff(text.head, request)
        try:
            return _plan(request, text, dialect)
        except QuoteError as error:
            is_stray = isinstance(error, StrayQuoteError)
            if not is_stray:
                with contextlib.suppress(QuoteError):
                    return _plan(request, text, replace(dialect, backslashes=True))
            with contextlib.suppress(QuoteError, RaggedError):
                return _plan(request, text, replace(dialect, quotes=False), is_stray=is_stray)
            raise


def _plan(
    request: LoadRequest, text: EncodedText, dialect: Dialect, *, is_stray: bool = False
) -> LoadPlan:
    script = Script(request, "read_csv")
    dialect.describe(script)
    text.describe(script)
    lines, quotes, endings = Lines(text), Quotes(dialect), set[str]()
    grid = Grid(script, "line", spaced=dialect.separator == " ")
    try:
        grid.read(quotes.watch(_rows(dialect, lines, endings)))
        grid.finish(complete=lines.complete)
    except RaggedError:
        quotes.check(script)  # A stray quote may be the cause.
        raise
    quotes.check(script)
    if not dialect.quotes:
        quotes.check_as_text(grid, is_stray=is_stray)
    if dialect.separator != " " and "\r" in endings and "\n" not in endings:
        script.arguments["lineterminator"] = "\r"
    grid.short.check_the_end(lines.unended)
    if grid.overhang > 1 and lines.complete:
        script.arguments["usecols"] = list(range(len(grid.columns)))
    if grid.overhang == 1 or (grid.overhang and (grid.comments or not lines.complete)):
        script.arguments["index_col"] = False
    convention = _CONVENTIONS.get(dialect.separator) if len(grid.columns) > 1 else None
    decisions = Judge(script, "line", convention).decide(grid.columns)
    finish_csv(grid, decisions, complete=lines.complete)
    return script.plan()


def finish_csv(grid: Grid, decisions: list[Decision], *, complete: bool) -> None:
    script = grid.script
    native = set() if grid.has_extras else _read_natively(decisions, script, complete=complete)
    if grid.has_extras and any(decision.decimal == "," for decision in decisions):
        script.note("decimal commas")
    write_types(grid, decisions, native, complete=complete)
    if not complete:
        guard_the_rest(script, decisions, grid.rows)


def _rows(dialect: Dialect, lines: Lines, endings: set[str]) -> Iterator[Row]:
    """Gather in `endings` what ends the rows. A value may hold another kind of line break."""
    skip_first = SEP_LINE.match(lines.text.head)
    try:
        for row in dialect.rows(lines):
            endings.add(lines.ending)
            if not (skip_first and row.record == 0):
                yield row
    except QuoteError:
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
