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
from seshat_jupyter.runtime.loop.task import ran_cleanly
from seshat_jupyter.store.cell_changes import CellChanges
from seshat_jupyter.store.checkpoints import Checkpoint


class NewCells:
    """A repair is held back until the turn ends, and then offered in place of the failed cell."""

    def __init__(self, host: KernelHost, watch: Watch, repairing: Json | None) -> None:
        self._host = host
        self._watch = watch
        self._repairing = repairing
        self._cells: list[Json] = []
        self._landed = 0
        self._recorded: set[str] = set()
        self._tab: object = None

    @property
    def _checkpoint(self) -> Checkpoint:
        running = self._host.state_as_it_was.running
        assert running
        return running.checkpoint

    def after_call(self) -> None:
        self._cells += map(self._as_cell, self._watch.steps[len(self._cells) :])
        if not self._repairing:
            self._land()

    def finish(self, response: Response) -> None:
        self.after_call()
        if self._repairing and response.stop_reason == "end_turn" and self._offer_repair():
            return
        if problem := self._land(last=True):
            text = f"The code ran, but was not added to the notebook. {problem}"
            self._watch.view.add("notice", text=text, level="warning")

    def _as_cell(self, outputs: StepOutputs) -> Json:
        step, shell = outputs.step, self._host.shell
        number = shell.execution_count
        shell.history_manager.store_inputs(number, step.source, step.code)
        shell.execution_count += 1
        shown = outputs.left()
        return {
            "id": new_id(),
            "cell_type": "code",
            "source": step.code.strip("\n"),
            "execution_count": number,
            # With the tag, Run All and nbclient carry on past a step that failed, as the turn did.
            "metadata": {"trusted": True} | ({"tags": ["raises-exception"]} if step.error else {}),
            "outputs": [
                o | {"execution_count": number} if "execution_count" in o else o for o in shown
            ],
        }

    def _land(self, last: bool = False) -> str | None:
        """Return what stood in the way, if anything. A later call tries again."""
        if len(self._cells) == (0 if last else self._landed):
            return None
        try:
            if (bridge := self._host.editor.bridge) is None:
                return GONE if self._landed < len(self._cells) else None
            # A page that was reloaded has lost the cells that were not saved.
            if cells := self._cells[self._landed if bridge.tab is self._tab else 0 :]:
                bridge.land(cells)
                # Not what the tab says it added: a Stop may have cut an earlier attempt short.
                added = {cell["id"] for cell in cells} - self._recorded
                after = bridge.outline()["cells"]
                self._changes(bridge).record([c for c in after if c["id"] not in added], after)
                self._recorded |= added
        except ToolError as error:
            return str(error)
        self._landed, self._tab = len(self._cells), bridge.tab
        return None

    def _changes(self, bridge: TabBridge) -> CellChanges:
        return CellChanges.of(self._checkpoint, bridge, bridge.tab.path.rpartition("/")[2])

    def _offer_repair(self) -> bool:
        assert self._repairing
        checkpoint, id, old = self._checkpoint, self._repairing["active"], self._repairing["source"]
        if not ran_cleanly(checkpoint):
            self._watch.view.add("notice", text=NOT_CHECKED, level="warning")
            return False
        self._host.history.last_error = None
        code = repaired_code(checkpoint, self._host.shell.user_ns)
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
