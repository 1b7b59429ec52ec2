"""Hands prompts to our magics exactly as typed.

Left to itself, IPython turns a final `?` into a help lookup and strips `>>>` from pasted text.
"""

import re
from collections.abc import Callable

_CELL = re.compile(r"\s*%%agent(?![\w?])[ \t]*([^\n]*)\n?(.*)", re.DOTALL)
# Comments and strings are matched only so that a magic inside one is passed over.
_LINES = re.compile(
    r"""
      ^(?P<lead>[ \t]*(?:[A-Za-z_]\w*[ \t]*=[ \t]*)?)
       %(?P<name>agent\w*)(?:[ \t]+|$)(?P<line>(?:\\\n|[^\n])*)
    | ^[ \t]*[%!][^\n]*
    | \#[^\n]*
    | (?P<quote>'''|\"\"\")(?:\\.|[^\\])*?(?P=quote)
    | '(?:\\.|[^\\'\n])*' | "(?:\\.|[^\\"\n])*"
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_NOT_FIRST = (
    "%%agent must be the first line of its cell, so nothing has run. "
    "Move the comments or code above it to another cell."
)

# Given a magic's indent, name and line, it returns the code that stands for it, if any.
Rewrite = Callable[[str, str, str], str | None]


class LiteralPrompts:
    """An input transformer that runs before IPython's own."""

    # Keeps the terminal from taking the first line of a %%agent cell as the whole cell.
    has_side_effects = True

    def __call__(self, lines: list[str]) -> list[str]:
        if not any("%agent" in line for line in lines):
            return lines
        source = "".join(lines).replace("\r\n", "\n")
        if cell := agent_cell(source):
            line, body = cell[0], cell[1] or "\n"
            return [f"get_ipython().run_cell_magic('agent', {line!r}, {body!r})\n"]
        if source.lstrip().startswith("%%"):
            return lines
        if any(_CELL.match(match[0]) for match in _LINES.finditer(source)):
            return [f"raise __import__('IPython').core.error.UsageError({_NOT_FIRST!r})\n"]
        return _LINES.sub(_quote, source).splitlines(keepends=True)


def agent_cell(source: str) -> tuple[str, str] | None:
    """Return the rest of the first line, and the body, of a `%%agent` cell."""
    cell = _CELL.fullmatch(source.replace("\r\n", "\n"))
    return (cell[1], cell[2]) if cell else None


def our_line_magics(source: str) -> list[tuple[str, str]]:
    """Return the name and the rest of the line of each."""
    found = _LINES.finditer(source.replace("\r\n", "\n"))
    return [(match["name"], _line(match)) for match in found if match["name"]]


def without_our_magics(source: str, rewrite: Rewrite | None = None) -> tuple[str, bool]:
    """Turn our line magics into code or comments. Say whether a comment did more than load us."""
    found = []

    def comment(match: re.Match[str]) -> str:
        text = match[0].strip()
        if not match["name"] and not re.fullmatch(r"%(re)?load_ext +seshat_jupyter", text):
            return match[0]
        indent = match[0][: len(match[0]) - len(match[0].lstrip())]
        if rewrite and match["name"] and (code := rewrite(indent, match["name"], _line(match))):
            return code + "\n" * match[0].count("\n")  # Later lines keep their numbers.
        found.append(bool(match["name"]))
        words = text.replace("\0", " ").split()  # Python refuses a NUL even in a comment.
        return f"{indent}{'pass  ' * bool(indent)}# {' '.join(words)}"

    return _LINES.sub(comment, source), any(found)


def _quote(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    return f"{match['lead']}get_ipython().run_line_magic({match['name']!r}, {_line(match)!r})"


def _line(match: re.Match[str]) -> str:
    return match["line"].replace("\\\n", " ")
