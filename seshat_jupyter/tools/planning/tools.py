"""The planning tools. Their machinery is imported when one is first called."""

from typing import Any, Literal

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.tool import Arguments, tool
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.planning import uses_agenda
from seshat_jupyter.runtime.tool_context import ToolContext, TurnContext

# A subagent answers to its parent: it has no person to plan with, and no turns to extend.
_MAIN_AGENT: tuple[Literal["mono_run"]] = ("mono_run",)

_Kind = Literal["todo", "background"]


@tool(family="planning", read_only=True, surfaces=_MAIN_AGENT)
async def enter_plan_mode(context: ToolContext) -> ToolResult:
    """Enter plan mode, to explore and design an approach for the user to approve first."""
    from seshat_jupyter.runtime.planning.plan_mode import switch

    if context.settings.plan_mode:
        raise PlainError("Plan mode is already on. Leave it with exit_plan_mode.")
    switch(turn_of(context), on=True)
    return plain("Plan mode is on. Nothing may run or change until the user approves a plan.")


@tool(family="planning", level="safe", surfaces=_MAIN_AGENT)
async def submit_plan(
    context: ToolContext, slug: str, content: str, plan_id: str | None = None
) -> ToolResult:
    """Save a draft of a plan, or a revision of one. exit_plan_mode then asks the user.

    Args:
        slug: A short name.
        content: Markdown, with a numbered list of steps.
        plan_id: The plan to revise.
    """
    from seshat_jupyter.tools.planning.plans import submit

    return submit(context, slug, content, plan_id)


def _plan_preview(arguments: Arguments) -> Preview:
    return Preview(arguments.get("plan") or "", "markdown", "plan")


async def _prepare_plan(context: ToolContext, arguments: Arguments) -> Prepared:
    from seshat_jupyter.tools.planning.plans import proposal

    # The person edits the argument, so the saved draft has to become it.
    arguments["plan"] = proposal(context, arguments.get("plan"))
    return Prepared(_plan_preview(arguments), arguments["plan"])


@tool(
    family="planning",
    level="dangerous",
    surfaces=_MAIN_AGENT,
    undoable=True,
    timeout=None,
    preview=_plan_preview,
    prepare=_prepare_plan,
)
async def exit_plan_mode(context: ToolContext, plan: str | None = None) -> ToolResult:
    """Ask the user to approve the plan, and leave plan mode to carry it out.

    Args:
        plan: Markdown, with a numbered list of steps. By default, the submitted plan.
    """
    from seshat_jupyter.tools.planning.plans import approve

    return await approve(context, context.prepared)


@tool(family="planning", level="safe", surfaces=_MAIN_AGENT, timeout=None)
async def update_plan_progress(
    context: ToolContext,
    step: int,
    status: Literal["started", "completed", "failed", "skipped"],
    note: str = "",
) -> ToolResult:
    """Mark a step of the approved plan as started, completed, failed or skipped.

    Args:
        step: Its number, from 1.
    """
    from seshat_jupyter.tools.planning.plans import advance

    return await advance(context, step, "in_progress" if status == "started" else status, note)


@tool(family="planning", read_only=True)
async def get_plan_status(context: ToolContext) -> ToolResult:
    """Show how far along the current plan is: which steps are done, and which remain."""
    from seshat_jupyter.runtime.planning.agenda import Agenda
    from seshat_jupyter.tools.planning.reports import both_ways, plan_status

    agenda = Agenda(turn_of(context).session.conversation)
    text = f"\n\n{plan.text}" if (plan := agenda.draft or agenda.plan) else ""
    return both_ways(lambda private: plan_status(agenda, private) + text)


@tool(family="planning", surfaces=_MAIN_AGENT, undoable=True, timeout=None)
async def undo_plan(
    context: ToolContext, plan_id: str | None = None, step: int | None = None
) -> ToolResult:
    """Undo the last step of the plan: roll back its variables, files and cells.

    Args:
        step: Refuse unless this is that step's number.
    """
    from seshat_jupyter.tools.planning.progress import reverse

    return await reverse(context, "undo", plan_id, step)


@tool(family="planning", surfaces=_MAIN_AGENT, undoable=True, timeout=None)
async def redo_plan(
    context: ToolContext, plan_id: str | None = None, step: int | None = None
) -> ToolResult:
    """Redo the step of the plan that was last undone, without running its code again.

    Args:
        step: Refuse unless this is that step's number.
    """
    from seshat_jupyter.tools.planning.progress import reverse

    return await reverse(context, "redo", plan_id, step)


@tool(family="planning", level="safe")
async def task_create(
    context: ToolContext,
    subject: str,
    description: str,
    active_form: str = "",
    metadata: dict[str, Any] | None = None,
) -> ToolResult:
    """Create a task to track a piece of work.

    Args:
        active_form: Shown while it is in progress, such as "Cleaning dates".
    """
    from seshat_jupyter.tools.planning.tasks import create

    return create(
        context, metadata, subject=subject, description=description, active_form=active_form
    )


@tool(family="planning", read_only=True, timeout=None)
async def task_get(
    context: ToolContext, task_id: str | int, task_type: _Kind | None = None
) -> ToolResult:
    """Get one task's details, status and dependencies, or a background job's."""
    from seshat_jupyter.tools.planning.tasks import get

    return await get(context, task_id, task_type)


@tool(family="planning", read_only=True)
async def task_list(
    context: ToolContext,
    status: Literal["running", "completed", "all"] = "all",
    list_type: Literal["todo", "background", "all"] = "all",
) -> ToolResult:
    """List the tasks, plan steps and background jobs, open or finished, with their status.

    Args:
        status: running is all that is still open, and completed all that has ended.
    """
    from seshat_jupyter.tools.planning.tasks import listing

    return listing(context, status, list_type)


@tool(family="planning", level="safe", timeout=None)
async def task_update(
    context: ToolContext,
    task_id: str | int,
    subject: str | None = None,
    description: str | None = None,
    active_form: str | None = None,
    status: Literal["pending", "in_progress", "completed", "deleted"] | None = None,
    owner: str | None = None,
    add_blocks: list[str | int] | None = None,
    add_blocked_by: list[str | int] | None = None,
    metadata: dict[str, Any] | None = None,
) -> ToolResult:
    """Change a task's status, owner, text or dependencies, or delete it.

    Args:
        add_blocks: Tasks that must wait for this one.
        metadata: Merged in. A null removes its key.
    """
    from seshat_jupyter.tools.planning.tasks import update

    return await update(
        context,
        task_id,
        status,
        add_blocks or (),
        add_blocked_by or (),
        metadata,
        subject=subject,
        description=description,
        active_form=active_form,
        owner=owner,
    )


@tool(family="planning", level="safe", timeout=None)
async def task_stop(
    context: ToolContext, task_id: str | int, task_type: _Kind | None = None
) -> ToolResult:
    """Stop a task that is not finished, or a background job."""
    from seshat_jupyter.tools.planning.tasks import stop

    return await stop(context, task_id, task_type)


@tool(family="planning", level="safe", timeout=None)
async def todo(
    context: ToolContext,
    action: Literal["add", "remove", "complete", "list"],
    text: str | None = None,
    task_id: str | int | None = None,
) -> ToolResult:
    """Keep a simple to-do checklist: add, remove, tick off or list its items, which are tasks."""
    from seshat_jupyter.tools.planning.tasks import checklist

    return await checklist(context, action, text, task_id)


@tool(family="planning", level="safe", surfaces=_MAIN_AGENT)
async def create_goal(
    context: ToolContext, objective: str, token_budget: int | None = None
) -> ToolResult:
    """Set a goal to keep working towards until it is met, blocked or out of budget.

    Only when the user asks for that.

    Args:
        token_budget: The most tokens to spend, input included, if the user names a number.
    """
    from seshat_jupyter.tools.planning.goals import create

    return create(context, objective, token_budget)


@tool(family="planning", read_only=True, surfaces=_MAIN_AGENT)
async def get_goal(context: ToolContext) -> ToolResult:
    """Show the current goal, its status and how much of its token budget is left."""
    from seshat_jupyter.runtime.planning.agenda import Agenda
    from seshat_jupyter.tools.planning.reports import goal_status

    return plain(goal_status(Agenda(turn_of(context).session.conversation)))


@tool(family="planning", level="safe", surfaces=_MAIN_AGENT)
async def update_goal(
    context: ToolContext,
    objective: str | None = None,
    status: Literal["active", "paused", "blocked", "complete", "cleared"] | None = None,
) -> ToolResult:
    """Change the goal's objective, or mark it active, paused, blocked or complete.

    Args:
        status: cleared is for the user alone.
    """
    from seshat_jupyter.tools.planning.goals import update

    return update(context, objective, status)


def lasting_context(context: TurnContext) -> dict[str, str]:
    turn = turn_of(context)
    texts, session = {"plan_mode": "", "agenda": ""}, turn.session
    if turn.settings.plan_mode:
        from seshat_jupyter.runtime.planning.plan_mode import instructions

        texts["plan_mode"] = instructions(turn)
    # A small model copies such a list out as its answer.
    if uses_agenda(session) and not (turn.model and turn.model.small):
        from seshat_jupyter.runtime.planning.agenda import Agenda
        from seshat_jupyter.tools.planning.reports import unfinished

        texts["agenda"] = unfinished(Agenda(session.conversation), session.privacy.schema_only)
    return texts
