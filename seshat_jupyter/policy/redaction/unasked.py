"""A stricter test for values that are described rather than printed."""

import re
from collections.abc import Sequence
from numbers import Integral

from seshat_jupyter.policy.redaction.names import (
    Secrecy,
    compiled,
    is_secret_cell,
    is_secret_column,
    looks_like_password,
    looks_random,
    secrecy,
)

_VALUE = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|\d++"""
# As in `x: created, 'a'` and `x: 'a' → 'b'`.
_CHANGE = rf"(\w+): (?:\w+, )?(?:{_VALUE}|None)(?: → (?:{_VALUE}|None))?"


def holds_secrets(name: str, samples: Sequence[object]) -> bool:
    """Tell whether a variable or a column holds secrets, by its name and some of its values."""
    if not is_secret_column(name):
        return False
    return any(is_secret_cell(name, text) for text in map(_as_text, samples) if text)


def _as_text(value: object) -> str:
    cls = type(value)
    if cls is bytes:
        return bytes.decode(value, errors="replace")  # type: ignore[arg-type]
    is_number = issubclass(cls, Integral) and abs(value) < 10**40  # type: ignore[arg-type]
    return f"{value!s:.2000}" if cls is str or is_number else ""


def without_likely_secrets(line: str) -> str:
    """Hide, in a line that tells a variable's new value, one that looks like a secret."""
    if not (change := compiled(_CHANGE).fullmatch(line)):
        return line
    name = change[1]

    def shown(match: re.Match[str]) -> str:
        value = match[0].strip("'\"")
        if secrecy(name) is Secrecy.CERTAIN:
            is_hidden = is_secret_cell(name, value)
        else:
            # Names of files, columns and models have digits too, but seldom capitals or signs.
            is_odd = compiled(r"[!@#$%^&*?]|[A-Z].*[a-z]|[a-z].*[A-Z]").search(value)
            is_hidden = looks_random(value) or bool(is_odd and looks_like_password(value))
        return "'[REDACTED:secret]'" if is_hidden and "[REDACTED:" not in value else match[0]

    return name + compiled(_VALUE).sub(shown, line[len(name) :])
