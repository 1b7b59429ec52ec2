"""The approvals and questions that wait for the person. The first answer, from anywhere, counts."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.views.ask_cards import edited_arguments
from seshat_jupyter.views.chat import ask_item


class Ask:
    def __init__(self, asked: ApprovalRequest | Question, on_answer: Callable[[Any], None]) -> None:
        self.on_answer = on_answer
        self.id = os.urandom(8).hex()
        self.asked = asked
        self.item = ask_item(asked) | {"id": self.id}
        self.answer: Any = None


class Asks:
    """Any thread may use it."""

    def __init__(self, on_change: Callable[[], None]) -> None:
        self._on_change = on_change
        self._lock = threading.Lock()
        self._open: dict[str, Ask] = {}

    def items(self) -> list[dict[str, Any]]:
        return [ask.item for ask in list(self._open.values())]

    @contextlib.contextmanager
    def waiting(
        self, asked: ApprovalRequest | Question, on_answer: Callable[[Any], None] = lambda _: None
    ) -> Iterator[Ask]:
        ask = Ask(asked, on_answer)
        self._open[ask.id] = ask
        try:
            self._on_change()
            yield ask
        finally:
            del self._open[ask.id]
            self._on_change()

    def answer(self, id: str, **given: Any) -> bool:
        """Take the sidebar's answer: `text`, or `allow` with a `scope`, `reason` or `edited`."""
        with self._lock:
            if (ask := self._open.get(id)) is None or ask.answer is not None:
                raise SeshatError("That has already been answered.")
            ask.answer = _answer_to(ask.asked, given)
        ask.on_answer(ask.answer)
        return True


def _answer_to(asked: ApprovalRequest | Question, given: dict[str, Any]) -> Decision | str:
    if isinstance(asked, Question):
        return str(given["text"])
    edited = edited_arguments(asked, given["edited"]) if "edited" in given else None
    return Decision(
        given["allow"], given.get("scope", "once"), edited, given.get("reason", "").strip()
    )
