"""The package where Unix's own modules and functions are missing, as they are on Windows.

Only our modules go without: the standard library and others would rightly want them here.
"""

import json
import subprocess
import sys

from support.isolation import REPOSITORY
from support.requests import results

from seshat_jupyter.testing import call, reply

WITHOUT_UNIX = """
import builtins, os, signal, socket, subprocess, sys, types

# Only Windows has these, and Unix takes no other value.
subprocess.CREATE_NEW_PROCESS_GROUP = subprocess.CREATE_NO_WINDOW = 0

MODULES = {"fcntl", "pwd", "grp", "termios", "pty", "tty", "resource", "posix", "syslog"}
NAMES = {
    os: '''killpg fork forkpty register_at_fork setsid getsid getpgid getpgrp setpgid getuid geteuid
        getgid fchmod chown fchown mkfifo uname sysconf statvfs nice openpty pread sched_getaffinity
        listxattr O_NOFOLLOW O_NONBLOCK O_DIRECTORY O_CLOEXEC O_PATH WNOHANG''',
    signal: '''SIGKILL SIGHUP SIGALRM SIGCHLD SIGPIPE SIGQUIT SIGSTOP SIGUSR1 SIGWINCH alarm
        setitimer getitimer ITIMER_REAL pthread_kill pthread_sigmask''',
    socket: "AF_UNIX",
}


class Reduced(types.ModuleType):
    def __getattr__(self, name):
        real = sys.modules[self.__name__]
        if real is sys and name == "platform":
            return "win32"
        if real is os and name == "name":
            return "nt"
        if real is os and name.startswith("supports_"):
            return set()
        if name in NAMES.get(real, "").split():
            raise AttributeError(f"{self.__name__}.{name} is only on Unix")
        return getattr(real, name)


def import_without_unix(name, globals=None, locals=None, fromlist=(), level=0):
    if (globals or {}).get("__name__", "").startswith("seshat_jupyter"):
        if name in MODULES:
            raise ModuleNotFoundError(f"{name} is only on Unix")
        if name in ("os", "signal", "socket", "sys"):
            return Reduced(name)
    return usual_import(name, globals, locals, fromlist, level)


usual_import, builtins.__import__ = builtins.__import__, import_without_unix
"""

IMPORT_ALL = """
import importlib, json
for name in sys.argv[1:]:
    importlib.import_module(name)
print(json.dumps([name for name in sys.modules if name.startswith("seshat_jupyter")]))
"""

TURN = """
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext seshat_jupyter").raise_error()
shell.run_cell("%agent --mode bypass Work it out.").raise_error()
print("x is", shell.user_ns["x"])
shell.run_cell("%agent_undo").raise_error()
print("undone:", "x" not in shell.user_ns, not os.path.exists("notes/a.txt"))
"""


def without_unix(code, *arguments):
    command = [sys.executable, "-c", WITHOUT_UNIX + code, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_every_module_imports():
    files = (REPOSITORY / "seshat_jupyter").rglob("*.py")
    paths = [file.relative_to(REPOSITORY).with_suffix("") for file in files]
    names = {".".join(p.parts).removesuffix(".__init__") for p in paths if p.name != "__main__"}
    done = without_unix(IMPORT_ALL, *sorted(names))
    assert done.returncode == 0, done.stderr
    assert len(names) > 100 and names <= set(json.loads(done.stdout))


def test_a_turn_runs_code_and_writes_a_file_and_is_undone(model):
    write = call("write_file", path="notes/a.txt", content="Some text.")
    steps = reply(call("run_python", code="x = 6 * 7\nx"), write)
    model.add(steps, call("read_file", path="notes/a.txt"), "Done.")
    done = without_unix(TURN)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "x is 42" in done.stdout and "undone: True True" in done.stdout
    assert "Some text." in results(model)[-1]


def test_a_module_of_ours_that_needs_unix_would_fail():
    uses = ["import fcntl", "from os import killpg", "import signal; signal.SIGKILL"]
    for use in uses:
        done = without_unix(f"exec({use!r}, {{'__name__': 'seshat_jupyter.new'}})")
        assert done.returncode == 1 and ("only on Unix" in done.stderr or "killpg" in done.stderr)
