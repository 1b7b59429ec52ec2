"""The scripted model: it takes one step of its script for each valid request."""

import itertools
import json
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from seshat_jupyter.core.numbers import SENT_BACK
from seshat_jupyter.testing.checks import BadRequestError, Json
from seshat_jupyter.testing.connection import Listener, Response
from seshat_jupyter.testing.script import (
    Answer,
    Call,
    Error,
    RawResponse,
    RecordedRequest,
    Reply,
    Step,
    WhenSentBack,
    reply,
)
from seshat_jupyter.testing.streams import FORMATS, WireFormat

_NO_RETRY = {"x-should-retry": "false"}


class ScriptedModel:
    """A server for Anthropic Messages, OpenAI Responses, Chat Completions and Ollama's own API.

    Each request takes the next reply: text, a `call`, `raw_call`, `reply`, `error` or
    `raw_response`, or a function from the `RecordedRequest` to one of those. What such a function
    raises is raised again when the `with` block ends. A history that the real APIs would refuse
    gets a 400 and takes no reply. Sent back for a number with no source, it stands by its answer
    and takes no reply either, unless the next is a `when_sent_back`.

    Args:
        require_key: Answer 401 to a request that does not carry `api_key`.
        record: False keeps `requests` empty, which saves memory in long runs.

    Attributes:
        requests: Every request for a reply, oldest first.
        metadata: JSON or a `raw_response` for other paths, such as `/api/show`. Requests for
            those are not recorded.
    """

    api_key = "scripted-key-0123456789"

    def __init__(
        self, replies: Iterable[Step] = (), *, require_key: bool = False, record: bool = True
    ) -> None:
        self.requests: list[RecordedRequest] = []
        self.metadata: dict[str, Any] = {
            "/api/show": {
                "capabilities": ["completion", "tools", "vision"],
                "model_info": {"general.parameter_count": 70 * 10**9, "x.context_length": 131_072},
            }
        }
        self._script: deque[Step] = deque()
        self._own_scripts: dict[str, deque[Step]] = {}
        self._last_answers: dict[int, Answer] = {}  # By the id of a script.
        self._require_key = require_key
        self._record = record
        self._call_numbers = itertools.count(1)
        self._failures: list[BaseException] = []
        self._listener: Listener | None = None
        self._running = False
        self.add(*([replies] if isinstance(replies, str) else replies))

    def __enter__(self) -> Self:
        self._listener = Listener(self._respond)
        self._running = True
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
        if self._failures:
            raise self._failures[0]

    def close(self) -> None:
        """Stop listening and drop every connection, as a server that dies would."""
        if self._running:
            self._running = False
            self._started.close()

    @property
    def base_url(self) -> str:
        return f"http://127.0.0.1:{self._started.port}/v1"

    @property
    def remaining(self) -> int:
        """How many replies are still in the scripts."""
        return len(self._script) + sum(map(len, self._own_scripts.values()))

    @property
    def hung_up(self) -> threading.Event:
        """Set once a client has left in the middle of a response."""
        return self._started.hung_up

    def add(self, *replies: Step) -> None:
        self._script.extend(map(_require_step, replies))

    def add_for(self, words: str, *replies: Step) -> None:
        """Add replies for the conversation whose first user message has these words.

        Agents that work in parallel then each follow their own script, whoever asks first.
        """
        self._own_scripts.setdefault(words, deque()).extend(map(_require_step, replies))

    def environment(self, provider: str = "compat") -> dict[str, str]:
        """The variables that point a kernel or a `Client` at this server."""
        return {
            "SESHAT_MODEL": f"{provider}:scripted",
            "SESHAT_BASE_URL": self.base_url,
            "SESHAT_API_KEY": self.api_key,
        }

    @property
    def _started(self) -> Listener:
        if self._listener is None:
            raise RuntimeError("Start the server first: `with ScriptedModel(...) as model:`.")
        return self._listener

    def _respond(self, request: RecordedRequest) -> Response:
        path = request.path.partition("?")[0]
        wire = next((wire for end, wire in FORMATS.items() if path.endswith(end)), None)
        if wire and self._record:
            self.requests.append(request)
        key = request.headers.get("api-key") or request.headers.get("authorization", "")
        if self._require_key and (key := key.removeprefix("Bearer ")) != self.api_key:
            return _failure(401, f"Incorrect API key provided: {key}", {})
        if wire is None:
            return self._look_up(path)
        try:
            # Parsed apart from `request.body`, so that a long recording holds only bytes.
            body = json.loads(request.raw.decode())
            wire.check(body)
        except BadRequestError as problem:
            return _failure(400, str(problem), {})
        except (ValueError, LookupError, TypeError, AttributeError) as problem:
            return _failure(400, f"Malformed request: {problem!r}", {})
        return self._render(self._next_answer(request, body), wire, body, len(request.raw))

    def _look_up(self, path: str) -> Response:
        if path not in self.metadata:
            return _failure(404, f"No such path: {path}", {})
        if isinstance(found := self.metadata[path], RawResponse):
            return Response(found.status, found.headers, found.chunks)
        return _json_response(200, found, {})

    def _script_for(self, body: Json) -> deque[Step]:
        if not self._own_scripts:
            return self._script
        items = body.get("messages") or body.get("input") or ()
        said = [items] if isinstance(items, str) else (m for m in items if m.get("role") == "user")
        opening = json.dumps(next(iter(said), ""))
        own = list(self._own_scripts.items())
        return next((s for words, s in own if json.dumps(words)[1:-1] in opening), self._script)

    def _next_answer(self, request: RecordedRequest, body: Json) -> Answer:
        script = self._script_for(body)
        last = self._last_answers.get(id(script))
        if last and _sends_back(body) and not (script and isinstance(script[0], WhenSentBack)):
            return last
        try:
            step = script.popleft()
        except IndexError:
            return Error(400, "The scripted model has no replies left.", _NO_RETRY)
        try:
            answer = _require_answer(step(request)) if callable(step) else step
            self._last_answers[id(script)] = answer
            return answer
        except BaseException as failure:  # pytest's own failures are not `Exception`s
            self._failures.append(failure)
            return Error(400, f"A function in the script raised {failure!r}", _NO_RETRY)

    def _render(self, answer: Answer, wire: WireFormat, body: Json, size: int) -> Response:
        if isinstance(answer, Error):
            return _failure(answer.status, answer.message, answer.headers)
        if isinstance(answer, RawResponse):
            return Response(answer.status, answer.headers, answer.chunks)
        scripted = answer if isinstance(answer, Reply) else reply(answer)
        scripted = replace(scripted, parts=tuple(map(self._numbered, scripted.parts)))
        written = sum(len(p if isinstance(p, str) else p.arguments) for p in scripted.parts)
        events = list(wire.content(scripted, body))
        if scripted.cut is False:
            events += wire.ending(scripted, scripted.usage or (size // 4, written // 4 + 1))
        elif scripted.cut is not True:
            del events[scripted.cut :]
        headers = {"content-type": wire.content_type}
        return Response(200, headers, events, scripted.chunk_delay, scripted.cut is not False)

    def _numbered(self, part: str | Call) -> str | Call:
        if isinstance(part, str):
            return part
        return replace(part, id=f"call_{next(self._call_numbers)}")


def _sends_back(body: Json) -> bool:
    items = body.get("messages") or body.get("input") or ()
    return not isinstance(items, str) and f'"{SENT_BACK}' in json.dumps(items[-1:])


def _require_step(step: Step) -> Step:
    return step if callable(step) else _require_answer(step)


def _require_answer(answer: Answer) -> Answer:
    if not isinstance(answer, Answer):
        raise TypeError(f"A scripted reply is text, call(), reply() or error(), not {answer!r}.")
    return answer


def _json_response(status: int, content: Any, headers: Mapping[str, str]) -> Response:
    body = json.dumps(content).encode()
    return Response(status, {"content-type": "application/json", **headers}, [body])


def _failure(status: int, message: str, headers: Mapping[str, str]) -> Response:
    return _json_response(status, {"type": "error", "error": {"message": message}}, headers)
