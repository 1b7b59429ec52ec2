"""Tasks and to-dos, which are views of the store that also holds a plan's steps."""

import json
from collections.abc import Iterable
from typing import Any, Literal

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.planning.agenda import Agenda, Item, TaskStatus
from seshat_jupyter.runtime.planning.boards import publish
from seshat_jupyter.runtime.state.jobs import Jobs
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.planning.progress import set_status
from seshat_jupyter.tools.planning.reports import both_ways, details, line, within

MAX_TASKS = 200
_LIMITS = {"subject": 200, "description": 4_000, "active_form": 200, "owner": 100}
_MAX_METADATA = 4_000


def _find(agenda: Agenda, id: str | int) -> Item:
    if item := agenda.items.get(str(id).strip().removeprefix("#")):
        return item
    known = f"The tasks are {listed(agenda.items, 20)}." if agenda.items else "There are none yet."
    raise PlainError(f"There is no task {shorten(str(id), 40)!r}. {known}")


def _write(
    context: ToolContext, item: Item, metadata: dict[str, Any] | None, **texts: str | None
) -> None:
    given = {n: within(n, text, _LIMITS[n]) for n, text in texts.items() if text is not None}
    for name, text in given.items():
        setattr(item, name, text if name == "description" else " ".join(text.split()))
    if not item.subject:
        raise PlainError("A task needs some text.")
    merged = {k: v for k, v in (item.metadata | (metadata or {})).items() if v is not None}
    try:
        item.metadata = json.loads(within("metadata", json.dumps(merged), _MAX_METADATA))
    except (TypeError, ValueError):
        raise PlainError("metadata can hold only what JSON can.") from None
    item.by_host = item.by_host or (context.direct and bool(given or metadata))


def _saved(context: ToolContext, agenda: Agenda, item: Item) -> ToolResult:
    publish(turn_of(context).session, agenda)
    return both_ways(lambda private: line(item, agenda, private))


def create(context: ToolContext, metadata: dict[str, Any] | None, **texts: str) -> ToolResult:
    agenda = Agenda(turn_of(context).session.conversation)
    if len(agenda.items) >= MAX_TASKS:
        raise PlainError(f"There are {MAX_TASKS} tasks, which is the limit. Delete finished ones.")
    _write(context, item := agenda.add(""), metadata, **texts)
    return _saved(context, agenda, item)


def _block(agenda: Agenda, first: Item, then: Item) -> None:
    before, seen = [first.id], set()
    while before:
        if (id := before.pop()) == then.id:
            raise PlainError(f"Task {then.id} cannot wait for task {first.id}: that makes a cycle.")
        if id not in seen and id in agenda.items:
            seen.add(id)
            before += agenda.items[id].blocked_by
    then.blocked_by = list(dict.fromkeys([*then.blocked_by, first.id]))


async def update(
    context: ToolContext,
    id: str | int,
    status: TaskStatus | Literal["deleted"] | None,
    blocks: Iterable[str | int] = (),
    blocked_by: Iterable[str | int] = (),
    metadata: dict[str, Any] | None = None,
    **texts: str | None,
) -> ToolResult:
    """Nothing is saved unless all of it is valid."""
    agenda = Agenda(turn_of(context).session.conversation)
    item = _find(agenda, id)
    reworded = texts.get("subject") is not None or texts.get("description") is not None
    if item.step and (status == "deleted" or reworded):
        raise PlainError(
            f"Task {item.id} is step {item.step} of the approved plan, so it cannot be reworded or "
            "deleted. Mark it as skipped with update_plan_progress, or propose a new plan."
        )
    if status == "deleted":
        agenda.remove(item)
        publish(turn_of(context).session, agenda)
        return plain(f"Deleted task {item.id}.")
    _write(context, item, metadata, **texts)
    for other in blocks:
        _block(agenda, item, _find(agenda, other))
    for other in blocked_by:
        _block(agenda, _find(agenda, other), item)
    if status:
        await set_status(context, agenda, item, status)
    return _saved(context, agenda, item)


def _is_job(context: ToolContext, id: str | int, kind: str | None) -> bool:
    found = kind is None and context.resource(Jobs).find(str(id))
    return kind == "background" or bool(found)


async def get(context: ToolContext, id: str | int, kind: str | None) -> ToolResult:
    if _is_job(context, id, kind):
        # Through the job's own tool, so that its rules and hooks bind.
        return await context.call("job_output", {"job_id": str(id)})
    agenda = Agenda(turn_of(context).session.conversation)
    item = _find(agenda, id)
    return both_ways(lambda private: details(item, agenda, private))


async def stop(context: ToolContext, id: str | int, kind: str | None) -> ToolResult:
    if _is_job(context, id, kind):
        return await context.call("job_kill", {"job_id": str(id)})
    if (item := _find(Agenda(turn_of(context).session.conversation), id)).finished:
        raise PlainError(f"Task {item.id} is already {item.status}.")
    return await update(context, id, "stopped")


def listing(context: ToolContext, status: str, kind: str) -> ToolResult:
    def wanted(is_open: bool) -> bool:
        return status == "all" or is_open == (status == "running")

    agenda = Agenda(turn_of(context).session.conversation)
    items = [
        item
        for item in agenda.items.values()
        if kind != "background" and wanted(item.undone or item.status in ("pending", "in_progress"))
    ]
    jobs = context.resource(Jobs) if kind != "todo" else ()

    def describe(private: bool) -> str:
        lines = [line(item, agenda, private) for item in items]
        lines += [
            f"{job.id} [{job.status}] {'' if private else shorten(job.description, 200)}".strip()
            for job in jobs
            if wanted(job.status == "running")
        ]
        return "\n".join(lines) or "No tasks."

    return both_ways(describe)


async def checklist(
    context: ToolContext, action: str, text: str | None, id: str | int | None
) -> ToolResult:
    if action == "list":
        return listing(context, "all", "todo")
    if action == "add":
        return create(context, None, subject=text or "")
    if id is None:
        items = Agenda(turn_of(context).session.conversation).items.values()
        named = [i.id for i in items if i.subject.casefold() == (text or "").strip().casefold()]
        if len(named) != 1:
            raise PlainError(f"To {action} an item, give its task_id. The action list shows them.")
        id = named[0]
    return await update(context, id, "completed" if action == "complete" else "deleted")
