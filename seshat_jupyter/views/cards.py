"""The view model: what a card says, and when it folds.

Nothing here knows HTML. `card_html` draws these for cells and, as plain text, for terminals. The
sidebar gets them as JSON.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

from seshat_jupyter.core.changed_rows import ChangedRows
from seshat_jupyter.core.events import Progress
from seshat_jupyter.core.results import (
    CallRecord,
    CallStatus,
    Preview,
    ToolResult,
)
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.runtime.execution.capture import as_seen
from seshat_jupyter.views.html import visible
from seshat_jupyter.views.turn_status import duration

Status = CallStatus | Literal["waiting", "running", "replaced", "proposed", "paused", "allowed"]
Tone = Literal["plain", "quiet", "busy", "good", "warning", "bad"]
# How much of a step of code has appeared by itself, where its card is drawn.
Seen = Literal["nothing", "output", "output_and_error"]

SHOWN_CHARACTERS = 20_000
LIVE_CHARACTERS = 2_000
_OPEN_UP_TO_LINES = 15
_OPEN_UP_TO_CHARACTERS = 2_000

# The board shows what these do, so a card would only repeat it.
_ON_THE_BOARD = ("update_plan_progress",)
_FOLDED = ("invalid", "not_run", "replaced")

_STATUSES: dict[Status, tuple[str, Tone]] = {
    "waiting": ("needs your approval", "warning"),
    "running": ("running", "busy"),
    "paused": ("paused for your approval", "warning"),
    "allowed": ("allowed", "good"),
    "done": ("done", "good"),
    "failed": ("failed", "bad"),
    "invalid": ("not run", "quiet"),
    "denied": ("denied", "bad"),
    "interrupted": ("interrupted", "warning"),
    "not_run": ("not run", "quiet"),
    "replaced": ("replaced", "quiet"),
    "proposed": ("proposed", "busy"),
}


@dataclass(frozen=True, slots=True)
class Card:
    """A call, under the heading `name`, `label` and `detail`.

    Attributes:
        gist: Stands for `code` in the heading while the card is folded.
        result: Goes under `code`, and folds with it.
    """

    name: str
    label: str
    tone: Tone
    detail: str
    gist: str
    code: str
    language: str
    result: str
    open: bool

    def with_live_output(self, output: str) -> Self:
        shown = as_seen(output)
        return replace(self, result=shown, open=self.open or bool(shown))


@dataclass(frozen=True, slots=True)
class Line:
    """Text that never folds. If it has a `subject`, it reads "subject: text".

    Attributes:
        rows: A table that the line opens onto.
    """

    text: str
    tone: Tone = "plain"
    subject: str = ""
    rows: ChangedRows | None = None

    def __str__(self) -> str:
        return f"{self.subject}: {self.text}" if self.subject else self.text


class Finished(NamedTuple):
    """A call that has ended. `outcome` and `changes` go below whatever its code has shown."""

    card: Card
    outcome: Line | None
    changes: tuple[Line, ...]


@dataclass(frozen=True, slots=True)
class Meter:
    """Slow work. With a `total`, it has a bar."""

    text: str
    done: int = 0
    total: int | None = None


def card(name: str, preview: Preview, status: Status, detail: str = "", result: str = "") -> Card:
    """Short code is open, since reading it is the point."""
    label, tone = _STATUSES[status]
    code = "" if preview.text == "{}" else preview.text
    short = code.count("\n") < _OPEN_UP_TO_LINES and len(code) < _OPEN_UP_TO_CHARACTERS
    worth_reading = short and preview.language != "json" and status not in _FOLDED
    return Card(
        name=visible(shorten(name, 80)),
        label=label,
        tone=tone,
        detail=visible(detail),
        gist=visible(shorten(_gist(code, preview.language), 70)),
        code=visible(code),
        language=preview.language,
        result=result,
        open=status in ("waiting", "paused") or worth_reading,
    )


def is_silent(name: str, status: Status) -> bool:
    return name in _ON_THE_BOARD and status in ("running", "done")


def finished(record: CallRecord, seen: Seen, result_wanted: bool = False) -> Finished:
    """With `result_wanted`, the person made the call in order to read its result."""
    result, status = record.result, record.status
    text = clip(_left_to_show(result, seen), SHOWN_CHARACTERS)
    must_be_read = result.remark is not None or status in ("failed", "denied")
    must_be_read = must_be_read or (result_wanted and result.view is None)
    timed = record.seconds > 0 and status in ("done", "failed", "interrupted")
    detail = duration(record.seconds) if timed else ""
    tone: Tone = "quiet" if status == "denied" else "bad" if result.is_error else "plain"
    return Finished(
        card(record.call.name, record.preview, status, detail, "" if must_be_read else text),
        Line(text, tone) if must_be_read and text else None,
        # The whole text of a result already has its changes.
        () if seen == "nothing" else change_lines(result.changes, result.warnings, result.rows),
    )


def _left_to_show(result: ToolResult, seen: Seen) -> str:
    if result.remark is None or seen == "nothing":
        return result.text
    return result.remark if seen == "output" else ""


def change_lines(
    changes: Sequence[str], warnings: Sequence[str], tables: Sequence[ChangedRows] = ()
) -> tuple[Line, ...]:
    """A change that starts with a name and a colon is about that variable or file."""
    rows = {table.subject: table for table in tables}

    def line(change: str) -> Line:
        name, colon, rest = change.partition(": ")
        return Line(rest, subject=name, rows=rows.pop(name, None)) if colon else Line(change)

    return (*map(line, changes), *(Line(f"Warning: {text}", "warning") for text in warnings))


def _gist(code: str, language: str) -> str:
    if language == "diff" and code.startswith("--- "):
        files = re.findall(r"(?m)^--- (.*)\n\+\+\+ (.*)\n@@", code)
        return ", ".join(old if new == "/dev/null" else new for old, new in files)
    if language != "json":
        return code
    return re.sub(r'(?m)^  "(\w+)": ', r"\1=", code[:1_000].strip("{}"))


def meter(event: Progress) -> Meter:
    def amount(number: int) -> str:
        return f"{number / 1e6:,.0f} MB" if event.unit == "bytes" else f"{number:,}"

    if event.finished:
        return Meter(f"{event.label}: done")
    if not event.total:
        return Meter(f"{event.label}…")
    text = f"{event.label}: {amount(event.done)} of {amount(event.total)}"
    return Meter(text, event.done, event.total)
