"""Tables in HTML files: saved pages, and the exports that many programs name .xls."""

import io
import re
from pathlib import Path

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.document_tables import choose, plan_rows
from seshat_jupyter.data.loading.encodings import EncodedText
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest
from seshat_jupyter.data.loading.script import Script, literal
from seshat_jupyter.documents.charsets import page_text
from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.markdown import html_tables
from seshat_jupyter.documents.tables import Table

_TAGS = "html|head|body|meta|title|link|style|script|table|div|center|form|section|main|h[1-6]"
# A heading may come first. A table whose cells hold markup has a separator or a quote before it.
_PAGE = re.compile(rf'(?i)[^,;\t|"<]{{0,200}}<(!doctype|!--|\?xml|({_TAGS})[\s>](?!\s*[,;\t|]<))')
_FRAGMENT = re.compile(r'(?is)[^,;\t|"<]{0,200}<(p|b|br|span|font|strong|img|a)\b.*<table')


def looks_like_markup(head: str) -> bool:
    head = head.lstrip()
    return bool(_PAGE.match(head) or _FRAGMENT.match(head))


def html_table(path: str, number: int, *, of: int, encoding: str | None = None) -> io.StringIO:
    """Return a file's table as text with tabs. Notebooks call this, so its signature must stay.

    pandas.read_html takes 007 for 7 and 10<sup>6</sup> for 106.
    """
    tables = _tables(Path(path).expanduser(), encoding)
    if len(tables) != of:
        has = count(len(tables), "table")
        raise ValueError(f"The file now has {has}, not {of}. Use load_table on it again.")
    return io.StringIO(tables[number - 1].delimited())


def plan_html(request: LoadRequest, text: EncodedText) -> LoadPlan:
    _check(text)
    try:
        tables = _tables(request.path, request.encoding)
    except DocumentError as error:
        raise LoadError(str(error)) from None
    if not tables:
        raise LoadError("The HTML holds no table. One that a script draws is not in the file.")
    number = choose(tables, request.sheet, by_words=request.by_words)
    script = Script(request, "read_csv")
    if len(tables) > 1:
        script.note(f"table {number} of {len(tables)} read")
    if text.guessed and "charset" not in text.head.lower():
        script.note(f"encoding {text.encoding}, a guess: pass encoding if letters look wrong")
    encoding = f", encoding={literal(request.encoding)}" if request.encoding else ""
    script.lead = ["import seshat_jupyter.data.loading as _loading"]
    path = literal(request.written_as)
    script.source = f"_loading.html_table({path}, {number}, of={len(tables)}{encoding})"
    script.steps.append("del _loading")
    return plan_rows(script, tables[number - 1])


def _tables(path: Path, encoding: str | None) -> list[Table]:
    content = path.read_bytes()
    return html_tables(content.decode(encoding) if encoding else page_text(content) or "")


def _check(text: EncodedText) -> None:
    if re.match(r"(?i)\s*<\?xml", text.head) and not re.search(r"(?i)<html|<tr[\s>]", text.head):
        raise LoadError("The file is XML. Use pandas.read_xml, or save it as CSV or xlsx.")
    if text.file.compression:
        raise LoadError("The file is compressed HTML. Decompress it first.")
    if text.file.path.stat().st_size > source.EXAMINED_CHARACTERS:
        raise LoadError("The HTML is over 100 MB. Save the table as CSV.")
