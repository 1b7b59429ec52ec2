"""The magic that shows, adds, removes and reloads MCP servers."""

import os
import re
import shlex
from typing import Any

from seshat_jupyter.analysis.flags import leading_flags
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.mcp_servers import parse_mcp_server
from seshat_jupyter.core.text import count, listed, unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.store.config import save_user_settings
from seshat_jupyter.tools.mcp.servers import SessionServers
from seshat_jupyter.views.html import Bundle, note
from seshat_jupyter.views.mcp import servers_form, servers_report
from seshat_jupyter.views.screen import EMPTY, new_key

_MAGIC = "%agent_mcp"
_ADD = f"Write {_MAGIC} add NAME COMMAND [ARGUMENT ...], or {_MAGIC} add NAME URL."


def mcp(host: KernelHost, line: str) -> None:
    link, frontend = _link(host), host.frontend

    def report() -> Bundle:
        return servers_report(link.statuses(), link.servers.problems)

    if line.strip() not in ("", "list"):
        frontend.show(note(_change(link, line)))
        if line.split()[0] == "reload":
            frontend.show(report())
        return
    link.catch_up()
    if line.strip() or not frontend.interactive:
        frontend.show(report())
        return

    def change(line: str) -> str:
        try:
            return _change(_link(host), line)
        finally:
            frontend.draw(key, report(), True)

    frontend.draw(key := new_key(), report(), False)
    frontend.show_widget(servers_form(change, lambda: [s.name for s in link.statuses()]), EMPTY)


def _link(host: KernelHost) -> SessionServers:
    link = SessionServers.of(host.state)
    assert link
    return link


def _change(link: SessionServers, line: str) -> str:
    flags: dict[str, str] = {}
    words: list[str] = []
    # Flags are ours only up to the command: after it they are the server's.
    for _ in ("action", "name", "command"):
        found, line = leading_flags("agent_mcp", line)
        flags |= found
        first = re.match(r"""(?:"[^"]*"|'[^']*'|\S)*""", line)
        assert first
        words, line = words + _split(first[0]), line[first.end() :]
    action, *words = [*words, *_split(line)] or [""]
    if action == "add":
        return _add(link, words, flags)
    if action not in ("list", "reload", "remove"):
        raise ConfigError(unknown_name("action", action, ("list", "add", "remove", "reload")))
    if flags or action == "list" or len(words) > 1 or (action == "remove" and not words):
        raise ConfigError(f"Write {_MAGIC} list, {_MAGIC} reload [NAME] or {_MAGIC} remove NAME.")
    if action == "reload":
        link.reload(*words)
        return "Reloaded."
    removed = link.remove(words[0])
    kept = f" It is still in {removed.source}, for the next kernel." * (removed.source != _MAGIC)
    return f"{removed.name} is removed.{kept}"


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
    except ValueError:
        raise ConfigError("A quotation mark is not closed.") from None


def _add(link: SessionServers, words: list[str], flags: dict[str, str]) -> str:
    if len(words) < 2:
        raise ConfigError(_ADD)
    name, *rest = words
    table = _table(rest) | ({"trusted": True} if "trusted" in flags else {})
    server = parse_mcp_server({"name": name, **table})
    status = link.add(server, _MAGIC)
    said = f"{name} is connected, with {count(len(status.tools), 'tool')}"
    said += f": {listed(status.tools)}." if status.tools else "."
    if "save" not in flags:
        return said
    earlier = link.session.settings.layers[0].values.get("mcp_servers")
    value = [{"name": name, **table}] if isinstance(earlier, list) else {name: table}
    path = save_user_settings({"mcp_servers": value})
    del link.servers.given[server.label]  # From now on the file has it.
    link.session.reload_settings()
    link.catch_up(server.prefix)
    return f"{said} Saved in {path}."


def _table(words: list[str]) -> dict[str, Any]:
    """Read `URL ["Header: value" ...]` or `[VARIABLE=value ...] COMMAND [ARGUMENT ...]`."""
    if "://" in words[0].partition("=")[0]:
        pairs = [word.partition(":") for word in words[1:]]
        if not all(colon and value.strip() for _, colon, value in pairs):
            raise ConfigError('Only headers follow a URL, as in "Authorization: Bearer ${TOKEN}".')
        headers = {name.strip(): value.strip() for name, _, value in pairs}
        return {"url": words[0]} | ({"headers": headers} if headers else {})
    start = next((n for n, word in enumerate(words) if not re.match(r"\w+=", word)), None)
    if start is None:
        raise ConfigError(_ADD)
    env = dict(word.split("=", 1) for word in words[:start])
    return {"command": words[start], "args": words[start + 1 :]} | ({"env": env} if env else {})
