"""HTTP for one endpoint. Every failure comes out as a `Fault`."""

import asyncio
import base64
import contextlib
import json
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.providers.credentials import credentials_for
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.faults import Fault, fault_from_body
from seshat_jupyter.system.certificates import trusted_certificates

# httpx imports its command line tool, and with it rich and click, wherever those are installed.
# That more than doubles its import time, and httpx carries on without.
_skip_command_line = "httpx" not in sys.modules
if _skip_command_line:
    sys.modules["httpx._main"] = None  # type: ignore[assignment]
try:
    import httpx
finally:
    if _skip_command_line:
        del sys.modules["httpx._main"]

# A model may think, or load into memory, for minutes before it says anything.
TIMEOUTS = {"connect": 5.0, "read": 600.0, "write": 120.0, "pool": None}
_LOOKUP_SECONDS = 10.0
_DRAIN_SECONDS = 0.25


class Transport:
    """Uses httpx's transport without its client, which logs each request into the notebook."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.credentials = credentials_for(endpoint)
        self._pool = _open_pool(endpoint)
        self._parsed = lru_cache(8)(httpx.URL)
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
        async with self._response("POST", path, headers, body) as response:
            chunks = response.aiter_bytes()
            async for chunk in chunks:
                if take(chunk):
                    break
            # Only a response that was read to its end leaves the connection open for the next.
            with contextlib.suppress(TimeoutError, httpx.RequestError):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    async for _ in chunks:
                        await asyncio.sleep(0)

    async def look_up(self, path: str, headers: Mapping[str, str], body: bytes = b"") -> Any:
        """Return the JSON at `path`. With a body, the request is a POST."""
        try:
            async with (
                asyncio.timeout(_LOOKUP_SECONDS),
                self._response("POST" if body else "GET", path, headers, body) as response,
            ):
                content = await _read(response, 8 * 2**20)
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
    ) -> AsyncIterator[httpx.Response]:
        """Credentials that are refused may only be stale, so new ones are tried once."""
        credentials = self.credentials
        renewals = credentials.renewals if credentials else 0
        async with contextlib.AsyncExitStack() as stack:
            try:
                response = await stack.enter_async_context(self._send(method, path, headers, body))
            except Fault as fault:
                if not (credentials and fault.may_be_stale_key):
                    raise
                credentials.expire(renewals)
                response = await stack.enter_async_context(self._send(method, path, headers, body))
            yield response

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
    ) -> AsyncIterator[httpx.Response]:
        url = self._endpoint.url_of(path)
        try:
            request = httpx.Request(
                method,
                self._parsed(url),
                headers=await self._all_headers(method, url, headers, body),
                content=body,
                extensions={"timeout": TIMEOUTS},
            )
        except (httpx.InvalidURL, UnicodeError) as error:
            raise Fault("unreachable", str(error)) from None
        try:
            response = await self._pool.handle_async_request(request)
            try:
                if not response.is_success:
                    fault = fault_from_body(await _read(response, 65536), response.status_code)
                    fault.headers = response.headers
                    if location := response.headers.get("location"):
                        fault.detail = f"it redirects to {location}"
                    raise fault
                yield response
            finally:
                await response.aclose()
        except (httpx.RequestError, ssl.SSLError) as error:
            raise _connection_fault(error) from None
        finally:
            # httpx's objects form cycles, which would keep each long body until a full collection.
            request.stream, request._content = httpx.ByteStream(b""), b""


async def _read(response: httpx.Response, limit: int) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_bytes():
        content += chunk
        if len(content) > limit:
            break
    return bytes(content)


def _connection_fault(error: Exception) -> Fault:
    if isinstance(error, httpx.ConnectTimeout):
        return Fault("unreachable", f"no answer in {TIMEOUTS['connect']:g} seconds")
    if isinstance(error, httpx.TimeoutException):
        return Fault("timeout")
    if isinstance(error, httpx.ProxyError):
        return Fault("unreachable", str(error))
    if isinstance(error, httpx.ConnectError):
        final = "SSL" in str(error) or "certificate" in str(error).lower()
        return Fault("unreachable" if final else "refused", str(error))
    if isinstance(error, httpx.DecodingError):
        return Fault("garbled", str(error))
    return Fault("cut")


def _open_pool(endpoint: Endpoint) -> httpx.AsyncHTTPTransport:
    proxy = endpoint.proxy
    secure = endpoint.url.scheme == "https"
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=8, keepalive_expiry=60)
    try:
        # Loading the certificates takes tens of milliseconds, which plain HTTP has no use for.
        verify = trusted_certificates() if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return httpx.AsyncHTTPTransport(verify, limits=limits, proxy=proxy.url if proxy else None)
    except OSError as error:
        raise ConfigError(
            f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}"
        ) from None
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        if proxy is None:
            raise
        remedy = "Run `%pip install socksio`" if isinstance(error, ImportError) else "Correct it"
        raise ConfigError(
            f"The proxy in {proxy.source} cannot be used. "
            f"{remedy}, or add {endpoint.url.hostname} to NO_PROXY."
        ) from None
