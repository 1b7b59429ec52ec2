"""A kernel on a Jupyter Server or Kernel Gateway. Only the environment can name the server."""

import asyncio
import contextlib
import json
import os
import socket
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.runtime.kernels.kernel import START_SECONDS, refusal
from seshat_jupyter.runtime.kernels.outputs import MAX_CELL_CHARACTERS
from seshat_jupyter.store.records import read_records, write_record

_RECORDS = "remote-kernels"


class Server:
    def __init__(self) -> None:
        try:
            parts = urlsplit(os.environ.get("JUPYTER_SERVER_URL", "").strip())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise refusal("JUPYTER_SERVER_URL must be an address such as https://host/user/me.")
        # It is shown and recorded, so a password or token in it is left out.
        self.url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
        token = os.environ.get("JUPYTER_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise refusal("JUPYTER_TOKEN holds characters that a token cannot have.")
        self._headers = {"Authorization": f"token {token}"} if token else {}
        # A server without a token still wants a cookie and a header that agree.
        check = uuid.uuid4().hex
        self._headers |= {"Cookie": f"_xsrf={check}", "X-XSRFToken": check}

    async def ask(self, method: str, path: str, body: Json | None = None) -> Any:
        """Return the server's answer, or None if what was asked for is not there."""
        import httpx

        timeout = httpx.Timeout(START_SECONDS if method == "POST" else 15, connect=10)
        try:
            # No proxy, because the websocket cannot use one either.
            transport = httpx.AsyncHTTPTransport()
            async with httpx.AsyncClient(transport=transport, timeout=timeout) as client:
                url = f"{self.url}/api/{path}"
                reply = await client.request(method, url, json=body, headers=self._headers)
        except httpx.HTTPError as error:
            raise refusal(f"Cannot reach the Jupyter server at {self.url}: {error!r}") from None
        if reply.status_code == 404:
            return None
        if reply.is_success:
            with contextlib.suppress(ValueError):
                return reply.json() if reply.content else {}
        variable = "JUPYTER_TOKEN" if reply.status_code in (401, 403) else "JUPYTER_SERVER_URL"
        advice = "See its log." if reply.is_server_error else f"Check {variable}."
        said = f"{self.url} answered {method} /api/{path} with status {reply.status_code}."
        raise refusal(f"{said} {advice}", reply.text[:300] * reply.text.startswith("{"))

    async def get(self, path: str) -> Any:
        if (answer := await self.ask("GET", path)) is None:
            raise refusal(f"No Jupyter server is at {self.url}. Check JUPYTER_SERVER_URL.")
        return answer

    async def connect(self, path: str) -> Any:
        from tornado.httpclient import HTTPRequest
        from tornado.websocket import websocket_connect

        url = f"ws{self.url.removeprefix('http')}/api/{path}"
        request = HTTPRequest(url, headers=self._headers, request_timeout=START_SECONDS)
        try:
            return await websocket_connect(request, max_message_size=2 * MAX_CELL_CHARACTERS)
        except Exception as error:
            raise refusal(f"Cannot connect to the kernel at {self.url}: {error}") from None

    async def stop(self, kernel_id: str) -> None:
        await self.ask("DELETE", f"kernels/{quote(kernel_id, safe='')}")
        await asyncio.to_thread(write_record, _RECORDS, kernel_id, None)

    async def stop_orphans(self) -> None:
        import psutil

        for kernel_id, record in read_records(_RECORDS).items():
            # A home can be shared between machines, and a pid means nothing on another.
            here = (record["server"], record["machine"]) == (self.url, socket.gethostname())
            if here and not psutil.pid_exists(record["pid"]):
                with contextlib.suppress(ToolError):  # It stays recorded, for the next start.
                    await self.stop(kernel_id)


class RemoteLink:
    """With a `server_id`, it joins a kernel that someone else started, and leaves it running."""

    def __init__(
        self, server: Server, name: str | None, folder: Path, server_id: str | None = None
    ) -> None:
        self.name = name or ""
        self.server_id = server_id
        self._server, self._folder, self._is_ours = server, folder, server_id is None
        self._socket: Any = None
        self._reader: asyncio.Task[None] | None = None
        self._creating: asyncio.Task[None] | None = None
        self._dead = True

    @property
    def _path(self) -> str:
        return f"kernels/{quote(self.server_id or '', safe='')}"

    async def start(self, receive: Callable[[Json], None]) -> None:
        if self._is_ours:
            await self.aclose()
            # The server goes on even if we are cancelled, so `aclose` must learn the id.
            self._creating = asyncio.create_task(self._create())
            await asyncio.shield(self._creating)
        self._receive, self._session = receive, uuid.uuid4().hex
        await self._connect()

    async def _create(self) -> None:
        await self._server.stop_orphans()
        specs = await self._server.get("kernelspecs")
        self.name = self.name or specs["default"]
        if self.name.lower() not in specs["kernelspecs"]:
            raise refusal(
                f"No kernel named {self.name!r} is installed on {self._server.url}. "
                f"Installed: {', '.join(sorted(specs['kernelspecs']))}."
            )
        body = {"name": self.name}
        root = Path(os.environ.get("JUPYTER_SERVER_ROOT") or Path.cwd()).resolve()
        if self._folder.is_relative_to(root) and self._folder != root:
            body["path"] = self._folder.relative_to(root).as_posix()
        self.server_id = kernel_id = (await self._server.ask("POST", "kernels", body))["id"]
        record = {"server": self._server.url, "machine": socket.gethostname(), "pid": os.getpid()}
        await asyncio.to_thread(write_record, _RECORDS, kernel_id, record)

    async def _connect(self) -> None:
        self._socket = await self._server.connect(
            f"{self._path}/channels?session_id={self._session}"
        )
        self._dead, self._reader = False, asyncio.create_task(self._read(self._socket))

    async def _read(self, connection: Any) -> None:
        while (frame := await connection.read_message()) is not None:
            # Binary frames carry the buffers of widgets, which are not outputs.
            with contextlib.suppress(ValueError, TypeError, KeyError):
                if isinstance(frame, str):
                    message = json.loads(frame)
                    if message["content"].get("execution_state") in ("restarting", "dead"):
                        self._dead = True
                    self._receive(message)

    async def send(self, message: Json) -> None:
        from tornado.websocket import WebSocketClosedError

        try:
            await self._socket.write_message(json.dumps(message | {"channel": "shell"}))
        except WebSocketClosedError:
            raise refusal("The connection to the kernel closed. Try again.") from None

    async def alive(self) -> bool:
        if not self._dead and self._reader and self._reader.done():
            # Proxies drop quiet connections. The server replays what this session missed.
            try:
                await self._connect()
            except ToolError:
                self._dead = True
        return not self._dead

    async def interrupt(self) -> None:
        await self._server.ask("POST", f"{self._path}/interrupt")

    def last_words(self) -> str:
        return f"See the log of the server at {self._server.url}."

    async def aclose(self) -> None:
        self._dead = True
        if self._socket:
            self._socket.close()
        if creating := self._creating:
            self._creating = None
            await asyncio.gather(creating, return_exceptions=True)
            if self.server_id:
                with contextlib.suppress(ToolError):  # It stays recorded, for the next start.
                    await self._server.stop(self.server_id)
