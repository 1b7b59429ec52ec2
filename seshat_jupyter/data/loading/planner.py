"""Checks the request and hands the file to the reader of its format."""

import codecs
import keyword
import re
from pathlib import Path
from typing import Literal

from seshat_jupyter.core.text import count
from seshat_jupyter.data.loading import source
from seshat_jupyter.data.loading.delimited import plan_delimited
from seshat_jupyter.data.loading.document_tables import plan_rows
from seshat_jupyter.data.loading.encodings import EncodedText, with_encoding
from seshat_jupyter.data.loading.html_tables import looks_like_markup, plan_html
from seshat_jupyter.data.loading.records import looks_like_json, plan_records
from seshat_jupyter.data.loading.request import LoadError, LoadPlan, LoadRequest, require
from seshat_jupyter.data.loading.script import Script
from seshat_jupyter.data.loading.workbook import plan_workbook
from seshat_jupyter.documents.tables import Table


def plan_load(
    path: Path,
    name: str,
    *,
    written_as: str | None = None,
    pandas: str = "pd",
    sheet: str | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal[".", ","] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    by_words: bool = True,
    table: Table | None = None,
) -> LoadPlan:
    """Examine a table file, and return pandas code that binds it to `name`.

    Args:
        path: The file.
        name: The variable to bind.
        written_as: The path as the code should spell it.
        pandas: The name under which pandas is imported.
        sheet: A workbook's sheet, an HTML table or a JSON key, by name or by position from 1.
        date_order: Settles dates such as 03/04/2025.
        decimal: Settles numbers such as 1.234.
        separator: The character between fields.
        encoding: The encoding of a text file.
        header_row: The line or row of the column names, from 1; 0 if there is none.
        by_words: Whether `sheet` may be words of an HTML table's title.
        table: A document's table. The file is its `delimited()`, and need not be saved yet.
    """
    request = LoadRequest(
        path=path,
        name=name,
        written_as=_local(written_as or str(path.absolute() if str(path)[0] == "~" else path)),
        pandas=pandas,
        sheet=sheet,
        date_order=date_order,
        decimal=decimal,
        separator="\t" if separator in ("tab", r"\t") else separator,
        encoding=encoding,
        header_row=header_row,
        by_words=by_words,
    )
    _check(request)
    if table:
        require("pandas", "a table")
        return plan_rows(Script(request, "read_csv"), table)
    with source.explained_failures():
        file = source.identify(path)
        require("pandas", "a table")
        if file.kind == "workbook":
            return plan_workbook(request, file)
        if file.kind == "text":
            return with_encoding(file, encoding, lambda text: _plan_text(request, text))
        return _plan_columnar(request, file.kind)


def _local(path: str) -> str:
    # pandas would fetch a file named "http:x.csv" as a URL.
    return f"./{path}" if re.match(r"\s*[A-Za-z][\w+.-]+:", path) else path


def _check(request: LoadRequest) -> None:
    for name in (request.name, request.pandas):
        if not name.isidentifier() or keyword.iskeyword(name):
            raise LoadError(f"{name!r} is not a valid variable name. Choose one such as sales.")
    if request.name == request.pandas:
        raise LoadError(f"{request.name!r} is the name of pandas. Choose another for the table.")
    if request.date_order not in (None, "dmy", "mdy", "ymd"):
        raise LoadError('date_order must be "dmy", "mdy" or "ymd".')
    if request.decimal not in (None, ".", ","):
        raise LoadError('decimal must be "." or ",".')
    separator = request.separator
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\r\n\0'):
        raise LoadError('separator must be one ASCII character, such as ";", or "tab".')
    if request.header_row is not None and request.header_row < 0:
        raise LoadError("header_row counts from 1; 0 means that there is no header.")
    if request.encoding is not None:
        try:
            "".encode(codecs.lookup(request.encoding).name)
        except (LookupError, ValueError):
            raise LoadError(
                f'Unknown encoding {request.encoding!r}. Pass one such as "utf-8" or "cp1252".'
            ) from None


def _plan_text(request: LoadRequest, text: EncodedText) -> LoadPlan:
    if request.separator is None and looks_like_json(text.head, request.path):
        return plan_records(request, text)
    if request.separator is None and looks_like_markup(text.head):
        return plan_html(request, text)
    return plan_delimited(request, text)


def _plan_columnar(request: LoadRequest, kind: str) -> LoadPlan:
    require("pyarrow", kind)
    import pyarrow
    import pyarrow.ipc
    import pyarrow.parquet

    script = Script(request, f"read_{kind.lower()}")
    try:
        with request.path.open("rb") as stream:
            if kind == "Parquet":
                file = pyarrow.parquet.ParquetFile(stream)
                schema = file.schema_arrow
                script.note(f"Parquet with {count(file.metadata.num_rows, 'row')}")
            else:
                schema = pyarrow.ipc.open_file(stream).schema
                script.note("Feather")
    except (pyarrow.ArrowException, OSError):
        raise LoadError(f"This {kind} file is damaged or cut short. Export it again.") from None
    # Without pandas' own metadata, 64-bit ids beside a null would be rounded to floats.
    wide = (pyarrow.int64(), pyarrow.uint64())
    if not schema.pandas_metadata and any(f.nullable and f.type in wide for f in schema):
        script.arguments["dtype_backend"] = "numpy_nullable"
        script.note("nullable types keep whole numbers exact where values are missing")
    return script.plan()
