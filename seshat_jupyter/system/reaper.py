"""Ends a program with all that it started. Run as a script, it does so for a host that has died.

The program leads a session. Its process group is not enough: `timeout`, for one, makes its own.
"""

import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process


def family(leader: int) -> list["Process"]:
    """Return the living processes in a leader's session and their descendants, parents first."""
    import psutil

    if sys.platform == "win32":  # It has no sessions, and an orphan still names its dead parent.
        with contextlib.suppress(psutil.Error):
            first = psutil.Process(leader)
            return [first, *first.children(recursive=True)]
        return []
    pids, found = psutil.pids(), set()
    for pid in pids:
        with contextlib.suppress(OSError):
            if os.getsid(pid) == leader:
                found.add(pid)
    if not found:
        return []
    living, parents = {}, {}
    for pid in pids:
        with contextlib.suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
            if process.status() != psutil.STATUS_ZOMBIE:
                living[pid], parents[pid] = process, process.ppid()
    while children := {pid for pid, parent in parents.items() if parent in found} - found:
        found |= children
    ordered: list[int] = []
    left = found & parents.keys()
    while eldest := {pid for pid in left if parents[pid] not in left}:
        ordered += eldest
        left -= eldest
    return [living[pid] for pid in ordered]


def send(members: Sequence["Process"], number: int) -> None:
    """Signal whole process groups, in the members' order.

    One by one, a script could see its child end and go on to its next command, and the reader of
    a pipe could take half of its input for all of it.
    """
    import psutil

    if sys.platform == "win32":
        for member in members:
            with contextlib.suppress(psutil.Error):
                member.kill()
        return
    groups = []
    for member in members:
        with contextlib.suppress(OSError):
            if member.is_running():  # Or its id may be another's by now.
                groups.append(os.getpgid(member.pid))
    for group in dict.fromkeys(groups):
        with contextlib.suppress(OSError):
            os.killpg(group, number)


def kill(leader: int, known: Sequence["Process"] = ()) -> None:
    """`known` are members found earlier, which may since have lost their parent."""
    members = [*family(leader), *known]
    if sys.platform == "win32":
        send(members, signal.SIGTERM)
    else:
        send(members, signal.SIGKILL)
        with contextlib.suppress(OSError):  # A chain of quick forks can slip through the listing.
            os.killpg(leader, signal.SIGKILL)


def _was_reused(pid: int) -> bool:
    """A guard starts after what it guards, so a younger process is a stranger."""
    import psutil

    try:
        return psutil.Process(pid).create_time() > psutil.Process().create_time()
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    packages, leader, folder = sys.argv[1:]
    sys.path.append(packages)
    sys.stdin.buffer.read()
    if leader and not _was_reused(int(leader)):
        kill(int(leader))
    if folder:
        shutil.rmtree(folder, ignore_errors=True)
