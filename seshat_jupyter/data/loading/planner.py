"""Checks the request and hands the file to the reader of its format."""

import codecs
import keyword
import re
from pathlib import Path
from typing import Any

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
    separator: str | None = None,
    table: Table | None = None,
    **options: Any,
) -> LoadPlan:
    """Examine a table file, and return pandas code that binds it to `name`.

    Args:
        table: A document's table. The file is its `delimited()`, and need not be saved yet.
        options: The other fields of `LoadRequest`.
    """
    written_as = _local(written_as or str(path.absolute() if str(path)[0] == "~" else path))
    separator = "\t" if separator in ("tab", r"\t") else separator
    request = LoadRequest(path, name, written_as, separator=separator, **options)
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
            return with_encoding(file, request.encoding, lambda text: _plan_text(request, text))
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
