"""A client's MCP servers, and the link that keeps each session's tools in step with them."""

import asyncio
import contextlib
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.state.session_state import SessionState, TurnState
from seshat_jupyter.system.event_loop import refuse_to_block_the_loop, run_to_end
from seshat_jupyter.tools.mcp.sources import Configured, in_layers, server_files, stored_servers

if TYPE_CHECKING:
    from seshat_jupyter.tools.mcp.connection import Connection
    from seshat_jupyter.tools.mcp.sign_in import Visit

# Counted from a server's start, so a slow one is waited for once, not at every turn.
PATIENCE_SECONDS = 10.0


class ServerStatus(NamedTuple):
    """`state` is starting, connected, failed, stopped or disabled. `log` ends its stderr."""

    name: str
    state: str
    tools: tuple[str, ...] = ()
    problem: str = ""
    log: str = ""
    trusted: bool = False
    address: str = ""
    source: str = ""


def is_served(tool: Tool) -> bool:
    return tool.family == "mcp" and tool.parameters is not None


class Servers:
    """The connections of one client. Coroutines run on the private loop.

    Attributes:
        given: The servers that were named in code or by a magic, by label.
        hidden: Labels of servers in files that the person has removed for now.
        links: One for each session.
    """

    def __init__(self, project: Path, given: Iterable[McpServer]) -> None:
        self.project = project
        self.given: dict[str, Configured] = {}
        self.hidden: set[str] = set()
        self.links: list[SessionServers] = []
        self.problems: list[str] = []
        self.connections: dict[McpServer, Connection] = {}
        self._shared: list[Configured] = []
        self._closing: set[asyncio.Task[None]] = set()
        self._lock = asyncio.Lock()
        self._closed = False
        self.give(given)

    def give(self, servers: Iterable[McpServer]) -> None:
        self.given = {server.label: Configured(server, "Client()") for server in servers}
        self.hidden -= self.given.keys()

    def attach(self, session: SessionState) -> None:
        link = SessionServers(self, session)
        self.links = [*(other for other in self.links if not other.session.closed), link]
        session.preparers.append(link)
        session.tools.catch_up = link.catch_up

    def in_use(self, settings: Settings) -> bool:
        configured = self.given or settings.mcp_servers or server_files(self.project)
        return bool(configured or self._shared or self.connections or self.problems)

    def wanted(self, own: Iterable[Configured] = ()) -> list[Configured]:
        """Of two with the same name, the later and more specific one counts."""
        found = {entry.server.label: entry for entry in (*self._shared, *own)}
        return [found[label] for label in sorted(found.keys() - self.hidden)]

    def running(self, own: Iterable[Configured] = ()) -> list["Connection"]:
        return [c for entry in self.wanted(own) if (c := self.connections.get(entry.server))]

    async def update(self, settings: Settings) -> None:
        """Start and end servers to match what is configured now, without waiting for either."""
        from seshat_jupyter.tools.mcp.connection import Connection

        async with self._lock:
            stored, self.problems = await asyncio.to_thread(stored_servers, settings, self.project)
        self._shared = [*stored, *self.given.values()]
        owns = [(), *(link.own for link in self.links if not link.session.closed)]
        wanted = {entry.server for own in owns for entry in self.wanted(own) if not self._closed}
        self.disconnect(self.connections.keys() - wanted)
        for server in wanted - self.connections.keys():
            if not server.disabled:
                self.connections[server] = Connection(server, self.project)

    def disconnect(self, servers: Iterable[McpServer]) -> None:
        for server in list(servers):
            self._closing.add(task := asyncio.create_task(self.connections.pop(server).aclose()))
            task.add_done_callback(self._closing.discard)

    async def reload(self, settings: Settings, name: str | None = None) -> None:
        """Restart one server, or all that have changed or are down, and wait for them."""
        self.disconnect(
            server
            for server, known in self.connections.items()
            if server.name == name
            or (name is None and (known.state in ("failed", "stopped") or known.outdated))
        )
        await self._closed_ones()  # The old process may hold a port or a lock.
        await self.update(settings)
        for connection in list(self.connections.values()):
            if name in (None, connection.server.name):
                await connection.settled.wait()
        await self._closed_ones()
        for link in self.links:
            link.supply(link.session)

    def sign_in(
        self, settings: Settings, name: str, visit: "Visit", own: Iterable[Configured] = ()
    ) -> bool:
        """Return False if the person is signed in already."""
        require_person("sign in to MCP servers")
        connection = self._with_oauth(settings, name, own)
        from seshat_jupyter.tools.mcp.sign_in import sign_in

        fine = connection.state == "connected" and not connection.needs_sign_in
        if fine and run_to_end(connection.auth.get_tokens()):
            return False
        sign_in(connection.auth, connection.challenge, visit)
        run_to_end(self.reload(settings, name))
        return True

    def sign_out(self, settings: Settings, name: str, own: Iterable[Configured] = ()) -> bool:
        """Forget a server's tokens, and return whether it has revoked them too."""
        require_person("sign out of MCP servers")
        revoked = run_to_end(self._with_oauth(settings, name, own).auth.delete_tokens())
        run_to_end(self.reload(settings, name))
        return bool(revoked)

    def _with_oauth(self, settings: Settings, name: str, own: Iterable[Configured]) -> "Connection":
        run_to_end(self.update(settings))
        running = {connection.server.name: connection for connection in self.running(own)}
        if (connection := running.get(name)) is None:
            raise ConfigError(unknown_name("MCP server", name, running))
        if connection.state == "failed":  # Another kernel may have signed in since.
            run_to_end(self.reload(settings, name))
            connection = self.connections.get(connection.server, connection)
        run_to_end(settle([connection], connection.server.prefix))
        if connection.auth is None:
            alone = "has no sign-in: it is a program, or has credentials of its own."
            raise ConfigError(connection.described(connection.problem or alone))
        return connection

    def close(self) -> None:
        async def end() -> None:
            self.disconnect(self.connections)
            await self._closed_ones()

        self._closed = True
        if self.connections or self._closing:
            run_to_end(end())

    async def _closed_ones(self) -> None:
        if self._closing:
            await asyncio.wait(self._closing)

    def statuses(self, own: Iterable[Configured] = ()) -> list[ServerStatus]:
        from seshat_jupyter.tools.mcp.credentials import shown_address

        found = []
        for server, source in self.wanted(own):
            status = ServerStatus(server.name, "disabled", trusted=server.trusted, source=source)
            if known := self.connections.get(server):
                status = status._replace(
                    state=known.state,
                    tools=tuple(tool.name for tool in known.tools),
                    problem=known.problem and known.redactor.redact(f"It {known.problem}"),
                    log=known.log,
                )
            found.append(status._replace(address=shown_address(server)))
        return found


async def settle(connections: Iterable["Connection"], tool: str = "") -> None:
    """Wait for the server of one tool to start or fail, or else a while for all of them."""
    for connection in connections:
        if tool.startswith(connection.server.prefix):
            await connection.settled.wait()
        while not tool and not connection.settled.is_set():
            if (left := connection.started + PATIENCE_SECONDS - time.monotonic()) <= 0:
                break
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(connection.settled.wait(), left)


class SessionServers:
    """A session's preparer. A subagent that is handed it gets no tool that this session lacks."""

    def __init__(self, servers: Servers, session: SessionState) -> None:
        self.servers = servers
        self.session = session

    @staticmethod
    def of(session: SessionState) -> "SessionServers | None":
        return next((link for link in session.preparers if isinstance(link, SessionServers)), None)

    @property
    def own(self) -> list[Configured]:
        return list(in_layers(layer for layer in self.session.settings.layers if not layer.loaded))

    @property
    def connections(self) -> list["Connection"]:
        return self.servers.running(self.own)

    async def __call__(self, turn: TurnState) -> None:
        # Other tools wait for no server.
        tool = turn.host_call or ""
        if (tool and not tool.startswith("mcp")) or not self.servers.in_use(self.session.settings):
            return
        await self.sync(turn.session, tool)
        for key, text in self._news(tool).items():
            turn.warn_once(text, key)

    async def sync(self, session: SessionState, tool: str = "") -> None:
        await self.servers.update(self.session.settings)
        await settle(self.connections, tool)
        self.supply(session)

    def supply(self, session: SessionState) -> None:
        tools: list[Tool] = []
        for connection in self.connections:
            connection.teach(session.privacy.redactor)
            tools += connection.tools
        barred = () if session is self.session else self.session.tools.removed
        session.tools.swap(is_served, (tool for tool in tools if tool.name not in barred))

    def catch_up(self, tool: str = "") -> None:
        try:
            refuse_to_block_the_loop()
        except TurnError:
            return  # What runs there has been prepared already.
        relevant = not self.session.closed and (not tool or tool.startswith("mcp__"))
        if relevant and self.servers.in_use(self.session.settings):
            run_to_end(self.sync(self.session, tool))

    def statuses(self) -> list[ServerStatus]:
        return self.servers.statuses(self.own)

    def add(self, server: McpServer, source: str) -> ServerStatus:
        """Start a server. If it fails, other than for a sign-in, everything stays as it was."""
        require_person("add MCP servers")
        given, hidden = dict(self.servers.given), set(self.servers.hidden)
        if any(entry.server.label == server.label for entry in self.own):
            raise ConfigError(f"{server.name} is set for this session in code. Use another name.")
        self.servers.given[server.label] = Configured(server, source)
        self.servers.hidden.discard(server.label)
        if server in self.servers.connections and self._status(server.name).state != "connected":
            run_to_end(self.servers.reload(self.session.settings, server.name))
        run_to_end(self.sync(self.session, server.prefix))
        if (status := self._status(server.name)).state != "connected":
            connection = self.servers.connections[server]
            if connection.needs_sign_in and not server.headers:
                return status
            cause = connection.described(connection.problem)
            self.servers.given, self.servers.hidden = given, hidden
            run_to_end(self.sync(self.session, server.prefix))
            raise ConfigError(cause)
        return status

    def remove(self, name: str) -> ServerStatus:
        run_to_end(self.servers.update(self.session.settings))
        status = self._status(name)
        label = McpServer(name).label
        self.servers.given.pop(label, None)
        self.servers.hidden.add(label)
        run_to_end(self.servers.reload(self.session.settings, name))
        return status

    def reload(self, name: str | None = None) -> None:
        require_person("reload MCP servers")
        if name:
            run_to_end(self.servers.update(self.session.settings))
            self._status(name)
        run_to_end(self.servers.reload(self.session.settings, name))

    def _status(self, name: str) -> ServerStatus:
        statuses = {status.name: status for status in self.statuses()}
        if name not in statuses:
            raise ConfigError(unknown_name("MCP server", name, statuses))
        return statuses[name]

    def _news(self, tool: str) -> dict[str, str]:
        news = {problem: problem for problem in self.servers.problems}
        for connection in self.connections:
            concerned = not tool or tool.startswith(connection.server.prefix)
            if concerned and connection.state != "connected":
                problem = connection.problem or "is still starting. Its tools join a later turn."
                key = f"mcp {connection.server.name} {connection.started} {connection.state}"
                news[key] = connection.described(problem)
        return news
