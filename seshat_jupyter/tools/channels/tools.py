"""The channels tools, as a model sees them."""

from typing import Literal

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.tool import tool
from seshat_jupyter.runtime.tool_context import ToolContext

Kind = Literal[
    "agent_idea",
    "schedule_fire",
    "schedule_result",
    "task_completed",
    "review_completed",
    "sidechain_milestone",
    "observation_materialized",
    "thread_idle_follow_up",
    "result_summary",
    "supersession_notice",
]


@tool(family="agents", read_only=True)
async def read_channel_thread(
    context: ToolContext,
    channel_id: str | None = None,
    thread_root_message_id: int | str | None = None,
) -> ToolResult:
    """Read the messages of a thread in a channel that the user and agents share.

    With no thread it lists the threads. To reply, use emit_output.
    """
    from seshat_jupyter.tools.channels import actions

    return await actions.read(context, channel_id, thread_root_message_id)


@tool(family="agents", level="safe")
async def set_channel_reaction(
    context: ToolContext,
    message_id: int | str,
    emoji: str,
    channel_id: str | None = None,
    remove: bool = False,
) -> ToolResult:
    """React to a message in a channel with an emoji, such as 👍."""
    from seshat_jupyter.tools.channels import actions

    return await actions.react(context, channel_id, message_id, emoji, remove)


@tool(family="agents")
async def create_channel_stimulus(
    context: ToolContext,
    content: str,
    channel_id: str | None = None,
    kind: Kind = "agent_idea",
    scope: Literal["channel", "thread"] | None = None,
    thread_root_message_id: int | str | None = None,
    addressed_member_ids: list[str] | None = None,
    dedupe_key: str | None = None,
    progress_key: str | None = None,
    expires_at_ms: int | None = None,
    visibility_hint: Literal["auto", "main", "thread"] = "auto",
    source_kind: str | None = None,
    source_ref: str | None = None,
) -> ToolResult:
    """Queue an idea or result that prompts the agents in a channel to respond.

    It is posted once, a few seconds later, as a new thread or as a reply in the one that you name.

    Args:
        dedupe_key: Only one stimulus with this key is ever posted there.
        progress_key: It replaces a stimulus with this key that still waits.
        expires_at_ms: The Unix time after which it is dropped.
        visibility_hint: main makes it a new thread, even if it answers the one that you name.
        source_kind: What it comes from, such as job. It is shown with source_ref, such as job-1.
    """
    from seshat_jupyter.tools.channels import actions

    content = actions.with_source(content, source_kind, source_ref)
    draft = actions.stimulus(
        context, content, channel_id, kind, scope, thread_root_message_id, addressed_member_ids
    )
    draft = await actions.placed(context, draft, visibility_hint)
    return await actions.queue(context, draft, dedupe_key, progress_key, expires_at_ms)
