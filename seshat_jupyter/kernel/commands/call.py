"""`%agent_call`."""

from seshat_jupyter.analysis.flags import leading_flags, variable_name
from seshat_jupyter.analysis.tool_calls import CALL
from seshat_jupyter.core.errors import ConfigError, ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.kernel.call_arguments import evaluate_arguments
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.plain_calls import CallLog


def call(host: KernelHost, line: str) -> None:
    tool, result = run_call(host, line)
    if result.is_error:
        raise ToolError(f"{tool} did not succeed.")


def run_call(host: KernelHost, line: str) -> tuple[str, ToolResult]:
    """Return the tool's name, and its result."""
    flags, text = leading_flags("agent_call", line)
    target, session = variable_name(flags), host.session
    if not (written := CALL.fullmatch(text)):
        raise ConfigError("Write a call, such as: %agent_call inspect_variable(name='df')")
    state = state_of(session)
    tool = state.tools.named(written[1])
    arguments = evaluate_arguments(written[2] or "()", tool, host.shell.user_ns)
    first = len(host.runner.sources)
    with host.person.watching(results_open=True) as view:
        result = session.call_tool(tool.name, arguments, on_event=view)
    ran = dict(enumerate(host.runner.sources[first:], first))
    state.resources.get(CallLog).add(line, tool.name, arguments, ran)
    if target:
        host.shell.user_ns[target] = result
    return tool.name, result
