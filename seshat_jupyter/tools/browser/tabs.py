"""One open page: its outline with element ids, and the requests that it has made."""

import contextlib
import re
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from playwright.async_api import Error, Frame, Locator, Page, Request, Response

from seshat_jupyter.core.text import count, shorten
from seshat_jupyter.policy.addresses import WebError

MAX_CHARACTERS = 2_000_000
MAX_REQUESTS = 500

_DATA = ("document", "xhr", "fetch", "script")
_AGAIN = "Call browser_snapshot, and use its ids and revision."
_PASSWORDS = "fields => fields.map(field => field.value)"


@dataclass
class Exchange:
    method: str
    kind: str
    url: str
    outcome: str = "pending"
    started: float = field(default_factory=time.monotonic)


@dataclass
class Tab:
    """`revision` changes whenever the outline does, and never repeats, not even in another tab.

    Attributes:
        approved: The host that the person last approved for this page, against an ask rule.
        acted: When the last action on it began.
    """

    id: str
    page: Page
    revisions: Iterator[int]
    revision: int = 0
    outline: str = ""
    approved: tuple[str, ...] = ()
    navigations: int = 0
    acted: float = 0
    requests: deque[Exchange] = field(default_factory=lambda: deque(maxlen=MAX_REQUESTS))
    busy: dict[Request, Exchange] = field(default_factory=dict)

    def started(self, request: Request) -> None:
        self.busy[request] = Exchange(request.method, request.resource_type, request.url[:2_000])
        self.requests.append(self.busy[request])

    def answered(self, response: Response) -> None:
        if exchange := self.busy.get(response.request):
            exchange.outcome = str(response.status)
            if "event-stream" in response.headers.get("content-type", ""):
                exchange.kind = "eventsource"  # It is not meant to end.

    def ended(self, request: Request, failure: str | None = None) -> None:
        if (exchange := self.busy.pop(request, None)) and failure and exchange.outcome == "pending":
            exchange.outcome = failure

    def awaited(self, since: float = 0) -> list[Exchange]:
        """Return the open requests whose answers may change what the page says."""
        return [e for e in self.busy.values() if e.kind in _DATA and e.started >= since]

    def pending(self) -> str:
        """Say that the page may be out of date, if it may."""
        if not (waiting := self.awaited()):
            return ""
        return (
            f"Still pending: {count(len(waiting), 'request')}, so the page may show old values. "
            "browser_wait waits for the answer."
        )

    def navigated(self, frame: Frame) -> None:
        if frame is self.page.main_frame:
            self.navigations += 1
            self.outline = ""

    async def look(self) -> str:
        """Take a new outline."""
        outline = await self._read()
        if outline != self.outline or not outline:
            self.outline, self.revision = outline, next(self.revisions)
        return outline

    def line_of(self, element_id: str, revision: int) -> str:
        """Return an element's role and name, as the outline of that revision has them."""
        if revision != self.revision or not self.outline:
            raise WebError(f"Revision {revision} of page {self.id} is stale. {_AGAIN}")
        # A page may write "[ref=e5]" itself, but only in a quoted name or after the colon.
        named = r"""(?m)^ *- '?(\w+(?: "(?:[^"\\\n]|\\.)*")?)(?: \[[^\]\n]*\])*? \[ref=%s\]'?(.*)"""
        is_id = re.fullmatch(r"(f\d+)?e\d+", element_id)
        if not is_id or not (line := re.search(named % element_id, self.outline)):
            raise WebError(f"Page {self.id} has no element {shorten(element_id, 30)!r}. {_AGAIN}")
        return shorten(line[1] if '"' in line[1] else line[1] + line[2].rstrip(":"), 150)

    async def element(self, element_id: str, revision: int) -> Locator:
        self.line_of(element_id, revision)
        # An element whose role or name has changed gets another id.
        if f"[ref={element_id}]" not in await self._read():
            raise WebError(f"Element {element_id} has changed or gone, so it is stale. {_AGAIN}")
        return self.page.locator(f"aria-ref={element_id}")

    async def _read(self) -> str:
        outline = await self.page.aria_snapshot(mode="ai", timeout=30_000)
        outline = outline[:MAX_CHARACTERS].replace(" [cursor=pointer]", "")
        for frame in self.page.frames if "textbox" in outline else ():
            with contextlib.suppress(Error):
                typed = await frame.locator("input[type=password]").evaluate_all(_PASSWORDS)
                for password in filter(None, typed):
                    outline = _without_value(outline, " ".join(password.split()))
        return outline


def _without_value(outline: str, value: str) -> str:
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    forms = "|".join(map(re.escape, (value, f'"{escaped}"')))
    return re.sub(rf"(?m)(\]'?|- text): (?:{forms})$", r"\1: (password)", outline)
