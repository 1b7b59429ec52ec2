"""What a kernel can find out about the notebook that it serves."""

import contextlib
import os
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from seshat_jupyter.core.editor import Bridge
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.history import CellHistory
from seshat_jupyter.store.ipynb import MAX_BYTES
from seshat_jupyter.store.workspace import FileError, read_file

_CELL_ID = re.compile(rb'"id": *"([\w-]{1,64})"')


class HostNotebook:
    """An `OpenNotebook`. A frontend extension attaches by setting `bridge`."""

    def __init__(self, shell: Any, frontend: Frontend, history: CellHistory) -> None:
        self.environment = history.first_environment
        self._history = history
        self.bridge: Bridge | None = None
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
    def path(self) -> Path | None:
        """The name from the kernel's start goes stale on a rename, so the cells that ran decide."""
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

    def _ran(self) -> set[str]:
        return self._history.cell_ids.union(filter(None, [self._frontend.cell_id]))

    def propose_cell(self, source: str) -> bool:
        if self._frontend.interactive:
            # JupyterLab acts on a cell's first payload only, so proposals share one cell.
            if proposal := next((p for p in self._payloads() if not p["replace"]), None):
                proposal["text"] += f"\n\n{source}"
            else:
                self._shell.set_next_input(source)
        return self._frontend.interactive

    def rewrite_cell(self, source: str) -> str:
        """Replace the running cell's text. Return any proposal that this pushes aside."""
        displaced = "".join(p["text"] for p in self._payloads() if not p["replace"])
        self._shell.set_next_input(source, replace=True)
        return displaced

    def _payloads(self) -> list[dict[str, Any]]:
        payloads = self._shell.payload_manager.read_payload()
        return [payload for payload in payloads if payload.get("source") == "set_next_input"]


def _holds(path: Path, cell_ids: set[str]) -> int:
    """Count the cells that a file has, without parsing it."""
    with contextlib.suppress(FileError):
        found = _CELL_ID.findall(read_file(path.resolve(), MAX_BYTES))
        return len(cell_ids.intersection(map(bytes.decode, found)))
    return 0
