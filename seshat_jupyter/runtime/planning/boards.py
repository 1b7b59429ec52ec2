"""Keeps what the person sees of the agenda in step with the log and the checkpoints."""

from collections.abc import Iterator

from seshat_jupyter.core.boards import Board, Row, RowAction, RowStatus
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.planning.agenda import Agenda, Goal, Item
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Segment

_ROW_STATUS: dict[str, RowStatus] = {
    "pending": "pending",
    "in_progress": "running",
    "completed": "done",
    "failed": "failed",
    "skipped": "stopped",
    "stopped": "stopped",
    "active": "running",
    "paused": "stopped",
    "blocked": "waiting",
    "complete": "done",
    "budget_limited": "stopped",
    "usage_limited": "stopped",
}
_GOAL_WORDS = {"budget_limited": "out of budget", "usage_limited": "stopped by a spending cap"}


def segments_of(session: SessionState, step: Item) -> list[Segment]:
    running = session.running.checkpoint if session.running else None
    return session.timeline.segments(step.label, running) if step.label else []


def refresh(session: SessionState) -> None:
    """Show the agenda as it is now, after the conversation has moved or been replaced."""
    agenda = Agenda(session.conversation)
    # A step's button works between turns, so undoing a turn may rewind the note of it.
    for step in agenda.steps:
        if segments := segments_of(session, step):
            step.undone = segments[-1].undone
    publish(session, agenda)


def publish(session: SessionState, agenda: Agenda) -> None:
    """Save the agenda, and show whatever has changed."""
    agenda.save()
    session.timeline.on_move = lambda: refresh(session)
    for board in (_plan(session, agenda), _tasks(agenda), _goal(agenda)):
        shown = session.boards.get(board.name)
        if board != shown and (board.rows or (shown and shown.rows)):
            session.post_board(board)


def goal_state(goal: Goal, agenda: Agenda) -> str:
    budget = f" of {goal.token_budget:,}" if goal.token_budget is not None else ""
    spent = goal.spent(agenda.conversation)
    return f"{_GOAL_WORDS.get(goal.status, goal.status)}, {spent:,}{budget} tokens used"


def _row(item: Item, agenda: Agenda, actions: tuple[RowAction, ...] = ()) -> Row:
    text = item.active_form if item.status == "in_progress" and item.active_form else item.subject
    text = f"{item.step}. {text}" if item.step else text
    if item.undone:
        return Row(text, "pending", "undone", actions=actions)
    waiting = agenda.waits_for(item) if item.status == "pending" else []
    details = [
        "skipped" if item.status == "skipped" else "",
        f"after {', '.join(shorten(agenda.items[id].subject, 40) for id in waiting)}"
        * bool(waiting),
        item.owner,
        shorten(item.note, 200),
    ]
    status = "waiting" if waiting else _ROW_STATUS[item.status]
    return Row(text, status, " · ".join(filter(None, details)), actions=actions)


def _plan(session: SessionState, agenda: Agenda) -> Board:
    if not (plan := agenda.plan):
        return Board("plan", "", ())
    buttons = (
        ("Undo", "undo_plan", agenda.last_worked_on),
        ("Redo", "redo_plan", agenda.last_undone),
    )

    def actions(step: Item) -> Iterator[RowAction]:
        for label, tool, target in buttons:
            if step is target and segments_of(session, step):
                yield RowAction(label, tool, {"plan_id": plan.id, "step": step.step}, True)

    steps = agenda.steps
    title = f"Plan: {sum(step.finished for step in steps)} of {len(steps)} done"
    return Board("plan", title, tuple(_row(step, agenda, tuple(actions(step))) for step in steps))


def _tasks(agenda: Agenda) -> Board:
    tasks = [item for item in agenda.items.values() if not item.step]
    title = f"Tasks: {sum(task.finished for task in tasks)} of {len(tasks)} done"
    return Board("tasks", title, tuple(_row(task, agenda) for task in tasks))


def _goal(agenda: Agenda) -> Board:
    if not (goal := agenda.goal):
        return Board("goal", "", ())
    offered = {"Pause": "paused"} if goal.status == "active" else {"Resume": "active"}
    if goal.status in ("complete", "budget_limited"):
        offered = {}
    actions = tuple(
        RowAction(label, "update_goal", {"status": status})
        for label, status in (offered | {"Clear": "cleared"}).items()
    )
    text, state = shorten(goal.objective, 200), goal_state(goal, agenda)
    return Board("goal", "Goal", (Row(text, _ROW_STATUS[goal.status], state, actions=actions),))
