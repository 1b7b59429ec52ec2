"""Tables in HTML: saved pages, and the exports that many programs name .xls."""

import codecs
import contextlib
import csv
import inspect
import re
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.core.text import shorten
from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.decisions import Convention, Judge
from seshat_jupyter.data.loading.delimited import finish_csv, long_fields
from seshat_jupyter.data.loading.encodings import EncodedText
from seshat_jupyter.data.loading.grid import Grid, unique
from seshat_jupyter.data.loading.html_cells import _html_as_csv, _html_rows, _html_tables
from seshat_jupyter.data.loading.layout import Row
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest, require
from seshat_jupyter.data.loading.script import Script, literal
from seshat_jupyter.data.loading.workbook import pick

_TAGS = "html|head|body|meta|title|link|style|script|table|div|center|form|section|main|h[1-6]"
# A heading may come first. A table whose cells hold markup has a separator or a quote before it.
_PAGE = re.compile(rf'(?i)[^,;\t|"<]{{0,200}}<(!doctype|!--|\?xml|({_TAGS})[\s>](?!\s*[,;\t|]<))')
_FRAGMENT = re.compile(r'(?is)[^,;\t|"<]{0,200}<(p|b|br|span|font|strong|img|a)\b.*<table')
_CHARSET = re.compile(r"""(?i)<meta[^<>]{0,200}charset\s*=\s*["']?([\w-]+)""")
# Browsers read these labels as their larger Windows relatives.
_LARGER = {"iso8859-1": "cp1252", "ascii": "cp1252", "shift_jis": "cp932", "gb2312": "gb18030"}
_LANGUAGES = {
    ".": re.compile(r"(?i)(en(?!-za)|ja|zh|ko|he|th)(-.*)?"),
    ",": re.compile(r"(?i)(de|fr|it|nl|pt|pl|cs|sv|da|nb|fi|ru|tr)(-(?!ch|li).*)?|es-es"),
}
_READERS = (_html_tables, _html_rows, _html_as_csv)
# A notebook has not imported what they name.
_ANNOTATION = re.compile(r": (str|Any)(?=[,)])| -> \S+(?=:)|: list\[.*\](?= = )")
_TOP_ROWS = 250


def looks_like_markup(head: str) -> bool:
    head = head.lstrip()
    return bool(_PAGE.match(head) or _FRAGMENT.match(head))


def plan_html(request: LoadRequest, text: EncodedText) -> LoadPlan:
    _check(text)
    require("lxml", "HTML")
    from lxml.etree import ParserError

    script = Script(request, "read_csv")
    encoding = _encoding(text, script)
    try:
        tables = _html_tables(str(request.path), encoding)
    except ParserError:
        tables = []
    index = _choose(tables, script)
    script.lead = [_ANNOTATION.sub("", inspect.getsource(reader)) for reader in _READERS]
    found = f"_html_tables({literal(request.written_as)}, {literal(encoding)})[{index}]"
    script.source = f"_html_as_csv({found})"
    script.steps.append(f"del {', '.join(reader.__name__ for reader in _READERS)}")
    grid = Grid(script, "row")
    with long_fields():
        grid.read(_rows(tables[index]))
    grid.finish(complete=True)
    decisions = Judge(script, "row", _convention(tables[index])).decide(grid.columns)
    finish_csv(grid, decisions, complete=True)
    return script.plan()


def _check(text: EncodedText) -> None:
    if re.match(r"(?i)\s*<\?xml", text.head) and not re.search(r"(?i)<html|<tr[\s>]", text.head):
        raise LoadError("The file is XML. Use pandas.read_xml, or save it as CSV or xlsx.")
    if text.file.compression:
        raise LoadError("The file is compressed HTML. Decompress it first.")
    if text.file.path.stat().st_size > source.EXAMINED_CHARACTERS:
        raise LoadError("The HTML is over 100 MB. Save the table as CSV.")


def _encoding(text: EncodedText, script: Script) -> str:
    if text.guessed and (declared := _CHARSET.search(text.head)):
        with contextlib.suppress(LookupError):
            name = codecs.lookup(declared[1]).name
            if not name.startswith("utf") and "<".encode(name) == b"<":
                return _LARGER.get(name, name)
    if text.guessed:
        script.note(f"encoding {text.encoding}, a guess: pass encoding if letters look wrong")
    return text.encoding


def _size(element: Any) -> int:
    return len("".join(element.text_content().split()))


def _choose(tables: list[Any], script: Script) -> int:
    # A table that mostly holds other tables only lays out the page.
    real = {
        index: table
        for index, table in enumerate(tables)
        if _html_rows(table)
        and _size(table) > 2 * max(map(_size, table.iterdescendants("table")), default=0)
    }
    if not real:
        raise LoadError("The HTML holds no table. One that a script draws is not in the file.")
    names = unique([_name(table, number) for number, table in enumerate(real.values(), 1)])
    named = dict(zip(names, real, strict=True))
    asked = script.request.sheet
    if asked is None and len(names) == 1:
        return named[names[0]]
    with_data = [name for name, index in named.items() if _has_data(real[index])]
    if asked is None and len(with_data) == 1:
        script.note(f"table {names.index(with_data[0]) + 1} read: the others hold no data")
        return named[with_data[0]]
    return named[pick(asked, names, f"The HTML holds {len(names)} tables")]


def _has_data(table: Any) -> bool:
    rows = _html_rows(table)
    return len(rows) > 20 or sum(len(row.xpath("td | th")) > 1 for row in rows) > 1


def _name(table: Any, number: int) -> str:
    heading = "preceding-sibling::*[1][self::h1 or self::h2 or self::h3 or self::h4]"
    labels = (table.xpath(f"normalize-space({path})") for path in ("caption", "@id", heading))
    return shorten(next(filter(None, labels), f"Table {number}"), 36)


def _rows(table: Any) -> Iterator[Row]:
    try:
        text = _html_as_csv(table)
    except ValueError as error:
        raise LoadError(str(error)) from None
    # Some pages make every cell a th.
    has_cells = bool(table.xpath("boolean(.//td)"))
    for record, (cells, row) in enumerate(zip(csv.reader(text), _html_rows(table), strict=True)):
        is_heading = (
            has_cells
            and record < _TOP_ROWS
            and row.xpath("parent::thead or (th and not(td[normalize-space()]))")
        )
        yield Row(record + 1, record, cells, is_heading=bool(is_heading))


def _convention(table: Any) -> Convention | None:
    language = table.xpath("string(ancestor-or-self::*[@lang][1]/@lang)")
    marks = (mark for mark, pattern in _LANGUAGES.items() if pattern.fullmatch(language))
    return next((Convention(mark, "as in the page's language") for mark in marks), None)
