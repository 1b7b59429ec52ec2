"""The magics and their help. Each imports its command when first used, so loading is cheap."""

from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import TYPE_CHECKING, Any, ParamSpec

from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.text import STEP_FILE_PREFIX

if TYPE_CHECKING:
    from seshat_jupyter.kernel.host import KernelHost

P = ParamSpec("P")


def _code_frames(error: BaseException) -> TracebackType | None:
    """Return the part of a traceback that starts in kept code."""
    frames = error.__traceback__
    while frames and not frames.tb_frame.f_code.co_filename.startswith(STEP_FILE_PREFIX):
        frames = frames.tb_next
    return frames


def _failing_briefly(magic: Callable[P, None]) -> Callable[P, None]:
    """Have an expected failure show as one line, and still stop Run All."""

    @wraps(magic)
    def run(*arguments: P.args, **named: P.kwargs) -> None:
        failure: BaseException
        __tracebackhide__ = True  # Kept code fails like any cell, with only its own frames.
        try:
            magic(*arguments, **named)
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

    return run


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Any, host: Callable[[], "KernelHost"]) -> None:
        super().__init__(shell)
        self._host = host

    @no_var_expand
    @line_cell_magic
    @_failing_briefly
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
        from seshat_jupyter.kernel.commands import turns

        turns.agent(self._begin(), line, cell)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_model(self, line: str) -> None:
        """Show or choose the model. With no argument, show a form.

        Usage::

            %agent_model [PROVIDER:NAME] [--base-url URL] [--key] [--save]

        A missing key is asked for in a masked field. Never type one into a cell.

        --key   Ask for a key even if there is one.
        --save  Remember the model, and a key that you enter, on this computer.
        """
        from seshat_jupyter.kernel.commands import settings

        settings.model(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_mode(self, line: str) -> None:
        """Show or change when the agent asks. Setting a mode withdraws earlier grants.

        Usage::

            %agent_mode [MODE] [--revoke ID|all]
        """
        from seshat_jupyter.kernel.commands import settings

        settings.mode(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_usage(self, line: str) -> None:
        """Show this conversation's tokens and cost, and its calls with who allowed each."""
        from seshat_jupyter.kernel.commands import reports

        reports.usage(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_doctor(self, line: str) -> None:
        """Diagnose the set-up. With --ping, also send the model one tiny request."""
        from seshat_jupyter.kernel.commands import reports

        reports.doctor(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_fix(self, line: str) -> None:
        """Repair the last error, and check the repair by running it.

        Usage::

            %agent_fix [--model MODEL] [--mode MODE] [HINT]
        """
        from seshat_jupyter.kernel.commands import turns

        turns.fix(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_undo(self, line: str) -> None:
        """Take the last turn back: its variables, its files, and its part of the conversation.

        It stops if you have changed any of those since. With --force it goes ahead, and
        %agent_redo brings your changes back.
        """
        from seshat_jupyter.kernel.commands import conversation

        conversation.undo(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_redo(self, line: str) -> None:
        """Apply the last undone turn again, without running its code. It takes --force too."""
        from seshat_jupyter.kernel.commands import conversation

        conversation.redo(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_files(self, line: str) -> None:
        """List the saved versions of files, or put one back. They outlive a restart.

        Usage::

            %agent_files [PATH] [--restore ID]

        PATH is a file or a folder, by default the workspace. What a restore overwrites is saved.
        """
        from seshat_jupyter.kernel.commands import files

        files.files(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_sessions(self, line: str) -> None:
        """List, resume, reset or delete conversations.

        Usage::

            %agent_sessions [list [--all] | resume ID | reset | delete ID]
        """
        from seshat_jupyter.kernel.commands import conversation

        conversation.sessions(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_export(self, line: str) -> None:
        """Write the notebook as plain cells that run without this package.

        Usage::

            %agent_export [OUTPUT] [--notebook PATH] [--force]
        """
        from seshat_jupyter.kernel.commands import export

        export.export(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_context(self, line: str) -> None:
        """Show the last request, exactly as it was sent to the model."""
        from seshat_jupyter.kernel.commands import reports

        reports.context(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_tools(self, line: str) -> None:
        """Show the tools, or remove and restore them for this session.

        Usage::

            %agent_tools [WORDS TO SEARCH FOR]
            %agent_tools --remove NAME,NAME --restore NAME
        """
        from seshat_jupyter.kernel.commands import permissions

        permissions.tools(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_call(self, line: str) -> None:
        """Run one tool with no model. Its arguments are Python expressions.

        Usage::

            %agent_call [--to NAME] load_table(path=files[0], name="sales")
        """
        from seshat_jupyter.kernel.commands import call

        call.call(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_config(self, line: str) -> None:
        """Show each setting and where it came from, or change one.

        Usage::

            %agent_config [--save] [NAME [VALUE]]
            %agent_config [--save] --remove NAME ITEM
            %agent_config --trust

        A rule is added to its list. The value none empties a list, or lifts a cap.

        --save    Also write it to your own config.toml. With no value, save the current one.
        --remove  Take one item, such as a rule, out of a list.
        --trust   Review this project's .seshat/config.toml, and let all of it take effect.
        """
        from seshat_jupyter.kernel.commands import permissions

        permissions.config(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_verify(self, line: str) -> None:
        """Run the notebook in a fresh kernel, and compare the result with this one.

        Usage::

            %agent_verify [PATH] [--timeout SECONDS] [--kernel NAME]

        --kernel  Use this kernel, not the one that the notebook names.
        """
        from seshat_jupyter.kernel.commands import reports

        reports.verify(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_mcp(self, line: str) -> None:
        """Show, add, remove and reload MCP servers.

        Usage::

            %agent_mcp [list | reload [NAME] | save NAME | remove [--save] NAME]
            %agent_mcp add [--save] [--trusted] NAME COMMAND [ARGUMENT ...]
            %agent_mcp add [--save] [--trusted] NAME URL
            %agent_mcp login NAME | logout NAME

        --save     Also write it to your own config.toml, or remove it from there.
        --trusted  Believe the server when it says that a tool is read-only.
        """
        from seshat_jupyter.kernel.commands import mcp

        mcp.mcp(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_memory(self, line: str) -> None:
        """List, search and delete what the agent remembers of this project.

        Usage::

            %agent_memory [list | search WORDS | delete ID | delete --all]
        """
        from seshat_jupyter.kernel.commands import memory

        memory.memory(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_channels(self, line: str) -> None:
        """Read and write the threads that you and background agents share.

        Usage::

            %agent_channels [list | read THREAD | post TEXT | reply THREAD TEXT | delete THREAD]

        --channel  Use this channel, not the default one.
        """
        from seshat_jupyter.kernel.commands import channels

        channels.channels(self._begin(), line)

    @no_var_expand
    @line_magic
    @_failing_briefly
    def agent_share(self, line: str) -> None:
        """Let your own agents, such as Claude Code, work in this kernel through `seshat mcp`.

        Usage::

            %agent_share [off]

        Their calls ask, show their changes and are undone as ours are.
        """
        from seshat_jupyter.kernel.commands import share

        share.share(self._begin(), line)

    def _begin(self) -> "KernelHost":
        host = self._host()
        host.begin_magic()
        return host
