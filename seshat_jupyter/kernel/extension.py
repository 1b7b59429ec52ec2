"""Loading and unloading the extension. All real work waits for the first magic."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.errors import ConfigError

if TYPE_CHECKING:
    from seshat_jupyter.kernel.host import KernelHost
    from seshat_jupyter.runtime.session import Session

_ATTRIBUTE = "_seshat_extension"


class Extension:
    """What one shell holds. It outlives `%reload_ext`, and so does the conversation."""

    def __init__(self, shell: Any) -> None:
        from seshat_jupyter.analysis.magic_text import LiteralPrompts
        from seshat_jupyter.kernel.cell_copies import CellCopies
        from seshat_jupyter.kernel.completion import Completer
        from seshat_jupyter.kernel.link import SidebarLink
        from seshat_jupyter.kernel.magics import AgentMagics
        from seshat_jupyter.kernel.recent_cells import CellHistory
        from seshat_jupyter.kernel.tap import can_tap_outputs

        self.shell = shell
        self.history = CellHistory(shell)
        self._magics = AgentMagics(shell, lambda: self.host)
        self._transformer = LiteralPrompts()
        self._completer = Completer(shell, lambda: self.host.state)
        self._attached = False
        self.link: SidebarLink | None = None
        self._copies: CellCopies | None = None
        if hasattr(kernel := getattr(shell, "kernel", None), "comm_manager"):
            self.link = SidebarLink(kernel, self._answer)
            self.link.open()
            if can_tap_outputs(kernel):
                self._copies = CellCopies(shell, self.link)

    @cached_property
    def host(self) -> "KernelHost":
        from seshat_jupyter.kernel.host import KernelHost

        return KernelHost(self.shell, self.history, self.link, self._copies)

    def act(self) -> None:
        """The sidebar has the kernel execute this. What to do is in that request's metadata."""
        from seshat_jupyter.kernel.sidebar.actions import act

        act(self.host, dict(self.host.frontend.request["metadata"]["seshat"]))

    def _answer(self, method: str, arguments: dict[str, Any]) -> object:
        # A tab whose sidebar is closed must not cost this kernel the import of the agent.
        if method == "sync" and not (arguments["wake"] or "host" in vars(self)):
            from seshat_jupyter.kernel.sidebar.waking import completes_inline

            if not completes_inline():
                return None
        from seshat_jupyter.kernel.sidebar.requests import serve

        return serve(self.host, method, arguments)

    def attach(self) -> None:
        if self._attached:
            return
        self._attached = True
        self.shell.register_magics(self._magics)
        self.shell.input_transformers_cleanup.insert(0, self._transformer)
        self._completer.attach()
        self.shell.events.register("pre_run_cell", self.history.begin)
        self.shell.events.register("post_run_cell", self.history.record)
        running = self.shell.history_manager.input_hist_raw[-1]
        if "load_ext" in running and "%agent" in running and "?" in running:
            from seshat_jupyter.kernel.loading_cell import reclaim_questions

            reclaim_questions(self.shell, running)

    def detach(self) -> None:
        if not self._attached:
            return
        self._attached = False
        for kind, names in self._magics.magics.items():
            for name in names:
                self.shell.magics_manager.magics[kind].pop(name, None)
        self.shell.input_transformers_cleanup.remove(self._transformer)
        self._completer.detach()
        self.shell.events.unregister("pre_run_cell", self.history.begin)
        self.shell.events.unregister("post_run_cell", self.history.record)


def load(shell: Any) -> Extension:
    extension: Extension = getattr(shell, _ATTRIBUTE, None) or Extension(shell)
    setattr(shell, _ATTRIBUTE, extension)
    extension.attach()
    return extension


def unload(shell: Any) -> None:
    if extension := getattr(shell, _ATTRIBUTE, None):
        extension.detach()


def current_session() -> "Session":
    """Return the session that `%agent` talks to."""
    from IPython.core.getipython import get_ipython

    if (shell := get_ipython()) is None:
        raise ConfigError("current_session() needs IPython. Elsewhere, use Client().")
    return load(shell).host.session
