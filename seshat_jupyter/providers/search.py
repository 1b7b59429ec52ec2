"""A provider's own web search, as a model whose every request may search."""

import asyncio
from dataclasses import dataclass, replace
from typing import Any

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Block, Message, Usage
from seshat_jupyter.core.model import Confirm, ModelInfo, Reply, Request
from seshat_jupyter.providers.billing import lost_usage, may_be_billed, whole_usage
from seshat_jupyter.providers.encoded_messages import Json
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault, explain, retry_delay
from seshat_jupyter.providers.prices import Listing, find_listing
from seshat_jupyter.providers.transport import Transport
from seshat_jupyter.providers.wires.anthropic import AnthropicReader, AnthropicWire
from seshat_jupyter.providers.wires.base import dig
from seshat_jupyter.providers.wires.responses import ResponsesReader, ResponsesWire

# In US dollars, beside the tokens. Both providers list this price.
FEE_PER_SEARCH = 0.01

_MOST_SEARCHES = 2


@dataclass(frozen=True, slots=True)
class Hit:
    title: str
    url: str
    snippet: str = ""


class _Findings:
    """`searches` counts those that ran. Cited sources come before those that were only found."""

    def __init__(self) -> None:
        self.searches = 0
        self.cited: list[Hit] = []
        self.found: list[Hit] = []


def _hits(sources: Any) -> list[Hit]:
    return [
        Hit(str(source.get("title") or ""), source["url"], str(source.get("cited_text") or ""))
        for source in (sources if isinstance(sources, list) else ())
        if isinstance(dig(source, "url"), str)
    ]


class _AnthropicReader(AnthropicReader):
    findings: _Findings

    def _block(self, start: Json, pieces: dict[str, list[str]]) -> Block:
        # A search that failed has an object here, and is not charged.
        if start["type"] == "web_search_tool_result" and isinstance(start["content"], list):
            self.findings.searches += 1
            self.findings.found += _hits(start["content"])
        self.findings.cited += _hits(start.get("citations"))
        return super()._block(start, pieces)


class _ResponsesReader(ResponsesReader):
    findings: _Findings

    def _block(self, item: Json) -> Block:
        if item["type"] == "web_search_call" and item.get("status") != "failed":
            self.findings.searches += dig(item, "action", "type") in (None, "search")
            self.findings.found += _hits(dig(item, "action", "sources"))
        for part in item.get("content") or ():
            self.findings.cited += _hits(dig(part, "annotations"))
        return super()._block(item)


class _AnthropicWire(AnthropicWire):
    def settings(self, request: Request) -> Json:
        self.rejected |= {"thinking", "cache_control"}  # Neither pays for one short request.
        tool = {"type": "web_search_20250305", "name": "web_search", "max_uses": _MOST_SEARCHES}
        return super().settings(request) | {"tools": [tool]}


class _ResponsesWire(ResponsesWire):
    def settings(self, request: Request) -> Json:
        self.rejected.add("summary")
        settings = super().settings(request)
        if "include" in settings:
            settings["include"] = ["web_search_call.action.sources"]
        return settings | {"tools": [{"type": "web_search"}], "max_tool_calls": _MOST_SEARCHES}


class NativeSearch:
    """A `Provider` for `anthropic` or `openai`. After a reply, `hits` has its sources."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.searches = 0
        self.hits: list[Hit] = []
        self._endpoint = endpoint
        self._is_anthropic = endpoint.preset.wire == "anthropic"
        self._wire = _AnthropicWire(endpoint) if self._is_anthropic else _ResponsesWire(endpoint)
        self._transport = Transport(endpoint)
        self._listing = Listing()

    @property
    def fetched_secrets(self) -> set[str]:
        return self._endpoint.fetched.copy()

    async def prepare(self, emit: Emit, confirm: Confirm) -> ModelInfo:
        endpoint, wire = self._endpoint, self._wire
        self._listing = await find_listing(endpoint.preset.price_list, endpoint.name)
        window, price = wire.facts.context_window, self._listing.price()
        return ModelInfo(endpoint.label, window, wire.max_output_tokens, price)

    async def complete(self, request: Request, emit: Emit) -> Reply:
        retried = False
        while True:
            try:
                return await self._attempt(request, emit)
            except Fault as failure:
                fault = failure.with_traceback(None)
            if self._wire.adapt(fault, request, self._wire.history.encode(request.messages)):
                request = await request.before_retry(request)
                continue
            if retried or (delay := retry_delay(fault, 0)) is None or delay > 5:
                raise ModelError(str(explain(fault, self._endpoint)))
            request, retried = await request.before_retry(request), True
            await asyncio.sleep(delay)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _attempt(self, request: Request, emit: Emit) -> Reply:
        wire, findings = self._wire, _Findings()
        reading = _AnthropicReader if self._is_anthropic else _ResponsesReader
        reader = reading(self._endpoint.label, emit)
        reader.findings = findings
        encoded = wire.history.encode(request.messages)
        request.on_send(body := wire.body(request, encoded))
        try:
            await self._transport.stream(wire.path, wire.headers(encoded), body, reader.take)
            message = Message("assistant", tuple(reader.close()))
        except BaseException as error:
            if may_be_billed(error):
                usage = lost_usage(reader, request, body, encoded)
                request.on_lost(self._priced(usage, max(findings.searches, 1)))
            raise
        by_url: dict[str, Hit] = {}
        for hit in (*findings.cited, *findings.found):
            by_url.setdefault(hit.url, hit)
        self.searches, self.hits = findings.searches, list(by_url.values())
        usage = whole_usage(reader.usage, message.blocks, body, encoded)
        return Reply(message, reader.finish or "end_turn", self._priced(usage, self.searches))

    def _priced(self, usage: Usage, searches: int) -> Usage:
        cost = self._listing.cost(usage)
        return replace(usage, cost=None if cost is None else cost + searches * FEE_PER_SEARCH)
