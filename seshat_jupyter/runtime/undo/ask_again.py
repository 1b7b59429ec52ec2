"""Takes back a cell's earlier runs before it asks again."""

import ast
import contextlib
import os
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Protocol

from seshat_jupyter.analysis.flow import bound_afresh, flow_of, statements_of
from seshat_jupyter.effects import mentions
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.checkpoints import Checkpoint


class Order(Protocol):
    """Where the code that has run stands in the notebook, seen from the cell that asks."""

    def is_above(self, position: int) -> bool: ...

    def is_surely_below(self, position: int) -> bool: ...

    def ran_all_above(self, since: int) -> bool:
        """Whether every cell above has run from that position on, as in Run All."""


class _Taken(NamedTuple):
    run: Checkpoint
    position: int
    spared: frozenset[str]
    was_last: bool


class Retraction:
    """Undoes the cell's `runs`, newest first, and the later turns that changed the same things.

    What the person's cells below did to those is set aside too. Undo brings all of it back.

    Attributes:
        restored: What was put back.
        missed: What is not as it was before the cell first ran.
        left_over: What its runs made, and what is still there.
        read_above: The files that were put back, of which a cell above has read the changed form.
        stays: What its runs did outside the kernel.
    """

    def __init__(
        self,
        session: SessionState,
        runs: Sequence[Checkpoint],
        order: Order,
        spare: Collection[str],
    ) -> None:
        self.restored: set[str] = set()
        self.missed: list[str] = []
        self.left_over: set[str] = set()
        self.read_above: set[str] = set()
        self.stays = list(dict.fromkeys(line for run in runs for line in run.lasting))
        self._session, self._timeline, self._order = session, session.timeline, order
        self._spare = frozenset(spare)
        self._taken: list[_Taken] = []
        try:
            for run in reversed(self._entangled(runs)):
                self._consider(run, run is runs[-1])
        except BaseException:
            self.put_back()
            raise

    @property
    def runs(self) -> list[Checkpoint]:
        return [taken.run for taken in self._taken]

    def cancel(self, failed: Checkpoint | None) -> None:
        """Put everything back as it was, because the new turn came to nothing."""
        if failed and self._taken:
            self._timeline.done.remove(failed)
            self._timeline.move_conversation(failed, "undo")
        self.put_back()

    def put_back(self) -> None:
        for run, position, spared, was_last in reversed(self._taken):
            self._timeline.swap(run, "redo", spared)
            self._timeline.done.insert(position, run)
            if was_last:
                self._timeline.move_conversation(run, "redo")

    def conflicts(self) -> set[str]:
        """Name what `take_back` would overwrite. Each run expects the later ones to be gone."""
        with contextlib.ExitStack() as rollback:
            for taken in self._taken:
                if found := set(taken.run.conflicts()) - taken.spared:
                    return found
                if taken is not self._taken[-1]:
                    self._timeline.swap(taken.run, "undo", taken.spared)
                    rollback.callback(self._timeline.swap, taken.run, "redo", taken.spared)
        return set()

    def take_back(self) -> None:
        for taken in self._taken:
            self._take(taken)

    def _take(self, taken: _Taken) -> None:
        self._timeline.swap(taken.run, "undo", taken.spared)
        self._timeline.done.remove(taken.run)
        if taken.was_last:
            self._timeline.move_conversation(taken.run, "undo")

    def _entangled(self, own: Sequence[Checkpoint]) -> list[Checkpoint]:
        """A later turn that stayed could bring the old values back, when it is undone itself."""
        found: list[Checkpoint] = []
        names: set[str] = set()
        for run in self._timeline.done if own else ():
            is_later = found and run.steps and not self._order.is_above(run.steps[0].position)
            if run in own or (is_later and not names.isdisjoint(run.names)):
                found.append(run)
                names |= set(run.names) - self._spare
        return found

    def _consider(self, run: Checkpoint, is_latest: bool) -> None:
        timeline, order, names = self._timeline, self._order, set(run.names)
        sources = self._session.host.runner.sources
        start = run.steps[-1].position + 1 if run.steps else len(sources)
        since = [n for n in range(start, len(sources)) if n not in timeline.void]
        lost = {line.partition(" (")[0]: line for line in run.unrestorable}
        # A cell above has bound these afresh, which leaves nothing of the run in them.
        afresh = bound_afresh(
            names | lost.keys(), (sources[n] for n in since if not order.is_surely_below(n))
        )
        conflicts = set(run.conflicts()) - afresh - self._spare
        above = [sources[n] for n in since if order.is_above(n)]
        if order.ran_all_above(start):
            below = _union(flow_of(sources[n]).writes for n in since if not order.is_above(n))
            from_below = below - _union(flow_of(source).names for source in above)
            if conflicts - from_below or run.expired:  # They have rebuilt it in place.
                left = names - (conflicts - from_below) - afresh - self._spare
                made = bound_afresh(left, (step.source for step in run.steps if step.stands))
                self.left_over |= made
                self.missed += sorted(left - made)
                return
        else:
            self.missed += sorted(conflicts & _union(flow_of(source).writes for source in above))
            self.missed += [line for name, line in lost.items() if name not in afresh]
            self.missed += [str(e) for step in run.steps for e in step.lasting if e.local]
            if run.expired:
                self.missed += ["its variables (dropped to stay under undo_memory)"] * is_latest
                return
        if run.has_files:
            self.read_above |= self._read_by(above, names - conflicts)
        spared = frozenset(afresh) | self._spare
        taken = _Taken(run, timeline.done.index(run), spared, run is timeline.done[-1])
        self._take(taken)
        self._taken.append(taken)
        self.restored |= names - spared

    def _read_by(self, sources: Sequence[str], names: set[str]) -> set[str]:
        """Return the files among `names` from which that code has made a variable."""
        namespace, workspace = self._session.host.runner.namespace, self._session.host.workspace
        files, found = {os.path.realpath(workspace / name): name for name in names}, set()
        for statement in (each for source in sources for each in statements_of(source)):
            named = files.keys() & mentions.in_code(ast.unparse(statement), namespace).paths
            for variable in flow_of(statement).writes if named else ():
                # A variable that only holds the path has not read it.
                found |= named.difference(mentions.in_code(variable, namespace).paths)
        return {files[path] for path in found}

    def settle(self, prompt: str) -> None:
        """Leave the runs taken back with no new turn, in a way that undo reverses."""
        self._timeline.push(Checkpoint(prompt, replaced=self))


def _union(sets: Iterable[set[str]]) -> set[str]:
    return {name for names in sets for name in names}
