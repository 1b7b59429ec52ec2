"""What a kernel can find out about the notebook that it serves."""

import os
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from seshat_jupyter.core.editor import Bridge
from seshat_jupyter.kernel.frontend import Frontend


class HostNotebook:
    """An `OpenNotebook`. A frontend extension attaches by setting `bridge`."""

    def __init__(self, shell: Any, frontend: Frontend) -> None:
        self.bridge: Bridge | None = None
        self._shell = shell
        self._frontend = frontend
        name = str(
            shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME", "")
        )
        # Older servers give a path from their own root, and the kernel starts in its folder.
        path = Path(name) if Path(name).is_absolute() else Path(Path(name).name).absolute()
        self.path = path if name.endswith(".ipynb") else None
        found = re.search(r"kernel-([\w-]+)\.json", " ".join(sys.argv))
        self.kernel_id = found[1] if found else None

    def is_at(self, path: Path, cell_ids: Collection[str]) -> bool:
        if self.path and self.path.exists():
            return path.exists() and path.samefile(self.path)
        # It was renamed, or was never named, so the running cell is the only clue.
        return self._frontend.cell_id in cell_ids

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
