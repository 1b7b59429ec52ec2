"""Real kernels, driven the way a frontend drives them."""

import contextlib
import json
import queue
import sys
import time
from dataclasses import dataclass, field

import zmq
from jupyter_client.connect import port_names
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from support.isolation import REPOSITORY, missing
from support.ports import reserved_port
from support.quick import not_quick

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"
OLDEST = (
    REPOSITORY
    / ".venv-oldest"
    / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
)
PATIENCE = 60


def interpreter(which):
    """`newest` has ipykernel 7 and pandas 3; `oldest` has the versions that Colab pins."""
    not_quick("kernel")
    if which == "oldest" and not OLDEST.exists():
        missing("the environment with the oldest dependencies (make test builds it)")
    return str(OLDEST) if which == "oldest" else sys.executable


def kernel_command(which):
    shipped = json.loads((REPOSITORY / "kernelspec" / "kernel.json").read_text())
    return [interpreter(which), *shipped["argv"][1:]]


@dataclass
class Cell:
    """One execution, with its outputs as a frontend would save them."""

    id: str
    outputs: list = field(default_factory=list)
    reply: dict | None = None
    idle: bool = False

    @property
    def ok(self):
        return self.reply["status"] == "ok"

    @property
    def text(self):
        def plain(output):
            if "traceback" in output:
                return "\n".join(output["traceback"])
            return output.get("text") or output["data"].get("text/plain", "")

        return "\n".join(map(plain, self.outputs))

    @property
    def html(self):
        return "\n".join(data.get("text/html", "") for data in self.displays)

    @property
    def displays(self):
        return [output["data"] for output in self.outputs if "data" in output]

    @property
    def widget(self):
        return next((d[WIDGET_VIEW]["model_id"] for d in self.displays if WIDGET_VIEW in d), None)


class Kernel:
    def __init__(self, which="newest", command=None):
        not_quick("kernel")
        ports = {name: reserved_port() for name in port_names}
        self.manager = KernelManager(cache_ports=False, **ports)
        self.manager._kernel_spec = KernelSpec(argv=command or kernel_command(which))
        self.manager.start_kernel()
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self.cells = {}
        self.widgets = {}
        self.messages = []
        self.prompts = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def start(self, code, attended=True, cell_id=None, metadata=None, stops=True):
        content = {"code": code, "silent": False, "allow_stdin": attended, "stop_on_error": stops}
        metadata = {"cellId": cell_id} if cell_id else metadata or {}
        message = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(message)
        cell = self.cells[message["header"]["msg_id"]] = Cell(message["header"]["msg_id"])
        return cell

    def finish(self, cell):
        self.until(lambda: cell.reply and cell.idle)
        return cell

    def run(self, code, **options):
        # Nothing waits behind it, and ipykernel 6 might abort a request that follows at once.
        return self.finish(self.start(code, stops=False, **options))

    def value(self, expression):
        cell = self.run(f"print(__import__('json').dumps({expression}))")
        assert cell.ok, cell.text
        return json.loads(cell.text)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, [cell.text for cell in self.cells.values()]
            self._receive()
        return result

    def show_widget(self, cell):
        """Wait for the cell's widget, and report it as drawn."""
        box = self.until(lambda: cell.widget)
        self._send(box, {"method": "update", "state": {"_view_count": 1}, "buffer_paths": []})

    def find_widget(self, **state):
        found = [key for key, known in self.widgets.items() if state.items() <= known.items()]
        return found[-1] if found else None

    def click(self, label):
        button = self.until(lambda: self.find_widget(description=label))
        self._send(button, {"method": "custom", "content": {"event": "click"}})

    def set_widget(self, value, **state):
        widget = self.until(lambda: self.find_widget(**state))
        self._send(widget, {"method": "update", "state": {"value": value}, "buffer_paths": []})

    def type(self, text):
        self.until(lambda: self.prompts)
        self.client.input(text)
        return self.prompts.pop()

    def complete(self, code):
        content = self.client.complete(code, reply=True, timeout=PATIENCE)["content"]
        return [code[: content["cursor_start"]] + match for match in content["matches"]]

    def _send(self, comm_id, data):
        message = self.client.session.msg("comm_msg", {"comm_id": comm_id, "data": data})
        self.client.shell_channel.send(message)

    def _receive(self):
        client = self.client
        channels = (client.shell_channel, client.stdin_channel, client.iopub_channel)
        zmq.select([channel.socket for channel in channels], [], [], 0.02)
        for receive in (client.get_shell_msg, client.get_stdin_msg, client.get_iopub_msg):
            with contextlib.suppress(queue.Empty):
                self._handle(receive(timeout=0))

    def _handle(self, message):
        self.messages.append(message)
        kind, content = message["msg_type"], message["content"]
        cell = self.cells.get(message["parent_header"].get("msg_id"), Cell(""))
        match kind:
            case "execute_reply":
                cell.reply = content
            case "status":
                cell.idle = content["execution_state"] == "idle"
            case "input_request":
                self.prompts.append(content)
            case "stream" | "display_data" | "execute_result" | "error":
                cell.outputs.append(dict(content))
            case "update_display_data":
                for output in (o for known in self.cells.values() for o in known.outputs):
                    if output.get("transient") == content["transient"]:
                        output["data"] = content["data"]
            case "comm_open":
                self.widgets[content["comm_id"]] = content["data"].get("state", {})
            case "comm_msg" if content["comm_id"] in self.widgets:
                self.widgets[content["comm_id"]] |= content["data"].get("state", {})
            case "comm_close":
                self.widgets.pop(content["comm_id"], None)
