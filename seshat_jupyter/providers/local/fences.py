"""Tool use for a model whose chat template has none: code in a fence, output in the next turn."""

import json
from collections.abc import Sequence
from enum import Enum, auto

from seshat_jupyter.core.messages import CallResult, Message, Reason, Text, ToolCall
from seshat_jupyter.providers.encoded_messages import Json
from seshat_jupyter.providers.local.answer_form import AnswerForm

# Any text, which must end when its first fence closes: what a small model writes after that is
# invented output. A stop string cannot do this, as it cannot tell a closing fence from an opening.
GRAMMAR = r"""
root  ::= prose ( "`"{0,2} | "```" [^\n]* "\n" ( line "\n" )* " "* "```" )
prose ::= ( "`"{0,2} [^`] )*
line  ::= " "* ( "`"{1,2} ( [^`\n] [^\n]* )? | [^ `\n] [^\n]* )?
"""
# One fence and nothing else. Comments would double the wait, and are where it starts to ramble.
CODE_GRAMMAR = r"""
root ::= "```python\n" ( " "* [^ #`\n] [^\n]* "\n" "\n"? )+ "```"
"""
PROSE_GRAMMAR = r"""
root ::= [^`]+
"""

ANSWER_CUE = "Answer my question in one sentence, using this output. Write no code."
FORMAT_CUE = "Answer my question with the values in this output. Write no code."
PRINT_CUE = "Use the loaded variables to compute and print:"
FIX_CUE = "Solve it in another, simpler way."
TABLE_CUE = "That is a whole table. Add the last step, and print only:"
SILENCE_CUE = "The code printed nothing. If my request is done, say so. Otherwise print the result."
CHART_CUE = "You cannot see the chart. In one sentence, say only what you plotted. Write no code."

_RETRY_TEMPERATURE = 0.7
_MOST_LINES_READ = 12


class _Cue(Enum):
    """What the model is told to do after some results."""

    NONE = auto()
    FIX = auto()
    SILENCE = auto()
    CHART = auto()
    TABLE = auto()
    FORMAT = auto()
    ANSWER = auto()

    def text(self, form: AnswerForm) -> str:
        return {
            _Cue.NONE: "",
            _Cue.FIX: FIX_CUE,
            _Cue.SILENCE: SILENCE_CUE,
            _Cue.CHART: CHART_CUE,
            _Cue.TABLE: f"{TABLE_CUE} {', '.join(form.wanted())}.",
            _Cue.FORMAT: f"{FORMAT_CUE} {form.request}",
            _Cue.ANSWER: ANSWER_CUE,
        }[self]


def sampling(messages: Sequence[Message]) -> Json:
    """Say how the next reply is to be drawn."""
    last = messages[-1]
    if _failed(last):
        # At its usual temperature and seed, the model would write the same code again.
        grammar = _retry_grammar(_results(last)[-1].reason)
        return {"grammar": grammar, "temperature": _RETRY_TEMPERATURE, "seed": len(messages)}
    prompt = next((m for m in reversed(messages) if m.role == "user" and m.text), last)
    form = _form(prompt)
    if form.request and prompt is last and _lists_variables(last):
        return {"grammar": CODE_GRAMMAR}  # Given a form to fill in, it would guess the values.
    match _chat(messages)[-1][1]:
        case _Cue.TABLE:
            return {"grammar": CODE_GRAMMAR}
        case _Cue.FORMAT:
            return {"grammar": form.grammar() or PROSE_GRAMMAR}
    return {"grammar": GRAMMAR}


def _retry_grammar(reason: Reason | None) -> str:
    """Told that the data is loaded, it loads it again. A comment in its own code stops that."""
    if not (reason and reason.variable.isidentifier()):
        return CODE_GRAMMAR
    comment = f"# Use the existing DataFrame {reason.variable}"
    return CODE_GRAMMAR.replace(r'python\n"', rf'python\n{comment}\n"')


def as_plain_chat(messages: Sequence[Message]) -> list[Message]:
    """Rewrite calls and results as text.

    Code that failed is left out, as the model would copy it, and its error joins the message
    before. Apart from that a message never changes, so the prompt cache keeps hitting.
    """
    return [message for message, _ in _chat(messages)]


def _chat(messages: Sequence[Message]) -> list[tuple[Message, _Cue]]:
    chat: list[tuple[Message, _Cue]] = []
    form = AnswerForm()
    for message in messages:
        cue = _Cue.NONE
        if message.role == "assistant":
            text = _assistant_text(message)
        elif _failed(message) and len(chat) > 1:
            chat.pop()
            (before, cue), note = chat.pop(), _failure_note(message)
            text = before.text if note in before.text else f"{before.text}\n\n{note}"
        else:
            form = _form(message) if message.text else form
            # After an interrupted turn, the next prompt shares a message with the results.
            if not message.text:
                sent_back = len(chat) > 1 and chat[-2][1] is _Cue.TABLE
                cue = _cue(_results(message), form, sent_back)
            text = _user_text(message, form, cue)
        chat.append((Message(message.role, (Text(text),)), cue))
    return chat


def _texts(message: Message) -> list[str]:
    return [block.text for block in message.blocks if isinstance(block, Text)]


def _results(message: Message) -> list[CallResult]:
    return [block for block in message.blocks if isinstance(block, CallResult)]


def _lists_variables(message: Message) -> bool:
    return any(isinstance(block, Text) and block.lists_variables for block in message.blocks)


def _form(message: Message) -> AnswerForm:
    return AnswerForm.of("".join(_texts(message)[-1:]))


def _failed(message: Message) -> bool:
    results = _results(message)
    return bool(results) and not message.text and all(map(_raised, results))


def _failure_note(message: Message) -> str:
    error = _results(message)[-1].text.strip()
    return f"Your last code failed:\n{error}\n{FIX_CUE}"


def _user_text(message: Message, form: AnswerForm, cue: _Cue) -> str:
    parts = [_result_text(result, form) for result in _results(message)]
    text = message.text
    if (wanted := form.wanted()) and _lists_variables(message):
        # It would write the template into its code, so that waits until there is output.
        text = f"{text.removesuffix(form.request)}{PRINT_CUE} {', '.join(wanted)}."
    parts.append(text or cue.text(form))
    return "\n\n".join(filter(None, parts))


def _assistant_text(message: Message) -> str:
    text = message.text
    for call in message.calls:
        code = _code(call)
        if "```" in text and code in text:
            continue
        introduction = "" if text.strip() == code else text
        text = f"{introduction}\n\n```python\n{code}\n```".lstrip()
    return text


def _code(call: ToolCall) -> str:
    code = call.arguments.get("code")
    if call.name == "run_python" and isinstance(code, str):
        return code.strip("\n").rstrip()
    # Made by another model earlier in the conversation. As a comment it is harmless to imitate.
    return f"# {call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def _result_text(result: CallResult, form: AnswerForm) -> str:
    text = result.text.rstrip()
    if _raised(result):
        return f"The code failed:\n{text}"
    if result.is_error or not text:
        return text
    return f"Output:\n{form.rounded(text)}"


def _cue(results: Sequence[CallResult], form: AnswerForm, sent_back: bool) -> _Cue:
    if any(map(_raised, results)):
        return _Cue.FIX
    if form.request and Reason("repeated") in (result.reason for result in results):
        return _Cue.FORMAT
    # Any other error, such as a denial, already says what to do, and that is seldom to try again.
    if not results or any(result.is_error for result in results):
        return _Cue.NONE
    if not any(result.text.strip() for result in results):
        return _Cue.SILENCE
    if not form.request and results[-1].reason == Reason("only_charts"):
        return _Cue.CHART  # Asked to answer from this, it invents what the chart shows.
    if form.wanted() and results[-1].text.count("\n") >= _MOST_LINES_READ and not sent_back:
        return _Cue.TABLE  # It would pick a value from the wrong row.
    return _Cue.FORMAT if form.request else _Cue.ANSWER


def _raised(result: CallResult) -> bool:
    return result.reason is not None and result.reason.kind == "failed"
