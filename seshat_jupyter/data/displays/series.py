"""The values along one axis of a chart, in a few words."""

import math
import re
from collections.abc import Sequence
from typing import Any

from seshat_jupyter.core.text import count, listed
from seshat_jupyter.data.brief import literal, number
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.grids import under_name

MOST_SERIES = 30

_LISTED = 12
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?")
_MIDNIGHT = re.compile(r"[T ]00:00:00(?:\.0+)?$")


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def values_text(name: str, values: Sequence[Any], redact: Redact) -> str:
    """A few values are listed in order, so that those of two axes can be paired."""

    def one(value: Any) -> str:
        if value is None or value != value:
            return "missing"
        if isinstance(value, str) and _DATE.fullmatch(value):
            return _MIDNIGHT.sub("", value)
        text = number(value) if isinstance(value, int | float) else str(value)
        cleared = under_name(redact, name, text)
        return literal(cleared, 60) if cleared == text and not is_number(value) else cleared[:80]

    if len(values) <= _LISTED:
        return f"[{', '.join(map(one, values))}]"
    present = [value for value in values if value is not None and value == value]
    missing = f", {len(values) - len(present):,} missing" * (len(present) < len(values))
    size = count(len(values), "value") + missing
    are_numbers = all(isinstance(value, int | float) for value in present)
    if present and (are_numbers or all(isinstance(v, str) and _DATE.fullmatch(v) for v in present)):
        return f"from {one(min(present))} to {one(max(present))} ({size})"
    distinct = list(dict.fromkeys(map(str, present)))
    names = listed([*map(one, distinct[:_LISTED]), *distinct[_LISTED:]], _LISTED)
    return f"{names} ({size})".lstrip()


def quoted(title: Any, redact: Redact) -> str:
    return literal(redact(text), 160) if (text := title_text(title)) else ""


def title_text(title: Any) -> str:
    """Both libraries take a title as text, as lines, or as an object with either."""
    if isinstance(title, dict):
        return title_text(title.get("text"))
    return " ".join(map(str, title)) if isinstance(title, list) else str(title or "")


def bounded(lines: list[str], total: int) -> list[str]:
    return lines + [f"… {total - len(lines):,} more series"] * (total > len(lines))
