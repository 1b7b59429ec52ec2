"""Comparing two values of any kind."""

from collections import Counter
from collections.abc import Iterable
from itertools import islice
from typing import Any

from seshat_jupyter.core.text import count
from seshat_jupyter.data.brief import Lens, is_fitted, listing, literal, outline
from seshat_jupyter.data.changes.cells import equal
from seshat_jupyter.data.changes.frames import compare_tables
from seshat_jupyter.data.changes.results import Comparison, Redact, unredacted
from seshat_jupyter.data.changes.source import StepCode
from seshat_jupyter.data.changes.tokens import token
from seshat_jupyter.data.disclosure import EVERYTHING, Disclosure
from seshat_jupyter.data.kinds import kind_of
from seshat_jupyter.system.attempts import attempt, quietly

NOT_COMPARED = "not compared"
_MAX_ITEMS = 100_000


def compare(name: str, old: object, new: object, disclosure: Disclosure = EVERYTHING) -> Comparison:
    """Say how `new` differs from `old`. What cannot be compared is said to be not compared."""
    return compare_through(Lens(name, disclosure), old, new, StepCode(""), unredacted)


def compare_through(
    lens: Lens, old: object, new: object, source: StepCode, redact: Redact
) -> Comparison:
    with quietly():
        return attempt(lambda: _compare(lens, old, new, source, redact), Comparison([NOT_COMPARED]))


def shown(value: object, lens: Lens) -> str | None:
    """Write a short value whole or not at all: redaction cannot recognise half of a secret."""
    if not lens.values or kind_of(value) not in ("scalar", "text"):
        return None
    text = literal(value, 60)
    return None if "…" in text else text


def _compare(lens: Lens, old: Any, new: Any, source: StepCode, redact: Redact) -> Comparison:
    if old is new:
        return Comparison()
    kind = kind_of(new)
    if kind == kind_of(old) and kind in ("frame", "series"):
        return compare_tables(old, new, lens, source, redact)
    if kind == kind_of(old) == "array":
        from seshat_jupyter.data.changes.arrays import compare_arrays

        return compare_arrays(old, new, lens, redact)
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


def _containers(old: Any, new: Any, lens: Lens) -> list[str]:
    facts = [] if len(old) == len(new) else [f"items {len(old):,} → {len(new):,}"]
    if max(len(old), len(new)) > _MAX_ITEMS:
        return [*(facts or [outline(new)]), f"items {NOT_COMPARED}"]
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
    changed = min(len(old), len(new)) - sum(map(equal, old, new))
    if changed and not facts:
        facts.append(f"{changed:,} of {count(len(new), 'item')} changed")
    elif changed:  # More happened than appending or cutting off.
        came = (Counter(map(token, new)) - Counter(map(token, old))).total()
        if came > max(len(new) - len(old), 0):
            facts.append(count(came, "new item"))
    return facts


def _named(keys: list[Any], noun: str, verb: str, lens: Lens) -> Iterable[str]:
    if keys:
        names = [text for key in islice(keys, 20) if (text := shown(key, lens))]
        listed = f" ({listing(names, len(keys), 70)})" if names else ""
        yield f"{count(len(keys), noun)} {verb}{listed}"
