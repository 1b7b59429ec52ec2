"""Where servers are configured: `mcp.json` files, and the `mcp_servers` setting."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.mcp_servers import McpServer, parse_mcp_server
from seshat_jupyter.core.settings import Layer, Settings
from seshat_jupyter.store.config import MAX_BYTES, is_trusted
from seshat_jupyter.store.trust import MCP_FILES
from seshat_jupyter.system.decoding import decode

_STRING = r'("(?:[^"\\]|\\.)*")'


class Configured(NamedTuple):
    server: McpServer
    source: str


def server_files(project: Path) -> list[Path]:
    """List the files that exist, the user's first."""
    paths = (seshat_home() / "mcp.json", *(project / name for name in MCP_FILES))
    return [path for path in paths if path.is_file()]


def in_layers(layers: Iterable[Layer]) -> Iterator[Configured]:
    for layer in layers:
        yield from (Configured(s, layer.source) for s in layer.parsed.get("mcp_servers", ()))


def stored_servers(settings: Settings, project: Path) -> tuple[list[Configured], list[str]]:
    """Return the servers in files and the environment, weakest first, and what is wrong there."""
    problems: list[str] = []
    user_layer, *others = (layer for layer in settings.layers if layer.loaded)
    files = server_files(project)
    own = [path for path in files if path == seshat_home() / "mcp.json"]
    shared = files[len(own) :]
    if shared and not is_trusted(project):
        problems += [
            f"The MCP servers in {path} wait until you trust it as it now reads. "
            "Review it with %agent_config --trust, or seshat trust."
            for path in shared
        ]
        shared = []
    found = [entry for path in own for entry in _in_file(path, problems)]
    found += in_layers([user_layer])
    found += [entry for path in shared for entry in _in_file(path, problems)]
    return [*found, *in_layers(others)], problems


def _in_file(path: Path, problems: list[str]) -> Iterator[Configured]:
    """A broken entry costs only its own server."""
    try:
        tables = _read_tables(path)
    except (OSError, ValueError, RecursionError) as error:
        problems.append(f"The MCP servers in {path} are ignored: {error}")
        return
    for name, table in tables.items():
        try:
            named = {**(table if isinstance(table, dict) else {}), "name": name}
            yield Configured(parse_mcp_server(named, lenient=True), str(path))
        except ConfigError as error:
            problems.append(f"{path}: {error}")


def _read_tables(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError("it is over 1 MB.")
    if (text := decode(path.read_bytes())) is None:
        raise ConfigError("it is not a text file.")
    # Editors allow comments and trailing commas here. Line breaks stay, for error messages.
    for extra in (r"//[^\n]*|/\*.*?(?:\*/|\Z)", r",(?=\s*[}\]])"):
        text = re.sub(
            f"{_STRING}|{extra}", lambda m: m[1] or "\n" * m[0].count("\n"), text, flags=re.DOTALL
        )
    document = json.loads(text if text.strip() else "{}")
    if isinstance(document, dict):
        document = document.get("mcpServers", document.get("servers", document))
    if not isinstance(document, dict):
        raise ConfigError('it must hold {"mcpServers": {"name": {...}}}.')
    return document
