"""Cuts a long result for the model, and keeps the whole of it where the model can read it."""

import contextlib
import hashlib

from seshat_jupyter.core.text import clip
from seshat_jupyter.policy.grants import STANDING, Grant
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.system.atomic_write import write_atomically

_RESULTS = "results"


def own_results(conversation: Conversation) -> list[Grant]:
    """Reading the rest of its own results needs no approval."""
    log = conversation.log
    return [Grant(STANDING, "session", path=(log.folder / _RESULTS).resolve())] if log else []


def fit_result(text: str, limit: int, conversation: Conversation) -> str:
    if len(text) <= limit:
        return text
    advice = "To see the rest, ask for less at a time."
    if conversation.log:
        content = text.encode()
        name = f"{hashlib.sha256(content).hexdigest()[:12]}.txt"
        with contextlib.suppress(OSError):
            write_atomically(path := conversation.log.folder / _RESULTS / name, content)
            advice = f"All {len(text):,} characters are in the file {path}"
    return f"{clip(text, limit)}\n[{advice}]"
