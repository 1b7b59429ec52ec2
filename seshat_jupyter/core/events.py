"""Typed events: all that a view, a log or a host learns about a turn."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal

from seshat_jupyter.core.approval import ApprovalRequest
from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.numbers import Number
from seshat_jupyter.core.results import CallRecord, Preview, Response

if TYPE_CHECKING:
    from seshat_jupyter.core.boards import Board


@dataclass(slots=True, kw_only=True)
class Event:
    """The fields that every event has. The runtime fills them in."""

    type: ClassVar[str]
    session_id: str = field(default="", repr=False)
    turn_number: int = field(default=0, repr=False)
    timestamp: float = field(default=0.0, repr=False)


Emit = Callable[[Event], None]


@dataclass(slots=True)
class TurnStarted(Event):
    type: ClassVar[str] = "turn.started"
    prompt: str


@dataclass(slots=True)
class RequestStarted(Event):
    type: ClassVar[str] = "request.started"
    model: str


@dataclass(slots=True)
class TextChunk(Event):
    type: ClassVar[str] = "response.chunk"
    text: str


@dataclass(slots=True)
class ReasoningChunk(Event):
    type: ClassVar[str] = "response.reasoning"
    text: str


@dataclass(slots=True)
class Retrying(Event):
    """The request failed and will be sent again. Chunks that it streamed no longer count."""

    type: ClassVar[str] = "request.retrying"
    reason: str
    delay: float


@dataclass(slots=True)
class ReplyEnded(Event):
    """One reply is complete. `text` replaces the chunks that were streamed for it."""

    type: ClassVar[str] = "response.completed"
    text: str
    numbers: tuple[Number, ...] = field(default=(), repr=False)


@dataclass(slots=True)
class Output(Event):
    """Part of an answer that the model composed: Markdown, or an `asset` to display."""

    type: ClassVar[str] = "response.output"
    text: str
    asset: object = field(default=None, repr=False)
    numbers: tuple[Number, ...] = field(default=(), repr=False)


@dataclass(slots=True)
class Notice(Event):
    type: ClassVar[str] = "notice"
    text: str
    level: Literal["info", "warning"] = "info"


@dataclass(slots=True)
class Progress(Event):
    """Slow work, such as a download. Events with one `label` update one bar."""

    type: ClassVar[str] = "progress"
    label: str
    done: int = 0
    total: int | None = None
    unit: Literal["bytes", "items"] = "items"
    finished: bool = False


@dataclass(slots=True)
class BoardChanged(Event):
    """A plan, the tasks or the tree of subagents has changed."""

    type: ClassVar[str] = "board.changed"
    board: "Board"


@dataclass(slots=True)
class PermissionRequired(Event):
    type: ClassVar[str] = "tool.permission_required"
    request: ApprovalRequest


@dataclass(slots=True)
class ToolStarted(Event):
    """A call was allowed and now runs. `call` holds the arguments that were approved."""

    type: ClassVar[str] = "tool.started"
    call: ToolCall
    preview: Preview


@dataclass(slots=True)
class ToolProgress(Event):
    """Output of a call that is still running."""

    type: ClassVar[str] = "tool.progress"
    call_id: str
    text: str


@dataclass(slots=True)
class ToolEnded(Event):
    """Sent exactly once for every call, also for one that never ran."""

    type: ClassVar[str] = "tool.completed"
    record: CallRecord


@dataclass(slots=True)
class TurnEnded(Event):
    """Always the last event of a turn. The response's `stop_reason` says how it ended."""

    type: ClassVar[str] = "turn.completed"
    response: Response
