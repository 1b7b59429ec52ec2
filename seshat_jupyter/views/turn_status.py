"""The lines about a turn itself: a retry, and what it took."""

from seshat_jupyter.core.events import Retrying
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.core.results import Response
from seshat_jupyter.core.text import count


def retrying(event: Retrying) -> str:
    return f"{event.reason} Trying again in {event.delay:.1f} s…"


def footer(response: Response) -> str:
    """A turn that used no tokens has none."""
    if not (usage := response.usage).total_tokens:
        return ""
    tokens = count(usage.total_tokens, "token")
    if usage.cache_read_tokens:
        tokens += f" ({usage.cache_read_tokens:,} cached)"
    return " · ".join([response.model, tokens, cost(usage), duration(response.seconds)])


def cost(usage: Usage) -> str:
    if usage.cost is None:
        return "cost unknown"
    if usage.cost == 0:
        return "free"
    return f"${usage.cost:,.2f}" if usage.cost >= 1 else f"${max(usage.cost, 0.0001):.4f}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{seconds // 60:.0f} min {int(seconds % 60)} s"
