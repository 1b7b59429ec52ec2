"""The stack of turns that can be undone and redone."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.text import listed
from seshat_jupyter.runtime.code_flow import outside_effects
from seshat_jupyter.runtime.conversation import Conversation
from seshat_jupyter.store.checkpoints import Checkpoint

if TYPE_CHECKING:
    from seshat_jupyter.data.snapshots import VariableCheckpoint

Direction = Literal["undo", "redo"]


@dataclass(frozen=True)
class Reversal:
    """What an undo or a redo did.

    Attributes:
        overwritten: Later changes of the person's that were forced aside.
        not_restored: What the turn did that stays as it is.
    """

    direction: Direction
    prompt: str
    restored: tuple[str, ...]
    overwritten: tuple[str, ...]
    not_restored: tuple[str, ...]

    def __str__(self) -> str:
        verb, back = ("Undid", "Redo") if self.direction == "undo" else ("Redid", "Undo")
        lines = [f"{verb}: {self.prompt}"]
        lines.append(
            f"Restored {listed(self.restored)}." if self.restored else "Nothing else had changed."
        )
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
        on_reversal: Told of every checkpoint that is undone or redone.
    """

    def __init__(self, namespace: dict[str, Any], conversation: Callable[[], Conversation]) -> None:
        self.done: list[Checkpoint] = []
        self.undone: list[Checkpoint] = []
        self.void: set[int] = set()
        self.swaps = 0
        self.on_reversal: Callable[[Checkpoint, Direction], None] = lambda *_: None
        self._namespace = namespace
        self._conversation = conversation

    def push(self, checkpoint: Checkpoint) -> None:
        self.done.append(checkpoint)
        self.undone.clear()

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
        conflicts = [name for run in checkpoint.earlier_runs for name in run.conflicts()]
        if replaced and direction == "redo":
            replaced.take_back()
        conflicts = sorted({*checkpoint.conflicts(), *(conflicts if direction == "redo" else ())})
        if conflicts and not force:
            if replaced and direction == "redo":
                replaced.put_back()
            raise TurnError(
                f"You have changed {listed(conflicts)} since, and this {direction} would overwrite "
                f"that. Nothing was changed. To go ahead, use %agent_{direction} --force."
            )
        self.swap(checkpoint, direction)
        target.append(source.pop())
        self.move_conversation(checkpoint, direction)
        if replaced and direction == "undo":
            replaced.put_back()
        self.on_reversal(checkpoint, direction)
        stays = [name for part in checkpoint.parts.values() for name in part.unrestorable]
        if direction == "undo":
            calls = {
                call
                for step in checkpoint.steps
                for call in outside_effects(step.source, self._namespace)
            }
            stays += [f"whatever {call} did" for call in sorted(calls)] + checkpoint.irreversible
        names = tuple(checkpoint.all_names)
        return Reversal(direction, checkpoint.prompt, names, tuple(conflicts), tuple(stays))

    def swap(
        self, checkpoint: Checkpoint, direction: Direction, spare: Collection[str] = ()
    ) -> None:
        """Swap a checkpoint's state in, but leave the names in `spare` bound as they are."""
        bound = {name: self._namespace[name] for name in spare if name in self._namespace}
        checkpoint.swap()
        self.swaps += 1
        for name in spare:
            self._namespace.pop(name, None)
        self._namespace.update(bound)
        positions = {step.position for step in checkpoint.steps}
        self.void = self.void | positions if direction == "undo" else self.void - positions

    def move_conversation(self, checkpoint: Checkpoint, direction: Direction) -> None:
        conversation = self._conversation()
        if checkpoint.span and checkpoint.span[0] == conversation.id:
            conversation.rewind(checkpoint.span[1] if direction == "undo" else checkpoint.span[2])

    def trim(self, limit: int) -> int:
        """Drop the oldest checkpoints until the rest fit in `limit` bytes, and count them."""
        everything = (run for c in (*self.done, *self.undone) for run in (*c.earlier_runs, c))
        holding = [checkpoint for checkpoint in dict.fromkeys(everything) if _variables(checkpoint)]
        held = [cast("VariableCheckpoint", _variables(checkpoint)) for checkpoint in holding]
        if sum(variables.size for variables in held) <= limit:
            return 0
        from seshat_jupyter.data.snapshots import retained_bytes

        dropped = 0
        while dropped < len(held) and retained_bytes(held[dropped:], self._namespace) > limit:
            holding[dropped].parts.clear()
            holding[dropped].expired = True
            dropped += 1
        return dropped


def _variables(checkpoint: Checkpoint) -> "VariableCheckpoint | None":
    variables = cast("VariableCheckpoint | None", checkpoint.parts.get("variables"))
    return variables if variables and variables.size else None
