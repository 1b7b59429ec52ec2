"""Widgets that change a setting. They stay live after their cell has ended."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
from traitlets import Unicode

from seshat_jupyter.core.settings import MODES, Mode
from seshat_jupyter.providers.catalog import PRESETS
from seshat_jupyter.runtime.doctor import check_model
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.models import ModelChoice, choose_model, without_credentials
from seshat_jupyter.views.html import Bundle, note
from seshat_jupyter.views.panels import Panel
from seshat_jupyter.views.reports import mode_note
from seshat_jupyter.views.said import Said
from seshat_jupyter.views.widgets import button, row

UseModel = Callable[[str, str | None, str | None, bool], str]
"""Takes a model, a base URL, a key and whether to save them, and says what is now in use."""

_FIELD = {"layout": {"width": "36em", "max_width": "100%"}}


class ModePicker(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._modes = widgets.RadioButtons(
            options=[(f"{mode}: {meaning}", mode) for mode, meaning in MODES.items()],
            layout={"width": "auto"},
        )
        self._modes.observe(lambda _: self.act(self._choose), "value")
        self.box = widgets.VBox([self._modes, self.status])

    def stamp(self) -> Mode:
        """A turn that was started with --mode has a mode of its own."""
        return (self.state.running or self.state).settings.permission_mode

    def follow(self) -> None:
        self._modes.value = self.stamp()

    def fallback(self) -> Bundle:
        return mode_note(self.stamp())

    def _choose(self) -> Said:
        self.session.set_permission_mode(self._modes.value)
        return Said("")


class ModelPicker(Panel):
    def __init__(self, session: Session, use: UseModel) -> None:
        super().__init__(session)
        self._use = use
        self._key: str | None = None
        self._followed: ModelChoice | None = None
        self._provider = widgets.Dropdown(description="Provider", **_FIELD)
        self._name = widgets.Combobox(description="Model", **_FIELD)
        self._address = widgets.Text(description="Base URL", **_FIELD)
        # The key crosses once, is never echoed back, and is wiped from the widget on arrival,
        # because a frontend may save widget state in the notebook.
        self._secret = _KeyField(description="API key", continuous_update=False, **_FIELD)
        self._save = widgets.Checkbox(description="Remember on this computer", **_FIELD)
        self._provider.observe(lambda _: self._suggest(), "value")
        self._secret.observe(self._take_key, "value")
        fields = [self._provider, self._name, self._address, self._secret, self._save]
        apply = button("Use this model", self._apply, primary=True)
        self.box = widgets.VBox([*fields, row(apply), self.status])

    def follow(self) -> None:
        self.status.value = self.fallback()["text/html"]
        # Only a change of model replaces what is being typed.
        if (current := choose_model(self.state.settings)) != self._followed:
            self._followed = current
            self._provider.options = list(dict.fromkeys([*PRESETS, "local", current.provider]))
            self._provider.value = current.provider
            self._suggest()
            self._name.value = current.name
            self._address.value = without_credentials(current.base_url or "")

    def fallback(self) -> Bundle:
        return note(f"Model: {check_model(choose_model(self.state.settings)).detail}")

    def _suggest(self) -> None:
        preset, local = PRESETS.get(self._provider.value), self._provider.value == "local"
        self._key = None
        self._name.options = tuple(preset.models) if preset else ()
        self._name.value = next(iter(self._name.options), "") if not local else ""
        self._name.placeholder = "The default, or a GGUF path" if local else "Its name"
        self._address.value = ""
        self._address.placeholder = "Required" if preset and preset.needs_base_url else "Optional"
        variable = next(iter(preset.key_variables), None) if preset else None
        self._secret.placeholder = f"Not needed if {variable} is set" if variable else "Optional"
        for field in (self._address, self._secret):
            field.layout.display = "none" if local else None

    def _take_key(self, change: dict[str, Any]) -> None:
        if key := change["new"].strip():
            self._key = key
            self._secret.value = ""
            self._secret.placeholder = "Key received"

    def _apply(self) -> None:
        model = f"{self._provider.value}:{self._name.value.strip()}".rstrip(":")
        address = self._address.value.strip() or None
        self.act(lambda: Said(self._use(model, address, self._key, self._save.value)))


class _KeyField(widgets.Password):  # type: ignore[misc]
    value = Unicode().tag(sync=True, echo_update=False)
