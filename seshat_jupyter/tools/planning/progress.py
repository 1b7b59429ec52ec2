"""Moves a task or step on, and takes a step back.

A step owns what happens from its start until the next step starts. One that is only ever marked as
finished owns what has happened since the last mark.
"""

import os
from dataclasses import replace

from seshat_jupyter.core.errors import PlainError, TurnError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import count
from seshat_jupyter.policy import gate
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.planning.agenda import Agenda, Item, TaskStatus
from seshat_jupyter.runtime.planning.boards import publish, segments_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.runtime.undo.timeline import Direction, Reversal
from seshat_jupyter.store.checkpoints import Checkpoint, Segment
from seshat_jupyter.store.trust import hook_scripts


def _checkpoint(context: ToolContext) -> Checkpoint:
    running = turn_of(context).session.running
    return running.checkpoint if running else turn_of(context).session.timeline.outside


async def set_status(context: ToolContext, agenda: Agenda, item: Item, status: TaskStatus) -> None:
    working = status in ("in_progress", "completed", "failed")
    if status in ("in_progress", "completed") and (waiting := agenda.waits_for(item)):
        raise PlainError(f"Task {item.id} is blocked by {', '.join(waiting)}. Finish that first.")
    if item.step and working and context.settings.plan_mode:
        raise PlainError("No step can be worked on in plan mode. Call exit_plan_mode first.")
    if item.undone and not working:
        item.label, item.undone = None, False
    if item.step and working and (item.status != status or item.undone):
        # On that thread, cells from earlier calls have landed in the notebook by now.
        await context.on_main_thread(lambda: _mark(context, agenda, item, status))
    item.status = status
    if status != "in_progress" and turn_of(context).session.timeline.outside.label == item.label:
        turn_of(context).session.timeline.outside.label = None


def _mark(context: ToolContext, agenda: Agenda, step: Item, status: TaskStatus) -> None:
    checkpoint = _checkpoint(context)
    # As in an editor, new work ends the chance to redo.
    for undone in (other for other in agenda.steps if other.undone):
        undone.status, undone.label, undone.undone, undone.note = "pending", None, False, ""
    latest = agenda.last_worked_on
    if status == "in_progress":
        if latest and latest.status == "in_progress":  # It may have started in an earlier turn.
            checkpoint.label = latest.label
        checkpoint.fold()
    elif step.status == "in_progress" and step is not latest:
        return  # A later step was started before this one was ticked off.
    step.label = step.label or os.urandom(4).hex()
    step.order = 1 + max(other.order for other in agenda.steps)
    checkpoint.label = step.label
    checkpoint.fold()


def close_plan(context: ToolContext) -> None:
    """What happens from here on belongs to no step of the earlier plan."""
    if (checkpoint := _checkpoint(context)).label:
        checkpoint.fold()
    checkpoint.label = turn_of(context).session.timeline.outside.label = None


async def reverse(
    context: ToolContext, direction: Direction, plan_id: str | None, number: int | None
) -> ToolResult:
    session = turn_of(context).session
    agenda = Agenda(session.conversation)
    if not agenda.plan:
        raise PlainError(f"There is no approved plan. %agent_{direction} works on a whole turn.")
    if plan_id and plan_id != agenda.plan.id:
        raise PlainError(f"Only the current plan, {agenda.plan.id}, can be changed.")
    step = agenda.last_worked_on if direction == "undo" else agenda.last_undone
    if step is None or step.label is None:
        raise PlainError(f"The plan has no step to {direction}.")
    if number not in (None, step.step):
        raise PlainError(
            f"Steps go one at a time, and the next to {direction} is step {step.step}."
        )
    name, label = f"step {step.step}", step.label

    def swap() -> Reversal:
        checkpoint = _checkpoint(context)
        checkpoint.fold()
        if not (segments := segments_of(session, step)):
            raise PlainError(
                f"Cannot {direction} {name}: its checkpoint is gone, because the kernel has "
                "restarted or its cell was run again."
            )
        _check_files(context, segments)
        running = checkpoint if session.running else None
        try:
            done = session.timeline.reverse_step(name, segments, direction, running)
        except TurnError as error:
            private = f"Cannot {direction} {name}. The user was told why. Nothing was changed."
            raise PlainError(str(error), private) from None
        # Code that follows may build on the step that now comes last, and must go with it.
        standing = [s.label for s in checkpoint.segments if s.label and not s.undone]
        checkpoint.label = standing[-1] if running and standing else None
        if session.timeline.outside.label == label:
            session.timeline.outside.label = None
        return done

    done = await context.on_main_thread(swap)
    step.undone = direction == "undo"
    publish(session, agenda)
    said = f"{direction.capitalize()} of {name}: {count(len(done.restored), 'change')} restored."
    if context.direct:
        session.inbox.post(f"The user did this. {said}", f"The user did this. {said}")
    return ToolResult(str(replace(done, prompt=f"{name}, {step.subject}")), without_values=said)


def _check_files(context: ToolContext, segments: list[Segment]) -> None:
    """Putting a file back is a write, which the call's arguments could not name to the gate."""
    settings, workspace = context.settings, context.workspace
    names = (n for s in segments if "files" in s.parts for n in s.parts["files"].names)
    places = tuple(Place.of(name, workspace, True) for name in names)
    intent = replace(context.intent, places=places)
    if verdict := gate.refusal(intent, settings):
        raise PlainError(f"Denied: {verdict.reason}. Nothing was changed.")
    if context.direct or settings.permission_mode == "bypass":
        return
    hooks = (*settings.pre_tool_hooks, *settings.post_tool_hooks)
    scripts = set(hook_scripts(context.project, hooks))
    asked = intent.first_match(rule for rule in settings.ask if rule.pattern)
    if asked or any(place.protection(workspace, scripts) for place in places):
        raise PlainError(
            "That step wrote a file that always needs approval. Leave this to the user."
        )
