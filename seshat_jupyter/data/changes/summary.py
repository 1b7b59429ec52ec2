"""The lines that the person and the model read after a step."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType

from seshat_jupyter.analysis.syntax import root_name
from seshat_jupyter.core.changed_rows import ChangedRows
from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, listing, outline
from seshat_jupyter.data.changes.casts import review_casts
from seshat_jupyter.data.changes.frames import compare_tables, match_labels
from seshat_jupyter.data.changes.hazards import keeps_rows, overwrite_warnings
from seshat_jupyter.data.changes.joins import join_warnings
from seshat_jupyter.data.changes.results import Comparison, DataDiff, Redact, unredacted
from seshat_jupyter.data.changes.source import Inputs, StepCode
from seshat_jupyter.data.changes.values import NOT_COMPARED, compare_through, shown
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.snapshots.change import UNKNOWN, VariableChange
from seshat_jupyter.data.tables import table_of
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_LINES = 12
_MAX_WARNINGS = 8
_RANKS = {"frame": 0, "series": 1, "lazy": 1, "array": 2}


def describe_changes(
    changes: Iterable[VariableChange],
    *,
    code: str = "",
    variables: Mapping[str, object] = MappingProxyType({}),
    disclosure: Disclosure = EVERYTHING,
    redact: Redact = unredacted,
) -> DataDiff:
    """Describe a step, given its source as `code` and the namespace after it as `variables`."""
    lines: list[str] = []
    warnings: list[str] = []
    tables: list[ChangedRows] = []
    with quietly():
        source = attempt(lambda: StepCode(code), StepCode(""))
        changes = list(changes)
        inputs = dict(variables)
        for change in changes:
            value = change.new if change.action == "created" else change.old
            inputs.update(dict.fromkeys((change.name, *change.aliases), value))
        changed = {n for c in changes if c.action != "created" for n in (c.name, *c.aliases)}
        step = _Step(source, inputs, changed, redact)
        for change, aliases in _distinct(changes, source):
            lens = Lens(change.name, disclosure)
            if len(lines) >= _MAX_LINES and _rank(change) > 1:
                lines.append("")  # Only counted. Tables go on, for their warnings.
                continue
            unknown = Comparison([f"{change.action}, {NOT_COMPARED}"])
            found = attempt(partial(step.describe, change, lens), unknown)
            also = f" (also {listing(aliases, len(aliases), 60)})" if aliases else ""
            lines.append(f"{change.name}{also}: {found}")
            if found.rows and len(lines) <= _MAX_LINES:
                tables.append(replace(found.rows, subject=change.name + also))
            warnings += found.warnings
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"… and {len(lines) - _MAX_LINES:,} more"]
    warnings = list(dict.fromkeys(warnings))
    if (extra := len(warnings) - _MAX_WARNINGS) > 0:
        warnings[_MAX_WARNINGS:] = [f"This list leaves out {count(extra, 'more warning')}."]
    return DataDiff(tuple(lines), tuple(warnings), tuple(tables))


def _rank(change: VariableChange) -> int:
    return min(_RANKS.get(kind_of(value), 3) for value in (change.old, change.new))


def _distinct(
    changes: list[VariableChange], source: StepCode
) -> list[tuple[VariableChange, list[str]]]:
    """Put tables first, leave imports out, and name each object once."""
    groups: dict[object, tuple[VariableChange, list[str]]] = {}
    for change in sorted(changes, key=_rank):
        kind = kind_of(change.new)
        if (kind == "module" or change.name in source.imported) and _rank(change) > 2:
            continue
        # Equal numbers and texts are often one object by accident.
        is_shared = change.new is not UNKNOWN and kind not in ("scalar", "text", "bytes")
        key = (change.action, id(change.old), id(change.new)) if is_shared else change.name
        first, aliases = groups.setdefault(key, (change, []))
        names = (change.name, *change.aliases) if is_shared else ()
        aliases += [name for name in names if name != first.name and name not in aliases]
    return list(groups.values())


@dataclass(frozen=True)
class _Step:
    source: StepCode
    inputs: Inputs
    changed: set[str]
    redact: Redact

    def describe(self, change: VariableChange, lens: Lens) -> Comparison:
        name, old, new, source = change.name, change.old, change.new, self.source
        if change.action == "deleted":
            return Comparison(["deleted"])
        if change.action == "created":
            found = attempt(lambda: self._derived(lens, new), None) or Comparison()
            found.facts.insert(0, f"created, {shown(new, lens) or outline(new)}")
        elif old is UNKNOWN:
            found = Comparison([f"{change.action}, {shown(new, lens) or outline(new)}"])
            found.facts += [NOT_COMPARED] * (_rank(change) < 3 and kind_of(new) != "lazy")
        else:
            found = compare_through(lens, old, new, source, self.redact)
            found.warnings += attempt(lambda: list(overwrite_warnings(name, old, new, source)), [])
            if found.same:
                found.facts.append(
                    "changed" if change.action == "changed" else "replaced, same values"
                )
            elif found.facts == [NOT_COMPARED]:
                found.facts = [f"{change.action}, {NOT_COMPARED}"]
        joins = join_warnings(name, new, source, self.inputs, self.changed)
        found.warnings += attempt(lambda: list(joins), [])
        attempt(lambda: review_casts(found, lens, new, source, self.inputs), None)
        return found

    def _derived(self, lens: Lens, new: object) -> Comparison | None:
        """Compare a new frame with the one that its code starts from."""
        values, inputs = self.source.bindings(lens.variable), self.inputs
        names = self.source.reads(lens.variable)
        origin = next((name for name in names if kind_of(inputs.get(name)) == "frame"), "")
        if not origin or kind_of(new) != "frame" or not keeps_rows(values):
            return None
        old = inputs[origin]
        if old is new or not match_labels(table_of(old), table_of(new))[0]:
            return None
        found = compare_tables(old, new, lens, self.source, self.redact, origin)
        # A function can return anything at all for a frame that it is given.
        if not (found.related or origin in map(root_name, values)):
            return None
        against = f"the old {origin}" if origin in self.changed else origin
        found.facts[:1] = [f"against {against}: {found.facts[0] if found.facts else 'same values'}"]
        return found
