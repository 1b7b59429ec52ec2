"""Asking the person whether a call may run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.results import Preview
from seshat_jupyter.core.text import unknown_name

Level = Literal["safe", "caution", "dangerous"]
Scope = Literal["once", "turn", "session"]


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A call that waits for a decision. `reason` says why it asks.

    With `once_only`, a yes covers this call alone, whatever scope it names.

    With a `target`, the call is already running on a grant, and has paused before something that
    cannot be undone. `preview` is then that statement, path, address or command, and a yes for
    the turn or the session covers the same database, file, host or program.

    With `seconds`, an answer that comes later than that is a no.
    """

    call_id: str
    tool: str
    arguments: dict[str, Any]
    level: Level
    preview: Preview
    reason: str = ""
    once_only: bool = False
    target: str = ""
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Decision:
    """The answer to an `ApprovalRequest`.

    Attributes:
        scope: How long a yes lasts. By default that is the session for a `caution` tool, and
            one call otherwise.
        arguments: Arguments to run in place of the proposed ones.
        reason: Why not. The model is told.
    """

    allow: bool
    scope: Scope | None = None
    arguments: dict[str, Any] | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.allow, bool):
            raise ConfigError(f"A decision's allow is True or False, not {self.allow!r}.")
        if self.scope not in (None, *get_args(Scope)):
            raise ConfigError(unknown_name("scope", str(self.scope), get_args(Scope)))


def as_decision(answer: object) -> Decision:
    if not isinstance(answer, Decision | bool):
        raise ConfigError(f"on_approval must return a Decision, a bool or None: {answer!r}")
    return Decision(answer) if isinstance(answer, bool) else answer


Approver = Callable[[ApprovalRequest], Decision | bool | None]
"""Decides on a request, on the thread that started the turn. None means nobody is there."""


@dataclass(frozen=True, slots=True)
class Question:
    """Something to ask the person. With `free_text`, any answer counts, not only a choice."""

    text: str
    choices: tuple[str, ...] = ()
    free_text: bool = False


Asker = Callable[[Question], str | None]
"""Answers a question, on the thread that started the turn. None means nobody is there."""
