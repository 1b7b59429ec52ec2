"""Takes steps back inside their own turn: a scratch step, or those that a new one replaces."""

from typing import TYPE_CHECKING, cast

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import listed
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.store.checkpoints import Step, conflicts_in, left_done, swap_all

if TYPE_CHECKING:
    from seshat_jupyter.data.snapshots import VariableCheckpoint
    from seshat_jupyter.store.workspace.versions import FileCheckpoint


def roll_back_scratch(turn: TurnState, step: Step, variables: "VariableCheckpoint") -> bool:
    """If not all that it did can be taken back, it stays a step like any other."""
    checkpoint, files = turn.checkpoint, _files(turn)
    if step.lasting or step.lost or any(part.stands_on([step]) for part in files):
        if "variables" in checkpoint.parts:
            checkpoint.fold(leave=1)
        checkpoint.parts["variables"] = variables
        return False
    variables.swap()
    _drop(turn, [step])
    return True


def take_back_steps(turn: TurnState) -> int:
    """Count the steps that were taken back. What other tools did stays."""
    checkpoint = turn.checkpoint
    steps = [step for step in checkpoint.steps if step.stands]
    holders = [parts for parts in checkpoint.standing_parts if "variables" in parts]
    variables = [parts["variables"] for parts in reversed(holders)]
    in_the_way = [*left_done(steps, ()), *(name for step in steps for name in step.lost)]
    in_the_way += [name for part in _files(turn) for name in part.stands_on(steps)]
    if in_the_way := in_the_way or conflicts_in(variables):
        raise ToolError(
            f"Nothing ran, because replace cannot take back {listed(in_the_way, 4)}. "
            "Go on from the present state, without replace."
        )
    swap_all(variables)
    for parts in holders:
        del parts["variables"]
    _drop(turn, steps)
    return len(steps)


def _drop(turn: TurnState, steps: list[Step]) -> None:
    for part in reversed(_files(turn)):
        part.take_back(steps)
    for step in steps:
        step.dropped = True
        turn.session.timeline.void.add(step.position)


def _files(turn: TurnState) -> "list[FileCheckpoint]":
    holders = turn.checkpoint.standing_parts
    return [cast("FileCheckpoint", parts["files"]) for parts in holders if "files" in parts]
