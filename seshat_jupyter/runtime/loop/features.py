"""The features that plug into a turn, in the order in which they are heard."""

from collections.abc import Iterator

from seshat_jupyter.runtime.loop.extension import Extension
from seshat_jupyter.runtime.loop.limits import Limits
from seshat_jupyter.runtime.loop.task import MustRun, Task
from seshat_jupyter.runtime.numbers.check import NumberCheck
from seshat_jupyter.runtime.planning import uses_agenda
from seshat_jupyter.runtime.prompt.unseen_images import UnseenImages
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.undo.left_done import LeftDone


class Features:
    """Each joins, and is imported, when it first applies. A goal may be set in mid-turn."""

    def __init__(self, turn: TurnState, task: Task) -> None:
        self._turn = turn
        self._task = task
        self._planned = False
        self._joined: dict[type[Extension], Extension] = {Limits: Limits(turn)}
        self._in_order = list(self._joined.values())

    def __iter__(self) -> Iterator[Extension]:
        return iter(self._in_order)

    def update(self) -> None:
        turn, order = self._turn, []
        for kind in self._applying():
            if kind not in self._joined:
                self._joined[kind] = kind(turn)
            order.append(self._joined[kind])
        self._in_order = order

    def _applying(self) -> Iterator[type[Extension]]:
        turn, model = self._turn, self._turn.model
        yield Limits
        self._planned |= turn.settings.plan_mode or turn.session.settings.plan_mode
        if self._planned:
            from seshat_jupyter.runtime.planning.plan_mode import PlanMode

            yield PlanMode
        if model and model.small:
            from seshat_jupyter.runtime.small_models.coach import Coach

            yield Coach
        if self._task.already_ran is not None:
            yield MustRun
        yield NumberCheck
        if uses_agenda(turn.session):
            from seshat_jupyter.runtime.planning.goals import GoalLoop

            yield GoalLoop
        if model and not model.sees_images:
            yield UnseenImages
        yield LeftDone
