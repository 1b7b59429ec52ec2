"""A model's Markdown as HTML that runs nothing and loads nothing."""

import html
import re
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.views.html import TINT, Bundle, block, bundle, escape, highlight

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# TeX that links, styles or redefines is shown as code, not typeset.
_ACTIVE_TEX = re.compile(
    r"\\(href|url|style|class|cssId|data|bbox|require|unicode|mmlToken|[gex]?def|let|(re)?new)"
)
_STYLES = {
    "background-color", "color", "line-height", "margin", "margin-left", "overflow-wrap",
    "padding", "text-align", "white-space",
}  # fmt: skip


def answer(text: str) -> Bundle:
    import nh3

    markup = nh3.clean(
        _parser().render(replace_surrogates(text)),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes={"*": {"style"}, "a": {"href"}, "ol": {"start"}},
        filter_style_properties=_STYLES,
        url_schemes={"http", "https", "mailto"},
    )
    return bundle(f'<div style="line-height:1.5">{markup}</div>', text)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    parser = MarkdownIt("js-default")
    # "from $5 to $10" is two prices: a formula has no space inside its signs, nor a digit after.
    parser.use(
        dollarmath_plugin,
        allow_space=False,
        allow_digits=False,
        allow_labels=False,
        double_inline=True,
    )
    parser.use(texmath_plugin, delimiters="brackets")
    renderers = {
        "text": lambda token: escape(token.content),
        "image": _image,
        "fence": _code,
        "code_block": _code,
        "table_open": lambda token: '<table style="margin-left:0">',
        "math_inline": lambda token: _math(token, "\\(", "\\)"),
        "math_inline_double": lambda token: _math(token, "\\[", "\\]"),
        "math_block": lambda token: "<p>" + _math(token, "\\[", "\\]") + "</p>",
    }
    renderers["math_block_eqno"] = renderers["math_block"]
    for name, render in renderers.items():

        def rule(
            _: object, tokens: Sequence["Token"], at: int, *rest: Any, to: Any = render
        ) -> str:
            return str(to(tokens[at]))

        parser.add_render_rule(name, rule)
    return parser


def _image(token: "Token") -> str:
    # Loading it would send whatever the model put in the address to a stranger.
    return escape(f"[image not loaded: {token.content or 'no description'}]")


def _code(token: "Token") -> str:
    code = highlight(token.content.rstrip("\n"), token.info.strip().lower())
    return block(code, f"background-color:{TINT};margin:0 0 1em")


def _math(token: "Token", opening: str, closing: str) -> str:
    formula = html.escape(token.content)
    if _ACTIVE_TEX.search(token.content):
        return f"<code>{formula}</code>"
    return f"<span>{opening}{formula}{closing}</span>"


def last_break(text: str) -> int:
    """Find the last place where Markdown can be cut in two without changing its meaning."""
    found, fence, position, after_blank = 0, "", 0, False
    for line in text.split("\n"):
        stripped = line.strip()
        if not fence and after_blank and line[:1].strip():
            found = position
        if fence:
            fence = "" if stripped.startswith(fence) and not stripped.strip(fence[0]) else fence
        elif opening := re.match(r"`{3,}|~{3,}|\$\$$", stripped):
            fence = opening[0]
        after_blank = not stripped
        position += len(line) + 1
    return found
