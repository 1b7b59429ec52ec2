"""Tool use for a model that makes no JSON calls: code in a fence, output in the next turn."""

import json
from collections.abc import Sequence

from seshat_jupyter.core.messages import CallResult, Message, Reason, Text, ToolCall, as_written
from seshat_jupyter.providers.encoded_messages import Json
from seshat_jupyter.providers.local import grammars
from seshat_jupyter.providers.local.answer_form import AnswerForm

ANSWER_CUE = "Answer my question in one sentence, using this output. Write no code."
FORMAT_CUE = "Answer my question with the values in this output. Write no code."
FIX_CUE = "Write the whole code again, corrected."
SILENCE_CUE = "The code printed nothing. If my request is done, say so. Otherwise print the result."
CHART_CUE = "You cannot see the chart. In one sentence, say only what you plotted. Write no code."


def sampling(messages: Sequence[Message]) -> Json:
    """Say how the next reply is to be drawn."""
    last, form = messages[-1], _forms(messages)[-1]
    if _failed(last):
        # Drawn as before, the code would be the same again. Drawn too freely, it is nonsense.
        again = len(messages) > 2 and _failed(messages[-3])
        return {
            "grammar": grammars.CODE,
            "temperature": 0.7 if again else 0.3,
            "seed": len(messages),
        }
    if _lists_variables(last):
        # One who asks for a form of answer wants values, which it would guess.
        return {
            "grammar": grammars.CODE if form.request else grammars.CODE_OR_WORDS,
            "temperature": 0,
        }
    answering = not last.text and _cue(_results(last), form).startswith(FORMAT_CUE)
    return {"grammar": (answering and form.grammar(_results(last)[-1].text)) or grammars.ANY}


def as_plain_chat(messages: Sequence[Message]) -> list[Message]:
    """Rewrite calls and results as text.

    Code that failed is left out, as the model would copy it, and its error joins the message
    before. Apart from that a message never changes, so the prompt cache keeps hitting.
    """
    chat: list[Message] = []
    for message, form in zip(messages, _forms(messages), strict=True):
        if message.role == "assistant":
            text = _assistant_text(message)
        elif _failed(message) and len(chat) > 1:
            chat.pop()
            before, note = chat.pop().text, _failure_note(message)
            text = before if note in before else f"{before}\n\n{note}"
        else:
            text = _user_text(message, form)
        chat.append(Message(message.role, (Text(text),)))
    return chat


def _results(message: Message) -> list[CallResult]:
    return [block for block in message.blocks if isinstance(block, CallResult)]


def _lists_variables(message: Message) -> bool:
    return any(isinstance(block, Text) and block.lists_variables for block in message.blocks)


def _forms(messages: Sequence[Message]) -> list[AnswerForm]:
    """Give the form of answer that holds at each message."""
    forms, form, listed = [], AnswerForm(), False
    for message in messages:
        listed |= _lists_variables(message)
        # Once there are variables every prompt lists them, so any other text is a note of ours.
        if message.role == "user" and message.text and listed == _lists_variables(message):
            texts = [block.text for block in message.blocks if isinstance(block, Text)]
            form = AnswerForm.of(texts[-1])
        forms.append(form)
    return forms


def _failed(message: Message) -> bool:
    results = _results(message)
    return bool(results) and not message.text and all(map(_raised, results))


def _failure_note(message: Message) -> str:
    error = _results(message)[-1].text.strip()
    return f"Your last code failed:\n{error}\n{FIX_CUE}"


def _user_text(message: Message, form: AnswerForm) -> str:
    results = _results(message)
    text = message.text
    if _lists_variables(message):
        # It would write the form into its code, so that waits until there is output.
        text = text.removesuffix(form.request).rstrip()
    # After an interrupted turn, the next prompt shares a message with the results.
    parts = [*map(_result_text, results), text or _cue(results, form)]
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
    code = as_written(call).get("code")
    if call.name == "run_python" and isinstance(code, str):
        return code.strip("\n").rstrip()
    # Made by another model earlier in the conversation. As a comment it is harmless to imitate.
    return f"# {call.name} {json.dumps(call.arguments, ensure_ascii=False)}"


def _result_text(result: CallResult) -> str:
    text = result.text.rstrip()
    if _raised(result):
        return f"The code failed:\n{text}"
    if result.is_error or not text:
        return text
    return f"Output:\n{text}"


def _cue(results: Sequence[CallResult], form: AnswerForm) -> str:
    """Say what to do after these results."""
    if any(map(_raised, results)):
        return FIX_CUE
    if form.request and Reason("repeated") in (result.reason for result in results):
        return f"{FORMAT_CUE} {form.request}"
    # Any other error, such as a denial, already says what to do, and that is seldom to try again.
    if not results or any(result.is_error for result in results):
        return ""
    if not any(result.text.strip() for result in results):
        return SILENCE_CUE
    if results[-1].reason == Reason("only_charts"):
        return CHART_CUE  # Asked to answer from this, it invents what the chart shows.
    return f"{FORMAT_CUE} {form.request}" if form.request else ANSWER_CUE


def _raised(result: CallResult) -> bool:
    return result.reason is not None and result.reason.kind == "failed"
