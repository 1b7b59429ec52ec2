"""What may go out: no secret, and nothing to a host that a rule forbids."""

from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import unquote, unquote_plus

from seshat_jupyter.core.messages import ToolCall, new_call_id
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.policy.addresses import Url, WebError, parse_url
from seshat_jupyter.policy.intent import Intent
from seshat_jupyter.policy.redaction import has_placeholder
from seshat_jupyter.runtime.calls.authorize import Authorization, Refused
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.tool_context import ToolContext


def refuse_secrets(context: ToolContext, text: str, what: str) -> None:
    """This holds at every privacy level, since those are about the model and not about the web."""
    redactor = context.privacy.redactor
    for form in {text, unquote(text), unquote_plus(text), unquote(unquote(text))}:
        if has_placeholder(form) or redactor.redact(form) != form:
            raise WebError(f"The {what} holds a secret, so nothing was sent. Leave that part out.")


def outgoing_url(context: ToolContext, given: str) -> Url:
    url = parse_url(given)
    refuse_secrets(context, given, "URL")
    return url


def objection(intents: Iterable[Intent], host: str, settings: Settings, asks: bool) -> str | None:
    """Say which rule stops any of these calls from reaching `host`. With `asks`, ask rules do."""
    on_host = [replace(intent, hosts=(host,), places=()) for intent in intents]
    for verb, rules in (
        ("forbids", settings.deny),
        ("asks before", settings.ask if asks and settings.permission_mode != "bypass" else ()),
    ):
        about_hosts = [rule for rule in rules if rule.pattern]
        for intent in on_host:
            if rule := intent.first_match(about_hosts):
                return f"The rule {rule} {verb} requests to {host}."
    return None


def _intents(context: ToolContext) -> list[Intent]:
    """A call that loads from a URL is a fetch too, so what restrains web_fetch restrains it."""
    fetch = context.find_tool("web_fetch") if context.intent.binds else None
    return [context.intent, *([replace(context.intent, tool=fetch)] if fetch else [])]


def require_like_web_fetch(context: ToolContext) -> None:
    """Refuse a load from a URL where web_fetch is switched off, or would have had to ask."""
    if not (context.direct or context.can_use("web_fetch")):
        raise WebError("A URL is loaded only where web_fetch is available, and here it is not.")
    settings = context.settings
    asks = not context.direct and settings.permission_mode != "bypass"
    asks = asks and not context.intent.first_match(settings.ask)
    for intent in _intents(context):
        if rule := intent.first_match(settings.deny):
            raise WebError(f"The rule {rule} forbids it.")
        if asks and (rule := intent.first_match(settings.ask)):
            raise WebError(
                f"The rule {rule} asks before that request. To be asked here too, the user can "
                "add the same rule for load_table."
            )


def require_allowed(context: ToolContext, url: Url) -> None:
    """Refuse a host that a deny rule names, or that an ask rule names and nobody has approved."""
    asks = not context.direct and url.host not in context.intent.hosts
    if why := objection(_intents(context), url.host, context.settings, asks):
        raise WebError(why)


async def cleared_redirect(
    context: ToolContext, source: Url, target: Url, argument: str = "url"
) -> Url:
    """Put a redirect to another site through hooks, rules and approval, as a call with that URL."""
    turn = turn_of(context)
    if source.host == target.host:
        return target
    ruled = objection(_intents(context), target.host, turn.settings, True)
    if not ruled and source.host.removeprefix("www.") == target.host.removeprefix("www."):
        return target
    bound = {"name": context.intent.binds} if context.intent.binds else {}
    call = ToolCall(new_call_id(), context.intent.tool.name, {argument: str(target), **bound})
    authorization = Authorization(turn, call, lambda call: None)
    try:
        await authorization.obtain()
    except Refused as refused:
        raise WebError(f"{source.host} redirects to {target.host}. {refused.result.text}") from None
    return parse_url(authorization.arguments[argument])
