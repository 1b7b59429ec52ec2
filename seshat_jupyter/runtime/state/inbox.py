"""News for the model that arrives while it works, such as a monitor's lines."""

from collections import deque

from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, replace_surrogates
from seshat_jupyter.runtime.state.privacy import Privacy

MAX_ITEMS = 200
MAX_CHARACTERS = 12_000


class Inbox:
    """Any thread may post. A turn reads it before each request; posting never starts one."""

    def __init__(self) -> None:
        self._items: deque[ToolResult] = deque(maxlen=MAX_ITEMS)

    def __bool__(self) -> bool:
        return bool(self._items)

    def post(self, text: str, without_values: str) -> None:
        """`without_values` is what the model gets instead under schema privacy."""
        self._items.append(ToolResult(text, without_values=without_values))

    def clear(self) -> None:
        self._items.clear()

    def take(self, privacy: Privacy) -> str:
        items = [self._items.popleft() for _ in range(len(self._items))]
        text = "\n".join(privacy.redact(privacy.for_model(item).text) for item in items)
        return text and f"<news>\n{replace_surrogates(clip(text, MAX_CHARACTERS))}\n</news>"
