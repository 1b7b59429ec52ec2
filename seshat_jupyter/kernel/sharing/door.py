"""Takes outside agents' connections, and queues their calls behind the person's cells."""

import _thread
import contextlib
import os
import queue
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client, Listener
from pathlib import Path
from typing import Any

from seshat_jupyter.core.text import shorten
from seshat_jupyter.store import shared_kernels
from seshat_jupyter.system.channel import Channel, Json

RUN = "get_ipython()._seshat_extension.host.sharing.run()"


@dataclass(eq=False)
class Agent:
    channel: Channel
    name: str = "An outside agent"


@dataclass(eq=False)
class Call:
    agent: Agent
    id: int
    tool: str
    arguments: Json
    can_ask: bool
    cancelled: bool = False
    answers: "queue.SimpleQueue[Json]" = field(default_factory=queue.SimpleQueue)

    def send(self, kind: str, **fields: object) -> None:
        self.agent.channel.send(kind, id=self.id, **fields)


class Door:
    """`on_change` is told, on any thread, when an agent comes or goes."""

    def __init__(
        self, connection_file: str, notebook: Path | None, on_change: Callable[[], None]
    ) -> None:
        import psutil

        self.agents: list[Agent] = []
        self.next: Call | None = None
        self._on_change = on_change
        self._is_open = True
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._running: Call | None = None
        self._lock = threading.Lock()
        self._listener = Listener(authkey=(key := os.urandom(32)), backlog=8)
        self._entry = shared_kernels.SharedKernel(
            os.urandom(4).hex(),
            str(notebook) if notebook else None,
            str(Path.cwd()),
            os.getpid(),
            psutil.Process().create_time(),
            str(self._listener.address),
            key.hex(),
        )
        shared_kernels.publish(self._entry)
        _start(self._accept)
        _start(self._dispatch, connection_file)

    def moved_to(self, notebook: Path | None) -> None:
        if self._is_open and (name := str(notebook) if notebook else None) != self._entry.notebook:
            self._entry = replace(self._entry, notebook=name)
            shared_kernels.publish(self._entry)

    def close(self) -> None:
        self._is_open = False
        shared_kernels.withdraw(self._entry.id)
        for agent in list(self.agents):
            agent.channel.close()
        self.agents = []
        self._calls.put(None)
        with contextlib.suppress(OSError):  # This wakes the thread that waits for a connection.
            Client(self._entry.address).close()

    @contextlib.contextmanager
    def running(self, call: Call) -> Iterator[None]:
        """Only meanwhile does a cancel interrupt the kernel."""
        try:
            with self._lock:
                self._running = call
            if call.cancelled:
                raise KeyboardInterrupt
            yield
        finally:
            with self._lock:
                self._running = None

    def _cancel(self, call: Call) -> None:
        with self._lock:
            was_cancelled, call.cancelled = call.cancelled, True
            if self._running is call and not was_cancelled:
                _interrupt_the_main_thread()

    def _accept(self) -> None:
        with self._listener:
            while self._is_open:
                with contextlib.suppress(OSError, EOFError, AuthenticationError):
                    _start(self._serve, Agent(Channel(self._listener.accept())))

    def _serve(self, agent: Agent) -> None:
        calls: dict[int, Call] = {}
        try:
            for message in agent.channel.listen():
                if not self._is_open:
                    break
                self._hear(agent, message, calls)
        finally:
            for call in calls.values():
                self._cancel(call)
            self.agents = [other for other in self.agents if other is not agent]
            self._on_change()

    def _hear(self, agent: Agent, message: Json, calls: dict[int, Call]) -> None:
        match message:
            case {"type": "hello", "name": str(name)}:
                agent.name = shorten("".join(filter(str.isprintable, name)), 40) or agent.name
                self.agents = [*self.agents, agent]
                self._on_change()
            case {"type": "call", "id": int(id), "tool": str(tool), "arguments": dict(arguments)}:
                calls[id] = Call(agent, id, tool, arguments, bool(message.get("can_ask")))
                self._calls.put(calls[id])
            case {"type": "answer", "id": int(id)} if id in calls:
                calls[id].answers.put(message)
            case {"type": "end", "id": int(id)} if id in calls:
                self._cancel(calls.pop(id))

    def _dispatch(self, connection_file: str) -> None:
        """Each call is a silent request to this very kernel, and so waits as a cell does."""
        from jupyter_client.manager import KernelManager

        # A bare socket, because the blocking client of jupyter_client 7 patches all of asyncio.
        manager: Any = KernelManager(connection_file=connection_file)
        manager.load_connection_file()
        shell = manager.connect_shell()
        request = {"code": RUN, "silent": True, "allow_stdin": False, "stop_on_error": False}
        try:
            while call := self._calls.get():
                self.next = call
                # A cell that fails ahead of it takes the request with it.
                while self.next and not call.cancelled and self._is_open:
                    manager.session.send(shell, "execute_request", request)
                    _, reply = manager.session.recv(shell, mode=0)
                    if reply["content"]["status"] == "error":
                        call.send(
                            "result", text="The kernel could not finish the call.", error=True
                        )
                        break
                self.next = None
        finally:
            shell.close(linger=0)


def _start(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, name="seshat-sharing", daemon=True).start()


def _interrupt_the_main_thread() -> None:
    if hasattr(signal, "pthread_kill"):  # Unlike the other, this also ends a sleep.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
