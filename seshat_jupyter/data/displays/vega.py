"""A Vega-Lite specification, as Altair writes it, in words."""

import statistics
from collections.abc import Callable, Iterator
from typing import Any

from seshat_jupyter.core.text import listed
from seshat_jupyter.data.displays import Redact
from seshat_jupyter.data.displays.series import MOST_SERIES, bounded, is_number, quoted, values_text

Json = dict[str, Any]

_AGGREGATES: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "mean": statistics.fmean,
    "average": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_SPLITTING = ("color", "fill", "stroke", "shape", "strokeDash", "detail", "row", "column", "facet")


def vega_text(spec: Json, redact: Redact) -> str:
    views = list(_views(spec, {}))
    kinds = listed(dict.fromkeys(map(_mark, views))) or "Vega"
    title = quoted(spec.get("title") or (views and views[0].get("title")), redact)
    lines = [f"[Vega-Lite chart: {kinds}] {title}".rstrip()]
    for view in views[:MOST_SERIES]:
        lines += _view(view, spec.get("datasets", {}), redact)
    return "\n".join(lines + [f"… {len(views) - MOST_SERIES:,} more"] * (len(views) > MOST_SERIES))


def _views(spec: Json, outer: Json) -> Iterator[Json]:
    """Each mark, with what it takes over from the charts around it."""
    facet = spec.get("facet", {})
    own = spec.get("encoding", {}) | ({"facet": facet} if "field" in facet else facet)
    view = outer | {key: spec[key] for key in ("data", "mark", "title") if key in spec}
    view["encoding"] = outer.get("encoding", {}) | own
    view["transform"] = outer.get("transform", []) + spec.get("transform", [])
    if "mark" in spec:
        yield view
    elif isinstance(repeat := spec.get("repeat"), list | dict):
        for fields in _repeats(repeat if isinstance(repeat, dict) else {"repeat": repeat}):
            yield from _views(_filled(spec["spec"], fields), view)
    else:
        groups = (spec.get(key, []) for key in ("layer", "hconcat", "vconcat", "concat"))
        for inner in (*(each for group in groups for each in group), spec.get("spec")):
            yield from _views(inner, view) if inner else ()


def _repeats(repeat: dict[str, list[str]]) -> list[dict[str, str]]:
    made: list[dict[str, str]] = [{}]
    for key, names in repeat.items():
        made = [fields | {key: name} for fields in made for name in names][: 10 * MOST_SERIES]
    return made


def _filled(part: Any, fields: dict[str, str]) -> Any:
    if isinstance(part, list):
        return [_filled(item, fields) for item in part]
    if not isinstance(part, dict):
        return part
    if part.keys() == {"repeat"}:
        return fields[part["repeat"]]
    return {key: item if key == "data" else _filled(item, fields) for key, item in part.items()}


def _mark(view: Json) -> str:
    mark = view["mark"]
    return str(mark.get("type") if isinstance(mark, dict) else mark)


def _view(view: Json, datasets: Json, redact: Redact) -> list[str]:
    channels = {
        name: channel
        for name, channel in view["encoding"].items()
        if isinstance(channel, dict) and channel.keys() & {"field", "aggregate"}
        if name != "tooltip"
    }
    described = ", ".join(f"{name} {_channel(c, redact)}" for name, c in channels.items())
    lines = [f"{_mark(view)} {quoted(view.get('title'), redact)}".rstrip() + f": {described}"]
    data = view.get("data") or {}
    rows = data.get("values") or datasets.get(data.get("name", ""))
    if not isinstance(rows, list):
        return [*lines, "Its data is not in the chart."]
    rows = [row if isinstance(row, dict) else {"data": row} for row in rows]
    if view["transform"] or not all(map(_is_plain, channels.values())):
        lines.append("These are the values before it filters, bins or summarises them:")
    elif any("aggregate" in channel for channel in channels.values()):
        rows = _aggregated(rows, channels)
        channels = {name: c | {"key": name} for name, c in channels.items()}
    known = {key for row in rows[:100] for key in row}
    return lines + _series(rows, {n: c for n, c in channels.items() if _key(c) in known}, redact)


def _key(channel: Json) -> str:
    return str(channel.get("key") or channel.get("field", "")).replace("\\", "")


def _is_plain(channel: Json) -> bool:
    """Whether what is drawn can be worked out here."""
    is_known = channel.get("aggregate", "count") in ("count", *_AGGREGATES)
    is_regrouped = channel.get("bin") or channel.get("timeUnit")
    return is_known and not is_regrouped and channel.get("stack") != "normalize"


def _channel(channel: Json, redact: Redact) -> str:
    text = quoted(channel.get("field"), redact)
    for step in (channel.get("timeUnit"), channel.get("bin") and "bin", channel.get("aggregate")):
        text = f"{step}({text})" if step else text
    guide = channel.get("axis") or channel.get("legend") or {}
    if title := quoted(channel.get("title") or guide.get("title"), redact):
        text += f" titled {title}"
    return text + " (log)" * ((channel.get("scale") or {}).get("type") == "log")


def _aggregated(rows: list[Json], channels: dict[str, Json]) -> list[Json]:
    def value(channel: Json, group: list[Json]) -> Any:
        if (how := channel.get("aggregate")) is None:
            return group[0].get(_key(channel))
        if how == "count":
            return len(group)
        numbers = [cell for row in group if is_number(cell := row.get(_key(channel)))]
        return _AGGREGATES[how](numbers) if numbers else None

    keys = [_key(channel) for channel in channels.values() if "aggregate" not in channel]
    groups = _grouped(rows, keys).values()
    return [{name: value(c, group) for name, c in channels.items()} for group in groups]


def _grouped(rows: list[Json], keys: list[str]) -> dict[tuple[str, ...], list[Json]]:
    groups: dict[tuple[str, ...], list[Json]] = {}
    for row in rows:
        groups.setdefault(tuple(str(row.get(key)) for key in keys), []).append(row)
    return groups


def _series(rows: list[Json], channels: dict[str, Json], redact: Redact) -> list[str]:
    splitting = {
        name: _key(channel)
        for name, channel in channels.items()
        if name in _SPLITTING and channel.get("type") in ("nominal", "ordinal", None)
    }

    def line(group: list[Json]) -> str:
        parts = []
        for name, channel in channels.items():
            values = [row.get(_key(channel)) for row in (group[:1] if name in splitting else group)]
            parts.append(f"{name} {values_text(str(channel.get('field', '')), values, redact)}")
        return f"- {'; '.join(parts)}"

    groups = list(_grouped(rows, list(splitting.values())).values()) if channels else []
    return bounded([line(group) for group in groups[:MOST_SERIES]], len(groups))
