"""Asking from a `%%agent` cell: what is taken back first, and what model and person are told."""

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

from seshat_jupyter.analysis.flow import flow_of, imports_of
from seshat_jupyter.core.errors import ToolError, TurnError
from seshat_jupyter.core.text import listed
from seshat_jupyter.kernel.cell_order import CellOrder
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.out_of_date import offer
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.runtime.undo.ask_again import Retraction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views.html import AMBER, note

_AGAIN = (
    "This prompt is a new version of a cell. What that cell did before has been taken back, and "
    "your code replaces its code. So start from the variables as they are now."
)
_PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf", ".eps", ".gif", ".webp")


class Asking:
    """Making one takes back the cell's earlier `runs`. `old_code` is its block's."""

    def __init__(self, host: KernelHost, runs: Sequence[Checkpoint], old_code: str | None) -> None:
        self._host, self._show = host, host.frontend.show
        self._is_again = bool(runs) or old_code is not None
        self._order = CellOrder(host, [step.position for run in runs for step in run.steps])
        imports = imports_of(old_code or "")
        self._imports = {
            line: name.partition(".")[0]
            for name, line in imports.items()
            if name == "*" or self._order.others_mention(name.partition(".")[0])
        }
        self.retraction = Retraction(host.state, runs, self._order, self._imports.values())
        self._require_the_earlier_state(runs)
        self._require_fresh_reads()
        variables = host.runner.variables()
        self._below = {n: cell for n, cell in self._order.made_below().items() if n in variables}
        if restored := self.retraction.restored:
            self._show(note(f"Took back what this cell had done to {listed(sorted(restored))}."))
        if stays := self.retraction.stays:
            self._show(note(f"Of what it did before, this stays done: {listed(stays, 5)}.", AMBER))

    def _require_the_earlier_state(self, runs: Sequence[Checkpoint]) -> None:
        """The person is stopped once. Running the cell again at once means: go on."""
        host, missed = self._host, list(dict.fromkeys(self.retraction.missed))
        if not missed:
            return
        said = f"What this cell did to {listed(missed, 5)} cannot be taken back."
        if host.stopped_at == (here := (runs[-1].id, len(host.runner.sources))):
            self._show(note(f"{said} The new code starts from there.", AMBER))
            return
        host.stopped_at = here
        self.retraction.cancel(None)
        self._stop(
            f"{said} The model was not asked. Run the cells above first, or run this cell again "
            "to go on from the present state."
        )

    def _require_fresh_reads(self) -> None:
        """The files stay put back, or the cells above would read the changed ones again."""
        if files := listed(sorted(self.retraction.read_above), 5):
            self.retraction.settle(f"Take back what a cell did to {files}")
            self._stop(
                f"Took back what this cell had done to {files}, but a cell above has read that "
                "since. The model was not asked. Run the cells above again, then this one."
            )

    def _stop(self, why: str) -> NoReturn:
        if self._order.is_known:
            run = partial(self._run_cells, self._order.ids_through_this())
            offer(self._host.frontend, "Run the cells above, then this one", run)
        raise TurnError(why)

    def background(self, privacy: Privacy) -> str:
        said = [_AGAIN] * self._is_again
        if stays := [*self.retraction.stays, *self.retraction.missed]:
            what = "some of it" if privacy.schema_only else listed(stays, 10)
            said.append(f"But this could not be taken back: {what}.")
        if below := sorted(filter(privacy.shows_names, self._below)):
            said.append(
                f"Cells below this one made or changed {listed(below, 30)}. Run All reaches this "
                "cell first, so do not rely on what they did."
            )
        return " ".join(said)

    def with_imports(self, code: str) -> str:
        """Other cells may need what the old code imported."""
        namespace, own, lines = self._host.shell.user_ns, imports_of(code).values(), []
        for line, name in self._imports.items():
            if line not in own:
                with contextlib.suppress(Exception):
                    if name not in namespace:
                        exec(line, namespace)
                    lines.append(line)
        return "\n".join(filter(None, [*lines, code]))

    def report(self, turn: Checkpoint, code: str) -> None:
        """Say what Run All would now do differently."""
        order, retraction = self._order, self.retraction
        inputs = flow_of(code).inputs
        used = {name: self._below[name] for name in sorted(inputs & self._below.keys())}
        used |= order.written_below(code)
        for cell in dict.fromkeys(used.values()):
            names = listed(sorted(name for name in used if used[name] is cell))
            where = "below" if order.is_known else "which ran later"
            self._warn(
                f"This code uses {names}, which was made or changed by {order.name(cell)}, {where}."
                " Run All reaches this cell first, so it may fail or give another result."
            )
        if left := sorted(inputs & retraction.left_over):
            self._warn(f"This code uses {listed(left)}, which only this cell's old code made.")
        if not self._is_again:
            return
        changed = {n for n in (*retraction.restored, *turn.names) if not n.startswith("cells of ")}
        taken = {step.position for run in retraction.runs for step in run.steps}
        drawing = (run for run in (*retraction.runs, turn) if any(s.made_figure for s in run.steps))
        figures = {name for run in drawing for name in run.names if name.endswith(_PICTURES)}
        if cells := order.resting_on(changed, taken, figures):
            ids = list(filter(None, map(order.editor_id, cells)))
            run = partial(self._run_cells, ids) if order.is_known else None
            self._host.out_of_date.show({cell: order.name(cell) for cell in cells}, run)

    def _run_cells(self, ids: list[str]) -> None:
        with contextlib.suppress(ToolError):
            if bridge := self._host.editor.bridge:
                bridge.run(ids)

    def _warn(self, text: str) -> None:
        self._show(note(text, AMBER))
