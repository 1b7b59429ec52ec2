"""The view model of what waits for the person: an approval or a question."""

import json
from dataclasses import dataclass

from seshat_jupyter.core.approval import ApprovalRequest, Question, Scope
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE
from seshat_jupyter.views.cards import Card, card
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
    """`yes`, `no` and `yes_edited` are labels. The card's detail says why it asks."""

    card: Card
    yes: str
    no: str
    wider: tuple[WiderYes, ...]
    editable: str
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


def approval_card(request: ApprovalRequest) -> ApprovalCard:
    language = request.preview.language
    if request.tool == EXIT_PLAN_MODE:
        yes, no = "Approve plan", "Reject"
    elif language == "diff":
        yes, no = "Accept", "Reject"
    else:
        yes, no = "Allow once", "Deny"
    return ApprovalCard(
        card=card(request.tool, request.preview, "waiting", request.reason),
        yes=yes,
        no=no,
        wider=() if request.once_only else _WIDER,
        editable=_editable(request),
        yes_edited="Accept edited" if language in ("diff", "markdown") else "Run edited",
    )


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
