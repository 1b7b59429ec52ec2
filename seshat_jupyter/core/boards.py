"""Live lists of longer work: a plan's steps, tasks, subagents."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

RowStatus = Literal["pending", "running", "waiting", "done", "failed", "stopped"]


@dataclass(frozen=True, slots=True)
class RowAction:
    """A button, which calls a tool as the person's own call.

    One that changes variables works only `between_turns`, so a running turn is stopped first.
    """

    label: str
    tool: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    between_turns: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    text: str
    status: RowStatus
    detail: str = ""
    depth: int = 0
    actions: tuple[RowAction, ...] = ()


@dataclass(frozen=True, slots=True)
class Board:
    """A board replaces the earlier one of the same `name`. One without rows is removed."""

    name: str
    title: str
    rows: tuple[Row, ...]
