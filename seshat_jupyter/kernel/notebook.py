"""The client, session and person behind one kernel's magics."""

import contextlib
import time
from functools import cached_property
from typing import Any

from seshat_jupyter.client import Client
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.history import CellHistory
from seshat_jupyter.kernel.kept_cells import CellRun
from seshat_jupyter.kernel.open_notebook import HostNotebook
from seshat_jupyter.kernel.person import Person
from seshat_jupyter.kernel.runner import KernelRunner
from seshat_jupyter.kernel.undo_offer import UndoOffer
from seshat_jupyter.runtime.runner import CodeRunner
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.timeline import Direction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.kept import mark_undone
from seshat_jupyter.store.log import is_saved
from seshat_jupyter.store.records import read_records, write_record
from seshat_jupyter.views.html import AMBER, note

_CONVERSATIONS = "notebooks"


class Notebook:
    def __init__(self, shell: Any, history: CellHistory) -> None:
        self.shell = shell
        self.history = history
        self.frontend = Frontend(shell)
        self.person = Person(self.frontend)
        self.runner = KernelRunner(shell, history)
        self.undo_offer = UndoOffer(self)
        self.cell_is_running = True
        self.editor = HostNotebook(shell, self.frontend, history)
        self.path = self.editor.named_path
        self._next_trim = (0, 0.0)
        self._remembered: str | None = None

    @property
    def session(self) -> Session:
        """The session, with the environment and the settings files as they are now."""
        self._session.reload_settings()
        return self._session

    def remember_session(self) -> None:
        """Note which conversation this notebook has, for the next kernel."""
        if self.path and self._remembered != self._session.id:
            self._remembered = self._session.id
            with contextlib.suppress(
                OSError
            ):  # The log then cannot be written either, and says so.
                write_record(_CONVERSATIONS, str(self.path), self._remembered)

    def reverse(self, direction: Direction, force: bool) -> str:
        session = self.session
        said = str(session.undo(force=force) if direction == "undo" else session.redo(force=force))
        if direction == "undo" and _block_cell(session.timeline.undone[-1]):
            said += "\nThe %%agent cell with that prompt still shows its code, but will ask again."
        return said

    @cached_property
    def _session(self) -> Session:
        session = _KernelClient(self).create_session()
        session.timeline.on_reversal = _mark_block
        if self.path and session.settings.save_sessions:
            self._resume(session)
        self.shell.events.register("pre_run_cell", self._before_cell)
        self.shell.events.register("post_run_cell", self._after_cell)
        return session

    def _resume(self, session: Session) -> None:
        try:
            self._remembered = read_records(_CONVERSATIONS).get(str(self.path))
            if self._remembered and is_saved(self._remembered):
                session.resume(self._remembered)
        except ConfigError as error:
            session.conversation.notices.append(f"This is a new conversation. {error}")

    def _before_cell(self, info: object) -> None:
        self.cell_is_running = True

    def _after_cell(self, result: object) -> None:
        self.cell_is_running = False
        # A cell that drops a table can leave a checkpoint as its only owner. Counting that is slow
        # beside huge containers, so between turns it gets a fiftieth of the time at most.
        turn, started = self._session.turn_number, time.monotonic()
        if turn == self._next_trim[0] and started < self._next_trim[1]:
            return
        dropped = self._session.timeline.trim(self._session.settings.undo_memory)
        self._next_trim = (turn, started + 50 * (time.monotonic() - started))
        if dropped:
            text = (
                f"To stay under undo_memory, {count(dropped, 'old turn')} can no longer be undone."
            )
            self.frontend.show(note(text, AMBER))


def _block_cell(checkpoint: Checkpoint) -> CellRun | None:
    run = checkpoint.cell
    return run if isinstance(run, CellRun) and run.block and run.finished else None


def _mark_block(checkpoint: Checkpoint, direction: Direction) -> None:
    if (run := _block_cell(checkpoint)) and run.block:
        mark_undone(run.block, run.id, direction == "undo")


class _KernelClient(Client):
    _how_to_allow = (
        "To allow it in an unattended run, add an allow rule, use %%agent --mode bypass, "
        "or set SESHAT_PERMISSION_MODE=bypass."
    )

    def __init__(self, notebook: Notebook) -> None:
        self._runner = notebook.runner
        self._notebook = notebook.editor
        super().__init__(on_approval=notebook.person.approve, on_question=notebook.person.ask)

    def _create_runner(self, namespace: dict[str, Any]) -> CodeRunner:
        return self._runner
