"""What a turn does about plan mode. The gate is what enforces it."""

import re
from dataclasses import replace

from seshat_jupyter.core.messages import Message, Text, ToolCall, new_call_id
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.runtime.calls.executor import run_calls
from seshat_jupyter.runtime.planning.agenda import Agenda
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.tool_context import TurnState

_SHOW_THE_PLAN = f"If that is your plan, put it to the user now by calling {EXIT_PLAN_MODE}."

_LOOK_ONLY = "You are in plan mode: you can look, but nothing may run or change."
_PROPOSE = (
    f" Explore with the read-only tools. Then call {EXIT_PLAN_MODE} with a plan in Markdown: one "
    "numbered list of short steps, each of which the user may undo on its own. They approve, edit "
    "or reject it. Once it is approved you get run_python and the other tools, and carry it out."
)
# A small model writes a list far more reliably than it calls a tool with one.
_PROPOSE_IN_WORDS = " Write no code yet. Reply only with a plan: a numbered list of short steps."
_NUMBERED = r"(?m)^\s*\d+[.)]\s"


def instructions(turn: TurnState) -> str:
    if not turn.settings.plan_mode:
        return ""
    if not can_leave(turn):
        return f"{_LOOK_ONLY} Report what you find and what you would do."
    return _LOOK_ONLY + (_PROPOSE_IN_WORDS if turn.model and turn.model.small else _PROPOSE)


def can_leave(turn: TurnState) -> bool:
    surface = turn.session.surface_for(turn.settings, turn.model)
    return any(tool.name == EXIT_PLAN_MODE for tool in (*surface.tools, *surface.deferred))


def holds_unshown_plan(turn: TurnState, message: Message) -> bool:
    """Whether a reply would end the turn on a plan that the person was never asked about."""
    if not turn.settings.plan_mode or message.calls:
        return False
    called = {record.call.name for record in turn.records}
    planned = "submit_plan" in called or len(re.findall(_NUMBERED, message.text)) > 1
    return planned and EXIT_PLAN_MODE not in called and can_leave(turn)


async def bring_out_plan(turn: TurnState, text: str) -> bool:
    """Get a plan that was only written as the answer to the person. Say if the turn goes on."""
    conversation = turn.session.conversation
    if not (turn.model and turn.model.small):
        conversation.add_note(_SHOW_THE_PLAN)
        return True
    # The call stays out of the history, from which a small model would copy it into its code.
    call = ToolCall(new_call_id(), EXIT_PLAN_MODE, {"plan": text})
    await run_calls(turn, [call], lambda made: conversation.add("call", None, **made.facts()))
    return not turn.settings.plan_mode or bool(turn.halted)


def order_to_work(conversation: Conversation) -> Text:
    """Set a small model going, on the plan as the person may have edited it."""
    steps = plan.text if (plan := Agenda(conversation).plan) else ""
    return Text(f"{steps}\nNow write the Python code for that, and print the result.".strip())


def switch(turn: TurnState, on: bool) -> None:
    """Set plan mode for the session, in place of whatever this turn was started with."""
    session = turn.session
    if session.settings.plan_mode != on:
        session.settings = session.settings.changed("this session", plan_mode=on)
    for each in filter(None, (turn, session.running)):
        each.overrides = {n: value for n, value in each.overrides.items() if n != "plan_mode"}
    # A new object, so that the turn resolves its settings again.
    session.settings = replace(session.settings)
