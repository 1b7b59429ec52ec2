"""What a model does in channels, and what it is told of them."""

import asyncio
import json
import time

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count, shorten
from seshat_jupyter.core.value_free import plain
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.channels import (
    ChannelError,
    Draft,
    Message,
    Thread,
    checked_text,
    message_number,
)
from seshat_jupyter.tools.channels import posts
from seshat_jupyter.tools.channels.waker import Waker, agent_of

SETTLE_SECONDS = 3.0
MAX_READ = 30_000
MAX_KEY = 200

Id = int | str


async def read(context: ToolContext, channel: str | None, id: Id | None) -> ToolResult:
    session, schema_only = _own_session(context), context.privacy.schema_only
    if id in (None, ""):
        threads = await asyncio.to_thread(posts.threads, session, channel or None)
        lines = [_heading(thread, schema_only) for thread in threads]
        return plain("\n".join(lines) or "There are no threads.")
    await asyncio.to_thread(posts.dispatch, session)
    store, number = posts.store_of(session), message_number(id)
    thread = await asyncio.to_thread(store.thread, number, channel, posts.MOST_MESSAGES)
    first, *replies = (_line(message, schema_only) for message in thread.messages)
    while len(replies) > 1 and len(first) + sum(map(len, replies)) > MAX_READ:
        del replies[0]
    left_out = thread.size - 1 - len(replies)
    gap = [f"[{count(left_out, 'earlier message')} left out]"] * bool(left_out)
    return plain("\n".join([_heading(thread, schema_only, 0), first, *gap, *replies]))


async def react(
    context: ToolContext, channel: str | None, id: Id, emoji: str, remove: bool
) -> ToolResult:
    session, author = _own_session(context), _author(context)
    store = posts.store_of(session)
    message = await asyncio.to_thread(
        store.react, message_number(id), channel, emoji, author, not remove
    )
    await asyncio.to_thread(posts.announce, session)
    brief = message._replace(text=clip(message.text, 500))
    return plain(_line(brief, context.privacy.schema_only))


async def reply(context: ToolContext, text: str, channel: str | None, thread: Id | None) -> str:
    """Post what `emit_output` was given, and say where. With nowhere to post it, return ""."""
    if not (channel or thread):
        thread = _own_session(context).resources.get(posts.Origins).get(_author(context))
        if thread is None:
            return ""
    draft = _draft(context, text, channel, thread)
    message = await asyncio.to_thread(posts.post, _own_session(context), draft)
    return f"Posted as message {message.id} in thread {message.thread_id}."


def stimulus(
    context: ToolContext,
    content: str,
    channel: str | None,
    kind: str,
    scope: str | None,
    thread: Id | None,
    addressed: list[str] | None,
) -> Draft:
    if scope and (scope == "thread") != bool(thread):
        raise ChannelError("Give thread_root_message_id with the scope thread, and only with it.")
    names = "".join(f"@{shorten(name, 64).removeprefix('@')} " for name in addressed or ())
    return _draft(context, names + checked_text(content), channel, thread)._replace(kind=kind)


def with_source(content: str, kind: str | None, reference: str | None) -> str:
    source = " ".join(filter(None, (kind, reference)))
    return f"{checked_text(content)}\n\nSource: {source}" if source else content


async def placed(context: ToolContext, draft: Draft, visibility: str) -> Draft:
    if visibility == "thread" and draft.thread is None:
        raise ChannelError("Give thread_root_message_id with the visibility_hint thread.")
    if visibility != "main" or draft.thread is None:
        return draft
    store = posts.store_of(_own_session(context))
    thread = await asyncio.to_thread(store.thread, draft.thread, draft.channel, 1)
    text = f"About thread {thread.id}: {draft.text}"
    return draft._replace(channel=thread.channel, thread=None, text=text)


async def queue(
    context: ToolContext,
    draft: Draft,
    dedupe_key: str | None,
    progress_key: str | None,
    expires_at_ms: int | None,
) -> ToolResult:
    session, due = _own_session(context), time.time() + SETTLE_SECONDS
    if any(len(key or "") > MAX_KEY for key in (dedupe_key, progress_key)):
        raise ChannelError(f"A key has at most {MAX_KEY} characters.")
    if expires_at_ms is not None and not due * 1000 < expires_at_ms < 10**15:
        raise ChannelError(f"expires_at_ms is a Unix time in milliseconds, after {due * 1000:.0f}.")
    keys = [_digest(key) if key else None for key in (dedupe_key, progress_key)]
    expires = expires_at_ms and expires_at_ms / 1000
    store = posts.store_of(session)
    queued = await asyncio.to_thread(store.queue, draft, due, keys[0], keys[1], expires)
    if queued.repeated:
        return plain(f"Stimulus {queued.id} already says this, so nothing more was queued.")
    session.resources.get(Waker).follow(turn_of(context), queued.id, due)
    replaced = f" It replaces {queued.superseded} that still waited." * bool(queued.superseded)
    return plain(f"Queued as stimulus {queued.id}.{replaced}")


def _digest(key: str) -> str:
    """A key is only ever compared, and may hold a secret."""
    import hashlib

    return hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()


def _own_session(context: ToolContext) -> SessionState:
    return turn_of(context).lineage[-1].session


def _author(context: ToolContext) -> str:
    return agent.id if (agent := agent_of(turn_of(context))) else "agent"


def _draft(context: ToolContext, text: str, channel: str | None, thread: Id | None) -> Draft:
    session, agent = turn_of(context).session, agent_of(turn_of(context))
    if channel and posts.cleaned(session, channel) != channel:
        raise ChannelError("That channel name looks like a secret. Choose another.")
    return Draft(
        _author(context),
        posts.cleaned(session, checked_text(text)),
        context.hides_values and (agent is None or agent.clean),
        channel or None,
        message_number(thread) if thread else None,
    )


def _heading(thread: Thread, schema_only: bool, opening: int = 100) -> str:
    first = thread.messages[0]
    if schema_only and not first.value_free:  # A model may have named the channel, too.
        return f"Thread {thread.id}, {count(thread.size, 'message')}"
    begins = f": {shorten(first.text, opening)}" if opening else ""
    return f"Thread {thread.id} in #{thread.channel}, {count(thread.size, 'message')}{begins}"


def _line(message: Message, schema_only: bool) -> str:
    """As JSON, so that a text cannot pass for another message, such as one of the user's."""
    facts = {
        "id": message.id,
        "author": message.author,
        "time": time.strftime("%Y-%m-%d %H:%M", time.localtime(message.time)),
        "kind": message.kind,
        "text": message.text if message.value_free or not schema_only else posts.WITHHELD,
        "reactions": message.reactions,
    }
    return json.dumps({name: fact for name, fact in facts.items() if fact}, ensure_ascii=False)
