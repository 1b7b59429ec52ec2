"""Python's own audit events: files opened to write, connections and programs."""

import contextlib
import ipaddress
import os
import shlex
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from socket import SOCK_DGRAM
from typing import Any

from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.effects.file_watch import START
from seshat_jupyter.effects.watch import Watch, callers, current, package_of

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC

# These only pass a command on, so it is their caller's.
_LAUNCHERS = frozenset(("subprocess", "os", "asyncio", "pty", "contextlib", "anyio"))
# These start programs for their own ends: to list fonts, count cores, draw or compute.
# A library that is missing here costs a question, and no more.
_WITH_HELPERS = frozenset((
    "platform", "ctypes", "uuid", "multiprocessing", "concurrent", "joblib", "loky",
    "threadpoolctl", "cpuinfo", "numpy", "scipy", "sklearn", "matplotlib", "PIL", "numba",
    "llvmlite", "torch", "triton", "jax", "jaxlib", "tensorflow", "xgboost", "lightgbm", "catboost",
    "pytensor", "cmdstanpy", "kaleido", "choreographer", "graphviz", "pydot", "pyspark", "dask",
    "distributed", "ray",
))  # fmt: skip
# These talk to their own workers on this computer.
_WITH_WORKERS = frozenset(("multiprocessing", "py4j", "pyspark", "distributed", "ray", "socket"))
# Their statements are seen, so a connection does no harm by itself.
_DATABASES = frozenset(("psycopg", "pymysql", "sqlalchemy"))
# Their requests are seen, so a connection alone has sent nothing.
_HTTP = frozenset(("http", "urllib3", "httpcore", "httpx", "aiohttp", "anyio", "aiohappyeyeballs"))


@cache
def install() -> None:
    """A hook cannot be removed, and slows every audited call a little. So this is done late."""
    handlers = _HANDLERS

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in handlers and (watch := current()):
            handlers[event](watch, *arguments)

    sys.addaudithook(hook)


def real_path(path: Any, folder: int | None = None, follow: bool = True) -> str | None:
    """Return where a call's argument leads. None is for one that the call itself will refuse."""
    with contextlib.suppress(TypeError, ValueError, OSError):
        name = os.fsdecode(path)
        if folder is not None and folder >= 0 and not os.path.isabs(name):
            name = os.path.join(os.readlink(f"/proc/self/fd/{folder}"), name)
        above, last = os.path.split(name.rstrip(os.sep) or name)
        if follow or last in ("", ".", ".."):
            return os.path.realpath(name)
        return os.path.join(os.path.realpath(above), last)
    return None


def _changing(watch: Watch, change: str, path: Any, folder: Any, follow: bool) -> None:
    if real := real_path(path, folder, follow):
        watch.changing(real, change)


def _open(watch: Watch, path: Any, mode: str | None, flags: int) -> None:
    if flags & (_WRITING | os.O_CREAT):
        keeps = not flags & _WRITING or flags & os.O_EXCL
        _changing(watch, "name" if keeps else "write", path, None, True)


def _rename(watch: Watch, old: Any, new: Any, old_folder: int, new_folder: int) -> None:
    source, target = real_path(old, old_folder, False), real_path(new, new_folder, False)
    if source and target:
        # Moved among scratch files, it is as good as deleted.
        watch.changing(source, "remove" if watch.is_scratch(target) else "move")
        watch.changing(target, "write")
        watch.moved()


def _temporary(watch: Watch, path: Any) -> None:
    watch.temporary += filter(None, [real_path(path)])


def start_program(watch: Watch, target: str, command: str) -> None:
    effect = Effect("program", target, command)
    watch.clear(effect)
    watch.programs = True
    watch.record(effect)


def run_command(watch: Watch, command: str) -> None:
    """A shell's line may start several programs. A lasting yes then covers only that very line."""
    first = [] if set(command) & set(";&|`$()<>\n") else command.split()[:1]
    start_program(watch, os.path.basename(first[0]) if first else command, command)


def _program(watch: Watch, program: Any, arguments: Any, *_: object) -> None:
    if _is_a_helper():
        return
    given = [arguments] if isinstance(arguments, str | bytes | os.PathLike) else arguments
    words = [os.fsdecode(word) for word in given] or [os.fsdecode(program)]
    if START in words:  # The step has used a session of its own.
        return
    if len(words) == 1 or (len(words) == 3 and words[1] == "-c" and words[0].endswith("sh")):
        run_command(watch, words[-1])
    else:
        start_program(watch, os.path.basename(words[0]), shlex.join(words))


def _spawn(watch: Watch, program: Any, arguments: Any, *_: object) -> None:
    if package_of(next(callers())) != "subprocess":  # That has had its own event.
        _program(watch, program, arguments)


def _is_a_helper() -> bool:
    frames = [frame for frame in callers() if package_of(frame) not in _LAUNCHERS]
    if not frames or not is_library(frames[0].f_code.co_filename):
        return False
    if package_of(frames[0]) in _WITH_HELPERS:
        return True
    # What a library starts while it is imported cannot be the step's idea.
    for frame in frames:
        if not is_library(frame.f_code.co_filename):
            return False
        if frame.f_code.co_name == "<module>":
            return True
    return False


def is_library(file: str | None) -> bool:
    """None stands for a module that is built in."""
    return file is None or file.startswith((*_library_folders(), "<frozen"))


@cache
def _library_folders() -> tuple[str, ...]:
    installed = (path for path in sys.path if path.endswith(("site-packages", "dist-packages")))
    return (sysconfig.get_path("stdlib"), *installed)


def _look_up(watch: Watch, host: Any, port: Any, *_: object) -> None:
    if isinstance(host, str | bytes):
        watch.names_of[str(port)] = os.fsdecode(host)


def _connect(watch: Watch, socket: Any, address: Any) -> None:
    frames = list(callers())
    # socket.create_connection is anyone's, and socket.socketpair is the process's own.
    inner = frames[:1] if frames and frames[0].f_code.co_name.endswith("socketpair") else []
    packages = {package_of(f) for f in frames if package_of(f) != "socket" or f in inner}
    numbered = isinstance(address, tuple)
    if packages & _DATABASES or (packages & _WITH_WORKERS and (not numbered or _is_local(address))):
        return
    if numbered:
        number, port = str(address[0]), address[1]
        host = watch.names_of.get(str(port), number) if _is_number(number) else number
        target = f"{host}:{port}"
    else:
        target = os.fsdecode(address).replace("\0", "@")
    if packages & _HTTP and _is_proxy(target):
        return
    # Connecting a datagram socket sends nothing. It is how a program learns its own address.
    if socket.type == SOCK_DGRAM and packages & _WITH_WORKERS:
        return
    effect = Effect("host", target, f"a connection to {target}", lasts=not packages & _HTTP)
    watch.clear(effect, same=target)
    watch.record(effect)


def _is_number(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return bool(ipaddress.ip_address(host))
    return False


def _is_local(address: tuple[Any, ...]) -> bool:
    import psutil

    own = {each.address for some in psutil.net_if_addrs().values() for each in some}
    return address[0] in own or address[0] == "localhost"


def _is_proxy(target: str) -> bool:
    """The request names the real host."""
    import urllib.request

    return any(target in address for address in urllib.request.getproxies().values())


_HANDLERS: dict[str, Callable[..., None]] = {
    "open": _open,
    "os.truncate": lambda w, path, size: _changing(w, "write", path, None, True),
    "os.utime": lambda w, path, times, ns, folder: _changing(w, "write", path, folder, True),
    "os.chmod": lambda w, path, mode, folder: _changing(w, "name", path, folder, True),
    "os.mkdir": lambda w, path, mode, folder: _changing(w, "name", path, folder, False),
    "os.symlink": lambda w, to, path, folder: _changing(w, "name", path, folder, False),
    "os.link": lambda w, to, path, _, folder: _changing(w, "name", path, folder, False),
    "os.remove": lambda w, path, folder: _changing(w, "write", path, folder, False),
    "os.rmdir": lambda w, path, folder: _changing(w, "name", path, folder, False),
    "shutil.rmtree": lambda w, path, folder=None: _changing(w, "remove", path, folder, False),
    "os.rename": _rename,
    "tempfile.mkstemp": _temporary,
    "tempfile.mkdtemp": _temporary,
    "subprocess.Popen": _program,
    "os.posix_spawn": _spawn,
    "os.exec": _spawn,
    "os.spawn": lambda w, mode, *rest: _spawn(w, *rest),
    "os.system": lambda w, command: _program(w, command, command),
    "socket.getaddrinfo": _look_up,
    "socket.connect": _connect,
    "socket.sendto": _connect,
}
