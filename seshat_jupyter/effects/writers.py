"""The doors of what raises no audit event: native writers, requests, shell escapes and threads."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from seshat_jupyter.effects.audit import run_command, start_program
from seshat_jupyter.effects.doors import Call, Guard, Table
from seshat_jupyter.effects.effect import Effect
from seshat_jupyter.effects.watch import Watch

_REMOTE = re.compile(r"(?!file:)\w{2,}://")
_FETCHES = ("GET", "HEAD", "OPTIONS")
_PATHS = ("file", "path", "where", "dest", "sink", "output_file", "base_dir", "file_name", "target")


def writing_to(watch: Watch, given: object, run: Callable[[], Any]) -> Any:
    if isinstance(given, str) and _REMOTE.match(given):
        _request(watch, "Write to", given)
    elif given and isinstance(given, str | os.PathLike):
        watch.changing(os.path.realpath(os.path.expanduser(given)))
    return run()


def writes_file(position: int) -> Guard:
    return lambda call: writing_to(call.watch, call.argument(position, *_PATHS), call.run)


def _request(watch: Watch, method: str, url: str) -> None:
    parts = urlsplit(url)
    port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    target = f"{parts.hostname}:{port}" if port else str(parts.hostname)
    # Neither a password nor a query's token belongs on a card or in the conversation.
    shown = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    effect = Effect("host", target, f"{method} {shown}", lasts=method not in _FETCHES)
    watch.clear(effect, same=target)
    watch.record(effect)


def _http_client(call: Call) -> Any:
    link, path = call.args[0], str(call.argument(2, "url"))
    scheme = "https" if link.default_port == 443 else "http"
    host, port = (
        (link._tunnel_host, link._tunnel_port) if link._tunnel_host else (link.host, link.port)
    )
    start = "" if "://" in path[:8] else f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
    _request(call.watch, str(call.argument(1, "method")), start + path)
    return call.run()


def _httpx(call: Call) -> Any:
    request = call.argument(1, "request")
    _request(call.watch, request.method, str(request.url))
    return call.run()


def _aiohttp(call: Call) -> Any:
    _request(call.watch, call.args[0].method, str(call.args[0].url))
    return call.run()


def _shell_escape(call: Call) -> Any:
    words = call.argument(2, "args") or [call.argument(1, "command")]
    run_command(call.watch, str(words[-1]) if "-c" in words else " ".join(map(str, words)))
    return call.watch.unwatched(call.run)


def _script_magic(call: Call) -> Any:
    script = f"%%{call.argument(1, 'line')}".strip() + f"\n{call.argument(2, 'cell')}"
    start_program(call.watch, script.strip(), script.strip())
    return call.watch.unwatched(call.run)


def _thread_start(call: Call) -> Any:
    call.watch.adopt(call.args[0])
    return call.run()


def _submit(call: Call) -> Any:
    call.args = (call.args[0], call.watch.carry(call.args[1]), *call.args[2:])
    return call.watch.unwatched(call.run)  # The pool's threads may be anyone's next.


_POLARS = "csv parquet ipc ipc_stream json ndjson avro delta"

DOORS: Table = {
    "polars": [
        ("DataFrame." + " ".join(f"write_{kind}" for kind in _POLARS.split()), writes_file(1)),
        ("LazyFrame." + " ".join(f"sink_{kind}" for kind in _POLARS.split()), writes_file(1)),
    ],
    "pyarrow.parquet": [("ParquetWriter.__init__", writes_file(1))],
    "pyarrow.csv": [("write_csv", writes_file(1))],
    "pyarrow.feather": [("write_feather", writes_file(1))],
    "pyarrow.dataset": [("write_dataset", writes_file(1))],
    "pandas": [("DataFrame.to_parquet", writes_file(1))],
    "http.client": [("HTTPConnection.putrequest", _http_client)],
    "httpx": [
        ("HTTPTransport.handle_request", _httpx),
        ("AsyncHTTPTransport.handle_async_request", _httpx),
    ],
    "aiohttp": [("ClientRequest.send", _aiohttp)],
    "pexpect": [("spawn.__init__", _shell_escape)],
    "IPython.core.magics.script": [("ScriptMagics.shebang", _script_magic)],
    "threading": [("Thread.start", _thread_start)],
    "concurrent.futures.thread": [("ThreadPoolExecutor.submit", _submit)],
}
