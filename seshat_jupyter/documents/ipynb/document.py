"""One notebook file: what it holds, and its bytes after an edit."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.documents.ipynb import MAX_BYTES
from seshat_jupyter.documents.ipynb import cells as parts
from seshat_jupyter.documents.ipynb.cells import Json, joined
from seshat_jupyter.documents.ipynb.splice import JsonText, Span
from seshat_jupyter.system.decoding import Encoding, marked_encoding
from seshat_jupyter.system.garbage import uncollected

_BLANK = '{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'


@dataclass(frozen=True, eq=False)
class Document:
    """A parsed notebook.

    Attributes:
        notebook: Its JSON as version 4, each source one string. Output texts may be lists of
            lines: see `joined`.
        version: The file's own major and minor format.
    """

    name: str
    notebook: Json = field(repr=False)
    version: tuple[int, int]
    _text: str = field(repr=False)
    _encoding: str = field(repr=False)

    @classmethod
    @uncollected()
    def parse(cls, content: bytes, name: str) -> Self:
        """An empty file, as `touch` leaves it, is a notebook without cells."""
        if len(content) > MAX_BYTES:
            raise FileError(f"{name} is past the limit of {MAX_BYTES / 1e6:g} MB.")
        # Jupyter opens no code page, so a guess would only hide damage.
        encoding = (marked_encoding(content) or Encoding()).name
        try:
            text = content.decode(encoding) if content.strip() else _BLANK
            notebook = json.loads(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError) as error:
            raise FileError(f"{name} cannot be opened: {_cause(error, content)}.") from None
        if not isinstance(notebook, dict) or not isinstance(notebook.get("nbformat"), int):
            raise FileError(
                f"{name} is not a notebook: its nbformat is missing, or not an integer."
            )
        minor = notebook.get("nbformat_minor")
        version = (notebook["nbformat"], max(minor, 0) if isinstance(minor, int) else 0)
        if version[0] in (2, 3):
            notebook = _upgraded(notebook, name)
        elif version[0] != 4:
            raise FileError(f"{name} has notebook format {version[0]}. Formats 2 to 4 can be read.")
        _normalise(notebook, name)
        return cls(name, notebook, version, text, encoding)

    @property
    def cells(self) -> list[Json]:
        return self.notebook["cells"]  # type: ignore[no-any-return]

    @property
    def metadata(self) -> Json:
        return self.notebook["metadata"]  # type: ignore[no-any-return]

    @cached_property
    def handles(self) -> list[str]:
        """One name for each cell, the same at every reading, even where ids are missing."""
        return parts.handles_of(self.cells)

    @property
    def kernel_name(self) -> str | None:
        return self._setting("kernelspec", "name")

    @property
    def language(self) -> str | None:
        return self._setting("kernelspec", "language") or self._setting("language_info", "name")

    def _setting(self, section: str, key: str) -> str | None:
        found = self.metadata.get(section)
        value = found.get(key) if isinstance(found, dict) else None
        return value if value and isinstance(value, str) else None

    def index_of(self, reference: str | int) -> int:
        """Find a cell by its handle, or by its index as `N` or `cell-N`."""
        if reference in self.handles:
            return self.handles.index(str(reference))
        number = re.fullmatch(r"(?:cell-)?([0-9]{1,9})", str(reference).strip())
        if number and int(number[1]) < len(self.cells):
            return int(number[1])
        raise FileError(
            f"{self.name} has no cell with the id or index {shorten(str(reference), 70)!r}. It has "
            f"{count(len(self.cells), 'cell')}, and the first has index 0. Read it for their ids."
        )

    def require_editable(self) -> None:
        if self.version[0] != 4:
            raise FileError(
                f"{self.name} has the old format {self.version[0]}, which can be read but not "
                "changed. To upgrade it, run `jupyter nbconvert --to notebook --inplace` on it."
            )

    @uncollected()
    def render(self, cells: Sequence[Json], metadata: Json | None = None) -> bytes:
        """Return the file with these cells, and with this notebook metadata if it is given."""
        self.require_editable()
        text = JsonText(self._text)
        root: Json = {}
        special: dict[str, Callable[[Span], str]] = {
            key: lambda span: text.text[span.value_start : span.end] for key in self.notebook
        }
        special["cells"] = lambda span: self._cells_text(text, span, cells)
        if metadata is not None:
            if problem := parts.metadata_problem(metadata, self.metadata, self.version[1]):
                raise FileError(f"The metadata of {self.name} would be invalid: {problem}.")
            root["metadata"] = metadata
            del special["metadata"]
        body = text.patched(text.root, root, 0, special)
        whole = self._text[: text.root] + body + self._text[self._text.rindex("}") + 1 :]
        if len(content := whole.encode(self._encoding)) > MAX_BYTES:
            raise FileError(f"{self.name} would be past the limit of {MAX_BYTES / 1e6:g} MB.")
        return content

    def origins(self, cells: Sequence[Json]) -> list[int | None]:
        """For each cell, the index of the cell here that it is, or is a changed copy of."""
        clues: list[Callable[[Json], object]] = [
            id,
            lambda cell: id(cell["metadata"]) if "metadata" in cell else None,
            lambda cell: cell["id"] if parts.is_id(cell.get("id")) else None,
            lambda cell: repr((cell.get("id"), cell.get("cell_type"), cell.get("source"))),
        ]
        found: list[int | None] = [None] * len(cells)
        for clue in clues:
            free: dict[object, list[int]] = {}
            for index in sorted(set(range(len(self.cells))) - set(found), reverse=True):
                free.setdefault(clue(self.cells[index]), []).append(index)
            free.pop(None, None)
            for position, cell in enumerate(cells):
                if found[position] is None and (candidates := free.get(clue(cell))):
                    found[position] = candidates.pop()
        return found

    def _cells_text(self, text: JsonText, array: Span, cells: Sequence[Json]) -> str:
        spans, origins = text.members(array.value_start), self.origins(cells)
        taken = {self.handles[origin] for origin in origins if origin is not None}
        pieces: list[tuple[int | None, str]] = []
        for position, (given, origin) in enumerate(zip(cells, origins, strict=True)):
            cell = parts.with_texts(given, joined)
            if origin is None:
                if not parts.is_id(wanted := cell.pop("id", None)) or wanted in taken:
                    wanted = parts.new_id()
                taken.add(wanted)
                self._finish(cell, None, wanted, position)
                pieces.append((None, text.dump(parts.with_texts(cell, parts.as_lines), 2)))
                continue
            span = spans[origin]
            before = parts.with_texts(span.value, joined)
            if cell == {"source": ""} | before:
                pieces.append((origin, text.text[span.start : span.end]))
                continue
            self._finish(cell, before, self.handles[origin], position)
            stored = parts.with_texts(cell, parts.as_lines)
            stored |= {key: span.value[key] for key in before if before[key] == cell.get(key, ...)}
            pieces.append((origin, text.patched(span.start, stored, 2)))
        return text.container(array.value_start, spans, pieces, 1)

    def _finish(self, cell: Json, before: Json | None, handle: str, position: int) -> None:
        """Give a new or changed cell the id that the format wants, and check it."""
        if self.version[1] >= 5:
            cell["id"] = handle
        elif "id" not in (before or ()):
            cell.pop("id", None)
        if problem := parts.cell_problem(cell, before, self.version[1]):
            raise FileError(f"Cell {position + 1} of {self.name} would be invalid: {problem}.")


def _cause(error: Exception, content: bytes) -> str:
    if marker := re.search(rb"^<{7}( |\r?$)", content, re.MULTILINE):
        line = content.count(b"\n", 0, marker.start()) + 1
        return (
            f"it has a merge conflict at line {line}. Resolve that first, for example with nbdime"
        )
    if content.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer. Fetch the notebook with `git lfs pull`"
    if isinstance(error, UnicodeDecodeError):
        if error.end >= len(content):
            return "it is truncated, in the middle of a character"
        return f"it is not UTF-8 text (byte {error.start:,}). Save it as UTF-8"
    if not isinstance(error, json.JSONDecodeError):
        return "its JSON is nested too deeply, or holds a number that is too long"
    if not error.doc.lstrip().startswith("{"):
        return "it is not JSON, as a notebook is"
    rest = error.doc[error.pos :].strip()
    if error.msg.startswith("Unterminated") or (
        error.msg != "Extra data" and re.fullmatch(r"[\w\\.+-]{0,6}", rest)
    ):
        return (
            f"its JSON is truncated at line {error.lineno}. Look for a copy in .ipynb_checkpoints"
        )
    return f"its JSON is invalid at line {error.lineno}, column {error.colno} ({error.msg})"


def _upgraded(notebook: Json, name: str) -> Json:
    import warnings

    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            old = nbformat.versions[notebook["nbformat"]].to_notebook_json(notebook)
            new: Json = json.loads(json.dumps(nbformat.convert(old, 4)))
    except Exception:
        raise FileError(
            f"{name} has the old format {notebook['nbformat']}, and cannot be converted: its "
            "worksheets, cells or metadata are missing or malformed."
        ) from None
    for cell in new["cells"]:
        cell.pop("id", None)  # Conversion makes random ones.
    return new


def _normalise(notebook: Json, name: str) -> None:
    cells: Any = notebook.get("cells")
    if not isinstance(cells, list):
        raise FileError(f"{name} is not a valid notebook: it has no list of cells.")
    if not isinstance(notebook.get("metadata"), dict):
        notebook["metadata"] = {}
    for number, cell in enumerate(cells, 1):
        if not isinstance(cell, dict) or not isinstance(cell.get("cell_type"), str):
            raise FileError(f"{name} is not a valid notebook: cell {number} has no cell_type.")
        cell["source"] = joined(cell.get("source", ""))
        if not isinstance(cell["source"], str):
            raise FileError(f"{name} is not a valid notebook: cell {number} has no text as source.")
