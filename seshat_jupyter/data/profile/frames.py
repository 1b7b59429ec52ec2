"""Profiles of in-memory frames, series and indexes."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.brief import Lens, listing, literal, number, take, withheld
from seshat_jupyter.data.kinds import dtype_word, kind_of, library_of
from seshat_jupyter.data.profile.columns import (
    NUMERIC,
    ORDERED,
    Column,
    describe,
    measure,
    quantiles,
)
from seshat_jupyter.data.profile.findings import find_problems
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import class_name
from seshat_jupyter.data.tables import BULKY, Table, spread, table_of
from seshat_jupyter.system.attempts import attempt

MAX_SAMPLE_ROWS = 100_000
MAX_SAMPLE_CELLS = 1_000_000
MAX_SAMPLE_BYTES = 50_000_000
MAX_COLUMNS = 2_000
# Up to here, null counts and ranges come from every row, at the library's own speed.
MAX_EXACT_CELLS = 200_000_000

SECRET_SAMPLE = 50

_ROWS_SHOWN = 5
_COLUMNS_IN_ROWS = 12


class Survey:
    """The statistics of a table's columns, from a sample if it is large."""

    def __init__(self, table: Table) -> None:
        self.table = table
        width = min(len(table.labels), MAX_COLUMNS)
        wanted = min(MAX_SAMPLE_ROWS, MAX_SAMPLE_CELLS // max(width, 1))
        if (size := attempt(table.size, 0)) > MAX_SAMPLE_BYTES:
            wanted = max(_ROWS_SHOWN, min(wanted, table.rows * MAX_SAMPLE_BYTES // size))
        self.sampled = table.rows > wanted
        self.sample = table.select(spread(table.rows, wanted)) if self.sampled else table
        self.exact = table.rows * width <= MAX_EXACT_CELLS
        self._comparable: list[list[Any]] = []
        self.columns = [
            attempt(partial(self._measure, position), None) for position in range(width)
        ]

    def _measure(self, position: int) -> Column:
        word = self.table.word(position)
        if word in BULKY:
            column = Column(word, self.sample.nulls(position))
        else:
            cells = self.sample.cells(position)
            column = measure(word, cells)
            if column.counts is not None:
                alike = (
                    ["NaN" if cell != cell else cell for cell in cells] if column.nans else cells
                )
                self._comparable.append(alike)
        if self.sampled and self.exact:
            column.nulls = self.table.nulls(position)
            if word in ORDERED and column.extremes:
                column.extremes = attempt(partial(self.table.extremes, position), column.extremes)
        return column

    def note(self) -> str:
        if not self.sampled:
            return ""
        note = f"Statistics come from a sample of {self.sample.rows:,} rows, spread evenly"
        return note + ("; null counts and ranges cover all rows." if self.exact else ".")

    def duplicates(self) -> str:
        rows = list(zip(*self._comparable, strict=True))
        if not (repeats := len(rows) - len(set(rows))):
            return ""
        text = count(repeats, "duplicate row") + (" in the sample" if self.sampled else "")
        skipped = len(self.table.labels) - len(self._comparable)
        return text + (f" ({count(skipped, 'column')} not compared)" if skipped else "")

    def describe(self, position: int, values: bool, top: int = 3) -> str:
        if (column := self.columns[position]) is None:
            return "could not be read"
        if values and column.word == "datetime":
            dtype = self.table.dtypes[position]
            if zone := getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None):
                return f"{describe(column, values, top)}, in {shorten(str(zone), 40)}"
        return describe(column, values, top)

    def problems(self, position: int, values: bool) -> list[tuple[str, str]]:
        if (column := self.columns[position]) is None:
            return []
        if column.nulls and column.nulls == (self.table if self.exact else self.sample).rows:
            return [("entirely missing", "")]
        found = attempt(lambda: list(find_problems(column, values)), [])
        if self.sampled and column.extremes and column.extremes[0] != column.extremes[1]:
            return [finding for finding in found if finding[0] != "constant"]
        return found


def write_frame(page: Page, frame: Any) -> None:
    survey = Survey(table := table_of(frame))
    values = page.lens.values
    labels = [page.lens.label(label) for label in table.labels[:MAX_COLUMNS]]
    page.add(survey.note())
    if len(table.labels) > MAX_COLUMNS:
        page.add(f"Only the first {MAX_COLUMNS:,} columns were examined.")
    page.add(attempt(lambda: _index_line(frame, page.lens), ""))

    is_open = [values and not _is_secret(survey, p, page.lens) for p in range(len(labels))]
    problems = [survey.problems(position, shows) for position, shows in enumerate(is_open)]
    findings = [*_table_findings(survey, labels), *_grouped(problems, labels, page.room // 10)]
    if findings:
        page.add("Findings:")
        page.add_lines((f"- {line}" for line in findings), len(findings), "finding", page.room // 2)

    shown = [position for position, label in enumerate(labels) if label is not None]
    rows = (
        attempt(lambda: _rows(table, shown, labels, is_open, page.room // 4), []) if values else []
    )
    if labels:
        _write_columns(page, survey, labels, is_open, problems, sum(len(row) + 1 for row in rows))
    for row in rows:
        page.add(row)


def _is_secret(survey: Survey, position: int, lens: Lens) -> bool:
    label, column = survey.table.labels[position], survey.columns[position]
    if type(label) is not str or column is None or not column.counts:
        return False
    return lens.disclosure.is_secret(label, list(islice(column.counts, SECRET_SAMPLE)))


def _write_columns(
    page: Page,
    survey: Survey,
    labels: list[str | None],
    is_open: list[bool],
    problems: list[list[tuple[str, str]]],
    reserve: int,
) -> None:
    def line(position: int) -> str:
        return f"- {labels[position]}: {survey.describe(position, is_open[position])}"

    def word(position: int) -> str:
        column = survey.columns[position]
        return column.word if column else "other"

    words = Counter(map(word, range(len(labels)))).most_common()
    page.add(f"Columns ({', '.join(f'{columns:,} {word}' for word, columns in words)}):")
    shown = [position for position, label in enumerate(labels) if label is not None]
    if len(shown) < len(labels):
        page.add(f"- {withheld(len(labels) - len(shown))}")
    room = page.room - reserve
    lines = take(map(line, shown), room, gap=1)
    rest: list[int] = []
    if len(lines) < len(shown):
        # Columns with problems get the full lines, and the others at least their names.
        ranked = sorted(shown, key=lambda position: not problems[position])
        lines = take(map(line, ranked), room * 2 // 3, gap=1)
        rest = sorted(ranked[len(lines) :])
        lines = [text for _, text in sorted(zip(ranked, lines, strict=False))]
    for text in lines:
        page.add(text)
    names = (f"{labels[position]} ({word(position)})" for position in rest)
    page.add_listing("- Also", names, len(rest), page.room - reserve - 1)


def _table_findings(survey: Survey, labels: list[str | None]) -> Iterator[str]:
    if duplicates := attempt(survey.duplicates, ""):
        yield duplicates
    named = [(raw, text) for raw, text in zip(survey.table.labels, labels, strict=False) if text]
    times = Counter(text for _, text in named if "…" not in text)
    texts = [(raw, text) for raw, text in named if type(raw) is str]
    for problem, found in {
        "repeated column names": [text for text, seen in times.items() if seen > 1],
        "stray whitespace in column names": [text for raw, text in texts if raw != raw.strip()],
        "columns read without a header": [t for raw, t in texts if raw.startswith("Unnamed: ")],
    }.items():
        if found:
            yield f"{problem}: {listing(found, len(found), 160)}"


def _grouped(
    problems: list[list[tuple[str, str]]], labels: list[str | None], room: int
) -> Iterator[str]:
    """Write one line per kind of problem, so that a wide table's findings stay short."""
    named: dict[str, list[str]] = {}
    hidden: Counter[str] = Counter()
    for label, found in zip(labels, problems, strict=True):
        for problem, extent in found:
            entries = named.setdefault(problem, [])
            if label is None:
                hidden[problem] += 1
            else:
                entries.append(f"{label} ({extent})" if extent else label)
    for problem, entries in named.items():
        parts = [listing(entries, len(entries), max(room, len(entries[0]) + 16))] if entries else []
        parts += [withheld(hidden[problem])] if hidden[problem] else []
        yield f"{problem}: {', '.join(parts)}"


def _rows(
    table: Table, shown: list[int], labels: list[str | None], is_open: list[bool], room: int
) -> list[str]:
    head = table.head(_ROWS_SHOWN)
    positions, unread = shown[:_COLUMNS_IN_ROWS], [Ellipsis] * head.rows
    columns = [
        [labels[p] or "", *map(_cell, attempt(partial(head.cells, p), unread))]
        if is_open[p]
        else [labels[p] or "", *["[withheld]"] * head.rows]
        for p in positions
    ]
    if _has_own_index(table.native):
        columns.insert(0, ["(index)", *map(_cell, head.native.index)])
    partly = f", {len(positions)} columns of {len(table.labels):,}"
    title = f"First rows{partly if len(positions) < len(table.labels) else ''}:"
    lines = take([title, *(" | ".join(row) for row in zip(*columns, strict=True))], room, gap=1)
    return lines if len(lines) > 2 else []


def _cell(value: object) -> str:
    if value is Ellipsis:
        return "?"
    return "null" if value is None else literal(value, 30)


def _has_own_index(value: Any) -> bool:
    if library_of(value) != "pandas" or kind_of(value) == "index":
        return False
    index = value.index
    is_default = class_name(type(index)) == "RangeIndex" and (index.start, index.step) == (0, 1)
    return not is_default or index.name is not None


def _index_line(value: Any, lens: Lens) -> str:
    if not _has_own_index(value):
        return ""
    index = value.index
    parts = [_levels(index, lens)]
    if 0 < len(index) <= MAX_SAMPLE_CELLS:
        plain = index.dtype != object or index.nlevels > 1 or index.inferred_type == "string"
        if plain and (repeats := int(index.duplicated().sum())):
            parts.append(count(repeats, "repeated label"))
    if lens.values and len(index):
        parts.append(f"first {_cell(index[0])}, last {_cell(index[-1])}")
    return f"Index: {', '.join(parts)}"


def _levels(index: Any, lens: Lens) -> str:
    def level(name: object, labels: Any) -> str:
        word = dtype_word(labels.dtype)
        label = None if name is None else lens.label(name)
        return f"{label} ({word})" if label else word

    levels = index.levels if index.nlevels > 1 else [index]
    return " × ".join(map(level, index.names, levels))


def write_series(page: Page, series: Any) -> None:
    is_index = kind_of(series) == "index"
    if is_index and series.nlevels > 1:
        page.add(f"Levels: {_levels(series, page.lens)}")
    if is_index and len(series) > MAX_SAMPLE_ROWS:
        # A RangeIndex takes no memory until it is made a column.
        series = series.take([row for run in spread(len(series), MAX_SAMPLE_ROWS) for row in run])
        page.add(f"Statistics come from a sample of {len(series):,} labels, spread evenly.")
    survey = Survey(table := table_of(series))
    values = page.lens.values
    page.add(survey.note())
    page.add(attempt(lambda: _index_line(series, page.lens), ""))
    page.add(survey.describe(0, values, top=15))
    column = survey.columns[0]
    if values and column and column.word in NUMERIC and column.counts:
        shares = (0.01, 0.25, 0.75, 0.99)
        found = zip(shares, quantiles(column.counts, *shares), strict=False)
        parts = [f"{share:.0%} {number(value)}" for share, value in found]
        page.add_listing("Quantiles", parts, len(parts))
    for problem, extent in survey.problems(0, values):
        page.add(f"- {problem}: {extent}" if extent else f"- {problem}")
    if values:
        head = table.head(20)
        cells = map(_cell, head.cells(0))
        if _has_own_index(series):
            cells = map("{}: {}".format, map(_cell, head.native.index), cells)
        page.add_listing("Values", cells, table.rows)
