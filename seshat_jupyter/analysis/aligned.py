"""Turns a cell into plain Python in which every name stays at its line and column."""

import ast
import re
import textwrap

from seshat_jupyter.analysis.cells import MAGIC_OPTIONS, PYTHON_MAGICS, magic_call, parse_cell
from seshat_jupyter.analysis.syntax import parse_or_none

_CELL_MAGIC = re.compile(r"\s*%%(\w+)")
_KEPT = "# --- seshat: kept code"
_TIMED = re.compile(rf"%?(?:time|timeit|prun)\b{MAGIC_OPTIONS}")
_EXPANDED = re.compile(r"(?<=\{)[^{}]+(?=\})|(?<=\$)[^\W\d]\w*")
_TARGET = re.compile(r"\s*(?:[\w.,()\[\]* ]+=\s*(?=[%!]))?")


def as_python(cell: str) -> list[str] | None:
    """Return the lines of the cell, or None if it has a syntax error."""
    text = textwrap.dedent(re.sub(r"\r\n?", "\n", cell))
    lines = text.split("\n")
    if magic := _CELL_MAGIC.match(text):
        body = text.count("\n", 0, magic.end()) + 1
        if magic[1] == "agent":
            body = next((n for n, line in enumerate(lines) if line.startswith(_KEPT)), len(lines))
        elif magic[1] not in PYTHON_MAGICS:
            return []
        rest = as_python("\n".join(lines[body:]))
        return None if rest is None else [""] * body + rest
    if (tree := parse_cell(text)) is None:
        return None
    for node in ast.walk(tree):
        if not isinstance(node, ast.Pass | ast.Call):
            continue
        row = node.lineno - 1
        if isinstance(node, ast.Pass):
            if "?" in lines[row] and not re.search(r"\bpass\b", lines[row]):
                asked = lines[row].rstrip().rstrip("?")
                lines[row] = (
                    asked if parse_or_none(asked.strip()) and asked.strip() else _masked(lines[row])
                )
        elif magic_call(node) and "get_ipython" not in lines[row]:
            last = row
            while lines[last].endswith("\\") and last + 1 < len(lines):
                last += 1
            lines[row : last + 1] = [_masked(lines[row])] + [""] * (last - row)
    return lines if parse_or_none("\n".join(lines)) else None


def _masked(line: str) -> str:
    lead = _TARGET.match(line)[0]  # type: ignore[index]
    rest = line[len(lead) :]
    if timed := _TIMED.match(rest):
        filler = "" if lead.strip() else "0;"
        code = lead + filler.ljust(timed.end()) + rest[timed.end() :]
        if parse_or_none(code.strip()):
            return code
    kept = "0"
    # Our prompts are literal, and everything else expands {expression} and $name.
    for found in () if rest.startswith("%agent") else _EXPANDED.finditer(rest):
        if found.start() > len(kept) and parse_or_none(f"0,{found[0]},0") and "#" not in found[0]:
            kept = f"{kept.ljust(found.start() - 1)},{found[0]}"
    return lead + kept
