"""Profiles of Plotly and Altair charts."""

import json
from typing import Any

from seshat_jupyter.data.displays.plotly import plotly_text
from seshat_jupyter.data.displays.vega import vega_text
from seshat_jupyter.data.profile.page import Page
from seshat_jupyter.data.static import class_field, class_name, package_of

_WRITERS = {("plotly", "BaseFigure"): plotly_text, ("altair", "TopLevelMixin"): vega_text}


def chart_kind(value: object) -> tuple[str, str] | None:
    bases = ((package_of(base), class_name(base)) for base in class_field(type(value), "__mro__"))
    return next((base for base in bases if base in _WRITERS), None)


def write_chart(page: Page, chart: Any) -> None:
    def redact(data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        is_secret = page.lens.disclosure.is_secret
        return {name: "[withheld]" if is_secret(name, [v]) else v for name, v in data.items()}

    if page.lens.values and (kind := chart_kind(chart)):
        lines = _WRITERS[kind](json.loads(chart.to_json()), redact).split("\n")
        page.add_lines(lines, len(lines), "line")
