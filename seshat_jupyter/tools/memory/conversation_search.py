"""Searches the conversation, including what compaction has taken out of the model's view."""

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.messages import CallResult, Text, ToolCall
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.log import Entry
from seshat_jupyter.system.processes import run_process

MAX_PATTERN = 1_000
SECONDS = 5.0

_START_SECONDS = 30
_HITS = 20
_AROUND = 100
# Matching holds the GIL and can take for ever, so a process does it that ends itself in time.
_MATCHER = """
import faulthandler, json, re, sys
pattern, texts, seconds = json.load(sys.stdin)
faulthandler.dump_traceback_later(seconds, exit=True)
found = (re.search(pattern, text, re.IGNORECASE | re.MULTILINE) for text in texts)
json.dump([(number, *match.span()) for number, match in enumerate(found) if match], sys.stdout)
"""


async def search_history(context: ToolContext, pattern: str) -> ToolResult:
    conversation, privacy = turn_of(context).session.conversation, context.privacy
    if not 0 < len(pattern) <= MAX_PATTERN:
        raise PlainError(f"Give a pattern of 1 to {MAX_PATTERN:,} characters.")
    lines = []
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        lines.append(f"That is no regular expression ({error}), so it was looked for as text.")
        pattern = re.escape(pattern)
    passages = list(_passages(list(conversation.path())[::-1]))
    # Before matching: an excerpt could cut a secret in two, and a pattern could spell one out.
    texts = await asyncio.to_thread(lambda: [privacy.redact(text) for _, text in passages])
    hits = await _matches(pattern, texts)
    if len(hits) > _HITS:
        lines.append(f"{len(hits):,} places match. These are the latest {_HITS}.")
    for number, start, end in hits[-_HITS:]:
        text = texts[number]
        start, end = max(start - _AROUND, 0), min(end, start + 3 * _AROUND) + _AROUND
        excerpt = (
            "…" * (start > 0) + shorten(text[start:end], 6 * _AROUND) + "…" * (end < len(text))
        )
        lines.append(f"[{passages[number][0]}] {excerpt}")
    said = "\n".join(lines if hits else [*lines, "Nothing in this conversation matches."])
    # The history holds only what the model was sent.
    return ToolResult(said, without_values=None if conversation.holds_values() else said)


def _passages(entries: list[Entry]) -> Iterator[tuple[str, str]]:
    """Yield each text with where it is from, but not earlier searches, which would all match."""
    tools: dict[str, str] = {}
    for number, message in enumerate(filter(None, (entry.message for entry in entries)), 1):
        for block in message.blocks:
            if isinstance(block, Text):
                yield f"message {number}, {message.role}", block.text
            elif isinstance(block, ToolCall):
                tools[block.id] = block.name
                if block.name != "history_search":
                    arguments = (f"{name}={value}" for name, value in block.arguments.items())
                    yield f"message {number}, call", "\n".join([block.name, *arguments])
            elif isinstance(block, CallResult) and tools.get(block.call_id) != "history_search":
                yield f"message {number}, result of {tools.get(block.call_id)}", block.text


async def _matches(pattern: str, texts: list[str]) -> list[list[int]]:
    finished = await run_process(
        [sys.executable, "-I", "-S", "-c", _MATCHER],
        cwd=Path(sys.prefix),
        timeout=SECONDS + _START_SECONDS,
        stdin=json.dumps([pattern, texts, SECONDS]).encode(),
        limit=sys.maxsize,
    )
    if finished.code != 0:
        raise PlainError(f"The pattern took over {SECONDS:g} s. Use one without nested repeats.")
    hits: list[list[int]] = json.loads(finished.stdout)
    return hits
