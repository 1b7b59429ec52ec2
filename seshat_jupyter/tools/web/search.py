"""Searching the web: through the model's provider where it can, else through DuckDuckGo."""

import asyncio
import contextlib
from importlib.util import find_spec
from urllib.parse import SplitResult, urlsplit

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.model import Request
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, shorten
from seshat_jupyter.core.value_free import in_range, plain
from seshat_jupyter.policy.addresses import Url, WebError, parse_url, route
from seshat_jupyter.providers.endpoint import resolve_endpoint
from seshat_jupyter.providers.search import Hit, NativeSearch
from seshat_jupyter.runtime.internals import turn_of
from seshat_jupyter.runtime.loop.budget import OverBudget
from seshat_jupyter.runtime.loop.requests import Requester
from seshat_jupyter.runtime.state.models import ModelChoice, choose_model
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.tools.web.needs import SEARCHING_PROVIDERS
from seshat_jupyter.tools.web.outbound import objection, refuse_secrets, require_allowed
from seshat_jupyter.tools.web.proxy import USER, GuardProxy
from seshat_jupyter.tools.web.untrusted import untrusted

MAX_QUERY_CHARACTERS = 500
MAX_RESULTS = 20

_NATIVE_SECONDS = 90
_INSTRUCTION = (
    "Search the web for the user's query. Say in a few sentences what the sources say, "
    "and cite them. Do not answer from memory."
)


async def search(context: ToolContext, query: str, max_results: int) -> ToolResult:
    if not query.strip() or len(query) > MAX_QUERY_CHARACTERS:
        raise WebError(f"A query has 1 to {MAX_QUERY_CHARACTERS} characters.")
    in_range("max_results", max_results, 1, MAX_RESULTS)
    refuse_secrets(context, query, "query")
    choice, failure = choose_model(context.settings), ""
    if choice.provider in SEARCHING_PROVIDERS:
        try:
            async with asyncio.timeout(_NATIVE_SECONDS):
                summary, hits = await _ask_provider(turn_of(context), choice, query)
            return _result(context, f"Searched with {choice.label}.", summary, hits, max_results)
        except (SeshatError, OverBudget, TimeoutError) as error:
            cause = shorten(str(error), 300) or "It did not answer in time."
            failure = f"The search of {choice.label} was not available. {cause} "
    if not find_spec("ddgs"):
        raise WebError(f"{failure}DuckDuckGo needs ddgs: pip install 'seshat-jupyter[web]'")
    for host in ("duckduckgo.com", "html.duckduckgo.com"):
        require_allowed(context, parse_url(host))
    try:
        hits = await _ask_duckduckgo(context, query, max_results)
    except WebError as error:
        raise WebError(f"{failure}{error}") from None
    return _result(context, f"{failure}Searched with DuckDuckGo.", "", hits, max_results)


async def _ask_provider(turn: TurnState, choice: ModelChoice, query: str) -> tuple[str, list[Hit]]:
    async def no(question: str) -> bool:
        return False

    endpoint = resolve_endpoint(
        choice.provider,
        choice.name,
        choice.base_url,
        choice.api_key,
        choice.headers,
        choice.api_key_command,
    )
    message = Message("user", (Text(query),))
    async with contextlib.aclosing(NativeSearch(endpoint)) as searcher:
        side = Requester(turn, searcher, await searcher.prepare(turn.emit, no), message)
        reply = await side.ask_aside(Request(_INSTRUCTION, [message], max_output_tokens=4_000))
    if not searcher.searches and not searcher.hits:
        raise WebError("It ran no search.")
    # A cited answer comes in pieces that split its sentences.
    return "".join(b.text for b in reply.message.blocks if isinstance(b, Text)), searcher.hits


async def _ask_duckduckgo(context: ToolContext, query: str, max_results: int) -> list[Hit]:
    """Only a proxy of our own keeps ddgs from the proxy variables, and within the address rules."""
    settings = context.settings

    async def way(url: Url) -> list[str] | SplitResult:
        require_allowed(context, url)
        return await route(url, settings.private_hosts, settings.web_proxy)

    async with contextlib.aclosing(GuardProxy(way)) as guard:
        proxy = (await guard.start()).replace("//", f"//{USER}:{guard.password}@")
        try:
            return await asyncio.to_thread(_run_ddgs, query, max_results, proxy)
        except WebError as error:
            raise WebError(" ".join([str(error), *guard.failures.values()])) from None


def _run_ddgs(query: str, max_results: int, proxy: str) -> list[Hit]:
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException

    try:
        engine = DDGS(proxy=proxy, timeout=15)
        # By default ddgs would send the query to many other engines too.
        rows = engine.text(query, max_results=max_results, backend="duckduckgo")
    except DDGSException as error:
        if "No results" in str(error):
            return []
        cause = "timed out" if "timed out" in str(error) else "could not be reached"
        raise WebError(f"DuckDuckGo {cause}. Try later, or fetch a known page.") from None
    return [Hit(row.get("title", ""), row.get("href", ""), row.get("body", "")) for row in rows]


def _result(
    context: ToolContext, lead: str, summary: str, hits: list[Hit], most: int
) -> ToolResult:
    def may_show(hit: Hit) -> bool:
        try:
            host = parse_url(hit.url).host
        except WebError:
            return False
        return not objection([context.intent], host, context.settings, False)

    shown = list(filter(may_show, hits))
    if not shown:
        said = f"{lead} Nothing was found, or the engine is limiting requests. Try other words."
        return plain(said)
    # A summary may draw on a source that a rule forbids.
    parts = [clip(summary.strip(), 3_000)] if summary.strip() and shown == hits else []
    for number, hit in enumerate(shown[:most], 1):
        title = shorten(hit.title, 150) or urlsplit(hit.url).netloc
        parts.append(f"[{number}] {title}\n{hit.url}\n{shorten(hit.snippet, 300)}".strip())
    return plain(f"{lead} Cite the URLs that you use.\n" + untrusted("\n\n".join(parts)))
