"""One HTTP request within the address rules, and within limits of size and time."""

import asyncio
import base64
import contextlib
import zlib
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import SplitResult, unquote, urljoin

import httpx

from seshat_jupyter.core.text import shorten
from seshat_jupyter.policy import addresses
from seshat_jupyter.policy.addresses import Url, WebError, bracketed, parse_url
from seshat_jupyter.runtime.tool_context import ToolContext
from seshat_jupyter.system.certificates import trusted_certificates
from seshat_jupyter.tools.web.outbound import require_allowed

MAX_REDIRECTS = 5

_CONNECT_SECONDS = 5.0
_HEADERS = {"user-agent": "seshat-jupyter", "accept": "*/*", "accept-encoding": "gzip"}


@dataclass(frozen=True, slots=True)
class Fetched:
    """The last response, whatever its status. `headers` have lower-case names."""

    url: Url
    status: int
    headers: Mapping[str, str]
    content: bytes

    @property
    def media_type(self) -> str:
        return _media_type(self.headers)


async def fetch(
    context: ToolContext,
    url: Url,
    *,
    max_bytes: int,
    seconds: float = 15,
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    check_type: Callable[[str], None] = lambda media_type: None,
    on_redirect: Callable[[Url, Url], Awaitable[Url]] | None = None,
) -> Fetched:
    """GET `url`, or POST `body` to it. A POST is sent once, and follows no redirect.

    Args:
        max_bytes: The largest body, both as sent and unpacked.
        seconds: For all requests together, without the time spent in `on_redirect`.
        headers: Sent only to the first URL's own origin.
        check_type: Raises to refuse a successful response before its body is read.
        on_redirect: Clears a redirect. Without it, one to a host that a rule names is refused.

    Raises:
        WebError: It was refused, or no whole response came.
    """
    require_allowed(context, url)
    first, clock, left = url, asyncio.get_running_loop().time, seconds
    for _ in range(MAX_REDIRECTS + 1):
        at_home = (url.scheme, url.authority) == (first.scheme, first.authority)
        sent, started = {**_HEADERS, **((at_home and headers) or {})}, clock()
        try:
            async with asyncio.timeout(left), _response(context, url, sent, body) as response:
                location = response.headers.get("location")
                if not location or body is not None or not response.has_redirect_location:
                    if response.is_success:
                        check_type(_media_type(response.headers))
                    content = await _read(response, max_bytes)
                    return Fetched(url, response.status_code, dict(response.headers), content)
        except (TimeoutError, httpx.TimeoutException):
            raise WebError(f"{url.host} did not answer in time ({seconds:g} s).") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, zlib.error) as error:
            cause = shorten(str(error), 160) or type(error).__name__
            raise WebError(f"The request to {url.host} failed: {cause}") from None
        left -= clock() - started
        target = _redirect_target(url, location)
        if on_redirect is None:
            require_allowed(context, target)
        url = await on_redirect(url, target) if on_redirect else target
    raise WebError(f"{first.host} redirected more than {MAX_REDIRECTS} times.")


def _redirect_target(url: Url, location: str) -> Url:
    try:
        return parse_url(urljoin(str(url), location))
    except (WebError, ValueError) as error:
        raise WebError(f"{url.host} redirects to a URL that is refused. {error}") from None


def _media_type(headers: Mapping[str, str]) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def proxy_login(proxy: SplitResult) -> dict[str, str]:
    pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
    login = {"proxy-authorization": f"Basic {base64.b64encode(pair).decode()}"}
    return login if proxy.username else {}


async def open_transport(proxy: SplitResult | None) -> httpx.AsyncBaseTransport:
    """A transport, unlike a client, reads no proxy variable and logs nothing into the notebook."""
    trusted = await asyncio.to_thread(trusted_certificates)
    if proxy is None:
        return httpx.AsyncHTTPTransport(trusted)
    through = httpx.Proxy(
        f"{proxy.scheme}://{proxy.netloc.rpartition('@')[2]}",
        ssl_context=trusted if proxy.scheme == "https" else None,
        headers=proxy_login(proxy),
    )
    return httpx.AsyncHTTPTransport(trusted, proxy=through)


@contextlib.asynccontextmanager
async def _response(
    context: ToolContext, url: Url, headers: Mapping[str, str], body: bytes | None
) -> AsyncIterator[httpx.Response]:
    settings = context.settings
    way = await addresses.route(url, settings.private_hosts, settings.web_proxy)
    proxy, hosts = (None, way) if isinstance(way, list) else (way, [url.host])
    async with await open_transport(proxy) as transport:
        for host in hosts:
            request = httpx.Request(
                "GET" if body is None else "POST",
                f"{url.scheme}://{bracketed(host)}:{url.port}{url.target}",
                headers={**headers, "host": url.authority},
                content=body,
                # The certificate must be that of the name, though we connect to its address.
                extensions={"timeout": {"connect": _CONNECT_SECONDS}}
                | ({} if proxy else {"sni_hostname": url.host}),
            )
            try:
                response = await transport.handle_async_request(request)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if host == hosts[-1]:
                    raise
                continue
            async with contextlib.aclosing(response):
                yield response
            return


async def _read(response: httpx.Response, limit: int) -> bytes:
    """Unpacks by hand: httpx would unpack a whole chunk, however large that comes out."""
    too_large = WebError(f"The response is past the limit of {limit / 1e6:g} MB.")
    declared = response.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limit:
        raise too_large
    encoding = response.headers.get("content-encoding", "").strip().lower()
    if encoding in ("br", "zstd", "compress") or "," in encoding:
        raise WebError("The response is compressed in a way that was not asked for.")
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        if len(content) > limit:
            raise too_large
    if encoding not in ("gzip", "x-gzip", "deflate"):
        return bytes(content)
    if len(unpacked := await asyncio.to_thread(_unpack, bytes(content), limit)) > limit:
        raise too_large
    return unpacked


def _unpack(packed: bytes, limit: int) -> bytes:
    # Some servers send deflate without its header.
    bits = 32 + zlib.MAX_WBITS if packed.startswith((b"\x1f\x8b", b"\x78")) else -zlib.MAX_WBITS
    unpacker = zlib.decompressobj(bits)
    content = unpacker.decompress(packed, limit + 1)
    if packed and len(content) <= limit and not unpacker.eof:
        raise zlib.error("its compressed body is cut short")
    return content
