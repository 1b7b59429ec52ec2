"""Sends a turn's requests: within the caps, and within the model's context window."""

from dataclasses import asdict, replace

from seshat_jupyter.core.errors import ContextOverflowError, ImageRejectedError
from seshat_jupyter.core.events import Emit, Notice, RequestStarted
from seshat_jupyter.core.messages import Message, ToolSchema, Usage
from seshat_jupyter.core.model import ModelInfo, Provider, Reply, Request
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.runtime.prompt.compaction import compact, is_crowded
from seshat_jupyter.runtime.prompt.lasting_context import lasting_blocks
from seshat_jupyter.runtime.prompt.system_prompts import system_prompt
from seshat_jupyter.runtime.state.conversation import size_of
from seshat_jupyter.runtime.tool_context import TurnState
from seshat_jupyter.runtime.toolset.surface import schema_tokens

_MOST_RECOVERIES = 3


class Requester:
    """`capped` says that a cap limited the last reply."""

    def __init__(
        self,
        turn: TurnState,
        provider: Provider,
        model: ModelInfo,
        prompt: Message,
    ) -> None:
        self.capped = False
        self._turn = turn
        self._conversation = turn.session.conversation
        self._provider = provider
        self._own_price = dict(turn.settings.prices).get(model.label)
        self._model = replace(model, price=self._own_price or model.price)
        self._tools: tuple[ToolSchema, ...] = ()
        self._prompt = prompt

    @property
    def usage(self) -> Usage:
        """What the turn has spent, its subagents included."""
        return self._turn.spent

    async def next_reply(self) -> Reply:
        emit = self._turn.emit
        self._tools = self._turn.session.sent_tools.for_request(self._conversation)
        if is_crowded(self._input_tokens(), self._model):
            await self._compact()
        for _ in range(_MOST_RECOVERIES):
            try:
                return await self._ask()
            except ImageRejectedError as error:
                if not self._conversation.drop_images():
                    raise
                emit(Notice(f"Going on without images. {error}", "warning"))
            except ContextOverflowError:
                if not await self._compact():
                    raise
        return await self._ask()

    def _input_tokens(self) -> int:
        conversation = self._conversation
        if conversation.counted:
            return conversation.tokens
        fixed = estimate_tokens(system_prompt(self._model)) + sum(map(schema_tokens, self._tools))
        return conversation.tokens + fixed

    async def _ask(self) -> Reply:
        messages = tuple(self._conversation.messages)
        request = Request(
            system_prompt(self._model), messages, self._tools, cache_key=self._conversation.id
        )
        self._turn.emit(RequestStarted(self._model.label))
        return await self._send(request, self._input_tokens(), self._turn.emit)

    async def ask_aside(self, request: Request) -> Reply:
        """Send a request that is no part of the conversation, but counts towards its caps."""
        size = estimate_tokens(request.system) + sum(map(size_of, request.messages))
        reply = await self._send(request, size, lambda event: None)
        self._conversation.add("aside", usage=asdict(reply.usage))
        return reply

    async def _compact(self) -> bool:
        freed = await compact(self._conversation, self._model, self._prompt, self.ask_aside)
        if freed:
            self._turn.emit(Notice("The conversation was long, so its start was shortened."))
            if dropped := lasting_blocks(self._turn):
                self._conversation.add("note", Message("user", tuple(dropped)))
        return freed

    async def _send(self, request: Request, input_tokens: int, emit: Emit) -> Reply:
        session = self._turn.session

        def remember(body: bytes) -> None:
            session.last_request = body

        async with session.ledger.reserving(self._turn, self._model, input_tokens) as room:
            self.capped = room is not None
            limit = min(filter(None, (room, request.max_output_tokens)), default=None)
            request = replace(request, max_output_tokens=limit, on_send=remember)
            reply = await self._provider.complete(request, emit)
        if self._own_price:
            reply = replace(
                reply, usage=replace(reply.usage, cost=self._own_price.cost(reply.usage))
            )
        self._turn.charge(reply.usage)
        return reply
