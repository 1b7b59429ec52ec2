"""A table of any document, as Markdown or as delimited text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

MAX_CELLS = 2_000_000
# Stands between two numbers that share a cell. A space would make 12 and 345 one number.
APART = "; "

_MOST_HEADER_ROWS = 4
_NUMBER = re.compile(r"[^\w]*\d[\d\W]*(\^.*)?")
_YEAR = re.compile(r"(19|20)\d\d([-–/]\d{2,4})?\W*(\^.*)?")


@dataclass(eq=False, slots=True)
class Cell:
    """A merged cell is the same object in every place that it covers."""

    text: str = ""


@dataclass
class Table:
    """`rows` are equally long.

    Attributes:
        header: How many rows the document marks as column names.
        title: Its caption, or the line above it.
        place: Such as "page 3".
        absent: How many more rows the page says there are.
        language: The tag that the page gives it, such as "de-AT".
        is_keyed: Each row is a name and its value, so none names the columns.
    """

    rows: list[list[Cell]]
    header: int = 0
    title: str = ""
    place: str = ""
    absent: int = 0
    language: str = ""
    is_keyed: bool = False

    def texts(self) -> list[list[str]]:
        """Return each cell's text once, in the first place that it covers."""
        seen: set[Cell] = set()
        rows: list[list[str]] = []
        for row in self.rows:
            rows.append(texts := [])
            for cell in row:
                texts.append("" if cell in seen else cell.text)
                seen.add(cell)
        return rows

    def header_rows(self) -> int:
        """Unless marked, names run down to the first row that has one for each column."""
        if self.header or self.is_keyed:
            return self.header
        for count, row in enumerate(self.rows[:_MOST_HEADER_ROWS], 1):
            if _has_figure(row):
                break
            if len(set(row)) == len(row) and all(cell.text for cell in row[1:]):
                return count if count == 1 or any(map(_has_figure, self.rows[count:][:2])) else 0
        return 0

    def names(self) -> list[str]:
        """Return the column names, each with the names of its groups before it."""
        rows = self.rows[: self.header_rows()]
        named = [row for row in rows if len(set(row)) > 1] or rows  # The others are titles.
        columns = (dict.fromkeys(column) for column in zip(*named, strict=True))
        return [" ".join(cell.text for cell in column if cell.text) for column in columns]

    def records(self) -> Iterator[list[str]]:
        """A cell that covers several rows is in each. Only a group's name is in several columns."""
        names = self.header_rows()
        for y, row in enumerate(self.rows):
            repeats = y < names and len({cell for cell in row if cell.text} | {row[0]}) > 1
            yield [
                "" if x and cell is row[x - 1] and not repeats else cell.text
                for x, cell in enumerate(row)
            ]

    def delimited(self) -> str:
        """Return its records with tabs, which say nothing of its decimal mark."""
        out = io.StringIO()
        csv.writer(out, delimiter="\t", lineterminator="\n").writerows(self.records())
        return out.getvalue()


def is_figure(text: str) -> bool:
    """Whether it is a number that could not name a column, as a year can."""
    return bool(_NUMBER.fullmatch(text)) and not _YEAR.fullmatch(text)


def _has_figure(row: Iterable[Cell]) -> bool:
    return any(is_figure(cell.text) for cell in row)


def joined(lines: Iterable[str]) -> str:
    """Put the lines of one cell on one line."""
    text = ""
    for line in filter(None, lines):
        between = APART if text[-1:].isdigit() and line[0].isdigit() else " "
        text += between + line if text else line
    return text


def as_markdown(rows: Iterable[Sequence[str]]) -> str:
    table = [[text.replace("|", "\\|") for text in row] for row in rows if any(row)]
    if table:
        table.insert(1, ["---"] * len(table[0]))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)
