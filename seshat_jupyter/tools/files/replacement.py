"""Replacing one piece of a text with another."""

import json
import re
from itertools import islice

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import listed
from seshat_jupyter.tools.files.programs import RUNAWAY, WORKER, Child, check_regex
from seshat_jupyter.tools.files.text import Span, Text

MAX_BYTES = 16 * 10**6
MAX_MATCHES = 100_000
REGEX_SECONDS = 5.0


def edit(text: Text, old: str, new: str, replace_all: bool = False, regex: bool = False) -> Text:
    if not old:
        raise FileError("old_text is empty. Give the text to replace, or use write_file.")
    old, new = text.plain(old), text.plain(new)
    if regex:
        spans = _by_regex(text.view, old, new)
    else:
        # Overlapping matches make an edit ambiguous too.
        pattern = re.escape(old) if replace_all else f"(?={re.escape(old)})"
        found = islice(re.finditer(pattern, text.view), MAX_MATCHES + 1 if replace_all else 9)
        spans = [(match.start(), match.start() + len(old), new) for match in found]
    if not spans:
        raise FileError(f"old_text is not in {text.name}. {_hint(text, '' if regex else old)}")
    if len(spans) > 1 and not replace_all:
        lines = dict.fromkeys(str(line_of(text.view, start)) for start, _, _ in spans[:8])
        raise FileError(
            f"old_text is ambiguous: it is in {text.name} more than once (line {listed(lines)}). "
            "Add the lines around it, or set replace_all."
        )
    if len(spans) > MAX_MATCHES or sum(len(span[2]) for span in spans) > MAX_BYTES:
        raise FileError(_TOO_MUCH)
    return text.replaced(spans)


_TOO_MUCH = (
    f"The edit is past the limit of {MAX_MATCHES:,} replacements or {MAX_BYTES // 10**6} MB. "
    "Use run_python."
)


def line_of(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def _hint(text: Text, old: str) -> str:
    if not text.raw:
        return "The file is empty: use write_file."
    if wanted := [line.split() for line in old.strip().split("\n") if old.strip()][:20]:
        lines = [line.split() for line in text.view.split("\n")]
        for n in (n for n, line in enumerate(lines) if line == wanted[0]):
            if lines[n : n + len(wanted)] == wanted:
                return f"Line {n + 1} starts the same words with other spaces or tabs: copy those."
    if not old.isascii() and text.form.guessed:
        return f"It is not UTF-8, and was read as {text.form.name}: pass encoding if that is wrong."
    return "Read the file, and copy the text exactly, without line numbers."


def _by_regex(text: str, pattern: str, template: str) -> list[Span]:
    check_regex(pattern, template)
    request = {"pattern": pattern, "template": template, "text": text, "most": MAX_MATCHES + 1}
    with Child(WORKER, REGEX_SECONDS, request) as child:
        if len(answer := child.output.read(4 * MAX_BYTES)) == 4 * MAX_BYTES:
            raise FileError(_TOO_MUCH)
        if child.wait():
            cause = f"was stopped after {REGEX_SECONDS:g} s" if child.timed_out else "failed"
            raise FileError(f"The regex {cause}, and nothing was written. {RUNAWAY}")
    return [(start, end, new) for start, end, new in json.loads(answer)]
