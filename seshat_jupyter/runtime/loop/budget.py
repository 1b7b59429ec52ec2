"""Spending caps, checked before each request, for a turn and all its subagents together."""

import asyncio
import math
from typing import Self

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.runtime.state.session_state import TurnState

# With less room than this, a request would only buy a reply that is cut off.
_LEAST_USEFUL_REPLY = 64


class OverBudget(Exception):
    """The next request could pass a cap."""


class Reservation:
    """Room under the caps for one request. Leaving the `with` block gives it back.

    Near a cap, requests go one at a time: what others hold but do not use is not lost.
    """

    def __init__(self, turn: TurnState, model: ModelInfo, input_tokens: int) -> None:
        self.input_tokens = input_tokens
        self._turn = turn
        self._model = model
        self._settled = asyncio.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._release()

    async def renew(self, whole: bool = False) -> int | None:
        """Hold room for the next attempt, and give its `reply_allowance`.

        `whole` is for a reply that cannot be told to be shorter.
        """
        turn, model, tokens = self._turn, self._model, self.input_tokens
        self._release()
        turn.check_budget(tokens)
        reserved = turn.session.reserved
        while reserved and not _fits_beside_others(turn, model, tokens):
            _allowance(turn, model, tokens, beside_others=False)
            await next(iter(reserved)).wait()
        room = _allowance(turn, model, tokens, beside_others=False, whole=whole)
        most = _most_usage(model, tokens, room or model.max_output_tokens)
        self._settled = asyncio.Event()
        reserved[self._settled] = (turn.lineage, most)
        return room

    def _release(self) -> None:
        self._turn.session.reserved.pop(self._settled, None)
        self._settled.set()


def has_caps(turn: TurnState) -> bool:
    names = ("max_turn_cost", "max_session_cost", "max_turn_tokens", "max_session_tokens")
    return any(getattr(payer.settings, name) for payer in turn.lineage for name in names)


def _fits_beside_others(turn: TurnState, model: ModelInfo, tokens: int) -> bool:
    try:
        return _allowance(turn, model, tokens, beside_others=True) is None
    except OverBudget:
        return False


def _allowance(
    turn: TurnState, model: ModelInfo, input_tokens: int, beside_others: bool, whole: bool = False
) -> int | None:
    rooms = []
    for payer in turn.lineage:
        in_turn, session = payer.spent, payer.session.conversation.usage
        for payers, most in turn.session.reserved.values() if beside_others else ():
            if payer in payers:
                in_turn += most
            if any(other.session is payer.session for other in payers):
                session += most
        rooms.append(reply_allowance(payer.settings, model, in_turn, session, input_tokens, whole))
    return min(filter(None, rooms), default=None)


def _most_usage(model: ModelInfo, input_tokens: int, output_tokens: int) -> Usage:
    cost = 0.0
    if price := model.price:
        cost = input_tokens * max(price.input, price.cache_write) + output_tokens * price.output
    return Usage(input_tokens, output_tokens, cost=cost / 1e6)


def reply_allowance(
    settings: Settings,
    model: ModelInfo,
    in_turn: Usage,
    session: Usage,
    input_tokens: int,
    whole: bool,
) -> int | None:
    """Return the longest reply that the caps leave room for, or None if they do not limit it."""
    allowances = []
    for span, spent in (("turn", in_turn), ("session", session)):
        if cap := getattr(settings, name := f"max_{span}_tokens"):
            said = f"{cap:,} tokens ({name}), with {spent.total_tokens:,} used"
            allowances.append((cap - spent.total_tokens - input_tokens, said, name))
        if cap := getattr(settings, name := f"max_{span}_cost"):
            room = _tokens_for_money(name, cap, spent, model, input_tokens)
            allowances.append((room, f"${cap:g} ({name}), with ${spent.cost:.4f} spent", name))
    if not allowances:
        return None
    room, said, name = min(allowances)
    if room < (model.max_output_tokens if whole else _LEAST_USEFUL_REPLY):
        raise OverBudget(f"The next request could pass the cap of {said}. {_way_on(name)}")
    return int(room) if room < model.max_output_tokens else None


def _way_on(name: str) -> str:
    anew = ", or start a new conversation with %agent_sessions reset" * ("session" in name)
    return f"To go on, raise it in the sidebar's Settings or with %agent_config {name} VALUE{anew}."


def _tokens_for_money(
    name: str, cap: float, spent: Usage, model: ModelInfo, input_tokens: int
) -> float:
    instead = f"Or set %agent_config {name} none, and use {name.replace('cost', 'tokens')}."
    if (price := model.price) is None:
        raise ConfigError(
            f"The price of {model.label} is unknown, so {name} cannot be kept and nothing was "
            "sent. Enter it in the sidebar's Settings, or give the prices setting in dollars a "
            f"million tokens: %agent_config prices {{{model.label!r}: "
            f"{{'input': PRICE, 'output': PRICE}}}}. {instead}"
        )
    if spent.cost is None:
        raise ConfigError(
            f"The price of an earlier request is unknown, so {name} cannot be kept and nothing "
            f"was sent. Start a new conversation with %agent_sessions reset. {instead}"
        )
    # A cache hit cannot be counted on.
    left = (cap - spent.cost) * 1e6 - input_tokens * max(price.input, price.cache_write)
    if left < 0:
        return 0
    return left / price.output if price.output else math.inf
