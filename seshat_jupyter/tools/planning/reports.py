"""The agenda in words for the model, with and without what may be the person's data."""

import json
from collections.abc import Callable

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.planning.agenda import Agenda, Item
from seshat_jupyter.runtime.planning.boards import goal_state

_WITHHELD = "(its text is withheld from you)"


def both_ways(describe: Callable[[bool], str]) -> ToolResult:
    """`describe` is told whether schema privacy applies."""
    return ToolResult(describe(False), without_values=describe(True))


def within(name: str, text: str, limit: int) -> str:
    if len(text) > limit:
        raise PlainError(f"{name} has {len(text):,} characters, and the limit is {limit:,}.")
    return text.strip()


def line(item: Item, agenda: Agenda, private: bool) -> str:
    name = f"Step {item.step} (task {item.id})" if item.step else f"Task {item.id}"
    state: str = "undone" if item.undone else item.status
    if waiting := agenda.waits_for(item):
        state += f", blocked by {', '.join(waiting)}"
    if private and item.by_host:
        return f"{name} [{state}] {_WITHHELD}"
    extras = [f"owner: {item.owner}" if item.owner else "", shorten(item.note, 200)]
    return " — ".join(filter(None, [f"{name} [{state}] {item.subject}", *extras]))


def details(item: Item, agenda: Agenda, private: bool) -> str:
    lines = [line(item, agenda, private)]
    if blocks := [other.id for other in agenda.items.values() if item.id in other.blocked_by]:
        lines.append(f"Blocks: {', '.join(blocks)}")
    if not (private and item.by_host):
        lines += [item.description] * (item.description not in ("", item.subject))
        lines += [f"Metadata: {json.dumps(item.metadata, ensure_ascii=False)}"] * bool(
            item.metadata
        )
    return "\n".join(lines)


def plan_status(agenda: Agenda, private: bool) -> str:
    lines, plan, draft, steps = [], agenda.plan, agenda.draft, agenda.steps
    if plan:
        done = sum(step.finished for step in steps)
        lines.append(
            f"Plan {plan.id} ({plan.slug}) is approved: {done} of {len(steps)} steps done."
        )
        lines += [line(step, agenda, private) for step in steps]
    if draft:
        lines.append(f"Plan {draft.id} ({draft.slug}), revision {draft.revision}, is not approved.")
    return "\n".join(lines) or "There is no plan."


def goal_status(agenda: Agenda) -> str:
    if not (goal := agenda.goal):
        return "There is no goal."
    left = ""
    if goal.token_budget is not None:
        left = f", {max(0, goal.token_budget - goal.spent(agenda.conversation)):,} left"
    return f"Goal ({goal_state(goal, agenda)}{left}): {goal.objective}"


def unfinished(agenda: Agenda, private: bool) -> str:
    """What the model must know at the start of a turn, and after compaction."""
    goal = agenda.goal
    lines = (
        [f"Goal ({goal.status}): {goal.objective}"] if goal and goal.status != "complete" else []
    )
    if any(not step.finished for step in agenda.steps):
        lines.append(plan_status(agenda, private))
    tasks = [item for item in agenda.items.values() if not (item.step or item.finished)]
    lines += [line(task, agenda, private) for task in tasks[:20]]
    return "\n".join(lines + [f"task_list has {len(tasks) - 20} more."] * (len(tasks) > 20))
