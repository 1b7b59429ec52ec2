"""Tells the person, and the model, what undo does not take back."""

from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.text import listed
from seshat_jupyter.runtime.loop.extension import Ending, Extension
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.store.checkpoints import Checkpoint

_MOST_TOLD = 30


def notice_of(checkpoint: Checkpoint) -> str:
    stays = checkpoint.stays
    return f"Undo cannot take back: {listed(stays, 5)}." if stays else ""


class LeftDone(Extension):
    def end(self, ending: Ending) -> None:
        # A subagent's part is said with the turn that started it.
        if not self.turn.parent and (said := notice_of(self.turn.checkpoint)):
            checkpoint = self.turn.checkpoint
            is_known = bool(checkpoint.lasting or checkpoint.unrestorable)
            is_known = is_known or any(c.stays and c.tool != "bash" for c in checkpoint.calls)
            text = self.turn.session.privacy.redact(said)
            self.turn.emit(Notice(text, "warning" if is_known else "info"))


def lasting_context(turn: TurnState) -> dict[str, str]:
    """An undone turn leaves the conversation, but the database does not forget it."""
    conversation = turn.session.conversation
    told: list[str] = []
    if "rewind" in conversation.kinds:
        standing = {entry.id for entry in conversation.path()}
        for data in (entry.data for entry in conversation.entries.values()):
            told += data["stays"] if "stays" in data and data.get("undone") not in standing else ()
    lines = [f"- {line}" for line in dict.fromkeys(told)][-_MOST_TOLD:]
    lead = "The user undid earlier work, which you no longer see. This part of it stays done:"
    return {"not_undone": "\n".join([lead, *lines]) if lines else ""}
