"""A local web site, and a fake internet on which made-up public names lead to it."""

import asyncio
import contextlib
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from seshat_jupyter.policy import addresses
from seshat_jupyter.tools.web import fetch, proxy

# Nothing connects to it: the fake internet hands such connections to the local site.
PUBLIC = "93.184.216.34"


@dataclass
class Visit:
    method: str
    path: str
    headers: dict
    body: bytes


def answer(body="", type="text/html; charset=utf-8", status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    content = body.encode() if isinstance(body, str) else body
    return status, ({"content-type": type} if type else {}) | named, content


def redirect(location):
    return answer(status=302, location=location)


class Site:
    """`pages` maps a path to HTML, an `answer`, or a function from a `Visit` to either."""

    def __init__(self, tls=None):
        self.pages, self.visits, self.connections = {}, [], 0
        site = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def handle(self):
                site.connections += 1
                with contextlib.suppress(OSError):
                    super().handle()

            def do_GET(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                site.visits.append(visit := Visit(self.command, self.path, headers, body))
                page = site.pages.get(self.path.partition("?")[0], answer("No page", status=404))
                page = page(visit) if callable(page) else page
                status, sent, content = answer(page) if isinstance(page, str) else page
                self.send_response(status)
                for name, value in ({"content-length": len(content)} | sent).items():
                    if value is not None:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)
                self.close_connection = "content-length" in sent

            do_POST = do_CONNECT = do_GET

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.host = f"127.0.0.1:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def hosts(self):
        return {visit.headers["host"] for visit in self.visits}

    def paths(self):
        return [visit.path for visit in self.visits if "favicon" not in visit.path]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Internet:
    """Every `*.test` name is public unless `names` says otherwise. `dialled` lists connections.

    PUBLIC leads to `site`. Any other connection fails, unless it is to a port in `local`.
    """

    def __init__(self, monkeypatch, site):
        self.site, self.names, self.dialled, self.looked_up = site, {}, [], []
        self.local = {site.port}
        internet, open_transport = self, fetch.open_transport

        class Rerouted(httpx.AsyncBaseTransport):
            def __init__(self, real):
                self.real = real

            async def handle_async_request(self, request):
                usual = addresses.PORTS[request.url.scheme]
                port = internet._port(request.url.host, request.url.port or usual)
                request.url = request.url.copy_with(host="127.0.0.1", port=port)
                return await self.real.handle_async_request(request)

            async def aclose(self):
                await self.real.aclose()

        async def transport(through):
            if through:
                self._port(through.hostname, through.port)
                return await open_transport(through)
            return Rerouted(await open_transport(None))

        async def connect(address, port):
            try:
                return await asyncio.open_connection("127.0.0.1", self._port(address, port))
            except httpx.ConnectError as error:
                raise OSError(str(error)) from None

        monkeypatch.setattr(addresses, "resolve", self._resolve)
        monkeypatch.setattr(fetch, "open_transport", transport)
        monkeypatch.setattr(proxy, "connect", connect)

    async def _resolve(self, host, port):
        self.looked_up.append(host)
        found = self.names.get(host, [PUBLIC] if host.endswith(".test") else [])
        return found() if callable(found) else found

    def _port(self, address, port):
        self.dialled.append(address)
        if address == PUBLIC:
            return self.site.port
        if address == "127.0.0.1" and port in self.local:
            return port
        raise httpx.ConnectError(f"The fake internet has no {address}:{port}")
