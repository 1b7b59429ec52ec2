"""Judging whether a table could have been made from another."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from seshat_jupyter.data.changes.cells import held, sample
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import BULKY, Table
from seshat_jupyter.system.attempts import attempt

Pairs = Sequence[tuple[int, int]]

_PROBE_ROWS = 200
_SEARCHED_ROWS = 10_000
_SEARCHED_CELLS = 30_000_000
_COLUMNS = 8


def rows_follow(old: Table, new: Table, pairs: Pairs) -> bool:
    """Tell whether any column ties each new row to the old row in its place."""
    before, after = sample(old, _PROBE_ROWS), sample(new, _PROBE_ROWS)
    return any(_follows(_plain(before, i), _plain(after, j)) for i, j in pairs[:100])


def is_unrelated(old: Table, new: Table, pairs: Pairs) -> bool:
    """Tell whether values are foreign and nothing ties the rows to the old ones."""
    if not (old.rows and new.rows and len(old.labels) and len(new.labels)):
        return False
    if not pairs:
        ours, theirs = _pool(old), _pool(new)
        return len(ours & theirs) < 0.1 * min(len(ours), len(theirs))
    pairs = [pair for pair in pairs[:100] if old.word(pair[0]) not in BULKY]
    if new.rows > old.rows:  # Look for the smaller in the larger, so that appending is innocent.
        old, new, pairs = new, old, [(j, i) for i, j in pairs]
    columns = max(3, min(_COLUMNS, _SEARCHED_CELLS // old.rows))
    return _is_foreign(sample(new, _PROBE_ROWS), old, pairs[:columns])


def _is_foreign(probe: Table, whole: Table, pairs: Pairs) -> bool:
    searched = sample(whole, _SEARCHED_ROWS)
    foreign, kept = False, []
    for i, j in pairs:
        cells, known = _plain(probe, j), _plain(searched, i)
        wanted, distinct = set(cells) - {None}, set(known) - {None}
        if not wanted or not distinct:
            continue
        found = wanted & distinct
        if searched is not whole and found != wanted:
            found |= _search(whole, i, probe.cells(j))
        if 2 * len(found) < len(wanted):
            foreign |= whole.word(i) == probe.word(j) or _is_numeric(wanted | distinct)
        elif _is_telling(distinct, searched.rows):
            return False
        else:
            kept.append((cells, known))
    if len(kept) < 2:
        return foreign
    # Familiar values can still come in combinations that the table never had.
    rows = set(zip(*(cells for cells, _ in kept), strict=True))
    known_rows = set(zip(*(known for _, known in kept), strict=True))
    hits = len(rows & known_rows)
    share = hits / len(rows)
    shifted = set(zip(kept[0][0][1:], *(cells for cells, _ in kept[1:]), strict=False))
    by_chance = len(shifted & known_rows) / max(len(shifted), 1)
    if hits >= 5 and share > 0.7 * searched.rows / whole.rows and share > 2 * by_chance:
        return False
    return foreign or (searched is whole and share < 0.2 and len(rows) >= 5)


def _search(table: Table, position: int, cells: list[Any]) -> set[Any]:
    wanted = [cell for cell in cells if cell is not None]
    return set(map(_normal, attempt(lambda: held(table, position, wanted), wanted)))


def _is_numeric(values: set[Any]) -> bool:
    return all(type(value) is float for value in values)


def _is_telling(distinct: set[Any], rows: int) -> bool:
    """Tell whether nobody would hit on these values by chance, unlike categories or 1, 2, 3."""
    if _is_numeric(distinct):
        digits = next((n for n in range(5) if all(round(v, n) == v for v in distinct)), 9)
        return bool((max(distinct) - min(distinct)) * 10**digits > 4 * len(distinct))
    is_date = all(re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)) for value in distinct)
    is_serial = len(distinct) > 20 and len({re.sub(r"\d", "", str(v)) for v in distinct}) == 1
    return 2 * len(distinct) > rows and not is_date and not is_serial


def _follows(old: list[Any], new: list[Any]) -> bool:
    """Tell whether a column was kept, recoded or rescaled row by row."""
    both = [(a, b) for a, b in zip(old, new, strict=True) if a is not None and b is not None]
    before, after = [a for a, _ in both], [b for _, b in both]
    if len(set(before)) < 2 or len(set(after)) < 2:
        return False
    numeric = _is_numeric({*before, *after})
    if len(set(before)) == len(both) and all(type(a) is type(before[0]) for a in before):
        counts_up = not numeric or all(a.is_integer() for a in before)
        if counts_up and before == sorted(before) and not _is_telling(set(before), len(both)):
            return False  # Invented rows are numbered and dated in order too.
    commonest = max(map(before.count, set(before)))
    if 2 * sum(a == b for a, b in both) > len(both) + commonest:
        return True
    if numeric:
        ranked = [b for _, b in sorted(both)]
        steps = [a < b for a, b in pairwise(ranked) if a != b]
        if len(set(steps)) == 1 and (len(steps) > 1 or len(set(both)) == 2):
            return True
    return len(set(both)) == len(set(before)) <= len(both) / 3


def _plain(table: Table, position: int) -> list[Any]:
    return [_normal(cell) for cell in table.cells(position)]


def _normal(cell: Any) -> Any:
    """Reduce a cell to what survives cleaning: a number, bare lower-case text, or None."""
    if cell is None or kind_of(cell) not in ("scalar", "text"):
        return None
    text = str(cell)[:200].strip().casefold().removesuffix(" 00:00:00")
    try:
        number = float(text.strip("$€£% ").replace(",", ""))
    except ValueError:
        return text
    return number if number - number == 0 else None


def _pool(table: Table) -> set[Any]:
    part = sample(table, 1_000)
    columns = (_plain(part, i) for i in range(min(len(part.labels), 30)))
    names = (*table.labels[:100], *getattr(part.native, "index", ()))
    texts = {_normal(name) for name in names if type(name) is str}
    return texts.union(*columns) - {None}
