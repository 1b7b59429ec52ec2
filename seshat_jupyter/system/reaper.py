"""Ends a program with all that it started. Run as a script, it does so for a host that has died.

The program leads a session. Its process group is not enough: `timeout`, for one, makes its own.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path


def family(leader: int) -> list[int]:
    """Return the living processes in a leader's session and their descendants, parents first."""
    if sys.platform == "win32":
        return []
    has_proc = Path("/proc/self/stat").exists()
    parents = {} if has_proc else _parents_from_ps()
    pids = [int(n) for n in os.listdir("/proc") if n.isdigit()] if has_proc else list(parents)  # noqa: PTH208
    found = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader:
                found.add(pid)
    if found and has_proc:
        parents = _parents_from_proc(pids)
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    ordered: list[int] = []
    left = found & parents.keys()
    while eldest := {pid for pid in left if parents[pid] not in left}:
        ordered += eldest
        left -= eldest
    return ordered


def _parents_from_proc(pids: Iterable[int]) -> dict[int, int]:
    parents = {}
    for pid in pids:
        with contextlib.suppress(OSError, ValueError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                parents[pid] = int(parent)
    return parents


def _parents_from_ps() -> dict[int, int]:
    try:
        table = subprocess.check_output(["/bin/ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    except (OSError, subprocess.SubprocessError):
        return {}
    rows = (line.split() for line in table.splitlines())
    return {int(row[0]): int(row[1]) for row in rows if not row[-1].startswith("Z")}


def send(members: Iterable[int], number: int) -> None:
    """Signal whole process groups, in the members' order.

    One by one, a script could see its child end and go on to its next command, and the reader of
    a pipe could take half of its input for all of it.
    """
    groups = []
    for pid in members:
        with contextlib.suppress(OSError):
            groups.append(os.getpgid(pid))
    for group in dict.fromkeys(groups):
        with contextlib.suppress(OSError):
            os.killpg(group, number)


def kill(leader: int, known: Iterable[int] = ()) -> None:
    """`known` are members found earlier, which may since have lost their parent."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        send(family(leader), signal.SIGKILL)
        for pid in (-leader, *known):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)


if __name__ == "__main__":
    kill(int(sys.argv[1]))
