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


def require_allowed(context: ToolContext, url: Url) -> None:
    """Refuse a host that a deny rule names, or that an ask rule names and nobody has approved."""
    asks = not context.direct and url.host not in context.intent.hosts
    if why := objection([context.intent], url.host, context.settings, asks):
        raise WebError(why)


async def cleared_redirect(context: ToolContext, source: Url, target: Url) -> Url:
    """Put a redirect to another site through hooks, rules and approval, as a call with that URL."""
    turn = turn_of(context)
    if source.host == target.host:
        return target
    ruled = objection([context.intent], target.host, turn.settings, True)
    if not ruled and source.host.removeprefix("www.") == target.host.removeprefix("www."):
        return target
    call = ToolCall(new_call_id(), context.intent.tool.name, {"url": str(target)})
    authorization = Authorization(turn, call, lambda call: None)
    try:
        await authorization.obtain()
    except Refused as refused:
        raise WebError(f"{source.host} redirects to {target.host}. {refused.result.text}") from None
    return parse_url(authorization.arguments["url"])
