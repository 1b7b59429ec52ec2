"""The numbers that an answer states, and where each comes from."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

# How the note starts that sends a model back, and how the line starts that goes below an answer.
SENT_BACK = "Nothing in this conversation gives"
NO_SOURCE = "No source was found for"

_VERSION = 1


@dataclass(frozen=True, slots=True)
class Number:
    """`text` is `answer[start:end]`. `source` says where it comes from, and is "" for nowhere."""

    text: str
    start: int
    end: int
    source: str = ""


def unsourced(numbers: Iterable[Number], most: int | None = 8) -> str:
    """List those without a source. Commas would read as part of them."""
    texts = list(dict.fromkeys(number.text for number in numbers if not number.source))
    more = len(texts) - len(shown := texts[:most])
    return "; ".join(shown) + f" and {more:,} more" * bool(more)


def remark_on(numbers: Iterable[Number], most: int | None = 8) -> str:
    listed = unsourced(numbers, most)
    return listed and f"{NO_SOURCE} {listed}."


def for_the_log(numbers: Iterable[Number]) -> dict[str, Any]:
    rows = [list(astuple(number)) for number in numbers]
    return {"numbers": {"version": _VERSION, "rows": rows}} if rows else {}


def from_the_log(data: dict[str, Any], answer: str) -> tuple[Number, ...]:
    """Leave out what does not fit the answer. Redacting it for the log may have moved them."""
    stored, numbers = data.get("numbers"), []
    if not isinstance(stored, dict) or stored.get("version") != _VERSION:
        return ()
    reached = shift = 0
    for row in rows if isinstance(rows := stored.get("rows"), list) else ():
        match row:
            case [str(text), int(start), int(), str(source)] if text:
                at = start + shift
                if at < reached or not answer.startswith(text, at):
                    at = answer.find(text, reached)
                if at >= 0:
                    reached, shift = at + len(text), at - start
                    numbers.append(Number(text, at, reached, source))
    return tuple(numbers)
