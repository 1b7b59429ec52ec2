"""The person's code without the values that are written in it."""

import ast
import re
import tokenize
from collections.abc import Callable, Iterator

from seshat_jupyter.system.attempts import attempt, quietly

WITHHELD = "# This code is withheld: its values could not be told from the rest."

_MASK = "..."
_ESCAPE = re.compile(
    r"(?P<indent>[ \t]*)(?P<name>"
    r"(?:[\w.]+(?:, *[\w.]+)* *= *)?(?:%{1,2}|!{1,2})(?:[A-Za-z_][\w-]*(?=\s|$))?|[?/,;]"
    # IPython also runs these without their percent sign.
    r"|(?:cd|ls|cat|cp|mv|rm|mkdir|env|run|load|pip|conda)(?= +[\w~/.$-])"
    r")(?P<rest>.*)"
)
_HELP = re.compile(r"[ \t]*[A-Za-z_][\w.]*\?{1,2}\s*")
_MAGICS_WITH_PYTHON = ("%%time", "%%timeit", "%%capture", "%%prun")

Position = tuple[int, int]


def mask_literals(code: str, keep: Callable[[str], bool]) -> str:
    """Replace strings and numbers with `...`, drop comments, and cut magics down to their name.

    Args:
        keep: Whether a plain string may stay, as a column name may.
    """
    lines = re.split(r"\r\n|\r|\n", code)
    first = next((line for line in lines if line.strip()), "")
    if first.lstrip().startswith("%%") and first.split()[0] not in _MAGICS_WITH_PYTHON:
        return f"{_reduced(first) or ''}\n{_MASK}"
    with quietly():
        try:
            return _Masker(lines, keep).masked()
        except (tokenize.TokenError, SyntaxError, ValueError):
            return WITHHELD


def _reduced(line: str) -> str | None:
    """Return a magic or shell line without its arguments, or None for a line of Python."""
    if _HELP.fullmatch(line):
        return line
    if not (match := _ESCAPE.match(line)):
        return None
    return match["indent"] + match["name"] + (f" {_MASK}" if match["rest"].strip() else "")


class _Masker:
    def __init__(self, lines: list[str], keep: Callable[[str], bool]) -> None:
        self._lines = lines
        self._keep = keep
        self._finished_row = 0  # The last row after which a new statement starts.

    def masked(self) -> str:
        lines = self._lines
        for (row, column), (last_row, last_column), text in reversed(list(self._edits())):
            before = lines[row - 1][:column]
            line = before + text + lines[last_row - 1][last_column:] if text else before.rstrip()
            # An emptied line stays, so that line numbers still match the person's.
            lines[row - 1 : last_row] = [line] + [""] * (last_row - row)
        return "\n".join(lines)

    def _python_lines(self) -> Iterator[str]:
        """Feed the tokenizer, which alone knows whether a `%` starts a statement."""
        continued = False
        for row, line in enumerate(self._lines):
            if continued:
                self._lines[row], continued = "", line.endswith("\\")
                yield "\n"
            elif row == self._finished_row and (reduced := _reduced(line)) is not None:
                self._lines[row], continued = reduced, line.endswith("\\")
                yield line[: len(line) - len(line.lstrip())] + "pass\n"
            else:
                yield line + "\n"

    def _edits(self) -> Iterator[tuple[Position, Position, str]]:
        brackets = 0
        templates: list[Position] = []  # From Python 3.12, an f-string is several tokens.
        for token in tokenize.generate_tokens(self._python_lines().__next__):
            kind = tokenize.tok_name[token.type]
            if kind == "ERRORTOKEN" or (kind == "OP" and token.string in "$?`"):
                raise ValueError("not Python")
            if kind.endswith("STRING_START"):
                templates.append(token.start)
            elif kind.endswith("STRING_END"):
                start = templates.pop()
                if not templates:
                    yield start, token.end, _MASK
            elif templates:
                continue
            elif kind == "OP":
                brackets += (token.string in "([{") - (token.string in ")]}")
            elif kind in ("NEWLINE", "NL") and brackets <= 0:
                self._finished_row = token.start[0]
            elif kind in ("COMMENT", "NUMBER", "STRING") and not self._stays(kind, token.string):
                yield token.start, token.end, "" if kind == "COMMENT" else _MASK

    def _stays(self, kind: str, source: str) -> bool:
        value = attempt(lambda: ast.literal_eval(source), None) if kind == "STRING" else None
        return type(value) is str and self._keep(value)
