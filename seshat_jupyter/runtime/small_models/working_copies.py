"""Lets a small model answer a question as if the tables were tidy, and leaves them as they are.

It is told of each table with numbers as numbers, and with no padding. Lines that make such a copy
are then put before its code, so the person sees all that runs.
"""

import ast
import difflib
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import count
from typing import Any

from seshat_jupyter.analysis.names import uses_in
from seshat_jupyter.analysis.syntax import parse_or_none
from seshat_jupyter.data.disclosure import Disclosure
from seshat_jupyter.runtime.small_models.cleaning import Reading
from seshat_jupyter.runtime.small_models.column_uses import (
    is_assigned,
    mentions,
    sought_values,
    takes_every_column,
    used_as_text,
)
from seshat_jupyter.runtime.small_models.text_columns import (
    TextColumn,
    named_first,
    named_in,
    text_columns,
    unlike,
)
from seshat_jupyter.system.attempts import attempt

_NUMERIC = ("numbers", "minutes")


class WorkingCopies:
    """`worked` has the code of this turn's steps that later ones build on."""

    def __init__(
        self, variables: Mapping[str, object], prompt: str, disclosure: Disclosure
    ) -> None:
        pandas = sys.modules.get("pandas")
        self._prompt = prompt
        self.worked: list[str] = []
        self._disclosure = disclosure
        self._tables: dict[str, Any] = {
            name: value
            for name, value in named_first(variables, prompt).items()
            if pandas and isinstance(value, pandas.DataFrame)
        }
        self._labels = {name: _unpadded(table) for name, table in self._tables.items()}
        self._untidy: list[tuple[TextColumn, Reading]] = []
        for found in text_columns(self._tables, disclosure):
            column = found._replace(label=self._labels[found.table].get(found.label, found.label))
            reading = column.reading if self._tables[column.table].columns.is_unique else None
            if reading and reading.lossless:
                self._untidy.append((column, reading))

    @cached_property
    def views(self) -> dict[str, Any]:
        """Stand-ins to describe the tables by. Numbers that were text are not filled in."""
        return {n: attempt(partial(self._view, n), table) for n, table in self._tables.items()}

    @property
    def units(self) -> list[str]:
        numbers = ((column, how) for column, how in self._untidy if how.kind in _NUMERIC)
        return [f"{column} is a number, in {how.mark}." for column, how in numbers if how.mark]

    def rewrite(self, code: str, namespace: Mapping[str, object], earlier: Sequence[str]) -> str:
        """Move code onto a copy of each table that it would change, or needs tidied."""
        if (tree := parse_or_none(code)) is None:
            return code
        before, changed, lines = ast.dump(tree), _changed_by(tree), []
        names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        for name in (name for name in self._tables if name in names):
            copy = _free_name(name, names, namespace, earlier)
            begun = [step for step in self.worked if copy in re.findall(r"\w+", step)]
            tidying = list(self._tidying(name, copy, tree, "\n".join(begun)))
            if begun or tidying or name in changed:
                # Before pandas 3, a write to a shallow copy reaches the table.
                if name in changed and int(sys.modules["pandas"].__version__.split(".")[0]) < 3:
                    lines.append(f"{copy} = {copy if begun else name}.copy()")
                elif not begun:
                    lines.append(f"{copy} = {name}.copy(deep=False)")
                lines += tidying
                _rename(tree, name, copy)
        return code if ast.dump(tree) == before else "\n".join([*lines, ast.unparse(tree)])

    def absent_value(self, code: str) -> str:
        """Say so if code selects rows by a text that no cell of that column holds."""
        tree = parse_or_none(code) or ast.Module([], [])
        columns = list(text_columns(self.views, self._disclosure))
        for label, value in sought_values(tree):
            same = [
                column for column in columns if column.label == label and column.series is not None
            ]
            if same and not any(self._holds(column, value) for column in same):
                values = {text.casefold(): text for text in same[0].values if len(text) <= 40}
                near = map(values.get, difflib.get_close_matches(value.casefold(), values))
                some = dict.fromkeys([*named_in(self._prompt, same[0].values), *near])
                such = ", ".join(map(repr, some or unlike(same[0].values)))
                return f"{same[0]} is never {value!r}. It has values such as {such}."
        return ""

    def _holds(self, column: TextColumn, value: str) -> bool:
        cells, how = column.series, column.reading
        if how and how.kind == "lists":
            return bool(cells.str.contains(value, regex=False).any())
        return bool((cells == value).any())

    def _view(self, name: str) -> object:
        view = self._tables[name].copy(deep=False)
        if labels := self._labels[name]:
            view.columns = [labels.get(label, label) for label in view.columns]
        for column, how in (pair for pair in self._untidy if pair[0].table == name):
            label = column.label
            if how.kind in _NUMERIC:
                view[label] = 0.0
            elif how.kind == "padded":
                view[label] = view[label].str.strip(how.mark)
        return view

    def _tidying(self, name: str, copy: str, tree: ast.Module, done: str) -> Iterator[str]:
        lines, earlier = [], parse_or_none(done) or ast.Module([], [])
        for column, how in (pair for pair in self._untidy if pair[0].table == name):
            label = column.label
            as_text = how.kind in _NUMERIC and used_as_text(tree, label)
            if as_text or is_assigned(earlier, label):
                continue
            if mentions(tree, label) or takes_every_column(tree, name):
                code = how.code.replace(str(column), str(column._replace(table=copy)), 1)
                lines.append(f"{copy}[{label!r}] = {code}")
        padded = self._labels[name].values()
        if padded and (lines or any(mentions(tree, label) for label in padded)):
            yield f"{copy}.columns = {copy}.columns.str.strip()"
        yield from lines


def _unpadded(table: Any) -> dict[str, str]:
    """Map each padded label to its plain form, unless two would then be the same."""
    labels = table.columns
    if labels.inferred_type != "string" or labels.hasnans or not labels.str.strip().is_unique:
        return {}
    return {label: label.strip() for label in labels if label != label.strip()}


def _changed_by(tree: ast.Module) -> set[str]:
    """A table that gets a second name may be changed through it."""
    changing = ("bind", "maybe", "change", "delete")
    values = (node.value for node in ast.walk(tree) if isinstance(node, ast.Assign))
    aliased = {value.id for value in values if isinstance(value, ast.Name)}
    return aliased | {use.name for use in uses_in(tree) if use.action in changing}


def _free_name(
    table: str, used: set[str], namespace: Mapping[str, object], earlier: Sequence[str]
) -> str:
    """The underscore keeps it out of the list of variables. An earlier copy's is reused."""
    for number in count(1):
        name = f"_{table}{number if number > 1 else ''}"
        ours = any(f"{name} = {table}.copy(" in source for source in earlier)
        if name not in used and (ours or name not in namespace):
            break
    return name


def _rename(tree: ast.Module, old: str, new: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == old:
            node.id = new
        elif isinstance(node, ast.arg) and node.arg == old:
            node.arg = new
