"""Tables that magics and the command line print."""

import html
import json
import re
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.settings import MODES, SETTINGS, Mode, Settings
from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.runtime.doctor import Check
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.models import without_credentials
from seshat_jupyter.runtime.toolset.cautions import untrusted
from seshat_jupyter.store.log import Listing
from seshat_jupyter.views.html import (
    AMBER,
    GREY,
    Bundle,
    block,
    bundle,
    coloured,
    escape,
    note,
    stacked,
    table,
)
from seshat_jupyter.views.turn_status import cost

_LISTED_TURNS = 50
_BASE64 = re.compile(r"(?:iVBOR|/9j/|R0lGO|UklGR)[A-Za-z0-9+/=]{100,}")


def usage_report(session: Session) -> Bundle:
    def figures(usage: Usage) -> list[str]:
        tokens = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens)
        return [*(f"{number:,}" for number in tokens), cost(usage)]

    turns = [
        entry.data
        for entry in state_of(session).conversation.entries.values()
        if entry.kind == "end"
    ]
    calls = _calls_report(session)
    if not turns and not session.usage.total_tokens:
        return calls or note("Nothing has been asked yet.")
    rows = [
        [str(number), turn["model"], *figures(Usage(**turn["spent"])), turn["stop_reason"]]
        for number, turn in list(enumerate(turns, 1))[-_LISTED_TURNS:]
    ]
    suggested: dict[str, list[Usage]] = {}
    for entry in state_of(session).conversation.entries.values():
        if model := entry.data.get("suggested_by"):
            suggested.setdefault(model, []).append(Usage(**entry.data["usage"]))
    rows += [
        ["Inline completion", model, *figures(sum(each, Usage())), count(len(each), "request")]
        for model, each in suggested.items()
    ]
    rows.append(["Total", count(len(turns), "turn"), *figures(session.usage), ""])
    spent = table(["Turn", "Model", "Input", "Of it cached", "Output", "Cost", "Ended"], rows)
    return stacked(spent, calls) if calls else spent


def _calls_report(session: Session) -> Bundle | None:
    rows, turn = [], 1
    for entry in state_of(session).conversation.entries.values():
        turn += entry.kind == "end"
        if "tool" in (facts := entry.data):
            number = "" if entry.kind == "call" else str(turn)
            rows.append([number, shorten(facts["tool"], 64), facts["status"], facts["by"]])
    title = f"The last {_LISTED_TURNS} of {len(rows):,} calls" * (len(rows) > _LISTED_TURNS)
    header = ["Turn", "Call", "Outcome", "Decided by"]
    return table(header, rows[-_LISTED_TURNS:], title) if rows else None


def shown_item(item: object) -> str:
    """An entry of a table goes by its key."""
    return str(getattr(item, "name", item[0] if isinstance(item, tuple) else item))


def shown_setting(settings: Settings, name: str) -> str:
    value = getattr(settings, name)
    if value is None or value == ():
        return "not set"
    if SETTINGS[name]["secret"]:
        return "set"
    if isinstance(value, tuple):
        return ", ".join(map(shown_item, value))
    if name in ("undo_memory", "undo_disk"):
        return f"{value / 1e6:,g} MB"
    if name == "base_url":
        return without_credentials(value)
    return f"{value:g}" if isinstance(value, float) else str(value)


def settings_report(settings: Settings) -> Bundle:
    rows = [
        [name, shown_setting(settings, name), settings.sources.get(name, ""), setting["help"]]
        for name, setting in SETTINGS.items()
    ]
    listed = table(["Setting", "Value", "From, if not the default", "Meaning"], rows)
    return stacked(listed, *(note(text, AMBER) for text in untrusted(settings)))


def mode_note(mode: Mode) -> Bundle:
    return note(f"Permission mode {mode}. {MODES[mode]}")


def grants_report(session: Session) -> Bundle:
    rows = [[str(grant.id), str(grant)] for grant in session.grants()]
    return table(["Grant", "Allows"], rows, "Withdraw one with %agent_mode --revoke ID, or all.")


def sessions_report(listings: Sequence[Listing], current: str) -> Bundle:
    if not listings:
        return note("No conversation has been saved here. --all lists other folders too.")
    rows = [
        [
            listing.id + " (this one)" * (listing.id == current),
            time.strftime("%Y-%m-%d %H:%M", time.localtime(listing.modified)),
            Path(listing.notebook or "").name,
            shorten(listing.title, 70),
        ]
        for listing in listings
    ]
    return table(["Id", "Last used", "Notebook", "First prompt"], rows)


def request_report(body: bytes | None) -> Bundle:
    """Show a request's body, a message at a time. Only encoded images are abbreviated."""
    if body is None:
        return note("Nothing has been sent in this conversation since the kernel started.")
    parts: list[tuple[str, str]] = []
    for name, value in json.loads(body).items():
        if name in ("messages", "input"):
            parts += [(str(m.get("role") or m.get("type")), _readable(m)) for m in value]
        else:
            parts.append((name, _readable(value)))
    title = (
        f"The last request, {len(body):,} bytes. Its headers, which hold the key, are not shown."
    )
    markup = "".join(
        f'<details><summary style="cursor:pointer"><b>{escape(name)}</b> '
        f"{coloured(shorten(text, 90), GREY)}</summary>{block(html.escape(text))}</details>"
        for name, text in parts
    )
    plain = "\n".join(f"--- {name}\n{text}" for name, text in parts)
    return bundle(note(title)["text/html"] + markup, f"{title}\n{plain}")


def _readable(value: object) -> str:
    """Lay JSON out with its line breaks as line breaks."""
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_nested(item)}" for key, item in value.items())
    if isinstance(value, list):
        return "\n".join(f"- {_nested(item).lstrip()}" for item in value)
    if isinstance(value, str):
        return _BASE64.sub(lambda match: f"[{len(match[0]):,} characters of base64]", value)
    return json.dumps(value)


def _nested(value: object) -> str:
    text = _readable(value)
    nested = "\n" in text or isinstance(value, dict | list)
    return "\n" + textwrap.indent(text, "  ") if nested else text


def doctor_report(checks: Sequence[Check]) -> Bundle:
    problems = sum(check.status == "problem" for check in checks)
    title = f"Found {count(problems, 'problem')}." if problems else "Found no problems."
    return table(
        ["Check", "Status", "Detail"], [[c.name, c.status, c.detail] for c in checks], title
    )
