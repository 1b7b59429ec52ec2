"""What calls and turns give back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from seshat_jupyter.core.messages import Image, Reason, ToolCall, Usage
from seshat_jupyter.core.numbers import Number

if TYPE_CHECKING:
    from seshat_jupyter.core.changed_rows import ChangedRows

CallStatus = Literal["done", "failed", "invalid", "denied", "interrupted", "not_run"]

StopReason = Literal[
    "end_turn",
    "max_tokens",
    "refusal",
    "max_steps",
    "max_time",
    "max_budget",
    "repeated_failure",
    "halted",
    "interrupted",
    "error",
]


@dataclass(frozen=True, slots=True)
class Preview:
    """Exactly what a call will do, as a person reads it.

    Attributes:
        language: How to highlight `text`.
        argument: The argument that `text` is, if it is just one. Editing then changes that
            argument; otherwise the person edits all arguments as JSON.
    """

    text: str
    language: str = "json"
    argument: str | None = None


class PlannedWrite(NamedTuple):
    """None stands for no file, or for content that the plan has not read."""

    path: Path
    before: bytes | None = None
    after: bytes | None = None


@dataclass(frozen=True, slots=True)
class Prepared:
    """Work that a tool did before approval, so that its card can show exactly what will happen.

    The tool finds `value` in `context.prepared`. `writes` tells hooks of the files that the
    arguments alone do not name. The card also shows `note`. A call that is `final` cannot be taken
    back, so no grant covers it.
    """

    preview: Preview
    value: object
    writes: tuple[PlannedWrite, ...] = ()
    note: str = ""
    final: bool = False


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a tool returns: text and images for the model, and optionally a view for the person.

    Attributes:
        view: Any object that Jupyter can display, such as a DataFrame.
        without_values: What the model gets in place of `text` under schema privacy. Without it,
            the model is only told that there was a result.
        changes: What the call changed, a line each. `warnings` are changes that look wrong.
        rows: Tables that open from `changes`. Only the person sees them.
        remark: Set by a tool whose output a notebook has already shown as it ran: the part of
            `text` that is left to show.
    """

    text: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    view: object = field(default=None, repr=False, compare=False)
    without_values: str | None = field(default=None, repr=False)
    changes: tuple[str, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = field(default=(), repr=False)
    remark: str | None = field(default=None, repr=False)
    reason: Reason | None = field(default=None, repr=False)
    rows: tuple["ChangedRows", ...] = field(default=(), repr=False)


@dataclass(frozen=True, slots=True)
class CallRecord:
    """One call and how it ended. `decided_by` says who or what allowed or denied it."""

    call: ToolCall
    preview: Preview
    status: CallStatus
    result: ToolResult
    decided_by: str = ""
    seconds: float = 0.0

    def facts(self) -> dict[str, str]:
        """What the log keeps of the call, beside its result."""
        return {"tool": self.call.name, "status": self.status, "by": self.decided_by}


@dataclass(frozen=True, slots=True)
class Response:
    """The outcome of a turn. `detail` explains any `stop_reason` but `end_turn`."""

    text: str
    stop_reason: StopReason
    usage: Usage = field(default_factory=Usage)
    model: str = ""
    calls: tuple[CallRecord, ...] = field(default=(), repr=False)
    seconds: float = field(default=0.0, repr=False)
    detail: str = ""
    numbers: tuple[Number, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.text
