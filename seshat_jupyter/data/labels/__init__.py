"""Which labels schema privacy shows. Labels can be cell values, as after `pivot`.

A label shows only with evidence that it is a name: the code spells it out for a new column, or it
has been seen in the header of a table that was loaded. All others are withheld.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.engines import lazy_schema, schema_is_at_hand
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.labels import signs
from seshat_jupyter.data.labels.origins import Origin, Origins
from seshat_jupyter.data.static import is_a
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_LABELS = 5_000
_MADE_BY_LIBRARIES = {
    *("", "index", "level_0", "level_1", "variable", "value", "column", "statistic", "proportion"),
    *("count", "len", "size", "sum", "mean", "median", "std", "min", "max", "25%", "50%", "75%"),
}


class KnownLabels:
    """Gathers the evidence for one namespace."""

    def __init__(self) -> None:
        self._origins = Origins()
        self._sources_read = 0
        self._running = ""
        self._headers: set[str] = set()
        self._refused: set[str] = set()  # Tidied.
        # A table stays suspect when the code that should have replaced it fails or is undone.
        self._suspects: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def disclosure(
        self, variables: Mapping[str, object], sources: Sequence[str], running: str = ""
    ) -> Disclosure:
        """Describe the variables as they are now. Ask again after each step.

        Args:
            sources: All the code that has run, oldest first.
            running: The cell that is running, if it is not yet among them.
        """
        for source in sources[self._sources_read :]:
            self._origins.read(source)
        self._sources_read = len(sources)
        if running is not self._running and not any(running is source for source in sources):
            self._origins.read(running)
        self._running = running

        present: dict[str, Any] = dict(variables)
        frames = {name: value for name, value in present.items() if kind_of(value) == "frame"}
        live = list(frames.values())
        values = cache(partial(signs.sampled_values, live))
        with quietly():
            # The widest first: a few columns of a misread table tell less than the whole.
            for name in sorted(frames, key=lambda name: -len(frames[name].columns)):
                attempt(partial(self._learn, name, frames[name], live, values), None)
        return Disclosure(values=False, shows_label=partial(self._shows, present, values))

    def _learn(
        self, name: str, frame: Any, live: list[Any], values: Callable[[], set[str]]
    ) -> None:
        origin, is_pandas = self._origins.of(name), library_of(frame) == "pandas"
        # pandas names the column axis after the column that a pivot's labels came from.
        if origin is Origin.ANY or (is_pandas and any(frame.columns.names)):
            self._suspects[id(frame)] = frame
        new = set(_labels_of(frame)) - self._headers - self._origins.written
        if not new or id(frame) in self._suspects:
            return
        found: set[str] = set()
        if origin is Origin.UNSEEN:
            found = {label for label in new if signs.holds_value(label, values())}
            found |= new & signs.transposed(frame, live)
        if len(found) > 1:  # Values are only sampled, so the other labels may be values too.
            self._suspects[id(frame)] = frame
            self._refused.update(map(signs.tidied, found))
            return
        found |= signs.dummies(frame) if origin is Origin.UNSEEN else set()
        self._refused.update(map(signs.tidied, found | new.intersection(signs.misread(frame))))
        self._headers.update(label for label in new if signs.tidied(label) not in self._refused)

    def _shows(
        self, variables: dict[str, Any], values: Callable[[], set[str]], name: str, label: Any
    ) -> bool:
        if type(label) is tuple:
            return all(self._shows(variables, values, name, part) for part in label)
        value, origin = variables.get(name), self._origins.of(name)
        if not is_a(label, str):
            # Numbers and dates are values, unless they only count the columns.
            labels = list(table_of(value).labels) if kind_of(value) == "frame" else []
            return origin < Origin.ANY and labels == [*range(len(labels))] and label in labels
        text = str.__str__(label)
        if text in self._headers or text in self._origins.written or text in _MADE_BY_LIBRARIES:
            return True
        # These have no rows at hand, so each label is judged alone.
        if kind_of(value) not in ("lazy", "connection") or origin is Origin.ANY:
            return False
        if kind_of(value) == "connection" and self._origins.saved_made_labels:
            return False
        if signs.looks_like_data(text) or signs.tidied(text) in self._refused:
            return False
        return origin is Origin.HEADER or not signs.holds_value(text, values())


def shown_labels(variables: Mapping[str, object], disclosure: Disclosure) -> set[str]:
    """Return the column, series and index names of the variables that may be shown."""
    with quietly():
        return {
            label
            for name, value in list(variables.items())
            for label in attempt(partial(_labels_of, value), [])
            if attempt(partial(disclosure.shows_label, name, label), False)
        }


def _labels_of(value: Any) -> list[str]:
    kind = kind_of(value)
    labels: list[object] = []
    if kind in ("frame", "series"):
        axes = value.axes if library_of(value) == "pandas" else []
        labels = [*table_of(value).labels[:_MAX_LABELS], *(n for axis in axes for n in axis.names)]
    elif kind == "lazy" and schema_is_at_hand(value):
        labels = [label for label, _ in (lazy_schema(value) or [])[:_MAX_LABELS]]
    return [str.__str__(label) for label in labels if isinstance(label, str) and label]
