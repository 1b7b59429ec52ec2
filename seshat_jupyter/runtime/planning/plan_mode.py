"""What a turn does about plan mode. The gate is what enforces it."""

import re
from dataclasses import replace
from functools import partial

from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.messages import Message, Text, ToolCall, new_call_id
from seshat_jupyter.core.model import Reply
from seshat_jupyter.core.settings import THIS_SESSION
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.runtime.calls.executor import run_calls
from seshat_jupyter.runtime.loop.extension import ANSWERED, Ending, Extension, FollowUp
from seshat_jupyter.runtime.planning.agenda import Agenda
from seshat_jupyter.runtime.prompt.lasting_context import lasting_blocks
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import ToolSurface

_SHOW_THE_PLAN = f"If that is your plan, put it to the user now by calling {EXIT_PLAN_MODE}."

STILL_PLANNING = "Plan mode stays on until you approve a plan, or run %agent_config plan_mode=off."
_LOOK_ONLY = "You are in plan mode: you can look, but nothing may run or change."
_PROPOSE = (
    f" Explore with the read-only tools. Then call {EXIT_PLAN_MODE} with a plan in Markdown: one "
    "numbered list of short steps, each of which the user may undo on its own. They approve, edit "
    "or reject it. Once it is approved you get run_python and the other tools, and carry it out."
)
# A small model writes a list far more reliably than it calls a tool with one.
_PROPOSE_IN_WORDS = " Write no code yet. Reply only with a plan: a numbered list of short steps."
_NUMBERED = r"(?m)^\s*\d+[.)]\s"


class PlanMode(Extension):
    _planning = False
    _asked_for_plan = False

    def begin(self, surface: ToolSurface) -> None:
        self._planning = self.turn.settings.plan_mode

    def before_request(self) -> None:
        """Take up the tools and instructions of the other mode, after a switch."""
        turn, session = self.turn, self.turn.session
        if self._planning == turn.settings.plan_mode:
            return
        self._planning = turn.settings.plan_mode
        surface = session.surface_for(turn.settings, turn.model)
        session.sent_tools.follow(surface, session.conversation)
        blocks = lasting_blocks(turn)
        if turn.model and turn.model.small and not self._planning:
            blocks.append(_order_to_work(session.conversation))
        if blocks:
            session.conversation.add("note", Message("user", tuple(blocks)))
        turn.give_cautions()

    def hold_back(self, answer: Reply, ending: Ending | None) -> FollowUp | None:
        """Keep the turn from ending on a plan that the person was never asked about."""
        turn, text = self.turn, answer.message.text
        planning = self._planning and turn.settings.plan_mode
        if ending != ANSWERED or self._asked_for_plan or not planning:
            return None
        called = {record.call.name for record in turn.records}
        planned = "submit_plan" in called or len(re.findall(_NUMBERED, text)) > 1
        if not planned or EXIT_PLAN_MODE in called or not can_leave(turn):
            return None
        self._asked_for_plan = True
        if turn.model and turn.model.small:
            return partial(self._propose, text)
        return self.note(_SHOW_THE_PLAN)

    async def _propose(self, plan: str) -> Ending | None:
        turn, add = self.turn, self.turn.session.conversation.add
        # The call stays out of the history, from which a small model would copy it into its code.
        call = ToolCall(new_call_id(), EXIT_PLAN_MODE, {"plan": plan})
        await run_calls(turn, [call], lambda made: add("call", None, **made.facts()))
        return ANSWERED if turn.settings.plan_mode and not turn.halted else None

    def end(self, ending: Ending) -> None:
        if self.turn.session.settings.plan_mode and not self.turn.parent:
            self.turn.emit(Notice(STILL_PLANNING))


def _order_to_work(conversation: Conversation) -> Text:
    """Set a small model going, on the plan as the person may have edited it."""
    steps = plan.text if (plan := Agenda(conversation).plan) else ""
    return Text(f"{steps}\nNow write the Python code for that, and print the result.".strip())


def instructions(turn: TurnState) -> str:
    if not turn.settings.plan_mode:
        return ""
    if not can_leave(turn):
        return f"{_LOOK_ONLY} Report what you find and what you would do."
    return _LOOK_ONLY + (_PROPOSE_IN_WORDS if turn.model and turn.model.small else _PROPOSE)


def can_leave(turn: TurnState) -> bool:
    surface = turn.session.surface_for(turn.settings, turn.model)
    return any(tool.name == EXIT_PLAN_MODE for tool in (*surface.tools, *surface.deferred))


def switch(turn: TurnState, on: bool) -> None:
    """Set plan mode for the session, in place of whatever this turn was started with."""
    session = turn.session
    if session.settings.plan_mode != on:
        session.settings = session.settings.changed(THIS_SESSION, plan_mode=on)
    for each in filter(None, (turn, session.running)):
        each.overrides = {n: value for n, value in each.overrides.items() if n != "plan_mode"}
    # A new object, so that the turn resolves its settings again.
    session.settings = replace(session.settings)
