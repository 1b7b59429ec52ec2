"""The cells that the person ran last. This listens to every cell, so it does next to nothing."""

import os
import time
from collections import deque
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from seshat_jupyter.analysis.magic_text import agent_cell, without_our_magics
from seshat_jupyter.core.cell_ids import cell_id_in, name_one_cell
from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.system.loaded_modules import own_modules

if TYPE_CHECKING:
    from seshat_jupyter.runtime.execution.failures import Failure
    from seshat_jupyter.runtime.execution.runner import RanCell

_KEPT = 6


class Executed(NamedTuple):
    """One run of a cell. Its code, the agent's steps included, is `sources[start:end]`."""

    start: int
    end: int
    id: str | None
    source: str
    during: tuple[float, float] | None = None  # By the clock, if it was seen to run.

    @property
    def has_code(self) -> bool:
        return self.end > self.start

    @property
    def typed(self) -> str:
        """Its source without kept code, which it gains only after it has run."""
        return self.source.partition("\n# --- seshat")[0].strip()

    def is_same_cell(self, other: "Executed") -> bool:
        return name_one_cell(self.id, other.id, lambda: self.typed == other.typed)


class Stop(NamedTuple):
    """The line and column where a cell failed, and how many `sources` there were then."""

    place: tuple[int, int]
    position: int


class CellHistory:
    def __init__(self, shell: Any) -> None:
        self._cells: deque[tuple[int | None, str, Failure | None]] = deque(maxlen=_KEPT)
        self._shell = shell
        self.sources: list[str] = list(shell.history_manager.input_hist_parsed[1:])
        self.cell_ids: set[str] = set()
        self.first_environment = dict(os.environ)
        self.last_error: tuple[str, BaseException] | None = None
        self._failed_id: str | None = None
        self._began: float | None = None
        earlier = shell.history_manager.input_hist_raw
        numbered = enumerate(earlier[1 : len(self.sources) + 1])
        self.executed = [Executed(n, n + 1, None, source) for n, source in numbered]
        self.stops: dict[str, Stop] = {}  # By the source of the cell that failed.
        for number, source in list(enumerate(earlier))[-_KEPT - 1 : -1]:
            self._add(number, source, None)
        # The error to fix may be the very reason for loading the extension.
        if (before := shell.last_execution_result) and before.error_in_exec:
            self.note_error(before.info.raw_cell, before.error_in_exec)

    def begin(self, info: Any) -> None:
        if info.store_history:
            self._began = time.time()

    def record(self, result: Any) -> None:
        if result is not None and result.info.store_history:
            began, self._began = self._began, None
            kernel = getattr(self._shell, "kernel", None)
            request = kernel.get_parent() if kernel else {}
            id = cell_id_in(request) if kernel else result.info.cell_id
            self.cell_ids.update(filter(None, [id]))
            error = result.error_before_exec or result.error_in_exec
            source = result.info.raw_cell or ""
            self.stops.pop(source, None)
            if not error and self._is_failed_cell(id, source):
                self.last_error = None
            self.forget_deleted(request)
            if self._add(result.execution_count, source, error):
                self.sources.append(self._shell.history_manager.input_hist_parsed[-1])
                if error and not isinstance(error, KeyboardInterrupt | SeshatError):
                    self.note_error(source, error, id)
            self.note_run(id, source, during=(began, time.time()) if began else None)
            own_modules()  # Notes what the cell imported, before anyone edits it.

    def forget_deleted(self, request: Mapping[str, Any]) -> None:
        """JupyterLab names the cells that were deleted since the request before."""
        if self._failed_id in (request.get("metadata") or {}).get("deletedCells", ()):
            self.last_error = None

    def _is_failed_cell(self, id: str | None, source: str) -> bool:
        if (failed := self.last_error) is None:
            return False
        return name_one_cell(id, self._failed_id, lambda: _is_edited_from(source, failed[0]))

    def note_run(
        self,
        id: str | None,
        source: str,
        end: int | None = None,
        during: tuple[float, float] | None = None,
    ) -> None:
        start = self.executed[-1].end if self.executed else 0
        end = len(self.sources) if end is None else end
        self.executed.append(Executed(start, end, id, source, during))

    def note_error(self, source: str, error: BaseException, id: str | None = None) -> None:
        self._failed_id = id
        self.last_error, frames = (source, error), error.__traceback__
        while frames and (
            frames.tb_frame.f_globals is not self._shell.user_global_ns
            or not frames.tb_frame.f_code.co_name.startswith(("<module>", "<cell line"))
        ):
            frames = frames.tb_next
        if frames:
            places = list(frames.tb_frame.f_code.co_positions())
            place = (frames.tb_lineno, places[frames.tb_lasti // 2][2] or 0)
            self.stops[source] = Stop(place, len(self.sources))

    def recent(self) -> list["RanCell"]:
        from seshat_jupyter.runtime.execution.runner import RanCell

        return [RanCell(*cell) for cell in self._cells]

    def _add(self, number: int | None, source: str, error: BaseException | None) -> bool:
        if "agent" in source or "seshat_jupyter" in source:
            rest = "" if agent_cell(source) else without_our_magics(source)[0]
            source = "\n".join(line for line in rest.split("\n") if not line.startswith("# %"))
        if not source.strip():
            return False
        failure = None
        if error and not isinstance(error, SeshatError):
            # Described now, because keeping the exception would keep its frames' data alive.
            from seshat_jupyter.runtime.execution.failures import describe_failure

            failure = describe_failure(error)
        self._cells.append((number, source, failure))
        return True


def _is_edited_from(source: str, earlier: str) -> bool:
    """A terminal has no cells. There a person mends an input by calling it up and editing it."""
    from difflib import get_close_matches

    return bool(get_close_matches(source[:1000], [earlier[:1000]], cutoff=0.8))
