"""Keeps the sidebar's tabs told of the conversation and of the session's state."""

import contextlib
import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import asdict
from weakref import WeakKeyDictionary

from seshat_jupyter.core.boards import Board
from seshat_jupyter.core.errors import ConfigError, SeshatError
from seshat_jupyter.core.events import Event, ReplyEnded, TurnStarted
from seshat_jupyter.core.text import clip, count
from seshat_jupyter.kernel.asks import Asks
from seshat_jupyter.kernel.frontend import Frontend
from seshat_jupyter.kernel.link import Json, SidebarLink
from seshat_jupyter.kernel.outputs import StepOutputs
from seshat_jupyter.kernel.runner import KernelRunner
from seshat_jupyter.kernel.sidebar.stopping import stop_subagent
from seshat_jupyter.runtime.execution.capture import as_seen
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.runtime.undo.timeline import Direction
from seshat_jupyter.store.checkpoints import Checkpoint
from seshat_jupyter.views import cards, turn_status
from seshat_jupyter.views.chat import ChatView, logged_items
from seshat_jupyter.views.transcript import Transcript

_SHOWN_CHARACTERS = 5_000


class Feed:
    """A ticket names one action of a tab. `started` has those of the prompts that were shown."""

    def __init__(
        self,
        link: SidebarLink,
        session: Session,
        runner: KernelRunner,
        frontend: Frontend,
        cell_is_running: Callable[[], bool],
    ) -> None:
        self.link = link
        self.transcript = Transcript(self._send_batch)
        self.asks = Asks(self._send_state)
        self.started: deque[str] = deque(maxlen=100)
        self._claims: dict[str, str] = {}
        self._versions = itertools.count(1)
        self._public, self._session = session, state_of(session)
        self._runner = runner
        self._frontend = frontend
        self._cell_is_running = cell_is_running
        self._label: tuple[object, str] = (None, "")
        self._state: Json = {}
        self._board_changes = 0
        self.shared_with: list[str] | None = None
        self._refusal: tuple[int, str] | None = None
        self._sending = threading.Lock()
        self._watch: Watch | None = None
        self._shown: tuple[str, int] = ("", 0)  # The conversation, and its last entry in the items.
        self._items_of: WeakKeyDictionary[Checkpoint, list[int]] = WeakKeyDictionary()
        link.answer_at_once = self._answer_at_once
        self._session.on_change.append(self._send_state)  # Open pages then ask again.

    def snapshot(self) -> Json:
        page = self.transcript.page() | {"started": list(self.started)}
        with self._sending:
            return page | {"state": self._whole_state()}

    def claim(self, ticket: str, to: str = "run") -> bool:
        """Whichever comes first wins: running a queued action, or taking it back."""
        return self._claims.setdefault(ticket, to) == to

    def refresh(self) -> None:
        """Catch up with whatever magics and code have done to the session."""
        session = self._session
        if self._watch is None:
            self._catch_up()
        done, undone, usage = session.timeline.done, session.timeline.undone, self._public.usage
        state = {
            "conversation": session.id,
            "working": self._watch is not None,
            "spent": f"{count(usage.total_tokens, 'token')} · {turn_status.cost(usage)}"
            if usage.total_tokens
            else "",
            "undo": done[-1].id if done else None,
            "redo": undone[-1].id if undone else None,
            "model": self._model_label(),
            "mode": "plan mode" if session.settings.plan_mode else self._public.permission_mode,
            "privacy": session.settings.privacy,
            "suggests": session.settings.inline_completion,
        }
        if self._refusal and self._refusal[1] != session.timeline.stamp:
            self._close_refusal()
        if state != self._state:
            self._state = state
            self._send_state()

    def show_board(self, board: Board) -> None:
        self._board_changes += 1
        self._send_state()

    def show_sharing(self, agents: list[str] | None) -> None:
        """None means that the kernel is not shared."""
        self.shared_with = agents
        self._send_state()

    def say(self, text: str, level: str = "info") -> None:
        self.transcript.add("notice", text=text, level=level)

    def refuse(self, text: str, force: Direction | None, turn: str | None) -> None:
        """Say why undo stopped. A button offers to `force` it, for as long as that holds."""
        self._close_refusal()
        stamp = self._session.timeline.stamp
        id = self.transcript.add(
            "notice", text=text, level="warning", force=force, turn=turn, stamp=stamp
        )
        self._refusal = (id, stamp)

    def _close_refusal(self) -> None:
        if self._refusal:
            self.transcript.change(self._refusal[0], force=None)
        self._refusal = None

    def show_card(self, card: cards.Card) -> None:
        (self._watch.view if self._watch else self.transcript).add("tool", **asdict(card))

    def mark(self, checkpoint: Checkpoint, direction: Direction) -> None:
        for id in self._items_of.get(checkpoint, ()):
            self.transcript.change(id, undone=direction == "undo")

    @contextlib.contextmanager
    def watching(self) -> Iterator["Watch"]:
        """Show a turn, or a call of the person's own, as it happens."""
        if self._watch:  # The agent's code has called a magic.
            yield self._watch
            return
        session, runner = self._session, self._runner
        self._catch_up()
        earlier = session.timeline.latest
        self._watch = watch = Watch(self, ChatView(self.transcript, self._frontend.render))
        runner.on_step = watch.follow
        try:
            self.refresh()
            yield watch
        finally:
            self._watch = runner.on_step = None
            if (latest := session.timeline.latest) and latest is not earlier:
                self._items_of[latest] = watch.view.ids
            if self._shown[0] == session.id:
                self._shown = (session.id, session.conversation.head or 0)
            self.refresh()

    def _model_label(self) -> str:
        if self._label[0] is not (settings := self._session.settings):
            with contextlib.suppress(ConfigError):
                self._label = (settings, choose_model(settings).label)
        return self._label[1]

    def _catch_up(self) -> None:
        session = self._session
        conversation, (shown, last) = session.conversation, self._shown
        if shown != session.id:
            self.transcript.replace(
                logged_items(reversed(list(conversation.path())), session.tools)
            )
        else:
            unseen = list(itertools.takewhile(lambda entry: entry.id > last, conversation.path()))
            for item in logged_items(reversed(unseen), session.tools):
                self.transcript.add(**item)
        self._shown = (session.id, conversation.head or 0)

    def _answer_at_once(self, method: str, arguments: Json) -> object:
        """These need no namespace, so a reloaded page has its answer while code still runs."""
        if method == "sync":
            return self.snapshot() if self._watch or self._cell_is_running() else None
        if method == "earlier":
            return self.transcript.page(arguments["before"])
        if method == "answer":
            return self.asks.answer(**arguments)
        if method == "press" and arguments["tool"] == "close_agent":
            stop_subagent(self._session, **arguments["arguments"])
            return True
        if method == "withdraw":
            if not self.claim(arguments["ticket"], "withdraw"):
                raise SeshatError("It has already started. Use Stop.")
            return True
        return None

    def _whole_state(self) -> Json:
        boards = list(self._session.boards.values())
        return self._state | {
            "version": next(self._versions),  # A snapshot can arrive after a newer state.
            "asks": self.asks.items(),
            "boards": [asdict(board) for board in boards if board.rows],
            "sharedWith": self.shared_with,
            "boardChanges": self._board_changes,
        }

    def _send_state(self) -> None:
        self.transcript.flush()
        with self._sending:  # Or an older state could overtake a newer one.
            if self.link.tabs:
                self.link.send("state", state=self._whole_state())

    def _send_batch(self, revision: int, batch: list[Json]) -> None:
        if self.link.tabs:
            self.link.send("batch", revision=revision, batch=batch)


class Watch:
    """The listener of one turn. `steps` are the outputs of the code that it has run."""

    def __init__(self, feed: Feed, view: ChatView) -> None:
        self.view = view
        self.steps: list[StepOutputs] = []
        self._feed = feed

    def __call__(self, event: Event) -> None:
        if isinstance(event, TurnStarted) and (ticket := self.view.prompt.get("ticket")):
            self._feed.started.append(ticket)
        self.view(event)
        if isinstance(event, ReplyEnded):
            self._feed.refresh()

    def redraw(self) -> None:
        self._feed.link.wait(0)
        self._feed.link.serve()

    def follow(self, outputs: StepOutputs) -> None:
        ids: list[int] = []

        def changed(position: int) -> None:
            if position == len(ids):
                ids.append(self.view.add("output", output=_shortened(outputs[position])))
            self._feed.transcript.change_later(
                ids[position], lambda: {"output": _shortened(outputs[position])}
            )

        outputs.on_change = changed
        self.steps.append(outputs)


def _shortened(output: Json) -> Json:
    if "text" in output:
        return output | {"text": clip(as_seen(output["text"]), _SHOWN_CHARACTERS)}
    return output
