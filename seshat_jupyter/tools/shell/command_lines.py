"""The exact programs, arguments and environment that commands run with."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.text import shorten
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.bash import find_bash
from seshat_jupyter.system.processes import Process
from seshat_jupyter.tools.shell.sandbox import sandboxed

MAX_COMMAND_BYTES = 100_000

# With these, bash would run code that no rule has seen, or read a command in another way.
_CHANGES_BASH = re.compile(
    r"BASH_ENV|ENV|BASH_FUNC_.*|BASHOPTS|SHELLOPTS|BASH_COMPAT|BASH_XTRACEFD|POSIXLY_CORRECT"
    r"|CDPATH|GLOBIGNORE|EXECIGNORE|IFS|PS4",
    re.DOTALL,
)
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "SSH_ASKPASS_REQUIRE": "never",
    "PYTHONUNBUFFERED": "1",
}
_HOST = re.compile(
    r"(?:(\w[\w.@+-]*)@)?(?:(\w[\w.-]*)|\[([0-9a-f:.]+)\])(?::(\d{1,5}))?", re.A | re.I
)
_SSH_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
    # It may use the person's shared connection, but must not become one that we then end.
    "ControlMaster=no",
)


def environment() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not _CHANGES_BASH.fullmatch(name)}
    # Through a relative entry, an allowed `ls` could be a file in the workspace.
    folders = [folder for folder in os.get_exec_path() if Path(folder).is_absolute()]
    if (own := str(Path(sys.executable).parent)) not in folders:
        folders.insert(0, own)  # So that `python` and `pip` are the kernel's.
    # The kernel's inline backend draws nothing in a script, and fails in another environment.
    if "inline" in kept.get("MPLBACKEND", ""):
        kept["MPLBACKEND"] = "agg"
    return kept | _UNATTENDED | {"PATH": os.pathsep.join(folders)}


async def launch(
    context: ToolContext,
    argv: Sequence[str],
    on_output: Callable[[int, str], None],
    open_stdin: bool = False,
) -> Process:
    env = environment()
    return await Process.start(
        argv, on_output, cwd=context.workspace, env=env, open_stdin=open_stdin, merge_stderr=True
    )


def bash_argv(context: ToolContext, command: str) -> list[str]:
    if (bash := find_bash()) is None:
        raise PlainError("bash is not installed.")
    argv = [bash, "--noprofile", "--norc", "-c", "--", _checked(command), "bash"]
    return sandboxed(argv, context.settings, context.workspace)


def ssh_argv(host: str, command: str) -> list[str]:
    found = _HOST.fullmatch(host)
    if not found or not 0 < int(found[4] or 22) < 65_536:
        raise PlainError(
            f"{shorten(host, 80)!r} is not a host. Give a name from the user's SSH configuration, "
            "or [user@]host[:port], with no options."
        )
    if _checked(command).startswith("-"):
        command = f" {command}"  # The remote shell would take it for an option.
    user, name, address, port = found.groups()
    argv = [_program("ssh"), "-T", *(f"-o{option}" for option in _SSH_OPTIONS)]
    argv += [*(["-l", user] if user else []), *(["-p", port] if port else [])]
    return [*argv, "--", name or address, command]


def _program(name: str) -> str:
    if found := shutil.which(name, path=environment()["PATH"]):
        return found
    raise PlainError(f"{name} is not installed.")


def _checked(command: str) -> str:
    if not command.strip():
        raise PlainError("The command is empty.")
    if re.search("[\0\ud800-\udfff]", command):
        raise PlainError("The command holds a NUL or half a character. Write it as an escape.")
    if len(command.encode()) > MAX_COMMAND_BYTES:
        raise PlainError(
            f"The command is longer than {MAX_COMMAND_BYTES:,} bytes. Write it to a file, and run "
            "that."
        )
    return command
