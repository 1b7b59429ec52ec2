"""Deciding on one label from the code's provenance, the table's structure and live values."""

import re
from functools import cached_property, partial

from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.labels.flow import MADE, UNKNOWN, Flow
from seshat_jupyter.data.labels.history import Provenance
from seshat_jupyter.data.labels.matching import CellValues
from seshat_jupyter.data.labels.signs import Labelled, held_data, parts_of, text_of
from seshat_jupyter.data.labels.vocabulary import LIBRARY_LABELS
from seshat_jupyter.data.static import is_a
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_TABLES = 100


class Judge:
    """Answers for one moment of a namespace, and reads only what the questions need."""

    def __init__(self, variables: dict[str, object], provenance: Provenance) -> None:
        self._variables = variables
        self._provenance = provenance
        self._held: dict[str, list[Labelled]] = {}
        self._views: dict[int, Labelled] = {}
        self._matched: dict[Labelled, set[str]] = {}

    def shows_label(self, variable: str, label: object) -> bool:
        with quietly():
            return attempt(lambda: all(self._shows(variable, p) for p in parts_of(label)), False)

    def _shows(self, variable: str, label: object) -> bool:
        if (text := text_of(label)) is None:
            return False
        if not text:
            return True
        flow, tables = self._flow(variable), self._tables_of(variable)
        owners = [table for table in tables if text in table.labels]
        if not is_a(label, str):
            # Numbers and dates are values, unless they only count the columns.
            counts = (text.isdigit() and {"0", text} <= table.labels for table in owners)
            return (
                bool(owners)
                and all(counts)
                and all(int(text) < len(table.labels) for table in owners)
                and not flow.marks
                and all(table.is_frame and not table.has_named_columns for table in owners)
            )
        if owners:
            is_clear = all(self._is_header(text, table, flow) for table in owners)
        else:
            is_clear = self._is_clear_elsewhere(text, variable, flow)
        return is_clear or self._is_ordinary(text)

    def _flow(self, variable: str) -> Flow:
        provenance = self._provenance
        if variable in self._variables:
            return provenance.flows.get(variable, UNKNOWN)
        # A name that is gone may as well be that of a function's local.
        return MADE if provenance.has_made_labels else UNKNOWN

    def _is_header(self, text: str, table: Labelled, flow: Flow) -> bool:
        """Tell whether nothing suggests that this label of a table was made from a value."""
        if not table.is_frame or table.has_named_columns or _is_marked(text, flow):
            return False
        if self._is_misread(text):
            return False
        if not flow.unsure:
            self._provenance.headers.add(text)
            return True
        return text not in table.dummies and text not in self._matches(table)

    def _is_clear_elsewhere(self, text: str, variable: str, flow: Flow) -> bool:
        """Judge a label that is on no table at hand: an axis name, a lazy column, a feature."""
        if _is_marked(text, flow) or self._is_misread(text):
            return False
        if any(text in table.axis_names for table in self._tables_of(variable)):
            return not flow.unsure or not self._values.contain(text)
        kind = kind_of(self._variables.get(variable))
        if kind in ("frame", "series"):
            # It belongs to a row of the table, or to another value by the same name.
            if variable in self._provenance.ever_marked:
                return False
        elif not flow.unsure:
            return True
        if any(text in table.labels for _, table in self._frames):
            return False  # Then it stands or falls with that table's label.
        return not self._values.contain(text) and not self._values.label_a_row(text)

    def _is_ordinary(self, text: str) -> bool:
        """Tell whether a label is known, from elsewhere, to be a plain column name."""
        provenance = self._provenance
        if text in provenance.written or text in LIBRARY_LABELS:
            return True
        if text in provenance.headers and text not in provenance.misread:
            return True
        return any(
            text in table.labels and self._is_header(text, table, self._flow(name))
            for name, table in self._frames
        )

    def _is_misread(self, text: str) -> bool:
        misread = self._provenance.misread
        # A few columns of a table tell less than the whole, which is the widest to have the label.
        owners = (table for name, table in self._frames if text in table.labels)
        if text not in misread and (widest := next(owners, None)):
            misread |= widest.misread
        tidied = re.sub(r"\W+", "_", text.lower())
        return text in misread or any(tidied == re.sub(r"\W+", "_", m.lower()) for m in misread)

    def _matches(self, table: Labelled) -> set[str]:
        if table not in self._matched:
            unexplained = table.labels - self._provenance.written
            found = self._values.among(unexplained, table)
            # Values are only sampled, so where several labels match, the others may be values too.
            self._matched[table] = unexplained if len(found) > 1 else found
        return self._matched[table]

    def _tables_of(self, variable: str) -> list[Labelled]:
        if variable not in self._held:
            written = self._provenance.written
            self._held[variable] = [
                self._views.setdefault(id(value), Labelled(value, written))
                for value in attempt(partial(held_data, self._variables.get(variable)), [])
            ]
        return self._held[variable]

    @cached_property
    def _live(self) -> list[tuple[str, Labelled]]:
        """The tables of the namespace: those with names of their own, then those in containers."""
        kinds = {name: kind_of(value) for name, value in self._variables.items()}
        found: list[tuple[str, Labelled]] = []
        for wanted in (("frame",), ("series", "index"), ("mapping", "collection", "other")):
            for name in [name for name, kind in kinds.items() if kind in wanted][:_MAX_TABLES]:
                if len(found) < _MAX_TABLES:
                    found += [(name, table) for table in self._tables_of(name)]
        return found[:_MAX_TABLES]

    @cached_property
    def _frames(self) -> list[tuple[str, Labelled]]:
        frames = [(name, table) for name, table in self._live if table.is_frame]
        return sorted(frames, key=lambda entry: -len(entry[1].labels))

    @cached_property
    def _values(self) -> CellValues:
        return CellValues(list(dict.fromkeys(table for _, table in self._live)))


def _is_marked(text: str, flow: Flow) -> bool:
    return any(mark in text for mark in flow.marks)
