"""Starts a background agent to answer a message, if the person has switched that on."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from typing import Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.settings import SETTINGS
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.planning.goals import tokens_left
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.runtime.subagents.subagent import Kind, Subagent
from seshat_jupyter.runtime.toolset.surface import unavailability
from seshat_jupyter.store.channels import (
    MAX_WAKES,
    PERSON,
    Draft,
    Message,
    checked_text,
    message_number,
)
from seshat_jupyter.system.event_loop import private_loop
from seshat_jupyter.tools.agents.managers import manager_of, start_background
from seshat_jupyter.tools.channels import posts

# A turn may differ from its session in these, and still have all the session's rights.
_NO_RESTRAINT = ("model", "max_steps", "profiles", "save_sessions")
_ENOUGH = (
    f"Agents have started {MAX_WAKES} agents since you last wrote, so they start no more. "
    "Post a message to let them go on."
)


def post_as_person(
    session: SessionState, text: str, thread_id: int | str | None = None, channel: str | None = None
) -> Message:
    """Start a thread or reply in one. With `channel_turns` on, an agent then answers there."""
    require_person("write as the user")
    session.reload_settings()
    session.privacy.learn_settings(session.settings)
    session.privacy.learn_secrets()
    thread = None if thread_id is None else message_number(thread_id)
    draft = Draft(PERSON, posts.cleaned(session, checked_text(text)), True, channel, thread)
    message = posts.post(session, draft)
    if session.settings.channel_turns:
        private_loop().call_soon_threadsafe(session.resources.get(Waker).answer, session, message)
    return message


class Waker:
    """One for the person's session. It runs on the loop.

    Only the session in which a message was written starts an agent for it. So no message starts
    two, and none starts one under the rules of another kernel.
    """

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, session: SessionState, message: Message) -> None:
        self._begin(_wake(session, message))

    def follow(self, turn: TurnState, stimulus: int, due: float) -> None:
        session = turn.lineage[-1].session
        barred = asyncio.Event()
        if not _has_full_rights(turn):
            barred.set()

        async def bar() -> None:
            barred.set()

        turn.lineage[-1].on_interrupt.append(bar)
        self._begin(_deliver(session, stimulus, due, barred))

    def _begin(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def agent_of(turn: TurnState) -> Subagent | None:
    agents = manager_of(turn.session).agents.values() if turn.parent else ()
    return next((agent for agent in agents if agent.session is turn.session), None)


def _has_full_rights(turn: TurnState) -> bool:
    """A turn that is held back must not get its way through a new agent that is not."""
    root = turn.lineage[-1].session
    own, usual, spawn = turn.settings, root.settings, root.tools.find("spawn_agent")
    if not turn.direct:
        if not spawn or unavailability(spawn, root.tools, own) or root.filters.objection(spawn):
            return False
        if tokens_left(root.conversation) is not None:
            return False
    agents = [agent_of(each) for each in turn.lineage[:-1]]
    if not all(agent and agent.kind == Kind(nickname=agent.kind.nickname) for agent in agents):
        return False
    return all(getattr(own, n) == getattr(usual, n) for n in SETTINGS if n not in _NO_RESTRAINT)


async def _deliver(session: SessionState, stimulus: int, due: float, barred: asyncio.Event) -> None:
    while (wait := due - time.time()) > 0:  # noqa: ASYNC110
        await asyncio.sleep(wait)
    # If the database fails, the stimulus stays queued, and the next reader is told why.
    with contextlib.suppress(SeshatError):
        await asyncio.to_thread(posts.dispatch, session)
        message = await asyncio.to_thread(posts.store_of(session).posted, stimulus)
        if message and not barred.is_set():
            await _wake(session, message)


async def _wake(session: SessionState, message: Message) -> None:
    try:
        session.reload_settings()
        if session.closed or not session.settings.channel_turns:
            return
        if message.author != PERSON:
            wakes = await asyncio.to_thread(posts.store_of(session).count_wake)
            if wakes == MAX_WAKES + 1:
                await _say(session, message, _ENOUGH)
            if wakes > MAX_WAKES:
                return
        session.reload_settings()
        if not session.running:  # It still has the level of its last turn.
            session.privacy.level = session.settings.privacy
        agent = await start_background(session, _prompt(session, message), agent_type="general")
        session.resources.get(posts.Origins)[agent.id] = message.thread_id
    except SeshatError as error:
        await _say(session, message, f"No agent was started. {error}")


async def _say(session: SessionState, message: Message, text: str) -> None:
    draft = Draft("seshat", posts.cleaned(session, text), True, thread=message.thread_id)
    with contextlib.suppress(SeshatError):  # The thread may have been deleted.
        await asyncio.to_thread(posts.post, session, draft)


def _prompt(session: SessionState, message: Message) -> str:
    """The rest of the thread is left to the tool, so that rules and hooks have their say."""
    who = "the user" if message.author == PERSON else f"{message.author}, who is not the user"
    shown = message.value_free or session.settings.privacy != "schema"
    earlier = " Read it with read_channel_thread." * (message.id != message.thread_id)
    return (
        f"Answer a message in thread {message.thread_id}, from {who}.{earlier} Your last message "
        f"is posted there, as is whatever you give to emit_output.\n\n"
        f"{message.text if shown else posts.WITHHELD}"
    )
