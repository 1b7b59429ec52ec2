"""Telling ordinary column labels from those that were made from cell values.

Three kinds of evidence meet here. The code that ran says where a table came from. A table's
structure gives some reshapes away. Where the code does not tell, labels are looked for among the
values of the other tables. A label under suspicion shows only if it is known to be a plain name.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.data.engines import lazy_schema, schema_is_at_hand
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.labels.history import provenance_of
from seshat_jupyter.data.labels.judge import Judge
from seshat_jupyter.data.labels.signs import MAX_LABELS, Labelled
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt, quietly

__all__ = ["schema_disclosure", "shown_labels"]


def schema_disclosure(variables: Mapping[str, object], sources: Sequence[str]) -> Disclosure:
    """Return the disclosure that shows no values, and no labels that were made from values.

    It holds on to the variables and describes them as they are now: make a new one after each step.

    Args:
        sources: All the code that has run, oldest first, as plain Python.
    """
    present = dict(variables)
    judge = Judge(present, provenance_of(sources, present))
    return Disclosure(values=False, shows_label=judge.shows_label)


def shown_labels(variables: Mapping[str, object], disclosure: Disclosure) -> set[str]:
    """Return the column, series and index names of the variables that may be shown."""
    with quietly():
        return {
            str.__str__(label)
            for name, value in list(variables.items())
            for label in attempt(partial(_labels_of, value), [])
            if disclosure.shows_label(name, label)
        }


def _labels_of(value: object) -> list[str]:
    kind = kind_of(value)
    labels: list[object] = []
    if kind in ("frame", "series"):
        labels = [*table_of(value).labels[:MAX_LABELS], *Labelled(value, ()).axis_names]
    elif kind == "lazy" and schema_is_at_hand(value):
        labels = [label for label, _ in (lazy_schema(value) or [])[:MAX_LABELS]]
    return [label for label in labels if isinstance(label, str) and label]
