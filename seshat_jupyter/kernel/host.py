"""The client, session and person behind one kernel's magics."""

import contextlib
import getpass
import time
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seshat_jupyter.client import Client
from seshat_jupyter.core.errors import ConfigError, SeshatError
from seshat_jupyter.core.settings import THIS_SESSION
from seshat_jupyter.core.text import count
from seshat_jupyter.kernel.between_turns import BetweenTurns
from seshat_jupyter.kernel.cell_copies import CellCopies
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.link import SidebarLink
from seshat_jupyter.kernel.open_notebook import HostNotebook
from seshat_jupyter.kernel.out_of_date import OutOfDate
from seshat_jupyter.kernel.person import Person
from seshat_jupyter.kernel.recent_cells import CellHistory
from seshat_jupyter.kernel.runner import KernelRunner
from seshat_jupyter.kernel.undo_offers import UndoOffers
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.models import choose_model, lacks_key
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store import notebook_links, undone
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.store.notebook_links import Notebook
from seshat_jupyter.views.html import AMBER, note
from seshat_jupyter.views.said import caught_warnings

if TYPE_CHECKING:
    from seshat_jupyter.kernel.sidebar.feed import Feed


class KernelHost:
    def __init__(
        self, shell: Any, history: CellHistory, link: SidebarLink | None, copies: CellCopies | None
    ) -> None:
        self.shell = shell
        self.history = history
        self.frontend = Frontend(shell)
        self.person = Person(self.frontend, copies)
        self.runner = KernelRunner(shell, history)
        self.undo_offers = UndoOffers(self.frontend, self._reverse_on_click)
        self.out_of_date = OutOfDate(self.frontend)
        self.stopped_at: object = None  # When asking again was last stopped, to say what is amiss.
        self.cell_is_running = False
        self.editor = HostNotebook(shell, self.frontend, history, link, copies)
        self.feed: Feed | None = None
        self.sharing: Any = None  # Made by `%agent_share`, whose code is loaded only then.
        self._link = link
        self._next_trim = (0, 0.0)
        self._undone_with: dict[str, str] = {}  # Redo brings back all that one Undo took.
        self._remembered: tuple[Notebook | None, str | None] = (None, None)
        if link:
            link.on_rename = self._after_rename
        shell.events.register("pre_run_cell", self._before_cell)
        shell.events.register("post_run_cell", self.after_cell)

    @property
    def path(self) -> Path | None:
        return self.editor.tab_path or self.editor.named_path

    def follow(self) -> "Feed":
        """From now on, keep the conversation in the form that the sidebar shows."""
        from seshat_jupyter.kernel.sidebar.feed import Feed

        assert self._link
        if self.feed is None:
            self.feed = self.person.feed = Feed(
                self._link, self.session, self.runner, self.frontend, lambda: self.cell_is_running
            )
            self.feed.refresh()
            self._link.announce()
        return self.feed

    def begin_magic(self) -> None:
        self.cell_is_running = True
        # Only a Jupyter Server sets this, and only its pages can have the sidebar.
        served = "JPY_SESSION_NAME" in self.editor.environment and self.frontend.interactive
        if self._link and (self._link.tabs or served):
            if self.editor.copies and "%agent" in self.frontend.cell_source:
                self.editor.copies.record_this_cell()
            with contextlib.suppress(ConfigError):  # The magic itself reports bad settings.
                self.follow()

    @property
    def session(self) -> Session:
        """The session, with the environment and the settings files as they are now."""
        self.state_as_it_was.reload_settings()
        return self.session_as_it_was

    @property
    def state(self) -> SessionState:
        return state_of(self.session)

    @property
    def state_as_it_was(self) -> SessionState:
        return state_of(self.session_as_it_was)

    def remember_session(self) -> None:
        """Note which conversation this notebook has, for the next kernel."""
        if (session := vars(self).get("session_as_it_was")) is None:
            return
        notebook, (_, earlier) = self.editor.identity(), self._remembered
        if notebook and self._remembered != (now := (notebook, session.id)):
            self._remembered = now
            with contextlib.suppress(OSError, ConfigError):  # The log fails too, and says so.
                notebook_links.link(notebook, session.id, instead_of=earlier)

    def reverse(self, direction: Direction, force: bool, turn: str | None = None) -> str:
        """Undo or redo the nearest turn, or as far as the one with an id, if that is still due."""
        from seshat_jupyter.kernel.cell_blocks import block_cell

        state = self.state_as_it_was
        timeline, through = state.timeline, None
        if turn:
            due = {
                run.id: run for run in (timeline.done if direction == "undo" else timeline.undone)
            }
            if (through := due.get(turn)) is None:
                return ""
            if direction == "redo":
                through = due.get(self._undone_with.get(turn, turn), through)
            else:
                self._undone_with[turn] = timeline.done[-1].id
        before = len(timeline.undone)
        lines = [str(state.reverse(direction, force, through))]
        runs = filter(None, map(block_cell, timeline.undone[before:]))
        if any(run.removed is None for run in runs):
            lines.append(
                "The %%agent cell with that prompt still shows its code, but will ask again."
            )
            if why := undone.save():
                lines.append(
                    f"That could not be saved ({why}). Delete that code from the cell, or it may "
                    "replay after a restart."
                )
        lines += state.conversation.notices
        state.conversation.notices.clear()
        said = "\n".join(lines)
        self.undo_offers.refresh(timeline)
        if self.feed:
            self.feed.say(said)
            self.feed.refresh()
        return said

    def _reverse_on_click(self, turn: str, direction: Direction, force: bool) -> str:
        # ipykernel 7 may deliver a click on another thread, in the middle of a cell.
        if self.cell_is_running:
            raise SeshatError("A cell is running. Try again when it has finished.")
        return self.reverse(direction, force, turn)

    def ask_for_a_lost_key(self) -> None:
        """A conversation keeps its model, but a key that was only typed is gone."""
        state = self.state_as_it_was
        settings = state.settings
        if not (state.conversation.is_resumed and self.frontend.attended):
            return
        if settings.sources.get("model") == THIS_SESSION and lacks_key(
            choice := choose_model(settings)
        ):
            from seshat_jupyter.views.terminal import typed

            prompt = f"This conversation uses {choice.label}. API key for {choice.provider}: "
            if key := typed(lambda: getpass.getpass(prompt).strip()):
                self.session_as_it_was.configure(api_key=key)

    def offer_undo(self, turn: Checkpoint, finished: bool) -> None:
        if self.feed and turn.all_names:
            self.undo_offers.in_sidebar(turn, finished, self.feed.transcript)

    @cached_property
    def session_as_it_was(self) -> Session:
        session = _KernelClient(self).create_session()
        state = state_of(session)
        between = BetweenTurns(state, self.person, self.frontend)
        state.on_board, state.on_background_ask = between.show_board, between.ask
        self.person.on_view_closed = between.draw
        state.timeline.on_reversal = self._after_reversal
        if state.settings.save_sessions:
            self._resume(session)
        state.on_change.append(self._remember_protections)
        vars(self)["session_as_it_was"] = session
        if self._remembered[1]:  # It may have been moved.
            self.remember_session()
        return session

    def _after_reversal(self, checkpoint: Checkpoint, direction: Direction) -> None:
        from seshat_jupyter.kernel.cell_blocks import block_cell, reverse_block
        from seshat_jupyter.store.kept import mark_undone

        if (run := block_cell(checkpoint)) and run.block:
            mark_undone(run.block, run.id, direction == "undo")
        if direction == "undo" and checkpoint in self.state_as_it_was.timeline.done:
            return  # Only a step of its plan was undone.
        if run:
            reverse_block(self.editor, run, direction)
        if self.feed:
            self.feed.mark(checkpoint, direction)

    def _after_rename(self) -> None:
        self.remember_session()
        if self.sharing:
            self.sharing.renamed()

    def _remember_protections(self) -> None:
        if self._remembered[1] != self.session_as_it_was.id:
            self.remember_session()

    def _resume(self, session: Session) -> None:
        try:
            if (notebook := self.editor.identity()) and (
                id := notebook_links.conversation_of(notebook)
            ):
                self._remembered = (None, id)
                session.resume(id)
        except ConfigError as error:
            state_of(session).conversation.notices.append(f"This is a new conversation. {error}")

    def _before_cell(self, info: object) -> None:
        self.cell_is_running = True

    def after_cell(self, result: object) -> None:
        self.cell_is_running = False
        if (session := vars(self).get("session_as_it_was")) is None:
            return
        if self.feed:
            self.feed.refresh()
        # A cell that drops a table can leave a checkpoint as its only owner. Counting that is slow
        # beside huge containers, so between turns it gets a fiftieth of the time at most.
        state = state_of(session)
        self.undo_offers.refresh(state.timeline)
        if result is not None and self.history.executed:
            self.out_of_date.ran(self.history.executed[-1])
        undone.save()
        turn, started = state.turn_number, time.monotonic()
        if turn == self._next_trim[0] and started < self._next_trim[1]:
            return
        dropped = state.timeline.trim(state.settings.undo_memory)
        self._next_trim = (turn, started + 50 * (time.monotonic() - started))
        if dropped:
            text = (
                f"To stay under undo_memory, {count(dropped, 'old turn')} can no longer be undone."
            )
            self.frontend.show(note(text, AMBER))
            self.undo_offers.refresh(state.timeline)


class _KernelClient(Client):
    _how_to_allow = (
        "To allow it in an unattended run, add an allow rule, use %%agent --mode bypass, "
        "or set SESHAT_PERMISSION_MODE=bypass."
    )

    def __init__(self, host: KernelHost) -> None:
        self._runner = host.runner
        self._notebook = host.editor
        with caught_warnings() as cautions:
            super().__init__(on_approval=host.person.approve, on_question=host.person.ask)
        for caution in cautions:
            host.frontend.show(note(caution, AMBER))

    def _create_runner(self, namespace: dict[str, Any]) -> CodeRunner:
        return self._runner
