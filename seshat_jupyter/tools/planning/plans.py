"""Drafting a plan, having it approved, and reading its steps out of its Markdown."""

import re
import textwrap

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.planning.agenda import Agenda, Plan, TaskStatus
from seshat_jupyter.runtime.planning.boards import publish
from seshat_jupyter.runtime.planning.plan_mode import switch
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.planning.progress import close_plan, set_status
from seshat_jupyter.tools.planning.reports import both_ways, line, within

MAX_CHARACTERS = 20_000
MAX_STEPS = 50

_STEP_HEADING = re.compile(r"(?i)(?:step\s+\d+[\s:.)–—-]*|\d+[.)]\s*)(.*)")
_CARRY_OUT = (
    "Carry it out now. Call update_plan_progress as you start and finish each step, in the same "
    "reply as the step's other calls. The user follows that, and undoes by it."
)


def steps_in(plan: str) -> list[tuple[str, str]]:
    """Return each step's title and whole text.

    Steps are numbered headings, or else the items of top-level lists, numbered ones if there are
    any: bullets beside those are notes. A plan with neither is one step.
    """
    from markdown_it import MarkdownIt

    plan = textwrap.dedent(plan.replace("\r\n", "\n"))
    tokens, lines = MarkdownIt("js-default").parse(plan), plan.split("\n")
    found: dict[str, list[tuple[str, str]]] = {"heading": [], "numbered": [], "bullet": []}
    for position, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or token.type == "heading_open") or token.level > is_item:
            continue
        inside = (t for t in tokens[position:] if t.map and t.map[0] < token.map[1])
        words = next((t.children or [] for t in inside if t.type == "inline"), [])
        title = "".join(" " if t.type.endswith("break") else t.content for t in words)
        title = re.sub(r"^\[[ xX]\]\s*", "", title).strip()
        text = "\n".join(lines[token.map[0] : token.map[1]]).strip()
        if is_item and (title := title or re.sub(r"^\S+\s*", "", text)):
            found["numbered" if token.info else "bullet"].append((shorten(title, 200), text))
        elif not is_item and (numbered := _STEP_HEADING.fullmatch(title)):
            found["heading"].append((shorten(numbered[1] or title, 200), ""))
    return next(filter(None, found.values()), [(shorten(plan.lstrip("# \n"), 200), plan)])


def checked(text: str) -> str:
    if not within("The plan", text, MAX_CHARACTERS):
        raise PlainError("The plan is empty. Write it as a numbered list of steps.")
    if (steps := len(steps_in(text))) > MAX_STEPS:
        raise PlainError(f"The plan has {steps} steps, and the limit is {MAX_STEPS}. Join some.")
    return text


def _new_id(agenda: Agenda) -> str:
    known = (int(plan.id.removeprefix("plan-")) for plan in (agenda.plan, agenda.draft) if plan)
    return f"plan-{max(known, default=0) + 1}"


def submit(context: ToolContext, slug: str, content: str, plan_id: str | None) -> ToolResult:
    agenda = Agenda(turn_of(context).session.conversation)
    known = {plan.id: plan for plan in (agenda.plan, agenda.draft) if plan}
    if plan_id and plan_id not in known:
        choices = f"Give {' or '.join(known)}, or leave" if known else "Leave"
        raise PlainError(f"There is no plan {shorten(plan_id, 40)!r}. {choices} plan_id out.")
    revision = known[plan_id].revision + 1 if plan_id else 1
    slug = shorten(slug, 60) or "plan"
    agenda.draft = draft = Plan(plan_id or _new_id(agenda), slug, checked(content), revision)
    publish(turn_of(context).session, agenda)
    calls = "exit_plan_mode"
    calls = calls if context.settings.plan_mode else f"enter_plan_mode and then {calls}"
    return plain(f"Saved {draft.id}, revision {revision}. To put it to the user, call {calls}.")


def proposal(context: ToolContext, given: str | None) -> str:
    """Return the text that the person is asked about."""
    if not context.settings.plan_mode:
        raise PlainError("Plan mode is not on. Just do the work, or call enter_plan_mode first.")
    if given is not None:
        return checked(given)
    if not (draft := Agenda(turn_of(context).session.conversation).draft):
        raise PlainError("No plan has been submitted. Give it as plan.")
    return draft.text


async def approve(context: ToolContext, text: str) -> ToolResult:
    await context.on_main_thread(lambda: close_plan(context))
    session = (turn := turn_of(context)).session
    agenda = Agenda(session.conversation)
    draft = agenda.draft or Plan(_new_id(agenda), "plan", text)
    agenda.plan, agenda.draft = Plan(draft.id, draft.slug, text, draft.revision), None
    for step in agenda.steps:
        agenda.remove(step)
    for number, (title, whole) in enumerate(steps_in(text), 1):
        agenda.add(title, description=whole, step=number)
    switch(turn, on=False)
    publish(session, agenda)
    steps = "\n".join(f"{step.step}. {step.subject}" for step in agenda.steps)
    small = turn.model and turn.model.small
    if not small:
        reveal(context, "update_plan_progress")
    todo = "" if small else _CARRY_OUT
    # Under schema privacy the model is not shown an edited call, but it must follow this one.
    return ToolResult(
        f"The user approved the plan, and plan mode is off. Its steps:\n{steps}\n{todo}",
        without_values=f"The user approved this plan:\n{text}\n\nIts steps:\n{steps}\n{todo}",
        remark="",
    )


def reveal(context: ToolContext, name: str) -> None:
    """Offer a tool that the model is about to need, unless a rule or profile keeps it away."""
    surface = turn_of(context).session.surface_for(context.settings, context.model)
    turn_of(context).session.sent_tools.reveal(
        [tool for tool in surface.deferred if tool.name == name]
    )


async def advance(context: ToolContext, number: int, status: TaskStatus, note: str) -> ToolResult:
    agenda = Agenda(turn_of(context).session.conversation)
    if not agenda.plan:
        raise PlainError("There is no approved plan. For a checklist, use todo.")
    if not (step := next((step for step in agenda.steps if step.step == number), None)):
        raise PlainError(f"There is no step {number}. The plan has steps 1 to {len(agenda.steps)}.")
    note = within("note", note, 1_000)
    await set_status(context, agenda, step, status)
    step.note, step.by_host = note, step.by_host or bool(note and context.direct)
    publish(turn_of(context).session, agenda)
    left = [str(other.step) for other in agenda.steps if not other.finished]
    rest = f"Steps left: {', '.join(left)}." if left else "Every step is done."
    return both_ways(lambda private: f"{line(step, agenda, private)}\n{rest}")
