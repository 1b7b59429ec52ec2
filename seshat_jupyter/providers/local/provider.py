"""The provider: finds or fetches the model, and keeps its server running."""

import asyncio
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from seshat_jupyter.core.events import Emit, Notice
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.model import Confirm, ModelInfo, Price, Reply, Request
from seshat_jupyter.providers.local import catalogue
from seshat_jupyter.providers.local.progress import Bar

if TYPE_CHECKING:
    from seshat_jupyter.providers.local.server import Server

# llama.cpp takes the memory for the whole window at once, so a model's own is too much to assume.
_USUAL_WINDOW = 8_192


async def install(name: str, emit: Emit) -> Path:
    """Return the GGUF file for `name`, downloading it first if need be. It does not ask."""
    return await _obtain(name, emit, confirm=None)


class LocalProvider:
    """A model on this computer.

    Args:
        name: A name in the catalogue, the path of a GGUF file, or "" for the default.
        context_window: In tokens. The model's own limit still holds.
    """

    def __init__(self, name: str = "", *, context_window: int | None = None) -> None:
        self._name = name
        self._context_window = context_window
        self._path: Path | None = None
        self._server: Server | None = None
        self._starting = asyncio.Lock()

    def __repr__(self) -> str:
        return f"<LocalProvider {self._name or 'default'}>"

    async def prepare(self, emit: Emit, confirm: Confirm) -> ModelInfo:
        return _describe(await self._running_server(emit, confirm))

    async def complete(self, request: Request, emit: Emit) -> Reply:
        from seshat_jupyter.providers.local.chat import complete

        server = await self._running_server(emit, _decline)
        limit = _describe(server).max_output_tokens
        limit = min(request.max_output_tokens or limit, limit)
        return await complete(server, request._replace(max_output_tokens=limit), emit)

    async def aclose(self) -> None:
        server, self._server = self._server, None
        if server:
            await server.stop()

    async def _running_server(self, emit: Emit, confirm: Confirm) -> "Server":
        async with self._starting:
            if self._server and not self._server.child.running:
                await self.aclose()
                emit(Notice("The embedded model had stopped, so it is being started again."))
            if self._server is None:
                self._server = await self._start(emit, confirm)
            return self._server

    async def _start(self, emit: Emit, confirm: Confirm) -> "Server":
        from seshat_jupyter.providers.local.server import Server

        catalogue.require_packages()
        # Kept, so that a restart gets the same model after the notebook has changed its folder.
        if not (self._path and self._path.is_file()):
            self._path = await _obtain(self._name, emit, confirm)
        models = catalogue.candidates(self._name)
        known = next((model for model in models if self._path in model.places), None)
        window = self._context_window or (known.context_window if known else _USUAL_WINDOW)
        with Bar(emit, f"Loading {known.title if known else self._path.name}"):
            name, template = (known.name, known.template) if known else ("", "")
            server = await Server.start(self._path, window, name=name, template=template)
        if server.context_window < (self._context_window or 0):
            emit(Notice(f"{server.label} holds at most {server.context_window:,} tokens."))
        if server.small:
            _warn_once(server.label, emit)
        return server


async def _obtain(name: str, emit: Emit, confirm: Confirm | None) -> Path:
    if path := catalogue.installed(name):
        return path
    from seshat_jupyter.providers.local.installer import download

    return await download(name, emit, confirm)


async def _decline(question: str) -> bool:
    return False


def _describe(server: "Server") -> ModelInfo:
    # Small models can repeat themselves without end, at a few tokens a second.
    longest = 4096 if not server.small else 1024 if server.calls_tools else 512
    return ModelInfo(
        server.label,
        server.context_window,
        max_output_tokens=min(longest, server.context_window // 4),
        price=Price(0.0, 0.0, 0.0, 0.0),
        sees_images=False,
        small=server.small,
        calls_tools=server.calls_tools,
    )


def _warn_once(label: str, emit: Emit) -> None:
    told = seshat_home() / "notices" / "weak-model"
    with contextlib.suppress(OSError):  # a home that cannot be written only repeats the notice
        if told.exists():
            return
        told.parent.mkdir(parents=True, exist_ok=True)
        told.touch()
    text = (
        f"{label} is small enough to run on this computer, and so it is weak: it often gets "
        "things wrong. Read its code, and pick a stronger model with `%agent_model`."
    )
    emit(Notice(text, "warning"))
