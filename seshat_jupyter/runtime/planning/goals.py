"""Keeps one turn going while the conversation has an active goal, and counts what that costs."""

from seshat_jupyter.core.results import StopReason
from seshat_jupyter.runtime.loop.extension import ANSWERED, Ending, Extension
from seshat_jupyter.runtime.planning.agenda import Agenda, Goal, GoalStatus
from seshat_jupyter.runtime.planning.boards import goal_state, publish, refresh
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import ToolSurface

MAX_IDLE_REPLIES = 3

_GO_ON = (
    "Your goal is still active ({state}):\n{objective}\n"
    "Go on working towards it. Once you have checked that it is met, call update_goal with status "
    "complete. If you cannot get further without the user, call it with status blocked."
)
_NEWER = "Part of this conversation's plan, tasks or goal could not be read, and is left out."


def current_turn(conversation: Conversation) -> int | None:
    return next((entry.id for entry in conversation.path() if entry.kind == "prompt"), None)


def start_counting(goal: Goal, conversation: Conversation) -> None:
    """Count to the end of the turn. If pausing stopped the count, work could go on for free."""
    if goal.counted_from is None:
        goal.counted_from = conversation.usage.total_tokens
    goal.turn = current_turn(conversation)


def stop_counting(goal: Goal, conversation: Conversation) -> None:
    goal.used, goal.counted_from = goal.spent(conversation), None


def tokens_left(conversation: Conversation) -> int | None:
    """Return what is left of the budget that the running turn counts towards, if there is one."""
    goal = Agenda(conversation).goal
    if goal is None or goal.token_budget is None or goal.counted_from is None:
        return None
    return goal.token_budget - goal.spent(conversation)


class GoalLoop(Extension):
    def __init__(self, turn: TurnState) -> None:
        super().__init__(turn)
        self._session = turn.session
        self._conversation = turn.session.conversation
        self._idle = 0
        self._calls_seen = 0
        self._had_last_word = False
        self._verdict: GoalStatus | None = None
        refresh(self._session)
        agenda = Agenda(self._conversation)
        if agenda.unreadable:
            turn.warn_once(_NEWER)

    def begin(self, surface: ToolSurface) -> None:
        """Load the tools that unfinished work will need, so that the model need not search."""
        agenda = Agenda(self._conversation)
        wanted = ["update_goal"] if agenda.goal and agenda.goal.status != "complete" else []
        wanted += ["update_plan_progress"] * any(not step.finished for step in agenda.steps)
        self._session.sent_tools.reveal([tool for tool in surface.deferred if tool.name in wanted])

    def before_request(self) -> Ending | None:
        agenda = Agenda(self._conversation)
        if not (goal := agenda.goal):
            return None
        if goal.status == "active":
            start_counting(goal, self._conversation)
        publish(self._session, agenda)
        spent, budget = goal.spent(self._conversation), goal.token_budget
        if (
            budget is None
            or goal.counted_from is None
            or spent + self._conversation.tokens < budget
        ):
            return None
        if goal.status != "active" and not self._had_last_word:
            self._had_last_word = True  # Work that has just ended still gets its answer.
            return None
        self._verdict = "budget_limited"
        return Ending(
            "max_budget",
            f"The next request could pass the goal's budget of {budget:,} tokens, with {spent:,} "
            "used. To go on, set it again: %agent_call create_goal(objective=…, token_budget=…)",
        )

    def after_answer(self, ending: Ending) -> Ending | None:
        """Send the model back to work if its goal is active, or else say how the turn ends."""
        agenda = Agenda(self._conversation)
        goal, turn = agenda.goal, self.turn
        if ending != ANSWERED or not goal or goal.status != "active" or turn.settings.plan_mode:
            return ending
        calls, self._calls_seen = turn.records[self._calls_seen :], len(turn.records)
        tools = (self._session.tools.find(c.call.name) for c in calls if c.status == "done")
        worked = any(tool and tool.family not in ("planning", "control") for tool in tools)
        self._idle = 0 if worked else self._idle + 1
        if self._idle >= MAX_IDLE_REPLIES:
            self._verdict = "blocked"
            return Ending(
                "repeated_failure",
                f"The model answered {MAX_IDLE_REPLIES} times without working on its goal, so the "
                "goal is marked as blocked.",
            )
        note = _GO_ON.format(state=goal_state(goal, agenda), objective=goal.objective)
        self._conversation.add_note(self._session.privacy.redact(note))
        return None

    def end(self, ending: Ending) -> None:
        agenda = Agenda(self._conversation)
        if goal := agenda.goal:
            stop_counting(goal, self._conversation)
            by_reason: dict[StopReason, GoalStatus] = {
                "interrupted": "paused",
                "halted": "paused",
                "max_budget": "usage_limited",
            }
            if goal.status == "active":
                goal.status = self._verdict or by_reason.get(ending.reason, "active")
        publish(self._session, agenda)
