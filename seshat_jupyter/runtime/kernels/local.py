"""A kernel on this machine, which cannot outlive the host."""

import asyncio
import contextlib
import logging
import os
import shutil
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from seshat_jupyter.core.editor import Json
from seshat_jupyter.core.keys import without_keys
from seshat_jupyter.core.text import strip_ansi
from seshat_jupyter.runtime.kernels.kernel import refusal
from seshat_jupyter.system import reaper
from seshat_jupyter.system.launch import Guard

DEFAULT_KERNEL = "python3"
_SHUTDOWN_SECONDS = 2.0
_HOST_ONLY = ("JUPYTER_TOKEN", "JUPYTERHUB_API_TOKEN", "SESHAT_API_KEY", "SESHAT_HEADERS", "JPY_")
# jupyter_client would otherwise log through the host kernel, into the person's cell.
_QUIET = logging.Logger(__name__, logging.CRITICAL + 1)


def installed_kernels() -> list[str]:
    from jupyter_client.kernelspec import KernelSpecManager

    return sorted(KernelSpecManager(log=_QUIET).find_kernel_specs())


class LocalLink:
    def __init__(
        self,
        name: str | None,
        folder: Path,
        environment: Mapping[str, str] | None,
        this_python: bool = False,
    ) -> None:
        self._this_python = this_python
        given = without_keys(os.environ) if environment is None else environment
        self._environment = {k: v for k, v in given.items() if not k.startswith(_HOST_ONLY)}
        self.name = name or DEFAULT_KERNEL
        self.server_id: str | None = None
        self._folder = folder
        self._manager: Any = None
        self._shell: Any = None
        self._log: deque[bytes] = deque(maxlen=12)
        self._cleanup = contextlib.AsyncExitStack()

    async def start(self, receive: Callable[[Json], None]) -> None:
        import zmq.asyncio
        from jupyter_client.manager import AsyncKernelManager

        await self.aclose()
        if self.name.lower() not in (names := installed_kernels()):
            raise refusal(
                f"No kernel named {self.name!r} is installed. Installed: {', '.join(names)}. "
                "Use one of them, or install that kernel."
            )
        private, cleanup = tempfile.mkdtemp(prefix="seshat-kernel-"), self._cleanup
        guarding = cleanup.enter_context(contextlib.ExitStack())
        cleanup.callback(shutil.rmtree, private, ignore_errors=True)
        leftovers = cleanup.enter_context(contextlib.ExitStack())
        manager = AsyncKernelManager(
            kernel_name=self.name, connection_file=str(Path(private, "kernel.json")), log=_QUIET
        )
        manager.context = zmq.asyncio.Context()  # That of jupyter_client 7 blocks.
        cleanup.callback(manager.context.destroy, linger=0)
        if self._this_python:  # With no kernelspec to find, Jupyter takes this interpreter.
            manager.kernel_spec_manager.kernel_dirs = []
        cleanup.push_async_callback(_shut_down, manager)
        try:
            await manager.start_kernel(
                cwd=str(self._folder),
                env=self._environment,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
            )
        except Exception as error:
            raise refusal(f"The {self.name} kernel could not be launched: {error}") from None
        # Other provisioners run the kernel elsewhere, and have no process here.
        process = getattr(manager.provisioner, "process", None)
        guarding.callback(Guard(process and process.pid, private).close)
        if process:
            leftovers.callback(reaper.kill, process.pid)
            self._log.clear()
            threading.Thread(target=self._keep_log, args=[process.stderr], daemon=True).start()
        self._manager, self._shell = manager, manager.connect_shell()
        for socket in (self._shell, manager.connect_iopub()):
            cleanup.callback(socket.close, linger=0)
            cleanup.callback(asyncio.create_task(_read(manager.session, socket, receive)).cancel)

    def _keep_log(self, stream: Any) -> None:
        with contextlib.suppress(OSError, ValueError), stream:
            while chunk := stream.read1(4_000):
                self._log.append(chunk)

    def last_words(self) -> str:
        log = strip_ansi(b"".join(self._log.copy()).decode(errors="replace")).strip()[-2_000:]
        return log and f"Its log ends:\n{log}"

    async def send(self, message: Json) -> None:
        await self._shell.send_multipart(self._manager.session.serialize(message))

    async def alive(self) -> bool:
        if self._manager and not await self._manager.is_alive():
            await self.aclose()  # At once, before its pid can go to another process.
        return self._manager is not None

    async def interrupt(self) -> None:
        if await self.alive():
            await self._manager.interrupt_kernel()

    async def aclose(self) -> None:
        self._manager = None
        await asyncio.shield(self._cleanup.pop_all().aclose())


async def _shut_down(manager: Any) -> None:
    # Asked first, so that it flushes its open files. Whatever is left is killed afterwards.
    manager.shutdown_wait_time = _SHUTDOWN_SECONDS
    with contextlib.suppress(Exception):
        await manager.shutdown_kernel(now=not await manager.is_alive())


async def _read(session: Any, socket: Any, receive: Callable[[Json], None]) -> None:
    while True:
        parts = await socket.recv_multipart()
        with contextlib.suppress(ValueError, TypeError, KeyError):  # Not a signed message.
            receive(session.deserialize(session.feed_identities(parts)[1]))
        await asyncio.sleep(0)  # A flood must not starve the timeout.
