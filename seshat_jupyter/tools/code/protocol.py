"""The client side of the Language Server Protocol, over a server's standard streams."""

import asyncio
import contextlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import FileError, ToolError
from seshat_jupyter.system.processes import Process

_SECONDS = 60
_MOST_BYTES = 50_000_000
_CONTENT_MODIFIED = -32801
_LANGUAGES = {
    "py": "python",
    "js": "javascript",
    "ts": "typescript",
    "rs": "rust",
    "jl": "julia",
    "jsx": "javascriptreact",
    "tsx": "typescriptreact",
    "sh": "shellscript",
    "h": "c",
}


class Server:
    """One running server. Positions count UTF-16 units, which every server supports."""

    _process: Process

    def __init__(self, name: str) -> None:
        self.name = name
        self.capabilities: dict[str, Any] = {}
        self._received = bytearray()
        self._errors = ""
        self._count = 0
        self._waiting: dict[int, asyncio.Future[dict[str, Any]]] = {}
        self._garbled = False

    async def start(self, argv: Sequence[str], root: Path) -> None:
        self._process = await Process.start(argv, self._receive, cwd=root, open_stdin=True)
        try:
            capabilities = {"documentSymbol": {"hierarchicalDocumentSymbolSupport": True}}
            reply = await self.request(
                "initialize",
                processId=None,  # In a sandbox our id means nothing, and the server would exit.
                rootUri=root.as_uri(),
                workspaceFolders=[{"uri": root.as_uri(), "name": root.name}],
                capabilities={"textDocument": capabilities | {"callHierarchy": {}}},
            )
            self.capabilities = reply["capabilities"]
        except BaseException:
            await self._process.stop()
            raise
        self._send(method="initialized", params={})

    @property
    def is_running(self) -> bool:
        return self._process.code is None and not self._garbled

    async def stop(self) -> None:
        if self.is_running:
            with contextlib.suppress(ToolError, TimeoutError):
                await asyncio.wait_for(self.request("shutdown"), 0.5)
            self._send(method="exit")
        await self._process.stop()

    def open(self, path: Path, text: str) -> None:
        suffix = path.suffix[1:].lower()
        document = {"uri": path.as_uri(), "languageId": _LANGUAGES.get(suffix, suffix)}
        document |= {"version": self._count, "text": text}  # type: ignore[dict-item]
        self._send(method="textDocument/didOpen", params={"textDocument": document})

    def close(self, path: Path) -> None:
        self._send(method="textDocument/didClose", params={"textDocument": {"uri": path.as_uri()}})

    def files_changed(self, changes: dict[Path, int]) -> None:
        events = [{"uri": path.as_uri(), "type": kind} for path, kind in changes.items()]
        self._send(method="workspace/didChangeWatchedFiles", params={"changes": events})

    async def request(self, method: str, **params: Any) -> Any:
        for _ in range(20):
            reply = await self._exchange(method, params)
            error: dict[str, Any] = reply.get("error") or {}
            if not error:
                return reply.get("result")
            if error.get("code") != _CONTENT_MODIFIED:
                break
            await asyncio.sleep(0.5)  # It is still indexing.
        raise ToolError(f"{self.name} failed at {method}: {error.get('message')}")

    async def _exchange(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        number = self._count = self._count + 1
        reply: asyncio.Future[dict[str, Any]] = asyncio.get_running_loop().create_future()
        self._waiting[number] = reply
        exited = asyncio.ensure_future(self._process.wait())
        self._send(id=number, method=method, **{"params": params} if params else {})
        try:
            either: list[asyncio.Future[Any]] = [reply, exited]
            await asyncio.wait(either, timeout=_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            exited.cancel()
            del self._waiting[number]
        if self._garbled:
            raise FileError(f"{self.name} does not speak the Language Server Protocol on stdout.")
        if reply.done():
            return reply.result()
        if self.is_running:
            raise FileError(f"{self.name} did not answer {method} in {_SECONDS} s.")
        await self._process.stop()
        said = f"{self.name} exited with code {self._process.code}."
        raise FileError(f"{said} {self._errors.strip()}", without_values=said)

    def _send(self, **message: Any) -> None:
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self._process.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _receive(self, stream: int, text: str) -> None:
        if stream == 2:
            self._errors = (self._errors + text)[-1_000:]
        elif not self._garbled:
            self._received += text.encode()
            try:
                while (message := self._next_message()) is not None:
                    self._handle(message)
            except (ValueError, TypeError, KeyError, AttributeError):
                self._garbled = True
                for reply in self._waiting.values():
                    reply.cancel()

    def _next_message(self) -> Any:
        if (end := self._received.find(b"\r\n\r\n", 0, 4096)) < 0:
            if len(self._received) > 4096:
                raise ValueError
            return None
        length = re.search(rb"(?i)content-length: *(\d+)", self._received[:end])
        if not length or int(length[1]) > _MOST_BYTES:
            raise ValueError
        if len(self._received) < (stop := end + 4 + int(length[1])):
            return None
        body = self._received[end + 4 : stop]
        del self._received[:stop]
        return json.loads(body)

    def _handle(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            if (reply := self._waiting.get(message["id"])) and not reply.done():
                reply.set_result(message)
        elif "id" in message:  # It waits for an answer, and gets no settings and no edits.
            asked = message["method"] == "workspace/configuration"
            result = [None] * len(message["params"]["items"]) if asked else None
            self._send(id=message["id"], result=result)
