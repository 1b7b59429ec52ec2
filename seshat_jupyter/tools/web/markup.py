"""A web page as Markdown, which needs the `[web]` extra. This blocks."""

import contextlib
import html
import re
from urllib.parse import urljoin

import nh3

from seshat_jupyter.core.text import shorten
from seshat_jupyter.documents.markdown import MAX_DEPTH, html_as_markdown
from seshat_jupyter.policy.addresses import WebError

_DROPPED = {"script", "style", "title", "template", "svg", "nav", "select", "noscript", "iframe"}
_SPANS = {"colspan", "rowspan"}
_NESTING = r"(?i)<(/?)(?:div|section|article|ul|ol|dl|table|blockquote|center|h[1-6])[\s>]"
# Dropping these tags would run digits together: 10<sup>6</sup> is not 106. A hidden span is
# often a table's sort key.
_INLINE = (
    (r'<span style="hidden">[^<]*</span>|</?span[^>]*>', ""),
    (r"</su[pb]>(?=\d)", " "),
    (r"</su[pb]>", ""),
    (r"<sup>", "^"),
    (r"<sub>", "_"),
    (r"</?(?:del|s|strike)>", "~~"),
)


def to_markdown(page: str, url: str) -> str:
    """Drop scripts and menus, and make links absolute."""
    depth = 0
    for tag in re.finditer(_NESTING, page):
        # The parser's time grows with the square of the depth.
        if (depth := max(0, depth + (-1 if tag[1] else 1))) > MAX_DEPTH:
            raise WebError(f"The page nests its elements over {MAX_DEPTH:,} deep.")
    base = re.search(r"""(?i)<base\s[^<>]{0,200}href=["']([^"'<>]+)""", page[:50_000])
    root = (base and _absolute(url, html.unescape(base[1]))) or url
    clean = nh3.clean(
        page,
        tags=(nh3.ALLOWED_TAGS | {"section", "main", "tfoot"}) - _DROPPED - {"img"},
        clean_content_tags=_DROPPED,
        attributes={"a": {"href"}, "span": {"style"}, "td": _SPANS, "th": _SPANS},
        attribute_filter=lambda tag, name, value: _attribute(root, name, value),
        link_rel=None,
    )
    for pattern, replacement in _INLINE:
        clean = re.sub(pattern, replacement, clean)
    text = html_as_markdown(clean).strip()
    found = re.search(r"(?i)<title[^<>]{0,200}>([^<]{1,1000})", page[:200_000])
    title = shorten(html.unescape(found[1]), 200) if found else ""
    return f"Title: {title}\n\n{text}" if title else text


def _attribute(base: str, name: str, value: str) -> str | None:
    if name == "style":
        return "hidden" if re.search(r"(?i)display *: *none|visibility *: *hidden", value) else None
    if name == "href":
        return _absolute(base, value)
    return value if re.fullmatch("[1-9][0-9]?", value) else None


def _absolute(base: str, link: str) -> str | None:
    with contextlib.suppress(ValueError):
        return None if link.startswith("#") else urljoin(base, link.strip())
    return None
