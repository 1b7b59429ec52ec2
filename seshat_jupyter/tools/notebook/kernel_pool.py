"""The kernels of one session: one for loose code, and one for each notebook."""

import asyncio
import os
from pathlib import Path

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.kernels import start_kernel
from seshat_jupyter.runtime.kernels.kernel import OUR_PREFIX, Kernel, refusal
from seshat_jupyter.runtime.kernels.local import DEFAULT_KERNEL, installed_kernels
from seshat_jupyter.runtime.kernels.remote import RemoteLink, Server

MAX_KERNELS = 8


def _server() -> Server | None:
    return Server() if os.environ.get("JUPYTER_SERVER_URL") else None


class KernelPool:
    def __init__(self) -> None:
        self._kernels: dict[str, Kernel] = {}
        self._reused: dict[tuple[Path | None, str | None], Kernel] = {}
        self._starting = asyncio.Lock()

    async def reuse(self, name: str | None, folder: Path, notebook: Path | None = None) -> Kernel:
        """Return the kernel of this notebook, or of the session, starting it the first time."""
        async with self._starting:
            if kernel := self._reused.get((notebook, name)):
                return kernel
            if name is None:  # The default may already run under its own name.
                server = _server()
                default = (await server.get("kernelspecs"))["default"] if server else DEFAULT_KERNEL
                kernel = self._reused.get((notebook, default))
            kernel = kernel or await self.start(name, folder)
            self._reused[notebook, name] = self._reused[notebook, kernel.name] = kernel
            return kernel

    async def start(self, name: str | None, folder: Path) -> Kernel:
        # None is stopped to make room, because its variables may have taken hours.
        if len(ours := [k.id for k in self._kernels.values() if k.is_ours]) >= MAX_KERNELS:
            raise refusal(
                f"This session has {MAX_KERNELS} kernels, which is the limit. "
                f"Stop one with notebook_kernel: {', '.join(ours)}."
            )
        kernel = await start_kernel(name, folder)
        self._kernels[kernel.id] = kernel
        return kernel

    async def find(self, kernel_id: str, host_id: str | None) -> Kernel:
        """Return one of our kernels, or join one on the server. Never the host's own."""
        if kernel := self._kernels.get(kernel_id):
            if kernel.is_ours or await kernel.state() != "dead":
                return kernel
            await self._forget(kernel)
        found = await _on_server(kernel_id, host_id)
        kernel = Kernel(RemoteLink(Server(), found["name"], Path(), kernel_id), kernel_id)
        await kernel.restart()
        self._kernels[kernel_id] = kernel
        return kernel

    async def control(self, action: str, kernel_id: str, host_id: str | None) -> None:
        """Restart, interrupt or stop a kernel."""
        kernel = self._kernels.get(kernel_id)
        if kernel and kernel.is_ours:
            if action == "stop":
                await self._forget(kernel)
            else:
                await (kernel.restart() if action == "restart" else kernel.interrupt())
            return
        await _on_server(kernel_id, host_id)
        if kernel:
            await self._forget(kernel)
        if action == "stop":
            await Server().stop(kernel_id)
        else:
            await Server().ask("POST", f"kernels/{kernel_id}/{action}")

    async def _forget(self, kernel: Kernel) -> None:
        del self._kernels[kernel.id]
        self._reused = {key: kept for key, kept in self._reused.items() if kept is not kernel}
        await kernel.aclose()

    async def describe(self, host_id: str | None) -> str:
        ours = [kernel for kernel in self._kernels.values() if kernel.is_ours]
        uses = {
            k.id: path.name if path else "notebook_run" for (path, _), k in self._reused.items()
        }
        lines = [
            f"{k.id}: {k.name}, {await k.state()}, last active {k.used:%Y-%m-%dT%H:%M:%SZ}"
            + (f", for {uses[k.id]}" if k.id in uses else "")
            for k in ours
        ]
        server = _server()
        for found in await server.get("kernels") if server else ():
            if found["id"] not in (kernel.server_id for kernel in ours):
                lines.append(
                    f"{found['id']}: {found['name']}, {found.get('execution_state')}, last active "
                    f"{found.get('last_activity')}, connections: {found.get('connections')}, "
                    + ("the one you run in" if found["id"] == host_id else "not started by you")
                )
        names = (await server.get("kernelspecs"))["kernelspecs"] if server else installed_kernels()
        return "\n".join([*(lines or ["No kernel is running."]), f"Installed: {', '.join(names)}."])

    async def aclose(self) -> None:
        kernels, self._kernels, self._reused = self._kernels.values(), {}, {}
        await asyncio.gather(*(kernel.aclose() for kernel in kernels), return_exceptions=True)


async def _on_server(kernel_id: str, host_id: str | None) -> Json:
    if kernel_id == host_id:
        raise refusal(
            "That kernel is the one you are running in, and it is busy with this turn. "
            "Use run_python to run code in it. Only the user can restart or stop it."
        )
    # Our prefix lowers a call's level, so it never reaches anyone else's kernel.
    if not kernel_id.startswith(OUR_PREFIX) and (server := _server()):
        # Only the listed spelling counts: another might be an alias of the host's id.
        for found in await server.get("kernels"):
            if found["id"] == kernel_id:
                return dict(found)
    raise refusal(
        f"There is no kernel {shorten(kernel_id, 60)!r}. "
        "List them with notebook_kernel, or leave kernel_id out."
    )
