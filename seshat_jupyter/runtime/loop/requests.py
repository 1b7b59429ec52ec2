"""Sends a turn's requests: within the caps, and within the model's context window."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ContextOverflowError, ImageRejectedError
from seshat_jupyter.core.events import Emit, Notice, RequestStarted
from seshat_jupyter.core.messages import Message, ToolSchema, Usage
from seshat_jupyter.core.model import Confirm, ModelInfo, Provider, Reply, Request
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.runtime.loop.budget import Reservation, has_caps
from seshat_jupyter.runtime.prompt.compaction import compact, is_crowded
from seshat_jupyter.runtime.prompt.lasting_context import lasting_blocks
from seshat_jupyter.runtime.prompt.system_prompts import system_prompt
from seshat_jupyter.runtime.state.conversation import size_of
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.state.session_state import TurnState
from seshat_jupyter.runtime.toolset.surface import schema_tokens

_MOST_RECOVERIES = 3


async def connect(turn: TurnState) -> tuple[Provider, ModelInfo]:
    """Choose the turn's model, and get it ready to answer."""
    choice = choose_model(turn.settings)
    if choice.api_key:
        turn.session.privacy.redactor.learn("API_KEY", choice.api_key)
    detected = not turn.settings.model and choice.provider != "local"
    if detected and turn.session.turn_number == 1:
        turn.emit(Notice(f"Using {choice.label}, because {choice.source} is set."))

    provider = turn.session.host.models.get(choice)
    return provider, await _prepare(turn, getattr(provider, "prepare_at_once", provider.prepare))


async def _prepare(
    turn: TurnState, prepare: Callable[[Emit, Confirm], Awaitable[ModelInfo]]
) -> ModelInfo:
    async def confirm(question: str) -> bool:
        return await turn.ask(Question(question, ("Yes", "No"))) == "Yes"

    with turn.clock_stopped():
        turn.model = await prepare(turn.emit, confirm)
    return turn.model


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
        self._model = model._replace(price=self._own_price or model.price)
        self._tools: tuple[ToolSchema, ...] = ()
        self._prompt = prompt

    async def next_reply(self) -> Reply:
        emit = self._turn.emit
        self._tools = self._turn.session.sent_tools.for_request(self._conversation)
        is_first = not self._turn.replies
        if not is_first or has_caps(self._turn) or is_crowded(self._input_tokens(), self._model):
            await self._settle_model()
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

    async def _settle_model(self) -> None:
        """Only a first request that nothing limits may go without the price and the window."""
        if self._model.provisional:
            model = await _prepare(self._turn, self._provider.prepare)
            self._model = model._replace(price=self._own_price or model.price)

    def _input_tokens(self) -> int:
        conversation = self._conversation
        if conversation.counted:
            return conversation.tokens
        fixed = estimate_tokens(system_prompt(self._model)) + sum(map(schema_tokens, self._tools))
        return conversation.tokens + fixed

    async def _ask(self) -> Reply:
        conversation = self._conversation
        request = Request(
            system_prompt(self._model),
            tuple(conversation.messages),
            self._tools,
            cache_key=conversation.id,
            counted_tokens=conversation.tokens if conversation.counted else 0,
        )
        self._turn.emit(RequestStarted(self._model.label))
        reply = await self._send(request, self._input_tokens(), self._turn.emit)
        self._turn.charge(reply.usage)
        return reply

    async def ask_aside(self, request: Request) -> Reply:
        """Send a request that is no part of the conversation, but counts towards its caps."""
        await self._settle_model()
        size = estimate_tokens(request.system) + sum(map(size_of, request.messages))
        reply = await self._send(request, size, lambda event: None)
        self._turn.charge_aside(reply.usage)
        return reply

    async def _compact(self) -> bool:
        await self._settle_model()
        freed = await compact(self._conversation, self._model, self._prompt, self.ask_aside)
        if freed:
            self._turn.emit(Notice("The conversation was long, so its start was shortened."))
            if dropped := lasting_blocks(self._turn):
                self._conversation.add("note", Message("user", tuple(dropped)))
        return freed

    async def _send(self, request: Request, input_tokens: int, emit: Emit) -> Reply:
        turn, wanted = self._turn, request.max_output_tokens
        reservation = Reservation(turn, self._model, input_tokens)

        def remember(body: bytes) -> None:
            turn.session.last_request = body

        def count_lost(usage: Usage) -> None:
            reservation.input_tokens = max(input_tokens, usage.input_tokens)
            turn.charge_aside(self._priced(usage))

        async def fit(request: Request) -> Request:
            room = await reservation.renew()
            self.capped = room is not None
            limit = min(filter(None, (room, wanted)), default=None)
            return request._replace(max_output_tokens=limit)

        request = request._replace(on_send=remember, on_lost=count_lost, before_retry=fit)
        with reservation:
            try:
                reply = await self._provider.complete(await fit(request), emit)
            finally:  # A key that was fetched for this request is a secret from now on.
                for secret in getattr(self._provider, "fetched_secrets", ()):
                    self._turn.session.privacy.redactor.learn("API_KEY", secret)
        return reply._replace(usage=self._priced(reply.usage))

    def _priced(self, usage: Usage) -> Usage:
        return replace(usage, cost=self._own_price.cost(usage)) if self._own_price else usage
