"""Exceptions in the person's or the agent's code, reduced to what helps to fix them."""

import linecache
import re
import sys
import traceback
from types import CodeType, FrameType
from typing import Any, NamedTuple

from seshat_jupyter.core.text import STEP_FILE_PREFIX, clip
from seshat_jupyter.runtime.execution.capture import as_seen

_HARMLESS = ("NameError", "ModuleNotFoundError", "IndentationError")
_MOST_COLUMNS = 2_000


class Failure(NamedTuple):
    """An exception. `where` lists the person's own frames."""

    kind: str
    message: str
    where: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([*self.where, f"{self.kind}: {self.message}".removesuffix(": ")])

    def without_values(self) -> str:
        """A message or a line of code can quote a cell. A name from the code cannot."""
        places = [place.partition(":")[0] for place in self.where]
        quoted = re.findall("'([^']*)'", self.message)
        written = all(any(word in place for place in self.where) for word in quoted)
        message = (
            self.message if self.kind in _HARMLESS and written else "(its message is withheld)"
        )
        return "\n".join([*places, f"{self.kind}: {message}"])


def describe_failure(error: BaseException) -> Failure:
    """Describe an exception by the lines of notebook code that led to it."""
    if isinstance(error, SyntaxError) and error.lineno:
        line = f"line {error.lineno}: {clip((error.text or '').strip(), 200)}"
        return Failure(type(error).__name__, error.msg, (line,))
    frames = [
        _place(frame.f_code, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if is_notebook_frame(frame)
    ]
    try:
        message = as_seen(clip(str(error), 2_000))
    except Exception:
        message = "(its message cannot be shown)"
    if type(error) in (KeyError, AttributeError):
        message += _column_hint(error, message)
    return Failure(type(error).__name__, message, tuple(frames[:1] + frames[1:][-3:]))


def _column_hint(error: BaseException, message: str) -> str:
    """Name the column that was probably meant, which pandas does not."""
    import difflib

    ours = [step for step in traceback.walk_tb(error.__traceback__) if is_notebook_frame(step[0])]
    named = re.findall(r"'(?:Column not found: )?([^']+)'", message)
    if not (ours and named and (pandas := sys.modules.get("pandas"))):
        return ""
    frame, number = ours[-1]
    words = re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, number)[:1_000])
    values = (frame.f_locals.get(w, frame.f_globals.get(w)) for w in dict.fromkeys(words))
    tables: list[Any] = [value for value in values if issubclass(type(value), pandas.DataFrame)]
    labels = [c for table in tables for c in table.columns[:_MOST_COLUMNS] if type(c) is str]
    if (wanted := named[-1]) in labels:
        return ""
    columns, wanted = {label[:80].casefold(): label for label in labels}, wanted[:80].casefold()
    near = difflib.get_close_matches(wanted, columns, n=1, cutoff=0.7)
    near += [column for column in columns if len(wanted) > 2 and wanted in column]
    return f". Did you mean the column {columns[near[0]]!r}?" if near else ""


def is_notebook_frame(frame: FrameType) -> bool:
    in_cell = frame.f_globals.get("__name__") == "__main__" and "get_ipython" in frame.f_globals
    return in_cell or frame.f_code.co_filename.startswith(STEP_FILE_PREFIX)


def _place(code: CodeType, number: int) -> str:
    function = "" if code.co_name == "<module>" else f", in {code.co_name}"
    source = linecache.getline(code.co_filename, number).strip()
    return f"line {number}{function}: {clip(source, 200)}"


def without_places(text: str) -> str:
    """Take out the lines that `_place` wrote."""
    return re.sub(r"(?m)^line \d+.*\n", "", text)
