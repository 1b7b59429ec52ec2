"""Tool use for a model whose chat template has none: code in a fence, output in the next turn."""

import json
import re
from collections.abc import Sequence

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall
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
_LOADED = re.compile(r"already loaded in: (\w+)|`(\w+)` already holds")
_FAILURE = re.compile(r"Traceback|(Error|Exception)\b|^Not run: ")
_ONLY_CHARTS = re.compile(r"Done: \d+ charts? drawn and shown to the user\.")
_PLACE = re.compile(r"(?m)^line \d+.*\n")
_CHANGES = re.compile(r"(?s)\n\[Changed\]\n.*?(?=\nWarning: |\Z)")


def sampling(messages: Sequence[Message]) -> Json:
    """Say how the next reply is to be drawn."""
    last = messages[-1]
    if _failed(last):
        # At its usual temperature and seed, the model would write the same code again.
        grammar = _retry_grammar(_results(last)[-1].text)
        return {"grammar": grammar, "temperature": _RETRY_TEMPERATURE, "seed": len(messages)}
    prompt = next((m for m in reversed(messages) if m.role == "user" and m.text), last)
    form = _form(prompt)
    if form.request and prompt is last and _lists_variables(last):
        return {"grammar": CODE_GRAMMAR}  # Given a form to fill in, it would guess the values.
    told = as_plain_chat(messages)[-1].text
    if told.endswith(_table_cue(form)):
        return {"grammar": CODE_GRAMMAR}
    if form.request and told.endswith(f"{FORMAT_CUE} {form.request}"):
        return {"grammar": form.grammar() or PROSE_GRAMMAR}
    return {"grammar": GRAMMAR}


def _retry_grammar(error: str) -> str:
    """Told that the data is loaded, it loads it again. A comment in its own code stops that."""
    if not (loaded := _LOADED.search(error)):
        return CODE_GRAMMAR
    comment = f"# Use the existing DataFrame {loaded[1] or loaded[2]}"
    return CODE_GRAMMAR.replace(r'python\n"', rf'python\n{comment}\n"')


def as_plain_chat(messages: Sequence[Message]) -> list[Message]:
    """Rewrite calls and results as text.

    Code that failed is left out, as the model would copy it, and its error joins the message
    before. Apart from that a message never changes, so the prompt cache keeps hitting.
    """
    chat: list[Message] = []
    form = AnswerForm()
    for message in messages:
        if message.role == "assistant":
            text = _assistant_text(message)
        elif _failed(message) and len(chat) > 1:
            chat.pop()
            before, note = chat.pop().text, _failure_note(message)
            text = before if note in before else f"{before}\n\n{note}"
        else:
            form = _form(message) if message.text else form
            sent_back = len(chat) > 1 and TABLE_CUE in chat[-2].text
            text = _user_text(message, form, sent_back)
        chat.append(Message(message.role, (Text(text),)))
    return chat


def _texts(message: Message) -> list[str]:
    return [block.text for block in message.blocks if isinstance(block, Text)]


def _results(message: Message) -> list[CallResult]:
    return [block for block in message.blocks if isinstance(block, CallResult)]


def _lists_variables(message: Message) -> bool:
    return any(text.startswith("Variables:") for text in _texts(message))


def _form(message: Message) -> AnswerForm:
    return AnswerForm.of("".join(_texts(message)[-1:]))


def _failed(message: Message) -> bool:
    results = _results(message)
    return bool(results) and not message.text and all(map(_raised, results))


def _failure_note(message: Message) -> str:
    error = _PLACE.sub("", _results(message)[-1].text).strip()
    return f"Your last code failed:\n{error}\n{FIX_CUE}"


def _user_text(message: Message, form: AnswerForm, sent_back: bool) -> str:
    results = _results(message)
    parts = [_result_text(result, form) for result in results]
    text = message.text
    if (wanted := form.wanted()) and _lists_variables(message):
        # It would write the template into its code, so that waits until there is output.
        text = f"{text.removesuffix(form.request)}{PRINT_CUE} {', '.join(wanted)}."
    # After an interrupted turn, the next prompt shares a message with the results.
    parts.append(text or _cue(results, form, sent_back))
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
    # It takes the list of changed variables for the result.
    return f"Output:\n{form.rounded(_CHANGES.sub('', text))}"


def _cue(results: Sequence[CallResult], form: AnswerForm, sent_back: bool) -> str:
    if any(map(_raised, results)):
        return FIX_CUE
    if form.request and any(result.text.startswith("That already ran") for result in results):
        return f"{FORMAT_CUE} {form.request}"
    # Any other error, such as a denial, already says what to do, and that is seldom to try again.
    if not results or any(result.is_error for result in results):
        return ""
    if not any(result.text.strip() for result in results):
        return SILENCE_CUE
    if not form.request and _ONLY_CHARTS.fullmatch(results[-1].text):
        return CHART_CUE  # Asked to answer from this, it invents what the chart shows.
    lines = _CHANGES.sub("", results[-1].text).count("\n") + 1
    if form.wanted() and lines > _MOST_LINES_READ and not sent_back:
        return _table_cue(form)  # It would pick a value from the wrong row.
    return f"{FORMAT_CUE} {form.request}" if form.request else ANSWER_CUE


def _table_cue(form: AnswerForm) -> str:
    return f"{TABLE_CUE} {', '.join(form.wanted())}."


def _raised(result: CallResult) -> bool:
    return result.is_error and _FAILURE.search(result.text) is not None
