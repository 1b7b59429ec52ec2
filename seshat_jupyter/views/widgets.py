"""Helpers shared by the views that are made of ipywidgets."""

from collections.abc import Callable, Iterator
from typing import Any

import ipywidgets as widgets

from seshat_jupyter.views.html import Bundle
from seshat_jupyter.views.screen import Screen

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


def button(
    label: str, action: Callable[[], object], *, primary: bool = False, tip: str = ""
) -> Any:
    made = widgets.Button(
        description=label,
        tooltip=tip or label,
        button_style="primary" if primary else "",
        layout={"width": "auto"},
    )
    made.on_click(lambda _: action())
    return made


def row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})


def with_fallback(widget: Any, fallback: Bundle) -> Bundle:
    """Show a widget where that works, and `fallback` everywhere else."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return fallback | {WIDGET_TYPE: view}


def family(widget: Any) -> Iterator[Any]:
    """Yield a widget and every widget that it is made of."""
    yield widget
    parts = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *parts):
        if isinstance(part, widgets.Widget):
            yield from family(part)


class WidgetScreen:
    """Draws inside a widget. After a page reload, nothing else of a running cell is still live."""

    shows_code_output = False

    def __init__(self, box: Any, inner: Screen) -> None:
        self._inner = inner
        self._contents: dict[str, Bundle] = {}
        self._output = widgets.Output()
        box.children = (self._output,)

    def draw(self, key: str, content: Bundle, update: bool) -> None:
        self._contents[key] = content
        self._output.outputs = tuple(
            {"output_type": "display_data", "data": data, "metadata": {}}
            for data in self._contents.values()
        )

    def render(self, value: object) -> Bundle:
        return self._inner.render(value)
