"""The stack of turns that can be undone and redone."""

import contextlib
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, cast
from weakref import WeakSet

from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.text import listed
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.store.checkpoints import (
    Checkpoint,
    Flip,
    Segment,
    conflicts_in,
    left_done,
    names_in,
    swap_all,
)

if TYPE_CHECKING:
    from seshat_jupyter.data.snapshots import VariableCheckpoint
    from seshat_jupyter.runtime.undo.kept_code import Kept

Direction = Literal["undo", "redo"]


@dataclass(frozen=True)
class Reversal:
    """What an undo or a redo did.

    Attributes:
        overwritten: Later changes of the person's that were forced aside.
        not_restored: What the turn did that stays as it is.
        others: The prompts of the other turns that went with it.
        next_change: If it had changed nothing, the way to the latest turn that had.
        reloads: What it did about modules whose files it changed, a sentence each.
    """

    direction: Direction
    prompt: str
    restored: tuple[str, ...]
    overwritten: tuple[str, ...]
    not_restored: tuple[str, ...]
    others: tuple[str, ...] = ()
    next_change: str = ""
    reloads: tuple[str, ...] = ()

    def __str__(self) -> str:
        verb, back = ("Undid", "Redo") if self.direction == "undo" else ("Redid", "Undo")
        lines = [f"{verb}: {self.prompt}"]
        if self.others:
            lines.append(f"{verb} too: {listed(self.others, 4)}")
        if self.restored:
            lines.append(f"Restored {listed(self.restored)}.")
        elif not self.not_restored:
            lines.append(f"Nothing else had changed. {self.next_change}".strip())
        lines += self.reloads
        if self.overwritten:
            lines.append(
                f"Your later changes to {listed(self.overwritten)} were set aside. "
                f"{back} brings them back."
            )
        if self.not_restored:
            lines.append(f"Not restored: {listed(self.not_restored)}.")
        return "\n".join(lines)


class Timeline:
    """Its methods read and change the namespace, so they run on the thread that owns it.

    Attributes:
        void: Positions of the code whose effects have been taken back.
        left_out: Positions of the steps that were kept only in part. `not_rebuilt` has the
            variables that the other parts made.
        on_reversal: Told of every checkpoint that is undone or redone. One that is `amended`
            counts as undone, because its kept code no longer rebuilds what the person sees.
        on_move: Told whenever undo or redo has moved the conversation.
        outside: Stands in for a turn when the host itself works through a plan.
    """

    def __init__(
        self, namespace: dict[str, Any], conversation: Callable[[], Conversation], privacy: Privacy
    ) -> None:
        self.done: list[Checkpoint] = []
        self.undone: list[Checkpoint] = []
        self.void: set[int] = set()
        self.left_out: set[int] = set()
        self.not_rebuilt: set[str] = set()
        self.swaps = 0
        self.on_reversal: Callable[[Checkpoint, Direction], None] = lambda *_: None
        self.on_move: Callable[[], None] = lambda: None
        self.outside = Checkpoint("")
        self._amended: WeakSet[Checkpoint] = WeakSet()
        self._expired = 0
        self._namespace = namespace
        self._conversation = conversation
        self._privacy = privacy

    def push(self, checkpoint: Checkpoint) -> None:
        if checkpoint.span is None:
            checkpoint.label = checkpoint.label or self.outside.label
        if checkpoint.label:
            checkpoint.fold()
        for segment in checkpoint.segments:
            segment.undone_at_end = segment.undone
        self.done.append(checkpoint)
        self.undone.clear()

    @property
    def latest(self) -> Checkpoint | None:
        return self.done[-1] if self.done else None

    @property
    def stamp(self) -> str:
        """Differs whenever what undo or redo would do has changed."""
        last = self.done[-1].id if self.done else ""
        return f"{last} {len(self.done)} {len(self.undone)} {self._expired}"

    def reverse_through(self, turn: Checkpoint, direction: Direction, force: bool) -> Reversal:
        """Reverse a turn together with those that lie in its way, or else none."""
        source = self.done if direction == "undo" else self.undone
        made: list[Reversal] = []
        with contextlib.ExitStack() as rollback:
            while turn in source:
                made.append(self.reverse(direction, force))
                rollback.callback(self.reverse, "redo" if direction == "undo" else "undo", True)
            rollback.pop_all()
        made = made[::-1] if direction == "undo" else made
        return replace(
            made[0],
            restored=tuple(sorted({name for one in made for name in one.restored})),
            overwritten=tuple(sorted({name for one in made for name in one.overwritten})),
            not_restored=tuple(dict.fromkeys(line for one in made for line in one.not_restored)),
            others=tuple(one.prompt for one in made[1:]),
        )

    def reverse(self, direction: Direction, force: bool) -> Reversal:
        source, target = (self.done, self.undone)[:: 1 if direction == "undo" else -1]
        if not source:
            raise TurnError(f"There is nothing to {direction} in this kernel.")
        checkpoint = source[-1]
        if any(run.expired for run in (checkpoint, *checkpoint.earlier_runs)):
            raise TurnError(
                f"Cannot {direction} {checkpoint.prompt!r}: its checkpoint was dropped to stay "
                "under the undo_memory setting."
            )
        replaced = checkpoint.replaced
        # The runs that it replaced are in place while it is undone, and go first on a redo.
        in_the_way = replaced if direction == "redo" else None
        conflicts = sorted(in_the_way.conflicts() if in_the_way else ())
        if force or not conflicts:
            if in_the_way:
                in_the_way.take_back()
            conflicts = sorted({*checkpoint.conflicts(), *conflicts})
            if in_the_way and conflicts and not force:
                in_the_way.put_back()
        if conflicts and not force:
            said = (
                f"You have changed {listed(conflicts)} since, and this {direction} would overwrite "
                "that. Nothing was changed."
            )
            refusal = TurnError(f"{said} To go ahead, use %agent_{direction} --force.")
            refusal.overwrites = said
            raise refusal
        self.swap(checkpoint, direction)
        target.append(source.pop())
        self.move_conversation(checkpoint, direction)
        if replaced and direction == "undo":
            replaced.put_back()
        if checkpoint not in self._amended:
            self.on_reversal(checkpoint, direction)
        stays = checkpoint.stays if direction == "undo" else checkpoint.unrestorable
        names = tuple(checkpoint.all_names)
        hint = self._next_change() if direction == "undo" and not names else ""
        return Reversal(
            direction, checkpoint.prompt, names, tuple(conflicts), tuple(stays), next_change=hint
        )

    def _next_change(self) -> str:
        for steps, turn in enumerate(reversed(self.done), 1):
            if names := turn.all_names:
                times = "again" if steps == 1 else f"{steps} more times"
                return f"Undo {times} to take back {turn.prompt!r}, which changed {listed(names)}."
        return ""

    def note_kept(self, kept: "Kept") -> None:
        self.left_out |= {piece.step.position for piece in kept.pieces if not piece.is_whole}
        for piece in kept.pieces:
            self.not_rebuilt = self.not_rebuilt - piece.step.changed | piece.not_rebuilt

    def segments(self, label: str, running: Checkpoint | None) -> list[Segment]:
        """Return what one step of a plan did in the turns that stand, oldest first."""
        runs = (self.outside, *self.done, *([running] if running else ()))
        return [segment for run in runs for segment in run.segments if segment.label == label]

    def reverse_step(
        self,
        title: str,
        segments: Sequence[Segment],
        direction: Direction,
        running: Checkpoint | None,
    ) -> Reversal:
        """Undo or redo one step. If a turn is `running`, undoing that turn takes this back."""
        undo = direction == "undo"
        if any(segment.owner.expired for segment in segments):
            raise TurnError(
                f"Cannot {direction} {title}: its checkpoint was dropped to stay under the "
                "undo_memory setting."
            )
        due = [segment for segment in segments if segment.undone != undo][:: -1 if undo else 1]
        parts = [part for segment in due for part in segment.parts.values()]
        if conflicts := conflicts_in(parts):
            raise TurnError(
                f"Cannot {direction} {title}: that would overwrite later changes to "
                f"{listed(conflicts)}. Nothing was changed."
            )
        swap_all(parts)
        for segment in due:
            segment.mark(undo)
            if running and segment.owner is not running:
                running.segments.append(Segment(running, None, {"step": Flip(segment)}, [], []))
        self._note_swap(running)
        stays = [name for part in parts for name in part.unrestorable]
        for segment in due if undo else ():
            stays += left_done(segment.steps, segment.calls)
        return Reversal(direction, title, tuple(names_in(parts)), (), tuple(stays))

    def _note_swap(self, running: Checkpoint | None = None) -> None:
        self.swaps += 1
        for run in (*self.done, *([running] if running else ())):
            if not run.segments or run.swapped:
                continue
            self.void -= {step.position for step in run.steps}
            self.void |= {step.position for step in run.steps if not step.stands}
            if run is not running and run.amended != (run in self._amended):
                (self._amended.add if run.amended else self._amended.remove)(run)
                self.on_reversal(run, "undo" if run.amended else "redo")

    def swap(
        self, checkpoint: Checkpoint, direction: Direction, spare: Collection[str] = ()
    ) -> None:
        """Swap a checkpoint's state in, but leave the names in `spare` bound as they are."""
        bound = {name: self._namespace[name] for name in spare if name in self._namespace}
        checkpoint.swap()
        for name in spare:
            self._namespace.pop(name, None)
        self._namespace.update(bound)
        positions = {step.position for step in checkpoint.steps if step.stands}
        self.void = self.void | positions if direction == "undo" else self.void - positions
        self._note_swap()

    def move_conversation(self, checkpoint: Checkpoint, direction: Direction) -> None:
        conversation = self._conversation()
        if checkpoint.span and checkpoint.span[0] == conversation.id:
            _, before, after = checkpoint.span
            if direction == "undo" and (stays := self._stays_for_the_model(checkpoint)):
                conversation.rewind(before, undone=after, stays=stays)
            else:
                conversation.rewind(before if direction == "undo" else after)
        self.on_move()

    def _stays_for_the_model(self, checkpoint: Checkpoint) -> list[str]:
        if not self._privacy.schema_only:
            return checkpoint.stays[:50]
        said = [effect.without_values for step in checkpoint.steps for effect in step.lasting]
        said += [f"a call of {call.tool}" for call in checkpoint.calls if call.stays]
        said += ["changes to files or variables"] * bool(checkpoint.unrestorable)
        return list(dict.fromkeys(said))

    def trim(self, limit: int) -> int:
        """Drop the oldest checkpoints until the rest fit in `limit` bytes, and count them."""
        everything = (run for c in (*self.done, *self.undone) for run in (*c.earlier_runs, c))
        holding = [run for run in dict.fromkeys(everything) if held_variables(run)]
        held = sum(variables.size for variables in held_variables(*holding))
        if snapshots := sys.modules.get("seshat_jupyter.data.snapshots"):
            snapshots.limit_spares(limit - held)
        if held <= limit:
            return 0
        from seshat_jupyter.data.snapshots import retained_bytes

        dropped = 0
        while (
            dropped < len(holding)
            and retained_bytes(held_variables(*holding[dropped:]), self._namespace) > limit
        ):
            holding[dropped].expire()
            dropped += 1
        self._expired += dropped
        return dropped


def held_variables(*runs: Checkpoint) -> "list[VariableCheckpoint]":
    """Return the parts that keep variables alive, those of undone steps included."""
    groups = (parts for run in runs for parts in (run.parts, *(s.parts for s in run.segments)))
    found = (cast("VariableCheckpoint | None", parts.get("variables")) for parts in groups)
    return [variables for variables in found if variables and variables.size]
