"""Starts work in a session, one piece at a time: a turn, a replay, or a call of the host's."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Iterator, Mapping
from typing import Any, TypeVar

from seshat_jupyter.core.errors import TurnError
from seshat_jupyter.core.events import Emit, Event, TurnEnded
from seshat_jupyter.core.messages import ToolCall, new_call_id
from seshat_jupyter.core.results import CallRecord, Response, ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.loop.task import Task
from seshat_jupyter.runtime.loop.thread_bridge import ThreadBridge
from seshat_jupyter.runtime.loop.turn import Turn
from seshat_jupyter.runtime.planning import uses_agenda
from seshat_jupyter.runtime.state import protections
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.system.interrupts import Interrupted
from seshat_jupyter.system.loaded_modules import own_modules

T = TypeVar("T")

MAX_PROMPT_CHARACTERS = 1_000_000


def run_task(
    session: SessionState, task: Task, on_event: Emit | None, settings: Mapping[str, object]
) -> Response:
    with exclusive(session, task.shown, settings) as turn:
        turn.already_ran = task.already_ran
        turn.checkpoint.inputs = {} if task.keeps_answer else None
        response: Response = turn.thread.serve(serving(turn, Turn(turn, task).run()), on_event)
    by_keyboard = turn.aborted or not turn.thread.interrupted
    if response.stop_reason == "interrupted" and by_keyboard:
        raise KeyboardInterrupt
    return response


async def stream_task(
    session: SessionState, task: Task, settings: Mapping[str, object]
) -> AsyncGenerator[Event, None]:
    with exclusive(session, task.prompt, settings) as turn:
        events = turn.thread.stream(serving(turn, Turn(turn, task).run()))
        last: Event | None = None
        try:
            async with contextlib.aclosing(events):
                async for event in events:
                    if isinstance(event, TurnEnded):
                        last = event
                    else:
                        yield event
        except Exception:
            if last:
                yield last
            raise
    # Only now, so that a host which stops at this event finds the session free.
    if last:
        yield last


def run_host_call(
    session: SessionState, name: str, arguments: dict[str, Any], on_event: Emit | None
) -> ToolResult:
    from seshat_jupyter.runtime.calls.executor import run_calls

    # A call made from inside a turn is undone with that turn.
    outer = session.running
    checkpoint = outer.checkpoint if outer else Checkpoint(name)
    turn = TurnState(session, outer.overrides if outer else {}, ThreadBridge(), checkpoint, name)
    _get_ready(turn)

    def report(record: CallRecord) -> None:
        if not outer:
            session.conversation.add("call", None, **record.facts())

    async def run() -> None:
        await turn.prepare_tools()
        await run_calls(turn, [ToolCall(new_call_id(), name, arguments)], report)

    try:
        turn.thread.serve(serving(turn, run()), on_event)
    except Interrupted:
        raise KeyboardInterrupt from None
    finally:
        if not outer and (checkpoint.names or checkpoint.stays):
            _keep(session, checkpoint)
    return turn.records[0].result


@contextlib.contextmanager
def exclusive(
    session: SessionState, prompt: str, overrides: Mapping[str, object]
) -> Iterator[TurnState]:
    """Hold the session for one turn or replay, and make it one step of undo."""
    _check_prompt(prompt)
    with session.alone():
        require_person("start a turn")
        turn = TurnState(session, overrides, ThreadBridge(), Checkpoint(shorten(prompt, 80)))
        _get_ready(turn)
        if session.privacy.schema_only and session.conversation.holds_values():
            switch_conversation(session, session.archive.new(turn.settings.save_sessions))
            session.conversation.notices.append("Schema privacy starts a new conversation.")
        protections.record(session)
        session.turn_number += 1
        checkpoint, head = turn.checkpoint, session.conversation.head
        checkpoint.span = (session.id, head, head)
        session.running = turn
        try:
            yield turn
        finally:
            session.running = None
            session.granted.end_turn()
            if checkpoint.span and session.conversation.head != head:
                checkpoint.span = (session.id, head, session.conversation.head)
                _keep(session, checkpoint)


def switch_conversation(session: SessionState, conversation: Conversation) -> None:
    session.conversation.close()
    session.conversation, session.last_request = conversation, None
    protections.restore(session, conversation)
    if uses_agenda(session):
        from seshat_jupyter.runtime.planning.boards import refresh

        refresh(session)


async def serving(turn: TurnState, work: Awaitable[T]) -> T:
    """Let subagents reach the person through this work, and stop them if it is interrupted."""
    turn.session.served.append(turn)
    interrupted = True
    try:
        result = await work
        interrupted = isinstance(result, Response) and result.stop_reason == "interrupted"
        return result
    except Exception as error:
        interrupted = isinstance(error, Interrupted)
        raise
    finally:
        turn.session.served.remove(turn)
        stops, turn.on_interrupt = turn.on_interrupt, []
        if interrupted and stops:
            await asyncio.gather(*(stop() for stop in stops))


def _get_ready(turn: TurnState) -> None:
    session = turn.session
    if not session.running:
        session.reload_settings()
        session.privacy.level = turn.settings.privacy
    if not turn.settings.save_sessions:
        session.conversation.close()
    session.privacy.learn_settings(turn.settings)
    session.privacy.learn_secrets()
    own_modules()  # Before the turn can edit their files.


def _keep(session: SessionState, checkpoint: Checkpoint) -> None:
    session.timeline.push(checkpoint)
    if checkpoint.has_files:
        session.trim_saved_files(checkpoint.began)
    if not session.host.runner.shows_output:  # A kernel does this after every cell, and says so.
        session.timeline.trim(session.settings.undo_memory)


def _check_prompt(prompt: object) -> None:
    if not isinstance(prompt, str) or not prompt.strip():
        raise TurnError("The prompt is empty. Say what you want to know or have done.")
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise TurnError(
            f"The prompt has {len(prompt):,} characters, and the limit is "
            f"{MAX_PROMPT_CHARACTERS:,}. Put the data in a variable or a file, and name it."
        )
