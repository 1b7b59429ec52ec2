"""A loopback proxy that connects only to checked addresses: the way out for Chromium and ddgs."""

import asyncio
import base64
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from urllib.parse import SplitResult, urlsplit

from seshat_jupyter.policy.addresses import PORTS, Url, WebError, bracketed, canonical_host
from seshat_jupyter.system.certificates import trusted_certificates
from seshat_jupyter.tools.web.fetch import proxy_login

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]
Route = Callable[[Url], Awaitable[list[str] | SplitResult]]

USER = "seshat"

_CONNECT_SECONDS = 5
_LONGEST_HEAD = 2**18
_REMEMBERED = 200
_OWN_HEADERS = (b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization")
_LOG_IN = (
    b"HTTP/1.1 407 Proxy Authentication Required\r\nproxy-authenticate: Basic realm=seshat\r\n"
    b"content-length: 0\r\nconnection: close\r\n\r\n"
)


async def connect(address: str, port: int) -> Stream:
    return await asyncio.open_connection(address, port, limit=_LONGEST_HEAD)


class GuardProxy:
    """Only pages know its password: not Chromium's own services, nor other users of the machine.

    Attributes:
        failures: Why the last connection to a host and port was refused or failed.
    """

    def __init__(self, route: Route) -> None:
        self.password = secrets.token_urlsafe(24)
        self.failures: dict[tuple[str, int], str] = {}
        self._route = route
        self._server: asyncio.Server | None = None
        self._open: dict[asyncio.Task[None], Url | None] = {}

    async def start(self) -> str:
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=_LONGEST_HEAD)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def cut(self, forbidden: Callable[[Url], object]) -> None:
        """End the connections that are no longer allowed, which the browser would go on using."""
        for task, url in self._open.items():
            if url and forbidden(url):
                task.cancel()

    async def aclose(self) -> None:
        if self._server:
            self._server.close()
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve((reader, writer)))
        self._open[task] = None
        task.add_done_callback(self._open.pop)
        task.add_done_callback(lambda task: writer.close())

    async def _serve(self, browser: Stream) -> None:
        with contextlib.suppress(
            OSError, EOFError, ValueError, asyncio.LimitOverrunError, WebError
        ):
            first, headers = await asyncio.wait_for(_read_head(browser[0]), 60)
            login = b"Basic " + base64.b64encode(f"{USER}:{self.password}".encode())
            if not secrets.compare_digest(_value(headers, b"proxy-authorization"), login):
                browser[1].write(_LOG_IN)
                return
            method, target, _ = first.decode("ascii").split(" ")
            url = _destination(method, target)
            if task := asyncio.current_task():
                self._open[task] = url
            key = (url.host, url.port)
            self.failures.pop(key, None)
            try:
                site, through = await self._dial(url, tunnel=method == "CONNECT")
            except WebError as error:
                self.failures = dict(list(self.failures.items())[-_REMEMBERED:]) | {key: str(error)}
                # An answer to a plain request would pass for the site's own page.
                browser[1].write(b"HTTP/1.1 403 Refused\r\n\r\n" if method == "CONNECT" else b"")
                return
            with contextlib.closing(site[1]):
                if method == "CONNECT":
                    browser[1].write(b"HTTP/1.1 200 Connected\r\n\r\n")
                else:
                    line = f"{method} {url if through else url.target} HTTP/1.1"
                    site[1].write(_closing(line.encode(), headers, _login_lines(through)))
                await _relay(browser, site, plain=method != "CONNECT")

    async def _dial(self, url: Url, tunnel: bool) -> tuple[Stream, SplitResult | None]:
        way = await self._route(url)
        if not isinstance(way, list):
            return await _through(way, url if tunnel else None), way
        for address in way:
            with contextlib.suppress(OSError):
                return await asyncio.wait_for(connect(address, url.port), _CONNECT_SECONDS), None
        raise WebError(f"{url.authority} could not be reached.")


def _destination(method: str, target: str) -> Url:
    parts = urlsplit(f"https://{target}" if method == "CONNECT" else target)
    if parts.scheme not in PORTS:
        raise ValueError(parts.scheme)
    path = target.partition("//")[2].removeprefix(parts.netloc) or "/"
    host = canonical_host(parts.hostname or "")
    return Url(parts.scheme, host, parts.port or PORTS[parts.scheme], path)


async def _through(proxy: SplitResult, tunnel_to: Url | None) -> Stream:
    """Connect to the host's own proxy."""
    host = proxy.hostname or ""
    with contextlib.ExitStack() as failing:
        try:
            async with asyncio.timeout(3 * _CONNECT_SECONDS):
                reader, writer = await connect(host, proxy.port or PORTS[proxy.scheme])
                failing.callback(writer.close)
                if proxy.scheme == "https":
                    trusted = await asyncio.to_thread(trusted_certificates)
                    await writer.start_tls(trusted, server_hostname=host)
                if tunnel_to:
                    place = f"{bracketed(tunnel_to.host)}:{tunnel_to.port}".encode()
                    lines = [b"CONNECT %s HTTP/1.1" % place, b"host: " + place]
                    writer.write(_head([*lines, *_login_lines(proxy)]))
                    if (status := _status((await _read_head(reader))[0])) != 200:
                        raise WebError(f"web_proxy refused {tunnel_to.host} with HTTP {status}.")
        except (OSError, EOFError, ValueError):
            raise WebError("The proxy in web_proxy could not be reached.") from None
        failing.pop_all()
    return reader, writer


async def _relay(browser: Stream, site: Stream, plain: bool) -> None:
    async def answer() -> None:
        # The browser would reuse a kept connection for other hosts, which were never checked.
        while plain:
            first, headers = await _read_head(site[0])
            if _status(first) == 407:  # Only we may ask the browser for the proxy's password.
                first = b"HTTP/1.1 502 Proxy Login Failed"
            if _status(first) >= 200:
                browser[1].write(_closing(first, headers, []))
                break
        await _pipe(site[0], browser[1])

    both = [asyncio.create_task(answer()), asyncio.create_task(_pipe(browser[0], site[1]))]
    try:
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in both:
            task.cancel()
        await asyncio.gather(*both, return_exceptions=True)


async def _pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while chunk := await reader.read(65_536):
        writer.write(chunk)
        await writer.drain()


async def _read_head(reader: asyncio.StreamReader) -> tuple[bytes, list[bytes]]:
    lines, size = [], 0
    while line := (await reader.readuntil(b"\n")).rstrip(b"\r\n"):
        lines.append(line)
        if (size := size + len(line)) > _LONGEST_HEAD:
            raise ValueError("The headers are too long.")
    first, *headers = lines
    return first, headers


def _status(first: bytes) -> int:
    return int(first.partition(b" ")[2][:3])


def _name(header: bytes) -> bytes:
    return header.partition(b":")[0].strip().lower()


def _value(headers: list[bytes], name: bytes) -> bytes:
    return next((line.partition(b":")[2].strip() for line in headers if _name(line) == name), b"")


def _login_lines(proxy: SplitResult | None) -> list[bytes]:
    login = proxy_login(proxy) if proxy else {}
    return [f"{name}: {value}".encode() for name, value in login.items()]


def _head(lines: list[bytes]) -> bytes:
    return b"\r\n".join(lines) + b"\r\n\r\n"


def _closing(first: bytes, headers: list[bytes], added: list[bytes]) -> bytes:
    kept = [line for line in headers if _name(line) not in _OWN_HEADERS]
    return _head([first, *kept, *added, b"Connection: close"])
