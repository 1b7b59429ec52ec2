"""HTTP/1.1 on 127.0.0.1, with keep-alive, slow and cut bodies, and a shutdown that is instant."""

import contextlib
import selectors
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any

from seshat_jupyter.testing.script import RecordedRequest


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    chunks: Sequence[bytes]
    delay: float = 0.0
    cut: bool = False


class Listener:
    """Answers each connection on a thread of its own."""

    def __init__(self, respond: Callable[[RecordedRequest], Response]) -> None:
        self.respond = respond
        self.hung_up = threading.Event()
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._socket.getsockname()[1]
        self._connections: set[socket.socket] = set()
        self._closing = False
        self._thread = threading.Thread(target=self._accept, name="scripted-model", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closing = True
        # Closing a socket does not wake `accept` on every system. A connection does.
        with socket.socket() as waker:
            waker.connect(("127.0.0.1", self.port))
            self._thread.join()
        self._socket.close()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            connection, address = self._socket.accept()
            if self._closing:
                connection.close()
                return
            self._connections.add(connection)
            threading.Thread(target=self._serve, args=(connection, address), daemon=True).start()

    def _serve(self, connection: socket.socket, address: Any) -> None:
        with connection, contextlib.suppress(OSError):
            _Handler(connection, address, self)  # type: ignore[arg-type]
        self._connections.discard(connection)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Listener  # type: ignore[assignment]

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(size)
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            if len(raw) < size:
                raise ConnectionResetError
            self._send(self.server.respond(RecordedRequest(self.path, headers, raw)))
        except OSError:
            self.close_connection = True
            self.server.hung_up.set()

    do_GET = do_POST

    def _send(self, response: Response) -> None:
        self.send_response_only(response.status)
        for name, value in {**response.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        frames = [b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in response.chunks if chunk]
        if response.cut:
            self.close_connection = True
        else:
            frames.append((frames.pop() if frames else b"") + b"0\r\n\r\n")
        if not response.delay:
            self.wfile.write(b"".join(frames))
            return
        with selectors.DefaultSelector() as selector:
            selector.register(self.connection, selectors.EVENT_READ)
            for frame in frames:
                # A client says nothing during a response, so a readable socket is a closed one.
                if selector.select(response.delay):
                    raise ConnectionResetError
                self.wfile.write(frame)

    def log_message(self, format: str, *args: Any) -> None:
        pass
