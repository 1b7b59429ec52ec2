"""From what a model has written so far to what may be inserted. The result only ever grows."""

import re

from seshat_jupyter.analysis.unfinished import up_to_closing
from seshat_jupyter.runtime.suggestions.excerpt import Excerpt

CURSOR = "<CURSOR>"

_MOST_LINES = 12
_FENCE = re.compile(r"(?m)^ *```.*\n")


def lead_in(before: str) -> str:
    """The last line that has anything on it, up to the cursor."""
    return before[before.rstrip().rfind("\n") + 1 :].lstrip()


def continuation(reply: str, before: str, is_whole: bool) -> str:
    """What a chat model wrote after repeating the code before the cursor.

    The repetition shows where its spaces belong, and tells code from talk.
    """
    fence = _FENCE.search(reply)
    lines = before.split("\n")
    echoes = filter(None, ("\n".join(lines[n:]).lstrip() for n in range(len(lines))))
    starts = [reply.lstrip(), reply[fence.end() :].lstrip() if fence else ""]
    for echo in echoes:
        for code in filter(None, starts):
            if code.startswith(echo):
                rest = code[len(echo) :]
                return "" if CURSOR.startswith(rest) else rest.removeprefix(CURSOR)
            if echo.startswith(code) and not is_whole:
                return ""
    return ""


def insertion(written: str, excerpt: Excerpt, is_whole: bool) -> tuple[str, bool]:
    """Return the text for the cursor, and whether it is complete."""
    # What stands in for a hidden value must not become the person's code.
    marks = ["```", CURSOR, "[REDACTED:", *["..."] * excerpt.is_masked]
    if ends := [written.index(mark) for mark in marks if mark in written]:
        written, is_whole = written[: min(ends)], True
    elif not is_whole:
        begun = (n for mark in marks for n in range(len(mark)) if written.endswith(mark[:n]))
        written = written[: len(written) - max(begun)]
    first, *more = written.replace("\r", "").split("\n")
    rest_of_line, _, below = excerpt.after.partition("\n")
    if rest := rest_of_line.strip():
        is_whole = is_whole or bool(more)
        return _within_line(excerpt.before, first, rest) if is_whole else "", is_whole
    following, kept = below.strip().partition("\n")[0].strip(), [first]
    for number, line in enumerate(more, 1):
        is_open = number == len(more) and not is_whole
        if is_open and following.startswith(line.strip()):
            break
        if (not is_open and line.strip() in ("", following)) or number == _MOST_LINES:
            is_whole = True
            break
        kept.append(line)
    return "\n".join(kept).rstrip(), is_whole


def _within_line(before: str, written: str, rest: str) -> str:
    """Some models stop at what follows the cursor, and others write it again."""
    if rest[0] in ")]}\"'":
        return up_to_closing(before, written, rest[0]).rstrip()
    return written.rstrip().removesuffix(rest).rstrip()
