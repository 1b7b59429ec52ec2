"""Finds the shared kernel that an agent means, and talks to it."""

import asyncio
import contextlib
import itertools
import threading
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.store.shared_kernels import SharedKernel, shared_kernels
from seshat_jupyter.system.channel import Channel, Json

HOW_TO_SHARE = (
    "Ask the user to run %agent_share in the notebook, after %load_ext seshat_jupyter, or to "
    "switch sharing on in the Seshat sidebar's settings. Then try again."
)
_GONE = (
    "The kernel has restarted or is no longer shared, so it is not known how this call ended. "
    f"{HOW_TO_SHARE}"
)


class Link:
    """One connection to a kernel. Each call gets its messages in a queue of its own."""

    def __init__(self, kernel: SharedKernel, channel: Channel) -> None:
        self.kernel, self.channel = kernel, channel
        self._calls: dict[int, asyncio.Queue[Json]] = {}
        self._ids = itertools.count(1)
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._listen, args=(loop,), daemon=True).start()

    def begin(self, tool: str, arguments: Json, can_ask: bool) -> "tuple[int, asyncio.Queue[Json]]":
        news: asyncio.Queue[Json] = asyncio.Queue()
        self._calls[id := next(self._ids)] = news
        self.channel.send("call", id=id, tool=tool, arguments=arguments, can_ask=can_ask)
        if not self.channel.is_open:
            self._hang_up()
        return id, news

    def end(self, id: int) -> None:
        """If the call still waits or runs, this cancels it."""
        self._calls.pop(id, None)
        self.channel.send("end", id=id)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            for message in self.channel.listen():
                loop.call_soon_threadsafe(self._deliver, message)
            loop.call_soon_threadsafe(self._hang_up)

    def _deliver(self, message: Json) -> None:
        if news := self._calls.get(message["id"]):
            news.put_nowait(message)

    def _hang_up(self) -> None:
        for news in self._calls.values():
            news.put_nowait({"type": "result", "text": _GONE, "error": True})


class Kernels:
    """Once it has worked in a notebook, it moves to another only when it is told to."""

    def __init__(self, notebook: str | None) -> None:
        self._wanted = notebook
        self._link: Link | None = None
        self._attaching = asyncio.Lock()

    def listing(self) -> str:
        if not (kernels := shared_kernels()):
            return f"No notebook is shared. {HOW_TO_SHARE}"
        in_use = self._link.kernel.id if self._link and self._link.channel.is_open else None
        return "\n".join(kernel.name + " (in use)" * (kernel.id == in_use) for kernel in kernels)

    async def choose(self, notebook: str, client: str) -> str:
        kernel = self._named(notebook)
        if self._link and self._link.kernel.id != kernel.id:
            self._link.channel.close()
        self._wanted = kernel.name
        return f"Now working in {(await self.attached(client, kernel)).kernel.name}."

    async def attached(self, client: str, kernel: SharedKernel | None = None) -> Link:
        async with self._attaching:
            if not (self._link and self._link.channel.is_open):
                kernel = kernel or self._meant()
                try:
                    key = bytes.fromhex(kernel.key)
                    connection = await asyncio.to_thread(Client, kernel.address, authkey=key)
                except (OSError, EOFError, AuthenticationError):
                    raise PlainError(f"{kernel.name} does not answer. {HOW_TO_SHARE}") from None
                self._link = Link(kernel, Channel(connection))
                self._link.channel.send("hello", name=client)
                self._wanted = kernel.notebook
            return self._link

    def _meant(self) -> SharedKernel:
        if self._wanted:
            return self._named(self._wanted)
        if not (kernels := shared_kernels()):
            raise PlainError(f"No notebook is shared. {HOW_TO_SHARE}")
        if self._link:  # It had no notebook, so only another such kernel can be its successor.
            kernels = [
                k for k in kernels if not k.notebook and k.folder == self._link.kernel.folder
            ]
        here = Path.cwd().resolve()
        near = [k for k in kernels if Path(k.notebook or k.folder).resolve().is_relative_to(here)]
        return self._only(kernels if len(kernels) == 1 else near)

    def _named(self, name: str) -> SharedKernel:
        kernels, path = shared_kernels(), Path(name).expanduser().resolve()
        exact = [
            k
            for k in kernels
            if name in (k.name, k.id) or (k.notebook and Path(k.notebook).resolve() == path)
        ]
        found = exact or [k for k in kernels if k.notebook and Path(k.notebook).name == name]
        if not found:
            others = f" These are shared, for use_notebook:\n{self.listing()}" * bool(kernels)
            raise PlainError(f"{name} is not shared. {HOW_TO_SHARE}{others}")
        return self._only(found)

    def _only(self, kernels: list[SharedKernel]) -> SharedKernel:
        if len(kernels) != 1:
            said = "Ask the user which notebook they mean, and call use_notebook with it:"
            raise PlainError(f"{said}\n{self.listing()}")
        return kernels[0]
