"""What a turn is asked to do."""

from collections.abc import Callable
from typing import NamedTuple

from seshat_jupyter.core.events import Emit, Notice
from seshat_jupyter.core.messages import Block, Image, Text
from seshat_jupyter.core.model import ModelInfo, Reply
from seshat_jupyter.runtime.loop.extension import Ending, Extension, FollowUp
from seshat_jupyter.runtime.state.privacy import Privacy
from seshat_jupyter.store.checkpoints import Checkpoint


class Task(NamedTuple):
    """A prompt, and what goes with it.

    Attributes:
        background: More for the model to know. It is called on the thread of the namespace.
        already_ran: Makes it a repair, of a cell of which this part had run. The turn only counts
            as done if its last piece of code ran without an error.
        keeps_answer: Its answer will be shown again, so what that rests on is noted.
        words: What the person said or clicked, where `prompt` is of our making.
        images: What they have pasted.
    """

    prompt: str
    background: Callable[[Privacy], str] = lambda privacy: ""
    already_ran: str | None = None
    keeps_answer: bool = False
    words: str = ""
    images: tuple[Image, ...] = ()

    @property
    def shown(self) -> str:
        return self.words or self.prompt

    def image_blocks(self, model: ModelInfo, emit: Emit) -> tuple[Block, ...]:
        if model.sees_images or not self.images:
            return self.images
        emit(Notice(f"{model.label} cannot see images, so it got only the text.", "warning"))
        return (Text("[The user attached an image, which you cannot see. Do not guess at it.]"),)


class MustRun(Extension):
    """Asks once for the run that a repair needs."""

    _asked = False

    def hold_back(self, answer: Reply, ending: Ending | None) -> FollowUp | None:
        if self._asked or ran_cleanly(self.turn.checkpoint):
            return None
        self._asked = True
        return self.note("Check the repair: run the corrected code, not as scratch.")


def ran_cleanly(checkpoint: Checkpoint) -> bool:
    steps = [step for step in checkpoint.steps if step.stands]
    return bool(steps) and not steps[-1].error
