"""A Word document as HTML. What mammoth would misread is first written into the document."""

import io
import re
import zipfile
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

from seshat_jupyter.documents.numbering import numeral
from seshat_jupyter.documents.office import open_archive

_BODY = "word/document.xml"
_MISREAD = re.compile(rb"numPr|pStyle|vanish|gridBefore|oMath")
_NUMERALS = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_OFF = ("0", "false", "off")


class _Level(NamedTuple):
    start: int
    format: str
    label: str


def as_html(content: bytes) -> str:
    import mammoth

    mended = io.BytesIO()
    with open_archive(content) as archive, zipfile.ZipFile(mended, "w") as copy:
        for name in archive.namelist():
            if name.endswith((".xml", ".rels")):
                xml = archive.read(name)
                is_due = name == _BODY and _MISREAD.search(xml)
                copy.writestr(name, _mend(fromstring(xml), archive) if is_due else xml)
    # The labels are in the text by now.
    plain = "\n".join(f"p:ordered-list({level}) => p:fresh" for level in range(1, 6))
    headings = "\n".join(
        f"p.Heading{n} => h{n}:fresh\np[style-name='heading {n}'] => h{n}:fresh"
        for n in range(1, 7)
    )
    converted = mammoth.convert_to_html(
        mended, convert_image=lambda image: [], style_map=f"{headings}\n{plain}"
    )
    return str(converted.value)


def _mend(document: Element, archive: zipfile.ZipFile) -> bytes:
    w = document.tag.removesuffix("document")
    for run in document.iter(f"{w}r"):
        if run.find("{*}rPr/{*}vanish") is not None and _value(run, "rPr/vanish") not in _OFF:
            run.clear()
    for row in list(document.iter(f"{w}tr")):
        # A row may start some columns in.
        for _ in range(min(int(_value(row, "trPr/gridBefore") or 0), 63)):
            row.insert(0, Element(f"{w}tc"))
    lists = _Lists(archive)
    for paragraph in list(document.iter(f"{w}p")):
        for at, child in enumerate(paragraph):
            if child.tag.endswith(("}oMath", "}oMathPara")):
                paragraph[at] = _run(w, _formula(child))
        if label := lists.label(paragraph):
            paragraph.insert(0, _run(w, f"{label} "))
    return bytes(tostring(document, "utf-8"))


def _run(w: str, text: str) -> Element:
    run = Element(f"{w}r")
    SubElement(run, f"{w}t").text = text
    return run


def _formula(element: Element) -> str:
    tag = element.tag.rpartition("}")[2]
    text = (element.text or "") if tag == "t" else "".join(map(_formula, element))
    signs = {"sup": "^", "sub": "_", "den": "/", "num": "", "rad": "√", "d": ""}
    if tag not in signs or not text:
        return text
    return f"{signs[tag]}({text})"


def _attribute(element: Element, name: str) -> str:
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), "")


def _value(element: Element, path: str) -> str:
    found = element.find("/".join(f"{{*}}{step}" for step in path.split("/")))
    return "" if found is None else _attribute(found, "val")


class _Lists:
    """Counts numbered paragraphs as Word does: a list goes on past other text, from its start."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        def parts(member: str, tag: str, key: str) -> dict[str, Element]:
            root = fromstring(archive.read(member)) if member in archive.namelist() else Element("")
            return {_attribute(part, key): part for part in root.iterfind(f"{{*}}{tag}")}

        self._styles = parts("word/styles.xml", "style", "styleId")
        self._lists = parts("word/numbering.xml", "num", "numId")
        self._designs = parts("word/numbering.xml", "abstractNum", "abstractNumId")
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[str] = set()

    def label(self, paragraph: Element) -> str:
        name, depth = (self._setting(paragraph, f"pPr/numPr/{key}") for key in ("numId", "ilvl"))
        if (listing := self._lists.get(name)) is None:
            return ""
        design, at = _value(listing, "abstractNumId"), int(depth or 0)
        levels = self._levels(listing, design)
        if at not in levels:
            return ""
        counts = self._counts.setdefault(design, {})
        for override in listing.iterfind("{*}lvlOverride") if name not in self._begun else ():
            if start := _value(override, "startOverride"):
                counts[int(_attribute(override, "ilvl"))] = int(start) - 1
        self._begun.add(name)
        counts[at] = counts.get(at, levels[at].start - 1) + 1
        for deeper in [level for level in counts if level > at]:
            del counts[deeper]

        def written(found: re.Match[str]) -> str:
            level = levels.get(above := int(found[1]) - 1, levels[at])
            return numeral(counts.get(above, level.start), _NUMERALS.get(level.format, "1"))

        is_numbered = levels[at].format not in ("bullet", "none")
        return re.sub(r"%(\d)", written, levels[at].label) if is_numbered else ""

    def _setting(self, paragraph: Element, path: str) -> str:
        owner, name = paragraph, _value(paragraph, "pPr/pStyle")
        for _ in range(20):  # Styles may be based on each other in a circle.
            if (value := _value(owner, path)) or name not in self._styles:
                break
            owner = self._styles[name]
            name = _value(owner, "basedOn")
        return value

    def _levels(self, listing: Element, design: str) -> dict[int, _Level]:
        designed = self._designs.get(design, Element("")).iterfind("{*}lvl")
        return {
            int(_attribute(level, "ilvl") or 0): _Level(
                int(_value(level, "start") or 0), _value(level, "numFmt"), _value(level, "lvlText")
            )
            for level in [*designed, *listing.iterfind("{*}lvlOverride/{*}lvl")]
        }
