"""What `lsp` answers through a configured language server."""

import asyncio
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.core.text import clip, shorten, unknown_name
from seshat_jupyter.policy.places import Place
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.store.workspace.files import read_file
from seshat_jupyter.system.decoding import decode
from seshat_jupyter.tools.code.project import MOST_BYTES, SUFFIXES
from seshat_jupyter.tools.code.protocol import Server
from seshat_jupyter.tools.code.report import Report
from seshat_jupyter.tools.files.walk import Guard, shown, walk
from seshat_jupyter.tools.shell.sandbox import sandboxed

Json = dict[str, Any]
Command = tuple[str, ...]

# Each operation's request, and the capability that says a server has it.
_REQUESTS = {
    "definition": ("textDocument/definition", "definitionProvider"),
    "references": ("textDocument/references", "referencesProvider"),
    "hover": ("textDocument/hover", "hoverProvider"),
    "symbols": ("textDocument/documentSymbol", "documentSymbolProvider"),
    "implementations": ("textDocument/implementation", "implementationProvider"),
    "incoming_calls": ("callHierarchy/incomingCalls", "callHierarchyProvider"),
    "outgoing_calls": ("callHierarchy/outgoingCalls", "callHierarchyProvider"),
    "workspace_symbol": ("workspace/symbol", "workspaceSymbolProvider"),
}
_KINDS = dict(enumerate(("module", "namespace", "package", "class", "method", "property"), 2))
_KINDS |= {8: "field", 10: "enum", 11: "interface", 12: "function", 13: "variable", 23: "struct"}


def command_for(context: ToolContext, path: Path, server: str | None) -> Command | None:
    """Return the configured command, or None for jedi. `server` only chooses among those."""
    configured = dict(context.settings.language_servers)
    suffix = path.suffix.lower()
    if server == "jedi" or suffix == ".ipynb":
        return None
    if server:
        named = {Path(command[0]).name: command for command in configured.values() if command}
        if command := named.get(server) or configured.get(f".{server.lstrip('.')}"):
            return command
        raise FileError(unknown_name("server", server, ["jedi", *named]))
    if configured.get(suffix) or suffix in SUFFIXES or path.is_dir():
        return configured.get(suffix) or None
    raise FileError(
        f"No language server is set for {path.name}. The user can add one to the setting "
        f'language_servers, as in {{"{suffix or ".go"}" = "COMMAND"}}.'
    )


class _Servers:
    """A session's servers, started at first use and kept, since indexing is slow."""

    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self._running: dict[tuple[Command, Path], tuple[Server, dict[Path, int]]] = {}

    async def get(self, context: ToolContext, command: Command) -> Server:
        settings, root = context.settings, context.workspace
        argv = tuple(sandboxed(command, settings, root))
        suffixes = {suffix for suffix, each in settings.language_servers if each == command}
        stamps = await asyncio.to_thread(_stamps, context, suffixes)
        server, seen = self._running.pop((argv, root), (None, stamps))
        if server and not server.is_running:
            await server.stop()
        if server is None or not server.is_running:
            await (server := Server(Path(command[0]).name)).start(argv, root)
        elif stamps != seen:
            kinds = {p: 1 if p not in seen else 2 for p in stamps if stamps[p] != seen.get(p)}
            server.files_changed(kinds | dict.fromkeys(seen.keys() - stamps.keys(), 3))
        self._running[argv, root] = server, stamps
        return server

    async def aclose(self) -> None:
        await asyncio.gather(*(server.stop() for server, _ in self._running.values()))


def _stamps(context: ToolContext, suffixes: set[str]) -> dict[Path, int]:
    stamps = {}
    for path in walk(context, context.workspace):
        if path.suffix.lower() in suffixes:
            with contextlib.suppress(OSError):
                stamps[path] = path.stat().st_mtime_ns
    return stamps


def _lines(path: Path) -> list[str]:
    return re.split(r"\r\n|\r|\n", decode(read_file(path, MOST_BYTES)) or "")


def _position(lines: list[str], line: int | None, column: int | None, query: str) -> Json:
    if line is not None and not 1 <= line <= len(lines):
        raise FileError(f"The file has no line {line}. Its lines are 1 to {len(lines)}.")
    if not (line and column):
        if not query:
            raise FileError("Give line and column, or the name as query.")
        word = re.compile(rf"(?<!\w){re.escape(query.rpartition('.')[2])}(?!\w)")
        numbers = [line] if line else range(1, len(lines) + 1)
        hits = ((n, hit.start() + 1) for n in numbers if (hit := word.search(lines[n - 1])))
        line, column = next(hits, (0, 0))
        if not line:
            raise FileError(f"{shorten(query, 80)!r} is not there.")
    units = len(lines[line - 1][: max(column - 1, 0)].encode("utf-16-le")) // 2
    return {"line": line - 1, "character": units}


async def ask(
    context: ToolContext,
    command: Command,
    operation: str,
    path: Path,
    position: tuple[int | None, int | None],
    query: str,
) -> Report:
    method, capability = _REQUESTS[operation]
    params: Json = {"query": query}
    lines = (
        []
        if operation == "workspace_symbol" and path.is_dir()
        else await asyncio.to_thread(_lines, path)
    )
    if operation != "workspace_symbol":
        params = {"textDocument": {"uri": path.as_uri()}}
        params |= {} if operation == "symbols" else {"position": _position(lines, *position, query)}
        params |= {"context": {"includeDeclaration": True}} if operation == "references" else {}
    servers = context.resource(_Servers)
    async with servers.lock:
        server = await servers.get(context, command)
        if server.capabilities.get(capability) in (None, False):
            other = ' Pass server="jedi".' if path.suffix in SUFFIXES else ""
            raise FileError(f"{server.name} does not offer {operation}.{other}")
        with contextlib.ExitStack() as stack:
            if lines:
                server.open(path, "\n".join(lines))
                stack.callback(server.close, path)
            if operation.endswith("_calls"):
                items = await server.request("textDocument/prepareCallHierarchy", **params)
                found = await server.request(method, item=items[0]) if items else None
            else:
                found = await server.request(method, **params)
    if operation == "hover" and found and (text := _hover_text(found["contents"]).strip()):
        return Report().add("", clip(text, 6_000)).add(f"From {server.name}.")
    items = [] if operation == "hover" else [found] if isinstance(found, dict) else found or []
    rows = await asyncio.to_thread(lambda: list(_Rows(context, path).of(items)))
    report = Report().section(f"{operation}, from {server.name}", rows, 100)
    return report if rows else report.add(f"{server.name} found nothing. It may still be indexing.")


def _hover_text(contents: Any) -> str:
    if isinstance(contents, list):
        return "\n".join(map(_hover_text, contents))
    return str(contents["value"] if isinstance(contents, dict) else contents)


class _Rows:
    """Quotes a line only from a file that this call could have read itself."""

    def __init__(self, context: ToolContext, asked: Path) -> None:
        self._root, self._asked, self._guard = context.workspace, asked, Guard(context)
        self._lines: dict[Path, list[str]] = {}

    def of(self, items: list[Json], outer: str = "") -> Iterator[tuple[str, str]]:
        for entry in items:
            item: Any = entry.get("from") or entry.get("to") or entry
            where = item.get("location", item)
            uri = where.get("uri") or where.get("targetUri")
            path = Path(url2pathname(urlsplit(uri).path)) if uri else self._asked
            if self._guard.rule(path):
                continue
            span = where.get("targetSelectionRange") or where.get("selectionRange")
            span = entry["fromRanges"][0] if "from" in entry and entry["fromRanges"] else span
            start = (span or where.get("range") or {}).get("start", {"line": 0, "character": 0})
            text = "".join(self._read(path)[start["line"] : start["line"] + 1])
            before = text.encode("utf-16-le")[: 2 * start["character"]].decode(
                "utf-16-le", "ignore"
            )
            column = len(before) if text else start["character"]
            place = f"{shown(path, self._root)}:{start['line'] + 1}:{column + 1}"
            if "name" not in item:
                yield place, shorten(text, 140)
                continue
            # In a data format such as JSON, the names of symbols are values.
            kind = _KINDS.get(item["kind"], "symbol")
            yield f"{place} {kind}", f"{outer}{item['name']}"
            yield from self.of(item.get("children") or [], f"{outer}{item['name']}.")

    def _read(self, path: Path) -> list[str]:
        if path not in self._lines:
            self._lines[path] = []
            if path == self._asked or not Place.of(str(path), self._root, False).sensitivity(
                self._root
            ):
                with contextlib.suppress(FileError):
                    self._lines[path] = _lines(path)
        return self._lines[path]
