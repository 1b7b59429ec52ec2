"""The cells that the person ran last. This listens to every cell, so it does next to nothing."""

import os
from collections import deque
from typing import TYPE_CHECKING, Any

from seshat_jupyter.analysis.magic_text import agent_cell, without_our_magics
from seshat_jupyter.core.errors import SeshatError

if TYPE_CHECKING:
    from seshat_jupyter.runtime.execution.failures import Failure
    from seshat_jupyter.runtime.execution.runner import RanCell

_KEPT = 6


class CellHistory:
    def __init__(self, shell: Any) -> None:
        self._cells: deque[tuple[int | None, str, Failure | None]] = deque(maxlen=_KEPT)
        self._shell = shell
        self.sources: list[str] = list(shell.history_manager.input_hist_parsed[1:])
        self.cell_ids: set[str] = set()
        self.first_environment = dict(os.environ)
        self.last_error: tuple[str, BaseException] | None = None
        earlier = shell.history_manager.input_hist_raw
        for number, source in list(enumerate(earlier))[-_KEPT - 1 : -1]:
            self._add(number, source, None)
        # The error to fix may be the very reason for loading the extension.
        if (before := shell.last_execution_result) and before.error_in_exec:
            self.last_error = (before.info.raw_cell, before.error_in_exec)

    def record(self, result: Any) -> None:
        if result is not None and result.info.store_history:
            self.cell_ids.update(filter(None, [result.info.cell_id]))
            error = result.error_before_exec or result.error_in_exec
            source = result.info.raw_cell or ""
            if self._add(result.execution_count, source, error):
                self.sources.append(self._shell.history_manager.input_hist_parsed[-1])
                if error and not isinstance(error, KeyboardInterrupt | SeshatError):
                    self.last_error = (source, error)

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
