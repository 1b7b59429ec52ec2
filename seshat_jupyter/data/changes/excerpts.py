"""A few of the cells and rows that changed: examples for everyone, a table for the person."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from seshat_jupyter.core.changed_rows import ChangedRow, ChangedRows, RowMark
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.data.brief import literal, outline
from seshat_jupyter.data.changes.columns import Column
from seshat_jupyter.data.changes.hashes import Array
from seshat_jupyter.data.changes.results import Redact
from seshat_jupyter.data.changes.rows import Rows, beside_number
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import PandasTable, Table

EXAMPLES = 3
ROWS = 5
_COLUMNS = 12
_CELL_WIDTH = 40
_LONGEST_READ = 2_000


def written(value: Any, name: str, redact: Redact) -> str:
    """Write a cell briefly. It is redacted whole, since half of a secret cannot be recognised."""
    if isinstance(value, str) and len(value) <= _LONGEST_READ:
        text = repr(str.__str__(redact(name, value)))
    else:
        text = literal(value, _LONGEST_READ)
        is_cut = "…" in text or (kind_of(value) == "bytes" and len(value) > _CELL_WIDTH)
        text = f"<{outline(value)}>" if is_cut else redact(name, text)
    return text if len(text) <= _CELL_WIDTH or "[REDACTED:" in text else shorten(text, _CELL_WIDTH)


def cells(column: Column, rows: Sequence[int], name: str, redact: Redact) -> list[str]:
    part = column.at(np.array(rows, np.int64))
    texts = (written(value, name, redact) for value in part.cells())
    return ["null" if null else text for null, text in zip(part.nulls, texts, strict=True)]


def first(marks: Array, most: int) -> list[int]:
    """Return the first marked places, without listing them all."""
    start = int(marks.argmax())
    found = np.flatnonzero(marks[start : start + 10_000])
    if len(found) < most:
        found = np.flatnonzero(marks[start:])
    return [start + place for place in found[:most].tolist()]


class Excerpts:
    """`names` has a name for each column of the new table."""

    def __init__(self, rows: Rows, names: Sequence[str], redact: Redact) -> None:
        self.rows, self.found, self.redact = rows, rows.alignment, redact
        self.names = names
        self.edited = [c for c, edits in enumerate(self.found.edits) if edits.total]
        self._firsts = cache(lambda c: first(self.found.edits[c].where, ROWS))
        self._came = sorted(set(range(len(names))) - {j for _, j in rows.places + rows.failed})
        self._shown = self._columns()

    def _turns(self, columns: Sequence[int]) -> list[tuple[int, int]]:
        """List edited cells as (column, place among the matched rows), column after column."""
        firsts = [(c, self._firsts(c)) for c in columns]
        return [(c, ks[turn]) for turn in range(ROWS) for c, ks in firsts if turn < len(ks)]

    def _row(self, k: int) -> tuple[int, int]:
        """Return the old and new place of the kth matched row."""
        row = k if isinstance(self.found.matched, slice) else int(self.found.matched[k])
        return row if self.found.source is None else int(self.found.source[row]), row

    def examples(self, named: bool) -> list[str]:
        found: dict[tuple[int, str], str] = {}
        for c, k in self._turns(self.edited[:EXAMPLES]):
            (old, new), pair = self._row(k), self.found.pairs[c]
            name = self.names[self.rows.places[c][1]]
            [was] = cells(pair.old, [old], name, self.redact)
            [now] = cells(pair.new, [new], name, self.redact)
            if was != now:  # What differs may be hidden or cut off.
                found[c, f"{was} → {now}"] = name
            if len(found) == EXAMPLES:
                break
        texts, last = [], None
        for c, text in sorted(found, key=lambda example: example[0]):
            texts.append(f"{beside_number(found[c, text])} {text}" if named and c != last else text)
            last = c
        return texts

    def table(self, subject: str) -> ChangedRows | None:
        found, rows = self.found, self.rows
        ks = sorted(list(dict.fromkeys(k for _, k in self._turns(self.edited[:_COLUMNS])))[:ROWS])
        edited = [found.edits[c].where for c in self.edited]
        groups: list[tuple[RowMark, Sequence[int], int]] = [
            ("changed", ks, int(np.count_nonzero(np.logical_or.reduce(edited))) if ks else 0),
            ("old" if found.in_doubt else "removed", found.removed[:ROWS], len(found.removed)),
            ("new" if found.in_doubt else "added", found.added[:ROWS], len(found.added)),
            ("repeated", found.repeated[:ROWS], found.repeats),
        ]
        body = [row for mark, places, total in groups if total for row in self._group(mark, places)]
        if not body:
            return None
        parts = [
            f"{len(places)} of {total:,} {_NOUNS.get(mark, mark)} rows"
            for mark, places, total in groups
            if len(places) < total
        ]
        if len(self._shown) < (total := len(rows.places) + len(self._came)):
            parts.append(f"{len(self._shown)} of {count(total, 'column')}")
        header = tuple(self.redact("", self.names[j]) for _, j in self._shown)
        note = f"Showing {', '.join(parts)}." if parts else ""
        return ChangedRows(subject, header, tuple(body), note)

    def _columns(self) -> list[tuple[int | None, int]]:
        """Choose the columns to show, as (place among the compared, new position)."""
        every: list[tuple[int | None, int]] = [(c, j) for c, (_, j) in enumerate(self.rows.places)]
        # Those with changes lead, since a narrow sidebar shows little else.
        changed = [every[c] for c in (*self.edited, *self.found.novelty.counts)]
        rest = sorted([*every, *((None, j) for j in self._came)], key=lambda column: column[1])
        return list(dict.fromkeys([*changed[: _COLUMNS - 1], *rest]))[:_COLUMNS]

    def _group(self, mark: RowMark, places: Sequence[int]) -> list[ChangedRow]:
        is_old, ks = mark in ("removed", "old"), list(map(int, places))
        olds, news = zip(*map(self._row, ks), strict=True) if mark == "changed" else (ks, ks)
        now, was = [], []
        for c, j in self._shown:
            name, pair = self.names[j], None if c is None else self.found.pairs[c]
            if not is_old:
                now.append(cells(self.rows.new_column(j), news, name, self.redact))
            else:
                now.append(cells(pair.old, olds, name, self.redact) if pair else [""] * len(ks))
            before: list[str | None] = [None] * len(ks)
            if mark == "changed" and pair and c is not None and self.found.edits[c].total:
                texts, where = cells(pair.old, olds, name, self.redact), self.found.edits[c].where
                before = [text if where[k] else None for k, text in zip(ks, texts, strict=True)]
            elif mark == "new" and c in self.found.novelty.counts:
                before = [""] * len(ks)
            was.append(before)
        labels = self._labels(self.rows.old if is_old else self.rows.new, olds if is_old else news)
        return [
            ChangedRow(mark, label, tuple(c[n] for c in now), tuple(c[n] for c in was))
            for n, label in enumerate(labels)
        ]

    def _labels(self, table: Table, rows: Sequence[int]) -> list[str]:
        if not isinstance(table, PandasTable):
            return list(map(str, rows))
        index = table.native.index
        name = " ".join(name for name in index.names if type(name) is str)
        return [written(label, name, self.redact) for label in index.take(list(rows)).tolist()]


_NOUNS = {"old": "unmatched old", "new": "unmatched new"}
