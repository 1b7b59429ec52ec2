"""Planned changes to the content of files: showing them, and making all of them or none."""

import difflib
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from seshat_jupyter.core.results import Preview
from seshat_jupyter.core.text import replace_surrogates, size_text
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import (
    ABSENT,
    check_write,
    sha256,
    write_file,
)
from seshat_jupyter.tools.files.text import form_of
from seshat_jupyter.tools.files.walk import shown

_CONTEXT = 3
# Matching lines takes quadratic time at worst, so long texts are matched a window at a time.
_WINDOWS = (100, 4_000)
_MATCHING_SECONDS = 3


@dataclass(frozen=True)
class FileChange:
    """`path` is a real one. None stands for no file."""

    path: Path
    before: bytes | None
    after: bytes | None

    @property
    def expected(self) -> str:
        return ABSENT if self.before is None else sha256(self.before)


def apply_changes(context: ToolContext, changes: Sequence[FileChange]) -> None:
    """Make every change or none, undoably, unless a file has changed meanwhile. Blocks."""
    changes = [change for change in changes if change.before != change.after]
    for change in changes:
        check_write(change.path, change.expected)
    with (undo := context.files).all_or_nothing():
        for change in changes:
            write_file(change.path, change.after, change.expected, undo)


def diff_preview(changes: Sequence[FileChange], workspace: Path) -> Preview:
    lines: list[str] = []
    for change in (change for change in changes if change.before != change.after):
        name, sides = shown(change.path, workspace), (change.before, change.after)
        lines += [
            f"{sign} {'/dev/null' if side is None else name}"
            for sign, side in zip(("---", "+++"), sides, strict=True)
        ]
        lines += compare(change.before or b"", change.after or b"")
    return Preview(replace_surrogates("\n".join(lines)) or "No change.", "diff")


def compare(before: bytes, after: bytes) -> list[str]:
    """Return the hunks of a unified diff, after a line on any change in how the text is saved."""
    one, other = form_of(before), form_of(after)
    if one is None or other is None:
        return [f"@@ binary: {size_text(len(before))} becomes {size_text(len(after))} @@"]
    old, new = (
        form.decode(content).replace(form.newline, "\n")
        for content, form in ((before, one), (after, other))
    )
    saved = [f"@@ saved as {str(one) or 'utf-8, LF'}; then as {str(other) or 'utf-8, LF'} @@"]
    differs = "\n" in old and "\n" in new and one.newline != other.newline
    differs |= bool(old and new) and (one.name, one.bom) != (other.name, other.bom)
    return [*(saved if differs else ()), *_hunks(split_lines(old), split_lines(new))]


def split_lines(text: str) -> list[str]:
    """Unlike `splitlines`, this does not break at a form feed or a Unicode separator."""
    return re.findall(".*\n|.+", text)


def _differences(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    same = 0
    while same < min(len(old), len(new)) and old[-1 - same] == new[-1 - same]:
        same += 1
    old, new = old[: len(old) - same], new[: len(new) - same]
    i, j, deadline = 0, 0, time.monotonic() + _MATCHING_SECONDS
    while True:
        while i < len(old) and j < len(new) and old[i] == new[j]:
            i, j = i + 1, j + 1
        if i == len(old) and j == len(new):
            return
        if time.monotonic() > deadline:  # The diff gets longer, and stays true.
            yield i, len(old), j, len(new)
            return
        for size in _WINDOWS:
            one, other = old[i : i + size], new[j : j + size]
            if len(set(one) & set(other)) > size // 4:  # Blank lines alone are no sign of a match.
                break
        codes = difflib.SequenceMatcher(None, one, other).get_opcodes()
        if len(codes) > 1 and codes[-1][0] != "equal":
            codes.pop()  # What follows the last match may yet match lines beyond the window.
        yield from ((i + a, i + b, j + c, j + d) for tag, a, b, c, d in codes if tag != "equal")
        i, j = i + codes[-1][2], j + codes[-1][4]


def _hunks(old: list[str], new: list[str]) -> Iterator[str]:
    groups: list[list[tuple[int, int, int, int]]] = []
    for difference in _differences(old, new):
        if not groups or difference[0] - groups[-1][-1][1] > 2 * _CONTEXT:
            groups.append([])
        groups[-1].append(difference)
    for group in groups:
        lead, tail = min(_CONTEXT, group[0][0]), min(_CONTEXT, len(old) - group[-1][1])
        done, start = group[0][0] - lead, group[0][2] - lead
        gone, come = group[-1][1] + tail - done, group[-1][3] + tail - start
        yield f"@@ -{done + bool(gone)},{gone} +{start + bool(come)},{come} @@"
        for a, b, c, d in group:
            for sign, lines in ((" ", old[done:a]), ("-", old[a:b]), ("+", new[c:d])):
                yield from _marked(sign, lines)
            done = b
        yield from _marked(" ", old[done : done + tail])


def _marked(sign: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield sign + line.removesuffix("\n")
        if not line.endswith("\n"):
            yield "\\ No newline at end of file"
