"""The life of a `%%agent` cell: ask, keep the code, replay it, ask again."""

import contextlib
from collections.abc import Sequence

from seshat_jupyter.core.cell_ids import are_comparable
from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.core.numbers import Number, from_the_log, remark_on
from seshat_jupyter.core.results import CallRecord, Preview, Response
from seshat_jupyter.kernel.asking import Asking
from seshat_jupyter.kernel.cell_blocks import CellRun, with_block
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.runtime.execution.failures import describe_failure
from seshat_jupyter.runtime.undo.basis import basis_of
from seshat_jupyter.runtime.undo.kept_code import keep
from seshat_jupyter.runtime.undo.replay import STALE, replay
from seshat_jupyter.store.checkpoints import Checkpoint, Step
from seshat_jupyter.store.kept import Block, is_undone, mark_undone
from seshat_jupyter.views.card_html import draw_card, draw_changes
from seshat_jupyter.views.cards import card, change_lines
from seshat_jupyter.views.html import AMBER, note
from seshat_jupyter.views.markdown import answer

KEPT = "The code that had run is now kept in this cell."
HOW_TO_KEEP = "Run this cell again to write that code into it. It will not run twice."
UNFINISHED = "This turn stopped before it had finished."


class AgentCell:
    """One execution of a `%%agent` cell."""

    def __init__(self, host: KernelHost, prompt: str, block: Block | None) -> None:
        self._host = host
        self._session = host.state
        self._show = host.frontend.show
        self._prompt = prompt
        self._block = block
        self._id = host.frontend.cell_id
        self._source = host.frontend.cell_source
        self._replacing: list[Checkpoint] = []

    def answer_without_asking(self) -> Response | None:
        """Replay the block, or write the one that was kept. None means that it has to ask."""
        for run in self._runs()[-1:]:
            assert isinstance(run.cell, CellRun)
            if (kept := run.cell.to_write) and kept.answers(self._prompt):
                run.cell.to_write = None
                if self._write(run.cell, kept):
                    self._show(note(KEPT))
                return Response(kept.answer, "end_turn")
        block = self._block
        if block is None or not block.answers(self._prompt):
            return None
        if is_undone(block, self._id):
            self._show(note("This cell's turn was undone, so it asks again."))
            return None
        return self._replay(block)

    def begin_asking(self) -> Asking:
        self._replacing = self._runs()
        return Asking(self._host, self._replacing, self._block.code if self._block else None)

    def own(self, checkpoint: Checkpoint) -> CellRun:
        checkpoint.cell = run = CellRun(self._id, self._prompt, self._block, earlier=self._block)
        return run

    def block_for(
        self, asking: Asking, checkpoint: Checkpoint, calls: Sequence[CallRecord], text: str
    ) -> Block:
        """Also say how Run All would differ from what the person has seen."""
        session = self._session
        kept = keep(checkpoint.steps, checkpoint.standing_calls, self._host.shell.user_ns)
        session.timeline.note_kept(kept)
        for remark in kept.remarks:
            self._show(note(remark, AMBER))
        code = asking.with_imports(kept.code)
        asking.report(checkpoint, code)
        basis = basis_of(session, checkpoint, calls, self._prompt, text)
        return Block.of(self._prompt, code, kept.printed, session.privacy.redact(text), basis)

    def finish(self, checkpoint: Checkpoint, block: Block | None) -> None:
        old = self._block.code if self._block else ""
        if old.strip() and old not in (block.code if block else ""):
            # The person may have edited it.
            replaced = card("The code that was here", Preview(old, "python"), "replaced")
            self._show(draw_card(replaced))
        if block or self._block:
            self._write(self.own(checkpoint), block)
        else:
            self.own(checkpoint)

    def _runs(self) -> list[Checkpoint]:
        def same_cell(run: object) -> bool:
            if not isinstance(run, CellRun):
                return False
            if are_comparable(run.id, self._id):
                return run.id == self._id
            keys = run.successors | ({run.block.key} if run.block else set())
            return bool(self._block and self._block.key in keys) or run.prompt == self._prompt

        return [run for run in self._session.timeline.done if same_cell(run.cell)]

    def _replay(self, block: Block) -> Response:
        outcome = replay(self._session, self._prompt, block)
        self.own(self._session.timeline.done[-1]).finished = not outcome.error
        if lines := change_lines(outcome.changes, outcome.warnings):
            self._show(draw_changes(lines))
        if outcome.error:
            self._host.history.note_error(block.code, outcome.error)
            if isinstance(outcome.error, SyntaxError):
                raise TurnError(f"The kept code cannot run, at {describe_failure(outcome.error)}")
            raise outcome.error
        if outcome.stale:
            self._show(note(outcome.stale, AMBER))
        numbers = self._numbers_in(block.answer)
        if block.answer.strip():
            self._show(answer(block.answer, numbers))
        if remark := remark_on(numbers):
            self._show(note(remark))
        self._show(
            note("Kept code ran, with no model. Edit the prompt or add --fresh to ask again.")
        )
        return Response(block.answer, "end_turn", detail=outcome.stale, numbers=numbers)

    def _numbers_in(self, kept: str) -> tuple[Number, ...]:
        """The block holds plain text, but the conversation knows what was found at the time."""
        words = kept.split()
        for entry in self._session.conversation.path():
            if "numbers" in entry.data and entry.message and entry.message.text.split() == words:
                return from_the_log(entry.data, kept)
        return ()

    def keep_unfinished(self, run: CellRun, block: Block) -> str:
        """Write the block of a turn that stopped. This is called after its cell has ended."""
        if not self._write_through_bridge(block):
            run.to_write = block
            return HOW_TO_KEEP
        self._note_written(run, block)
        return KEPT

    def _write(self, run: CellRun, block: Block | None) -> bool:
        """Return whether the cell can be relied on to get the block."""
        # The magic may have been called from other code, whose cell is not ours to replace.
        if (source := with_block(self._source, block)) is None:
            return False
        written = self._write_through_bridge(block) or self._host.editor.rewrite_cell(source)
        self._note_written(run, block)
        return written

    def _write_through_bridge(self, block: Block | None) -> bool:
        """Unlike a payload, this keeps whatever the person has typed in the prompt meanwhile."""
        editor = self._host.editor
        return editor.edit_cell(self._id, lambda now: with_block(now, block) or now) is not None

    def _note_written(self, run: CellRun, block: Block | None) -> None:
        if block:
            mark_undone(block, self._id, False)
            for earlier in self._replacing:
                assert isinstance(earlier.cell, CellRun)
                earlier.cell.successors.add(block.key)
        run.block, run.finished = block, True


def replay_without_a_session(host: KernelHost, block: Block, problem: ConfigError) -> Response:
    """Kept code needs no settings, so it runs also where those cannot be read."""
    step = Step(block.code, host.runner.as_python(block.code), len(host.runner.sources))
    host.runner.sources.append(step.source)
    if error := host.runner.run(step, str, contextlib.nullcontext).error:
        raise error
    stale = "" if block.put_out(step.printed) else STALE
    unchecked = "This answer may be stale." if str(block.basis) else ""
    said = f"Kept code ran, but cannot be undone. {problem} {stale or unchecked}"
    host.frontend.show(answer(block.answer))
    host.frontend.show(note(said.strip(), AMBER))
    return Response(block.answer, "end_turn", detail=stale)
