"""Puts the parts together for a host."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from seshat_jupyter.core.approval import Approver, Asker
from seshat_jupyter.core.editor import OpenNotebook
from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.core.settings import Layer
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.host import Host
from seshat_jupyter.runtime.state.models import ModelPool, choose_model
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.surface import Filters, ToolSurface
from seshat_jupyter.runtime.undo import left_done
from seshat_jupyter.store.config import ProjectReview, load_layers, load_settings
from seshat_jupyter.system.event_loop import run_to_end
from seshat_jupyter.tools import builtin_tools, lasting_contexts, packaged_tools
from seshat_jupyter.tools.mcp.servers import Servers, ServerStatus, settle

ServerTables = Sequence[Mapping[str, object]] | Mapping[str, object]


class Client:
    """The settings, tools and model connections that sessions start from.

    Args:
        mcp_servers: Tables with a `name` and a `command` or `url`, or a table of them by name.
        workspace: The folder that the agent works in. The current one by default.
        namespace: Where `run_python` runs. A new dict by default.
        on_approval: Decides on calls that need approval. Without it they are denied.
        on_question: Answers questions, such as whether to download the embedded model.
        settings: Any other setting, such as `profile=`, `deny=` or `max_turn_cost=`.
    """

    _notebook: OpenNotebook | None = None
    _how_to_allow = (
        "To allow it, pass Client on_approval=, an allow= rule or "
        'permission_mode="bypass", or set SESHAT_PERMISSION_MODE=bypass.'
    )

    def __init__(
        self,
        *,
        model: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        permission_mode: str | None = None,
        pre_tool_hooks: Sequence[object] | None = None,
        mcp_servers: ServerTables | None = None,
        workspace: str | os.PathLike[str] | None = None,
        namespace: dict[str, Any] | None = None,
        on_approval: Approver | None = None,
        on_question: Asker | None = None,
        **settings: object,
    ) -> None:
        require_person("create a client")
        folder = Path(workspace or ".").expanduser().resolve()
        if not folder.is_dir():
            raise ConfigError(f"The workspace {folder} is not a folder.")
        self.settings = load_settings(folder).changed(
            "Client()",
            model=model,
            base_url=base_url,
            api_key=api_key,
            permission_mode=permission_mode,
            pre_tool_hooks=pre_tool_hooks,
            **settings,
        )
        if model:
            choose_model(self.settings)
        self._host = Host(
            folder,
            folder,
            self._create_runner({} if namespace is None else namespace),
            ModelPool(),
            on_approval,
            on_question,
            self._how_to_allow,
            self._notebook,
            _render_surface,
            [*lasting_contexts(), left_done.lasting_context],
            ToolContext,
        )
        self._tools = Registry([*builtin_tools(), *packaged_tools()])
        self._servers = Servers(folder, _parse_servers("Client()", mcp_servers or ()))
        self._sessions: list[Session] = []
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def workspace(self) -> Path:
        return self._host.workspace

    def register_tool(self, tool: Tool | Callable[..., Any]) -> Tool:
        """Add a tool to the sessions that are created from now on."""
        require_person("add tools")
        return self._tools.add(tool)

    def register_tools(self, tools: Iterable[Tool | Callable[..., Any]]) -> None:
        for tool in tools:
            self.register_tool(tool)

    def tool_names(self) -> list[str]:
        """Name everything that is registered, enabled or not."""
        served = (name for server in self.mcp_status() for name in server.tools)
        return sorted({*served, *(tool.name for tool in self._tools)})

    def mcp_status(self) -> list[ServerStatus]:
        """Say how each MCP server is doing, having started those that have not been yet."""
        settings = self.settings.rebased(load_layers(self.workspace))

        async def start() -> None:
            await self._servers.update(settings)
            await settle(self._servers.running())

        if not self._servers.in_use(settings):
            return []
        run_to_end(start())
        return self._servers.statuses()

    def reload_mcp_servers(self, servers: ServerTables | None = None) -> list[ServerStatus]:
        """Read the `mcp.json` files again, and put `servers` in place of those given in code.

        Unchanged servers stay connected, and those that are down are started again. It waits for
        them, and open sessions follow at once. A server that fails is reported, not raised.
        """
        if self._closed:
            raise TurnError("This client is closed. Create another.")
        require_person("reload MCP servers")
        if servers is not None:
            self._servers.give(_parse_servers("reload_mcp_servers()", servers))
        run_to_end(self._servers.reload(self.settings.rebased(load_layers(self.workspace))))
        return self._servers.statuses()

    def mcp_login(self, name: str, visit: Callable[[str], object] = print) -> None:
        """Sign in to an MCP server, and wait for that. `visit` is given the page to open.

        If the browser is on another computer, `visit` returns the address that it ended at.
        """
        self._servers.sign_in(self.settings.rebased(load_layers(self.workspace)), name, visit)

    def mcp_logout(self, name: str) -> None:
        """Forget an MCP server's tokens, and ask it to revoke them."""
        self._servers.sign_out(self.settings.rebased(load_layers(self.workspace)), name)

    def build_tool_surface(self, **options: Any) -> ToolSurface:
        """Return what a model would see. It takes the options of `create_session`."""
        with self.create_session(**options) as session:
            return session.build_tool_surface()

    def create_session(
        self, *, profile: str | None = None, resume: str | None = None, **options: Any
    ) -> Session:
        """Start a conversation, or `resume` one by its id.

        `options` are any settings, and the filters `surface`, `agent_type`,
        `families`, `allowed`, `blocked`, `include_read_only` and `include_destructive`.
        """
        if self._closed:
            raise TurnError("This client is closed. Create another.")
        require_person("create a session")
        chosen = {f.name: options.pop(f.name) for f in fields(Filters) if f.name in options}
        current = self.settings.rebased(load_layers(self.workspace))
        settings = current.changed("create_session()", profile=profile, **options)
        state = SessionState(self._host, settings, Registry(self._tools), Filters(**chosen))
        self._servers.attach(state)
        session = Session(state)
        if resume is not None:
            session.resume(resume)
        self._sessions = [*(s for s in self._sessions if not state_of(s).closed), session]
        return session

    def trust_project(self) -> None:
        """Trust the workspace's `.seshat/config.toml` and its hook scripts, as they now read."""
        require_person("trust a project")
        ProjectReview(self.workspace).trust()

    def close(self) -> None:
        """Close every session and connection, and stop the embedded model."""
        self._closed = True
        for session in list(self._sessions):
            session.close()
        self._servers.close()
        if len(self._host.models):
            run_to_end(self._host.models.aclose())
        self._host.runner.close()

    def _create_runner(self, namespace: dict[str, Any]) -> CodeRunner:
        return CodeRunner(namespace)


def _parse_servers(source: str, tables: ServerTables) -> tuple[McpServer, ...]:
    return tuple(Layer(source, {"mcp_servers": tables}).parsed["mcp_servers"])


def _render_surface(surface: ToolSurface) -> dict[str, Any]:
    from seshat_jupyter.views.surface import surface_report

    return surface_report(surface)
