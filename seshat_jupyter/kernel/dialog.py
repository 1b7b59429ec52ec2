"""Asks the person at the keyboard: with buttons where they work, else with `input()`."""

import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING

from seshat_jupyter.core.approval import ApprovalRequest, Decision, Question
from seshat_jupyter.kernel.cell_copies import CellCopies
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.tap import Tap, can_tap, hears_on_this_thread
from seshat_jupyter.views.ask_cards import settled_pause
from seshat_jupyter.views.card_html import draw_ask, draw_card
from seshat_jupyter.views.cell import CellView
from seshat_jupyter.views.html import note
from seshat_jupyter.views.terminal import TerminalView, type_answer, type_decision, typed

if TYPE_CHECKING:
    from seshat_jupyter.kernel.asks import Ask
    from seshat_jupyter.kernel.sidebar.feed import Feed

Asked = ApprovalRequest | Question

# How long a frontend has to show a widget, before and after it has shown that it can.
FIRST_WIDGET_SECONDS = 3.0
LATER_WIDGET_SECONDS = 30.0

_AGAIN = object()


class Dialog:
    """An answer is a `Decision` for a request, text for a question, or None if nobody gave one."""

    def __init__(
        self, frontend: Frontend, copies: CellCopies | None, serve_panels: Callable[[], None]
    ) -> None:
        self._frontend = frontend
        self._copies = copies
        self._serve_panels = serve_panels
        self._widget_clients: set[str] = set()

    def in_view(
        self, asked: Asked, name: str, view: CellView | TerminalView, feed: "Feed | None"
    ) -> object:
        if isinstance(view, TerminalView) and isinstance(asked, ApprovalRequest):
            view.announce(asked)
        elif isinstance(view, TerminalView):
            view.add(draw_ask(asked))
        elif (answer := self._click(view, asked, name, feed)) is not None:
            if isinstance(asked, Question):
                view.place(name, note(_answered(asked, answer)))
            return answer
        return _by_typing(asked)

    def in_sidebar(self, asked: Asked, feed: "Feed") -> object:
        if not (feed.link.hears_while_busy and hears_on_this_thread(self._frontend.kernel)):
            return _by_typing(asked)
        with feed.asks.waiting(asked) as ask:
            end = _end_of_the_wait(asked)
            while ask.answer is None and time.monotonic() < end:
                feed.link.wait(0.05)
                feed.link.serve()
                self._serve_panels()
        if isinstance(asked, Question):
            feed.say(_answered(asked, ask.answer))
        return ask.answer

    def settle_pause(
        self,
        request: ApprovalRequest,
        decision: Decision | None,
        view: CellView | TerminalView | None,
        feed: "Feed | None",
    ) -> None:
        settled = settled_pause(request, decision)
        if isinstance(view, CellView):
            view.place(request.call_id, draw_card(settled))
        if feed:
            feed.show_card(settled)

    def _has_sidebar(self, feed: "Feed | None") -> bool:
        """Or had one. A page that comes back gets the buttons, but never an input box."""
        held = self._copies and self._copies.holder_of(self._frontend.cell_id)
        return bool(held or (feed and feed.link.tabs))

    def _click(self, view: CellView, asked: Asked, name: str, feed: "Feed | None") -> object:
        """Wait for a click. None means that no widget appeared; the card is then left shown."""
        if not (can_tap(self._frontend.kernel) and hears_on_this_thread(self._frontend.kernel)):
            view.place(name, draw_ask(asked))
            return None
        answer, end = _AGAIN, _end_of_the_wait(asked)
        with feed.asks.waiting(asked) if feed else nullcontext() as ask:
            while answer is _AGAIN:
                answer = self._offer_buttons(view, asked, name, feed, ask, end)
        return answer

    def _offer_buttons(
        self,
        view: CellView,
        asked: Asked,
        name: str,
        feed: "Feed | None",
        ask: "Ask | None",
        end: float,
    ) -> object:
        """A new page cannot fetch widgets from a busy kernel, so for one they are made `_AGAIN`."""
        from seshat_jupyter.views.forms import form_for

        client = self._frontend.request.get("header", {}).get("session", "")
        patience = LATER_WIDGET_SECONDS if client in self._widget_clients else FIRST_WIDGET_SECONDS
        tabs = feed.link.tabs if feed else {}
        pages, form, seen = {client, *tabs}, form_for(asked), False
        tap = Tap(self._frontend.kernel, form.comm_ids)
        try:
            with tap.installed():
                view.place(name, form.content)
                deadline = time.monotonic() + patience
                while form.answer is None:
                    if time.monotonic() > end:
                        return Decision(False)
                    if set(tabs) - pages:
                        return _AGAIN
                    if not (seen or time.monotonic() < deadline or self._has_sidebar(feed)):
                        break
                    tap.deliver(0.05)
                    self._serve_panels()
                    if feed and ask:
                        feed.link.serve()
                        form.answer = ask.answer if form.answer is None else form.answer
                    seen = seen or form.on_screen
        finally:
            # Buttons never outlive the wait: beside an input box they would block the frontend.
            view.place(name, draw_ask(asked))
            form.close()
        if seen:
            self._widget_clients.add(client)
        return form.answer


def _by_typing(asked: Asked) -> object:
    if isinstance(asked, Question):
        return typed(lambda: type_answer(asked, input))
    return typed(lambda: type_decision(asked, input))


def _end_of_the_wait(asked: Asked) -> float:
    seconds = asked.seconds if isinstance(asked, ApprovalRequest) else None
    return math.inf if seconds is None else time.monotonic() + seconds + 0.1


def _answered(question: Question, answer: object) -> str:
    return f"{question.text}\nYou answered: {answer}"
