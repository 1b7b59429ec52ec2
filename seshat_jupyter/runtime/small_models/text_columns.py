"""Shows a small model how a table's text is written. It would not think of looking."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from seshat_jupyter.data.brief import take
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import PandasTable, spread, table_of
from seshat_jupyter.runtime.small_models.cleaning import advice
from seshat_jupyter.system.attempts import attempt

_MOST_TABLES = 3
_MOST_COLUMNS = 60
_ROWS_READ = 4_000
# A longer value is left out, not cut: half a secret would not be recognised.
_LONGEST_VALUE = 40
_LONGEST_READ = 200
_ROOM = 550
_SHOWN = 3


class TextColumn(NamedTuple):
    table: str
    label: str
    values: list[str]
    in_pandas: bool

    def __str__(self) -> str:
        return f"{self.table}[{self.label!r}]"

    @property
    def advice(self) -> str:
        return advice(str(self), self.values) if self.in_pandas else ""


def examples(variables: Mapping[str, object], prompt: str, disclosure: Disclosure) -> str:
    """Write a line for each text column, with the columns that the prompt names first."""
    words = set(_words(prompt))
    names = sorted(variables, key=lambda name: not words.issuperset(_words(name)))
    columns = list(text_columns({name: variables[name] for name in names}, disclosure))
    columns.sort(key=lambda column: -len(words.intersection(_words(column.label))))
    return "\n".join(take(filter(None, map(_line, columns)), _ROOM, gap=1))


def _line(column: TextColumn) -> str:
    how = column.advice
    shown = ", ".join(map(repr, unlike(column.values)[: 2 if how else _SHOWN]))
    return shown and f"{column}: {'. '.join(filter(None, (shown, how)))}"


def _words(text: str) -> list[str]:
    """Only their starts, so that "countries" meets "country"."""
    return [word[:4] for word in re.findall(r"[^\W_]+", text.casefold())]


def text_columns(variables: Mapping[str, object], disclosure: Disclosure) -> Iterator[TextColumn]:
    frames = (name for name, value in variables.items() if kind_of(value) == "frame")
    for name in islice(frames, _MOST_TABLES if disclosure.values else 0):
        yield from attempt(partial(_columns_of, name, variables[name], disclosure), [])


def _columns_of(name: str, frame: object, disclosure: Disclosure) -> list[TextColumn]:
    table = table_of(frame)
    table = table.select(spread(table.rows, _ROWS_READ))
    columns = []
    for position, label in enumerate(table.labels[:_MOST_COLUMNS]):
        if type(label) is not str or table.word(position) not in ("text", "category", "object"):
            continue
        texts = [cell[:_LONGEST_READ] for cell in table.cells(position) if type(cell) is str]
        if texts and not disclosure.is_secret(label, texts[:20]):
            columns.append(TextColumn(name, label, texts, isinstance(table, PandasTable)))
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
