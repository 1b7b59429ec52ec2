"""Lets the messages of our widgets and our sidebar through while a cell is running.

A click normally queues behind the cell that waits for it. The tap stands in front of the kernel's
shell socket, takes out the messages that are ours, and passes on all others untouched, so
queued cells keep their order. Every private attribute of ipykernel that we use is in this module.
"""

import contextlib
import json
import queue
import threading
from collections.abc import Callable, Collection, Iterator
from typing import Any

_CONTROL_TARGET = "jupyter.widget.control"


def can_tap(kernel: Any) -> bool:
    stream = getattr(kernel, "shell_stream", None)
    return callable(getattr(stream, "_recv_callback", None)) and hasattr(kernel, "comm_manager")


def hears_on_this_thread(kernel: Any) -> bool:
    return _is_threaded(kernel) or threading.current_thread() is threading.main_thread()


def let_messages_in(kernel: Any) -> None:
    """Before ipykernel 7 the main thread reads the socket, and so must do that while it waits."""
    if not _is_threaded(kernel) and hears_on_this_thread(kernel):
        kernel.shell_stream.flush()


def _is_threaded(kernel: Any) -> bool:
    return getattr(kernel, "shell_channel_thread", None) is not None


def _listen(kernel: Any, callback: Callable[..., Any]) -> None:
    done = threading.Event()

    def switch() -> None:
        kernel.shell_stream.on_recv(callback, copy=False)
        done.set()

    if _is_threaded(kernel):
        kernel.shell_stream.io_loop.add_callback(switch)
        done.wait(2)
    else:
        switch()


# Whatever cannot be read or verified is the kernel's to reject.
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)


class StandingTap:
    """Hands the messages of one comm to `receive` from now on, on whichever thread reads them.

    `on_probe` is called when a frontend asks whether that comm exists.
    """

    def __init__(
        self,
        kernel: Any,
        comm: str,
        receive: Callable[[dict[str, Any]], None],
        on_probe: Callable[[], None],
    ) -> None:
        self._session = kernel.session
        self._inner = kernel.shell_stream._recv_callback
        self._comm, self._receive, self._on_probe = comm, receive, on_probe
        _listen(kernel, self._sift)

    def _sift(self, frames: list[Any]) -> Any:
        with contextlib.suppress(*_UNREADABLE):
            parts = self._session.feed_identities(frames, copy=False)[1]
            kind = json.loads(parts[1].bytes)["msg_type"]
            content = json.loads(parts[4].bytes) if kind.startswith("comm_") else {}
            if kind == "comm_info_request" and content.get("target_name") == self._comm:
                self._on_probe()
            elif kind == "comm_msg" and content["comm_id"] == self._comm:
                self._receive(self._session.deserialize(parts, content=True, copy=False))
                return None
        return self._inner(frames)


class PanelTap:
    """Takes the messages of lasting widgets from now on, whenever `wants` their comm's id."""

    def __init__(self, kernel: Any, wants: Callable[[str], bool]) -> None:
        self._kernel = kernel
        self._wants = wants
        self._inner = kernel.shell_stream._recv_callback
        self._taken: queue.SimpleQueue[tuple[Any, dict[str, Any]]] = queue.SimpleQueue()
        _listen(kernel, self._sift)

    def deliver(self, busy: bool) -> None:
        """Hand what has arrived to the widgets, on this thread."""
        kernel = self._kernel
        if busy:
            let_messages_in(kernel)
        while not self._taken.empty():
            identities, message = self._taken.get()
            kernel.comm_manager.comm_msg(kernel.shell_stream, identities, message)
            _acknowledge(kernel, message, kernel.get_parent() if busy else None)

    def _sift(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        with contextlib.suppress(*_UNREADABLE):
            identities, parts = session.feed_identities(frames, copy=False)
            kind = json.loads(parts[1].bytes)["msg_type"]
            if kind == "comm_msg" and self._wants(json.loads(parts[4].bytes)["comm_id"]):
                self._taken.put((identities, session.deserialize(parts, content=True, copy=False)))
                if _is_threaded(self._kernel):  # The turn may have ended meanwhile.
                    self._kernel.io_loop.add_callback(self.deliver, False)
                return None
        return self._inner(frames)


def _acknowledge(kernel: Any, message: dict[str, Any], running: dict[str, Any] | None) -> None:
    """A frontend waits for `idle` on each message. A running cell is still busy."""
    for state, parent in (("idle", message), ("busy", running)):
        if parent:
            kernel.session.send(
                kernel.iopub_socket, "status", {"execution_state": state}, parent, b"status"
            )


class Tap:
    """Takes the messages of some widgets, for as long as they wait for a click."""

    def __init__(self, kernel: Any, comm_ids: Collection[str]) -> None:
        self.page_reloaded = False
        self._kernel = kernel
        self._stream = kernel.shell_stream
        self._inner = self._stream._recv_callback
        self._comm_ids = set(comm_ids)
        self._handlers = {
            "comm_open": kernel.comm_manager.comm_open,
            "comm_msg": kernel.comm_manager.comm_msg,
            "comm_close": kernel.comm_manager.comm_close,
        }
        self._running_cell = kernel.get_parent()
        self._taken: queue.SimpleQueue[tuple[Any, dict[str, Any]]] = queue.SimpleQueue()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        try:
            _listen(self._kernel, self._receive)
            yield
        finally:
            _listen(self._kernel, self._inner)

    def deliver(self, timeout: float) -> None:
        """Hand one of our messages to its widget, on this thread, if one arrives in time."""
        let_messages_in(self._kernel)
        try:
            identities, message = self._taken.get(timeout=timeout)
        except queue.Empty:
            return
        self._handlers[message["header"]["msg_type"]](self._stream, identities, message)
        _acknowledge(self._kernel, message, self._running_cell)

    def _receive(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        with contextlib.suppress(*_UNREADABLE):
            identities, parts = session.feed_identities(frames, copy=False)
            # Verifying a signature uses it up, so the raw JSON is looked at first.
            kind = json.loads(parts[1].bytes)["msg_type"]
            if kind == "comm_info_request" and self.page_reloaded and _is_for_widgets(parts):
                self._list_comms(identities, session.deserialize(parts, content=True, copy=False))
                return None
            if kind in self._handlers and self._is_ours(kind, json.loads(parts[4].bytes)):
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
        _acknowledge(self._kernel, request, self._running_cell)

    def _is_ours(self, kind: str, content: dict[str, Any]) -> bool:
        if kind == "comm_open":
            # A freshly loaded page asks for the state of all widgets this way.
            return bool(content["target_name"] == _CONTROL_TARGET)
        return content["comm_id"] in self._comm_ids


def _is_for_widgets(parts: list[Any]) -> bool:
    return str(json.loads(parts[4].bytes).get("target_name") or "jupyter").startswith("jupyter")
