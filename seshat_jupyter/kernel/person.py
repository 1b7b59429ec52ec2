"""Asks the person at the keyboard: with buttons where they work, else with `input()`."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar, cast

from seshat_jupyter.core.approval import ApprovalRequest, Approver, Decision, Question
from seshat_jupyter.core.events import Emit, Event
from seshat_jupyter.kernel.cell_copies import CellCopies
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.tap import Tap, can_tap, hears_on_this_thread
from seshat_jupyter.views.card_html import draw_ask, draw_card
from seshat_jupyter.views.cell import CellView
from seshat_jupyter.views.html import note
from seshat_jupyter.views.screen import new_key
from seshat_jupyter.views.terminal import TerminalView, type_answer, type_decision, typed

if TYPE_CHECKING:
    from seshat_jupyter.kernel.asks import Ask
    from seshat_jupyter.kernel.sidebar.feed import Feed, Watch

T = TypeVar("T")
Asked = ApprovalRequest | Question

# How long a frontend has to show a widget, before and after it has shown that it can.
FIRST_WIDGET_SECONDS = 3.0
LATER_WIDGET_SECONDS = 30.0

_AGAIN = object()


class Person:
    def __init__(self, frontend: Frontend, copies: CellCopies | None) -> None:
        self._frontend = frontend
        self._copies = copies
        self._view: CellView | TerminalView | None = None
        self._widget_clients: set[str] = set()
        self._in_sidebar = False
        self._caller = ""
        self._ask_elsewhere: Approver | None = None
        self.feed: Feed | None = None
        self.was_there = False  # When the latest turn began.
        self.board_keys: dict[str, str] = {}  # The outputs in which boards were last drawn.
        self.on_view_closed: Callable[[str], None] = lambda board: None
        self.serve_panels: Callable[[], None] = lambda: None  # Call it often during a turn.

    @property
    def in_turn(self) -> bool:
        return self._in_sidebar or self._view is not None

    @property
    def is_watching(self) -> bool:
        return self._view is not None

    @contextlib.contextmanager
    def watching(self, results_open: bool = False) -> Iterator[Emit]:
        """Show a turn in the running cell, and in the sidebar."""
        with (
            self._viewing(results_open) as view,
            self.feed.watching() if self.feed else nullcontext() as watch,
        ):
            yield _Watchers(view, watch, self)

    @contextlib.contextmanager
    def watching_in_sidebar(
        self, caller: str = "", ask: Approver | None = None
    ) -> Iterator["Watch"]:
        """`caller` is an outside agent. Where no sidebar is open, `ask` stands in for it."""
        assert self.feed
        self._in_sidebar = self.was_there = True
        self._caller, self._ask_elsewhere = caller, ask
        try:
            with self.feed.watching() as watch:
                yield watch
        finally:
            self._in_sidebar, self._caller, self._ask_elsewhere = False, "", None

    @contextlib.contextmanager
    def _viewing(self, results_open: bool = False) -> Iterator[CellView | TerminalView]:
        """Open the view of a turn. Questions are then asked inside it."""
        outer, self.was_there = self._view, self._frontend.attended
        if self._frontend.kernel:
            self._view = CellView(self._frontend, results_open)
        else:
            self._view = TerminalView(shows_code_output=True)
        try:
            yield self._view
        finally:
            drawn = self._view.board_keys if isinstance(self._view, CellView) else {}
            self._view = outer
            self.board_keys |= drawn
            for name in self.board_keys:
                self.on_view_closed(name)
            self.serve_panels()

    def approve(self, request: ApprovalRequest) -> Decision | None:
        if self._ask_elsewhere:
            return cast(Decision | None, self._ask_elsewhere(request))
        if self._caller:
            request = replace(
                request, reason="; ".join(filter(None, [f"for {self._caller}", request.reason]))
            )
        decision = None
        try:
            decision = self._put(request, request.call_id, lambda: type_decision(request, input))
        finally:
            if request.target:
                self._settle_pause(request, decision)
        return decision

    def _settle_pause(self, request: ApprovalRequest, decision: Decision | None) -> None:
        from seshat_jupyter.views.ask_cards import settled_pause

        settled = settled_pause(request, decision)
        if isinstance(self._view, CellView):
            self._view.place(request.call_id, draw_card(settled))
        if self.feed:
            self.feed.show_card(settled)

    def ask(self, question: Question) -> str | None:
        return self._put(question, new_key(), lambda: type_answer(question, input))

    def _put(self, asked: Asked, name: str, by_typing: Callable[[], T]) -> T | None:
        if self._in_sidebar:
            return self._ask_in_sidebar(asked, by_typing)
        with self._asking() as view:
            if isinstance(view, TerminalView) and isinstance(asked, ApprovalRequest):
                view.announce(asked)
            elif isinstance(view, TerminalView):
                view.add(draw_ask(asked))
            elif view and (answer := self._click(view, asked, name)) is not None:
                if isinstance(asked, Question):
                    view.place(name, note(_answered(asked, answer)))
                return cast(T, answer)
            return typed(by_typing) if view else None

    def _ask_in_sidebar(self, asked: Asked, by_typing: Callable[[], T]) -> T | None:
        assert self.feed
        if not (self.feed.link.hears_while_busy and hears_on_this_thread(self._frontend.kernel)):
            return typed(by_typing)
        with self.feed.asks.waiting(asked) as ask:
            end = _end_of_the_wait(asked)
            while ask.answer is None and time.monotonic() < end:
                self.feed.link.wait(0.05)
                self.feed.link.serve()
                self.serve_panels()
        if isinstance(asked, Question):
            self.feed.say(_answered(asked, ask.answer))
        return cast(T, ask.answer)

    @contextlib.contextmanager
    def _asking(self) -> Iterator[CellView | TerminalView | None]:
        if not self._frontend.attended:
            yield None
        elif self._view:
            yield self._view
        else:
            with self._viewing() as view:
                yield view

    @property
    def _has_sidebar(self) -> bool:
        """Or had one. A page that comes back gets the buttons, but never an input box."""
        held = self._copies and self._copies.holder_of(self._frontend.cell_id)
        return bool(held or (self.feed and self.feed.link.tabs))

    def _click(self, view: CellView, asked: Asked, name: str) -> object:
        """Wait for a click. None means that no widget appeared; the card is then left shown."""
        if not (can_tap(self._frontend.kernel) and hears_on_this_thread(self._frontend.kernel)):
            view.place(name, draw_ask(asked))
            return None
        answer, end = _AGAIN, _end_of_the_wait(asked)
        with self.feed.asks.waiting(asked) if self.feed else nullcontext() as ask:
            while answer is _AGAIN:
                answer = self._offer_buttons(view, asked, name, ask, end)
        return answer

    def _offer_buttons(
        self, view: CellView, asked: Asked, name: str, ask: "Ask | None", end: float
    ) -> object:
        """A new page cannot fetch widgets from a busy kernel, so for one they are made `_AGAIN`."""
        from seshat_jupyter.views.forms import form_for

        client = self._frontend.request.get("header", {}).get("session", "")
        patience = LATER_WIDGET_SECONDS if client in self._widget_clients else FIRST_WIDGET_SECONDS
        tabs = self.feed.link.tabs if self.feed else {}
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
                    if not (seen or time.monotonic() < deadline or self._has_sidebar):
                        break
                    tap.deliver(0.05)
                    self.serve_panels()
                    if self.feed and ask:
                        self.feed.link.serve()
                        form.answer = ask.answer if form.answer is None else form.answer
                    seen = seen or form.on_screen
        finally:
            # Buttons never outlive the wait: beside an input box they would block the frontend.
            view.place(name, draw_ask(asked))
            form.close()
        if seen:
            self._widget_clients.add(client)
        return form.answer


def _end_of_the_wait(asked: Asked) -> float:
    seconds = asked.seconds if isinstance(asked, ApprovalRequest) else None
    return math.inf if seconds is None else time.monotonic() + seconds + 0.1


def _answered(question: Question, answer: object) -> str:
    return f"{question.text}\nYou answered: {answer}"


class _Watchers:
    def __init__(
        self, view: CellView | TerminalView, watch: "Watch | None", person: Person
    ) -> None:
        self._view = view
        self._watch = watch
        self._person = person

    def __call__(self, event: Event) -> None:
        self._view(event)
        if self._watch:
            self._watch(event)

    def redraw(self) -> None:
        if isinstance(self._view, CellView):
            self._view.redraw()
        if self._watch:
            self._watch.redraw()
        self._person.serve_panels()
