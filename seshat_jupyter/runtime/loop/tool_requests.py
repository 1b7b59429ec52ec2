"""Holds the requests that tools send themselves, such as for an image, to the spending caps."""

import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace

from seshat_jupyter.core.errors import ConfigError, PlainError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.providers.billing import may_be_billed
from seshat_jupyter.providers.endpoint import Endpoint
from seshat_jupyter.providers.prices import find_listing
from seshat_jupyter.providers.wires.reader import number
from seshat_jupyter.runtime.loop.budget import OverBudget, Reservation
from seshat_jupyter.runtime.state.session_state import TurnState

_PRICE_LISTS = {"api.openai.com": "openai"}


class Bill:
    """An estimate, until the reply says better."""

    def __init__(self, estimate: Usage) -> None:
        self.usage = estimate

    def read(self, reply: bytes | bytearray) -> None:
        with contextlib.suppress(
            ValueError, LookupError, TypeError, AttributeError, RecursionError
        ):
            counts = json.loads(reply)["usage"]
            sent = number(counts.get("input_tokens") or counts.get("prompt_tokens"))
            made = number(counts.get("output_tokens") or counts.get("completion_tokens"))
            self.usage = Usage(sent or self.usage.input_tokens, made or self.usage.output_tokens)


@contextlib.asynccontextmanager
async def within_caps(
    turn: TurnState, endpoint: Endpoint, estimate: Usage, medium: str = ""
) -> AsyncIterator[Bill]:
    """Refuse a request that the caps leave no room for, and count it however it ends."""
    price = dict(turn.settings.prices).get(endpoint.label)
    if price is None:
        price_list = _PRICE_LISTS.get(endpoint.url.hostname or "")
        price = (await find_listing(price_list, endpoint.name, medium)).price()
    model = ModelInfo(endpoint.label, estimate.total_tokens, estimate.output_tokens, price)
    bill = Bill(estimate)

    def charge() -> None:
        turn.charge_aside(replace(bill.usage, cost=price.cost(bill.usage) if price else None))

    with Reservation(turn, model, estimate.input_tokens) as reservation:
        try:
            await reservation.renew(whole=True)
        except (OverBudget, ConfigError) as refusal:
            raise PlainError(str(refusal)) from None
        try:
            yield bill
        except BaseException as error:
            if may_be_billed(error):
                charge()
            raise
        charge()
