"""The magic that shows, adds, removes and reloads MCP servers."""

import os
import re
import shlex
from typing import Any

from seshat_jupyter.analysis.flags import leading_flags, without_comment
from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.mcp_servers import McpServer, parse_mcp_server
from seshat_jupyter.core.text import count, listed, unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.store.config import save_user_settings, user_config_path
from seshat_jupyter.tools.mcp.servers import ServerStatus, SessionServers
from seshat_jupyter.views.html import Bundle, note
from seshat_jupyter.views.mcp import servers_report, sign_in_link

_MAGIC = "%agent_mcp"
_ADD = f"Write {_MAGIC} add NAME COMMAND [ARGUMENT ...], or {_MAGIC} add NAME URL."
_ACTIONS = ("list", "add", "save", "remove", "reload", "login", "logout")
_LAST_FLAG = re.compile(r"\s--(save|trusted)\s*$")
_SIGNED_IN = Question(
    "Open the link and sign in. If you end at a page that does not load, paste its address here.",
    ("Done", "Cancel"),
    free_text=True,
)


class _Added(dict[str, dict[str, Any]]):
    """By name, what was typed for each server that is not saved."""


def mcp(host: KernelHost, line: str) -> None:
    link, frontend, line = _link(host), host.frontend, without_comment(line)

    def report() -> Bundle:
        return servers_report(link.statuses(), link.servers.problems)

    if line.strip() not in ("", "list"):
        frontend.show(note(_change(host, line)))
        if line.split()[0] == "reload":
            frontend.show(report())
        return
    link.catch_up()
    if line.strip() or not frontend.interactive:
        frontend.show(report())
        return
    from seshat_jupyter.kernel.live_panels import LivePanels
    from seshat_jupyter.views.mcp_form import ServersForm

    form = ServersForm(host.session, link, lambda line, save: _change(host, line, save))
    LivePanels.of(host).show(form)


def _link(host: KernelHost) -> SessionServers:
    link = SessionServers.of(host.state)
    assert link
    return link


def _change(host: KernelHost, line: str, save: bool = False) -> str:
    link = _link(host)
    flags: dict[str, str] = {"save": ""} if save else {}
    words: list[str] = []
    while last := _LAST_FLAG.search(line):
        flags[last[1]], line = "", line[: last.start()]
    # Other flags are ours only up to the command: after it they are the server's.
    for _ in ("action", "name", "command"):
        found, line = leading_flags("agent_mcp", line)
        flags |= found
        first = re.match(r"""(?:"[^"]*"|'[^']*'|\S)*""", line)
        assert first
        words, line = words + _split(first[0]), line[first.end() :]
    action, *words = [*words, *_split(line)] or [""]
    if action == "add":
        return _add(link, words, flags)
    if action not in _ACTIONS:
        raise ConfigError(unknown_name("action", action, _ACTIONS))
    if action in ("login", "logout"):
        if flags or len(words) != 1:
            raise ConfigError(f"Write {_MAGIC} {action} NAME.")
        return _login(host, words[0]) if action == "login" else _logout(link, words[0])
    if action == "reload" and not flags and len(words) <= 1:
        link.reload(*words)
        return "Reloaded."
    if action not in ("save", "remove") or len(words) != 1 or "trusted" in flags:
        raise ConfigError(f"Write {_MAGIC} list, reload [NAME], save NAME or remove [--save] NAME.")
    return _save(link, words[0]) if action == "save" else _remove(link, words[0], "save" in flags)


def _login(host: KernelHost, name: str) -> str:
    def visit(url: str) -> str | None:
        host.frontend.show(sign_in_link(name, url))
        answer = host.person.ask(_SIGNED_IN)
        if answer in (None, "Cancel"):
            raise ConfigError(f"You are not signed in to {name}.")
        return answer if answer and answer != "Done" else None

    link = _link(host)
    if not link.servers.sign_in(link.session.settings, name, visit, link.own):
        return f"You are signed in to {name} already."
    status = next(status for status in link.statuses() if status.name == name)
    return f"You are signed in. {_state(status)}"


def _logout(link: SessionServers, name: str) -> str:
    revoked = link.servers.sign_out(link.session.settings, name, link.own)
    return f"You are signed out of {name}." + " It has revoked the tokens." * revoked


def _state(status: ServerStatus) -> str:
    if status.state != "connected":
        return f"{status.name} is not connected. {status.problem}"
    said = f"{status.name} is connected, with {count(len(status.tools), 'tool')}"
    said += f": {listed(status.tools)}." if status.tools else "."
    return said + " It is trusted." * status.trusted


def _in_own_file(link: SessionServers, name: str) -> list[McpServer]:
    saved = link.session.settings.layers[0].parsed.get("mcp_servers", ())
    return [server for server in saved if server.label == McpServer(name).label]


def _remove(link: SessionServers, name: str, save: bool) -> str:
    said, saved = f"{name} is removed.", _in_own_file(link, name)
    if save:
        require_person("save settings")
    # It may have been removed for this kernel already.
    gone = save and saved and all(status.name != name for status in link.statuses())
    files = [str(user_config_path())] * bool(saved)
    files += [] if gone else [link.remove(name).source]
    if save and saved:
        path = str(save_user_settings({}, without={"mcp_servers": saved}))
        link.session.reload_settings()
        said, files = f"{name} is removed, also from {path}.", [f for f in files if f != path]
    if left := sorted(set(files) - {_MAGIC}):
        said += f" It is still in {listed(left)}, for the next kernel."
    return said


def _save(link: SessionServers, name: str) -> str:
    require_person("save settings")
    sources = {status.name: status.source for status in link.statuses()}
    if name not in sources:
        raise ConfigError(unknown_name("MCP server", name, sources))
    if sources[name] != _MAGIC:
        return f"{name} comes from {sources[name]} already."
    table = link.session.resources.get(_Added)[name]
    earlier = link.session.settings.layers[0].values.get("mcp_servers")
    value = [{"name": name, **table}] if isinstance(earlier, list) else {name: table}
    path = save_user_settings({"mcp_servers": value}, {"mcp_servers": _in_own_file(link, name)})
    del link.servers.given[McpServer(name).label]  # From now on the file has it.
    link.session.reload_settings()
    link.catch_up(McpServer(name).prefix)
    return f"Saved in {path}."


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
    link.session.resources.get(_Added)[name] = table
    said, gap = _state(status), " " if status.state == "connected" else "\n"
    return f"{said}{gap}{_save(link, name)}" if "save" in flags else said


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
