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


def can_tap(kernel: Any) -> bool:
    stream = getattr(kernel, "shell_stream", None)
    return callable(getattr(stream, "_recv_callback", None)) and hasattr(kernel, "comm_manager")


def can_tap_outputs(kernel: Any) -> bool:
    return hasattr(getattr(kernel, "iopub_thread", None), "_really_send")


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


class OutputTap:
    """Shows `hear` each message that the kernel publishes, on the thread that sends them.

    It gets the type, the id of the request, a function that reads the content, and its size.
    """

    def __init__(
        self,
        kernel: Any,
        hear: Callable[[str, str, Callable[[], dict[str, Any]], int], None],
        is_wanted: Callable[[], bool],
    ) -> None:
        self._thread = thread = kernel.iopub_thread
        self.socket = thread.socket  # Only for that thread. What it sends here is the next out.
        send, unpack = thread._really_send, kernel.session.unpack

        def tapped(frames: list[Any], *arguments: object, **named: object) -> None:
            send(frames, *arguments, **named)
            if is_wanted():
                with contextlib.suppress(*_UNREADABLE):
                    header, parent, _, content = frames[frames.index(b"<IDS|MSG>") + 2 :][:4]
                    kind, request = unpack(header)["msg_type"], unpack(parent).get("msg_id")
                    hear(kind, request, lambda: unpack(content), len(content))

        thread._really_send = tapped

    def soon(self, work: Callable[[], None]) -> None:
        """Have that thread do something, after the messages that have been published so far."""
        self._thread.schedule(work)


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
        self._kernel = kernel
        self._stream = kernel.shell_stream
        self._inner = self._stream._recv_callback
        self._comm_ids = comm_ids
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
        handle = getattr(self._kernel.comm_manager, message["header"]["msg_type"])
        handle(self._stream, identities, message)
        _acknowledge(self._kernel, message, self._running_cell)

    def _receive(self, frames: list[Any]) -> Any:
        session = self._kernel.session
        with contextlib.suppress(*_UNREADABLE):
            identities, parts = session.feed_identities(frames, copy=False)
            # Verifying a signature uses it up, so the raw JSON is looked at first.
            is_comm = json.loads(parts[1].bytes)["msg_type"] in ("comm_msg", "comm_close")
            if is_comm and json.loads(parts[4].bytes)["comm_id"] in self._comm_ids:
                self._taken.put((identities, session.deserialize(parts, content=True, copy=False)))
                return None
        return self._inner(frames)
