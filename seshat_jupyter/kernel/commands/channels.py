"""The magic that reads and writes the threads which the person and agents share."""

import re

from seshat_jupyter.analysis.flags import flags_and_words, leading_flags
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import count, unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.channels import message_number
from seshat_jupyter.tools.channels import posts
from seshat_jupyter.tools.channels.waker import post_as_person
from seshat_jupyter.views.channels import thread_list, thread_view
from seshat_jupyter.views.html import Bundle, note

ACTIONS = ("list", "read", "post", "reply", "delete")
MOST_SHOWN = 500

_MAGIC = "agent_channels"
_USE = (
    "Use: %agent_channels [--channel NAME] "
    "[list | read THREAD | post TEXT | reply THREAD TEXT | delete THREAD]"
)


def channels(host: KernelHost, line: str) -> None:
    require_person("use %agent_channels")
    session = host.state
    flags, rest = leading_flags(_MAGIC, line)
    # What follows is the message, so its quotes and dashes are not parsed.
    if writing := re.match(r"post(?:\s|$)|reply\s+(?P<thread>[^-\s]\S*)", rest):
        more, text = leading_flags(_MAGIC, rest[writing.end() :])
        shown = _write(session, text, writing["thread"], (flags | more).get("channel"))
    else:
        flags, words = flags_and_words(_MAGIC, line, most=100)
        shown = _look(session, words, flags.get("channel"))
    host.frontend.show(shown)


def _write(session: SessionState, text: str, thread: str | None, channel: str | None) -> Bundle:
    message = post_as_person(session, text, thread, channel)
    said = f"Posted in thread {message.thread_id} of #{message.channel}."
    if session.settings.channel_turns:
        return note(f"{said} See the answer with %agent_channels read {message.thread_id}.")
    return note(f"{said} No agent answers by itself while the channel_turns setting is off.")


def _look(session: SessionState, words: list[str], channel: str | None) -> Bundle:
    store = posts.store_of(session)
    match words:
        case [] | ["list"]:
            if threads := posts.threads(session, channel):
                return thread_list(threads)
            return note("There are no threads. Start one with %agent_channels post TEXT.")
        case ["read", id]:
            posts.dispatch(session)
            return thread_view(store.thread(message_number(id), channel, MOST_SHOWN))
        case ["delete", id]:
            size = store.delete(number := message_number(id), channel)
            posts.announce(session)
            return note(f"Deleted thread {number}, with {count(size, 'message')}.")
        case [action, *_] if action not in ACTIONS:
            raise ConfigError(unknown_name("action", action, ACTIONS))
    raise ConfigError(_USE)
