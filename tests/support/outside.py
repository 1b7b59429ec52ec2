"""An outside agent: the SDK's client, with `seshat mcp` as its server."""

import contextlib
import os
import sys

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types


class Outside:
    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def start(self, tool, progress=None, **arguments):
        """Return a future, which can be cancelled."""

        async def heard(done, total, message):
            progress.append(message)

        async def call():
            listener = heard if progress is not None else None
            return await self.client.call_tool(tool, arguments, progress_callback=listener)

        return self._portal.start_task_soon(call)

    def call(self, tool, **arguments):
        return self.start(tool, **arguments).result(60)

    def text(self, tool, **arguments):
        return self.call(tool, **arguments).content[0].text

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self.client.list_tools).tools}


@contextlib.contextmanager
def outside_agent(*arguments, name="Test agent", answer=None, cwd=None, home=None, **options):
    """`answer` is given each question, and returns whether the user says yes."""

    async def elicit(context, params):
        return types.ElicitResult(
            action="accept" if answer(params.message) else "decline", content={}
        )

    server = StdioServerParameters(
        command=sys.executable,
        args=["-m", "seshat_jupyter", "mcp", *arguments],
        env=dict(os.environ) | ({"SESHAT_HOME": home} if home else {}),
        cwd=cwd,
    )
    info = types.Implementation(name=name, version="1")
    client = Client(server, client_info=info, elicitation_callback=answer and elicit, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Outside(portal, client)
