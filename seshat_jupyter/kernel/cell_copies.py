"""Copies of the agent's cells that the notebook's file lacks, for the page after a reload.

One tab holds each cell, and says how it stands in a note. The kernel adds what the cell puts out.
When the holder is gone, a tab that claims the notebook gets both, and follows the run from there.
The other end is labextension/lib/cell-copies.js.
"""

import json
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from seshat_jupyter.kernel.cell_record import OUTPUTS, UPDATE, CellRecord
from seshat_jupyter.kernel.link import Json, SidebarLink, Tab
from seshat_jupyter.kernel.tap import OutputTap

Edit = Callable[[str], str | None]

MOST_BYTES = 50_000_000


class _Copy:
    """`tabs` have held it, and the last one does. `edits` wait for a holder's next note."""

    def __init__(self) -> None:
        self.note: Json | None = None
        self.record: CellRecord | None = None
        self.tabs: list[str] = []
        self.edits: list[Edit] = []
        self.is_noted = False

    @property
    def holder(self) -> str:
        return self.tabs[-1] if self.tabs else ""


class CellCopies:
    """All changes are made on the thread that sends outputs, and so in their order."""

    def __init__(self, shell: Any, link: SidebarLink) -> None:
        self._shell = shell
        self._link = link
        self._copies: dict[str, _Copy] = {}
        self._tap: OutputTap | None = None
        link.on_copies = self._hear

    def holder_of(self, cell: str | None) -> str | None:
        """The id of the tab that has this cell unsaved, or had it last."""
        copy = self._copies.get(cell or "")
        return copy.holder if copy and copy.note else None

    def record_this_cell(self) -> None:
        """For a cell that loads the extension itself, and whose note therefore comes late."""
        self._soon(self._begin, self._shell.kernel.get_parent(), True)

    def edit_later(self, cell: str, edit: Edit) -> str | None:
        """Change a cell's text once a tab has it. Return the old text, if that is to change."""
        copy = self._copies.get(cell)
        if not (copy and copy.note and (old := copy.note["source"])) or edit(old) is None:
            return None
        self._soon(copy.edits.append, edit)
        self._soon(self._send_edits, cell, copy)
        return str(old)

    def add(self, cells: list[Json], tab: Tab) -> None:
        """Keep new cells that have already run, whether or not `tab` is there to get them."""
        self._soon(self._add, cells, tab)

    def _soon(self, work: Callable[..., None], *arguments: object) -> None:
        if self._tap is None:
            self._tap = OutputTap(self._shell.kernel, self._on_output, lambda: bool(self._copies))
            self._shell.events.register("pre_run_cell", self._before_cell)
            self._shell.events.register("post_run_cell", self._after_cell)
        self._tap.soon(partial(work, *arguments))

    def _send(self, tab: str, kind: str, **data: object) -> None:
        assert self._tap
        self._link.send(kind, through=self._tap.socket, tab=tab, **data)

    def _hear(self, tab: str, data: Json) -> None:
        if "notes" in data:
            self._soon(self._take_notes, tab, data["notes"], data.get("runs"))
        elif self._copies:
            self._soon(self._claim, tab, data.get("asked", 0))

    def _may_hold(self, info: Any) -> bool:
        """The first note may still be on its way to the other thread."""
        return bool(self._copies) or "%agent" in (info.raw_cell or "")

    def _before_cell(self, info: object) -> None:
        if self._may_hold(info):
            self._soon(self._begin, self._shell.kernel.get_parent(), False)

    def _after_cell(self, result: Any) -> None:
        if result is not None and self._may_hold(result.info):
            payloads = self._shell.payload_manager.read_payload()
            added = (p["text"] for p in payloads if "text" in p and p.get("replace") is False)
            end = {"count": result.execution_count, "proposal": next(added, None)}
            self._soon(self._end, self._shell.kernel.get_parent()["header"]["msg_id"], end)

    def _take_notes(self, tab: str, notes: dict[str, Json | None], runs: str | None) -> None:
        """A note of None says that the file has the cell. `runs` is a cell that the tab runs."""
        for cell, note in notes.items():
            copy = self._copies.setdefault(cell, _Copy())
            if cell == runs or not copy.tabs:
                copy.tabs.append(tab)
            if cell == runs and copy.record and copy.record.end:
                copy.record, copy.edits = None, []
            if copy.holder != tab:
                continue
            if note is None:
                del self._copies[cell]
            else:
                copy.note, copy.is_noted = note, True
                self._send_edits(cell, copy)

    def _send_edits(self, cell: str, copy: _Copy) -> None:
        if not (copy.edits and copy.is_noted and copy.note and copy.holder in self._link.tabs):
            return
        edits, copy.edits = copy.edits, []
        if old := copy.note["source"]:
            for edit in edits:
                copy.note["source"] = edit(copy.note["source"]) or copy.note["source"]
            change = {"id": cell, "expected": old, "source": copy.note["source"]}
            self._send(copy.holder, "call", id=0, method="rewrite", arguments=change)

    def _claim(self, id: str, asked: float) -> None:
        """A holder that has crashed says nothing. It has lost its cells if silent since `asked`."""
        tabs, taken, is_held = dict(self._link.tabs), [], False
        for cell, copy in self._copies.items():
            if not (id in tabs and copy.note and copy.note["path"] == tabs[id].path):
                continue
            if copy.holder in tabs and tabs[copy.holder].heard >= asked:
                is_held |= copy.holder != id
            elif copy.holder != id:
                self._link.forget(copy.holder)
                copy.tabs.append(id)
                copy.is_noted = False
                taken.append(cell)
        self._hand_over(id, taken)
        if is_held and not asked:
            self._send(id, "held", asked=time.monotonic())
            self._link.send("roll")

    def _hand_over(self, tab: str, cells: list[str]) -> None:
        def whole(cell: str) -> Json:
            copy = self._copies[cell]
            # Where the server runs the cells, it also writes their outputs.
            is_ours = copy.record and copy.record.sender in copy.tabs
            run = copy.record.whole() if copy.record and is_ours else None
            return {"id": cell, "note": copy.note, "run": run}

        if cells:
            self._send(tab, "copies", copies=list(map(whole, cells)))

    def _add(self, cells: list[Json], tab: Tab) -> None:
        for cell in (cell for cell in cells if cell["id"] not in self._copies):
            copy = self._copies[cell["id"]] = _Copy()
            count, copy.tabs = cell["execution_count"], [tab.id]
            copy.note = {"path": tab.path, "source": cell["source"], "count": count}
            copy.note["metadata"] = cell["metadata"]
            copy.record = CellRecord("", tab.id)
            copy.record.end = {"count": count}
            for output in cell["outputs"]:
                copy.record.add(output["output_type"], output, len(json.dumps(output)))
        self._keep_within_bounds()
        if tab.id not in (tabs := dict(self._link.tabs)):  # Its successor may just have come.
            for id in tabs:
                self._claim(id, 0)

    def _begin(self, request: Json, without_a_note: bool) -> None:
        cell, header = (request.get("metadata") or {}).get("cellId"), request["header"]
        if cell and without_a_note and cell not in self._copies:
            # Any earlier one like it was from a frontend that sends no notes.
            self._copies = {id: copy for id, copy in self._copies.items() if copy.note}
            self._copies[cell] = _Copy()
        copy = self._copies.get(cell or "")
        if cell and copy and not (copy.record and copy.record.request == header["msg_id"]):
            copy.record = CellRecord(header["msg_id"], header["session"])
            if copy.note and copy.holder != header["session"]:  # It was queued before a reload.
                self._hand_over(copy.holder, [cell])

    def _end(self, request: str, end: Json) -> None:
        for copy in self._copies.values():
            if copy.record and copy.record.request == request:
                copy.record.end = end
                self._send(copy.holder, "ended", request=request, end=end)

    def _on_output(self, kind: str, request: str, read: Callable[[], Json], size: int) -> None:
        if kind != UPDATE and kind not in OUTPUTS:
            return
        records = self._records()
        own = next((record for record in records if record.request == request), None)
        if own is None and "display" not in kind:
            return
        content = read()
        for record in records:
            record.update(content, size)
        if own and kind != UPDATE:
            own.add(kind, content, size)
        self._keep_within_bounds()

    def _records(self) -> list[CellRecord]:
        return [copy.record for copy in self._copies.values() if copy.record]

    def _keep_within_bounds(self) -> None:
        records = self._records()
        while (excess := sum(record.size for record in records) - MOST_BYTES) > 0:
            largest = max(records, key=lambda record: record.size)
            largest.shrink(largest.size - excess)
