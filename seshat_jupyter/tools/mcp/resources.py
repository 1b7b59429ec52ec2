"""Lists and reads the resources of a session's servers."""

import asyncio
import contextlib
from fnmatch import fnmatchcase
from typing import Any

from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, count, unknown_name
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.state.privacy import WITHHELD
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.mcp.connection import MAX_LISTED, Connection, all_pages
from seshat_jupyter.tools.mcp.content import MAX_CHARACTERS, describe_resource, to_result
from seshat_jupyter.tools.mcp.servers import SessionServers, settle


async def list_resources(context: ToolContext, server: str | None) -> ToolResult:
    connections = await _chosen(context, server)
    listings = await asyncio.gather(*(_listing(context, c) for c in connections))
    lines, counts = [], []
    for connection, listing in zip(connections, listings, strict=True):
        if isinstance(listing, ToolError):
            if len(connections) == 1:
                raise listing
            lines.append(str(listing))
            counts.append(listing.without_values or "")
            continue
        more = "more than " * (len(listing) > MAX_LISTED)
        listing = listing[:MAX_LISTED]
        counts.append(f"{connection.server.name} has {more}{count(len(listing), 'resource')}.")
        lines += [counts[-1], *map(describe_resource, listing)]
    text = clip("\n".join(lines), MAX_CHARACTERS)
    return ToolResult(text, without_values=" ".join([*counts, WITHHELD]))


async def read_resource(context: ToolContext, uri: str, server: str | None) -> ToolResult:
    connections = await _chosen(context, server)
    if len(connections) > 1:
        # Asking each in turn would tell the URI to servers that have no business with it.
        listings = await asyncio.gather(*(_listing(context, c) for c in connections))
        holders = [c for c, found in zip(connections, listings, strict=True) if _holds(found, uri)]
        if len(holders) != 1:
            names = ", ".join(connection.server.name for connection in holders or connections)
            raise PlainError(f"Say which server has it: {names}.")
        connections = holders
    answer = await connections[0].request(lambda client: client.read_resource(uri), context)
    return await to_result(context, answer.contents)


async def _chosen(context: ToolContext, name: str | None) -> list[Connection]:
    link = SessionServers.of(turn_of(context).session)
    if link is None or not (connections := link.connections):
        raise PlainError("No MCP server is configured. The user can add one with %agent_mcp add.")
    named = [c for c in connections if not name or name in (c.server.name, c.server.label)]
    if not named:
        raise PlainError(
            unknown_name("MCP server", name or "", [c.server.name for c in connections])
        )
    await settle(named, named[0].server.prefix if name else "")
    allowed = [connection for connection in named if not _denied(context, connection)]
    if not allowed:
        raise PlainError("Denied: a rule forbids that server. Do not try to get round this.")
    if name and allowed[0].state == "failed":
        return allowed  # Its request says why.
    if not (offering := [connection for connection in allowed if connection.has_resources]):
        raise PlainError(
            f"{name or 'No connected MCP server'} offers {'no ' * bool(name)}resources."
        )
    return offering


def _denied(context: ToolContext, connection: Connection) -> bool:
    """A rule against all of a server's tools, or against its host, covers its resources too."""
    from seshat_jupyter.policy.places import host_matches, host_of

    any_tool, host = f"{connection.server.prefix}\0".lower(), host_of(connection.resolved.url)
    return any(
        rule.pattern is None or (rule.kind in (None, "host") and host_matches(host, rule.pattern))
        for rule in context.settings.deny
        if fnmatchcase(any_tool, rule.tool.lower())
    )


async def _listing(context: ToolContext, connection: Connection) -> list[Any] | ToolError:
    async def fetch(client: Any) -> list[Any]:
        from mcp import MCPError

        found = await all_pages(client.list_resources, "resources")
        with contextlib.suppress(MCPError):  # Many servers do not know templates.
            found += await all_pages(client.list_resource_templates, "resource_templates")
        return found

    try:
        return await connection.request(fetch, context)
    except ToolError as error:
        return error


def _holds(listing: list[Any] | ToolError, uri: str) -> bool:
    return not isinstance(listing, ToolError) and any(
        uri.startswith(item.uri_template.partition("{")[0])
        if hasattr(item, "uri_template")
        else uri == str(item.uri)
        for item in listing
    )
