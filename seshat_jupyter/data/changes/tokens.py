"""Hashable stand-ins for Python values, equal where the values are."""

import pickle
from collections.abc import Callable, Hashable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from seshat_jupyter.data.kinds import Kind, classify
from seshat_jupyter.system.attempts import attempt

_PLAIN = frozenset({str, int, bytes, date, datetime, type(None)})
_TRUTHS = {"true": 1, "false": 0}


# Classifying takes longer than all else that is done for a cell.
_kind: Callable[[type], Kind] = lru_cache(256)(lambda cls: classify(cls)[0])


def is_null(value: Any) -> bool:
    if _kind(type(value)) != "scalar":
        return False
    # pandas' NA refuses to say whether it equals itself.
    return value is None or attempt(lambda: bool(value != value), True)


def token(value: Any) -> Hashable:
    """An object of the person's own class stands for its pickle, so its `==` does not run."""
    cls = type(value)
    if cls in _PLAIN:
        return value  # type: ignore[no-any-return]
    if cls is float:
        return value if value == value else None
    kind = _kind(cls)
    if kind in ("scalar", "text"):
        return None if is_null(value) else value
    if kind == "mapping":
        return "mapping", frozenset((token(key), token(item)) for key, item in value.items())
    if kind == "collection" and cls is not range:
        is_set = isinstance(value, set | frozenset)
        return "collection", (frozenset if is_set else tuple)(map(token, value))
    if kind == "array":
        if value.dtype.hasobject:
            return token(value.tolist())
        return value.dtype.str, value.shape, _digest(value.tobytes())
    return "object", attempt(lambda: _digest(pickle.dumps(value)), id(value))


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def meaning(value: Any) -> Hashable:
    """Stand for what a value says whatever its type, so that "7", 7 and 7.0 are one."""
    if isinstance(value, str):
        value = _read(value)
    if type(value) in (int, float):
        return token(value)
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
    return datetime.combine(value, time()) if isinstance(value, date) else token(value)


def _read(text: str) -> object:
    try:
        number = float(text)
        # A float cannot tell long ids apart.
        return int(text) if abs(number) >= 2**53 and text.strip(" +-").isdigit() else number
    except ValueError:
        pass
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _TRUTHS.get(text.lower(), text)
