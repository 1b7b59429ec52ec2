"""HTML as Markdown, as plain text, or as its tables. This blocks."""

import contextlib
import re
from collections.abc import Callable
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
    _number_lists(page, "ol[reversed], ol[type], ol[start], ol:has(> li[value])")
    text = page.to_markdown(_MARKDOWN).strip()
    return f"Title: {named}\n\n{text}" if named else text


def as_shown(html: str, drawn: Callable[[Table], str]) -> str:
    """Return the lines that a person reads in a cell's output, with each table as it is `drawn`."""
    page = parse(replace_surrogates(html), positions=False)
    _keep_what_shows(page)
    # Innermost first: as part of a cell, a table would lose its columns.
    for inner in reversed(page.select("table table")):
        inner.replace_with(Element("pre", None, [Text(as_shown(inner.html, drawn))]))
    for found in _tidy(page):
        caption = found.element.select(":scope > caption")
        found.element.replace_with(*caption, Element("pre", None, [Text(drawn(found.read()))]))
    _number_lists(page, "ol")
    for node in page.descendants:
        if isinstance(node, Text) and node.parent:
            # Spaces that must stay are carried as no-break ones, past the tidying of lines.
            kept, text = node.parent.closest("pre"), node.data
            node.data = text.replace(" ", "\xa0") if kept else re.sub(r"[ \t\r\n]+", " ", text)
    for block in page.select(f"{ANY_BLOCK}, br"):
        block.insert_before(Text("\n- " if block.tag == "li" else "\n"))
        block.insert_after(Text("\n"))
    lines = (re.sub(" +", " ", line).strip(" ") for line in page.text.split("\n"))
    return "\n".join(filter(str.strip, lines)).replace("\xa0", " ")


def _keep_what_shows(page: Document) -> None:
    """Unlike on a web page, what is hidden stays so, and pictures and links are worth a word."""
    page.remove("[hidden], title")
    for element in page.select("[style]"):
        if re.search(r"(?i)display\s*:\s*none", element.attr("style") or ""):
            element.extract()
    for drawing in page.select("svg"):
        labels = (Element("div", None, [Text(text.text)]) for text in drawing.select("text, p"))
        drawing.replace_with(Element("div", None, list(labels)))
    for media in page.select("img, iframe, video, audio"):
        said = f": {alt}" if (alt := media.attr("alt")) else ""
        media.replace_with(Text(f"[{media.tag}{said}]"))
    for link in page.select("a[href^=http]"):
        link.append(Text(f" ({link.attrs.pop('href')})"))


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
    _spell_out_cells(page)
    page.remove(_NO_TEXT)
    apply_styles(page)
    page.remove("style, title")
    tables = page_tables(page)
    keep_apart(page)
    return tables


def _spell_out_cells(page: Document) -> None:
    """A cell's value may be in a field, or be a picture such as a flag."""
    for field in page.select("td input[value], td select"):
        if field.tag == "select":
            chosen = field.select("option[selected]") or field.select("option")[:1]
            field.replace_with(Element("div", None, [Text(", ".join(o.text for o in chosen))]))
        elif (field.attr("type") or "text").lower() in ("text", "number", "date"):
            field.replace_with(Element("div", None, [Text(field.attr("value") or "")]))
    for picture in page.select("td img[alt], th img[alt]"):
        if (cell := picture.closest("td, th")) and not cell.text.strip():
            picture.replace_with(Text(picture.attr("alt") or ""))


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


def _number_lists(page: Document, which: str) -> None:
    """Markdown only counts up in digits, so other lists become items with their labels as text."""
    for listing in page.select(which):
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
