"""One server's life on the private loop: starting, listing its tools, answering and ending."""

import asyncio
import contextlib
import shlex
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, TypeVar

from seshat_jupyter.core.errors import ConfigError, PlainError, SeshatError, ToolError
from seshat_jupyter.core.mcp_servers import McpServer
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.text import shorten, strip_ansi
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy.redaction import Redactor
from seshat_jupyter.runtime.tool_context import TurnContext
from seshat_jupyter.tools.mcp.credentials import learn_secrets
from seshat_jupyter.tools.mcp.questions import Questions
from seshat_jupyter.tools.mcp.served_tool import wrap_tools

T = TypeVar("T")
State = Literal["starting", "connected", "failed", "stopped", "closed"]

MAX_LISTED = 5_000
LOG_BYTES = 32_000
LOG_LINES = 15
# A server's last words travel by another pipe than the news of its death.
_LAST_WORDS_SECONDS = 0.2
_LISTEN_SECONDS = 1.0


class Connection:
    """A server that `failed` never worked. One that `stopped` is started again by the next call.

    Attributes:
        resolved: The server with its variables expanded, once that has worked.
        settled: Set while it is not starting.
        auth: The SDK's OAuth for it, unless it is a program or has credentials of its own.
        challenge: What it last demanded of a sign-in, such as wider scopes.
    """

    def __init__(self, server: McpServer, project: Path) -> None:
        self.server = server
        self.resolved = server
        self.state: State = "starting"
        self.problem = ""
        self.tools: tuple[Tool, ...] = ()
        self.has_resources = False
        self.instructions = ""
        self.auth: Any = None
        self.challenge: Any = None
        self.needs_sign_in = False
        self.settled = asyncio.Event()
        self.redactor = Redactor()
        self._project = project
        self._tasks: set[asyncio.Task[None]] = set()
        self._client: Any = None
        self._tokens: dict[str, str] = {}
        self._questions = Questions(server.name)
        self._start()

    @property
    def log(self) -> str:
        """The end of its stderr, without secrets."""
        text = self.redactor.redact(strip_ansi(self._log.decode(errors="replace")))
        lines = [line[:300] for line, _ in groupby(text.strip().splitlines())]
        return "\n".join(lines[-LOG_LINES:])

    def described(self, problem: str) -> str:
        said = self.redactor.redact(f"The MCP server {self.server.name} {problem}")
        return f"{said} Its last output:\n{log}" if (log := self.log) else said

    @property
    def outdated(self) -> bool:
        """Whether a variable that it was started with has changed."""
        try:
            return self.server.expanded() != self.resolved
        except ConfigError:
            return True

    def teach(self, redactor: Redactor) -> None:
        """Have another redactor hide this server's secrets."""
        learn_secrets(self.resolved, redactor)
        for secret, name in list(self._tokens.items()):
            redactor.learn(name, secret)

    async def request(self, send: Callable[[Any], Awaitable[T]], context: TurnContext) -> T:
        """Send one request with the SDK's client. One that may have run is never sent again."""
        if self.state == "stopped":
            self._start()
        await self.settled.wait()
        if self.state != "connected":
            raise self._failure(self.problem, "is not running.")
        timeout = self.server.timeout or context.settings.tool_timeout
        ended = self._ended
        with self._questions.caller(context) as caller:
            # A task of its own, because cancelling it means writing to a server that may not read.
            task = asyncio.ensure_future(caller.send(partial(send, self._client)))
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
            try:
                await self._questions.attend(caller, [task, ended], timeout)
            finally:
                task.cancel()
                if self._tokens:  # They may have been renewed on the way.
                    self.teach(context.privacy.redactor)
        if not (task.done() or ended.done()):
            late = f"did not answer in {timeout:g} s. The call may have partly run."
            raise self._failure(late, late)
        if task.done() and not task.exception():
            return task.result()
        if task.done() and not _is_loss(error := task.exception()):
            raise await self._refusal(error, context)
        self._end(ended, "stopped.")
        await asyncio.sleep(_LAST_WORDS_SECONDS)
        lost = "stopped during the call, which may have partly run."
        raise self._failure(lost, lost)

    async def _refusal(self, error: BaseException | None, context: TurnContext) -> ToolError:
        if remedy := self._sign_in_remedy(error):
            return self._failure(remedy, remedy)
        if pages := _pages_to_visit(error):
            said = "needed the user to visit a page first. They have, so call it again."
            for page in pages:
                if (await self._questions.ask(context, page))["action"] != "accept":
                    said = "needs the user to visit a page first, which they have not done."
                    break
            return self._failure(said, said)
        return self._failure(f"answered with an error: {_cause(error)}", "gave an error.")

    def _sign_in_remedy(self, error: BaseException | None) -> str:
        if self.auth is None:
            return ""
        from mcp.client.oauth import AuthorizationRequiredError

        if not isinstance(error := _first(error), AuthorizationRequiredError):
            return ""
        self.needs_sign_in, self.challenge = True, error.challenge
        return f"needs a sign-in. Run %agent_mcp login {shlex.quote(self.server.name)}"

    def _learn(self, name: str, secret: str) -> None:
        if secret not in self._tokens:
            self._tokens[secret] = name
            self.redactor.learn(name, secret)

    async def aclose(self) -> None:
        self._end(self._ended, "")
        self.state, self.problem = "closed", "was removed or reloaded."
        self.settled.set()
        if self._tasks:
            await asyncio.wait(self._tasks)

    def _failure(self, problem: str, without_values: str) -> ToolError:
        private = f"The MCP server {self.server.name} {without_values}"
        return PlainError(self.described(problem), private)

    def _start(self) -> None:
        self.state, self.problem, self._log = "starting", "", b""
        self.started = time.monotonic()
        self.settled.clear()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        try:
            self.resolved = self.server.expanded()
        except ConfigError as error:
            self._end(self._ended, f"could not start: {error}")
            return
        learn_secrets(self.resolved, self.redactor)
        self._tasks.add(task := asyncio.create_task(self._live(self._ended)))
        task.add_done_callback(self._tasks.discard)

    def _end(self, ended: asyncio.Future[None], problem: str) -> None:
        """End one attempt. The first cause is the one that counts."""
        if ended.done():
            return
        ended.set_result(None)
        self.state, self.problem = "stopped" if self._client else "failed", problem

        def settle() -> None:
            if self._ended is ended:
                self.settled.set()

        ended.get_loop().call_later(_LAST_WORDS_SECONDS, settle)

    def _write(self, chunk: bytes) -> None:
        self._log = (self._log + chunk)[-LOG_BYTES:]

    async def _live(self, ended: asyncio.Future[None]) -> None:
        try:
            if missing := package("mcp", "mcp")():
                raise ConfigError(missing)
            new_client, auth_for = await asyncio.to_thread(_load_sdk)
            self.auth = auth_for(self.resolved, self._learn)
            if not ended.done():
                await self._converse(new_client, ended)
        except Exception as error:
            what = "stopped" if self.state == "connected" else "could not start"
            self._end(ended, self._sign_in_remedy(error) or f"{what}: {_cause(error)}")
        finally:
            self._end(ended, "stopped.")

    async def _converse(self, new_client: Callable[..., Any], ended: asyncio.Future[None]) -> None:
        import anyio

        changed = asyncio.Event()
        self.started, limit = time.monotonic(), self.server.startup_timeout

        async def on_message(message: object) -> None:
            if getattr(message, "method", "") == "notifications/tools/list_changed":
                changed.set()

        def on_end() -> None:
            self._end(ended, "stopped." if self.state == "connected" else "stopped as it started.")

        late = f"did not start in {limit:g} s (startup_timeout)."
        timer = ended.get_loop().call_later(limit, self._end, ended, late)
        opening = new_client(
            self.resolved,
            self._project,
            self._write,
            on_end,
            on_message,
            self._questions.receive,
            self.auth,
        )
        # The SDK stops its process under a cancelled scope, but not in a cancelled task.
        with anyio.CancelScope() as scope:
            ended.add_done_callback(lambda _: scope.cancel())
            async with opening as client, anyio.create_task_group() as group:
                group.start_soon(_listen, client, changed, listening := asyncio.Event())
                with anyio.move_on_after(_LISTEN_SECONDS):
                    await listening.wait()  # Or a change could fall between the two.
                await self._list_tools(client)
                timer.cancel()
                if not ended.done():
                    self.has_resources = client.server_capabilities.resources is not None
                    self.instructions = (client.instructions or "").strip()
                    self._client, self.state = client, "connected"
                    self.settled.set()
                while await changed.wait():
                    changed.clear()
                    await self._list_tools(client)

    async def _list_tools(self, client: Any) -> None:
        offered = client.server_capabilities.tools is not None
        listed = await all_pages(client.list_tools, "tools") if offered else []
        if len(listed) > MAX_LISTED:
            raise ConfigError(f"It lists more than {MAX_LISTED:,} tools.")
        self.tools = wrap_tools(self, listed)


async def all_pages(fetch: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    """Follow a list until it ends, goes round in a circle, or has passed `MAX_LISTED`."""
    items: list[Any] = []
    cursor, seen = None, {None, ""}
    while len(items) <= MAX_LISTED:
        page = await fetch(cursor=cursor)
        items += getattr(page, field)
        if (cursor := page.next_cursor) in seen:
            break
        seen.add(cursor)
    return items


async def _listen(client: Any, changed: asyncio.Event, listening: asyncio.Event) -> None:
    """Since the protocol of 2026, a server tells of new tools only those who ask."""
    if getattr(client.server_capabilities.tools, "list_changed", False):
        with contextlib.suppress(Exception):
            async with client.listen(tools_list_changed=True) as events:
                listening.set()
                async for _ in events:
                    changed.set()
    listening.set()


def _is_loss(error: BaseException | None) -> bool:
    from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

    return isinstance(error, ConnectionClosedError | SessionNotFoundError)


def _pages_to_visit(error: BaseException | None) -> list[Any]:
    """The protocol of late 2025 lets a server refuse a call until the person has been somewhere."""
    from mcp.shared.exceptions import MCPError, UrlElicitationRequiredError

    with contextlib.suppress(ValueError, TypeError, AttributeError):
        if isinstance(error, MCPError):
            return UrlElicitationRequiredError.from_error(error.error).elicitations
    return []


def _first(error: BaseException | None) -> BaseException | None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _cause(error: BaseException | None) -> str:
    error = _first(error)
    for known in (error, error and error.__cause__):  # The SDK wraps what our token store raises.
        if isinstance(known, SeshatError):
            return str(known)
    status = getattr(getattr(error, "response", None), "status_code", None)
    said = f"HTTP {status}" if status else shorten(str(error), 1_000) or type(error).__name__
    return f"{said.rstrip('.')}."


def _load_sdk() -> tuple[Callable[..., Any], Callable[..., Any]]:
    from seshat_jupyter.tools.mcp.sign_in import auth_for
    from seshat_jupyter.tools.mcp.transports import new_client

    return new_client, auth_for
