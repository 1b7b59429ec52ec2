"""What a turn changed, in a form that can be taken back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Protocol


class Reversible(Protocol):
    """One kind of change that a turn made: to variables, to files, to cells."""

    @property
    def names(self) -> Collection[str]:
        """What it changed."""

    @property
    def unrestorable(self) -> Collection[str]:
        """What it may have changed and cannot take back."""

    def conflicts(self) -> Collection[str]:
        """What has been changed since, and would be overwritten by `swap`."""

    def swap(self) -> None:
        """Exchange the present state for the saved one. A second call reverses the first."""


class Replaced(Protocol):
    """Earlier runs of a cell that were taken back to make way for a new turn."""

    @property
    def runs(self) -> Sequence["Checkpoint"]: ...

    def put_back(self) -> None: ...

    def take_back(self) -> None: ...


@dataclass
class Step:
    """One piece of code that ran.

    Attributes:
        code: As it was written. `source` is the same with magics turned into Python.
        position: Its place among all the code that has run in the namespace.
        printed: What it put out, reduced to what should be the same on another run.
        stopped_at: The line and column of the statement that failed or was interrupted.
        error: The name of the exception that stopped it.
    """

    code: str
    source: str
    position: int
    printed: str = ""
    printed_before_stop: int = 0
    showed_value: bool = False
    made_figure: bool = False
    changed_state: bool = True
    stopped_at: tuple[int, int] | None = None
    error: str = ""


@dataclass(eq=False)
class Checkpoint:
    """One turn, replay or direct call.

    Attributes:
        parts: Its reversible changes, by kind.
        effects: Calls that changed something outside the kernel, which kept code does not repeat.
        irreversible: Those of them that undo does not take back either.
        span: The conversation's id, and its head before and after.
        cell: Whatever identifies the cell that ran it.
        expired: Its parts were dropped to stay under the memory cap.
    """

    prompt: str
    parts: dict[str, Reversible] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    irreversible: list[str] = field(default_factory=list)
    span: tuple[str, int | None, int | None] | None = None
    cell: object = None
    replaced: Replaced | None = None
    expired: bool = False

    @property
    def names(self) -> list[str]:
        return sorted(name for part in self.parts.values() for name in part.names)

    @property
    def earlier_runs(self) -> Sequence["Checkpoint"]:
        return self.replaced.runs if self.replaced else ()

    @property
    def all_names(self) -> list[str]:
        """What undoing it would restore, which includes what the runs that it replaced had done."""
        return sorted({name for run in (self, *self.earlier_runs) for name in run.names})

    def conflicts(self) -> list[str]:
        return sorted(name for part in self.parts.values() for name in part.conflicts())

    def swap(self) -> None:
        for part in self.parts.values():
            part.swap()
