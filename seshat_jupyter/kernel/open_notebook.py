"""What a kernel can find out about the notebook that it serves."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from seshat_jupyter.core.cell_ids import is_from_colab, is_saved_id
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.results import Preview
from seshat_jupyter.kernel.bridge import TabBridge, file_of
from seshat_jupyter.kernel.cell_copies import CellCopies
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.link import SidebarLink, Tab
from seshat_jupyter.kernel.recent_cells import CellHistory
from seshat_jupyter.store.notebook_links import Notebook
from seshat_jupyter.views.html import AMBER, note

_COPY = "To keep the code, replace this cell's text with the text below."
_NOT_REWRITTEN = f"In Colab the code is not written into the cell. {_COPY}"
_PERHAPS_REWRITTEN = f"If this cell has not changed, your editor does not allow that. {_COPY}"


class HostNotebook:
    """An `OpenNotebook`."""

    def __init__(
        self,
        shell: Any,
        frontend: Frontend,
        history: CellHistory,
        link: SidebarLink | None,
        copies: CellCopies | None,
    ) -> None:
        self.environment = history.first_environment
        self.copies = copies
        self._history = history
        self._link = link
        self._tab: Tab | None = None
        self._shell = shell
        self._frontend = frontend
        name = str(
            shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
        )
        # Older servers give a path from their own root, and the kernel starts in its folder.
        path = Path(name) if Path(name).is_absolute() else Path(Path(name).name).absolute()
        self.named_path = path if name.endswith(".ipynb") else None
        found = re.search(r"kernel-([\w-]+)\.json", " ".join(sys.argv))
        self.kernel_id = found[1] if found else None

    @property
    def bridge(self) -> TabBridge | None:
        """The tab that sent the running request, or after a reload the one that took its place."""
        tab = self._link.find(self._asking_tab()) if self._link else None
        return TabBridge(self._link, tab) if self._link and tab else None

    @property
    def last_bridge(self) -> TabBridge | None:
        """The same, though that tab may have gone. It works again once one takes its place."""
        tab = self._asking_tab()
        return TabBridge(self._link, tab) if self._link and tab else None

    @property
    def tab_path(self) -> Path | None:
        tab = self._asking_tab()
        return file_of(tab) if tab else None

    def _asking_tab(self) -> Tab | None:
        tabs = dict(self._link.tabs) if self._link else {}
        sender = self._frontend.request.get("header", {}).get("session") if tabs else None
        same = (
            tab
            for tab in tabs.values()
            if self._tab in (None, tab) or (self._tab and tab.path == self._tab.path)
        )
        self._tab = tabs.get(sender or "") or next(same, self._tab)
        return self._tab

    @property
    def path(self) -> Path | None:
        """The name from the kernel's start goes stale on a rename, so the cells that ran decide."""
        if known := self.tab_path:
            return known
        named, ran = self.named_path, self._ran()
        if named is None or not ran or _holds(named, ran):
            return named
        renamed = [path for path in named.parent.glob("*.ipynb") if _holds(path, ran)]
        return max(
            renamed, key=lambda path: (_holds(path, ran), path.stat().st_mtime), default=named
        )

    def is_at(self, path: Path, cell_ids: Collection[str]) -> bool:
        own, ran = self.path, self._ran()
        if own and own.exists() and path.exists() and path.samefile(own):
            return True
        # A copy has the same cells, so they count only while the notebook itself is not found.
        return not ran.isdisjoint(cell_ids) and not (own and _holds(own, ran))

    def identity(self) -> Notebook | None:
        tab, path = self._asking_tab(), self.path
        return Notebook.at(path, {*self._ran(), *(tab.cells if tab else ())}) if path else None

    def _ran(self) -> set[str]:
        """Return the ids of the cells that have run, as far as a file would have them."""
        ids = self._history.cell_ids.union(filter(None, [self._frontend.cell_id]))
        return set(filter(is_saved_id, ids))

    @property
    def _takes_payloads(self) -> bool:
        """No frontend confirms one. Jupyter and VS Code, which send a `cellId`, act on them."""
        id = self._frontend.cell_id
        return self._frontend.kernel is None or not (id is None or is_from_colab(id))

    def propose_cell(self, source: str) -> bool:
        if self._frontend.interactive:
            self.add_cell(source)
        return self._frontend.interactive

    def add_cell(self, source: str) -> bool:
        """Put a cell below the running one. Where that may not work, show it and return False."""
        # JupyterLab acts on a cell's first payload only, so proposals share one cell.
        if proposal := next((p for p in self._payloads() if not p["replace"]), None):
            proposal["text"] += f"\n\n{source}"
        elif not is_from_colab(self._frontend.cell_id):
            self._shell.set_next_input(source)
        if not self._takes_payloads:
            self._show_to_copy("A cell for you to add", source)
        return self._takes_payloads

    def edit_cell(self, id: str | None, edit: Callable[[str], str | None]) -> str | None:
        """Rewrite a cell through the bridge. Return its old text, or None if it is unchanged."""
        if not (id and self._link):
            return None
        holder = self.copies.holder_of(id) if self.copies else None
        tab = self._link.tabs.get(holder) if holder else None
        with contextlib.suppress(ToolError):
            # Any other tab has the cell as it was last saved, perhaps with another prompt.
            is_there = tab and self._link.find(tab) is tab
            own = TabBridge(self._link, tab) if tab and is_there else None
            if bridge := own if holder else self.bridge:
                for cell in bridge.outline()["cells"]:
                    if cell["id"] == id and (new := edit(cell["source"])) is not None:
                        bridge.set_source(id, cell["source"], new)
                        return str(cell["source"])
        is_away = holder and holder not in self._link.tabs
        return self.copies.edit_later(id, edit) if self.copies and is_away else None

    def rewrite_cell(self, source: str) -> bool:
        """Replace the running cell's text. Where that may not work, show it and return False."""
        displaced = "".join(p["text"] for p in self._payloads() if not p["replace"])
        if displaced and self._takes_payloads:
            self._show_to_copy("A cell for you to add", displaced)
        # Colab may add the text as a new cell, and Run All would then run the prompt twice.
        if not (in_colab := is_from_colab(self._frontend.cell_id)):
            self._shell.set_next_input(source, replace=True)
        if self._frontend.attended and not self._takes_payloads:
            self._frontend.show(note(_NOT_REWRITTEN if in_colab else _PERHAPS_REWRITTEN, AMBER))
            self._show_to_copy("This cell's new text", source)
        return self._takes_payloads

    def _show_to_copy(self, title: str, source: str) -> None:
        from seshat_jupyter.views.card_html import draw_card
        from seshat_jupyter.views.cards import card

        shown = card(title, Preview(source, "python"), "proposed")
        self._frontend.show(draw_card(replace(shown, open=True)))

    def _payloads(self) -> list[dict[str, Any]]:
        payloads = self._shell.payload_manager.read_payload()
        return [payload for payload in payloads if payload.get("source") == "set_next_input"]


def _holds(path: Path, cell_ids: set[str]) -> int:
    """Count the cells that a file has."""
    return len(Notebook.at(path).cells & cell_ids)
