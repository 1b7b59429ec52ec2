"""The view model of what waits for the person: an approval or a question."""

import json
from dataclasses import dataclass, replace

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question, Scope
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.views.cards import Card, Status, card
from seshat_jupyter.views.html import visible


@dataclass(frozen=True, slots=True)
class WiderYes:
    """A yes that covers later calls too. `short` stands for `label` where room is tight."""

    scope: Scope
    label: str
    short: str
    tip: str


@dataclass(frozen=True, slots=True)
class ApprovalCard:
    """`yes`, `no` and `yes_edited` are labels. The card's detail says why it asks.

    Attributes:
        wider_note: Goes with the `wider` buttons, and says what they leave out.
        editable: None for code that is already running.
    """

    card: Card
    yes: str
    no: str
    wider: tuple[WiderYes, ...]
    wider_note: str
    editable: str | None
    yes_edited: str


@dataclass(frozen=True, slots=True)
class QuestionCard:
    """With `free`, the person may type any answer."""

    text: str
    choices: tuple[str, ...]
    free: bool


_WIDER = (
    WiderYes(
        "turn",
        "Allow for this turn",
        "For this turn",
        "Also allow this tool until the answer is complete",
    ),
    WiderYes(
        "session",
        "Allow for this session",
        "For this session",
        "Also allow this tool until the kernel restarts, or you revoke that",
    ),
)

_LEFT_OUT = {
    "run_python": "it still asks before it writes to a database, connects to a new host, starts a "
    "program, or changes a file that undo cannot restore",
    "sql_query": "this covers only this connection",
    "sql_execute": "it still shows the effect, and asks before it commits",
    "bash": "any command runs unasked, and undo takes back only its changes to workspace files",
}


def approval_card(request: ApprovalRequest) -> ApprovalCard:
    if request.target:
        return _pause_card(request)
    language = request.preview.language
    if request.tool == EXIT_PLAN_MODE:
        yes, no = "Approve plan", "Reject"
    elif language == "diff":
        yes, no = "Accept", "Reject"
    else:
        yes, no = "Allow once", "Deny"
    left_out = "" if request.once_only else _LEFT_OUT.get(request.tool, "")
    wider = (replace(yes, tip=f"{yes.tip}; {left_out}") if left_out else yes for yes in _WIDER)
    return ApprovalCard(
        card=card(request.tool, request.preview, "waiting", request.reason),
        yes=yes,
        no=no,
        wider=() if request.once_only else tuple(wider),
        wider_note=left_out and f"For this turn or session, {left_out}.",
        editable=_editable(request),
        yes_edited="Accept edited" if language in ("diff", "markdown") else "Run edited",
    )


def _pause_card(request: ApprovalRequest) -> ApprovalCard:
    if request.tool == "sql_execute":
        shown = card(request.tool, request.preview, "paused", request.reason)
        return ApprovalCard(shown, "Commit", "Roll back", (), "", None, "")
    target = visible(shorten(request.target, 40))
    tip = f"Do not ask about {target} again until the kernel restarts, or you revoke that"
    label = f"Always allow {target}"
    always = WiderYes("session", label, label if len(target) <= 20 else "Always allow this", tip)
    shown = card(request.tool, request.preview, "paused", request.reason)
    return ApprovalCard(shown, "Allow once", "Deny", (always,), "", None, "")


def settled_pause(request: ApprovalRequest, answer: Decision | None) -> Card:
    """What remains of a pause. Any other approval gives way to the card of its call."""
    status: Status = "allowed" if answer and answer.allow else "denied"
    # Its reason, that the change is not yet committed, stops being true with the answer.
    detail = f"commit on {request.target}" if request.tool == "sql_execute" else request.reason
    return card(request.tool, request.preview, status, detail)


def question_card(question: Question) -> QuestionCard:
    free = question.free_text or not question.choices
    return QuestionCard(visible(question.text), question.choices, free)


def _editable(request: ApprovalRequest) -> str:
    if request.preview.argument:
        return str(request.arguments[request.preview.argument])
    return json.dumps(request.arguments, indent=2, ensure_ascii=False, default=str)


def edited_arguments(request: ApprovalRequest, text: str) -> Arguments:
    """Read back what the person typed in place of a card's `editable`."""
    if request.preview.argument:
        return request.arguments | {request.preview.argument: text}
    try:
        arguments = json.loads(text)
    except ValueError as error:
        raise ConfigError(f"That is not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise ConfigError("The arguments must be a JSON object.")
    return arguments
