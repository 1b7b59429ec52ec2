"""HTTP for one endpoint. Every failure comes out as a `Fault`."""

import asyncio
import base64
import contextlib
import json
import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from functools import lru_cache
from importlib import import_module
from typing import Any
from urllib.parse import quote, unquote, unquote_to_bytes, urlsplit

import httpcore

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.providers.credentials import credentials_for
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault, fault_from_body
from seshat_jupyter.system.certificates import trusted_certificates

# A model may think, or load into memory, for minutes before it says anything.
TIMEOUTS = {"connect": 5.0, "read": 600.0, "write": 120.0, "pool": None}
_LOOKUP_SECONDS = 10.0
_DRAIN_SECONDS = 0.25
_BROKEN = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.ProxyError,
    httpcore.TimeoutException,
    ssl.SSLError,
)


class Transport:
    """Uses httpcore: httpx on top of it loads slower, and logs each request into the notebook."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.credentials = credentials_for(endpoint)
        self._pool = _open_pool(endpoint)
        self._parsed = lru_cache(8)(_parse)
        self._headers = {
            "user-agent": "seshat-jupyter",
            "content-type": "application/json",
        }
        if endpoint.url.username:
            pair = unquote(f"{endpoint.url.username}:{endpoint.url.password or ''}")
            self._headers["authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"

    async def stream(
        self, path: str, headers: Mapping[str, str], body: bytes, take: Callable[[bytes], bool]
    ) -> None:
        """Post `body`, and give the response to `take` until it ends or `take` returns True."""
        async with self._response("POST", path, headers, body) as chunks:
            async for chunk in chunks:
                if take(chunk):
                    break
            # Only a response that was read to its end leaves the connection open for the next.
            with contextlib.suppress(TimeoutError, Fault, *_BROKEN):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in chunks:
                        await asyncio.sleep(0)

    async def look_up(self, path: str, headers: Mapping[str, str], body: bytes = b"") -> Any:
        """Return the JSON at `path`. With a body, the request is a POST."""
        try:
            async with (
                asyncio.timeout(_LOOKUP_SECONDS),
                self._response("POST" if body else "GET", path, headers, body) as chunks,
            ):
                content = await _read(chunks, 8 * 2**20)
        except TimeoutError:
            raise Fault("timeout") from None
        try:
            return json.loads(content)
        except (ValueError, RecursionError):
            raise fault_from_body(content[:65536], 200) from None

    async def aclose(self) -> None:
        await self._pool.aclose()

    @contextlib.asynccontextmanager
    async def _response(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Credentials that are refused may only be stale, so new ones are tried once."""
        credentials = self.credentials
        renewals = credentials.renewals if credentials else 0
        async with contextlib.AsyncExitStack() as stack:
            try:
                chunks = await stack.enter_async_context(self._send(method, path, headers, body))
            except Fault as fault:
                if not (credentials and fault.may_be_stale_key):
                    raise
                credentials.expire(renewals)
                chunks = await stack.enter_async_context(self._send(method, path, headers, body))
            yield chunks

    async def _all_headers(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> dict[str, str]:
        own = dict(self._endpoint.headers)
        if "anthropic-beta" in own and "anthropic-beta" in headers:
            own["anthropic-beta"] += f",{headers['anthropic-beta']}"
        merged = {**self._headers, **headers, **own}
        if self.credentials:
            await self.credentials.authorize(method, url, merged, body)
        return merged

    @contextlib.asynccontextmanager
    async def _send(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        address = self._endpoint.url_of(path)
        try:
            url = self._parsed(address)
            named = await self._all_headers(method, address, headers, body)
            sent = [(name.encode("ascii"), value.encode("ascii")) for name, value in named.items()]
        except UnicodeError as error:
            raise Fault("unreachable", str(error)) from None
        if b":" in url.host:  # httpcore would leave out the brackets of an IPv6 address.
            sent.insert(0, (b"host", urlsplit(address).netloc.encode()))
        try:
            async with self._pool.stream(
                method, url, headers=sent, content=body or None, extensions={"timeout": TIMEOUTS}
            ) as response:
                got = {k.decode().lower(): v.decode(errors="replace") for k, v in response.headers}
                chunks = response.aiter_stream()
                if "content-encoding" in got:
                    chunks = _unpacked(chunks, got["content-encoding"])
                if not 200 <= response.status < 300:
                    fault = fault_from_body(await _read(chunks, 65536), response.status)
                    fault.headers = got
                    if location := got.get("location"):
                        fault.detail = f"it redirects to {location}"
                    raise fault
                yield chunks
        except _BROKEN as error:
            raise _connection_fault(error) from None


def _parse(address: str) -> httpcore.URL:
    url = urlsplit(address)
    host = url.hostname or ""
    if not host.isascii():
        import idna

        host = idna.encode(host).decode()
    target = quote(url.path + (url.query and f"?{url.query}"), safe="%/?:@!$&'()*+,;=[]|")
    return httpcore.URL(scheme=url.scheme, host=host, port=url.port, target=target)


async def _unpacked(chunks: AsyncIterator[bytes], encoding: str) -> AsyncIterator[bytes]:
    import httpx

    packed = httpx.Response(200, headers={"content-encoding": encoding}, content=chunks)
    try:
        async for chunk in packed.aiter_bytes():
            yield chunk
    except httpx.DecodingError as error:
        raise Fault("garbled", str(error)) from None


async def _read(chunks: AsyncIterator[bytes], limit: int) -> bytes:
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        if len(content) > limit:
            break
    return bytes(content)


def _connection_fault(error: Exception) -> Fault:
    if isinstance(error, httpcore.ConnectTimeout):
        return Fault("unreachable", f"no answer in {TIMEOUTS['connect']:g} seconds")
    if isinstance(error, httpcore.TimeoutException):
        return Fault("timeout")
    if isinstance(error, httpcore.ProxyError):
        return Fault("unreachable", str(error))
    if isinstance(error, httpcore.ConnectError):
        final = "SSL" in str(error) or "certificate" in str(error).lower()
        return Fault("unreachable" if final else "refused", str(error))
    return Fault("cut")


def _through(address: str) -> httpcore.Proxy:
    url = urlsplit(address)
    if url.scheme.startswith("socks"):
        import_module("socksio")
    user, password = (unquote_to_bytes(part or "") for part in (url.username, url.password))
    return httpcore.Proxy(_parse(address), (user, password) if user or password else None)


def _open_pool(endpoint: Endpoint) -> httpcore.AsyncConnectionPool:
    proxy = endpoint.proxy
    secure = endpoint.url.scheme == "https"
    try:
        return httpcore.AsyncConnectionPool(
            # Loading the certificates takes tens of milliseconds, which plain HTTP has no use for.
            trusted_certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            _through(proxy.url) if proxy else None,
            max_connections=None,
            max_keepalive_connections=8,
            keepalive_expiry=60,
        )
    except OSError as error:
        raise ConfigError(
            f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}"
        ) from None
    except (ImportError, ValueError) as error:
        if proxy is None:
            raise
        remedy = "Run `%pip install socksio`" if isinstance(error, ImportError) else "Correct it"
        raise ConfigError(
            f"The proxy in {proxy.source} cannot be used. "
            f"{remedy}, or add {endpoint.url.hostname} to NO_PROXY."
        ) from None
