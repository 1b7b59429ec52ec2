"""Repeats an `%agent_call` in a kernel that was started to run a notebook, with nobody there."""

from IPython.core.getipython import get_ipython

from seshat_jupyter.core.errors import ToolError
from seshat_jupyter.kernel.commands.call import run_call
from seshat_jupyter.kernel.extension import load


def agent_call(line: str) -> None:
    """Do what the magic does, but fail with the cause, which it shows only on its card."""
    host = load(get_ipython()).host
    host.begin_magic()
    if host.state.settings.save_sessions:  # A check must not leave a conversation behind.
        host.session.configure(save_sessions=False)
        host.session.reset()
    tool, result = run_call(host, line)
    if result.is_error:
        raise ToolError(f"{tool} did not succeed. {result.remark or result.text}")
