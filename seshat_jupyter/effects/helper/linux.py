"""What only Linux offers: leases, which hold a writer up, and inotify, which spares a scan."""

import contextlib
import ctypes
import errno
import os
import signal
import struct
import sys
from collections.abc import Iterator

from seshat_jupyter.effects.status import Status

if sys.platform == "linux":
    import fcntl
    import resource

    _libc = ctypes.CDLL(None, use_errno=True)
    _OPEN = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK

MOST_LEASES = 150_000

_SIGNAL_INFO = struct.Struct("I16xi104x")  # signalfd_siginfo: the signal and the descriptor.
_EVENT = struct.Struct("iIII")
_CHANGES = 0x2 | 0x4 | 0x8 | 0x40 | 0x80 | 0x100 | 0x200  # Modify, attrib, close, move, make, drop.
_ATTRIB, _OVERFLOW, _IS_FOLDER = 0x4, 0x4000, 0x40000000
_ONLY_REAL_FOLDERS = 0x1000000 | 0x2000000


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


class Leases:
    """While a file is leased, whoever opens it to write waits until it is dropped here.

    Its descriptor also keeps a file readable after it has been deleted or renamed over.

    Attributes:
        busy: Files that could not be leased, because something has them open for writing.
        short: The descriptors ran out.
        dropped: Files that have been let go, in that order.
    """

    def __init__(self) -> None:
        self.busy: set[str] = set()
        self.short = False
        self.dropped: dict[str, None] = {}
        self._held: dict[str, int] = {}
        self._paths: dict[int, str] = {}
        self._armed = True
        self._able: dict[int, bool] = {}  # By device.
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
        self._room = min(most - 300, MOST_LEASES)
        # A real-time signal names its descriptor. SIGIO stands in when too many are queued.
        signals = (signal.SIGRTMIN, signal.SIGIO)
        signal.pthread_sigmask(signal.SIG_BLOCK, signals)
        mask = (ctypes.c_uint64 * 16)(sum(1 << (number - 1) for number in signals))
        self.signals = _checked(_libc.signalfd(-1, mask, os.O_NONBLOCK))

    def __len__(self) -> int:
        return len(self._held)

    def descriptor(self, path: str) -> int | None:
        return self._held.get(path)

    def take(self, path: str, found: Status, urgent: bool = False) -> bool:
        if path in self._held:
            return True
        if len(self._held) >= self._room + 200 * urgent:
            self.short = True
            return False
        if self._able.get(found.device) is False:
            return False
        try:
            descriptor = os.open(path, _OPEN)
        except OSError:
            return False
        self._held[path], self._paths[descriptor] = descriptor, path
        return self._arm(path, descriptor, found.device)

    def drop(self, path: str) -> None:
        self.busy.discard(path)
        self.dropped[path] = None
        if (descriptor := self._held.pop(path, None)) is not None:
            del self._paths[descriptor]
            os.close(descriptor)

    def rest(self) -> None:
        """Let writers through, but keep the descriptors, which are dearer than the leases."""
        if self._armed:
            self._armed = False
            for descriptor in self._paths:
                with contextlib.suppress(OSError):
                    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)

    def wake(self) -> None:
        if not self._armed:
            self._armed = True
            for path, descriptor in list(self._held.items()):
                self._arm(path, descriptor, None)

    def broken(self) -> list[str]:
        """Return the files whose writers now wait."""
        named: set[int] = set()
        with contextlib.suppress(BlockingIOError):
            while True:
                for number, descriptor in _SIGNAL_INFO.iter_unpack(os.read(self.signals, 2**15)):
                    named.update(self._paths if number == signal.SIGIO else [descriptor])
        return [
            self._paths[descriptor]
            for descriptor in named & self._paths.keys()
            if fcntl.fcntl(descriptor, fcntl.F_GETLEASE) != fcntl.F_RDLCK
        ]

    def _arm(self, path: str, descriptor: int, device: int | None) -> bool:
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGRTMIN)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            self.drop(path)
            # NFS refuses every file as if it were busy.
            if error.errno == errno.EAGAIN and len(self.busy) < 200:
                self.busy.add(path)
            elif error.errno in (errno.EAGAIN, errno.EINVAL) and device is not None:
                self._able.setdefault(device, False)
            return False
        self.busy.discard(path)
        if device is not None:
            self._able[device] = True
        return True

    def works_on(self, device: int) -> bool:
        return self._able.get(device, False)


class Events:
    """Says which paths may have changed. Once `failed`, only a scan can tell."""

    def __init__(self) -> None:
        self._descriptor = _libc.inotify_init1(os.O_NONBLOCK)
        self._folders: dict[int, str] = {}
        self.failed = self._descriptor < 0

    def follow(self, folder: str) -> None:
        if not self.failed:
            mask = _CHANGES | _ONLY_REAL_FOLDERS
            number = _libc.inotify_add_watch(self._descriptor, os.fsencode(folder), mask)
            self.failed = number < 0 and ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM)
            self._folders[number] = folder

    def read(self, root: str) -> Iterator[tuple[str, bool]]:
        """Yield each path, and whether all below it may have changed too."""
        with contextlib.suppress(OSError):
            while True:
                data, at = os.read(self._descriptor, 2**18), 0
                while at < len(data):
                    number, mask, _, length = _EVENT.unpack_from(data, at)
                    at += _EVENT.size + length
                    name = os.fsdecode(data[at - length : at].rstrip(b"\0"))
                    if mask & _OVERFLOW:
                        yield root, True
                    elif name and number in self._folders:
                        deep = bool(mask & _IS_FOLDER) and not mask & _ATTRIB
                        yield os.path.join(self._folders[number], name), deep


def waiting_writers() -> set[int]:
    """Return the processes that a lease holds up, where the system tells."""
    found = set()
    for process in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{process}/task"):
                with open(f"/proc/{process}/task/{thread}/wchan", "rb", buffering=0) as file:
                    if b"break_lease" in file.read():
                        found.add(int(process))
    return found
