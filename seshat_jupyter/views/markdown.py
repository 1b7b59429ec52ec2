"""A model's Markdown as HTML that runs nothing and loads nothing."""

import html
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.numbers import Number
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.views.html import TINT, Bundle, block, bundle, escape, highlight
from seshat_jupyter.views.marks import Mark, Marked, marked

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

# TeX that links, styles or redefines is shown as code, not typeset.
_ACTIVE_TEX = re.compile(
    r"\\(href|url|style|class|cssId|data|bbox|require|unicode|mmlToken|[gex]?def|let|(re)?new)"
)
_STYLES = {
    "background-color", "border-bottom", "color", "cursor", "line-height", "margin", "margin-left",
    "overflow-wrap", "padding", "text-align", "white-space",
}  # fmt: skip


def answer(text: str, numbers: Sequence[Number] = ()) -> Bundle:
    import nh3

    keyed = marked(text, numbers)
    parser = _parser(with_math="$" in text or "\\" in text)
    markup = parser.render(replace_surrogates(keyed.text), {"marked": keyed})
    markup = nh3.clean(
        # A key is left where the parser found code or an address.
        replace_surrogates(_restored(markup, keyed, html.escape)),
        tags=nh3.ALLOWED_TAGS - {"img"},
        attributes={"*": {"style"}, "a": {"href"}, "ol": {"start"}, "span": {"title"}},
        filter_style_properties=_STYLES,
        url_schemes={"http", "https", "mailto"},
    )
    return bundle(f'<div style="line-height:1.5">{markup}</div>', text)


@cache
def _parser(with_math: bool) -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("js-default")
    if with_math:
        _add_math(parser)
    renderers: dict[str, Callable[[Token, Marked], str]] = {
        "text": _text,
        "image": lambda token, keyed: _image(token),
        "fence": lambda token, keyed: _code(token),
        "code_block": lambda token, keyed: _code(token),
        "table_open": lambda token, keyed: '<table style="margin-left:0">',
        "math_inline": lambda token, keyed: _math(token, keyed, "\\(", "\\)"),
        "math_inline_double": lambda token, keyed: _math(token, keyed, "\\[", "\\]"),
        "math_block": lambda token, keyed: "<p>" + _math(token, keyed, "\\[", "\\]") + "</p>",
    }
    renderers["math_block_eqno"] = renderers["math_block"]
    for name, render in renderers.items():

        def rule(
            _: object, tokens: Sequence["Token"], at: int, *rest: Any, to: Any = render
        ) -> str:
            return str(to(tokens[at], rest[-1]["marked"]))

        parser.add_render_rule(name, rule)
    return parser


def _add_math(parser: "MarkdownIt") -> None:
    from mdit_py_plugins.dollarmath import dollarmath_plugin
    from mdit_py_plugins.texmath import texmath_plugin

    # "from $5 to $10" is two prices: a formula has no space inside its signs, nor a digit after.
    parser.use(
        dollarmath_plugin,
        allow_space=False,
        allow_digits=False,
        allow_labels=False,
        double_inline=True,
    )
    parser.use(texmath_plugin, delimiters="brackets")


def _restored(text: str, keyed: Marked, as_markup: Callable[[str], str] = str) -> str:
    return re.sub(keyed.pattern, lambda key: as_markup(keyed.marks[key[0]].text), text)


def _pointable(markup: str, marks: Sequence[Mark], keyed: Marked) -> str:
    title = html.escape("\n\n".join(dict.fromkeys(mark.title for mark in marks)))
    style = keyed.styles[all(mark.sourced for mark in marks)]
    return f'<span title="{title}" style="{style}">{markup}</span>'


def _text(token: "Token", keyed: Marked) -> str:
    def pointable(key: re.Match[str]) -> str:
        return _pointable(escape((mark := keyed.marks[key[0]]).text), [mark], keyed)

    return re.sub(keyed.pattern, pointable, escape(token.content))


def _image(token: "Token") -> str:
    # Loading it would send whatever the model put in the address to a stranger.
    return escape(f"[image not loaded: {token.content or 'no description'}]")


def _code(token: "Token") -> str:
    code = highlight(token.content.rstrip("\n"), token.info.strip().lower())
    return block(code, f"background-color:{TINT};margin:0 0 1em")


def _math(token: "Token", keyed: Marked, opening: str, closing: str) -> str:
    """A formula is typeset in one piece, so it is marked in one."""
    formula = html.escape(token.content)
    active = _ACTIVE_TEX.search(token.content)
    markup = f"<code>{formula}</code>" if active else f"<span>{opening}{formula}{closing}</span>"
    marks = [keyed.marks[key] for key in re.findall(keyed.pattern, token.content)]
    return _pointable(markup, marks, keyed) if marks else markup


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
