"""A model behind an HTTP endpoint: setting up, retrying, and counting what it cost."""

import asyncio
from dataclasses import replace
from functools import partial

from seshat_jupyter.core.events import Emit, Notice, Retrying
from seshat_jupyter.core.headers import Headers
from seshat_jupyter.core.messages import Block, Message, ToolCall, Usage, new_call_id
from seshat_jupyter.core.model import Confirm, Finish, ModelInfo, Reply, Request
from seshat_jupyter.providers.billing import lost_usage, may_be_billed, whole_usage
from seshat_jupyter.providers.encoded_messages import Encoded
from seshat_jupyter.providers.endpoint import Endpoint, resolve_endpoint
from seshat_jupyter.providers.faults import Fault, cause, explain, retry_delay
from seshat_jupyter.providers.prices import FREE, Listing, find_listing
from seshat_jupyter.providers.wires.base import Facts, Wire
from seshat_jupyter.providers.wires.reader import Reader

_NO_RESPONSES = (
    "OperationNotSupported|operation is unsupported|api.version.{0,40}not supported"
    "|responses api.{0,40}(enabled|supported)|(support|supported (by|with)) (the )?responses"
    r"|model (is )?not supported(\.|$)"
)


class HostedProvider:
    """Reads the environment before each turn, so a corrected variable works at once."""

    def __init__(
        self,
        provider: str,
        name: str,
        base_url: str | None,
        api_key: str | None,
        context_window: int | None,
        headers: Headers = (),
        key_command: str | None = None,
    ) -> None:
        self._label = f"{provider}:{name}"
        self._resolve = partial(
            resolve_endpoint, provider, name, base_url, api_key, headers, key_command
        )
        self._context_window = context_window
        self._model: _Model | None = None

    def __repr__(self) -> str:
        return f"<HostedProvider {self._label}>"

    @property
    def fetched_secrets(self) -> set[str]:
        return self._model.endpoint.fetched.copy() if self._model else set()

    async def prepare(self, emit: Emit, confirm: Confirm) -> ModelInfo:
        return (await self._connect()).info()

    async def prepare_at_once(self, emit: Emit, confirm: Confirm) -> ModelInfo:
        """As `prepare`, but the answer is `provisional` if a look-up would hold it up."""
        model = await self._connect(waits=False)
        return model.info() if model.provisional else await self.prepare(emit, confirm)

    async def complete(self, request: Request, emit: Emit) -> Reply:
        model = self._model if self._model and self._model.described else await self._connect()
        return await model.complete(request, emit)

    async def aclose(self) -> None:
        model, self._model = self._model, None
        if model:
            model.lookup.cancel()
            await model.transport.aclose()

    async def _connect(self, waits: bool = True) -> "_Model":
        endpoint = self._resolve()
        if self._model and self._model.endpoint != endpoint:
            await self.aclose()
        model = self._model = self._model or _Model(endpoint, self._context_window)
        if model.provisional:
            await model.describe(waits)
        return model


class _Model:
    def __init__(self, endpoint: Endpoint, context_window: int | None) -> None:
        from seshat_jupyter.providers.transport import Transport

        self.endpoint = endpoint
        self.transport = Transport(endpoint)
        self.described = False
        self.provisional = True
        self._context_window = context_window
        self._listing = Listing()
        # An address with a deployment in it is of the older API, which has no Responses.
        older = endpoint.provider == "azure" and "/deployments/" in endpoint.url.path
        self._wire = _wire_for(endpoint, "chat" if older else endpoint.preset.wire)
        self.lookup = asyncio.create_task(find_listing(endpoint.preset.price_list, endpoint.name))

    async def describe(self, waits: bool) -> None:
        await asyncio.sleep(0)  # That is all it takes to find a listing that was seen before.
        provisional = not (waits or self.lookup.done())
        listing = Listing() if provisional else await asyncio.shield(self.lookup)
        preset = self.endpoint.preset
        window = self._context_window or listing.context_window
        sees_images = preset.seeing_models in self.endpoint.name.lower()
        facts = Facts(window or preset.context_window, sees_images=sees_images)
        if self.described:  # Its requests so far may have taught it more.
            facts = self._wire.facts._replace(context_window=facts.context_window)
        try:
            if self.transport.credentials:  # Ahead of the look-ups, whose time is short.
                await self.transport.credentials.current()
            known = bool(window) or provisional
            facts = await self._wire.discover(self.transport, facts, window_known=known)
        except Fault as fault:
            error = explain(fault, self.endpoint)
        else:
            self._listing = FREE if facts.free else listing
            self._wire.learn(facts)
            self.described, self.provisional = True, provisional
            return
        raise error  # Outside the handler, so that the fault is not kept as its context.

    def info(self) -> ModelInfo:
        facts = self._wire.facts
        return ModelInfo(
            self.endpoint.label,
            facts.context_window,
            self._wire.max_output_tokens,
            self._listing.price(),
            facts.sees_images,
            facts.small,
            facts.calls_tools,
            self.provisional,
        )

    async def complete(self, request: Request, emit: Emit) -> Reply:
        retries = 0
        while True:
            wire = self._wire
            encoded = wire.history.encode(request.messages)
            try:
                return await self._attempt(request, encoded, emit)
            except Fault as failure:
                fault = failure.with_traceback(None)
            bad_image = bool(encoded.images) and fault.blames_image
            if bad_image and fault.is_blindness:
                self._wire.learn(self._wire.facts._replace(sees_images=False))
            if bad_image or fault.is_overflow:
                delay = None
            elif self._leave_responses(wire, fault) or wire.adapt(fault, request, encoded):
                while wire.warnings:
                    emit(Notice(wire.warnings.pop(), "warning"))
                request = await request.before_retry(request)
                if fault.after_output:
                    emit(Retrying(cause(fault, self.endpoint), 0.0))
                continue
            else:
                delay = retry_delay(fault, retries)
            if delay is None:
                raise explain(fault, self.endpoint, has_images=bool(encoded.images))
            request = await request.before_retry(request)
            emit(Retrying(cause(fault, self.endpoint), delay))
            await asyncio.sleep(delay)
            retries += 1

    def _leave_responses(self, wire: Wire, fault: Fault) -> bool:
        """Some of Azure's regions and models have only Chat Completions."""
        if self.endpoint.provider != "azure" or wire.path != "/responses":
            return False
        no_route = fault.status in (404, 405) and not fault.says("DeploymentNotFound")
        if not (no_route or (fault.is_rejection and fault.says(_NO_RESPONSES))):
            return False
        if self._wire is wire:  # A request in parallel may have been first.
            self._wire = _wire_for(self.endpoint, "chat")
            self._wire.learn(wire.facts)
        return True

    async def _attempt(self, request: Request, encoded: Encoded, emit: Emit) -> Reply:
        wire = self._wire
        body = wire.body(request, encoded)
        request.on_send(body)
        reader = wire.reader(emit)
        try:
            await self.transport.stream(wire.path, wire.headers(encoded), body, reader.take)
            blocks = reader.close()
            await self._await_price(reader)
        except BaseException as error:
            if may_be_billed(error):
                try:
                    await self._await_price(reader)
                finally:
                    lost = lost_usage(reader, request, body, encoded)
                    request.on_lost(self._priced(lost, reader))
            if isinstance(error, Fault):
                error.after_output = reader.has_emitted
            raise
        message = Message("assistant", tuple(map(self._with_unique_id, map(wire.as_named, blocks))))
        finish: Finish = "tool_use" if message.calls else "end_turn"
        usage = whole_usage(reader.usage, message.blocks, body, encoded)
        return Reply(message, reader.finish or finish, self._priced(usage, reader))

    async def _await_price(self, reader: Reader) -> None:
        """A first look-up runs beside the request, and has usually ended long before it."""
        if self.provisional and reader.cost is None:
            self._listing = await asyncio.shield(self.lookup)

    def _priced(self, usage: Usage, reader: Reader) -> Usage:
        cost = self._listing.cost(usage) if reader.cost is None else reader.cost
        return replace(usage, cost=cost)

    def _with_unique_id(self, block: Block) -> Block:
        """Some servers give no ids, or the same ones in every reply."""
        if isinstance(block, ToolCall):
            taken = self._wire.history.call_ids
            if not block.id or block.id in taken:
                block = replace(block, id=new_call_id())
            taken.add(block.id)
        return block


def _wire_for(endpoint: Endpoint, wire: str) -> "Wire":
    """Only the format in use is imported."""
    match wire:
        case "bedrock" | "vertex":
            from seshat_jupyter.providers.wires.claude_clouds import BedrockWire, VertexWire

            return BedrockWire(endpoint) if wire == "bedrock" else VertexWire(endpoint)
        case "anthropic":
            from seshat_jupyter.providers.wires.anthropic import AnthropicWire

            return AnthropicWire(endpoint)
        case "responses":
            from seshat_jupyter.providers.wires.responses import ResponsesWire

            return ResponsesWire(endpoint)
        case "ollama":
            from seshat_jupyter.providers.wires.ollama import OllamaWire

            return OllamaWire(endpoint)
    from seshat_jupyter.providers.wires.chat import ChatWire

    return ChatWire(endpoint)
