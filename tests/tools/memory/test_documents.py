import io
import zipfile

import pytest
from support.documents import archive, docx, pdf, xlsx

from seshat_jupyter.documents import markdown, office, sheet_spans, workbooks
from seshat_jupyter.documents.errors import DocumentError
from seshat_jupyter.documents.markdown import Part, document_parts


def test_a_pdf_keeps_its_page_numbers_past_an_empty_page():
    parts = document_parts(pdf("Revenue rose.", "", "Churn fell."), "pdf")
    assert parts == [Part("page 1", "Revenue rose."), Part("page 3", "Churn fell.")]


def test_a_word_document_is_split_at_headings():
    parts = document_parts(docx("Draft", "# Results", "Café sales rose."), "docx")
    assert parts == [
        Part("start", "Draft"),
        Part("section Results", "# Results\n\nCafé sales rose."),
    ]


def test_a_sheet_is_a_table():
    book = xlsx("Sales", {"A1": "region", "B1": "a|b", "A2": "north", "B2": 12, "B4": 0.5})
    table = "| region | a\\|b |\n| --- | --- |\n| north | 12 |\n|  | 0.5 |"
    assert document_parts(book, "xlsx") == [Part("sheet Sales", table)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_a_web_page_is_read_in_its_encoding_without_scripts(encoding):
    html = f'<meta charset="{encoding}"><script>spy()</script><h2>Итог</h2><pre># code</pre>'
    [part] = document_parts(html.encode(encoding), "html")
    assert part == Part("section Итог", "## Итог\n\n```\n# code\n```")


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        (b"", "pdf", "damaged, or is not PDF"),
        (pdf(""), "pdf", "run OCR"),
        (pdf(*["x"] * 2001), "pdf", "2,001 pages"),
        (docx("cut")[:-40], "docx", "damaged"),
        (xlsx("S", {"A1": 1}), "docx", "not DOCX"),
        (docx("x"), "xlsx", "not XLSX"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "docx", "password"),
        (xlsx("S", {"A1": 1, "XFD1048576": 2}), "xlsx", "spans over"),
        (archive({"word/document.xml": " " * 3_000_000}), "docx", "unpacks to over 2 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_that_cannot_be_read_says_why(content, kind, cause, monkeypatch):
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 2_000_000)
    with pytest.raises(DocumentError, match=cause):
        document_parts(content, kind)


@pytest.mark.parametrize("cell", ['<c r="A1"><v>1</v></c>', "<c><v>1</v></c>", "<x:c>1</x:c>"])
def test_cells_count_though_they_span_nothing(cell, monkeypatch):
    content = archive({"sheet.xml": (cell + '<c r="Z99"/><c/><col>') * 101})
    monkeypatch.setattr(sheet_spans, "_BLOCK", 50)
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        assert sheet_spans.spanned_cells(book, "sheet.xml", 1_000) == 101
    monkeypatch.setattr(workbooks, "MAX_CELLS", 100)
    with pytest.raises(DocumentError, match="over 100 cells"):
        document_parts(content, "xlsx")


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(markdown, "find_spec", lambda name: None)
    with pytest.raises(DocumentError, match=r"pypdfium2: pip install 'seshat-jupyter\[web\]'"):
        document_parts(pdf("x"), "pdf")
