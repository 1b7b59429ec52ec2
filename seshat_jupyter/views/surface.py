"""The tool surface as a table by family."""

from collections.abc import Sequence
from itertools import groupby

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.runtime.toolset.surface import Listed, ToolSurface
from seshat_jupyter.views.html import GREY, Bundle, bundle, coloured, escape, table

STATES = {"loaded": "loaded", "deferred": "by search"}
_OPEN_UP_TO = 20


def flags(tool: Tool) -> str:
    shown = {
        "read-only": tool.read_only,
        "read-only for some calls": tool.read_only_if is not None,
        "always loaded": tool.always_load,
        "parallel": tool.parallel,
        "cached": tool.cache,
        f"only {' and '.join(tool.surfaces)}": bool(tool.surfaces),
        f"alias {', '.join(tool.aliases)}": bool(tool.aliases),
    }
    return ", ".join(name for name, applies in shown.items() if applies)


def matching(surface: ToolSurface, query: str) -> list[Listed]:
    """Return the entries that hold every word of the query, by family and name."""

    def matches(entry: Listed) -> bool:
        text = " ".join([entry.tool.family, entry.tool.schema.description, *_row(entry)]).lower()
        return all(word in text for word in query.lower().split())

    return sorted(filter(matches, surface.entries), key=lambda e: (e.tool.family, e.tool.name))


def summary(surface: ToolSurface) -> str:
    unavailable = len(surface.entries) - len(surface.tools) - len(surface.deferred)
    return (
        f"Profile {surface.profile}: {count(len(surface.tools), 'tool')} in the first request "
        f"(about {surface.tokens:,} tokens), {len(surface.deferred):,} more by search, "
        f"{unavailable:,} unavailable."
    )


def surface_report(surface: ToolSurface, query: str = "") -> Bundle:
    entries, title = matching(surface, query), summary(surface)
    if query.strip():
        title += f" {len(entries):,} match “{query.strip()}”."
    parts = [
        _family(family, list(members), opened=len(entries) <= _OPEN_UP_TO)
        for family, members in groupby(entries, lambda entry: entry.tool.family)
    ]
    markup = f'<div style="margin-bottom:4px">{escape(title)}</div>'
    return bundle(
        markup + "".join(part["text/html"] for part in parts),
        "\n\n".join([title, *(part["text/plain"] for part in parts)]),
    )


def _family(name: str, entries: Sequence[Listed], opened: bool) -> Bundle:
    header = ["Tool", "State", "Level", "Flags", "Tokens", "About"]
    body = table(header, list(map(_row, entries)))
    loaded = sum(entry.state == "loaded" for entry in entries)
    facts = coloured(f"{count(len(entries), 'tool')}, {loaded} loaded", GREY)
    return bundle(
        f'<details{" open" * opened}><summary style="cursor:pointer;line-height:1.8">'
        f"<b>{escape(name)}</b> {facts}</summary>{body['text/html']}</details>",
        f"{name}\n{body['text/plain']}",
    )


def _row(entry: Listed) -> list[str]:
    tool = entry.tool
    about = entry.reason or shorten(tool.schema.description.partition("\n")[0], 90)
    state = STATES.get(entry.state, entry.state)
    return [tool.name, state, tool.level, flags(tool), str(entry.tokens), about]
