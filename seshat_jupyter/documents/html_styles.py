"""Rewrites a page so that its text alone reads as the page looks."""

import re
from itertools import islice
from typing import Literal

from turbohtml import Comment, Document, Element, Text
from turbohtml.cssom import StyleSheet, computed_style

from seshat_jupyter.documents.tables import APART

Look = Literal["hidden", "block", "box", "sup", "sub", "del"]

ANY_BLOCK = (
    "address, article, aside, blockquote, body, caption, center, dd, details, dialog, div, dl, "
    "dt, fieldset, figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, header, hr, legend, "
    "li, main, ol, p, pre, section, summary, table, tbody, td, tfoot, th, thead, tr, ul"
)
BLOCKS = frozenset(ANY_BLOCK.split(", "))
_TABLE_PARTS = frozenset(("table", "caption", "thead", "tbody", "tfoot", "tr", "td", "th"))
_BY_TAG: dict[str, Look] = {
    "sup": "sup",
    "sub": "sub",
    "button": "box",
    "del": "del",
    "s": "del",
    "strike": "del",
}
_BY_ALIGNMENT: dict[str | None, Look] = {"super": "sup", "sub": "sub"}
_STYLES = re.compile(r"display|visibility|vertical-align|float|position|font-size")
# Comments mark where two texts may stand apart, and where they do.
_EDGE, _BREAK = "edge", "break"


def apply_styles(page: Document) -> None:
    """Drop hidden words, spell out raised and lowered ones, and mark the edges of the rest."""
    # What a linked or conditional sheet does to an element is not known.
    unknown = bool(page.select_one("link[rel~=stylesheet i]"))
    styled = False
    for sheet in page.select("style"):
        unknown |= bool(re.search("@(import|media|layer|supports)", sheet.text))
        # The cascade tries every rule on every element.
        rules = [rule for rule in StyleSheet(sheet.text).rules if _STYLES.search(rule.style.text)]
        rules = [] if sheet.attr("media") == "print" else rules
        sheet.text = "".join(f"{rule.selector_text}{{{rule.style.text}}}" for rule in rules)
        styled |= bool(rules)
    _spell_out_formulas(page)
    looks = [(element, _look(element, styled)) for element in page.select("body *")]
    for element, look in looks:
        if look:
            _apply(element, look)
        elif element.tag not in BLOCKS and (unknown or "class" in element.attrs):
            _mark(element, _EDGE)


def _spell_out_formulas(page: Document) -> None:
    page.remove("annotation, annotation-xml")
    for tag, sign in (("msup", "^"), ("msub", "_"), ("mfrac", "/")):
        for second in page.select(f"{tag} > :nth-child(2)"):
            second.insert_before(Text(sign))
            second.insert_after(Comment(_BREAK))


def _look(element: Element, styled: bool) -> Look | None:
    tag, parent = element.tag, element.parent
    if "hidden" in element.attrs and _may_hide(element, by_sheet=False):
        return "hidden"
    if not isinstance(parent, Element) or not (
        styled or "style" in element.attrs or "style" in parent.attrs
    ):
        return _BY_TAG.get(tag)
    own, around = computed_style(element), computed_style(parent)
    display = own.get("display") or "inline"
    hidden = display == "none" or any(
        own.get(name) in values and own.get(name) != around.get(name)
        for name, values in (("visibility", ("hidden",)), ("font-size", ("0", "0px")))
    )
    by_sheet = not _STYLES.search(element.attr("style") or "")
    if hidden and _may_hide(element, by_sheet):
        return "hidden"
    if tag in BLOCKS or tag == "br":
        return None
    if look := _BY_TAG.get(tag) or _BY_ALIGNMENT.get(own.get("vertical-align")):
        return look
    placed = own.get("float") in ("left", "right") or own.get("position") in ("absolute", "fixed")
    if hidden or placed or re.search("flex|grid", around.get("display") or ""):
        return "block"
    return None if display in ("inline", "contents") else "box" if "inline" in display else "block"


def _may_hide(element: Element, by_sheet: bool) -> bool:
    """Hidden rows, tabs and panels are content that a click, or a wider window, would show."""
    if element.tag in _TABLE_PARTS:
        return element.tag in ("td", "th") and not by_sheet
    is_block = element.tag in BLOCKS or element.select_one(ANY_BLOCK)
    if is_block and (not element.closest("td, th") or element.select_one("table")):
        return False
    if not by_sheet:
        return True
    # A sheet hides a sort key beside a value. If nothing is beside it, it is the value.
    beside = [*islice(element.previous_siblings, 4), *islice(element.next_siblings, 4)]
    return any(node.text.strip() for node in beside if not isinstance(node, Comment))


def _apply(element: Element, look: Look) -> None:
    if look == "hidden":
        element.extract()
    elif look == "del":
        element.tag = "span"
        element.insert(0, Text("~~"))
        element.append(Text("~~"))
    elif look in ("sup", "sub"):
        element.tag = look
        element.insert(0, Text(("^" if look == "sup" else "_") * bool(element.text.strip())))
    elif element.closest("pre") is None:
        _mark(element, _BREAK if look == "block" else _EDGE)


def _mark(element: Element, mark: str) -> None:
    element.insert_before(Comment(mark))
    element.insert_after(Comment(mark))


def flatten(cell: Element) -> None:
    """Put all of a cell on one line, of its own."""
    cell.tag = cell.tag if cell.tag in BLOCKS else "div"
    for block in cell.select(f"{ANY_BLOCK}, br"):
        _mark(block, _BREAK)
        block.tag = "span"


def keep_apart(page: Document) -> None:
    """Turn the marks into text: a space for a break, and `APART` wherever digits would meet."""
    last: Text | None = None
    marks: set[str] = set()
    for node in list(page.descendants):
        if isinstance(node, Comment):
            marks.add(node.data)
        elif isinstance(node, Element) and (node.tag in BLOCKS or node.tag == "br"):
            last = None
        elif isinstance(node, Text) and node.data.strip():
            if last:
                _separate(last, node, marks)
            last, marks = node, set()
        elif isinstance(node, Text) and node.data:
            marks.add(" ")


def _separate(left: Text, right: Text, marks: set[str]) -> None:
    before, after = left.data, right.data
    digits = before.rstrip()[-1].isdigit() and after.lstrip()[0].isdigit()
    if not (digits or _BREAK in marks) or _around(left, ANY_BLOCK) != _around(right, ANY_BLOCK):
        return
    touching = " " not in marks and not (before[-1].isspace() or after[0].isspace())
    if digits and touching and _around(left, "sup, sub") != _around(right, "sup, sub"):
        right.data = f" {after}"
    elif digits and (_BREAK in marks or (touching and _EDGE in marks)):
        if not _around(left, "pre"):
            left.data, right.data = before.rstrip() + APART, after.lstrip()
    elif touching and _BREAK in marks:
        right.data = f" {after}"


def _around(text: Text, selector: str) -> Element | None:
    return text.parent.closest(selector) if text.parent else None
