"""What the model is told of the open notebook: its cells, the active one and the selection."""

import re

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.text import cell_name, clip, count
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.link import Json
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.store.cell_changes import SeenCells
from seshat_jupyter.store.workspace.safe_paths import short_name

_MENTION = re.compile(r"(?<![\w@])@cell:(\d{1,9})")
_OUTLINED = 40
_CELL_CHARACTERS = 4_000
_MOST_IN_FULL = 8

_NAMING = "To the user, name a cell by its number and first line. Give tools its id."
FROM_SIDEBAR = (
    "The user writes from the sidebar. Code that you run is added to the notebook as cells by "
    "itself. Use notebook_edit only to change cells, or to add Markdown."
)


def with_open_notebook(host: KernelHost, task: Task, focus: Json | None = None) -> Task:
    """`focus` is where the person was when they wrote in the sidebar. A cell's turn has none."""

    def background(privacy: Privacy) -> str:
        try:
            bridge = host.editor.bridge
            cells = bridge.outline()["cells"] if bridge else None
        except ToolError:
            cells = None
        parts = [task.background(privacy)]
        if cells is not None:
            host.state_as_it_was.resources.get(SeenCells).saw(cells)
            parts.append(_Page(host, cells, privacy, focus).text(task.prompt))
        return "\n\n".join(filter(None, parts))

    return task._replace(background=background)


class _Page:
    def __init__(
        self, host: KernelHost, cells: list[Json], privacy: Privacy, focus: Json | None
    ) -> None:
        self._host = host
        self._cells = cells
        self._privacy = privacy
        self._focus = focus or {}
        self._place = {cell["id"]: index for index, cell in enumerate(cells)}

    def text(self, prompt: str) -> str:
        session = self._host.state_as_it_was
        model = session.running.model if session.running else None
        wanted = {self._mentioned(n): f"@cell:{n}" for n in _MENTION.findall(prompt)}
        if selection := self._focus.get("selection"):
            selection = f"The text that the user has selected:\n{self._selected(selection)}"
        if model and model.small:  # It copies any code that it sees, so it gets only what is asked.
            return "\n\n".join(filter(None, [*self._in_full(wanted), selection]))
        active = self._place.get(self._focus.get("active"))
        for id in self._focus.get("selected", ()):
            if id != self._focus.get("active"):
                wanted.setdefault(self._place.get(id, -1), "A selected cell")
        if active is not None:
            wanted[active] = " and ".join(filter(None, ["The active cell", wanted.get(active)]))
        centre = active if active is not None else self._place.get(self._host.frontend.cell_id, 0)
        parts = [self._outline(centre), *self._in_full(wanted), selection]
        return "\n\n".join(filter(None, [*parts, FROM_SIDEBAR if self._focus else ""]))

    def _mentioned(self, number: str) -> int:
        """Cells may have moved since the prompt was written."""
        ids = self._focus.get("mentioned", {})
        return self._place.get(ids[number], -1) if number in ids else int(number) - 1

    def _selected(self, text: str) -> str:
        """Only the text around a selection may show that it is a secret, or part of one."""
        redact = self._privacy.redact
        around = (cell["source"] for cell in self._cells if cell["id"] == self._focus.get("active"))
        shown = redact(text)
        if self._privacy.schema_only or any(text in s and shown not in redact(s) for s in around):
            return "[withheld]"
        return clip(shown, _CELL_CHARACTERS)

    def _outline(self, centre: int) -> str:
        path, workspace = self._host.editor.path, self._host.state_as_it_was.host.workspace
        name = short_name(path, workspace) if path else "."
        start = max(0, min(centre - _OUTLINED // 2, len(self._cells) - _OUTLINED))
        lines = [
            f"{cell_name(index + 1, self._source(cell, 300))}: {cell['cell_type']} "
            f"index={index} id={cell['id']}"
            for index, cell in enumerate(self._cells[start : start + _OUTLINED], start)
        ]
        size = count(len(self._cells), "cell")
        head = f"The open notebook, {name}, has {size}:"
        return "\n".join([head, *lines, _NAMING])

    def _in_full(self, wanted: dict[int, str]) -> list[str]:
        return [
            f"{role} is cell {index + 1}, index={index} id={cell['id']}:\n"
            + self._source(cell, _CELL_CHARACTERS)
            for index, role in list(wanted.items())[:_MOST_IN_FULL]
            for cell in self._cells[index : index + 1 if index >= 0 else 0]
        ]

    def _source(self, cell: Json, limit: int) -> str:
        if self._privacy.schema_only and cell["cell_type"] != "code":
            return "[withheld]"
        return clip(self._privacy.redact(self._privacy.code(cell["source"])), limit)
