"""The magics and their help. Each hands over to a module that is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from seshat_jupyter.core.errors import SeshatError

if TYPE_CHECKING:
    from seshat_jupyter.kernel.extension import Extension


@magics_class
class AgentMagics(Magics):
    def __init__(self, extension: "Extension") -> None:
        super().__init__(extension.shell)
        self._extension = extension

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str | None = None) -> None:
        """Ask the agent. It sees your variables, and asks before it runs code.

        Usage::

            %agent Which region has the highest revenue?

            %%agent [--model MODEL] [--mode MODE] [--to NAME]
            Drop the refunds from @sales and plot revenue by month.

        The prompt is sent as typed. @name attaches a variable's profile or a file.
        The conversation continues from cell to cell.

        --model  Use this provider:name for this turn.
        --mode   Use this permission mode for this turn.
        --to     Bind the response to a variable.
        """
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
        self._run("choosing.model", line)

    @no_var_expand
    @line_magic
    def agent_mode(self, line: str) -> None:
        """Show or change when the agent asks. Setting a mode withdraws earlier grants.

        Usage::

            %agent_mode [MODE]
        """
        self._run("choosing.mode", line)

    @no_var_expand
    @line_magic
    def agent_usage(self, line: str) -> None:
        """Show the tokens and cost of this conversation."""
        self._run("reporting.usage", line)

    @no_var_expand
    @line_magic
    def agent_doctor(self, line: str) -> None:
        """Diagnose the set-up. With --ping, also send the model one tiny request."""
        self._run("reporting.doctor", line)

    def _run(self, command: str, *arguments: str | None) -> None:
        """Run a command so that an expected failure shows as one line, and still stops Run All."""
        module, _, function = command.partition(".")
        failure: BaseException
        try:
            run = getattr(import_module(f"seshat_jupyter.kernel.commands.{module}"), function)
            run(self._extension.notebook, *arguments)
        except SeshatError as error:
            failure = type(error)(*error.args)
        except KeyboardInterrupt:
            failure = KeyboardInterrupt()
            failure._render_traceback_ = lambda: ["Interrupted."]  # type: ignore[attr-defined]
        else:
            return
        raise failure
