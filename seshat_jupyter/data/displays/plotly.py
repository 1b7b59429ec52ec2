"""A Plotly figure's JSON, in words."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from seshat_jupyter.core.text import count, listed
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.series import (
    MOST_SERIES,
    bounded,
    quoted,
    title_text,
    values_text,
)

_PACKED = {"f8": "d", "f4": "f", "i4": "i", "u4": "I", "i2": "h", "u2": "H", "i1": "b", "u1": "B"}
# These arrays style a trace, or show only under the pointer.
_NOT_DRAWN = re.compile(r"custom.*|hover.*|ids|domain|geojson|meta|.*colors|colorscale|.*font")
_WORKED_OUT = re.compile("histogram.*|box|violin")


def plotly_text(figure: dict[str, Any], redact: Redact) -> str:
    layout, traces = figure.get("layout") or {}, figure.get("data") or []
    kinds = listed(dict.fromkeys(map(_kind, traces))) or "empty"
    lines = [f"[Plotly chart: {kinds}] {quoted(layout.get('title'), redact)}".rstrip()]
    axes = {
        name: axis
        for name, axis in (layout.get("scene", {}) | layout).items()
        if re.fullmatch(r"[xyz]axis\d*|legend", name)
    }
    described = (f"{n} {text}" for n, axis in axes.items() if (text := _axis(axis, redact)))
    notes = (quoted(note.get("text"), redact) for note in layout.get("annotations", ()))
    for heading, parts in (("Axes", list(described)), ("Labels", list(filter(None, notes)))):
        lines += [f"{heading}: {listed(parts, 20)}"] * bool(parts)
    shown = [_trace(trace, axes, redact) for trace in traces[:MOST_SERIES]]
    lines += bounded(shown, len(traces))
    if frames := figure.get("frames"):
        lines.append(f"That is the first of {count(len(frames), 'frame')} of an animation.")
    return "\n".join(lines)


def _kind(trace: dict[str, Any]) -> str:
    kind = str(trace.get("type", "scatter"))
    return f"{kind} ({trace['mode']})" if "mode" in trace else kind


def _axis(axis: dict[str, Any], redact: Redact) -> str:
    facts = [quoted(axis.get("title"), redact), "(log)" * (axis.get("type") == "log")]
    if "range" in axis and axis.get("type") != "log":
        facts.append(f"limited to {values_text('', axis['range'], redact)}")
    return " ".join(filter(None, facts))


def _trace(trace: dict[str, Any], axes: dict[str, Any], redact: Redact) -> str:
    parts = []
    for path, values in _arrays(trace, "", redact):
        # A trace names its axis as x2, and the layout as xaxis2.
        own = str(trace.get(f"{path}axis", path))
        title = title_text(axes.get(f"{own[:1]}axis{own[1:]}", {}).get("title"))
        parts.append(f"{own} {values_text(title or path, values, redact)}")
    if _WORKED_OUT.fullmatch(trace.get("type", "")):
        parts.append("these are the values before they are binned or summarised")
    name = f"{_kind(trace)} {quoted(trace.get('name'), redact)}".rstrip()
    return f"- {name}: {'; '.join(parts)}"


def _arrays(owner: dict[str, Any], path: str, redact: Redact) -> Iterator[tuple[str, list[Any]]]:
    for key, value in owner.items():
        if _NOT_DRAWN.fullmatch(key):
            continue
        if key == "dimensions":
            for each in value:
                yield redact(str(each.get("label", key))), _flat(each.get("values", []))
        elif isinstance(value, dict) and "bdata" not in value:
            yield from _arrays(value, f"{path}{key}.", redact)
        elif isinstance(value, dict | list) or key == "value":
            yield path + key, _flat(value)


def _flat(value: Any) -> list[Any]:
    if isinstance(value, dict) and "bdata" in value:
        form: Any = _PACKED[value["dtype"][:2]]
        return list(memoryview(base64.b64decode(value["bdata"])).cast(form))
    if not isinstance(value, list):
        return [value]
    if not any(isinstance(item, list | dict) for item in value):
        return value
    return [cell for item in value for cell in _flat(item)]
