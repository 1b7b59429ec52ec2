"""What a turn changed, in a form that can be taken back."""

import contextlib
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from seshat_jupyter.effects.effect import Effect


WHOLE_STEP = -1
"""Stands for a statement, where it is not known which one had an effect."""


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

    def conflicts(self) -> Collection[str]: ...

    def put_back(self) -> None: ...

    def take_back(self) -> None: ...


@dataclass
class Step:
    """One piece of code that ran.

    Attributes:
        code: As it was written. `source` is the same with magics turned into Python.
        position: Its place among all the code that has run in the namespace.
        printed_by: What each statement that began put out, as far as another run would repeat it.
        showed_more: The model read more of its output than that, such as the content of HTML.
        statement: The index of the statement that runs, or that failed or was interrupted.
        error: The name of the exception that stopped it.
        stopped_cleanly: That statement had not yet called or assigned anything.
        changed: The variables that it changed. `lost` has what it changed beyond undo's reach.
        lasting: What it did that undo does not take back.
        held: By statement, why that is not to be repeated.
        reached_out: It used a database, a host or a program, if only to read.
        undone: The step of a plan that it belongs to has been taken back.
        dropped: It was taken back in its own turn, as a `scratch` step is.
    """

    code: str
    source: str
    position: int
    printed_by: list[str] = field(default_factory=list)
    showed_value: bool = False
    made_figure: bool = False
    showed_more: bool = False
    changed_state: bool = True
    statement: int | None = None
    error: str = ""
    stopped_cleanly: bool = False
    changed: set[str] = field(default_factory=set)
    lost: list[str] = field(default_factory=list)
    lasting: Sequence["Effect"] = ()
    held: dict[int, str] = field(default_factory=dict)
    reached_out: bool = False
    unseeded: bool = False
    scratch: bool = False
    undone: bool = False
    dropped: bool = False

    @property
    def printed(self) -> str:
        return "".join(self.printed_by)

    @property
    def stands(self) -> bool:
        return not (self.undone or self.dropped)


@dataclass(eq=False)
class OtherCall:
    """A call that changed something outside the kernel, and that kept code does not repeat.

    Attributes:
        stays: What of it undo does not take back.
    """

    tool: str
    text: str
    stays: str = ""
    undone: bool = False


@dataclass(eq=False)
class Segment:
    """A stretch of a turn that can be taken back alone. `label` names its step of a plan.

    Attributes:
        undone_at_end: What `undone` was when the turn ended, and its code was kept.
    """

    owner: "Checkpoint" = field(repr=False)
    label: str | None
    parts: dict[str, Reversible]
    steps: list[Step]
    calls: list[OtherCall]
    undone: bool = False
    undone_at_end: bool = False

    def mark(self, undone: bool) -> None:
        """Record that its parts have been swapped."""
        self.undone = undone
        for step in self.steps:
            step.undone = undone
        for call in self.calls:
            call.undone = undone


class Flip:
    """A `Reversible` for a turn's having undone or redone a segment of an earlier turn."""

    def __init__(self, segment: Segment) -> None:
        self._segment = segment
        self._wanted = not segment.undone
        self._passed_over = False
        self._beside = self._others()

    @property
    def names(self) -> list[str]:
        return names_in(list(self._segment.parts.values()))

    @property
    def unrestorable(self) -> list[str]:
        gone = self._segment.owner.expired or self._segment.owner.swapped
        return ["a step of the plan"] if gone else []

    @property
    def _is_due(self) -> bool:
        # If the person has moved other steps since, this one would land out of order.
        in_place = self._others() == self._beside and not self.unrestorable
        return in_place and not self._passed_over and self._segment.undone != self._wanted

    def _others(self) -> list[bool]:
        return [s.undone for s in self._segment.owner.segments if s.label != self._segment.label]

    def conflicts(self) -> list[str]:
        return conflicts_in(list(self._segment.parts.values())) if self._is_due else []

    def swap(self) -> None:
        due = self._is_due
        if due:
            swap_all(list(self._segment.parts.values()))
            self._segment.mark(self._wanted)
        # A swap that had nothing to do is reversed by doing nothing.
        self._passed_over = not due and not self._passed_over
        self._wanted = not self._wanted


@dataclass(eq=False)
class Checkpoint:
    """One turn, replay or direct call.

    Attributes:
        parts: Its reversible changes, by kind, since the last of its `segments`.
        label: The step of a plan that `parts` belong to.
        began: When it began, in nanoseconds since the epoch.
        span: The conversation's id, and its head before and after.
        cell: Whatever identifies the cell that ran it.
        inputs: If its answer is to be kept: digests of the variables that it read and changed.
        expired: Its parts were dropped to stay under the memory cap.
        swapped: It is undone.
    """

    prompt: str
    id: str = field(default_factory=lambda: os.urandom(8).hex(), kw_only=True)
    parts: dict[str, Reversible] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    calls: list[OtherCall] = field(default_factory=list)
    began: int = field(default_factory=time.time_ns)
    span: tuple[str, int | None, int | None] | None = None
    cell: object = None
    replaced: Replaced | None = None
    inputs: dict[str, str | None] | None = None
    expired: bool = False
    swapped: bool = False
    label: str | None = None
    segments: list[Segment] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return names_in(self._in_swap_order())

    @property
    def unrestorable(self) -> list[str]:
        return list(dict.fromkeys(n for part in self._in_swap_order() for n in part.unrestorable))

    @property
    def stays(self) -> list[str]:
        """All that undoing it leaves as it is."""
        return [*self.unrestorable, *left_done(self.steps, self.calls)]

    @property
    def lasting(self) -> list[str]:
        """What it did to databases and hosts."""
        effects = (effect for step in self.steps for effect in step.lasting)
        return [str(effect) for effect in effects if effect.kind != "program" and not effect.local]

    @property
    def standing_parts(self) -> list[dict[str, Reversible]]:
        """Oldest first."""
        return [*(segment.parts for segment in self.segments if not segment.undone), self.parts]

    @property
    def has_files(self) -> bool:
        return any("files" in parts for parts in (self.parts, *(s.parts for s in self.segments)))

    @property
    def standing_calls(self) -> list[OtherCall]:
        return [call for call in self.calls if call.stays or not call.undone]

    @property
    def amended(self) -> bool:
        """Whether a step was undone or redone after the turn, so that its kept code is wrong."""
        return any(segment.undone != segment.undone_at_end for segment in self.segments)

    @property
    def earlier_runs(self) -> Sequence["Checkpoint"]:
        return self.replaced.runs if self.replaced else ()

    @property
    def all_names(self) -> list[str]:
        """What undoing it would restore, which includes what the runs that it replaced had done."""
        return sorted({name for run in (self, *self.earlier_runs) for name in run.names})

    def conflicts(self) -> list[str]:
        return conflicts_in(self._in_swap_order())

    def swap(self) -> None:
        swap_all(self._in_swap_order())
        self.swapped = not self.swapped

    def fold(self, leave: int = 0) -> None:
        """Close what has changed so far into a segment, but for the last `leave` steps."""
        start = sum(len(segment.steps) for segment in self.segments)
        steps = self.steps[start : len(self.steps) - leave]
        calls = self.calls[sum(len(segment.calls) for segment in self.segments) :]
        self.segments.append(Segment(self, self.label, self.parts, steps, calls))
        self.parts = {}

    def expire(self) -> None:
        for holder in (self.parts, *(segment.parts for segment in self.segments)):
            holder.clear()
        self.expired = True

    def _in_swap_order(self) -> list[Reversible]:
        groups = self.standing_parts
        return [part for group in groups[:: 1 if self.swapped else -1] for part in group.values()]


def left_done(steps: Sequence[Step], calls: Sequence[OtherCall]) -> list[str]:
    effects = (str(effect) for step in steps for effect in step.lasting)
    return list(dict.fromkeys([*effects, *(call.stays for call in calls if call.stays)]))


def names_in(parts: Sequence[Reversible]) -> list[str]:
    return sorted({name for part in parts for name in part.names})


def swap_all(parts: Sequence[Reversible]) -> None:
    """Swap all of them in order, or if one fails, none."""
    with contextlib.ExitStack() as rollback:
        for part in parts:
            part.swap()
            rollback.callback(part.swap)
        rollback.pop_all()


def conflicts_in(parts: Sequence[Reversible]) -> list[str]:
    """Name the later changes that swapping these parts, in this order, would overwrite."""
    mixed = any(isinstance(part, Flip) for part in parts)
    chains: dict[type | None, list[Reversible]] = {}
    for part in parts:
        chains.setdefault(None if mixed else type(part), []).append(part)
    return sorted({name for chain in chains.values() for name in _chain_conflicts(chain)})


def _chain_conflicts(chain: Sequence[Reversible]) -> set[str]:
    """Two steps may change one thing. Only swapping the first shows whether anyone else has."""
    swapped = 0
    with contextlib.ExitStack() as rollback:
        for position, part in enumerate(chain):
            found = set(part.conflicts())
            if (found or isinstance(part, Flip)) and swapped < position:
                for ahead in chain[swapped:position]:
                    ahead.swap()
                    rollback.callback(ahead.swap)
                swapped, found = position, set(part.conflicts())
            if found:
                # A swap would make this part forget its conflict, so the rest go by name.
                for n in range(position + 1, len(chain)):
                    found |= set(chain[n].conflicts()).difference(names_in(chain[position:n]))
                return found
    return set()
