"""Widgets that shape a session. Each sits beside a static table, which is what gets saved."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as widgets

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.settings import SETTINGS
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.toolset.surface import Listed
from seshat_jupyter.views.html import AMBER, GREY, RED, Bundle, coloured
from seshat_jupyter.views.surface import matching, surface_report
from seshat_jupyter.views.widgets import button, family, row

_MOST_SWITCHES = 30


class ToolPanel:
    """A search box, and a switch for each tool that it finds."""

    def __init__(self, session: Session, query: str, redraw: Callable[[Bundle], None]) -> None:
        self._session = session
        self._redraw = redraw
        self._search = widgets.Text(query, placeholder="Search by name, family, state or level")
        self._search.layout.width = "28em"
        self._switches = row()
        self._status = widgets.HTML()
        self._search.observe(lambda _: self._refresh(), "value")
        self.box = widgets.VBox([row(self._search, self._status), self._switches])
        self._fill()

    def _fill(self) -> None:
        entries = matching(self._session.build_tool_surface(), self._search.value)
        old, self._switches.children = self._switches.children, ()
        for part in [part for switch in old for part in family(switch)]:
            part.close()
        few = len(entries) <= _MOST_SWITCHES
        self._switches.children = [self._switch(entry) for entry in entries] if few else []
        hint = "Untick a tool to remove it from this session." if few else "Search to see switches."
        self._status.value = coloured(hint, GREY)

    def _switch(self, entry: Listed) -> Any:
        switch = widgets.Checkbox(
            entry.state != "removed", description=entry.tool.name, indent=False
        )
        switch.layout.width = "14em"
        switch.observe(partial(self._toggle, entry.tool.name), "value")
        return switch

    def _toggle(self, name: str, change: dict[str, Any]) -> None:
        session = self._session
        with warnings.catch_warnings(record=True, action="always") as caught:
            (session.restore_tool if change["new"] else session.unregister_tool)(name)
        said = (
            str(caught[0].message)
            if caught
            else f"{name} is {'back' if change['new'] else 'removed'}."
        )
        self._status.value = coloured(said, AMBER if caught else GREY)
        self._redraw(surface_report(session.build_tool_surface(), self._search.value))

    def _refresh(self) -> None:
        self._fill()
        self._redraw(surface_report(self._session.build_tool_surface(), self._search.value))


def setting_form(change: Callable[[str, str], str]) -> Any:
    """`change` takes a setting's name and its value as typed, and says what it did."""
    names = [name for name, setting in SETTINGS.items() if not setting["secret"]]
    name = widgets.Dropdown(options=names, layout={"width": "16em"})
    value = widgets.Text(placeholder="New value", continuous_update=False)
    status = widgets.HTML()

    def apply() -> None:
        try:
            status.value = coloured(change(name.value, value.value), GREY)
        except SeshatError as error:
            status.value = coloured(str(error), RED)

    return widgets.VBox([row(name, value, button("Set", apply, primary=True)), status])
