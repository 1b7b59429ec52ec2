"""The person at the keyboard: where they watch a turn, and so where they are asked."""

import contextlib
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, cast

from seshat_jupyter.core.approval import ApprovalRequest, Approver, Decision, Question
from seshat_jupyter.core.events import Emit, Event
from seshat_jupyter.kernel.cell_copies import CellCopies
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.views.cell import CellView
from seshat_jupyter.views.screen import new_key

if TYPE_CHECKING:
    from seshat_jupyter.kernel.dialog import Dialog
    from seshat_jupyter.kernel.sidebar.feed import Feed, Watch
    from seshat_jupyter.views.terminal import TerminalView


class Person:
    def __init__(self, frontend: Frontend, copies: CellCopies | None) -> None:
        self._frontend = frontend
        self._copies = copies
        self._view: CellView | TerminalView | None = None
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
    def _viewing(self, results_open: bool = False) -> Iterator["CellView | TerminalView"]:
        """Open the view of a turn. Questions are then asked inside it."""
        outer, self.was_there = self._view, self._frontend.attended
        if self._frontend.kernel:
            self._view = CellView(self._frontend, results_open)
        else:
            from seshat_jupyter.views.terminal import TerminalView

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
            decision = cast(Decision | None, self._put(request, request.call_id))
        finally:
            if request.target:
                self._dialog.settle_pause(request, decision, self._view, self.feed)
        return decision

    def ask(self, question: Question) -> str | None:
        return cast(str | None, self._put(question, new_key()))

    def _put(self, asked: ApprovalRequest | Question, name: str) -> object:
        if self._in_sidebar:
            assert self.feed
            return self._dialog.in_sidebar(asked, self.feed)
        with self._asking() as view:
            return self._dialog.in_view(asked, name, view, self.feed) if view else None

    @cached_property
    def _dialog(self) -> "Dialog":
        from seshat_jupyter.kernel.dialog import Dialog

        return Dialog(self._frontend, self._copies, lambda: self.serve_panels())

    @contextlib.contextmanager
    def _asking(self) -> Iterator["CellView | TerminalView | None"]:
        if not self._frontend.attended:
            yield None
        elif self._view:
            yield self._view
        else:
            with self._viewing() as view:
                yield view


class _Watchers:
    def __init__(
        self, view: "CellView | TerminalView", watch: "Watch | None", person: Person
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
