"""Headers of several rows: how far one reaches, and the one name that it gives each column."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby, pairwise, zip_longest

from seshat_jupyter.data.loading.columns import is_flag, kind_of
from seshat_jupyter.data.loading.layout import Row, is_blank, is_prose, row_step, typed_columns

MOST_ROWS = 5
_YEAR = re.compile(r"((18|19|20)\d\d|2100)(\.0+)?")
_UNIT = re.compile(r"[(\[].*[)\]]|:?-{2,}:?")
# Any other word below the names may be a value, or a name itself.
_MEASURES = re.compile(
    r"(?:(?:[kMGTcdhmnµμu]?(?:m|g|s|l|L|t|J|W|Wh|V|A|Pa|Hz|N|B|K|Ω|mol|bar|cal)"
    r"|[nN#%‰°$€£¥1]|'?000s?|°[CF]|[hd]|dB|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN"
    r"|(?i:deg(?:rees?)?[_ ]?(?:[cf]|north|east)?|celsius|kelvin|rad|pp[mbt]|rpm|psi|[mk]ph|ha|ft"
    r"|in|mi|oz|lbs?|secs?|mins?|hrs?|yrs?|mn|bn|mio|mrd|tsd|pcs|pct|per|percent|prozent|anzahl"
    r"|number|count|index|utc|(?:second|minute|hour|day|week|month|year|met(?:re|er)|lit(?:re|er)"
    r"|piece|item|tonne|ton|knot|volt|euro|dollar|unit|person|thousand|million|billion)s?))"
    r"(?![^\W\d²³])(?:\^?-?[123]|[²³])?[\s/·.*]*|[$€£](?=\w))+"
)


def is_year(cell: object) -> bool:
    return bool(_YEAR.fullmatch(str(cell).strip()))


def is_unit(cell: object) -> bool:
    text = str(cell).strip()
    if _UNIT.fullmatch(text) and not is_flag(text):
        return True
    return len(text) < 40 and bool(_MEASURES.fullmatch(text.strip("()[]")))


def _is_period(cell: object) -> bool:
    """Whether it is a year, perhaps with a unit: 2023 € also reads as a sum of money."""
    text = str(cell).strip()
    return is_year(text) or (is_year(text[:4]) and text[4:5] == " " and is_unit(text[5:]))


def depth(rows: Sequence[Row], *, passed_over: bool = False) -> int:
    """Count the rows of a header that starts at the first. That may have been taken for a title."""
    size = 1
    while size < min(MOST_ROWS, len(rows) - 1):
        pair = _Pair(rows[:size], rows[size], rows[size + 1 : size + 21])
        if (passed_over and size == 1 and pair.is_enough(pair.upper)) or not pair.joins():
            break
        size += 1
    return size


def joined_names(block: Sequence[Row]) -> list[str]:
    """Return names such as "Sales 2023"."""
    columns = zip_longest(*map(_labels, block), fillvalue="")
    levels = [list(level) for level in zip(*columns, strict=True)]
    if len(block) > 2 and block[-1].positions == [0]:  # Above an index's name are the levels'.
        for level in levels[:-1]:
            level[0] = ""
    for index, level in enumerate(levels[:-1]):
        # Where spans are spelled out, an empty cell belongs to no group.
        if not block[index].is_heading and not _has_repeats(level):
            _align(level, levels[index + 1])
            _carry(level, levels[:index], levels[index + 1 :])
    return [_joined(column) for column in zip(*levels, strict=True)]


def _joined(column: Sequence[str]) -> str:
    labels = [label for label, _ in groupby(filter(None, column))]
    return " ".join([label for label in labels if label != "-"] or labels)  # A dash is no unit.


def _labels(row: Row, width: int = 0) -> list[str]:
    labels = [" ".join(str(cell).split()) for cell in row.spread or row.cells]
    labels = [label[:4] if is_year(label) else label for label in labels]
    return labels + [""] * (width - len(labels))


def _has_repeats(labels: Sequence[str]) -> bool:
    return any(left and left == right for left, right in pairwise(labels))


def _align(level: list[str], below: list[str]) -> None:
    """Move labels that were typed above the middle of their groups to the start."""
    times = Counter(filter(None, below))
    first = next((label for label in below if times[label] > 1), None)
    starts = [position for position, label in enumerate(below) if label == first]
    groups = list(pairwise([*starts, 2 * starts[-1] - starts[-2]])) if starts else []
    if all(sum(map(bool, level[start:end])) == 1 for start, end in groups):
        for start, end in groups:
            level[start:end] = sorted(level[start:end], reverse=True)


def _carry(level: list[str], above: list[list[str]], below: list[list[str]]) -> None:
    """Give a group's label to the columns on its right, as far as its parent reaches."""
    carried = ""
    for position, label in enumerate(level):
        if not any(row[position] for row in below):
            carried = ""
        elif label or any(row[position] != row[position - 1] for row in above):
            carried = label
        else:
            level[position] = carried


def label_kind(row: Row, body: Sequence[Row]) -> str | None:
    """Return what stands above the numbers and dates of `body`, if it could name them.

    That is "words", "years" or "numbers", or "text" if nothing does.
    """
    typed = typed_columns(body)
    cells = {p: row.cells[p] for p in row.positions if p in typed}
    data = [r for r in body if not typed or any(kind_of(r.cell(p)) == typed[p] for p in typed)]
    words = [p for p in row.positions if kind_of(row.cells[p]) == "text"]
    if any(other.cell(p) == row.cells[p] for other in data for p in words if other != row):
        return None  # Values recur, and names do not.
    if not cells:
        return "text"
    if is_blank(row.cells[0]) and sum(map(_is_period, cells.values())) > 1:
        cells = {p: cell for p, cell in cells.items() if kind_of(cell) != "missing"}  # No unit.
    if all(map(is_flag, cells.values())) or "missing" in map(kind_of, cells.values()):
        return "words" if is_blank(row.cells[0]) and is_legend(row, body) else None
    alike = [p for p, cell in cells.items() if kind_of(cell) == typed[p]]
    if not alike:
        return "words"
    below = [_is_period(other.cell(p)) for other in data for p in alike]
    if len(cells) > 1 and all(_is_period(cells[p]) for p in alike) and sum(below) * 2 < len(below):
        return "years"
    return "numbers"


def is_legend(row: Row, body: Sequence[Row]) -> bool:
    """Whether a row below the names holds units, a rule of dashes or the columns' numbers."""
    typed = typed_columns(body)
    texts = [str(cell).strip() for cell in row.filled]
    if len(texts) > 2 and [text.strip("()[]") for text in texts] == [
        str(number + 1) for number in range(len(texts))
    ]:
        # It is data, unless a number stands in brackets or above words.
        above_words = any(
            all(kind_of(other.cell(p)) == "text" for other in body) for p in row.positions
        )
        return len(body) > 1 and (above_words or not texts[0].isdecimal())
    if any(kind_of(cell) not in ("text", "missing") for cell in row.cells):
        return False
    is_marked = all(_UNIT.fullmatch(text) and is_unit(text) for text in texts)
    if is_marked and (typed or "--" in texts[0]):
        return True
    if set(texts) == {"-"} and typed and 0 not in row.positions:  # No column has a unit.
        return True
    words = {position for position, cell in enumerate(row.cells) if kind_of(cell) == "text"}
    is_table = len(body) > 1 and len(row.cells) > 1
    are_units = all(is_unit(row.cells[position]) for position in words)
    return bool(words) and words <= typed.keys() and is_table and are_units


class _Pair:
    """The header so far, and the row below it. To take data for names is the worse mistake."""

    def __init__(self, block: Sequence[Row], row: Row, body: Sequence[Row]) -> None:
        self.block, self.row, self.body = block, row, body
        width = max(len(each.cells) for each in [*block, row, *body])
        names = joined_names(block)
        self.upper = names + [""] * (width - len(names))
        self.lower = _labels(row, width)
        self.used = sorted({position for each in body for position in each.positions})
        self.typed = typed_columns(body)
        self.stub = self.used[0]  # The column that labels the rows.
        self.has_own_stub = self.lower[self.stub] not in ("", _labels(block[-1], width)[self.stub])
        self.kind = label_kind(row, body)
        # "(EUR m)" beside years labels no record, though "EUR" may.
        corner = self.lower[self.stub]
        if self.kind == "years" and is_unit(corner) and not corner.isalnum():
            self.has_own_stub = False

    def is_enough(self, names: list[str]) -> bool:
        """Whether the names tell all columns apart. The corner may be empty."""
        given = [names[position] for position in self.used]
        return all(given[1:]) and len(set(given)) == len(given)

    def joins(self) -> bool:
        top = self.block[0]
        if self.row.is_heading and len(self.row.filled) > 1:
            return not self.is_enough(self.upper) or self.kind not in (None, "numbers")
        is_apart = self.row.record - self.block[-1].record > row_step(self.body)
        if is_apart and (self.has_own_stub or len(top.filled) < 3 or self.is_enough(self.upper)):
            return False
        if len(self.block) > 1 and self._names_the_stub():
            return True
        has_figures = any(kind_of(c) == "number" and not is_year(c) for c in top.filled)
        is_remark = is_prose(top, self.body) or str(top.filled[0]).rstrip().endswith(":")
        is_remark |= is_prose(self.row, [top, *self.body])
        if not self.kind or is_remark or (has_figures and self.kind != "words"):
            return False
        if self.is_enough(self.upper):
            return self._describes_the_columns()
        return not (len(self.block) == 1 and self._is_title()) and self._divides_the_groups()

    def _names_the_stub(self) -> bool:
        """pandas puts an index's name on a row of its own. A section's heading would recur."""
        positions = self.row.positions
        levels = {_labels(row, self.stub + 1)[self.stub] for row in self.block}
        has_levels = "" not in levels and len(levels) == len(self.block)
        is_free = not any(self.upper[p] for p in positions) or (
            has_levels and positions == [self.stub]
        )
        is_words = all(kind_of(cell) == "text" for cell in self.row.filled)
        return is_free and is_words and not any(other.positions == positions for other in self.body)

    def _describes_the_columns(self) -> bool:
        labels = [self.lower[position] for position in self.typed]
        has_corner = bool(self.upper[self.stub])
        if self.kind == "years":
            return not self.has_own_stub or (not has_corner and len(set(labels)) == 1)
        if self.kind == "words" and self.has_own_stub and self._is_index_named_below():
            return True
        if self.kind != "words" or len(labels) < 2 or is_legend(self.row, self.body):
            return False
        if not self.has_own_stub:
            return True
        # A first record whose figures are all words has a label like the other records'.
        keys = [self.lower[self.stub], *(str(row.cell(self.stub)) for row in self.body)]
        own, *others = (bool(re.search(r"\d", key)) for key in keys)
        stands_out = not has_corner or (all(others) and not own and self.stub not in self.typed)
        return stands_out and all(labels) and len(set(labels)) == len(labels)

    def _is_index_named_below(self) -> bool:
        row = self.body[0]
        return (
            row.positions == [self.stub]
            and self.stub in self.typed
            and kind_of(row.filled[0]) == "text"
        )

    def _is_title(self) -> bool:
        marks = [position for position, label in enumerate(self.upper) if label]
        at_the_edge = marks[0] <= self.stub
        if at_the_edge and len({self.upper[position] for position in marks}) == 1:
            return True
        if _has_repeats(self.upper):
            return False
        if at_the_edge and marks[-1] - marks[0] < len(marks):  # Such as "Source,ONS,,".
            return self.has_own_stub or self._is_stub_named_below()
        ends = [*marks[1:], self.used[-1] + 1]
        has_group = any(end - p > 1 for p, end in zip(marks, ends, strict=True) if p > self.stub)
        is_complete = self.has_own_stub and self.is_enough(self.lower)
        if len(marks) > 1:
            return is_complete and not has_group
        # One label may be a centred title, unless it stands above periods.
        periods = all(re.search(r"\d", label) for label in self.lower[marks[0] :] if label)
        return not has_group or (is_complete and not periods)

    def _is_stub_named_below(self) -> bool:
        row, *rest = self.body
        has_stub = self.stub in row.positions or [r.positions for r in rest[:1]] == [[self.stub]]
        return has_stub and label_kind(row, rest) in ("words", "years")

    def _divides_the_groups(self) -> bool:
        times = Counter(self.upper[position] for position in self.used)
        unclear = [p for p in self.used[1:] if not self.upper[p] or times[self.upper[p]] > 1]
        if not any(self.lower[position] for position in unclear):
            return False
        is_labelled = all(self.stub in row.positions for row in self.body[-2:])
        figures = (label for label in self.lower if kind_of(label) == "number")
        if not self.has_own_stub and is_labelled and all(map(str.isdecimal, figures)):
            return True
        if self.kind in ("words", "years") and self.typed.keys() & set(unclear):
            return True
        # The same labels under each group, as in 5, 10, 5, 10.
        labels = [self.lower[position] for position in self.used[1:]]
        period = len(set(labels))
        return 1 < period < len(labels) and labels == labels[:period] * (len(labels) // period)
