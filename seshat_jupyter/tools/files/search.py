"""Searching the text of files. It blocks.

The files always come from our own walk, so that both engines keep to the same rules.
"""

import os
import re
import shutil
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import count, replace_surrogates
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import open_file
from seshat_jupyter.store.workspace.safe_paths import READ_FLAGS
from seshat_jupyter.tools.files.private_keys import PrivateKeys, may_hold_key
from seshat_jupyter.tools.files.programs import RUNAWAY, WORKER, Child, check_regex
from seshat_jupyter.tools.files.replacement import MAX_BYTES
from seshat_jupyter.tools.files.text import Form, form_of
from seshat_jupyter.tools.files.walk import Walk, shown
from seshat_jupyter.tools.files.wildcards import Wildcard

SECONDS = 10.0
MAX_FILE_BYTES = 256 * 10**6
MAX_MATCHES = 100
BUDGET = 10_000

_WIDTH = 300
_READ_WIDTH = 100_000
_FILES_AT_ONCE = 100 if os.name == "nt" else 1_000
_FOUND = re.compile(r"([^\0]*)\0(\d+)([:-])(.*)", re.DOTALL)
_RG = (
    *("--no-config", "--null", "--line-number", "--with-filename", "--no-heading", "--text"),
    *("--color=never", "--crlf", "--threads=1", "--max-columns-preview"),
    f"--max-columns={_READ_WIDTH}",
)


@dataclass
class Search:
    context: ToolContext
    pattern: str
    around: int
    ignore_case: bool
    _deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)
    _timed_out: bool = False

    def run(self, root: Path, glob: str | None, include_ignored: bool) -> str:
        if not self.pattern or {"\n", "\0"} & set(self.pattern) or not 0 <= self.around <= 20:
            raise FileError("Give a pattern for one line, and from 0 to 20 lines of context.")
        check_regex(self.pattern)
        walk = Walk(self.context, root, include_ignored, SECONDS)
        paths: Iterable[str] = [str(root)]
        if is_folder := root.is_dir():
            wildcard = Wildcard(glob if glob and "/" in glob else f"**/{glob or '*'}")
            paths = (entry.path for entry in walk.matching(wildcard))
        lines = self._report(self._found(_texts(paths, walk, is_folder)))
        if self._timed_out:
            stopped = (
                f"The search was stopped after {SECONDS:g} s. Give a path or a glob. {RUNAWAY}"
            )
            if not lines:
                raise FileError(stopped)
            lines.append(f"[{stopped}]")
        return "\n".join((lines or ["No match."]) + walk.notes())

    def _report(self, found: Iterator[re.Match[str]]) -> list[str]:
        lines: list[str] = []
        matches, left, last = 0, BUDGET, ("", 0)
        keys = PrivateKeys(self.context.redact)
        for path, number, sign, text in (match.groups() for match in found):
            matches += sign == ":"
            if matches > MAX_MATCHES or left < 0:
                shown_lines = count(matches - (sign == ":"), "matching line")
                return [*lines, f"[The first {shown_lines}. Narrow the search to see more.]"]
            if self.around and lines and last != (path, int(number) - 1):
                lines.append("--")
            name, last = shown(path, self.context.workspace), (path, int(number))
            if may_hold_key(text):
                keys.learn_file(Path(path))
            lines.append(f"{name}{sign}{number}{sign}{self._excerpt(keys.hide(text))}")
            lines[-1] = replace_surrogates(lines[-1])
            left -= len(lines[-1]) + 4
        return lines

    def _excerpt(self, line: str) -> str:
        line = self.context.redact(line.rstrip("\r\n")).replace("\0", "")
        if len(line) <= _WIDTH:
            return line
        # The pattern must not run in this process, so its longest word stands in for it.
        word = max(re.findall(r"\w+", re.sub(r"\\.", " ", self.pattern)) or [""], key=len)
        start = max(0, line.lower().find(word.lower()) - _WIDTH // 3)
        return "…" * bool(start) + line[start : start + _WIDTH] + "…" * (start + _WIDTH < len(line))

    def _found(self, files: Iterator[tuple[str, Form]]) -> Iterator[re.Match[str]]:
        rg = shutil.which("rg")

        def suits_rg(file: tuple[str, Form]) -> bool:
            plain = file[1].name == "utf-8" and file[1].newline != "\r" and "\n" not in file[0]
            return bool(rg) and plain

        while not self._timed_out and (some := list(islice(files, _FILES_AT_ONCE))):
            for by_rg, group in groupby(sorted(some, key=suits_rg, reverse=True), suits_rg):
                chosen = list(group)
                if by_rg and rg:
                    options = [f"--context={self.around}", "-i" if self.ignore_case else "-s"]
                    paths = [path for path, _ in chosen]
                    command = [rg, *_RG, *options, f"--regexp={self.pattern}", "--", *paths]
                    # It has no look-around or back-references, and then fails at once.
                    if (yield from self._run(command, None)):
                        continue
                yield from self._run(WORKER, self._request(chosen))

    def _request(self, files: list[tuple[str, Form]]) -> dict[str, object]:
        return {
            "pattern": self.pattern,
            "ignore_case": self.ignore_case,
            "context": self.around,
            "width": _READ_WIDTH,
            "files": [(path, f.name, len(f.bom), f.newline[-1]) for path, f in files],
        }

    def _run(
        self, command: Sequence[str], request: dict[str, object] | None
    ) -> Generator[re.Match[str], None, bool]:
        """Return whether the program could do the search."""
        any_found = False
        with Child(command, max(self._deadline - time.monotonic(), 0), request) as child:
            for line in child.lines():
                if found := _FOUND.fullmatch(line.decode(errors="surrogateescape")):
                    any_found = True
                    yield found
            status = child.wait()
        self._timed_out |= child.timed_out
        if request and status and not child.timed_out:
            raise FileError(f"The search failed with exit status {status}.")
        return any_found or child.timed_out or status in (0, 1)


def _opened(path: str, walked: bool) -> AbstractContextManager[BinaryIO]:
    """The walk has just found it to be a regular file, so its folders are not checked again."""
    return os.fdopen(os.open(path, READ_FLAGS), "rb", 0) if walked else open_file(Path(path))


def _texts(paths: Iterable[str], walk: Walk, lenient: bool) -> Iterator[tuple[str, Form]]:
    for path in paths:
        try:
            with _opened(path, lenient) as file:
                size, form = os.fstat(file.fileno()).st_size, form_of(file, within=MAX_BYTES)
        except (FileError, OSError):
            if not lenient:
                raise
            walk.skip("unreadable", path)
            continue
        if form and size <= MAX_FILE_BYTES:
            yield path, form
            continue
        why = f"over {MAX_FILE_BYTES // 10**6} MB" if form else "binary"
        if not lenient:
            raise FileError(f"{Path(path).name} is {why}, so it was not searched. Use run_python.")
        walk.skip(why, path)
