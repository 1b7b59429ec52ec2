"""What one run of a cell has put out, as the page that ran it was told."""

from collections import deque
from typing import Any

Json = dict[str, Any]

OUTPUTS = ("stream", "display_data", "execute_result", "error", "clear_output")
UPDATE = "update_display_data"

_CUT = {
    "output_type": "stream",
    "name": "stderr",
    "text": "Earlier output was too large to keep through the reload.\n",
}


class _Output:
    def __init__(self, kind: str, content: Json, size: int) -> None:
        self.shown = content | {"output_type": kind}
        self.size = size
        self.display = (content.get("transient") or {}).get("display_id")


class CellRecord:
    """`request` is the id of the execute request, and `sender` that of the page that sent it."""

    def __init__(self, request: str, sender: str) -> None:
        self.request, self.sender = request, sender
        self.end: Json | None = None
        self.size = 0
        self._outputs: deque[_Output] = deque()
        self._displays: dict[str, list[_Output]] = {}
        self._is_cut = False

    def add(self, kind: str, content: Json, size: int) -> None:
        waits_to_clear = self._outputs and self._outputs[-1].shown["output_type"] == "clear_output"
        if waits_to_clear or (kind == "clear_output" and not content.get("wait")):
            self.shrink(0)
            self._is_cut = False
        self._outputs.append(output := _Output(kind, content, size))
        self.size += size
        if output.display:
            self._displays.setdefault(output.display, []).append(output)

    def update(self, content: Json, size: int) -> None:
        """Any request may update a display, also long after its own has ended."""
        display = (content.get("transient") or {}).get("display_id")
        for output in self._displays.get(display or "", ()):
            output.shown |= content
            self.size += size - output.size
            output.size = size

    def shrink(self, size: int) -> None:
        """Drop the oldest outputs, until the rest fit."""
        while self._outputs and self.size > size:
            output, self._is_cut = self._outputs.popleft(), True
            self.size -= output.size
            if output.display:
                self._displays[output.display].remove(output)
                if not self._displays[output.display]:
                    del self._displays[output.display]

    def whole(self) -> Json:
        outputs = [_CUT] * self._is_cut + [output.shown for output in self._outputs]
        return {"request": self.request, "outputs": outputs, "end": self.end}
