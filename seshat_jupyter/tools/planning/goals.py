"""Setting and changing the goal. Only the person can give it more tokens."""

from typing import Literal

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.planning.agenda import Agenda, Goal
from seshat_jupyter.runtime.planning.boards import publish
from seshat_jupyter.runtime.planning.goals import current_turn, start_counting
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.planning.plans import reveal
from seshat_jupyter.tools.planning.reports import goal_status, within

MAX_OBJECTIVE = 4_000

_SPENT = (
    "The goal's budget is spent. Only the user can clear the goal, or set it again with "
    "%agent_call create_goal(objective=…, token_budget=…)."
)


def _objective(text: str) -> str:
    if not (text := within("objective", text, MAX_OBJECTIVE)):
        raise PlainError("The objective is empty. Say what must be true when the work is done.")
    return text


def _saved(context: ToolContext, agenda: Agenda, more: str = "") -> ToolResult:
    if (goal := agenda.goal) and goal.status == "active" and turn_of(context).session.running:
        start_counting(goal, agenda.conversation)
        reveal(context, "update_goal")
    publish(turn_of(context).session, agenda)
    return plain(f"{goal_status(agenda)}{more}")


def create(context: ToolContext, objective: str, token_budget: int | None) -> ToolResult:
    if token_budget is not None and token_budget < 1:
        raise PlainError("token_budget must be at least 1. Leave it out for no budget.")
    agenda, more = Agenda(turn_of(context).session.conversation), ""
    old, goal = agenda.goal, Goal(_objective(objective), token_budget)
    if old and not context.direct:
        if old.status == "budget_limited":
            raise PlainError(_SPENT)
        if old.status != "complete":
            raise PlainError(f"There is a goal already, which is {old.status}. Use update_goal.")
        if old.token_budget is not None and old.turn == current_turn(agenda.conversation):
            goal.used, goal.counted_from = old.used, old.counted_from
            asked = old.spent(agenda.conversation) + (token_budget or old.token_budget)
            goal.token_budget = min(asked, old.token_budget)
            more = "\nIt shares the budget of the goal before it."
    agenda.goal = goal
    return _saved(context, agenda, more)


def update(
    context: ToolContext,
    objective: str | None,
    status: Literal["active", "paused", "blocked", "complete", "cleared"] | None,
) -> ToolResult:
    agenda, by_person = Agenda(turn_of(context).session.conversation), context.direct
    if not (goal := agenda.goal):
        raise PlainError("There is no goal. Set one with create_goal.")
    if objective is None and status is None:
        raise PlainError("Give an objective, a status, or both.")
    if status == "cleared":
        if not by_person:
            raise PlainError("Only the user can clear a goal. Mark it complete, paused or blocked.")
        agenda.goal = None
        return _saved(context, agenda)
    if goal.status == "budget_limited" and (not by_person or status == "active"):
        raise PlainError(_SPENT)
    if objective is not None:
        goal.objective = _objective(objective)
    goal.status = status or goal.status
    if not by_person:
        goal.turn = current_turn(agenda.conversation)
    return _saved(context, agenda)
