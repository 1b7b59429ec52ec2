"""The shell tools, as a model sees them."""

import shutil
from collections.abc import Callable

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import Preview, ToolResult
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Arguments, code_preview, tool
from seshat_jupyter.core.value_free import in_range
from seshat_jupyter.runtime.internals import pause_of, turn_of
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.bash import find_bash
from seshat_jupyter.system.interrupts import Interrupted


def _program(name: str, remedy: str) -> Callable[[], str | None]:
    return lambda: None if shutil.which(name) else f"It needs {name}: install {remedy}."


def _network_is_off(settings: Settings) -> str | None:
    return "It needs the network: turn shell_sandbox off." if settings.shell_sandbox else None


def _bash() -> str | None:
    remedy = "install it with the system's package manager, or Git for Windows"
    return None if find_bash() else f"It needs bash: {remedy}."


@tool(
    family="shell",
    level="dangerous",
    needs=_bash,
    timeout=None,
    preview=code_preview("command", "bash"),
)
async def bash(
    context: ToolContext, command: str, timeout: float = 30, run_in_background: bool = False
) -> ToolResult:
    """Run a shell command, such as a script or a package install, and return its output.

    Each call is a new bash in the workspace, with no terminal and no input.

    Args:
        timeout: Seconds until it is ended, up to 3600. A background job has no limit.
        run_in_background: Start a long command as a job, and return its id at once.
    """
    from seshat_jupyter.runtime.execution.watching import watching_command
    from seshat_jupyter.tools.shell import background, command_lines, foreground

    if run_in_background:
        return await background.start_job(context, command)
    seconds = in_range("timeout, in seconds,", timeout, 0.1, 3_600)
    advice = foreground.bash_advice(context.settings.shell_sandbox)
    argv, turn, pause = (
        command_lines.bash_argv(context, command),
        turn_of(context),
        pause_of(context),
    )
    try:
        async with watching_command(turn, command, pause.ask if pause else None) as outside:
            result = await foreground.run(context, argv, seconds, advice)
    except Interrupted as stop:
        raise Interrupted(stop.partial and outside.added_to(stop.partial)) from None
    return outside.added_to(result)


@tool(family="shell", read_only=True, aliases=["task_output"], timeout=None)
async def job_output(context: ToolContext, job_id: str, timeout_ms: int = 0) -> ToolResult:
    """Get the status and new output of a background job or agent.

    Args:
        timeout_ms: First wait this long for it to finish, up to 600000.
    """
    from seshat_jupyter.runtime.state.jobs import Jobs

    job = context.resource(Jobs).get(job_id)
    await job.wait(in_range("timeout_ms", timeout_ms, 0, 600_000) / 1_000)
    return job.new_output()


@tool(family="shell", aliases=["kill_shell"])
async def job_kill(context: ToolContext, job_id: str) -> ToolResult:
    """Kill a background job that this session started, and return its last output."""
    from seshat_jupyter.runtime.state.jobs import Jobs

    job = context.resource(Jobs).get(job_id)
    await job.stop()
    return job.new_output()


@tool(
    family="shell",
    level="dangerous",
    timeout=None,
    # The job may be a shell, so rules read the input as a command.
    targets=lambda arguments: Targets(command=arguments["input"]),
)
async def write_stdin(
    context: ToolContext,
    task_id: str,
    input: str,
    append_newline: bool = True,
    wait_ms: int = 500,
    close: bool = False,
) -> ToolResult:
    """Send input to the standard input of a running background process and return its reply.

    Args:
        task_id: The job's id.
        wait_ms: The longest wait for a reply, up to 30000.
        close: Then end its input, as Ctrl+D does.
    """
    from seshat_jupyter.core.text import replace_surrogates
    from seshat_jupyter.runtime.state.jobs import Jobs
    from seshat_jupyter.tools.shell import background

    wait = in_range("wait_ms", wait_ms, 0, 30_000) / 1_000
    job = context.resource(Jobs).get(task_id)
    if not isinstance(job, background.ShellJob):
        raise PlainError(f"{job.id} is not a command, so it has no standard input.")
    newline = "\n" if append_newline and (input or not close) else ""
    await job.send(replace_surrogates(input + newline).encode(), close, wait)
    return job.new_output()


@tool(family="shell", level="dangerous", needs=_bash, preview=code_preview("command", "bash"))
async def monitor(context: ToolContext, command: str, description: str = "") -> ToolResult:
    """Start a command and watch it: the lines that it prints are reported to you as they arrive.

    Use it to follow a log or a training run. Print only the lines that matter.

    Args:
        description: A few words that label its lines.
    """
    from seshat_jupyter.tools.shell import background

    turn = turn_of(context)
    blocked = (name for each in turn.lineage for name in each.session.filters.blocked)
    if "bash" in (
        *turn.session.tools.removed,
        *turn.settings.active_profile.remove,
        *blocked,
    ):
        raise PlainError("Not run: monitor runs bash, which the user has removed.")
    return await background.start_job(context, command, description, monitored=True)


@tool(family="shell", read_only=True, parallel=True)
async def env(name: str | None = None) -> ToolResult:
    """Show environment variables, with secrets masked.

    Args:
        name: Only this variable, or those with this in their name.
    """
    from seshat_jupyter.tools.shell.variables import describe

    return describe(name)


def _remote_targets(arguments: Arguments) -> Targets:
    return Targets(urls=(f"ssh://{arguments['host']}",), command=arguments["command"])


def _remote_preview(arguments: Arguments) -> Preview:
    return Preview(f"# on {arguments['host']!r}\n{arguments['command']}", "bash")


@tool(
    family="shell",
    level="dangerous",
    needs=_program("ssh", "the OpenSSH client"),
    needs_setting=_network_is_off,
    timeout=None,
    targets=_remote_targets,
    preview=_remote_preview,
)
async def ssh(context: ToolContext, host: str, command: str, timeout: float = 30) -> ToolResult:
    """Run a command on a remote server, with the user's SSH login.

    Args:
        host: A name from their SSH configuration, or [user@]host[:port].
        timeout: Seconds until the connection is closed, up to 3600.
    """
    from seshat_jupyter.tools.shell import command_lines, foreground

    seconds = in_range("timeout, in seconds,", timeout, 0.1, 3_600)
    argv = command_lines.ssh_argv(host, command)
    return await foreground.run(context, argv, seconds, foreground.ssh_advice)
