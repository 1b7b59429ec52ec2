"""Helpers shared by the views that are made of ipywidgets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets as widgets

from seshat_jupyter.views.html import AMBER, Bundle, note
from seshat_jupyter.views.screen import EMPTY

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"

_FIRST = ".jp-OutputArea-child:has(.seshat-fallback)"
_LIVE = ".jp-OutputArea-output .jupyter-widgets:not(.jupyter-widgets-disconnected)"
_ONE_OF_TWO = (
    f"<style>{_FIRST}:has(+ * {_LIVE}), {_FIRST} + :not(:has({_LIVE}))"
    " {display: none !important}"
    " .jp-OutputArea-child .seshat-dead {display: block !important}</style>"
)

ENDED = note(
    "These controls are no longer live. Run the cell again to see how things stand.", AMBER
)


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


def dropdown(tip: str, width: str, **traits: Any) -> Any:
    name = "tooltip" if hasattr(widgets.Dropdown, "tooltip") else "description_tooltip"  # 8, or 7.
    return widgets.Dropdown(layout={"width": width}, **{name: tip}, **traits)


def row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap"})


def remember_box() -> Any:
    return widgets.Checkbox(description="Remember on this computer", indent=False)


def with_fallback(widget: Any, fallback: Bundle) -> Bundle:
    """Show a widget where that works, and `fallback` everywhere else."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return fallback | {WIDGET_TYPE: view}


def lasting(widget: Any, fallback: Bundle, say_when_dead: bool = False) -> tuple[Bundle, Bundle]:
    """Return two outputs for a box of widgets that outlives its cell, and so may be saved.

    JupyterLab shows a saved widget as an error, not as its fallback. So the fallback is an output
    of its own, with a style that leaves exactly one of the two visible. A widget whose kernel has
    restarted counts as absent.
    """
    dead = f'<div class="seshat-dead" style="display:none">{ENDED["text/html"]}</div>'
    shown = fallback["text/html"] + dead * say_when_dead
    marked = f'<div class="seshat-fallback">{_ONE_OF_TWO}{shown}</div>'
    return fallback | {"text/html": marked}, with_fallback(widget, EMPTY)


def family(widget: Any) -> Iterator[Any]:
    """Yield a widget and every widget that it is made of."""
    yield widget
    parts = [getattr(widget, name, None) for name in ("layout", "style")]
    for part in (*getattr(widget, "children", ()), *parts):
        if isinstance(part, widgets.Widget):
            yield from family(part)


class Stack:
    """Some HTML above widgets that come and go."""

    def __init__(self) -> None:
        self._heading = widgets.HTML()
        self._box = widgets.VBox([self._heading])

    def hold(self, heading: Bundle, children: Sequence[Any]) -> None:
        self._heading.value = heading["text/html"]
        self._box.children = (self._heading, *children)

    def shown(self, fallback: Bundle) -> Bundle:
        return with_fallback(self._box, fallback)

    def close(self) -> None:
        self._box.children = (self._heading,)
        for part in list(family(self._box)):
            part.close()
