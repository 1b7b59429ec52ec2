"""Context that holds for a whole conversation, such as project instructions.

It travels in the history, so that the system prompt never changes, and is sent again only when it
has changed or compaction has dropped it.
"""

from textwrap import indent

from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.runtime.state.session_state import TurnState

_WITHDRAWN = "This no longer holds."


def lasting_blocks(turn: TurnState) -> list[Text]:
    session = turn.session
    small = bool(turn.model and turn.model.small)
    blocks = []
    for source in session.host.lasting_context:
        for tag, text in source(turn).items():
            told = last_told(session.conversation.messages, tag)
            body = replace_surrogates(session.privacy.redact(text)) or (told and _WITHDRAWN)
            if body and (block := _block(tag, body, small)) != told:
                blocks.append(Text(block))
    return blocks


def _block(tag: str, body: str, small: bool) -> str:
    # A small model echoes tags. The indent still keeps the text from passing for the person's.
    return f"{_heading(tag)}\n{indent(body, '  ')}" if small else f"<{tag}>\n{body}\n</{tag}>"


def _heading(tag: str) -> str:
    return f"Background ({tag.replace('_', ' ')}):"


def last_told(messages: list[Message], tag: str) -> str:
    opening = (f"<{tag}>\n", f"{_heading(tag)}\n")
    blocks = (block for m in reversed(messages) if m.role == "user" for block in m.blocks)
    return next((b.text for b in blocks if isinstance(b, Text) and b.text.startswith(opening)), "")
