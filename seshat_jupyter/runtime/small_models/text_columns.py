"""Shows a small model how a table's text is written. It would not think of looking."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

from seshat_jupyter.data.brief import take
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import PandasTable, spread, table_of
from seshat_jupyter.runtime.small_models.cleaning import Reading, reading_of
from seshat_jupyter.system.attempts import attempt

_MOST_TABLES = 3
_MOST_COLUMNS = 60
_ROWS_READ = 4_000
_MOST_SPELLINGS = 500_000
# A longer value is left out, not cut: half a secret would not be recognised.
_LONGEST_VALUE = 40
_LONGEST_READ = 200
_ROOM = 550
_SHOWN = 3


class TextColumn(NamedTuple):
    """`values` is a sample. `series` is the whole column, if it is in pandas and seems all text."""

    table: str
    label: str
    values: list[str]
    series: Any
    has_gaps: bool = False

    def __str__(self) -> str:
        return f"{self.table}[{self.label!r}]"

    @property
    def reading(self) -> Reading | None:
        """The sample only rules a reading out. One that replaces values must fit every cell."""
        likely = None if self.series is None else reading_of(str(self), self.values)
        if likely is None or likely.kind == "lists":
            return likely
        spellings = attempt(lambda: self.series.dropna().unique(), ())
        if not 0 < len(spellings) <= _MOST_SPELLINGS:
            return None
        texts = list(spellings)
        # `.str` would blank any cell that is not text.
        return reading_of(str(self), texts) if all(type(text) is str for text in texts) else None


def examples(
    variables: Mapping[str, object], prompt: str, disclosure: Disclosure, advise: bool = True
) -> str:
    """Write a line for each text column, with the columns that the prompt names first.

    Without `advise` the tables will be tidied, so code is only given for what that leaves.
    """
    words, lines = set(_words(prompt)), []
    for column in text_columns(named_first(variables, prompt), disclosure):
        named = named_in(prompt, column.values)
        rank = len(words.intersection(_words(column.label))) + len(named)
        how = column.reading
        how = how if how and (advise or not how.lossless) else None
        values = list(dict.fromkeys([*named, *unlike(column.values)]))[: 2 if how else _SHOWN]
        shown = ", ".join([*map(repr, values), *["NaN"] * column.has_gaps])
        lines += [(rank, f"{column}: {shown}{f'. {how}' if how else ''}")] * bool(values)
    lines.sort(key=lambda line: -line[0])
    return "\n".join(take((line for _, line in lines), _ROOM, gap=1))


def named_first(variables: Mapping[str, object], prompt: str) -> dict[str, object]:
    words = set(_words(prompt))
    return dict(sorted(variables.items(), key=lambda item: not words.issuperset(_words(item[0]))))


def named_in(prompt: str, values: list[str]) -> list[str]:
    """Find the values that the prompt names, so that the model sees where and how they stand."""
    said, codes = f" {' '.join(_whole_words(prompt))} ", re.findall(r"\b[A-Z]{2}\b", prompt)
    short = (value for value in dict.fromkeys(values) if len(value) <= _LONGEST_VALUE)
    phrases = ((value, " ".join(_whole_words(value))) for value in short)
    named = (v for v, words in phrases if v in codes or (len(words) > 2 and f" {words} " in said))
    return list(islice(named, 2))


def _whole_words(text: str) -> list[str]:
    words = re.findall(r"[^\W_]+", text.casefold())
    return [re.sub("ies$", "y", word).removesuffix("s") for word in words]


def _words(text: str) -> list[str]:
    """Only their starts, so that "countries" meets "country"."""
    return [word[:4] for word in re.findall(r"[^\W_]+", text.casefold())]


def text_columns(variables: Mapping[str, object], disclosure: Disclosure) -> Iterator[TextColumn]:
    frames = (name for name, value in variables.items() if kind_of(value) == "frame")
    for name in islice(frames, _MOST_TABLES if disclosure.values else 0):
        yield from attempt(partial(_columns_of, name, variables[name], disclosure), [])


def _columns_of(name: str, frame: Any, disclosure: Disclosure) -> list[TextColumn]:
    table = table_of(frame)
    table = table.select(spread(table.rows, _ROWS_READ))
    columns = []
    for position, label in enumerate(table.labels[:_MOST_COLUMNS]):
        if type(label) is not str or table.word(position) not in ("text", "category", "object"):
            continue
        cells = table.cells(position)
        texts = [cell[:_LONGEST_READ] for cell in cells if type(cell) is str]
        gaps = sum(cell is None for cell in cells)
        if texts and not disclosure.is_secret(label, texts[:20]):
            readable = isinstance(table, PandasTable) and len(texts) + gaps == len(cells)
            series = frame.iloc[:, position] if readable else None
            columns.append(TextColumn(name, label, texts, series, gaps > 0))
    return columns


def unlike(values: Iterable[str]) -> list[str]:
    """Pick one value of each common spelling before a second of any."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for value in filter(lambda value: len(value) <= _LONGEST_VALUE, values):
        words = re.sub(r"[^\W\d]+(?:[ '-][^\W\d]+)*", "a", " ".join(value.split()))
        spellings[re.sub(r"\d+(?:\.\d+)?", "0", words)].append(value)
    groups = map(dict.fromkeys, sorted(spellings.values(), key=len, reverse=True))
    in_turn = chain.from_iterable(zip_longest(*groups))
    return list(islice((value for value in in_turn if value is not None), _SHOWN))
