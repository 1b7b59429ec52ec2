"""Lets widget messages through while a cell is running.

A click normally queues behind the cell that waits for it. The tap stands in front of the kernel's
shell socket, takes out the messages for our own widgets, and passes on all others untouched, so
queued cells keep their order. Every private attribute of ipykernel that we use is in this module.
"""

import contextlib
import json
import queue
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

_CONTROL_TARGET = "jupyter.widget.control"
_COMM_MESSAGES = ("comm_open", "comm_msg", "comm_close")


def can_tap(kernel: Any) -> bool:
    stream = getattr(kernel, "shell_stream", None)
    return callable(getattr(stream, "_recv_callback", None)) and hasattr(kernel, "comm_manager")


class Tap:
    def __init__(self, kernel: Any, comm_ids: Collection[str]) -> None:
        self.page_reloaded = False
        self._kernel = kernel
        self._stream = kernel.shell_stream
        self._inner = self._stream._recv_callback
        self._comm_ids = set(comm_ids)
        self._running_cell = kernel.get_parent()
        # From ipykernel 7 on, the socket has a thread of its own.
        self._threaded = getattr(kernel, "shell_channel_thread", None) is not None
        self._taken: queue.SimpleQueue[tuple[Any, dict[str, Any]]] = queue.SimpleQueue()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        try:
            self._listen(self._receive)
            yield
        finally:
            self._listen(self._inner)

    def deliver(self, timeout: float) -> None:
        """Hand one of our messages to its widget, on this thread, if one arrives in time."""
        if not self._threaded:
            self._stream.flush()
        try:
            identities, message = self._taken.get(timeout=timeout)
        except queue.Empty:
            return
        handle = getattr(self._kernel.comm_manager, message["header"]["msg_type"])
        handle(self._stream, identities, message)
        self._acknowledge(message)

    def _acknowledge(self, message: dict[str, Any]) -> None:
        """A frontend waits for `idle` on each message. The cell itself is still busy."""
        for state, parent in (("idle", message), ("busy", self._running_cell)):
            self._kernel.session.send(
                self._kernel.iopub_socket, "status", {"execution_state": state}, parent, b"status"
            )

    def _listen(self, callback: Callable[..., Any]) -> None:
        done = threading.Event()

        def switch() -> None:
            self._stream.on_recv(callback, copy=False)
            done.set()

        if self._threaded:
            self._stream.io_loop.add_callback(switch)
            done.wait(2)
        else:
            switch()

    def _receive(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        # Whatever cannot be read or verified is the kernel's to reject.
        with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
            identities, parts = session.feed_identities(frames, copy=False)
            # Verifying a signature uses it up, so the raw JSON is looked at first.
            kind = json.loads(parts[1].bytes)["msg_type"]
            if kind == "comm_info_request" and self.page_reloaded:
                self._list_comms(identities, session.deserialize(parts, content=True, copy=False))
                return None
            if kind in _COMM_MESSAGES and self._is_ours(kind, json.loads(parts[4].bytes)):
                message = session.deserialize(parts, content=True, copy=False)
                if kind == "comm_open":
                    self._comm_ids.add(message["content"]["comm_id"])
                    self.page_reloaded = True
                self._taken.put((identities, message))
                return None
        return self._inner(frames)

    def _list_comms(self, identities: Any, request: dict[str, Any]) -> None:
        """A page that finds widget state in the notebook draws nothing until this is answered."""
        target = request["content"].get("target_name")
        comms = {
            comm_id: {"target_name": comm.target_name}
            for comm_id, comm in list(self._kernel.comm_manager.comms.items())
            if target in (None, comm.target_name)
        }
        reply = {"status": "ok", "comms": comms}
        self._kernel.session.send(self._stream, "comm_info_reply", reply, request, identities)
        self._acknowledge(request)

    def _is_ours(self, kind: str, content: dict[str, Any]) -> bool:
        if kind == "comm_open":
            # A freshly loaded page asks for the state of all widgets this way.
            return bool(content["target_name"] == _CONTROL_TARGET)
        return content["comm_id"] in self._comm_ids
