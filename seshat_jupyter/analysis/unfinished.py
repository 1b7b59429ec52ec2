"""Strings, comments and brackets in code that is still being typed, which no parser accepts."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_PIECE = re.compile(
    r"""(?P<comment>\#[^\n]*)
    | (?P<long>\"\"\"|''') (?:\\.?|(?!(?P=long))[^\\])*+ (?P<long_end>(?P=long))?
    | (?P<short>["']) (?:\\.?|(?!(?P=short))[^\\\n])*+ (?P<short_end>(?P=short))?
    | [][(){}]""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Literal(NamedTuple):
    """A string, or with no `quote` a comment."""

    start: int
    end: int
    quote: str
    is_closed: bool


def literals(code: str) -> Iterator[Literal]:
    for piece in _PIECE.finditer(code):
        if (quote := piece["long"] or piece["short"] or "") or piece["comment"]:
            yield Literal(*piece.span(), quote, bool(piece["long_end"] or piece["short_end"]))


def literal_at(code: str, cursor: int) -> Literal | None:
    """Return the one that the next key would add to."""
    return next((x for x in literals(code) if x.start < cursor <= x.end - x.is_closed), None)


def with_strings_closed(before: str, after: str) -> tuple[str, str]:
    """Close each open string, in the code on both sides of a cursor."""
    cursor = len(before)
    for found in reversed(list(literals(before + after))):
        if found.is_closed:
            continue
        if (end := found.end - cursor) < 0:
            before = before[: found.end] + found.quote + before[found.end :]
        else:
            after = after[:end] + found.quote + after[end:]
    return before, after


def missing_brackets(code: str) -> str:
    wanted: list[str] = []
    for piece in _PIECE.finditer(code):
        if piece[0] in _CLOSERS:
            wanted.append(_CLOSERS[piece[0]])
        elif [piece[0]] == wanted[-1:]:
            wanted.pop()
    return "".join(reversed(wanted))


def up_to_closing(before: str, addition: str, closer: str) -> str:
    """Cut `addition` where it would write `closer`, which ends what `before` leaves open."""
    start = 0
    if (string := literal_at(before, len(before))) and string.quote:
        whole = next(literals(before[string.start :] + addition))
        start = max(0, string.start + whole.end - len(before))
        if closer in whole.quote:
            return addition[: max(0, start - len(whole.quote) * whole.is_closed)]
    depth = 0
    for piece in _PIECE.finditer(addition, start):
        depth += (piece[0] in _CLOSERS) - (piece[0] in _CLOSERS.values())
        if depth < 0:
            return addition[: piece.start()]
    return addition
