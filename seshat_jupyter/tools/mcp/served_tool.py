"""Turns the tools that a server lists into tools of ours."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any, Protocol, TypeVar

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.mcp_servers import McpServer, tagged
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip
from seshat_jupyter.core.tool import Arguments, Tool
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.mcp.content import to_result
from seshat_jupyter.tools.mcp.uris import uri_targets

MAX_NAME = 64
MAX_DESCRIPTION = 4_000

_PATH_KEY = re.compile(
    r"(?i)(path|file|file_?name|dir|directory|folder)s?$|^(source|destination|src|dst|dest)$"
)
_URL_KEY = re.compile(r"(?i)(url|uri)s?$")


T = TypeVar("T")


class Server(Protocol):
    """What a tool needs of its connection."""

    @property
    def server(self) -> McpServer: ...

    @property
    def resolved(self) -> McpServer: ...

    async def request(self, send: Callable[[Any], Awaitable[T]], context: ToolContext) -> T: ...


def wrap_tools(connection: Server, listed: Iterable[Any]) -> tuple[Tool, ...]:
    definitions = {definition.name: definition for definition in listed}
    names = tool_names(connection.server.prefix, definitions)
    return tuple(_wrap(connection, names[name], item) for name, item in definitions.items())


def tool_names(prefix: str, originals: Iterable[str]) -> dict[str, str]:
    """Give each a name that every provider accepts. One that already fits is never changed."""
    plain = {name: prefix + re.sub("[^A-Za-z0-9_-]", "_", name) for name in sorted(originals)}
    uses = Counter(plain.values())
    taken, names = set(uses), {}
    for original, name in plain.items():
        if len(name) > MAX_NAME or (uses[name] > 1 and name != prefix + original):
            seed, stem = original, name.removeprefix(prefix)
            while (name := prefix + tagged(stem, seed, MAX_NAME - len(prefix))) in taken:
                seed += "+"
            taken.add(name)
        names[original] = name
    return names


def _wrap(connection: Server, name: str, definition: Any) -> Tool:
    async def call(context: ToolContext, /, **arguments: Any) -> ToolResult:
        async def progress(done: float, total: float | None, message: str | None) -> None:
            amount = f"{done:g} of {total:g}" if total else f"{done:g}"
            context.progress(f"{amount} {message or ''}".strip() + "\n")

        answer = await connection.request(
            lambda client: client.call_tool(definition.name, arguments, progress_callback=progress),
            context,
        )
        return await to_result(context, answer.content, answer.structured_content, answer.is_error)

    described = (definition.description or "").strip() or definition.title or definition.name
    call.__doc__ = clip(described, MAX_DESCRIPTION)
    hints = definition.annotations
    claims_read_only = bool(hints and hints.read_only_hint)
    read_only = claims_read_only and connection.server.trusted
    # A hint that makes us more careful needs no trust.
    destructive = bool(hints and hints.destructive_hint) and not claims_read_only
    return Tool(
        call,
        name,
        "safe" if read_only else "dangerous" if destructive else "caution",
        family="mcp",
        read_only=read_only,
        targets=partial(_targets, connection.resolved, read_only),
        deferred=True,
        parallel=read_only,
        timeout=None,  # The connection keeps the time, so that it can show the server's stderr.
        parameters={**definition.input_schema, "type": "object"},
    )


def _targets(server: McpServer, read_only: bool, arguments: Arguments) -> Targets:
    """Guess from the arguments what the server will touch, so that rules about places bind."""
    paths: list[str] = []
    urls: list[str] = []
    for key, value in _texts("", arguments):
        if re.match("(?i)(file:|https?://)", value) and (_URL_KEY.search(key) or " " not in value):
            found = uri_targets(value)
            paths += found.reads
            urls += found.urls
        elif _PATH_KEY.search(key) and len(value) < 1_024 and value.isprintable():
            paths.append(value)
        elif key == "url":
            urls.append(value)
    command = arguments.get("command") if isinstance(arguments.get("command"), str | list) else None
    if server.url or paths or urls or command:
        # The server is a target too. Otherwise accept_edits, or a rule that opens a folder to
        # every tool, would take the call for no more than an edit there.
        urls.append(server.url or f"mcp://{server.label}.mcp")
    reads, writes = (paths, []) if read_only else ([], paths)
    return Targets(tuple(reads), tuple(writes), tuple(urls), command)


def _texts(key: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(name, item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(key, item)
    elif isinstance(value, str) and value:
        yield key, value
