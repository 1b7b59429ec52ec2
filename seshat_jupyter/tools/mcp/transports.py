"""Opens a server's streams with the SDK. Importing this takes over a second: do it on a thread."""

import asyncio
import contextlib
import logging
import os
import shutil
import sys
import threading
from collections.abc import AsyncIterator, Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation
from pydantic import ValidationError

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.system.launch import Guard

MAX_EVENT_BYTES = 50_000_000

_VERSION = version("seshat-jupyter")

Write = Callable[[bytes], None]

# Otherwise the SDK's tracebacks land in whichever cell is running.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


def new_client(
    server: McpServer,
    folder: Path,
    log: Write,
    on_end: Callable[[], None],
    on_message: Any,
    on_question: Any,
    auth: httpx2.Auth | None,
) -> Client:
    """`log` gets the server's stderr or HTTP failures. `on_end` is called if it stops talking."""

    @contextlib.asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        opening = _process(server, folder, log) if server.command else _http(server, log, auth)
        async with opening as (read, write):
            yield _Watched(read, log, on_end), write

    return Client(
        transport(),
        message_handler=on_message,
        elicitation_callback=on_question,
        client_info=Implementation(name="seshat-jupyter", version=_VERSION),
        validate_tool_results=False,
        cache=None,
    )


@contextlib.asynccontextmanager
async def _process(server: McpServer, project: Path, log: Write) -> AsyncIterator[Any]:
    folder = project / Path(server.cwd).expanduser()
    if not folder.is_dir():
        raise ConfigError(f"Its cwd {folder} is not a folder.")
    environment = without_keys(os.environ) | dict(server.env)
    command = [_program(server.command, folder, environment.get("PATH", "")), *server.args]
    if sys.platform != "win32":
        supervisor = str(Path(__file__).with_name("supervisor.py"))
        command = [sys.executable, "-I", "-S", supervisor, *command]
    parameters = StdioServerParameters(
        command=command[0], args=command[1:], env=environment, cwd=folder
    )
    # A pipe has the real descriptor that a kernel's stderr may lack, and cannot fill a disk.
    reading, writing = os.pipe()
    reader = threading.Thread(target=_drain, args=(reading, log), name="seshat-mcp", daemon=True)
    reader.start()
    with os.fdopen(writing, "w") as errors:
        async with stdio_client(parameters, errors) as streams:
            yield streams


def _program(command: str, folder: Path, path: str) -> str:
    """Look in the kernel's own environment too, which is often not on its PATH."""
    given = os.path.expanduser(command)  # noqa: PTH111
    given = str(folder / given) if os.sep in given or "/" in given else given
    if found := shutil.which(given, path=f"{path}{os.pathsep}{Path(sys.executable).parent}"):
        return found
    remedy = "Put its arguments in args." if " " in command else "Install it, or give its path."
    raise ConfigError(f"The program {command} was not found, or is not executable. {remedy}")


def _drain(descriptor: int, log: Write) -> None:
    """Log a server's stderr, and guard the server for as long as that is open."""
    with os.fdopen(descriptor, "rb") as pipe, contextlib.ExitStack() as guarding:
        if sys.platform != "win32":
            for line in pipe:  # The system's loader may complain before the supervisor speaks.
                if line.strip().isdigit():
                    guarding.callback(Guard(int(line)).close)
                    break
                log(line)
        while chunk := pipe.read1(65_536):
            log(chunk)


@contextlib.asynccontextmanager
async def _http(server: McpServer, log: Write, auth: httpx2.Auth | None) -> AsyncIterator[Any]:
    async def note(response: httpx2.Response) -> None:
        if (status := response.status_code) > 400 and response.request.method == "POST":
            remedy = " Check its headers." if status in (401, 403) and server.headers else ""
            log(f"HTTP {status} {response.reason_phrase}.{remedy}\n".encode())

    client = await asyncio.to_thread(  # It loads certificates.
        httpx2.AsyncClient,
        headers=dict(server.headers),
        auth=auth,
        timeout=httpx2.Timeout(30, read=None),
        event_hooks={"response": [note]},
    )
    if server.type == "sse":
        async with sse_client(
            server.url,
            httpx_client_factory=lambda *_, **__: client,
            max_sse_event_size=MAX_EVENT_BYTES,
        ) as streams:
            yield streams
        return
    opening = streamable_http_client(
        server.url, http_client=client, max_sse_event_size=MAX_EVENT_BYTES
    )
    async with client, opening as streams:
        yield streams


class _Watched:
    """A read stream that reports its end, which the SDK tells only to a request in flight."""

    def __init__(self, stream: Any, log: Write, on_end: Callable[[], None]) -> None:
        self._stream, self._log, self._on_end = stream, log, on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stream.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            item = await self._stream.__anext__()
        except StopAsyncIteration:
            self._on_end()
            raise
        if isinstance(item, ValidationError) and isinstance(line := item.errors()[0]["input"], str):
            self._log(f"Not MCP, on stdout: {line}\n".encode(errors="replace"))
        return item
