"""Takes back a cell's earlier runs before it asks again, where that is safe."""

from collections.abc import Sequence
from typing import NamedTuple

from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.undo.code_flow import later_use
from seshat_jupyter.store.checkpoints import Checkpoint


class _Taken(NamedTuple):
    run: Checkpoint
    position: int
    superseded: frozenset[str]
    was_last: bool


class Retraction:
    """Undoes `runs`, newest first, until it meets one that later work rests on.

    Attributes:
        standing: The runs whose effects are still in place, oldest first.
        restored: The variables that were put back.
    """

    def __init__(self, session: SessionState, runs: Sequence[Checkpoint]) -> None:
        self.standing: list[Checkpoint] = []
        self.restored: set[str] = set()
        self._session = session
        self._timeline = session.timeline
        self._taken: list[_Taken] = []
        for run in reversed(runs):
            self._consider(run)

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
        for run, position, superseded, was_last in reversed(self._taken):
            self._timeline.swap(run, "redo", superseded)
            self._timeline.done.insert(position, run)
            if was_last:
                self._timeline.move_conversation(run, "redo")

    def take_back(self) -> None:
        for taken in self._taken:
            self._take(taken)

    def _take(self, taken: _Taken) -> None:
        self._timeline.swap(taken.run, "undo", taken.superseded)
        self._timeline.done.remove(taken.run)
        if taken.was_last:
            self._timeline.move_conversation(taken.run, "undo")

    def _consider(self, run: Checkpoint) -> None:
        timeline, names = self._timeline, set(run.names)
        standing = {step.position for other in self.standing for step in other.steps}
        sources = self._session.host.runner.sources
        start = run.steps[-1].position + 1 if run.steps else len(sources)
        skipped = timeline.void | standing
        use = later_use(names, (sources[n] for n in range(start, len(sources)) if n not in skipped))
        # Run All binds the inputs afresh, which leaves nothing of the run to rest on.
        rested_on = (use.built_on or bool(self.standing)) and not use.superseded
        changed_since = set(run.conflicts()) - use.superseded
        if self.standing and use.superseded:
            return
        lost = run.expired or bool(run.unrestorable)
        if changed_since or (names and rested_on) or (lost and not use.superseded):
            self.standing.insert(0, run)
            return
        taken = _Taken(run, timeline.done.index(run), use.superseded, run is timeline.done[-1])
        self._taken.append(taken)
        self._take(taken)
        self.restored |= names - use.superseded
