"""A subagent's session and turn, which never have more rights than those above them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.editor import OpenNotebook
from seshat_jupyter.core.events import Event, ToolEnded
from seshat_jupyter.core.messages import CallResult
from seshat_jupyter.core.settings import PRIVACY_ORDER, Settings
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.loop.budget import OverBudget
from seshat_jupyter.runtime.loop.start import switch_conversation
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge, in_thread
from seshat_jupyter.runtime.planning.goals import tokens_left
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.subagents import approvals
from seshat_jupyter.runtime.subagents.inheritance import (
    ChildFilters,
    ChildGrants,
    ChildResources,
    narrowed,
)
from seshat_jupyter.runtime.subagents.instructions import READ_ONLY_TYPES
from seshat_jupyter.runtime.subagents.notes import Scratchpads
from seshat_jupyter.runtime.subagents.own_kernel import rerouted
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.surface import unavailability
from seshat_jupyter.store.checkpoints import Checkpoint

R = TypeVar("R")

TIGHTENED = "Privacy was tightened while it worked, so its conversation cannot be sent again."


@dataclass(frozen=True)
class _NotebookAtADistance:
    """The person's notebook, known only so that it can be left alone."""

    path: Path | None
    environment: Mapping[str, str]
    kernel_id: str | None
    bridge: None = None

    def is_at(self, path: Path, cell_ids: Collection[str]) -> bool:
        with contextlib.suppress(OSError):
            return self.path is not None and path.samefile(self.path)
        return False

    def propose_cell(self, source: str) -> bool:
        return False


def at_a_distance(notebook: OpenNotebook | None) -> OpenNotebook | None:
    return notebook and _NotebookAtADistance(
        notebook.path, notebook.environment, notebook.kernel_id
    )


class ChildSession(SessionState):
    """Its settings are those of `origin`, the turn that last set it to work, as they are now.

    Its `host.runner` is an empty stand-in. Its code runs in its `OwnKernel`.
    """

    resources: ChildResources

    def __init__(
        self, origin: TurnState, name: str, agent_type: str, allowed: Collection[str] | None
    ) -> None:
        parent = origin.session
        self.name = name
        self.max_steps = 1
        self._read_only = agent_type in READ_ONLY_TYPES
        self._senders: list[TurnState] = []
        self._derived: tuple[list[Settings], Settings] | None = None
        self.origin = origin
        host = parent.host._replace(runner=CodeRunner({}), notebook=None)
        filters = ChildFilters("subagent", agent_type, allowed=allowed, parent=parent)
        tools = Registry(map(rerouted, parent.tools.everything()))
        tools.removed = parent.tools.removed  # The same set, so that a later removal binds.
        super().__init__(host, self.settings, tools, filters)
        self.reserved = parent.reserved
        self._ceiling: tuple[TurnState, int] | None = None
        self.granted = ChildGrants(lambda: self.origin)
        self.told = parent.told
        self.preparers = list(parent.preparers)
        self.privacy.redactor = parent.privacy.redactor
        self.resources = ChildResources(parent.resources)

    @property
    def root(self) -> SessionState:
        return self.origin.lineage[-1].session

    @property
    def settings(self) -> Settings:
        above = [turn.settings for turn in (self.origin, *self._senders)]
        if self._derived is None or list(map(id, above)) != list(map(id, self._derived[0])):
            self._derived = (above, narrowed(above, self.name, self._read_only, self.max_steps))
        return self._derived[1]

    @settings.setter
    def settings(self, settings: Settings) -> None:
        """Ignored: a subagent has no settings of its own to change."""

    def follow(self, origin: TurnState, max_steps: int) -> None:
        self.origin, self.max_steps, self._derived = origin, max_steps, None
        origin.session.followed.add(origin)
        self._note_goal(origin.lineage[-1])
        if not self.inbox:
            self._senders = []

    def _note_goal(self, top: TurnState) -> None:
        """The goal stops counting with the turn, which a background agent may outlast."""
        left = tokens_left(top.session.conversation) if top is top.session.running else None
        if left is not None:
            self._ceiling = (top, top.spent.total_tokens + left)

    def check_goal_budget(self, top: TurnState, input_tokens: int) -> None:
        self._note_goal(top)
        counted_for, most = self._ceiling or (None, 0)
        if counted_for is top and top.spent.total_tokens + input_tokens >= most:
            raise OverBudget("The next request could pass the goal's budget.")

    def also_follow(self, sender: TurnState) -> None:
        """Take on the restraints of a turn that sends it instructions."""
        if not sender.direct and sender is not self.origin and sender not in self._senders:
            sender.session.followed.add(sender)
            self._senders.append(sender)

    def senders_lack(self, tool: Tool) -> bool:
        return any(unavailability(tool, self.tools, each.settings) for each in self._senders)

    def reload_settings(self) -> None:
        self.root.reload_settings()

    async def renew_resources(self) -> None:
        """End its kernel and whatever else it has started. Its conversation and notes stay."""
        old, self.resources = self.resources, ChildResources(self.resources)
        self.resources.get(Scratchpads).update(old.get(Scratchpads))
        await old.aclose()

    def post_board(self, board: Board) -> None:
        """The person's boards are not a subagent's to replace."""

    def inherit_history(self, conversation: Conversation) -> None:
        messages = list(conversation.messages)
        asking = next((n for n in reversed(range(len(messages))) if messages[n].calls), None)
        if asking is not None and self.origin is self.origin.session.running:
            answered = {b.call_id for m in messages[asking:] for b in m.blocks if _is_result(b)}  # type: ignore[union-attr]
            if not answered.issuperset(call.id for call in messages[asking].calls):
                del messages[asking:]
        self.conversation.add("fork", schema_only=not conversation.holds_values())
        for message in messages:
            self.conversation.add(
                "result" if any(map(_is_result, message.blocks)) else "note", message
            )

    @contextlib.contextmanager
    def working(
        self, checkpoint: Checkpoint, listener: "Listener", seconds_used: float
    ) -> Iterator["ChildTurn"]:
        """Hold the session for one turn, which runs on the loop with no thread to serve it."""
        self.reload_settings()
        self.privacy.level = self.settings.privacy
        if self.privacy.schema_only and self.conversation.holds_values():
            switch_conversation(self, self.archive.new(False))
        self.privacy.learn_secrets()
        self.turn_number += 1
        self.running = turn = ChildTurn(self, checkpoint, listener, seconds_used)
        try:
            yield turn
        finally:
            self.running = None
            self.granted.end_turn()


def _is_result(block: object) -> bool:
    return isinstance(block, CallResult)


class _NoThread(ThreadBridge[Any]):
    def __init__(self, post: Callable[[Event], None]) -> None:
        super().__init__()
        self._post = post

    def post(self, event: Event) -> None:
        self._post(event)

    async def run(self, function: Callable[[], R]) -> R:
        return await in_thread(function)


@dataclass(frozen=True)
class Listener:
    """How a subagent's turn reports. `queue` is shared by all who might ask the person."""

    on_event: Callable[[Event], None]
    on_waiting: Callable[[bool], None]
    queue: asyncio.Lock


class ChildTurn(TurnState):
    session: ChildSession

    def __init__(
        self, session: ChildSession, checkpoint: Checkpoint, listener: Listener, seconds_used: float
    ) -> None:
        super().__init__(session, {}, _NoThread(self._hear), checkpoint, parent=session.origin)
        self._started -= seconds_used
        self._listener = listener
        self._cards: dict[str, tuple[str, TurnState]] = {}

    @property
    def settings(self) -> Settings:
        return self.session.settings

    @property
    def halted(self) -> str:
        now, then = self.settings.privacy, self.session.privacy.level
        return self._halted or TIGHTENED * (PRIVACY_ORDER.index(now) < PRIVACY_ORDER.index(then))

    @halted.setter
    def halted(self, reason: str) -> None:
        self._halted = reason

    def halt(self, reason: str) -> None:
        for turn in self.lineage:
            TurnState.halt(turn, reason)

    def check_budget(self, input_tokens: int) -> None:
        self.session.check_goal_budget(self.lineage[-1], input_tokens)

    def objection(self, intent: Intent) -> str | None:
        notebook = self.session.host.notebook
        if notebook and any(p.writing and notebook.is_at(p.real, ()) for p in intent.places):
            return "a subagent cannot change the notebook that the user has open"
        if self.session.senders_lack(intent.tool):
            return "the turn that sent you a message does not have this tool"
        return None

    async def on_main_thread(self, function: Callable[[], R]) -> R:
        """The person's own tools may use their variables, so they get that thread if it is free."""
        if turn := approvals.attending(self.lineage[-1]):
            return await approvals.on_thread_of(turn, function)
        return await in_thread(function)

    @contextlib.asynccontextmanager
    async def turn_to_ask(self) -> AsyncIterator[None]:
        async with contextlib.AsyncExitStack() as stack:
            with self._waiting():
                await stack.enter_async_context(self._listener.queue)
            yield

    async def ask(self, question: Question) -> str | None:
        named = replace(question, text=f"{self.session.name} asks: {question.text}")
        async with self.turn_to_ask():
            with self._waiting():
                answer: str | None = (await approvals.ask(self.lineage[-1], named))[0]
        return answer

    async def approve(self, request: ApprovalRequest) -> Decision | bool | None:
        reason = "; ".join(filter(None, [f"asked by {self.session.name}", request.reason]))
        named = replace(request, call_id=f"{self.session.id}-{request.call_id}", reason=reason)
        if turn := approvals.attending(self.lineage[-1]):
            self._cards[request.call_id] = (named.call_id, turn)
        with self._waiting():
            answer, turn = await approvals.ask(self.lineage[-1], named)
        if turn:
            self._cards[request.call_id] = (named.call_id, turn)
        return cast(Decision | bool | None, answer)

    @contextlib.contextmanager
    def _waiting(self) -> Iterator[None]:
        self._listener.on_waiting(True)
        try:
            with self.clock_stopped():
                yield
        finally:
            self._listener.on_waiting(False)

    def _hear(self, event: Event) -> None:
        if isinstance(event, ToolEnded):
            # The card that the person decided on shows how the call ended. A step that changed
            # rows gets one anyway, to open them from.
            record, id = event.record, event.record.call.id
            attending = approvals.attending(self.lineage[-1]) if record.result.rows else None
            id, turn = self._cards.pop(id, (f"{self.session.id}-{id}", attending))
            result = replace(record.result, remark=None)
            if not result.rows:  # Its text has the changes already.
                result = replace(result, changes=(), warnings=())
            if turn and not turn.ended:
                call = replace(
                    record.call, id=id, name=f"{record.call.name} in {self.session.name}"
                )
                turn.emit(ToolEnded(replace(record, call=call, result=result)))
        self._listener.on_event(event)
