"""The MCP server. It only carries calls: the kernel decides on them."""

import asyncio
import contextlib
import os
from dataclasses import dataclass
from typing import Any

from seshat_jupyter import __version__
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.serving.catalogue import INSTRUCTIONS, catalogue
from seshat_jupyter.serving.kernels import Kernels, Link
from seshat_jupyter.system.channel import Json

PROGRESS_SECONDS = 1.0
# How long a kernel waits for a client that has been handed a question, and may never come back.
ANSWER_SECONDS = 600.0

_ALWAYS = {"type": "boolean", "title": "Do not ask again in this session", "default": False}
_FORM = {"type": "object", "properties": {"always": _ALWAYS}}


@dataclass
class _Call:
    link: Link
    id: int
    news: "asyncio.Queue[Json]"

    def answer(self, given: Any) -> None:
        always = (getattr(given, "content", None) or {}).get("always") is True
        allow = getattr(given, "action", None) == "accept"
        self.link.channel.send("answer", id=self.id, allow=allow, always=always)


class Server:
    def __init__(self, notebook: str | None) -> None:
        self._kernels = Kernels(notebook)
        self._asking: dict[str, tuple[_Call, asyncio.TimerHandle]] = {}

    async def serve(self) -> None:
        from mcp import server
        from mcp.server.stdio import stdio_server

        served: Any = server.Server(
            "seshat",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        async with stdio_server() as (read, write):
            await served.run(read, write, served.create_initialization_options())

    async def _list(self, context: Any, params: Any) -> Any:
        from mcp import types

        return types.ListToolsResult.model_validate({"tools": catalogue()})

    async def _call(self, context: Any, params: Any) -> Any:
        arguments, known = dict(params.arguments or {}), context.session.client_params
        client = (known.client_info.title or known.client_info.name) if known else ""
        try:
            if params.name == "list_notebooks":
                return _result({"text": self._kernels.listing()})
            if params.name == "use_notebook":
                said = await self._kernels.choose(str(arguments.get("notebook", "")), client)
                return _result({"text": said})
            if params.request_state:
                return await self._follow(context, self._resumed(params))
            link = await self._kernels.attached(client)
        except SeshatError as error:
            return _result({"text": str(error), "error": True})
        call = _Call(link, *link.begin(params.name, arguments, _can_ask(context)))
        return await self._follow(context, call)

    async def _follow(self, context: Any, call: _Call) -> Any:
        """Wait for its result. However else this ends, the kernel stops the call."""
        status, ticks, goes_on = "Waiting for the user's cell to finish.", 0, False
        try:
            while True:
                try:
                    async with asyncio.timeout(PROGRESS_SECONDS):
                        message = await call.news.get()
                except TimeoutError:
                    await context.session.report_progress(ticks := ticks + 1, None, status)
                    continue
                if message["type"] == "result":
                    return _result(message)
                if message["type"] == "status":
                    status = message["text"]
                elif not context.session.can_send_request:
                    goes_on = True
                    return self._hand_over(call, message["text"])
                else:
                    asking = asyncio.ensure_future(_ask(context, call, message["text"]))
                    _tasks.add(asking)
                    asking.add_done_callback(_tasks.discard)
        finally:
            if not goes_on:
                call.link.end(call.id)

    def _hand_over(self, call: _Call, text: str) -> Any:
        """The newer protocol has the client call again, with the answer."""
        from mcp import types

        def give_up() -> None:
            del self._asking[token]
            call.link.end(call.id)

        token = os.urandom(16).hex()
        self._asking[token] = (call, asyncio.get_running_loop().call_later(ANSWER_SECONDS, give_up))
        form = types.ElicitRequestFormParams(message=text, requested_schema=_FORM)
        requests: Any = {"approval": types.ElicitRequest(params=form)}
        return types.InputRequiredResult(input_requests=requests, request_state=token)

    def _resumed(self, params: Any) -> _Call:
        if params.request_state not in self._asking:
            raise SeshatError("That approval came too late, so the call did not run.")
        call, timer = self._asking.pop(params.request_state)
        timer.cancel()
        call.answer((params.input_responses or {}).get("approval"))
        return call


_tasks: set["asyncio.Future[None]"] = set()


async def _ask(context: Any, call: _Call, text: str) -> None:
    given = None
    with contextlib.suppress(Exception):  # A question that fails is a no.
        given = await context.session.elicit_form(text, _FORM, context.request_id)
    call.answer(given)


def _can_ask(context: Any) -> bool:
    offered = getattr(context.session.client_capabilities, "elicitation", None)
    return offered is not None and (offered.form is not None or offered.url is None)


def _result(message: Json) -> Any:
    from mcp import types

    content: list[Any] = [types.TextContent(text=message["text"])]
    content += (types.ImageContent(data=d, mime_type=kind) for d, kind in message.get("images", ()))
    return types.CallToolResult(content=content, is_error=bool(message.get("error")))
