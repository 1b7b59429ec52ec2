"""Puts the code of a sidebar turn in the notebook, as ordinary cells with their outputs."""

from difflib import unified_diff

from seshat_jupyter.core.approval import ApprovalRequest
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.core.results import Preview, Response
from seshat_jupyter.documents.ipynb.cells import new_id
from seshat_jupyter.kernel.bridge import TabBridge
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.link import GONE, Json
from seshat_jupyter.kernel.outputs import StepOutputs
from seshat_jupyter.kernel.sidebar.feed import Watch
from seshat_jupyter.runtime.loop.repair import NOT_CHECKED, repaired_code
from seshat_jupyter.runtime.loop.task import Task, ran_cleanly
from seshat_jupyter.runtime.undo.kept_code import INTERRUPTED, Kept, Piece, keep
from seshat_jupyter.store.cell_changes import CellChanges
from seshat_jupyter.store.checkpoints import Checkpoint


class NewCells:
    """A repair is held back until the turn ends, and then offered in place of the failed cell."""

    def __init__(self, host: KernelHost, watch: Watch, task: Task, repairing: Json | None) -> None:
        self._host = host
        self._watch = watch
        self._task = task
        self._repairing = repairing
        self._by_position: dict[int, Json] = {}
        self._cells: list[Json] = []
        self._landed: set[str] = set()
        self._recorded: set[str] = set()
        self._tab: object = None

    @property
    def _checkpoint(self) -> Checkpoint:
        running = self._host.state_as_it_was.running
        assert running
        return running.checkpoint

    def after_call(self) -> None:
        outputs = {each.step.position: each for each in self._watch.steps}
        pieces = [p for p in self._kept().pieces if p.step.position in outputs]
        pieces = [p for p in pieces if _fails_again(p) or p.code.strip() not in ("", INTERRUPTED)]
        for piece in pieces:
            if (position := piece.step.position) not in self._by_position:
                self._by_position[position] = self._as_cell(piece, outputs[position])
        self._cells = [self._by_position[piece.step.position] for piece in pieces]
        if not self._repairing:
            self._land()

    def finish(self, response: Response | None) -> None:
        self.after_call()
        self._host.state_as_it_was.timeline.note_kept(kept := self._kept())
        for remark in kept.remarks:
            self._watch.view.add("notice", text=remark, level="warning")
        is_answered = response is not None and response.stop_reason == "end_turn"
        if self._repairing and is_answered and self._offer_repair():
            return
        if problem := self._land(last=True):
            text = f"The code ran, but was not added to the notebook. {problem}"
            self._watch.view.add("notice", text=text, level="warning")
        for position, cell in self._by_position.items():
            self._host.history.note_run(cell["id"], cell["source"], position + 1)

    def _kept(self) -> Kept:
        return keep(self._checkpoint.steps, (), self._host.shell.user_ns)

    def _as_cell(self, piece: Piece, outputs: StepOutputs) -> Json:
        step, shell = outputs.step, self._host.shell
        fails_again = _fails_again(piece)
        source = (step.code if fails_again else piece.code).strip("\n")
        number = shell.execution_count
        shell.history_manager.store_inputs(number, step.source, source)
        shell.execution_count += 1
        shown = [o for o in outputs.left() if fails_again or o["output_type"] != "error"]
        return {
            "id": new_id(),
            "cell_type": "code",
            "source": source,
            "execution_count": number,
            "metadata": {"trusted": True} | ({"tags": ["raises-exception"]} if fails_again else {}),
            "outputs": [
                o | {"execution_count": number} if "execution_count" in o else o for o in shown
            ],
        }

    def _land(self, last: bool = False) -> str | None:
        """Return what stood in the way, if anything. A later call tries again."""
        wanted = {cell["id"] for cell in self._cells}
        if wanted == self._landed and not (last and wanted):
            return None
        try:
            if (bridge := self._host.editor.bridge) is None:
                return self._leave_for_the_next_page() if last else GONE
            # A page that was reloaded has lost the cells that were not saved.
            there = self._landed if bridge.tab is self._tab else set()
            if cells := [cell for cell in self._cells if cell["id"] not in there]:
                if copies := self._host.editor.copies:
                    copies.add(cells, bridge.tab)
                bridge.land(cells, self._last_that_ran(bridge.outline()["cells"]))
                # Not what the tab says it added: a Stop may have cut an earlier attempt short.
                added = {cell["id"] for cell in cells} - self._recorded
                after = bridge.outline()["cells"]
                self._changes(bridge).record([c for c in after if c["id"] not in added], after)
                self._recorded |= added
            if replaced := self._landed - wanted:
                live = bridge.read()["cells"]
                self._changes(bridge).apply(live, [c for c in live if c["id"] not in replaced])
        except ToolError as error:
            return str(error)
        self._landed, self._tab = wanted, bridge.tab
        return None

    def _leave_for_the_next_page(self) -> str | None:
        editor, wanted = self._host.editor, {cell["id"] for cell in self._cells}
        if wanted == self._landed:
            return None
        if self._landed - wanted or not (editor.copies and (bridge := editor.last_bridge)):
            return GONE
        cells = [cell for cell in self._cells if cell["id"] not in self._recorded]
        editor.copies.add(cells, bridge.tab)
        self._changes(bridge).record([], cells)
        return None

    def _last_that_ran(self, cells: list[Json]) -> str | None:
        """In a notebook that was opened again, a cell's count may be an earlier kernel's."""
        history, inputs = self._host.history, self._host.shell.history_manager.input_hist_raw
        ids = {cell.id for cell in history.executed} | self._recorded
        for cell in reversed(cells):
            if count := cell.get("execution_count"):
                typed = inputs[count].strip() if count < len(inputs) else None
                if cell["id"] in ids or typed == cell["source"].strip():
                    return str(cell["id"])
        return None

    def _changes(self, bridge: TabBridge) -> CellChanges:
        return CellChanges.of(self._checkpoint, bridge, bridge.tab.path.rpartition("/")[2])

    def _offer_repair(self) -> bool:
        assert self._repairing
        checkpoint, id, old = self._checkpoint, self._repairing["active"], self._repairing["source"]
        if not (ran_cleanly(checkpoint) and self._cells):
            self._watch.view.add("notice", text=NOT_CHECKED, level="warning")
            return False
        self._host.history.last_error = None
        code = repaired_code(self._task, self._kept())
        diff = list(unified_diff(old.split("\n"), code.split("\n"), lineterm="", n=10_000))[3:]
        preview = Preview("\n".join(diff or (f" {n}" for n in old.split("\n"))), "diff", "source")
        request = ApprovalRequest(
            id, "Replace the failed cell", {"source": code}, "caution", preview, "", True
        )
        try:
            decision = self._host.person.approve(request)
        except KeyboardInterrupt:
            return False
        if not (decision and decision.allow):
            return False
        repaired = self._cells[-1] | {"id": id, "source": code}
        if decision.arguments and decision.arguments["source"] != code:  # That text has not run.
            repaired |= {**decision.arguments, "outputs": [], "execution_count": None}
        try:
            self._replace(id, old, repaired)
        except ToolError as error:
            self._watch.view.add("notice", text=str(error), level="warning")
            return False
        self._host.history.note_run(id, repaired["source"])
        return True

    def _replace(self, id: str, old: str, repaired: Json) -> None:
        if (bridge := self._host.editor.bridge) is None:
            raise ToolError(GONE)
        live = bridge.read()["cells"]
        if (cell := next((cell for cell in live if cell["id"] == id), None)) is None:
            raise ToolError("The failed cell is gone, so the repair is added as a new one.")
        repaired["metadata"] = cell["metadata"] | {"trusted": True}
        before = [cell | {"source": old} if other is cell else other for other in live]
        self._changes(bridge).apply(
            before, [repaired if other is cell else other for other in live]
        )


def _fails_again(piece: Piece) -> bool:
    """Such a step lands whole, with a tag by which Run All carries on past it, as the turn did.

    On a second run a missing name may be there, and the step would then be applied twice.
    """
    return piece.step.error not in ("", "KeyboardInterrupt", "NameError") and not piece.held
