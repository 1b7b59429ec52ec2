"""The same streamed agent loop in each library. Run as `loops.py NAME`, in that one's environment.

For each line of input, a prompt, it holds a new conversation and prints what that cost. Each loop
returns how many text chunks reached its caller.
"""

import asyncio
import json
import os
import sys
import time

MOST_STEPS = 10_000
calls = []


def make_tool(number):
    def add(a: int, b: int) -> int:
        """Add two whole numbers.

        Args:
            a: The first number.
            b: The second number.
        """
        calls.append(a)
        return a + b

    add.__name__ = add.__qualname__ = f"add_{number}"
    return add


TOOLS = [make_tool(number) for number in range(20)]


def floor():
    import httpx

    client = httpx.AsyncClient(base_url=os.environ["OPENAI_BASE_URL"], timeout=60)
    functions = {tool.__name__: tool for tool in TOOLS}
    properties = {
        name: {"type": "integer", "description": f"The {place} number."}
        for name, place in (("a", "first"), ("b", "second"))
    }
    parameters = {"type": "object", "properties": properties, "required": ["a", "b"]}
    described = {"description": "Add two whole numbers.", "parameters": parameters}
    tools = [{"type": "function", "function": {"name": name, **described}} for name in functions]

    async def converse(prompt):
        messages = [{"role": "user", "content": prompt}]
        while True:
            text, wanted = [], []
            body = {"model": "gpt-4o", "stream": True, "messages": messages, "tools": tools}
            async with client.stream("POST", "/chat/completions", json=body) as response:
                async for line in response.aiter_lines():
                    if line.startswith("data: {"):
                        for choice in json.loads(line[6:])["choices"]:
                            wanted += choice["delta"].get("tool_calls", ())
                            if content := choice["delta"].get("content"):
                                text.append(content)
            if not wanted:
                return len(text)
            messages.append({"role": "assistant", "tool_calls": wanted})
            for call in wanted:
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                result = str(functions[name](**json.loads(arguments)))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

    return blocking(converse)


def seshat_session(client, **options):
    """A session that sends exactly the 20 tools, each call of which a rule has to allow."""
    names = [tool.__name__ for tool in TOOLS]
    profiles = {"bench": {"add": names}}
    options |= {"allow": names, "allowed": names, "profiles": profiles, "max_steps": MOST_STEPS}
    return client.create_session(profile="bench", **options)


def seshat_jupyter():
    from seshat_jupyter import Client, events
    from seshat_jupyter.runtime.internals import state_of

    client = Client()
    client.register_tools(TOOLS)

    def converse(prompt):
        text = []

        def on_event(event):
            if isinstance(event, events.TextChunk):
                text.append(event.text)

        with seshat_session(client) as session:
            session.submit_message(prompt, on_event=on_event)
            assert state_of(session).last_request.count(b'"parameters"') == len(TOOLS)
        return len(text)

    return converse


def openai_agents():
    import agents
    from openai import AsyncOpenAI

    agents.set_tracing_disabled(True)
    model = agents.OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI())
    agent = agents.Agent("bench", model=model, tools=[agents.function_tool(t) for t in TOOLS])

    async def converse(prompt):
        text = []
        run = agents.Runner.run_streamed(agent, prompt, max_turns=MOST_STEPS)
        async for event in run.stream_events():
            if event.type == "raw_response_event" and event.data.type.endswith("output_text.delta"):
                text.append(event.data.delta)
        return len(text)

    return blocking(converse)


def pydantic_ai():
    from pydantic_ai import Agent, PartDeltaEvent, PartStartEvent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel

    agent = Agent(OpenAIChatModel("gpt-4o"), tools=TOOLS)

    async def converse(prompt):
        text = []

        async def handle(context, events):
            async for event in events:
                if isinstance(event, PartDeltaEvent):
                    text.append(getattr(event.delta, "content_delta", ""))
                elif isinstance(event, PartStartEvent):
                    text.append(getattr(event.part, "content", ""))

        limits = UsageLimits(request_limit=MOST_STEPS)
        await agent.run(prompt, event_stream_handler=handle, usage_limits=limits)
        return sum(map(bool, text))

    return blocking(converse)


def blocking(converse):
    loop = asyncio.new_event_loop()
    return lambda prompt: loop.run_until_complete(converse(prompt))


if __name__ == "__main__":
    converse = globals()[sys.argv[1].replace("-", "_")]()
    for prompt in sys.stdin:
        calls.clear()
        started = time.process_time()
        chunks = converse(prompt.strip())
        cpu = time.process_time() - started
        print(json.dumps({"cpu": cpu, "calls": len(calls), "chunks": chunks}), flush=True)
