"""Acting on a page, and reporting what it looks like afterwards."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator

from playwright.async_api import Error
from playwright.async_api import TimeoutError as PageTimeout

from seshat_jupyter.core.errors import PlainError, ToolError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten
from seshat_jupyter.core.tool import Arguments
from seshat_jupyter.policy.addresses import Url, WebError
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.browser.chromium import HEIGHT, WIDTH
from seshat_jupyter.tools.browser.options import choose
from seshat_jupyter.tools.browser.state import Browser, browser_of
from seshat_jupyter.tools.browser.tabs import Tab
from seshat_jupyter.tools.web.outbound import outgoing_url, refuse_secrets
from seshat_jupyter.tools.web.pages import page_of
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_WAIT_SECONDS = 60
WITHHELD = "Its content is withheld, because it may be the user's data."

_PATIENCE_SECONDS = 45
_SETTLE_SECONDS, _QUIET_SECONDS, _DOWNLOAD_SECONDS = 3, 0.15, 10
# A page often lets this long pass after a change to a field, before it asks for new data.
_DEBOUNCE_SECONDS = 0.6
_TIMED_OUT = "It timed out, and may have partly run. Look at the page before you try again."
_ABOUT = "[String(document.title), String(document.contentType)]"
_POSITION = "[scrollY, document.documentElement.scrollHeight].map(Math.round)"


@contextlib.asynccontextmanager
async def explained(seconds: float = _PATIENCE_SECONDS) -> AsyncIterator[None]:
    """Playwright's messages quote the page, and a script that never yields would hang a call."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise WebError("The page does not respond. Close it with browser_close_page.") from None
    except Error as error:
        lines = error.message.splitlines() or [""]
        causes = [line for line in lines if re.search("intercepts|is not |did not find", line)]
        said = _TIMED_OUT if isinstance(error, PageTimeout) else "The browser failed."
        detail = shorten(" ".join(dict.fromkeys([lines[0], *causes[-1:]])), 400)
        raise PlainError(f"{said}\n{untrusted(detail)}", said) from None


def refuse_guessing(context: ToolContext) -> None:
    """Whether a text or a selector matches would give values away, one guess at a time."""
    if context.hides_values:
        raise WebError("Under schema privacy a page cannot be searched for a text or a selector.")


async def report(
    context: ToolContext, tab: Tab, lead: str = "", offset: int = 0, is_error: bool = False
) -> ToolResult:
    """Return the page's outline, with what else has happened since the last one."""
    browser = browser_of(context)
    news = [*browser.notes, *(browser.downloads.news() if browser.downloads else ())]
    browser.notes.clear()
    if tab.page.is_closed():
        said = f"{lead} Page {tab.id} has closed.".strip()
        return ToolResult(f"{said}\n{untrusted(chr(10).join(news))}", without_values=said)
    try:
        outline, (title, kind) = await tab.look(), await tab.page.evaluate(_ABOUT)
    except Error as error:
        if "navigat" not in error.message:
            raise
        await settle(browser, tab)  # The page moved on by itself meanwhile.
        outline, (title, kind) = await tab.look(), await tab.page.evaluate(_ABOUT)
    outline = await asyncio.to_thread(context.redact, outline)
    browser.remember(tab, outline)
    title = shorten(str(title), 150)
    heading = "\n".join([f"URL: {shorten(tab.page.url, 300)}", f"Title: {title}", *news[-5:]])
    said = f"{lead} Page {tab.id}, revision {tab.revision}.".strip()
    said = f"{said} {tab.pending()}".strip()
    if kind == "application/pdf":
        said += " It is a PDF: read or save it with read_document_url."
    page = page_of(context, outline, offset, heading=heading, how="call browser_snapshot")
    return ToolResult(f"{said}\n{page}", is_error, without_values=f"{said} {WITHHELD}")


async def settle(browser: Browser, tab: Tab, quiet: float = _QUIET_SECONDS) -> None:
    """Wait, within reason, for the requests and downloads that an action has set off."""
    await _catch_up(tab)
    clock = asyncio.get_running_loop().time
    started = quiet_since = clock()
    while clock() - quiet_since < quiet and not tab.page.is_closed():
        await asyncio.sleep(0.03)
        # A request that was open before the action may be one that never ends.
        loading = tab.awaited(tab.acted) and time.monotonic() - tab.acted < _DOWNLOAD_SECONDS
        downloading = browser.downloads and browser.downloads.pending
        most = _DOWNLOAD_SECONDS if loading or downloading else _SETTLE_SECONDS
        if (tab.busy or downloading or browser.opening) and clock() - started < most:
            quiet_since = clock()
    browser.opening = 0
    await _catch_up(tab)


async def _catch_up(tab: Tab) -> None:
    """Let the page run what it has queued, which on a busy machine takes a while."""
    with contextlib.suppress(Error, TimeoutError):
        async with asyncio.timeout(_SETTLE_SECONDS):
            await tab.page.evaluate("new Promise((done) => setTimeout(done))")


async def _error_page(tab: Tab, navigations: int) -> None:
    """Chromium shows its error page a moment later, which would break off the next navigation."""
    if tab.navigations == navigations:
        with contextlib.suppress(Error):
            await tab.page.wait_for_event("framenavigated", timeout=_DOWNLOAD_SECONDS * 1000)


async def _outcome(
    context: ToolContext, tab: Tab, lead: str, before: set[str], quiet: float = _QUIET_SECONDS
) -> ToolResult:
    browser = browser_of(context)
    await settle(browser, tab, quiet)
    if popups := [page_id for page_id in browser.tabs if page_id not in before]:
        lead += f" It opened {', '.join(popups)}: see browser_select_page."
    failed = tab.page.url.startswith("chrome-error:")
    if failed and (loads := [e for e in tab.requests if e.kind == "document"]):
        raise WebError(f"Page {tab.id} did not load. {loads[-1].outcome}")
    return await report(context, tab, lead)


async def open_page(context: ToolContext, given: str | None) -> ToolResult:
    url, browser = None if given is None else outgoing_url(context, given), browser_of(context)
    browser.act(context, None, url)
    async with explained(90):
        previous, tab = browser.active, await browser.open()
        browser.active = tab.id
        try:
            return await _go(context, tab, url) if url else await report(context, tab)
        except (ToolError, Error):
            await tab.page.close()
            browser.active = previous if previous in browser.tabs else browser.active
            raise


async def navigate(
    context: ToolContext, given: str | None, action: str | None, page_id: str | None
) -> ToolResult:
    if (given is None) == (action is None):
        raise WebError("Give either url or action.")
    url, browser = None if given is None else outgoing_url(context, given), browser_of(context)
    if url and not browser.tabs and page_id is None:
        return await open_page(context, given)
    tab = browser.tab(page_id)
    browser.act(context, tab, url, action)
    async with explained():
        return await _go(context, tab, url or str(action))


async def _go(context: ToolContext, tab: Tab, where: Url | str) -> ToolResult:
    browser, page = browser_of(context), tab.page
    before, navigations = set(browser.tabs), tab.navigations
    try:
        if isinstance(where, Url):
            # Only an ask rule on this very call has made the person look at the host.
            asked = context.intent.first_match(context.settings.ask)
            tab.approved = context.intent.hosts if asked else ()
            browser.enforce()
            response = await page.goto(str(where), wait_until="domcontentloaded")
        else:
            move = {"back": page.go_back, "forward": page.go_forward, "reload": page.reload}[where]
            response = await move(wait_until="domcontentloaded")
            if tab.navigations == navigations:
                raise WebError(f"There is no page to go {where} to.")
    except Error as error:
        if "Download is starting" in error.message:
            return await _outcome(context, tab, "That is a download.", before)
        if not (code := re.search(r"net::\w+", error.message)):
            raise
        if code[0] != "net::ERR_ABORTED":
            await _error_page(tab, navigations)
        await settle(browser, tab)
        last = next((e.url for e in reversed(tab.requests) if e.kind == "document"), str(where))
        raise WebError(f"The page did not load. {browser.why_failed(last, code[0])}") from None
    status = f"HTTP {response.status}." if response and response.status >= 400 else ""
    return await _outcome(context, tab, status, before)


async def click(
    context: ToolContext, element_id: str, revision: int, confirm: bool, page_id: str | None
) -> ToolResult:
    browser = browser_of(context)
    tab, before = browser.tab(page_id), set(browser.tabs)
    browser.act(context, tab, element_id, revision)
    async with explained():
        element, browser.confirming = await tab.element(element_id, revision), confirm
        try:
            await element.click(no_wait_after=True)
            return await _outcome(context, tab, "Clicked.", before)
        finally:
            browser.confirming = False


async def type_text(
    context: ToolContext,
    element_id: str,
    revision: int,
    text: str | list[str],
    submit: bool,
    page_id: str | None,
) -> ToolResult:
    if not context.direct:  # The person may log in with a password of their own.
        refuse_secrets(context, _as_lines(text), "text")
    browser = browser_of(context)
    tab, before = browser.tab(page_id), set(browser.tabs)
    browser.act(context, tab, element_id, revision, text)
    async with explained():
        element = await tab.element(element_id, revision)
        if await element.evaluate("element => element.tagName") == "SELECT":
            await choose(element, text)
        elif isinstance(text, str):
            await element.fill(text)
        else:
            raise WebError("Only a select takes a list. Give this field one text.")
        if submit:
            await element.press("Enter", no_wait_after=True)
        return await _outcome(context, tab, "Typed.", before, _DEBOUNCE_SECONDS)


def _as_lines(text: str | list[str]) -> str:
    return text if isinstance(text, str) else "\n".join(text)


async def press(context: ToolContext, key: str, page_id: str | None) -> ToolResult:
    browser = browser_of(context)
    tab, before = browser.tab(page_id), set(browser.tabs)
    browser.act(context, tab, key)
    async with explained():
        try:
            await tab.page.keyboard.press(key)
        except Error as error:
            if "Unknown key" not in error.message:
                raise
            for modifier in ("Control", "Shift", "Alt", "Meta"):
                await tab.page.keyboard.up(modifier)
            raise WebError(
                "Unknown key. Use a name such as Enter, ArrowDown or Control+A."
            ) from None
        return await _outcome(context, tab, "Pressed.", before)


async def scroll(
    context: ToolContext, direction: str, amount: int, page_id: str | None
) -> ToolResult:
    if not 0 < amount <= 1_000_000:
        raise WebError("amount is from 1 to 1,000,000 pixels.")
    browser = browser_of(context)
    tab, step = browser.tab(page_id), amount if direction in ("down", "right") else -amount
    across, down = (0, step) if direction in ("up", "down") else (step, 0)
    async with explained():
        start = await tab.page.evaluate("[scrollX, scrollY]")
        by = "([left, top]) => (scrollBy({left, top, behavior: 'instant'}), [scrollX, scrollY])"
        if await tab.page.evaluate(by, [across, down]) == start:
            # Many applications scroll a panel, and never the page.
            await tab.page.mouse.move(WIDTH / 2, HEIGHT / 2)
            await tab.page.mouse.wheel(across, down)
        await settle(browser, tab)
        top, height = (n if type(n) is int else 0 for n in await tab.page.evaluate(_POSITION))
        return await report(context, tab, f"The window starts at {top:,} of {height:,} pixels.")


async def wait(
    context: ToolContext,
    text: str | None,
    selector: str | None,
    seconds: float,
    page_id: str | None,
) -> ToolResult:
    if not 0 < seconds <= MAX_WAIT_SECONDS:
        raise WebError(f"timeout is in seconds, above 0 and up to {MAX_WAIT_SECONDS}.")
    if text or selector:
        refuse_guessing(context)
    browser = browser_of(context)
    tab = browser.tab(page_id)
    async with explained(seconds + 20):
        try:
            if text or selector:
                found = (
                    tab.page.locator(f"css={selector}", has_text=text)
                    if selector
                    else tab.page.get_by_text(str(text))
                )
                await found.filter(visible=True).first.wait_for(timeout=seconds * 1000)
            else:
                async with asyncio.timeout(seconds):
                    await tab.page.wait_for_load_state(timeout=seconds * 1000)
                    # Requests that follow these may never end, as when a page polls.
                    began = time.monotonic()
                    while any(e.started < began for e in tab.awaited()):  # noqa: ASYNC110
                        await asyncio.sleep(0.03)
                await settle(browser, tab)
        except (PageTimeout, TimeoutError):
            return await report(
                context, tab, f"Still not there after {seconds:g} s.", is_error=True
            )
        return await report(context, tab, "It is there.")


def describe(context: ToolContext, arguments: Arguments) -> str:
    """Say for an approval card which element of which page an id means."""
    tab = browser_of(context).tab(arguments.get("page_id"))
    element = tab.line_of(arguments["element_id"], arguments["revision"])
    lines = [f"On {shorten(tab.page.url, 300)}"]
    if "text" in arguments:
        lines += [f"type into {element}:", _as_lines(arguments["text"])]
    else:
        lines += [f"click {element}"]
    lines += ["then press Enter"] if arguments.get("submit") else []
    lines += ["and accept any dialog that it opens"] if arguments.get("confirm") else []
    return "\n".join(lines)
