"""When inline completion may use the main thread: only while no cell or turn wants it."""

import time
from collections.abc import Iterator
from functools import cache, partial

from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.link import Json
from seshat_jupyter.kernel.sidebar.wording import pointing_to
from seshat_jupyter.runtime.suggestions.excerpt import excerpt_of
from seshat_jupyter.runtime.suggestions.scene import Scene, look
from seshat_jupyter.runtime.suggestions.suggester import Suggester

# Under Run All, the next cell comes sooner than this.
_IDLE_SECONDS = 0.1
# The gaps let the thread that reads the socket pass a cell on.
_SLICE_SECONDS, _GAP_SECONDS = 0.001, 0.002


class Suggestions:
    """Serves the pages' requests. Each ends with news that is `done`, unless a page cancels it."""

    def __init__(self, host: KernelHost) -> None:
        shell, session = host.shell, host.state_as_it_was
        self._feed = host.follow()
        self._session = session
        self._loop = shell.kernel.io_loop
        self._suggester = Suggester(session, lambda: self._loop.add_callback(self._settle))
        self._is_busy = host.cell_is_running
        self._scene: Scene | None = None
        self._looking: tuple[Scene, Iterator[None]] | None = None
        self._waiting: Json | None = None
        self._current: str | None = None
        self._followed: tuple[bool, str] | None = None
        # Unlike the events of cells, these also come for a widget's click and the sidebar's turns.
        shell.events.register("pre_execute", self._before_code)
        shell.events.register("post_execute", self._after_code)
        session.on_change.append(lambda: self._loop.add_callback(self._follow_settings))
        self._follow_settings()

    def suggest(self, id: str, before: str, after: str, above: list[str]) -> None:
        self.cancel(self._current)
        self._follow_settings()
        if self._is_in_use or not (self._scene or self._looking):
            self._show(id, "", True)
            return
        self._current = id
        self._waiting = {"id": id, "before": before, "after": after, "above": above}
        self._ask()

    def cancel(self, id: str | None) -> None:
        if id is None or id != self._current:
            return
        if self._waiting:
            self._show(id, "", True)
        self._current = self._waiting = None
        self._suggester.cancel()

    @property
    def _is_in_use(self) -> bool:
        return self._is_busy or self._session.running is not None

    def _ask(self) -> None:
        if not (self._waiting and self._scene):
            return
        asked, self._waiting = self._waiting, None
        show = partial(self._show, asked.pop("id"))
        if excerpt := excerpt_of(
            **asked, scene=self._scene, redactor=self._session.privacy.redactor
        ):
            self._suggester.start(excerpt, show)
        else:
            show("", True)

    def _show(self, id: str, text: str, done: bool, problem: str = "") -> None:
        problem = pointing_to("in Seshat's Settings", problem)
        self._feed.link.send("suggestion", id=id, text=text, done=done, problem=problem)

    def _settle(self) -> None:
        if not self._is_in_use:
            self._suggester.settle()
            self._feed.refresh()

    def _follow_settings(self) -> None:
        settings = self._session.settings
        if self._followed != (now := (settings.inline_completion, settings.privacy)):
            self._followed = now
            self._look_again()
            if not settings.inline_completion:
                self._suggester.release()

    def _before_code(self) -> None:
        self._is_busy = True
        self._forget()

    def _after_code(self) -> None:
        self._is_busy = False
        self._loop.add_callback(self._settle)
        self._look_again()

    def _forget(self) -> None:
        """A look that is under way holds the variables, which the cell may want to free."""
        self.cancel(self._current)
        self._scene = self._looking = None

    def _look_again(self) -> None:
        self._forget()
        if (settings := self._session.settings).inline_completion:
            scene = Scene(settings.privacy)
            self._looking = (scene, look(self._session, scene))
            self._loop.add_callback(self._loop.call_later, _IDLE_SECONDS, self._look_on, scene)

    def _look_on(self, scene: Scene) -> None:
        if not self._looking or self._looking[0] is not scene or self._is_in_use:
            return
        deadline = time.monotonic() + _SLICE_SECONDS
        try:
            for _ in self._looking[1]:
                if time.monotonic() > deadline:
                    self._loop.call_later(_GAP_SECONDS, self._look_on, scene)
                    return
        except Exception:  # Its secrets may be unknown, so it stays quiet until the next cell.
            self._forget()
            return
        self._scene, self._looking = scene, None
        self._ask()


@cache
def suggestions_of(host: KernelHost) -> Suggestions:
    return Suggestions(host)
