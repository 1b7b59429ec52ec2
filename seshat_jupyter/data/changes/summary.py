"""The lines that the person and the model read after a step."""

from collections.abc import Iterable, Mapping
from functools import partial
from types import MappingProxyType

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, listing, outline
from seshat_jupyter.data.changes.casts import review_casts
from seshat_jupyter.data.changes.hazards import Inputs, join_warnings, overwrite_warnings
from seshat_jupyter.data.changes.results import Comparison, DataDiff
from seshat_jupyter.data.changes.source import StepCode
from seshat_jupyter.data.changes.values import compare_through, shown
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.snapshots.change import UNKNOWN, VariableChange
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
) -> DataDiff:
    """Describe a step, given its source as `code` and the namespace after it as `variables`."""
    lines: list[str] = []
    warnings: list[str] = []
    with quietly():
        source = attempt(lambda: StepCode(code), StepCode(""))
        changes = list(changes)
        inputs = dict(variables)
        for change in changes:
            value = change.new if change.action == "created" else change.old
            inputs.update(dict.fromkeys((change.name, *change.aliases), value))
        for change, aliases in _distinct(changes, source):
            lens = Lens(change.name, disclosure)
            if len(lines) >= _MAX_LINES and _rank(change) > 1:
                lines.append("")  # Only counted. Tables go on, for their warnings.
                continue
            found = attempt(
                partial(_describe, change, lens, source, inputs), Comparison(["changed"])
            )
            also = f" (also {listing(aliases, len(aliases), 60)})" if aliases else ""
            lines.append(f"{change.name}{also}: {'; '.join(found.facts)}")
            warnings += found.warnings
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"… and {len(lines) - _MAX_LINES:,} more"]
    warnings = list(dict.fromkeys(warnings))
    if (extra := len(warnings) - _MAX_WARNINGS) > 0:
        warnings[_MAX_WARNINGS:] = [f"This list leaves out {count(extra, 'more warning')}."]
    return DataDiff(tuple(lines), tuple(warnings))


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


def _describe(change: VariableChange, lens: Lens, source: StepCode, inputs: Inputs) -> Comparison:
    name, new = change.name, change.new
    if change.action == "deleted":
        return Comparison(["deleted"])
    if change.action == "created" or change.old is UNKNOWN:
        found = Comparison([f"{change.action}, {shown(new, lens) or outline(new)}"])
    else:
        found = compare_through(lens, change.old, new, source)
        found.warnings += attempt(
            lambda: list(overwrite_warnings(name, change.old, new, source)), []
        )
        if found.same:
            found.facts.append("changed" if change.action == "changed" else "replaced, same values")
    found.warnings += attempt(lambda: list(join_warnings(name, new, source, inputs)), [])
    attempt(lambda: review_casts(found, lens, new, source, inputs), None)
    return found
