"""The points at which a feature takes part in a turn. `features.py` lists those that do."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from seshat_jupyter.core.messages import ToolCall
from seshat_jupyter.core.model import Reply
from seshat_jupyter.core.numbers import Number
from seshat_jupyter.core.results import CallRecord, StopReason, ToolResult
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import ToolSurface


class Ending(NamedTuple):
    reason: StopReason
    detail: str = ""


ANSWERED = Ending("end_turn")

FollowUp = Callable[[], Awaitable[Ending | None]]
"""Runs in place of an answer that was held back. It ends the turn, or with None goes on."""


class Extension:
    """The points come in the order written here. By default, nothing happens at any."""

    def __init__(self, turn: TurnState) -> None:
        self.turn = turn

    def begin(self, surface: ToolSurface) -> None:
        """The model and its tools are chosen, and the prompt is not yet written."""

    def before_request(self) -> Ending | None:
        """End the turn in place of the next request."""
        return None

    def revise(self, reply: Reply) -> Reply:
        """Change a reply before it is recorded or acted on."""
        return reply

    def objection(self, call: ToolCall) -> ToolResult | None:
        """Refuse a valid call before the person is asked about it."""
        return None

    def after_call(self, record: CallRecord, told: ToolResult) -> ToolResult:
        """Return what the model is told of a call. `told` has passed the privacy setting."""
        return told

    def numbers(self, answer: Reply) -> tuple[Number, ...]:
        """Say where the numbers in a reply without calls come from."""
        return ()

    def hold_back(self, answer: Reply, ending: Ending | None) -> FollowUp | None:
        """Keep a reply without calls from counting as the answer."""
        return None

    def after_answer(self, ending: Ending) -> Ending | None:
        """Say how the turn ends, or with None send the model back to work."""
        return ending

    def fall_back(self) -> Reply | None:
        """A limit or a failure keeps the model from replying. Give a reply to end with."""
        return None

    def end(self, ending: Ending) -> None:
        """The turn is over, however that came about."""

    def note(self, text: str) -> FollowUp:
        """A follow-up that tells the model something, and goes on."""

        async def add() -> None:
            self.turn.session.conversation.add_note(text)

        return add
