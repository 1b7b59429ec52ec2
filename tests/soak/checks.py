"""What must hold after every turn of a soak."""

import contextlib
import json
import re
import time
from collections import Counter
from urllib.parse import urlsplit

import psutil

from seshat_jupyter.testing.checks import BadRequestError
from seshat_jupyter.testing.streams import FORMATS

SETTLING_SECONDS = 15

_MARK = re.compile(r"mark-\d+-[a-z]+")
# asyncio's pool grows on demand, up to a limit of its own.
_THREADS = "[t.name for t in __import__('threading').enumerate() if 'asyncio_' not in t.name]"


def marks_in(text):
    """Each prompt, reply and result of a soak holds one mark of its own."""
    return _MARK.findall(text)


def check_messages(owed, text, where):
    found = marks_in(text)
    counts = Counter(found)
    assert not (lost := [mark for mark in owed if mark not in counts]), f"lost in {where}: {lost}"
    assert not (twice := [m for m in owed if counts[m] > 1]), f"repeated in {where}: {twice}"
    assert not (cut := [m for m in found if m.endswith("-cut")]), f"cut text in {where}: {cut}"
    wanted = set(owed)
    assert [mark for mark in found if mark in wanted] == owed, f"out of order in {where}"


def check_not_refused(request):
    """Apply the real APIs' rules, such as a result for each call, unless the sender broke off."""
    if len(request.raw) == int(request.headers["content-length"]):
        try:
            FORMATS[request.path.removeprefix("/v1")].check(request.body)
        except BadRequestError as problem:
            raise AssertionError(f"a request was refused: {problem}") from None


def check_log(path, owed, killed_calls):
    """Reads the file itself, not through the product. Return the calls that have no result."""
    entries = {e["id"]: e for e in map(json.loads, path.read_bytes().splitlines()[1:])}
    blocks, at = [], max(entries)
    while at is not None:
        blocks[:0] = entries[at].get("message", {}).get("blocks", [])
        at = entries[at]["parent"]
    check_messages(owed, json.dumps([b.get("text") for b in blocks]), "the log")
    calls = Counter(block["id"] for block in blocks if block["type"] == "call")
    results = Counter(block["call_id"] for block in blocks if block["type"] == "result")
    assert not results - calls, f"unpaired results in the log: {results - calls}"
    return set(calls - results) - killed_calls


def is_alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def strays(workspace):
    """Processes that run in the workspace, whoever their parent is by now."""
    everyone = psutil.process_iter(["cwd"])
    return {p for p in everyone if p.info["cwd"] == str(workspace)} - {psutil.Process()}


def settles(leaks):
    """Clean-up may trail a turn, so a leak is what is still there after a while."""
    deadline = time.monotonic() + SETTLING_SECONDS
    while (found := leaks()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not found, f"leaked {found}"


def _saves_files(process):
    """The first step starts one helper, with a thread and two pipes, which stays."""
    with contextlib.suppress(psutil.Error):
        return "effects.helper" in " ".join(process.cmdline())
    return False


class Holdings:
    """The processes, threads and descriptors of a kernel, against those after its first turn."""

    def __init__(self, kernel, base_url, workspace, connections):
        self.process = psutil.Process(kernel.manager.provisioner.pid)
        self._kernel = kernel
        self._port = urlsplit(base_url).port
        self._workspace = workspace
        self._connections = connections
        self._allowed = None

    def check(self):
        self._allowed = self._allowed or self._count() | {
            "processes": 0,
            "connections": self._connections,
        }
        settles(lambda: {k: n for k, n in self._count().items() if n > self._allowed[k]})

    def _count(self):
        threads = self._kernel.value(_THREADS)
        to_model = sum(c.raddr[1:] == (self._port,) for c in self.process.net_connections())
        processes = {*self.process.children(recursive=True), *strays(self._workspace)}
        helpers = [p for p in processes if _saves_files(p)]
        return {
            "processes": len(processes - {self.process} - set(helpers[:1])),
            "threads": len(threads) - len(helpers) - ("seshat-worker" in threads),  # One stays.
            "connections": to_model,
            "descriptors": self.process.num_fds() - to_model - 2 * len(helpers),
        }
