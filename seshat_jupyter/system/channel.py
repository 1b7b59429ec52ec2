"""JSON messages between two processes of one user. Nothing is unpickled."""

import contextlib
import json
import threading
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]

_POLL_SECONDS = 0.2
_MOST_BYTES = 200 * 10**6


class Channel:
    """Over a connection of `multiprocessing`. One thread listens, and any may send or close."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self.is_open = True

    def send(self, kind: str, **fields: object) -> None:
        """What is sent to an end that has gone is dropped. The listener finds that out."""
        with self._sending, contextlib.suppress(OSError):
            if self.is_open:
                self._connection.send_bytes(json.dumps({"type": kind, **fields}).encode())

    def listen(self) -> Iterator[Json]:
        try:
            with contextlib.suppress(OSError, EOFError, ValueError):
                while self.is_open:
                    if self._connection.poll(_POLL_SECONDS) and self.is_open:
                        yield json.loads(self._connection.recv_bytes(_MOST_BYTES))
        finally:
            self.is_open = False
            with self._sending:
                self._connection.close()

    def close(self) -> None:
        self.is_open = False
