"""The controls beside the table of MCP servers."""

import shlex
from collections.abc import Callable

import ipywidgets as widgets

from seshat_jupyter.runtime.session import Session
from seshat_jupyter.tools.mcp.servers import SessionServers
from seshat_jupyter.views.html import GREY, Bundle, coloured
from seshat_jupyter.views.mcp import servers_report
from seshat_jupyter.views.panels import Panel
from seshat_jupyter.views.said import Said
from seshat_jupyter.views.widgets import button, dropdown, remember_box, row


class ServersForm(Panel):
    """`run` takes a line as `%agent_mcp` would, and whether to save what it does."""

    def __init__(
        self, session: Session, link: SessionServers, run: Callable[[str, bool], str]
    ) -> None:
        super().__init__(session)
        self._link = link
        self._run = run
        self._chosen = dropdown("Server", "14em")
        self._new = widgets.Text(placeholder="NAME COMMAND, or NAME URL", layout={"width": "28em"})
        self._save = remember_box()
        self._for_one = [
            self._chosen,
            button("Restart", lambda: self._on_chosen("reload", False)),
            button("Save", lambda: self._on_chosen("save", False), tip="Keep it for later kernels"),
            button("Remove", lambda: self._on_chosen("remove", self._save.value)),
        ]
        reload = button("Reload all", lambda: self._do("reload", False))
        add = button(
            "Add", lambda: self._do(f"add {self._new.value}", self._save.value), primary=True
        )
        rows = [row(*self._for_one, reload), row(self._new, add), self._save]
        self.box = widgets.VBox([*rows, self.status])

    def stamp(self) -> object:
        shown = [status._replace(log="") for status in self._link.statuses()]
        return shown, list(self._link.servers.problems)

    def report(self) -> Bundle:
        return servers_report(self._link.statuses(), self._link.servers.problems)

    def follow(self) -> None:
        chosen = self._chosen
        kept, chosen.options = chosen.value, [status.name for status in self._link.statuses()]
        chosen.value = kept if kept in chosen.options else next(iter(chosen.options), None)
        for control in self._for_one:
            control.disabled = not chosen.options

    def _on_chosen(self, action: str, save: bool) -> None:
        self._do(f"{action} {shlex.quote(self._chosen.value or '')}", save)

    def _do(self, line: str, save: bool) -> None:
        def work() -> Said:
            said = self._run(line, save)
            if line.startswith("add "):
                self._new.value = ""
            return Said(said)

        self.status.value = coloured("Working…", GREY)
        self.act(work)
