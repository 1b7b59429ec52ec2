"""HTML as Markdown, or as its tables. This blocks."""

import contextlib
import re
from urllib.parse import urljoin

from turbohtml import Document, Element, Markdown, Text, parse

from seshat_jupyter.core.text import replace_surrogates, shorten
from seshat_jupyter.documents.html_styles import ANY_BLOCK, apply_styles, flatten, keep_apart
from seshat_jupyter.documents.html_tables import PageTable, page_tables
from seshat_jupyter.documents.numbering import numeral
from seshat_jupyter.documents.tables import Table

_NO_TEXT = "script, template, svg, nav, select, noscript, iframe, img, noembed, noframes, datalist"
_FOOTNOTE_MARK = re.compile(r"\^\s*(\[.*\]|[*†‡]+)\s*")
_MARKDOWN = Markdown(
    escaping=Markdown.Escaping(mode="none", asterisks=False, underscores=False),
    inline=Markdown.Inline(ignore_emphasis=True),
)


def as_markdown(html: str, url: str = "", *, titled: bool = False) -> str:
    """Scripts, menus and images are dropped. Links are made absolute, given the page's `url`."""
    page = parse(replace_surrogates(html), positions=False)
    title = page.select_one("head > title") if titled else None
    named = shorten(title.text, 200) if title else ""
    for table in _tidy(page):
        table.element.replace_with(*_plain(table))
    _resolve_links(page, url)
    _number_lists(page)
    text = page.to_markdown(_MARKDOWN).strip()
    return f"Title: {named}\n\n{text}" if named else text


def tables_in(html: str) -> list[Table]:
    """The marks of footnotes are left out, so that a number which has one stays a number."""
    page = parse(replace_surrogates(html), positions=False)
    found = _tidy(page)
    for mark in page.select("sup"):
        link = mark.closest("a") or mark.select_one("a")
        is_link = link and link.text.strip("^ \n") == mark.text.strip("^ \n")
        if is_link or _FOOTNOTE_MARK.fullmatch(mark.text):
            mark.extract()
    tables = (table.read() for table in found)
    return [table for table in tables if any(cell.text for row in table.rows for cell in row)]


def _tidy(page: Document) -> list[PageTable]:
    page.remove(_NO_TEXT)
    apply_styles(page)
    page.remove("style, title")
    tables = page_tables(page)
    keep_apart(page)
    return tables


def _plain(table: PageTable) -> list[Element]:
    """Return a table that Markdown can hold: no cell is merged, and the caption is above it."""
    above = table.element.select(":scope > caption")
    for caption in above:
        flatten(caption)
        caption.tag = "p"
    seen: set[Element | None] = {None}
    body = Element("tbody")
    for cells in table.rows:
        body.append(row := Element("tr"))
        for cell in cells:
            row.append(Element("td", None, list(cell) if cell and cell not in seen else None))
            seen.add(cell)
    said = f"({table.absent:,} more rows of this table are not in the page.)"
    below = [Element("p", None, [Text(said)])] if table.absent else []
    return [*above, Element("table", None, [body]), *below]


def _resolve_links(page: Document, url: str) -> None:
    with contextlib.suppress(ValueError):
        url = page.base_url(url)
    for link in page.select("a"):
        given, target = (link.attr("href") or "#").strip(), ""
        with contextlib.suppress(ValueError):
            target = "" if given.startswith("#") else urljoin(url, given)
        link.attrs.clear()
        if not target or not link.text.strip() or re.match("(?i)javascript:|data:", target):
            link.tag = "span"
        elif link.select_one(ANY_BLOCK):  # Markdown would put a whole card on one line.
            link.tag = "div"
            link.append(Element("a", {"href": target}, [Text(target)]))
        else:
            link.attrs["href"] = target


def _number_lists(page: Document) -> None:
    """Markdown only counts up in digits, so other lists become items with their labels as text."""
    for listing in page.select("ol[reversed], ol[type], ol[start], ol:has(> li[value])"):
        items = listing.select(":scope > li")
        step = -1 if "reversed" in listing.attrs else 1
        number = _integer(listing.attr("start"), len(items) if step < 0 else 1)
        for item in items:
            number = _integer(item.attr("value"), number)
            label = Text(f"{numeral(number, listing.attr('type') or '1')}. ")
            first = next((node for node in item if node.text.strip()), None)
            (first if isinstance(first, Element) and first.tag == "p" else item).insert(0, label)
            item.tag, number = "div", number + step
        listing.tag = "div"


def _integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"\s*-?\d{1,9}\s*", text) else default
