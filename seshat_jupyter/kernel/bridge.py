"""Reads and changes the open notebook through the sidebar's tab."""

from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.documents.ipynb.cells import joined, with_texts
from seshat_jupyter.kernel.link import GONE, Json, SidebarLink, Tab


class TabBridge:
    """A `Bridge`. It stays with its tab, or after a reload with that tab's notebook."""

    def __init__(self, link: SidebarLink, tab: Tab) -> None:
        self.tab = tab
        self._link = link

    def read(self) -> Json:
        return dict(self._call("read"))

    def outline(self) -> Json:
        """Return the cells without their outputs, and in `focus` where the person is."""
        return dict(self._call("outline"))

    def replace_cells(self, before: list[Json], after: list[Json]) -> None:
        old = {cell["id"]: cell for cell in before}
        new = {cell.get("id") or f"new-{n}": cell for n, cell in enumerate(after)}
        changed = {id: cell for id, cell in new.items() if _content(cell) != _content(old.get(id))}
        touched = (old.keys() - new.keys()) | (old.keys() & changed.keys())
        self._call(
            "replace",
            before=list(old),
            after=list(new),
            expected={id: joined(old[id]["source"]) for id in touched},
            cells=changed,
        )

    def set_source(self, id: str, expected: str, source: str) -> None:
        """Change a cell's text and keep its outputs, unless the person has typed in it."""
        self._call("rewrite", id=id, expected=expected, source=source)

    def land(self, cells: list[Json], after: str | None) -> None:
        """Add those that are missing, below the cell `after` or else the last with a count."""
        self._call("land", cells=cells, **({"after": after} if after else {}))

    def run(self, ids: list[str]) -> None:
        """Have the editor run these cells. This does not wait for them."""
        self._call("run", ids=ids)

    def _call(self, method: str, **arguments: object) -> Any:
        if (tab := self._link.find(self.tab)) is None:
            raise ToolError(GONE)
        self.tab = tab
        return self._link.call(tab, method, **arguments)


def file_of(tab: Tab) -> Path | None:
    """Where the tab's notebook is, if the kernel sees the same files as the server."""
    path = Path(tab.root).expanduser() / tab.path
    return path if path.is_absolute() and path.is_file() else None


def _content(cell: Json | None) -> object:
    return cell and with_texts(cell, joined)
