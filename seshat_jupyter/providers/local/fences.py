"""Tool use for a model whose chat template has none: code in a fence, output in the next turn."""

import json
import re
from collections.abc import Sequence

from seshat_jupyter.core.messages import CallResult, Message, Text, ToolCall

# Any text, which must end when its first fence closes: what a small model writes after that is
# invented output. A stop string cannot do this, as it cannot tell a closing fence from an opening.
GRAMMAR = r"""
root  ::= prose ( "`"{0,2} | "```" [^\n]* "\n" ( line "\n" )* " "* "```" )
prose ::= ( "`"{0,2} [^`] )*
line  ::= " "* ( "`"{1,2} ( [^`\n] [^\n]* )? | [^ `\n] [^\n]* )?
"""

ANSWER_CUE = "Answer my question in one sentence, using this output. Write no code."
FIX_CUE = "Fix the code. Reply with one ```python block."
SILENCE_CUE = "The code printed nothing. If my request is done, say so. Otherwise print the result."

_EXCEPTION = re.compile(r"Traceback|(Error|Exception)\b")


def as_plain_chat(messages: Sequence[Message]) -> list[Message]:
    """Rewrite calls and results as text.

    A message is rewritten the same way wherever it stands, so the prompt cache keeps hitting.
    """
    return [Message(message.role, (Text(_as_text(message)),)) for message in messages]


def _as_text(message: Message) -> str:
    if message.role == "assistant":
        return _assistant_text(message)
    results = [block for block in message.blocks if isinstance(block, CallResult)]
    parts = [_result_text(result) for result in results]
    # After an interrupted turn, the next prompt shares a message with the results.
    parts.append(message.text or _cue(results))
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


def _result_text(result: CallResult) -> str:
    text = result.text.rstrip()
    if _raised(result):
        return f"The code failed:\n{text}"
    return f"Output:\n{text}" if text and not result.is_error else text


def _cue(results: Sequence[CallResult]) -> str:
    if any(map(_raised, results)):
        return FIX_CUE
    # Any other error, such as a denial, already says what to do, and that is seldom to try again.
    if not results or any(result.is_error for result in results):
        return ""
    return ANSWER_CUE if any(result.text.strip() for result in results) else SILENCE_CUE


def _raised(result: CallResult) -> bool:
    return result.is_error and _EXCEPTION.search(result.text) is not None
