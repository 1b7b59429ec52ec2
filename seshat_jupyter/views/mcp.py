"""The table of MCP servers."""

import html
from collections.abc import Sequence
from urllib.parse import urlsplit

from seshat_jupyter.core.text import listed, shorten
from seshat_jupyter.tools.mcp.servers import ServerStatus
from seshat_jupyter.views.html import (
    AMBER,
    RED,
    TINT,
    Bundle,
    block,
    bundle,
    note,
    stacked,
    table,
    visible,
)

_NONE = "There are no MCP servers. Add one with %agent_mcp add NAME COMMAND, or NAME URL."


def servers_report(servers: Sequence[ServerStatus], problems: Sequence[str]) -> Bundle:
    header = ("Server", "State", "Tools", "Command or address", "From")
    parts = [table(header, [_row(server) for server in servers]) if servers else note(_NONE)]
    for server in servers:
        if server.state in ("starting", "failed", "stopped") and (server.problem or server.log):
            parts.append(note(visible(f"{server.name}: {server.problem or 'Starting.'}"), RED))
            if log := visible(server.log):
                parts.append(bundle(block(html.escape(log), f"background-color:{TINT}"), log))
    return stacked(*parts, *(note(problem, AMBER) for problem in problems))


def sign_in_link(name: str, url: str) -> Bundle:
    """The SDK has checked that `url` is a web address."""
    words = visible(f"Sign in to {name} at {urlsplit(url).hostname}")
    link = f'<a href="{html.escape(url)}" target="_blank" rel="noopener noreferrer">'
    return bundle(f"{link}{html.escape(words)}</a>", f"{words}:\n{visible(url)}")


def _row(server: ServerStatus) -> list[str]:
    names = [name.split("__", 2)[2] for name in server.tools]
    state = f"{server.state}, trusted" if server.trusted else server.state
    cells = (server.name, state, listed(names, 6), shorten(server.address, 100), server.source)
    return [visible(cell) for cell in cells]
