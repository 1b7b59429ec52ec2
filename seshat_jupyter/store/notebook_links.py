"""Which conversation belongs to which notebook.

A notebook is known by its cells' ids, and failing those by its file. So its conversation follows a
rename or a move, and is not handed to a new notebook of the same name, or to a copy.
"""

import contextlib
import re
from collections.abc import Collection
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.documents.ipynb import MAX_BYTES
from seshat_jupyter.store.log import is_saved
from seshat_jupyter.store.records import read_records, write_record
from seshat_jupyter.store.workspace.files import read_file

_LINKS = "notebook-links"
_BY_PATH = "notebooks"  # Version 0.1.0 knew a notebook by its path alone.
_MOST_CELLS = 200
_CELL_ID = re.compile(rb'"id": *"([\w-]{1,64})"')


class Notebook(NamedTuple):
    """`file` has the inode and the date, which a rename keeps, or is None if there is none."""

    path: str
    cells: frozenset[str]
    file: tuple[int, int] | None

    @classmethod
    def at(cls, path: Path, open_cells: Collection[str] = ()) -> Self:
        try:
            found = path.stat()
        except OSError:
            return cls(str(path), frozenset(open_cells), None)
        file = (found.st_ino, found.st_mtime_ns)
        return cls(str(path), _saved_cells(path, file, found.st_size) | set(open_cells), file)

    def has_the_content_of(self, other: "Notebook") -> bool:
        return bool(self.file and self.file == other.file) or not self.cells.isdisjoint(other.cells)


@lru_cache(maxsize=8)
def _saved_cells(path: Path, file: tuple[int, int], size: int) -> frozenset[str]:
    with contextlib.suppress(FileError):
        content = read_file(path.resolve(), MAX_BYTES)
        ids = frozenset(map(bytes.decode, _CELL_ID.findall(content)))
        # Before nbformat 4.5 cells have no ids, and an editor makes up new ones each time.
        return ids or frozenset([f"no ids at {path}"] * (b'"cell_type"' in content))
    return frozenset()


def conversation_of(notebook: Notebook) -> str | None:
    links = {id: _notebook(stored) for id, stored in read_records(_LINKS).items()}
    newest_first = [(id, links[id]) for id in reversed(links) if is_saved(id)]
    for id, known in newest_first:
        nothing_tells = not (notebook.file and (known.file or known.cells))
        if known.path == notebook.path and (nothing_tells or notebook.has_the_content_of(known)):
            return id
    for id, known in newest_first:
        if notebook.has_the_content_of(known) and _has_moved(known, notebook):
            return id
    old = read_records(_BY_PATH).get(notebook.path)
    return old if old and old not in links and is_saved(old) else None


def link(notebook: Notebook, conversation: str, instead_of: str | None) -> None:
    # A kernel may not have heard of a rename yet, and must not forget the file that was there.
    if not notebook.file and (stored := read_records(_LINKS).get(instead_of or conversation)):
        known = _notebook(stored)
        if known.path == notebook.path:
            notebook = Notebook(known.path, known.cells | notebook.cells, known.file)
    cells = sorted(notebook.cells)[:_MOST_CELLS]
    write_record(
        _LINKS, conversation, {"path": notebook.path, "cells": cells, "file": notebook.file}
    )
    if instead_of not in (None, conversation):
        write_record(_LINKS, str(instead_of), None)
    if notebook.path in read_records(_BY_PATH):
        write_record(_BY_PATH, notebook.path, None)


def _notebook(stored: dict[str, Any]) -> Notebook:
    file = stored["file"]
    return Notebook(stored["path"], frozenset(stored["cells"]), file and (file[0], file[1]))


def _has_moved(known: Notebook, here: Notebook) -> bool:
    """While the original is found, under either name, this is a copy of it."""
    if not (known.file and here.file) or Notebook.at(Path(known.path)).has_the_content_of(known):
        return False
    if here.file[0] == known.file[0]:
        return True
    beside = (path for path in Path(known.path).parent.glob("*.ipynb") if path.is_file())
    renamed = (Notebook.at(path) for path in beside if path.stat().st_ino == known.file[0])
    return not any(other.has_the_content_of(known) for other in renamed)
