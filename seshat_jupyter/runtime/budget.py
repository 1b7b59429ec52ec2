"""Spending caps, checked before each request."""

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.model import ModelInfo
from seshat_jupyter.core.settings import Settings

# With less room than this, a request would only buy a reply that is cut off.
_LEAST_USEFUL_REPLY = 64


class OverBudget(Exception):
    """The next request could pass a cap."""


def reply_allowance(
    settings: Settings, model: ModelInfo, turn: Usage, session: Usage, input_tokens: int
) -> int | None:
    """Return the longest reply that the caps leave room for, or None if they do not limit it."""
    allowances = []
    for span, spent in (("turn", turn), ("session", session)):
        if cap := getattr(settings, name := f"max_{span}_tokens"):
            said = f"{cap:,} tokens ({name}), with {spent.total_tokens:,} used"
            allowances.append((cap - spent.total_tokens - input_tokens, said))
        if cap := getattr(settings, name := f"max_{span}_cost"):
            room = _tokens_for_money(name, cap, spent, model, input_tokens)
            allowances.append((room, f"${cap:g} ({name}), with ${spent.cost:.4f} spent"))
    if not allowances:
        return None
    room, said = min(allowances)
    if room < _LEAST_USEFUL_REPLY:
        raise OverBudget(f"The next request could pass the cap of {said}.")
    return int(room) if room < model.max_output_tokens else None


def _tokens_for_money(
    name: str, cap: float, spent: Usage, model: ModelInfo, input_tokens: int
) -> float:
    if (price := model.price) is None or spent.cost is None:
        unknown = model.label if price is None else "an earlier request"
        raise ConfigError(
            f"The price of {unknown} is unknown, so {name} cannot be kept and nothing was sent. "
            f"Give it in the prices setting, or use {name.replace('cost', 'tokens')} instead."
        )
    # A cache hit cannot be counted on.
    left = (cap - spent.cost) * 1e6 - input_tokens * max(price.input, price.cache_write)
    if left < 0:
        return 0
    return left / price.output if price.output else model.max_output_tokens
