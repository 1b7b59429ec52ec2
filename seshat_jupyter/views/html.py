"""HTML building blocks that keep text as text.

Styles are inline and use only grey with transparency, or mid-tone colours. That reads well on
light and dark themes, and it is all that JupyterLab keeps in an untrusted notebook.
"""

import html
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from seshat_jupyter.core.text import replace_surrogates

Bundle = dict[str, Any]

GREEN, RED, AMBER, BLUE, GREY = "#2f9250", "#dd4b4b", "#b57a00", "#3584dc", "#858585"
LINE = "1px solid rgba(128,128,128,0.3)"
TINT = "rgba(128,128,128,0.08)"
SMALL = "font-size:0.9em"

# MathJax pairs delimiters only within one text node, so a span around each disarms it.
_MATH_DELIMITER = re.compile(r"[$\\]")
_NOT_PLAIN = re.compile(r"[^\t\n -~]")
_QUOTED = re.compile(r"(?<![\w`])`([^`\n]+)`(?![\w`])")
_MAX_HIGHLIGHTED = 50_000


def escape(text: str) -> str:
    return _MATH_DELIMITER.sub(r"<span>\g<0></span>", html.escape(text))


def prose(text: str) -> str:
    """Escape a sentence of ours, and set what it has in backticks as code."""
    style = "color:inherit;background-color:rgba(128,128,128,0.15);font-size:0.95em"
    return "".join(
        f'<code style="{style}">{html.escape(part)}</code>' if n % 2 else escape(part)
        for n, part in enumerate(_QUOTED.split(text))
    )


def visible(text: str) -> str:
    """Spell out control and direction characters, which can make code look like other code."""

    def spell(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in ("Cc", "Cf", "Cs", "Zl", "Zp")
        return f"‹U+{ord(match[0]):04X}›" if hidden else match[0]

    return _NOT_PLAIN.sub(spell, text.replace("\r\n", "\n"))


def bundle(markup: str, plain: str) -> Bundle:
    return {"text/html": replace_surrogates(markup), "text/plain": replace_surrogates(plain)}


def stacked(*parts: Bundle) -> Bundle:
    markup = "".join(part["text/html"] for part in parts)
    return bundle(markup, "\n\n".join(part["text/plain"] for part in parts))


def coloured(text: str, colour: str) -> str:
    return f'<span style="color:{colour}">{escape(text)}</span>'


def block(markup: str, style: str = "") -> str:
    """Preformatted markup that wraps, so that nothing hides beyond the right edge."""
    return (
        '<pre style="margin:0;padding:6px 10px;white-space:pre-wrap;overflow-wrap:anywhere;'
        f'line-height:1.4;background-color:transparent;{style}">{markup}</pre>'
    )


def highlight(code: str, language: str) -> str:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import Token
    from pygments.util import ClassNotFound

    code = visible(code)
    # Looking up an unknown name would import every installed lexer plugin.
    if len(code) > _MAX_HIGHLIGHTED or language not in _LANGUAGES:
        return html.escape(code)
    try:
        lexer = get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return html.escape(code)
    palette: tuple[tuple[Any, str], ...] = (
        (Token.Comment, GREY),
        (Token.Keyword, "#a35fd6"),
        (Token.Operator.Word, "#a35fd6"),
        (Token.Literal.String, "#c8642f"),
        (Token.Literal.Number, GREEN),
        (Token.Name.Builtin, BLUE),
        (Token.Name.Function, BLUE),
        (Token.Name.Tag, BLUE),
        (Token.Generic.Inserted, GREEN),
        (Token.Generic.Deleted, RED),
        (Token.Generic.Subheading, GREY),
    )
    parts, left = [], len(code)
    tokens: Iterable[tuple[Any, str]] = lexer.get_tokens(code)
    for kind, text in tokens:
        colour = next((colour for parent, colour in palette if kind in parent), None)
        escaped = html.escape(text[:left])  # Lexers add a final line break.
        left -= len(text)
        parts.append(f'<span style="color:{colour}">{escaped}</span>' if colour else escaped)
    return "".join(parts)


_LANGUAGES = {"python", "py", "json", "bash", "sh", "diff", "sql", "r", "toml", "yaml"}


def note(text: str, colour: str = GREY) -> Bundle:
    """A line from the product itself, as opposed to the model."""
    markup = prose(text)
    return bundle(f'<div style="color:{colour};{SMALL};white-space:pre-wrap">{markup}</div>', text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], title: str = "") -> Bundle:
    def row(cells: Sequence[str], tag: str) -> str:
        style = 'style="text-align:left;vertical-align:top;max-width:none"'
        return f"<tr>{''.join(f'<{tag} {style}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(cells, "td") for cells in rows)
    markup = (
        f'<table style="margin-left:0;table-layout:auto"><thead>{row(header, "th")}</thead>'
        f"<tbody>{body}</tbody></table>"
    )
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in (header, *rows)]
    if title:
        markup = f'<div style="margin-bottom:4px">{escape(title)}</div>{markup}'
    return bundle(markup, "\n".join([title, *lines] if title else lines))
