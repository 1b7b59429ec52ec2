"""Parses a cell's IPython syntax, into the calls that IPython makes of it."""

import ast
import re
import textwrap
import warnings

PYTHON_MAGICS = ("time", "timeit", "prun", "capture")
"""The magics whose line or body is Python, after any `MAGIC_OPTIONS`."""
MAGIC_OPTIONS = r"\s*(?:-[nrpslTD] ?\S+\s*|--?[a-z-]+(?:\s+|$))*"

_CELL_MAGIC = re.compile(r"\s*%%(\w+)([^\n]*)\n?(.*)", re.DOTALL)
_ESCAPE = re.compile(r"(\s*(?:[\w.,()\[\]* ]+=\s*)?)(?:%(\w+)|!)(.*)", re.DOTALL)
_AUTOMAGIC = re.compile(r"()(cd|ls|pwd|cat|env|run|pip|conda|time|timeit|whos?|matplotlib)( .*)?")
_HELP = re.compile(r"(\s*)(\?.*|[%\w.*]+\?\??\s*)")
_MOST_MAGICS = 200


def parse_cell(source: str) -> ast.Module | None:
    """Return None for code that cannot be read. Line numbers stay as they are in the cell."""
    source = textwrap.dedent(re.sub(r"\r\n?", "\n", source))
    if cell := _CELL_MAGIC.fullmatch(source):
        lead = "\n" * source.count("\n", 0, cell.start(1))
        source = f"{lead}get_ipython().run_cell_magic{cell.groups()!r}"
    elif (bare := _AUTOMAGIC.fullmatch(source.strip())) and not re.match(r" *[=,]", bare[3] or ""):
        source = f"%{source.strip()}" if bare[3] else source
    lines = source.split("\n")
    # The parser alone knows whether a % starts a statement, so only lines it rejects are changed.
    for _ in range(_MOST_MAGICS):
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            if not 0 < (error.lineno or 0) <= len(lines):
                return None
            if not _translate(lines, (error.lineno or 1) - 1):
                return None
        except (ValueError, RecursionError, MemoryError):
            return None
    return None


def magic_call(node: ast.AST) -> tuple[str, str, str] | None:
    """Return the name, line and body of the magic that a node runs."""
    match node:
        case ast.Call(
            func=ast.Attribute(attr="run_line_magic" | "run_cell_magic"),
            args=[ast.Constant(str(name)), ast.Constant(str(line)), *rest],
        ):
            body = str(getattr(rest[0], "value", "")) if rest else ""
            if name in PYTHON_MAGICS:
                line = re.sub(f"^{MAGIC_OPTIONS}", "", line)
            return name, line, body
    return None


def _translate(lines: list[str], row: int) -> bool:
    line, last = lines[row], row
    while line.endswith("\\") and last + 1 < len(lines):
        last += 1
        line = f"{line[:-1]} {lines[last]}"
    if lookup := _HELP.fullmatch(line):
        python = f"{lookup[1]}pass"
    elif escape := _ESCAPE.fullmatch(line):
        lead, name, rest = escape.groups()
        python = f"{lead}get_ipython().run_line_magic({name or 'sx'!r}, {rest.strip()!r})"
    else:
        return False
    lines[row : last + 1] = [python] + [""] * (last - row)
    return True
