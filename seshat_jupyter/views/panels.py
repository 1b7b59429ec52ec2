"""Widgets that shape a session. Each sits beside a static table, which is what gets saved."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ipywidgets as widgets

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.settings import SETTINGS
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.toolset.surface import Listed
from seshat_jupyter.views.html import GREY, RED, Bundle, coloured, note
from seshat_jupyter.views.reports import settings_report, shown_item, shown_setting
from seshat_jupyter.views.said import Said
from seshat_jupyter.views.screen import EMPTY
from seshat_jupyter.views.surface import STATES, matching, surface_report
from seshat_jupyter.views.widgets import button, dropdown, family, remember_box, row

_MOST_SWITCHES = 30


class Panel:
    """Controls that outlive their cell. Their host calls `update` whenever `stamp` changes."""

    above_its_report = False
    box: Any

    def __init__(self, session: Session) -> None:
        self.session, self.state = session, state_of(session)
        self.status = widgets.HTML()
        self.after_click: Callable[[], None] = lambda: None
        self._following = False

    def stamp(self) -> object:
        return self.state.settings.layers

    def update(self) -> None:
        """Show how things stand. What was said of an earlier click may no longer be true."""
        self.status.value = ""
        with self.following():
            self.follow()

    def follow(self) -> None:
        raise NotImplementedError

    def report(self) -> Bundle | None:
        """What is always shown beside the controls."""
        return None

    def fallback(self) -> Bundle:
        """What is shown where the controls cannot be."""
        return EMPTY

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """What is set meanwhile is no click of the person's."""
        outer, self._following = self._following, True
        try:
            yield
        finally:
            self._following = outer

    def act(self, work: Callable[[], Said]) -> None:
        """Do what a control asks for, and put the control back if that is refused."""
        if self._following:
            return
        try:
            said = work().drawn()
        except SeshatError as error:
            said = note(str(error), RED)
        self.after_click()
        with contextlib.suppress(SeshatError):
            self.update()
        self.status.value = f'<div style="line-height:1.5">{said["text/html"]}</div>'


class ToolPanel(Panel):
    """A search box, and a switch for each tool that it finds."""

    above_its_report = True

    def __init__(self, session: Session, query: str, switch: Callable[[str, bool], Said]) -> None:
        super().__init__(session)
        self._switch = switch
        self._search = widgets.Text(query, placeholder="Search by name, family, state or level")
        self._search.layout.width = "28em"
        self._switches = row()
        self._hint = widgets.HTML()
        self._search.observe(lambda _: self.after_click(), "value")
        self.box = widgets.VBox([row(self._search, self._hint), self._switches, self.status])

    def stamp(self) -> object:
        return super().stamp(), self.state.tools.stamp, self._search.value

    def report(self) -> Bundle:
        return surface_report(self.session.build_tool_surface(), self._search.value)

    def follow(self) -> None:
        entries = matching(self.session.build_tool_surface(), self._search.value)
        few = len(entries) <= _MOST_SWITCHES
        # A switch that stays keeps the keyboard's focus.
        old = {switch.description: switch for switch in self._switches.children}
        self._switches.children = [
            self._set(old.pop(entry.tool.name, None), entry) for entry in entries if few
        ]
        for part in [part for switch in old.values() for part in family(switch)]:
            part.close()
        hint = "Untick a tool to remove it from this session." if few else "Search to see switches."
        self._hint.value = coloured(hint, GREY)

    def _set(self, switch: Any, entry: Listed) -> Any:
        if switch is None:
            switch = widgets.Checkbox(description=entry.tool.name, indent=False)
            switch.layout.width = "14em"
            switch.observe(partial(self._toggle, entry.tool.name), "value")
        switch.value = entry.state in STATES
        switch.disabled = entry.state not in (*STATES, "removed")
        switch.style.text_color = "var(--jp-ui-font-color2)" if switch.disabled else None
        switch.tooltip = entry.reason or None
        return switch

    def _toggle(self, name: str, change: dict[str, Any]) -> None:
        self.act(partial(self._switch, name, change["new"]))


class SettingForm(Panel):
    """`change` takes a setting's name, a value as typed, whether to save, and whether to remove."""

    def __init__(self, session: Session, change: Callable[[str, str, bool, bool], Said]) -> None:
        super().__init__(session)
        self._change = change
        self._followed: object = None
        names = [name for name, setting in SETTINGS.items() if not setting["secret"]]
        self._name = dropdown("Setting", "16em", options=names)
        self._choice = dropdown("Value", "16em")
        self._text = widgets.Text(placeholder="New value")
        self._item = dropdown("Item", "16em")
        self._save = remember_box()
        self._about = widgets.HTML()
        self._set = button("Set", self._apply, primary=True)
        self._removal = row(self._item, button("Remove", self._remove))
        self._name.observe(lambda _: self.update(), "value")
        first = row(self._name, self._choice, self._text, self._set, self._save)
        self.box = widgets.VBox([first, self._removal, self._about, self.status])

    def report(self) -> Bundle:
        return settings_report(self.state.settings)

    def follow(self) -> None:
        settings, name = self.state.settings, self._name.value
        value, choices = getattr(settings, name), settings.choices(name)
        items = value if SETTINGS[name]["adds_up"] else ()
        if self._followed != (name, value):  # Another setting's change loses nothing typed.
            self._followed, self._text.value = (name, value), ""
        self._choice.options = choices
        if choices:
            self._choice.value = str(value).lower() if isinstance(value, bool) else value
        self._item.options = list(dict.fromkeys(map(shown_item, items)))
        self._item.value = next(iter(self._item.options), None)
        self._set.description = "Add" if SETTINGS[name]["adds_up"] else "Set"
        for part, shown in ((self._choice, choices), (self._text, not choices)):
            part.layout.display = None if shown else "none"
        self._removal.layout.display = None if items else "none"
        about = f"{SETTINGS[name]['help']} Now: {shown_setting(settings, name)}"
        self._about.value = coloured(about, GREY)

    def _apply(self) -> None:
        typed = self._choice.value if self._choice.options else self._text.value
        self.act(partial(self._change, self._name.value, typed, self._save.value, False))

    def _remove(self) -> None:
        typed = repr(self._item.value)
        self.act(partial(self._change, self._name.value, typed, self._save.value, True))
