"""Keeps the pickers and forms in cells true to the session, and working during a turn."""

import contextlib
import threading
from dataclasses import dataclass
from typing import Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.tap import PanelTap, can_tap
from seshat_jupyter.policy.agent_guard import as_person
from seshat_jupyter.views.html import Bundle
from seshat_jupyter.views.panels import Panel
from seshat_jupyter.views.screen import EMPTY, new_key
from seshat_jupyter.views.widgets import ENDED, family, lasting

# Each costs every change a redraw.
_MOST_PANELS = 20


@dataclass
class _Shown:
    """`outputs` are the keys of the report beside it, of its fallback, and of the widget."""

    panel: Panel
    cell: str | None
    request: object
    outputs: tuple[str, str, str]
    stamp: object


class LivePanels:
    """Get the one of a kernel with `of`."""

    def __init__(self) -> None:
        self._shown: list[_Shown] = []
        self._lock = threading.RLock()
        self._tap: PanelTap | None = None
        self._serving = False
        self._host: KernelHost

    @classmethod
    def of(cls, host: KernelHost) -> "LivePanels":
        panels = host.state_as_it_was.resources.get(cls)
        if not hasattr(panels, "_host"):
            panels._attach(host)
        return panels

    def _attach(self, host: KernelHost) -> None:
        self._host = host
        host.state_as_it_was.on_change.append(self.refresh)
        host.shell.events.register("post_run_cell", self._after_cell)
        host.person.serve_panels = self._serve
        if can_tap(host.frontend.kernel):
            self._tap = PanelTap(host.frontend.kernel, self._wants)

    def show(self, panel: Panel) -> None:
        frontend = self._host.frontend
        cell, request = frontend.cell_id, frontend.request.get("header", {}).get("msg_id")
        with self._lock:
            # Running a cell again has cleared its earlier outputs.
            stale = [s for s in self._shown if cell and s.cell == cell and s.request != request]
            for old in stale or self._shown[: 1 - _MOST_PANELS]:
                self._retire(old)
            panel.after_click = self._after_click
            shown = _Shown(panel, cell, request, (new_key(), new_key(), new_key()), panel.stamp())
            panel.update()
            self._draw(shown, update=False)
            self._shown.append(shown)

    def refresh(self) -> None:
        """Any thread may call this."""
        # Whoever holds the lock may be waiting for this thread. The next look catches up.
        if not self._lock.acquire(blocking=False):
            return
        try:
            for shown in self._shown:
                with contextlib.suppress(SeshatError):  # The next magic reports bad settings.
                    if (stamp := shown.panel.stamp()) != shown.stamp:
                        shown.stamp = stamp
                        shown.panel.update()
                        self._draw(shown, update=True)
        finally:
            self._lock.release()

    def _draw(self, shown: _Shown, update: bool) -> None:
        panel, (report, fallback, widget) = shown.panel, shown.outputs
        static, live = lasting(panel.box, panel.fallback(), say_when_dead=True)
        parts: list[tuple[str, Bundle | None]] = [(fallback, static)]
        parts += [] if update else [(widget, live)]
        parts.insert(len(parts) if panel.above_its_report else 0, (report, panel.report()))
        for key, content in parts:
            if content is not None:
                self._host.frontend.draw(key, content, update)

    def _retire(self, shown: _Shown) -> None:
        self._shown.remove(shown)
        for key, content in zip(shown.outputs[1:], (ENDED, EMPTY), strict=True):
            self._host.frontend.draw(key, content, True)
        for part in list(family(shown.panel.box)):
            part.close()

    def _after_cell(self, result: Any) -> None:
        with contextlib.suppress(SeshatError):  # The cell may have changed a file or a variable.
            self._host.state_as_it_was.reload_settings()
        self.refresh()

    def _after_click(self) -> None:
        self.refresh()
        if self._host.feed:
            self._host.feed.refresh()

    def _wants(self, comm: str) -> bool:
        parts = (part for shown in list(self._shown) for part in family(shown.panel.box))
        return self._host.person.in_turn and any(p.comm and p.model_id == comm for p in parts)

    def _serve(self) -> None:
        if self._serving or threading.current_thread() is not threading.main_thread():
            return
        self._serving = True
        try:
            with as_person():
                if self._tap:
                    self._tap.deliver(busy=True)
                self.refresh()
        finally:
            self._serving = False
