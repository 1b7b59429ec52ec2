"""Notebook files, read with `json` and written so that unedited bytes stay as they are."""

from seshat_jupyter.documents.ipynb.cells import Json, joined, new_cell
from seshat_jupyter.documents.ipynb.document import MAX_BYTES, Document

__all__ = ["MAX_BYTES", "Document", "Json", "joined", "new_cell"]
