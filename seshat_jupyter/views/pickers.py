"""Widgets that change a setting. They stay live after their cell has ended."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets
from traitlets import Unicode

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.settings import MODES
from seshat_jupyter.providers.catalog import PRESETS
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.models import ModelChoice
from seshat_jupyter.views.html import GREY, RED, coloured
from seshat_jupyter.views.widgets import button, row

UseModel = Callable[[str, str | None, str | None, bool], str]
"""Takes a model, a base URL, a key and whether to save them, and says what is now in use."""

_FIELD = {"layout": {"width": "36em", "max_width": "100%"}}


def mode_picker(session: Session) -> Any:
    picker = widgets.RadioButtons(
        options=[(f"{mode}: {meaning}", mode) for mode, meaning in MODES.items()],
        value=session.permission_mode,
        layout={"width": "auto"},
    )
    picker.observe(lambda change: session.set_permission_mode(change["new"]), "value")
    return widgets.VBox([picker])


class ModelPicker:
    def __init__(self, current: ModelChoice, status: str, use: UseModel) -> None:
        self._use = use
        self._key: str | None = None
        providers = list(dict.fromkeys([*PRESETS, "local", current.provider]))
        self._provider = widgets.Dropdown(
            description="Provider", options=providers, value=current.provider, **_FIELD
        )
        self._name = widgets.Combobox(description="Model", **_FIELD)
        self._address = widgets.Text(description="Base URL", **_FIELD)
        # The key crosses once, is never echoed back, and is wiped from the widget on arrival,
        # because a frontend may save widget state in the notebook.
        self._secret = _KeyField(description="API key", continuous_update=False, **_FIELD)
        self._save = widgets.Checkbox(description="Remember on this computer", **_FIELD)
        self._status = widgets.HTML(coloured(status, GREY))
        self._suggest()
        self._name.value, self._address.value = current.name, current.base_url or ""
        self._provider.observe(lambda _: self._suggest(), "value")
        self._secret.observe(self._take_key, "value")
        fields = [self._provider, self._name, self._address, self._secret, self._save]
        apply = button("Use this model", self._apply, primary=True)
        self.box = widgets.VBox([*fields, row(apply), self._status])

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
        try:
            said = self._use(
                model, self._address.value.strip() or None, self._key, self._save.value
            )
        except SeshatError as error:
            self._status.value = coloured(str(error), RED)
        else:
            self._status.value = coloured(said, GREY)


class _KeyField(widgets.Password):  # type: ignore[misc]
    value = Unicode().tag(sync=True, echo_update=False)
