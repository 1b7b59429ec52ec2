"""The short account of the person's variables that goes with every turn."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from seshat_jupyter.core.text import CHARS_PER_TOKEN, count, replace_surrogates, shorten
from seshat_jupyter.data.brief import Lens, brief, engine_name, listing, take, withheld
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.engines import lazy_schema, schema_is_at_hand
from seshat_jupyter.data.kinds import Kind, is_lazy, kind_of
from seshat_jupyter.data.static import instance_attributes
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt, quietly

_RANKS: dict[Kind, int] = {
    "frame": 0,
    "lazy": 0,
    "connection": 1,
    "series": 1,
    "array": 2,
    "sparse": 2,
    "estimator": 2,
    "function": 4,
    "class": 4,
}
_OTHER_RANK = 3
_INDENT = "\n  "
_LEAST_COLUMN_ROOM = 120
_MOST_COLUMN_ROOM = 3_000
_MOST_LABELS = 5_000
_ROWS_READ = 20
_CUT_SHORT = re.compile(r"… [\d,]+ more")


def user_variables(
    namespace: Mapping[str, object], hidden: Mapping[str, object] = MappingProxyType({})
) -> dict[str, object]:
    """Return the person's own variables. A `hidden` name counts once they have rebound it."""
    return {
        name: value
        for name, value in list(namespace.items())
        if type(name) is str
        and name.isidentifier()
        and not name.startswith("_")
        and not (name in hidden and hidden[name] is value)
    }


def summarize_namespace(
    variables: Mapping[str, object],
    *,
    budget: int,
    prefer: Sequence[str] = (),
    disclosure: Disclosure = EVERYTHING,
) -> str:
    """Describe variables within `budget` tokens, reading at most a table's first rows.

    Nobody asked for this, so it holds no text from a string, a container or a table's cells.

    Args:
        prefer: Names to put first, and so to leave out last.
    """
    limit = max(budget, 0) * CHARS_PER_TOKEN
    with quietly():
        text = _summarize(variables, limit, prefer, disclosure)
    return replace_surrogates(text)[:limit]


def _summarize(
    variables: Mapping[str, object],
    limit: int,
    prefer: Sequence[str],
    disclosure: Disclosure,
) -> str:
    kinds = {name: kind_of(value) for name, value in variables.items()}
    modules = {name: variables[name] for name, kind in kinds.items() if kind == "module"}
    places = {name: place - len(prefer) for place, name in enumerate(dict.fromkeys(prefer))}
    names = sorted(
        (name for name in kinds if name not in modules),
        key=lambda name: places.get(name, _RANKS.get(kinds[name], _OTHER_RANK)),
    )
    imports = [_imports(modules, max(limit // 5, 60))] if modules else []
    room = limit - sum(len(line) + 1 for line in imports)

    lines = take((_line(name, variables[name], disclosure) for name in names), room, gap=1)
    spare = room - sum(len(line) + 1 for line in lines)
    # When not everything fits, the columns of the main tables matter more than the last scalars.
    column_room = max(spare, room // 2)
    tables = [name for name in names[: len(lines)] if kinds[name] in ("frame", "lazy")]
    found = (
        attempt(partial(_Columns.of, variables[name], Lens(name, disclosure)), None)
        for name in tables[: max(1, column_room // _LEAST_COLUMN_ROOM)]
    )
    columns = {name: entry for name, entry in zip(tables, found, strict=False) if entry}
    details = _share({name: entry.write for name, entry in columns.items()}, column_room)

    entries = [line + details.get(name, "") for name, line in zip(names, lines, strict=False)]
    if len(take(entries, room, gap=1)) < len(names):
        entries = take(entries, room - len(_left_out(len(names))), gap=1)
        entries.append(_left_out(len(names) - len(entries)))
    return "\n".join([*entries, *imports]) or "No variables are defined."


def _left_out(variables: int) -> str:
    return f"… {count(variables, 'more variable')} left out"


def _line(name: str, value: object, disclosure: Disclosure) -> str:
    line = f"{shorten(name, 80)}: {brief(value, Lens(name, disclosure))}"
    return f"{line}; keep the work on {engine_name(value)}" if is_lazy(value) else line


def _imports(modules: Mapping[str, object], room: int) -> str:
    def phrase(alias: str) -> str:
        name = instance_attributes(modules[alias]).get("__name__")
        is_name = type(name) is str and re.fullmatch(r"[\w.]{1,80}", name)
        return f"{name} as {alias}" if is_name and name != alias else alias

    return "imported: " + listing(map(phrase, modules), len(modules), room)


class _Columns(NamedTuple):
    """A table's columns. Types are read only for those that get written."""

    labels: dict[int, str]
    hidden: int
    total: int
    word: Callable[[int], str]

    @classmethod
    def of(cls, value: object, lens: Lens) -> "_Columns | None":
        labels: Sequence[object]
        word: Callable[[int], str]
        if is_lazy(value):
            schema = (lazy_schema(value) if schema_is_at_hand(value) else None) or []
            labels, word = [label for label, _ in schema], [word for _, word in schema].__getitem__
        else:
            table = table_of(value).head(_ROWS_READ)
            labels, word = table.labels, table.word
        texts = [lens.label(label) for label in labels[:_MOST_LABELS]]
        shown = {position: text for position, text in enumerate(texts) if text is not None}
        hidden = len(texts) - len(shown) if shown else len(labels)
        return cls(shown, hidden, len(labels), word) if texts else None

    def write(self, room: int) -> str:
        tail = [withheld(self.hidden)] if self.hidden else []
        room = min(room, _MOST_COLUMN_ROOM) - len(_INDENT) - sum(len(part) + 2 for part in tail)
        named = self.total - self.hidden
        parts = [listing(self._parts(), named, room)] if named else []
        return _INDENT + ", ".join(parts + tail)

    def _parts(self) -> Iterator[str]:
        for position, label in self.labels.items():
            yield f"{label} ({attempt(partial(self.word, position), 'other')})"


def _share(writers: Mapping[str, Callable[[int], str]], room: int) -> dict[str, str]:
    """Split `room` evenly, and pass on what narrow tables do not need."""
    texts = {name: write(room) for name, write in writers.items()}
    for name, text in texts.items():
        if _CUT_SHORT.search(text):  # The start of a list that cannot be whole says enough.
            texts[name] = writers[name](max(room // 3, min(room, _LEAST_COLUMN_ROOM)))
    for done, name in enumerate(sorted(texts, key=lambda name: len(texts[name]))):
        share = room // (len(texts) - done)
        if len(texts[name]) > share:
            texts[name] = writers[name](share)
        room -= len(texts[name])
    return texts
