"""A session's browser: its tabs, and the rules that bind every request that they make."""

import contextlib
import itertools
import time
from collections import deque
from dataclasses import replace
from typing import Any
from urllib.parse import SplitResult

from playwright.async_api import (
    BrowserContext,
    CDPSession,
    Dialog,
    Download,
    Error,
    Page,
    Request,
    WebSocket,
)

from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Tool
from seshat_jupyter.policy import addresses
from seshat_jupyter.policy.addresses import Url, WebError, parse_url
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.browser.blocklist import Blocking
from seshat_jupyter.tools.browser.chromium import launch
from seshat_jupyter.tools.browser.downloads import Downloads
from seshat_jupyter.tools.browser.tabs import Exchange, Tab
from seshat_jupyter.tools.web.outbound import objection
from seshat_jupyter.tools.web.proxy import GuardProxy

MAX_TABS = 10
MAX_ACTIONS = 32
MAX_REPEATS = 5

BLOCKED = "It is blocked by browser_set_network_policy."
_REMEMBERED_PAGES = 50


class Browser:
    """Chromium starts with the first page.

    Attributes:
        actor: The last call that acted. Whatever pages do counts as its doing.
        opening: How many popups are loading, and so are no tab yet.
        notes: What happened that the model has not yet been told. It may quote a page.
        seen: The text of earlier snapshots, by page id and URL.
    """

    actor: ToolContext

    def __init__(self) -> None:
        self.tabs: dict[str, Tab] = {}
        self.active = ""
        self.blocking = Blocking()
        self.downloads: Downloads | None = None
        self.notes: deque[str] = deque(maxlen=8)
        self.seen: dict[tuple[str, str], str] = {}
        self.confirming = False
        self.opening = 0
        self.proxy = GuardProxy(self._route)
        self._context: BrowserContext | None = None
        self._devtools: CDPSession | None = None
        self._ending = contextlib.AsyncExitStack()
        self._numbers, self._revisions = itertools.count(1), itertools.count(1)
        self._actions: tuple[int, list[object]] = (0, [])

    def tab(self, page_id: str | None) -> Tab:
        if not self.tabs:
            raise WebError("No page is open. Call browser_open first.")
        if (tab := self.tabs.get(page_id or self.active)) is None:
            raise WebError(f"There is no such page. The open ones are {', '.join(self.tabs)}.")
        return tab

    def act(self, context: ToolContext, tab: Tab | None, *signature: object) -> None:
        """Count an action towards the turn's limits. The host's own calls have none."""
        number = context.turn_number
        done = self._actions[1] if self._actions[0] == number else []
        action = (context.intent.tool.name, tab and tab.id, *signature)
        if not context.direct:
            if len(done) >= MAX_ACTIONS:
                raise WebError(f"A turn has {MAX_ACTIONS} browser actions. Report what you have.")
            if done[-MAX_REPEATS:] == [action] * MAX_REPEATS:
                raise WebError(f"That action ran {MAX_REPEATS} times in a row. Try another way.")
            self._actions = (number, [*done, action])
        if tab:
            tab.acted = time.monotonic()
        self.actor = context

    async def open(self) -> Tab:
        if len(self.tabs) >= MAX_TABS:
            raise WebError(f"{MAX_TABS} pages are open. Close one with browser_close_page.")
        context = self._context
        if not (context and context.browser and context.browser.is_connected()):
            context = await self._start()
        return self._adopt(await context.new_page())

    async def block(self, blocking: Blocking) -> None:
        self.blocking = blocking
        if self._devtools:
            # Unlike a page's routes, the browser's own session sees redirects and workers too.
            with contextlib.suppress(Error):
                await self._devtools.send("Fetch.enable" if blocking else "Fetch.disable")
        self.enforce()

    def enforce(self) -> None:
        self.proxy.cut(self.forbids)

    def forbids(self, url: Url) -> str | None:
        """A rule that names any tool which can cause a request binds them all."""
        if self.blocking.stops_host(url.host):
            return BLOCKED
        approved = any(url.host in tab.approved for tab in self.tabs.values())
        intents = [replace(self.actor.intent, tool=tool) for tool in acting_tools(self.actor)]
        return objection(
            intents, url.host, self.actor.settings, not (self.actor.direct or approved)
        )

    def why_failed(self, url: str, failure: str) -> str:
        if "BLOCKED_BY_CLIENT" in failure:
            return BLOCKED
        if "INVALID_AUTH_CREDENTIALS" in failure:
            return "The site wants an HTTP login, which the browser does not have."
        with contextlib.suppress(WebError):
            parsed = parse_url("/".join(url.replace("ws", "http", url[:2] == "ws").split("/")[:3]))
            return self.proxy.failures.get((parsed.host, parsed.port), failure)
        return failure

    def remember(self, tab: Tab, text: str) -> None:
        self.seen.pop(key := (tab.id, tab.page.url), None)
        self.seen = dict(list(self.seen.items())[1 - _REMEMBERED_PAGES :]) | {key: text[:500_000]}

    async def aclose(self) -> None:
        for task in self.downloads.pending if self.downloads else ():
            task.cancel()
        self._context = self._devtools = None
        self.tabs.clear()
        with contextlib.suppress(Error):
            await self._ending.aclose()

    async def _start(self) -> BrowserContext:
        await self.aclose()
        program = self.actor.settings.browser_path
        context, self._devtools, staging = await launch(program, self.proxy, self._ending)
        earlier, self.downloads = self.downloads, Downloads(staging)
        self.downloads.all = earlier.all if earlier else []
        self._devtools.on("Fetch.requestPaused", self._judge)
        await self.block(self.blocking)
        context.set_default_timeout(8_000)
        context.set_default_navigation_timeout(30_000)
        context.on("page", self._opened)
        context.on("dialog", self._answer)
        context.on("request", self._requested)
        self._context = context
        return context

    async def _route(self, url: Url) -> list[str] | SplitResult:
        if why := self.forbids(url):
            raise WebError(why)
        settings = self.actor.settings
        return await addresses.route(url, settings.private_hosts, settings.web_proxy)

    async def _judge(self, paused: dict[str, Any]) -> None:
        verb, answer = "Fetch.continueRequest", {"requestId": paused["requestId"]}
        if self.blocking.stops(paused["request"]["url"], paused["resourceType"]):
            verb, answer["errorReason"] = "Fetch.failRequest", "BlockedByClient"
        with contextlib.suppress(Error):
            if self._devtools:
                await self._devtools.send(verb, answer)

    def _requested(self, request: Request) -> None:
        try:
            _ = request.frame
        except Error:
            self.opening += request.is_navigation_request()

    def _opened(self, page: Page) -> Any:
        self.opening = max(0, self.opening - 1)
        if len(self.tabs) < MAX_TABS:
            return self._adopt(page)
        self.notes.append(f"A popup was closed, because {MAX_TABS} pages are open.")
        return _quietly(page.close())

    def _adopt(self, page: Page) -> Tab:
        if known := next((tab for tab in self.tabs.values() if tab.page is page), None):
            return known
        tab = Tab(f"p{next(self._numbers)}", page, self._revisions)
        self.tabs[tab.id] = tab
        self.active = self.active if self.active in self.tabs else tab.id

        def failed(request: Request) -> None:
            tab.ended(request, self.why_failed(request.url, request.failure or "failed"))

        def socket_opened(socket: WebSocket) -> None:
            tab.requests.append(exchange := Exchange("GET", "websocket", socket.url, "open"))
            socket.on(
                "socketerror",
                lambda error: setattr(exchange, "outcome", self.why_failed(socket.url, "failed")),
            )

        def downloading(download: Download) -> None:
            if self.downloads:
                self.downloads.begin(download, self.actor)

        def closed(page: Page) -> None:
            self.tabs.pop(tab.id, None)
            self.active = self.active if self.active in self.tabs else ["", *self.tabs][-1]

        page.on("request", lambda request: tab.started(request))
        page.on("response", lambda response: tab.answered(response))
        page.on("requestfinished", lambda request: tab.ended(request))
        page.on("requestfailed", failed)
        page.on("websocket", socket_opened)
        page.on("framenavigated", lambda frame: tab.navigated(frame))
        page.on("download", downloading)
        page.on("close", closed)
        return tab

    async def _answer(self, dialog: Dialog) -> None:
        accept = self.confirming or dialog.type in ("alert", "beforeunload")
        verdict = "accepted" if accept else "dismissed (click with confirm=true to accept)"
        self.notes.append(f"A {dialog.type} dialog was {verdict}: {shorten(dialog.message, 200)}")
        await _quietly(dialog.accept() if accept else dialog.dismiss())


async def _quietly(work: Any) -> None:
    with contextlib.suppress(Error):
        await work


def browser_of(context: ToolContext) -> Browser:
    browser = context.resource(Browser)
    browser.enforce()
    return browser


def acting_tools(context: ToolContext) -> list[Tool]:
    """The tools that can cause a request."""
    names = ("browser_open", "browser_navigate", "browser_click", "browser_type", "browser_press")
    return list(filter(None, map(context.find_tool, names)))
