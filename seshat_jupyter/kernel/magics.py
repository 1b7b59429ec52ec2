"""The magics and their help. Each hands over to a module that is imported on first use."""

from collections.abc import Callable
from importlib import import_module
from types import TracebackType
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import STEP_FILE_PREFIX

if TYPE_CHECKING:
    from seshat_jupyter.kernel.host import KernelHost


def _code_frames(error: BaseException) -> TracebackType | None:
    """Return the part of a traceback that starts in kept code."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(STEP_FILE_PREFIX):
        frames = frames.tb_next
    return frames


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Any, host: Callable[[], "KernelHost"]) -> None:
        super().__init__(shell)
        self._host = host

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Ask the agent. It sees your variables, and asks before it runs code.

        Usage::

            %agent Which region has the highest revenue?

            %%agent [--model MODEL] [--mode MODE] [--profile NAME] [--plan] [--fresh] [--no-keep]
                    [--to NAME]
            Drop the refunds from @sales and plot revenue by month.

        The prompt is sent as typed. @name attaches a variable's profile or a file.
        The conversation continues from cell to cell.

        A %%agent cell keeps its code, and from then on runs that with no model, until you
        change the prompt.

        --model    Use this provider:name for this turn.
        --mode     Use this permission mode for this turn.
        --profile  Use this profile for this turn.
        --plan     Explore without changing anything, and go on once you approve a plan.
        --fresh    Ask again, although the prompt has not changed.
        --no-keep  Leave the cell as it is, so that it asks every time.
        --to       Bind the response to a variable.
        """
        __tracebackhide__ = True
        self._run("turns.agent", line, cell)

    @no_var_expand
    @line_magic
    def agent_model(self, line: str) -> None:
        """Show or choose the model. With no argument, show a form.

        Usage::

            %agent_model [PROVIDER:NAME] [--base-url URL] [--key] [--save]

        A missing key is asked for in a masked field. Never type one into a cell.

        --key   Ask for a key even if there is one.
        --save  Remember the model, and a key that you enter, on this computer.
        """
        self._run("settings.model", line)

    @no_var_expand
    @line_magic
    def agent_mode(self, line: str) -> None:
        """Show or change when the agent asks. Setting a mode withdraws earlier grants.

        Usage::

            %agent_mode [MODE] [--revoke ID|all]
        """
        self._run("settings.mode", line)

    @no_var_expand
    @line_magic
    def agent_usage(self, line: str) -> None:
        """Show this conversation's tokens and cost, and its calls with who allowed each."""
        self._run("reports.usage", line)

    @no_var_expand
    @line_magic
    def agent_doctor(self, line: str) -> None:
        """Diagnose the set-up. With --ping, also send the model one tiny request."""
        self._run("reports.doctor", line)

    @no_var_expand
    @line_magic
    def agent_fix(self, line: str) -> None:
        """Repair the last error, and check the repair by running it.

        Usage::

            %agent_fix [--model MODEL] [--mode MODE] [HINT]
        """
        self._run("turns.fix", line)

    @no_var_expand
    @line_magic
    def agent_undo(self, line: str) -> None:
        """Take the last turn back: its variables, and its part of the conversation.

        It stops if you have changed those variables since. With --force it goes ahead, and
        %agent_redo brings your changes back.
        """
        self._run("conversation.undo", line)

    @no_var_expand
    @line_magic
    def agent_redo(self, line: str) -> None:
        """Apply the last undone turn again, without running its code. It takes --force too."""
        self._run("conversation.redo", line)

    @no_var_expand
    @line_magic
    def agent_sessions(self, line: str) -> None:
        """List, resume, reset or delete conversations.

        Usage::

            %agent_sessions [list [--all] | resume ID | reset | delete ID]
        """
        self._run("conversation.sessions", line)

    @no_var_expand
    @line_magic
    def agent_export(self, line: str) -> None:
        """Write the saved notebook as plain cells that run without this package.

        Usage::

            %agent_export [OUTPUT] [--notebook PATH] [--force]
        """
        self._run("conversation.export", line)

    @no_var_expand
    @line_magic
    def agent_context(self, line: str) -> None:
        """Show the last request, exactly as it was sent to the model."""
        self._run("reports.context", line)

    @no_var_expand
    @line_magic
    def agent_tools(self, line: str) -> None:
        """Show the tools, or remove and restore them for this session.

        Usage::

            %agent_tools [WORDS TO SEARCH FOR]
            %agent_tools --remove NAME,NAME --restore NAME
        """
        self._run("permissions.tools", line)

    @no_var_expand
    @line_magic
    def agent_call(self, line: str) -> None:
        """Run one tool with no model. Its arguments are Python expressions.

        Usage::

            %agent_call [--to NAME] load_table(path=files[0], name="sales")
        """
        self._run("permissions.call", line)

    @no_var_expand
    @line_magic
    def agent_config(self, line: str) -> None:
        """Show each setting and where it came from, or change one.

        Usage::

            %agent_config [--save] [NAME [VALUE]]
            %agent_config --trust

        --save   Also write it to your own config.toml.
        --trust  Review this project's .seshat/config.toml, and let all of it take effect.
        """
        self._run("permissions.config", line)

    @no_var_expand
    @line_magic
    def agent_verify(self, line: str) -> None:
        """Run the saved notebook in a fresh kernel, and compare the result with this one.

        Usage::

            %agent_verify [PATH] [--timeout SECONDS]
        """
        self._run("reports.verify", line)

    @no_var_expand
    @line_magic
    def agent_mcp(self, line: str) -> None:
        """Show, add, remove and reload MCP servers.

        Usage::

            %agent_mcp [list | reload [NAME] | remove NAME]
            %agent_mcp add [--save] [--trusted] NAME COMMAND [ARGUMENT ...]
            %agent_mcp add [--save] [--trusted] NAME URL

        --save     Also write it to your own config.toml.
        --trusted  Believe the server when it says that a tool is read-only.
        """
        self._run("mcp.mcp", line)

    @no_var_expand
    @line_magic
    def agent_memory(self, line: str) -> None:
        """List, search and delete what the agent remembers of this project.

        Usage::

            %agent_memory [list | search WORDS | delete ID | delete --all]
        """
        self._run("memory.memory", line)

    @no_var_expand
    @line_magic
    def agent_channels(self, line: str) -> None:
        """Read and write the threads that you and background agents share.

        Usage::

            %agent_channels [list | read THREAD | post TEXT | reply THREAD TEXT | delete THREAD]

        --channel  Use this channel, not the default one.
        """
        self._run("channels.channels", line)

    def _run(self, command: str, *arguments: str | None) -> None:
        """Run a command so that an expected failure shows as one line, and still stops Run All."""
        module, _, function = command.partition(".")
        failure: BaseException
        __tracebackhide__ = True  # Kept code fails like any cell, with only its own frames.
        try:
            run = getattr(import_module(f"seshat_jupyter.kernel.commands.{module}"), function)
            self._host().begin_magic()
            run(self._host(), *arguments)
        except SeshatError as error:
            failure = type(error)(*error.args)
        except KeyboardInterrupt:
            failure = KeyboardInterrupt()
            failure._render_traceback_ = lambda: ["Interrupted."]  # type: ignore[attr-defined]
        except Exception as error:
            if not (own := _code_frames(error)):
                raise
            failure = error.with_traceback(own)
        else:
            return
        raise failure
