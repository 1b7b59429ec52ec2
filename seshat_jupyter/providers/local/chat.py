"""One request to the embedded server. Nothing is retried: no fault on loopback is a passing one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.model import Finish, Reply, Request
from seshat_jupyter.providers.encoded_messages import Json
from seshat_jupyter.providers.faults import Fault, explain
from seshat_jupyter.providers.local import fences
from seshat_jupyter.providers.local.server import Server, headers
from seshat_jupyter.providers.wires.base import Facts
from seshat_jupyter.providers.wires.chat import ChatWire

_EXAMPLES = "A few values of the text columns:"


class _LlamaWire(ChatWire):
    def settings(self, request: Request) -> Json:
        sampling = {} if self.facts.calls_tools else fences.sampling(request.messages)
        return super().settings(request) | sampling


async def complete(server: Server, request: Request, emit: Emit) -> Reply:
    wire = _LlamaWire(server.endpoint)
    wire.learn(Facts(server.context_window, sees_images=False, calls_tools=server.calls_tools))
    messages = list(with_examples(request.messages))
    messages = messages if server.calls_tools else fences.as_plain_chat(messages)
    body = wire.body(request, wire.history.encode(messages))
    request.on_send(body)
    reader = wire.reader(emit)
    try:
        await server.transport.stream(wire.path, headers(server.endpoint), body, reader.take)
        message = Message("assistant", tuple(reader.close()))
    except Fault as fault:
        raise await _explain(server, fault) from None
    finish: Finish = "tool_use" if message.calls else "end_turn"
    return Reply(message, reader.finish or finish, replace(reader.usage, cost=0.0))


def with_examples(messages: Sequence[Message]) -> Iterator[Message]:
    """Write out each line of examples where it first occurs, as reading is slow."""
    seen: set[str] = set()
    for message in messages:
        blocks = []
        for block in message.blocks:
            lines = block.examples.splitlines() if isinstance(block, Text) else []
            new = [line for line in lines if line not in seen]
            seen.update(new)
            blocks += [block, Text("\n".join([_EXAMPLES, *new]))] if new else [block]
        yield Message(message.role, tuple(blocks))


async def _explain(server: Server, fault: Fault) -> ModelError:
    if fault.kind in ("cut", "refused") and await server.child.wait(timeout=2) is not None:
        return ModelError(
            f"{server.label} crashed, and will be started again for the next prompt. "
            f"{server.child.last_words()}"
        )
    return explain(fault, server.endpoint)
