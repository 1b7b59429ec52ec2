"""Comparing frames and series."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, listing, type_name
from seshat_jupyter.data.changes.cells import column, equal
from seshat_jupyter.data.changes.kinship import Pairs, is_unrelated, rows_follow
from seshat_jupyter.data.changes.results import Comparison, Redact
from seshat_jupyter.data.changes.source import StepCode
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.tables import BULKY, Table, table_of
from seshat_jupyter.system.attempts import attempt

if TYPE_CHECKING:
    from seshat_jupyter.data.changes.rows import Rows


def compare_tables(
    old: Any, new: Any, lens: Lens, source: StepCode, redact: Redact, origin: str = ""
) -> Comparison:
    """Compare two frames or two series, given the code that came between them.

    Args:
        origin: The name of the old one, if it is another variable's value.
    """
    return _Tables(old, new, lens, source, redact, origin).compare()


def cast_warning(place: str, nulls: str, old: str, new: str) -> str:
    return f"Converting {place} from {old} to {new} turned {nulls} into nulls."


def match_labels(old: Table, new: Table) -> tuple[list[tuple[int, int]], list[int], list[int]]:
    """Return the positions of the columns that kept their labels, that went, and that came."""
    was, now = _positions(old.labels), _positions(new.labels)
    return (
        [(was[key], j) for key, j in now.items() if key in was],
        [i for key, i in was.items() if key not in now],
        [j for key, j in now.items() if key not in was],
    )


class _Tables:
    def __init__(
        self, old: Any, new: Any, lens: Lens, source: StepCode, redact: Redact, origin: str
    ) -> None:
        self.source, self.redact, self.is_derived = source, redact, bool(origin)
        self.old, self.new, self.lens = table_of(old), table_of(new), lens
        self.old_lens = Lens(origin, lens.disclosure) if origin else lens
        self.is_frame = kind_of(new) == "frame"
        self.result = Comparison()
        self.say = self.result.facts.append
        self.was = [self.old.word(i) for i in range(len(self.old.labels))]
        self.now = [self.new.word(j) for j in range(len(self.new.labels))]
        if type(old) is not type(new):
            self.say(f"{type_name(old)} → {type_name(new)}")

    def compare(self) -> Comparison:
        old, new = self.old, self.new
        if old.rows != new.rows:
            self.say(f"{'rows' if self.is_frame else 'length'} {old.rows:,} → {new.rows:,}")
        kept, removed, added = match_labels(old, new) if self.is_frame else ([(0, 0)], [], [])
        self._read_objects(kept)
        rows, why_not = self._line_up(kept, removed, added)
        self.result.facts += rows.movement() if rows else ()
        self._types(kept)
        self._categories(kept)
        if rows:
            self._values(rows)
        else:
            was, now = sum(old.nulls(i) for i, _ in kept), sum(new.nulls(j) for _, j in kept)
            self.result.facts += [f"nulls {was:,} → {now:,}"] * (was != now)
            self.say(f"values not compared{why_not}")
        self._columns(kept, removed, added, rows.renamed if rows else [])
        return self.result

    def _read_objects(self, pairs: Pairs) -> None:
        """A table judges a column of objects by its first cells, which filtering can change."""
        is_pandas = library_of(self.old.native) == library_of(self.new.native) == "pandas"
        for i, j in pairs:
            if is_pandas and {self.was[i], self.now[j]} == {"object", "text"}:
                from seshat_jupyter.data.changes.columns import column_of

                old, new = column_of(column(self.old, i)), column_of(column(self.new, j))
                self.was[i], self.now[j] = old.word, new.word
                if old.dtype == new.dtype and (old.nulls.all() or new.nulls.all()):
                    self.now[j] = old.word

    def _line_up(
        self, kept: list[tuple[int, int]], removed: list[int], added: list[int]
    ) -> tuple["Rows | None", str]:
        if not find_spec("numpy"):
            return None, " (that needs NumPy)"
        from seshat_jupyter.data.changes.alignment import MAX_CELLS, TooLargeError
        from seshat_jupyter.data.changes.rows import Rows

        try:
            return Rows(self.old, self.new, kept, removed, added, self.source.renumbers()), ""
        except TooLargeError:
            return None, f" (rows are matched up to {MAX_CELLS:,} cells)"
        except Exception:
            return None, ""

    def _values(self, rows: "Rows") -> None:
        from seshat_jupyter.data.changes.excerpts import Excerpts

        result, name = self.result, self.lens.variable
        result.related = 2 * len(rows.alignment.added) <= self.new.rows and bool(rows.places)
        result.facts += rows.values(self._names if self.is_frame else None)
        if attempt(lambda: self._is_unrelated(rows), False):
            result.warnings.append(
                f"{name} was replaced by data that looks unrelated: the new values "
                f"do not seem to come from the {count(self.old.rows, 'row')} that it held."
            )
        else:
            self._lossy_casts(rows)
        if self.lens.values:
            names = self._names if self.is_frame else [_series_name(self.new, self.lens)]
            excerpts = Excerpts(rows, names, self.redact)
            result.examples = attempt(lambda: excerpts.examples(self.is_frame), [])
            result.rows = attempt(lambda: excerpts.table(name), None)

    def _is_unrelated(self, rows: "Rows") -> bool:
        if not self.is_frame or self.is_derived or self.source.derives(self.lens.variable):
            return False
        found = rows.alignment
        if rows.places and 2 * found.cells < self.new.rows:
            return False
        untouched = sum(not edits.total for edits in rows.edits)
        if found.source is None and (
            2 * untouched > len(rows.places) or rows_follow(self.old, self.new, rows.places)
        ):
            return False
        return is_unrelated(self.old, self.new, rows.places)

    def _lossy_casts(self, rows: "Rows") -> None:
        for c, (i, j) in enumerate(rows.places):
            if (lost := rows.emptied(c)) and self._may_lose(i, j):
                name = self.lens.variable
                place = f"{self._names[j] or 'a column'} in {name}" if self.is_frame else name
                warning = cast_warning(place, count(lost, "value"), *self._type_names(i, j))
                self.result.casts[j] = warning
                self.result.warnings.append(warning)

    def _columns(self, kept: Pairs, removed: list[int], added: list[int], renamed: Pairs) -> None:
        if not self.is_frame and not equal(self.old.labels[0], self.new.labels[0]):
            self.say("name changed")
        if list(kept) != sorted(kept):
            self.say("columns reordered")
        gone, came = {i for i, _ in renamed}, {j for _, j in renamed}
        added = [j for j in added if j not in came]
        groups: dict[str, list[tuple[str, ...]]] = {
            "renamed": [(self._old_name(i), self._names[j]) for i, j in renamed],
            "added": [(self._names[j],) for j in added],
            "removed": [(self._old_name(i),) for i in removed if i not in gone],
        }
        for verb, labels in groups.items():
            if labels:
                shown = [" → ".join(names) for names in labels if all(names)]
                names = f" ({listing(shown, len(labels), 90)})" if shown else ""
                nulls = sum(map(self.new.nulls, added)) if verb == "added" else 0
                is_all = nulls == self.new.rows * len(added)
                holding = (
                    "" if not nulls else ", all null" if is_all else f" with {count(nulls, 'null')}"
                )
                self.say(f"{count(len(labels), 'column')} {verb}{names}{holding}")

    @cached_property
    def _names(self) -> list[str]:
        return [
            (self.lens.label(label) or "") if self.is_frame else "" for label in self.new.labels
        ]

    def _old_name(self, position: int) -> str:
        return self.old_lens.label(self.old.labels[position]) or ""

    def _is_cast(self, pair: tuple[int, int]) -> bool:
        i, j = pair
        was, now = self.was[i], self.now[j]
        if was == now and was in ("category", "text", "object", *BULKY):
            return False
        return was != now or str(self.old.dtypes[i]) != str(self.new.dtypes[j])

    def _type_names(self, i: int, j: int) -> tuple[str, str]:
        if self.was[i] != self.now[j]:
            return self.was[i], self.now[j]
        return str(self.old.dtypes[i]), str(self.new.dtypes[j])

    def _types(self, pairs: Pairs) -> None:
        groups: dict[tuple[str, str], list[int]] = {}
        for i, j in filter(self._is_cast, pairs):
            groups.setdefault(self._type_names(i, j), []).append(j)
        for (was, now), columns in groups.items():
            self._say_of(columns, f"{was} → {now}")

    def _categories(self, pairs: Pairs) -> None:
        columns = [
            j
            for i, j in pairs
            if self.was[i] == self.now[j] == "category"
            and type(self.old) is type(self.new)
            and not _same_categories(self.old.dtypes[i], self.new.dtypes[j])
        ]
        if columns:
            self._say_of(columns, "categories changed")

    def _say_of(self, columns: list[int], fact: str) -> None:
        names = [self._names[j] for j in columns]
        who = listing(names, len(names), 200) if all(names) else count(len(columns), "column")
        self.say(f"{who}: {fact}" if self.is_frame else fact)

    def _may_lose(self, i: int, j: int) -> bool:
        # Masking makes ints float and can make anything object; those nulls are meant.
        was, now = self.was[i], self.now[j]
        masked = now in ("object", "null") or (now == "float" and was in ("int", "bool", "float"))
        return self._is_cast((i, j)) and not masked


def _series_name(table: Table, lens: Lens) -> str:
    """The name that redaction judges a series' cells by."""
    label = table.labels[0]
    return label if type(label) is str and label else lens.variable


def _same_categories(old: Any, new: Any) -> bool:
    # pandas calls two unordered types equal whatever the order of their categories.
    return bool(old == new) and (
        library_of(old) != "pandas" or equal(old.categories, new.categories)
    )


def _positions(labels: Sequence[Any]) -> dict[tuple[Any, int], int]:
    """Key each column by its label and by how often that label came before."""
    seen: Counter[Any] = Counter()
    positions = {}
    for position, label in enumerate(labels):
        key = label if attempt(lambda: bool(label == label), False) else None  # noqa: B023
        positions[key, seen[key]] = position
        seen[key] += 1
    return positions
