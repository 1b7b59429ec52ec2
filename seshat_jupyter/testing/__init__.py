"""A model server that follows a script, for tests of anything built on seshat-jupyter.

    with ScriptedModel([call("run_python", code="1 + 1"), "It is 2."]) as model:
        client = Client(model="compat:scripted", base_url=model.base_url)

It is a real HTTP server on 127.0.0.1 and needs only the standard library.
"""

from seshat_jupyter.testing.script import (
    RecordedRequest,
    call,
    error,
    raw_call,
    raw_response,
    reply,
    when_sent_back,
)
from seshat_jupyter.testing.server import ScriptedModel

__all__ = [
    "RecordedRequest",
    "ScriptedModel",
    "call",
    "error",
    "raw_call",
    "raw_response",
    "reply",
    "when_sent_back",
]
