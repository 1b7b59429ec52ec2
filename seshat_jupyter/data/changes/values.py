"""Comparing two values of any kind."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, is_fitted, listing, literal, outline, type_name
from seshat_jupyter.data.changes.cells import MAX_ITEMS, equal, unequal
from seshat_jupyter.data.changes.frames import compare_tables
from seshat_jupyter.data.changes.results import Comparison
from seshat_jupyter.data.changes.source import StepCode
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.data.tables import spread
from seshat_jupyter.system.attempts import attempt, quietly

_MAX_NUMBERS = 130_000_000
_SAMPLE = 10_000


def compare(name: str, old: object, new: object, disclosure: Disclosure = EVERYTHING) -> Comparison:
    """Say how `new` differs from `old`. What cannot be compared is reported as "changed"."""
    return compare_through(Lens(name, disclosure), old, new, StepCode(""))


def compare_through(lens: Lens, old: object, new: object, source: StepCode) -> Comparison:
    with quietly():
        return attempt(lambda: _compare(lens, old, new, source), Comparison(["changed"]))


def shown(value: object, lens: Lens) -> str | None:
    """Write a short value whole or not at all: redaction cannot recognise half of a secret."""
    if not lens.values or kind_of(value) not in ("scalar", "text"):
        return None
    text = literal(value, 60)
    return None if "…" in text else text


def _compare(lens: Lens, old: Any, new: Any, source: StepCode) -> Comparison:
    if old is new:
        return Comparison()
    kind = kind_of(new)
    if kind == kind_of(old) and kind in ("frame", "series"):
        return compare_tables(old, new, lens, source)
    if kind == kind_of(old) == "array":
        return _arrays(old, new)
    was, now = shown(old, lens), shown(new, lens)
    if was and now and was != now:
        return Comparison([f"{was} → {now}"])
    if type(old) is not type(new):
        return Comparison([f"{outline(old)} → {outline(new)}"])
    if kind in ("mapping", "collection"):
        return Comparison(_containers(old, new, lens))
    if kind == "estimator" and is_fitted(new) != is_fitted(old):
        return Comparison(["now fitted" if is_fitted(new) else "no longer fitted"])
    if equal(old, new):
        return Comparison()
    was, now = outline(old), outline(new)
    return Comparison([f"changed, {now}" if was == now else f"{was} → {now}"])


def _arrays(old: Any, new: Any) -> Comparison:
    facts = []
    if type(old) is not type(new):
        facts.append(f"{type_name(old)} → {type_name(new)}")
    if old.shape != new.shape:
        facts.append(f"shape {old.shape} → {new.shape}")
    if old.dtype != new.dtype:
        facts.append(f"{old.dtype.name} → {new.dtype.name}")
    if facts:
        return Comparison(facts)
    total = old.size
    if sampled := total > (_MAX_NUMBERS if old.dtype.kind in "biuf" else MAX_ITEMS):
        picks = [position for run in spread(total, _SAMPLE) for position in run]
        old, new = old.flat[picks], new.flat[picks]
    if hasattr(old, "mask") and (old.recordmask != new.recordmask).any():
        facts.append("mask changed")
    changed = int(unequal(old.__array__(), new.__array__()).sum())
    if sampled:
        facts.append(f"{count(changed, 'value')} changed in a sample of {old.size:,}")
    elif changed:
        facts.append(f"{changed:,} of {count(total, 'value')} changed")
    return Comparison(facts, inconclusive=facts[-1:] if sampled and not changed else [])


def _containers(old: Any, new: Any, lens: Lens) -> list[str]:
    facts = [] if len(old) == len(new) else [f"items {len(old):,} → {len(new):,}"]
    if max(len(old), len(new)) > MAX_ITEMS:
        return facts or [f"{outline(new)}, too large to compare"]
    if kind_of(new) == "mapping":
        edited = [key for key in new if key in old and not equal(old[key], new[key])]
        facts = [
            *_named([key for key in new if key not in old], "key", "added", lens),
            *_named([key for key in old if key not in new], "key", "removed", lens),
            *_named(edited, "value", "changed", lens),
        ]
        return facts or ([] if list(old) == list(new) else ["keys reordered"])
    if isinstance(new, set | frozenset):
        moves = {"added": len(new - old), "removed": len(old - new)}
        return [f"{count(items, 'item')} {verb}" for verb, items in moves.items() if items]
    if not facts and (changed := len(new) - sum(map(equal, old, new))):
        facts.append(f"{changed:,} of {count(len(new), 'item')} changed")
    return facts


def _named(keys: list[Any], noun: str, verb: str, lens: Lens) -> Iterable[str]:
    if keys:
        names = [text for key in islice(keys, 20) if (text := shown(key, lens))]
        listed = f" ({listing(names, len(keys), 70)})" if names else ""
        yield f"{count(len(keys), noun)} {verb}{listed}"
