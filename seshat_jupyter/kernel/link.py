"""The line between a kernel and the browser tabs that show its sidebar.

All tabs share one comm with a fixed id, so that a reloaded page finds it again. This module is
loaded with the extension, and imports next to nothing.
"""

import itertools
import json
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

from seshat_jupyter.core.errors import PlainError, SeshatError
from seshat_jupyter.core.text import replace_surrogates
from seshat_jupyter.kernel.tap import StandingTap, can_tap, let_messages_in

Json = dict[str, Any]

COMM = "seshat-sidebar"
PROTOCOL = 2

# A page says when it closes, so this wait is only for one that is busy or has crashed.
ROLL_CALL_SECONDS = 15.0
CALL_SECONDS = 60.0

GONE = "The notebook is no longer open in a browser, so its cells cannot be reached."


class Tab:
    """One page's view of one notebook. `path` starts at the server's `root`."""

    def __init__(self, id: str) -> None:
        self.id = id
        self.path = self.root = ""
        self.cells: list[str] = []  # The ids of the first ones.
        self.heard = 0.0


class SidebarLink:
    """`answer` serves a request on the main thread.

    `answer_at_once` may serve one on the socket's thread, or returns None to leave it.
    """

    def __init__(self, kernel: Any, answer: Callable[[str, Json], object]) -> None:
        self.tabs: dict[str, Tab] = {}
        self.answer_at_once: Callable[[str, Json], object] = lambda method, arguments: None
        self.on_rename: Callable[[], None] = lambda: None
        self.on_copies: Callable[[str, Json], None] = lambda tab, data: None
        self._departed: WeakSet[Tab] = WeakSet()  # Checkpoints still name these.
        self._kernel = kernel
        self._answer = answer
        self._tap: StandingTap | None = None
        self._requests: deque[Json] = deque()
        self._replies: dict[int, Json | None] = {}
        self._parts: dict[str, list[str]] = {}
        self._numbers = itertools.count(1)
        self._news = threading.Event()
        self._serving = False

    @property
    def hears_while_busy(self) -> bool:
        return self._tap is not None

    def open(self) -> None:
        try:
            from comm import create_comm
        except ImportError:  # Before 6.18, ipykernel has comms of its own.
            from ipykernel.comm import Comm as create_comm

        # It is not announced, because other frontends would report an unknown target.
        comm = create_comm(target_name=COMM, comm_id=COMM, primary=False)
        comm.on_msg(self._receive)
        self._kernel.comm_manager.register_comm(comm)

    def announce(self) -> None:
        """Start hearing tabs while a cell runs, and have them introduce themselves."""
        self._listen()
        self.send("ready")

    def send(self, kind: str, through: object = None, **data: object) -> None:
        """Tell every tab. Any thread may call this."""
        content = {"comm_id": COMM, "data": carriable({"type": kind, **data})}
        self._kernel.session.send(through or self._kernel.iopub_socket, "comm_msg", content)

    def wait(self, seconds: float) -> None:
        """Let the tabs' messages arrive, and return early if one does."""
        if self._tap:
            let_messages_in(self._kernel)
        self._news.wait(seconds)
        self._news.clear()

    def serve(self) -> None:
        """Answer the requests that wait for the main thread."""
        if self._serving:
            return
        self._serving = True
        try:
            while self._requests:
                self._reply(self._requests.popleft(), self._answer)
        finally:
            self._serving = False

    def find(self, wanted: Tab | None) -> Tab | None:
        """Return that tab if it is still there, or else another with the same notebook."""
        if not (self._tap and self.tabs):
            return None
        asked = time.monotonic()
        self.send("roll")
        while self.tabs and time.monotonic() < asked + ROLL_CALL_SECONDS:
            self.wait(0.005)
            if own := wanted and self.tabs.get(wanted.id):
                if own.heard >= asked:
                    return own
            elif stand_in := self._stand_in(wanted, asked):
                return stand_in
            elif not any(wanted is None or t.path == wanted.path for t in list(self.tabs.values())):
                return None
        for tab in list(self.tabs.values()):
            if tab.heard < asked:
                self.forget(tab.id)
        return self._stand_in(wanted, asked)

    def call(self, tab: Tab, method: str, **arguments: object) -> Any:
        """Have one tab do something, so that it is done once however many are open."""
        number = next(self._numbers)
        self._replies[number] = None
        try:
            self.send("call", tab=tab.id, id=number, method=method, arguments=arguments)
            deadline = time.monotonic() + CALL_SECONDS
            while (reply := self._replies[number]) is None:
                if time.monotonic() > deadline or tab.id not in self.tabs:
                    raise PlainError(GONE)
                self.wait(0.005)
        finally:
            del self._replies[number]
        if "error" in reply:
            raise PlainError(reply["error"])
        return reply.get("result")

    def forget(self, id: str) -> None:
        if tab := self.tabs.pop(id, None):
            self._departed.add(tab)

    def _stand_in(self, wanted: Tab | None, asked: float) -> Tab | None:
        there = (tab for tab in list(self.tabs.values()) if tab.heard >= asked)
        return next((tab for tab in there if wanted is None or tab.path == wanted.path), None)

    def _listen(self) -> None:
        if self._tap is None and can_tap(self._kernel):
            self._tap = StandingTap(self._kernel, COMM, self._receive, lambda: self.send("ready"))

    def _receive(self, message: Json) -> None:
        self._listen()
        sender, data = message["header"]["session"], message["content"]["data"]
        if data["type"] == "part":  # A server closes the socket on a message over 10 MB.
            self._parts.setdefault(sender, []).append(data["text"])
            if not data["last"]:
                return
            data = json.loads("".join(self._parts.pop(sender)))
        if data["type"] == "here":
            tab = self.tabs.setdefault(sender, Tab(sender))
            if tab.path not in ("", data["path"]):
                for earlier in [t for t in list(self._departed) if t.path == tab.path]:
                    earlier.path = data["path"]
                self._kernel.io_loop.add_callback(self.on_rename)
            tab.cells = data.get("cells", [])
            tab.path, tab.root, tab.heard = data["path"], data["root"], time.monotonic()
        elif data["type"] == "gone":
            self.forget(sender)
            self.send("left")
        elif data["type"] == "copies":
            self.on_copies(sender, data)
        elif data["type"] == "reply" and data["id"] in self._replies:
            self._replies[data["id"]] = data
        elif data["type"] == "request" and not self._reply(data, self.answer_at_once, later=True):
            self._requests.append(data)
            self._kernel.io_loop.add_callback(self.serve)
        self._news.set()

    def _reply(
        self, request: Json, answer: Callable[[str, Json], object], later: bool = False
    ) -> bool:
        try:
            if request.get("protocol") != PROTOCOL:
                raise SeshatError(
                    "JupyterLab and this kernel have different versions of seshat-jupyter. "
                    "Upgrade the older one, restart it, and reload this page."
                )
            result = answer(request["method"], request["arguments"])
            if result is None and later:
                return False
            self.send("reply", id=request["id"], result=result)
        except KeyboardInterrupt:
            self.send("reply", id=request["id"], error="That was interrupted. Try again.")
            raise
        except Exception as error:
            said = str(error) if isinstance(error, SeshatError) else repr(error)
            self.send("reply", id=request["id"], error=said)
        return True


def carriable(value: Any) -> Any:
    """Copy data into what JSON and a saved notebook can hold. One bad value would lose it all."""
    if isinstance(value, str):
        return replace_surrogates(value)
    if isinstance(value, dict):
        return {replace_surrogates(str(key)): carriable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [carriable(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    from jupyter_client.jsonutil import json_default

    try:
        return carriable(json_default(value))  # Bytes, dates and NumPy's numbers.
    except (TypeError, ValueError):
        return f"<{type(value).__name__}>"
