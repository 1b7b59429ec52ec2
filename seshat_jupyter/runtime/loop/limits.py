"""Ends a turn that is halted, keeps failing, or runs out of steps or time."""

import json

from seshat_jupyter.core.results import CallRecord, ToolResult
from seshat_jupyter.core.settings import PRIVACY_ORDER, Settings
from seshat_jupyter.core.text import count
from seshat_jupyter.runtime.loop.extension import Ending, Extension
from seshat_jupyter.runtime.state.session_state import TurnState

MAX_SAME_FAILURES = 3
# Extra steps once a conversation has more than so many turns.
_STEP_BONUS = ((30, 100), (20, 50), (10, 25))
_TIGHTENED = "Privacy was tightened during the turn, so nothing more was sent. Ask again to go on."


class Limits(Extension):
    def __init__(self, turn: TurnState) -> None:
        super().__init__(turn)
        self._failures: dict[str, set[int]] = {}  # The replies in which each call failed.
        earlier = sum(entry.kind == "prompt" for entry in turn.session.conversation.path())
        self._bonus = next((extra for turns, extra in _STEP_BONUS if earlier > turns), 0)

    def before_request(self) -> Ending | None:
        turn, settings = self.turn, self.turn.settings
        if turn.halted:
            return Ending("halted", turn.halted)
        if PRIVACY_ORDER.index(settings.privacy) < PRIVACY_ORDER.index(turn.session.privacy.level):
            return Ending("halted", _TIGHTENED)
        if max(map(len, self._failures.values()), default=0) >= MAX_SAME_FAILURES:
            return Ending("repeated_failure", f"The same call failed {MAX_SAME_FAILURES} times.")
        steps = settings.max_steps + (0 if "max_steps" in settings.sources else self._bonus)
        if turn.replies >= steps:
            return out_of_steps(steps)
        return out_of_time(settings) if turn.seconds >= settings.max_seconds else None

    def after_call(self, record: CallRecord, told: ToolResult) -> ToolResult:
        call = record.call
        if told.is_error:
            # Unreadable arguments count as one call, since each is cut off in another place.
            arguments = call.arguments if call.malformed is None else None
            signature = json.dumps([call.name, arguments], default=repr)
            self._failures.setdefault(signature, set()).add(self.turn.replies)
        elif self._failures and not self.turn.session.tools.named(call.name).read_only:
            # Something changed, so a call that failed before may now work.
            self._failures.clear()
        return told


def out_of_steps(steps: int) -> Ending:
    return Ending("max_steps", f"The turn reached its limit of {count(steps, 'step')} (max_steps).")


def out_of_time(settings: Settings) -> Ending:
    limit = settings.max_seconds
    return Ending("max_time", f"The turn reached its limit of {limit:g} seconds (max_seconds).")
