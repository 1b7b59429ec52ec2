"""Works out a message for its approval card, and then sends exactly that."""

import asyncio
import re
import threading
from functools import partial
from typing import NamedTuple

from seshat_jupyter.core.results import Prepared, Preview, ToolResult
from seshat_jupyter.core.text import count, replace_surrogates, shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.runtime.loop.thread_bridge import in_thread
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notify.attachments import Attachment, gather, refuse_secrets
from seshat_jupyter.tools.notify.delivery import NOT_SENT, UNSURE, deliver
from seshat_jupyter.tools.notify.destinations import NotifyError, Service, choose
from seshat_jupyter.tools.notify.services import Route, route
from seshat_jupyter.tools.web.outbound import objection

MAX_RECIPIENTS = 20
MAX_SUBJECT = 250
MAX_SECONDS = 120.0


class Outgoing(NamedTuple):
    service: Service
    route: Route
    subject: str
    files: list[Attachment]
    key: tuple[str, str, str]


class _Unconfirmed(dict[tuple[str, str, str], int]):
    """The turn in which a message may have gone out, though its send failed or was interrupted."""


async def compose(service: Service, context: ToolContext, arguments: Arguments) -> Prepared:
    settings, redactor = context.settings, context.privacy.redactor
    await context.on_main_thread(context.privacy.learn_secrets)
    text = _text(service, arguments["body" if "body" in arguments else "text"])
    subject = _subject(arguments["subject"]) if "subject" in arguments else ""
    name, url, recipients = choose(service, settings, arguments.get("via"), _recipients(arguments))
    refuse_secrets(redactor, "\n".join([*recipients, subject, text]), "the message")
    way = await asyncio.to_thread(route, service, name, url, recipients, text)
    if why := objection([context.intent], way.host, settings, asks=False):
        raise NotifyError(why)
    if (names := arguments.get("attachments") or []) and way.no_attachments:
        raise NotifyError(way.no_attachments)
    files = await gather(context, names)
    lines = [
        f"By: {service.title} ({name})",
        *way.heading,
        *[f"Subject: {subject}"] * bool(subject),
    ]
    lines += [f"Attached: {f.name}, {count(len(f.data), 'byte')}, from {f.source}" for f in files]
    message = Outgoing(service, way, subject, files, (name, subject, text))
    if _refuse_repeat(context, message):
        lines.insert(0, "An earlier try at this message may have arrived.")
    return Prepared(Preview("\n".join([*lines, "", text]), "text"), message)


def _refuse_repeat(context: ToolContext, message: Outgoing) -> bool:
    """Only the person can ask for another try. Return whether this is one."""
    sent_in = context.resource(_Unconfirmed).get(message.key)
    if sent_in == context.turn_number and not context.direct:
        raise NotifyError("This text may already have been sent, so it was not sent again. Say so.")
    return sent_in is not None


async def send(context: ToolContext) -> ToolResult:
    message: Outgoing = context.prepared
    unconfirmed, stop = context.resource(_Unconfirmed), threading.Event()
    repeated = _refuse_repeat(context, message)
    unconfirmed[message.key] = context.turn_number
    send = partial(deliver, message.route, message.subject, message.files, stop)
    try:
        failure = await asyncio.wait_for(in_thread(send), MAX_SECONDS)
    except TimeoutError:
        failure = UNSURE, f"The server did not finish in {MAX_SECONDS:g} s."
    finally:
        stop.set()
    if not failure or (failure[0] == NOT_SENT and not repeated):
        unconfirmed.pop(message.key, None)
    if failure:
        outcome, why = failure
        why = shorten(context.privacy.redactor.redact(why), 800)
        lead = f"Sending by {message.service.title} failed. {outcome}"
        return ToolResult(f"{lead} {why}".strip(), is_error=True, without_values=lead)
    attached = f", with {count(len(message.files), 'attachment')}" * bool(message.files)
    said = f"Sent by {message.service.title}{attached}."
    return ToolResult(f"{said} {'. '.join(message.route.heading)}", without_values=said)


def _recipients(arguments: Arguments) -> list[str]:
    given = next((arguments[n] for n in ("to", "channel", "chat_id") if arguments.get(n)), "")
    pieces = given if isinstance(given, list) else re.split("[,;]", str(given))
    # Two spellings of one recipient would get the message twice.
    spelt = {piece.strip().removeprefix("#").lower(): piece.strip() for piece in pieces}
    if len(names := list(filter(None, spelt.values()))) > MAX_RECIPIENTS:
        raise NotifyError(f"A message goes to at most {MAX_RECIPIENTS} recipients.")
    if "to" in arguments and not names:
        raise NotifyError("Say whom it is for.")
    return names


def _text(service: Service, text: str) -> str:
    if not text.strip():
        raise NotifyError("The message is empty.")
    if len(text) > service.longest:
        raise NotifyError(
            f"The text has {len(text):,} characters, and the limit for {service.title} is "
            f"{service.longest:,}. Shorten it."
        )
    return replace_surrogates(text)


def _subject(given: str) -> str:
    # Mail programs decode =?...?=, and would show something that the card did not.
    if len(given) > MAX_SUBJECT or re.search(r"[\x00-\x08\n-\x1f]|=\?.*\?=", given.strip()):
        raise NotifyError(f"The subject is one line of plain text, up to {MAX_SUBJECT} characters.")
    return " ".join(replace_surrogates(given).split())
