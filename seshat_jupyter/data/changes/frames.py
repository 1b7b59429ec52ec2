"""Comparing frames and series."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, listing, type_name
from seshat_jupyter.data.changes.cells import Edits, edits, equal, held, sample
from seshat_jupyter.data.changes.kinship import Pairs, is_unrelated, rows_follow
from seshat_jupyter.data.changes.order import by_index, reordering
from seshat_jupyter.data.changes.results import Comparison
from seshat_jupyter.data.changes.source import StepCode
from seshat_jupyter.data.kinds import kind_of, library_of
from seshat_jupyter.data.tables import BULKY, PandasTable, Table, table_of
from seshat_jupyter.system.attempts import attempt

# Work is counted in comparisons of two numbers. A table that needs more is sampled.
_BUDGET = 130_000_000
_COSTS = {"int": 1, "float": 1, "bool": 1, "datetime": 3, "category": 3, "text": 50}
_SLOW_COST = 2_000
_SAMPLE_ROWS = 10_000
_SEARCHED_CELLS = 30_000_000
_LISTED = 3


def compare_tables(old: Any, new: Any, lens: Lens, source: StepCode) -> Comparison:
    """Compare two frames or two series, given the code that came between them."""
    return _Tables(old, new, lens, source).compare()


def cast_warning(place: str, nulls: str, old: str, new: str) -> str:
    return f"Converting {place} from {old} to {new} turned {nulls} into nulls."


class _Tables:
    def __init__(self, old: Any, new: Any, lens: Lens, source: StepCode) -> None:
        self.source = source
        self.old, self.new, self.lens = table_of(old), table_of(new), lens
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
        pairs, columns = self._match_columns()
        self._types(pairs)
        self._categories(pairs)
        cost = sum(_COSTS.get(self.was[i], _SLOW_COST) for i, _ in pairs) or 1
        rows = max(old.rows, new.rows)
        if cost * rows > _BUDGET:
            rows = max(20, min(_SAMPLE_ROWS, _BUDGET // cost // 4))
        before, after, lined_up = self._line_up(pairs, rows)
        unrelated = (
            self.is_frame
            and not attempt(lambda: self.source.derives(self.lens.variable), False)
            and (lined_up or old.rows != new.rows)
            and not (lined_up and attempt(lambda: rows_follow(before, after, pairs), True))
            and attempt(lambda: is_unrelated(old, new, pairs), False)
        )
        if unrelated:
            self.result.warnings.append(
                f"{self.lens.variable} was replaced by data that looks unrelated: the new values "
                f"do not seem to come from the {count(old.rows, 'row')} that it held."
            )
        if lined_up:
            self._cells(before, after, pairs, warn=not unrelated)
        elif old.rows != new.rows or any(map(self._is_cast, pairs)):
            self._null_totals(pairs, rows, warn=not unrelated)
        self.result.facts += columns
        return self.result

    def _match_columns(self) -> tuple[Pairs, list[str]]:
        old, new = self.old, self.new
        if not self.is_frame:
            return [(0, 0)], [] if equal(old.labels[0], new.labels[0]) else ["name changed"]
        was, now = _positions(old.labels), _positions(new.labels)
        pairs = [(was[key], j) for key, j in now.items() if key in was]
        removed = [i for key, i in was.items() if key not in now]
        added = [j for key, j in now.items() if key not in was]
        facts = ["columns reordered"] if pairs != sorted(pairs) else []
        renamed = self._renames(removed, added)
        gone, came = {i for i, _ in renamed}, {j for _, j in renamed}
        groups: dict[str, list[tuple[str, ...]]] = {
            "renamed": [(self._label(old, i), self._label(new, j)) for i, j in renamed],
            "added": [(self._label(new, j),) for j in added if j not in came],
            "removed": [(self._label(old, i),) for i in removed if i not in gone],
        }
        for verb, labels in groups.items():
            if labels:
                shown = [" → ".join(names) for names in labels if all(names)]
                names = f" ({listing(shown, len(labels), 90)})" if shown else ""
                facts.append(f"{count(len(labels), 'column')} {verb}{names}")
        return pairs + renamed, facts

    def _renames(self, removed: list[int], added: list[int]) -> list[tuple[int, int]]:
        if not (removed and added and self.new.rows):
            return []
        both = by_index(self.old, self.new, 40)
        before, after = both or (sample(self.old, 40), sample(self.new, 40))
        contents: dict[str, list[int]] = {}
        for i in removed:
            contents.setdefault(_content(before, i), []).append(i)
        matches = ((contents.get(_content(after, j)), j) for j in added)
        renamed = [(same.pop(0), j) for same, j in matches if same]
        searchable = self.old.rows * len(added) <= _SEARCHED_CELLS
        if renamed or both or not (searchable and self.source.renames()):
            return renamed
        # The rows do not line up, so look for each new column's values in an old column.
        places = zip(removed, added, strict=True) if len(removed) == len(added) else ()
        return [(i, j) for i, j in places if _comes_from(self.old, i, after, j)]

    def _label(self, table: Table, position: int) -> str:
        return (self.lens.label(table.labels[position]) or "") if self.is_frame else ""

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
        names = [self._label(self.new, j) for j in columns[: _LISTED + 1]]
        listed = all(names) and len(names) <= _LISTED
        who = ", ".join(names) if listed else count(len(columns), "column")
        self.say(f"{who}: {fact}" if self.is_frame else fact)

    def _line_up(self, pairs: Pairs, rows: int) -> tuple[Table, Table, bool]:
        old, new = self.old, self.new
        if both := by_index(old, new, rows if rows * len(pairs) < _BUDGET // 20 else _SAMPLE_ROWS):
            if old.rows == new.rows:
                self.say("rows reordered")
            return *both, True
        if old.rows != new.rows:
            return old, new, False
        if fact := attempt(lambda: reordering(old, new, pairs), None):
            self.say(fact)
            return old, new, False
        if isinstance(old, PandasTable) and isinstance(new, PandasTable):
            was, now = old.native.index, new.native.index
            if not was.equals(now) or was.names != now.names:
                self.say("index changed")
        return sample(old, rows), sample(new, rows), True

    def _cells(self, before: Table, after: Table, pairs: Pairs, warn: bool) -> None:
        found = {(i, j): edits(before, i, after, j) for i, j in pairs}
        self._nulls(found, "filled", warn, exact=after.rows == self.new.rows)
        changed = [
            (self._label(self.new, j), edit.changed)
            for (i, j), edit in found.items()
            if edit.changed
            and (self.was[i] == self.now[j] or _are_numbers(self.was[i], self.now[j]))
        ]
        if changed:
            fact = f"{count(sum(cells for _, cells in changed), 'value')} changed"
            if len(changed) > _LISTED or not all(name for name, _ in changed):
                fact += f" in {count(len(changed), 'column')}" if self.is_frame else ""
            elif len(changed) == 1:
                fact += f" in {changed[0][0]}"
            else:
                fact += f" ({', '.join(f'{name} {cells:,}' for name, cells in changed)})"
            self.say(fact)
        if after.rows < self.new.rows:
            quiet = all(edit == Edits() for edit in found.values())
            lead = "no values changed" if quiet else "counted"
            self.say(fact := f"{lead} in a sample of {count(after.rows, 'row')}")
            if quiet:
                self.result.inconclusive.append(fact)

    def _null_totals(self, pairs: Pairs, rows: int, warn: bool) -> None:
        if rows < max(self.old.rows, self.new.rows):
            pairs = [pair for pair in pairs if self._is_cast(pair)][:10]
            self.say("nulls not counted" + (" in other columns" if pairs else ""))
        if self.new.rows > self.old.rows:  # Nulls that were copied with their rows are not new.
            was = sum(self.old.nulls(i) for i, _ in pairs)
            now = sum(self.new.nulls(j) for _, j in pairs)
            if was != now:
                self.say(f"nulls {was:,} → {now:,}")
            return
        gains = {(i, j): self.new.nulls(j) - self.old.nulls(i) for i, j in pairs}
        found = {pair: Edits(0, max(gain, 0), max(-gain, 0)) for pair, gain in gains.items()}
        self._nulls(found, "gone", warn, exact=True)

    def _nulls(
        self, found: dict[tuple[int, int], Edits], verb: str, warn: bool, exact: bool
    ) -> None:
        if emptied := sum(edit.emptied for edit in found.values()):
            self.say(count(emptied, "new null"))
        if filled := sum(edit.filled for edit in found.values()):
            self.say(f"{count(filled, 'null')} {verb}")
        casts = [pair for pair in found if warn and self._may_lose(*pair)]
        for i, j in casts:
            lost = found[i, j].emptied
            if not exact and len(casts) <= 10:  # A sample would miss a few bad cells.
                lost = max(lost, self.new.nulls(j) - self.old.nulls(i))
            if lost:
                label, name = self._label(self.new, j), self.lens.variable
                place = f"{label or 'a column'} in {name}" if self.is_frame else name
                amount = ("" if exact else "at least ") + count(lost, "value")
                self.result.casts[j] = cast_warning(place, amount, *self._type_names(i, j))
                self.result.warnings.append(self.result.casts[j])

    def _may_lose(self, i: int, j: int) -> bool:
        # Masking makes ints float and can make anything object; those nulls are meant.
        was, now = self.was[i], self.now[j]
        masked = now in ("object", "null") or (now == "float" and was in ("int", "bool", "float"))
        return self._is_cast((i, j)) and not masked


def _are_numbers(*words: str) -> bool:
    return all(word in ("int", "float") for word in words)


def _same_categories(old: Any, new: Any) -> bool:
    # pandas calls two unordered types equal whatever the order of their categories.
    return bool(old == new) and (
        library_of(old) != "pandas" or equal(old.categories, new.categories)
    )


def _comes_from(old: Table, i: int, new: Table, j: int) -> bool:
    if old.dtypes[i] != new.dtypes[j] or old.word(i) in (*BULKY, "object"):
        return False
    wanted = attempt(lambda: list(set(new.cells(j)) - {None}), None)
    return wanted is not None and attempt(lambda: len(held(old, i, wanted)) == len(wanted), False)


def _positions(labels: Sequence[Any]) -> dict[tuple[Any, int], int]:
    """Key each column by its label and by how often that label came before."""
    seen: Counter[Any] = Counter()
    positions = {}
    for position, label in enumerate(labels):
        key = label if attempt(lambda: bool(label == label), False) else None  # noqa: B023
        positions[key, seen[key]] = position
        seen[key] += 1
    return positions


def _content(table: Table, position: int) -> str:
    cells = table.cells(position)
    return repr([c if kind_of(c) in ("scalar", "text") else id(type(c)) for c in cells])
