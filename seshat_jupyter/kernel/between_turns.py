"""Shows work that goes on after its cell has ended, and takes the person's answers to it."""

import contextlib
import threading
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from seshat_jupyter.core.approval import ApprovalRequest, Question
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.person import Person
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.views.html import AMBER, note, stacked

if TYPE_CHECKING:
    from seshat_jupyter.core.boards import Board
    from seshat_jupyter.views.forms import Form

_AGENTS = "agents"
_WITHOUT_BUTTONS = "An agent waits for your answer. Give it with: %agent_call wait_agent(ID)"


class BetweenTurns:
    """Any thread may use it. It draws where the latest cell drew each board."""

    def __init__(self, session: SessionState, person: Person, frontend: Frontend) -> None:
        self._session = session
        self._person = person
        self._frontend = frontend
        self._lock = threading.RLock()
        self._forms: list[Form[Any]] = []
        self._box: Any = None
        self._box_at = ""

    def show_board(self, board: "Board") -> None:
        if feed := self._person.feed:
            feed.show_board(board)
        if not self._person.is_watching:
            self.draw(board.name)

    def ask(self, asked: ApprovalRequest | Question) -> Future[Any]:
        answer: Future[Any] = Future()
        person, cleanup = self._person, contextlib.ExitStack()
        if not person.was_there:
            answer.set_result(None)
            return answer

        def settle(given: object) -> None:
            with self._lock:
                if not answer.done():
                    answer.set_result(given)

        if feed := self._person.feed:
            cleanup.enter_context(feed.asks.waiting(asked, settle))
        if _AGENTS in person.board_keys:
            from seshat_jupyter.views.forms import form_for

            form = form_for(asked)
            form.on_answer = settle
            cleanup.callback(self._withdraw, form)
            with self._lock:
                self._forms.append(form)
                self.draw(_AGENTS)
        answer.add_done_callback(lambda _: cleanup.close())
        return answer

    def _withdraw(self, form: "Form[Any]") -> None:
        with self._lock:
            self._forms.remove(form)
            self.draw(_AGENTS)
            form.close()

    def draw(self, name: str) -> None:
        with self._lock:
            key = self._person.board_keys.get(name)
            if not (key and (board := self._session.boards.get(name))):
                return
            from seshat_jupyter.views.boards import board_card

            content = board_card(board)
            if name == _AGENTS and self._forms:
                from seshat_jupyter.views.widgets import Stack

                # The same box stays on the page, so that a half-typed reason is not lost.
                fresh = self._box is None or self._box_at != key
                self._box, self._box_at = self._box or Stack(), key
                self._box.hold(content, [form.box for form in self._forms])
                if fresh:
                    fallback = stacked(content, note(_WITHOUT_BUTTONS, AMBER))
                    self._frontend.draw(key, self._box.shown(fallback), True)
                return
            self._frontend.draw(key, content, True)
            if name == _AGENTS and self._box:
                self._box.close()
                self._box = None
