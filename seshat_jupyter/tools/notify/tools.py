"""The notify tools, as a model sees them."""

from collections.abc import Callable
from typing import Any

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.results import Prepared, ToolResult
from seshat_jupyter.core.tool import Arguments, Tool, tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.notify import destinations


def _sender(service: destinations.Service) -> Callable[[Callable[..., Any]], Tool]:
    async def prepare(context: ToolContext, arguments: Arguments) -> Prepared:
        from seshat_jupyter.tools.notify.messages import compose

        return await compose(service, context, arguments)

    return tool(
        family="notify",
        level="dangerous",
        needs=package("apprise", "notify"),
        needs_setting=destinations.configured(service),
        # Any name may turn out to be a file's.
        targets=lambda arguments: Targets(reads=arguments.get("attachments") or ()),
        prepare=prepare,
        timeout=None,
    )


async def _send(context: ToolContext) -> ToolResult:
    from seshat_jupyter.tools.notify.messages import send

    return await send(context)


@_sender(destinations.SLACK)
async def slack_send(
    context: ToolContext,
    text: str,
    channel: str | None = None,
    attachments: list[str] | None = None,
    via: str | None = None,
) -> ToolResult:
    """Send or post a plain-text message to a Slack channel.

    Args:
        channel: Such as #data. By default, the one that the user set up.
        attachments: Figure variables or file paths.
        via: The name of the user's account, if they set up several.
    """
    return await _send(context)


@_sender(destinations.DISCORD)
async def discord_send(
    context: ToolContext, text: str, via: str | None = None, attachments: list[str] | None = None
) -> ToolResult:
    """Send or post a plain-text message to a Discord channel.

    Args:
        via: The name of the user's webhook, if they set up several. Each has its own channel.
        attachments: Figure variables or file paths.
    """
    return await _send(context)


@_sender(destinations.TELEGRAM)
async def telegram_send(
    context: ToolContext,
    text: str,
    chat_id: str | int | None = None,
    attachments: list[str] | None = None,
    via: str | None = None,
) -> ToolResult:
    """Send a plain-text message to a Telegram chat.

    Args:
        chat_id: A number or @name. By default, the one that the user set up.
        attachments: Figure variables or file paths.
        via: The name of the user's bot, if they set up several.
    """
    return await _send(context)


@_sender(destinations.WHATSAPP)
async def whatsapp_send(
    context: ToolContext, to: str, text: str, via: str | None = None
) -> ToolResult:
    """Send a WhatsApp text message to a phone number.

    Args:
        to: With its country code, such as +447700900123.
        via: The name of the user's account, if they set up several.
    """
    return await _send(context)


@_sender(destinations.EMAIL)
async def email_send(
    context: ToolContext,
    to: str | list[str],
    subject: str,
    body: str,
    attachments: list[str] | None = None,
    via: str | None = None,
) -> ToolResult:
    """Send a plain-text email, and mail a report, chart or file as an attachment.

    Args:
        to: Plain addresses.
        attachments: Figure variables or file paths.
        via: The name of the user's account, if they set up several.
    """
    return await _send(context)
