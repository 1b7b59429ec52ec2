"""What the shell can tell about its frontend, and drawing in it."""

import sys
from typing import Any

from seshat_jupyter.core.cell_ids import cell_id_in
from seshat_jupyter.views.html import Bundle
from seshat_jupyter.views.screen import new_key


class Frontend:
    """The current cell's output. Also a `Screen`."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.kernel = getattr(shell, "kernel", None)

    @property
    def request(self) -> dict[str, Any]:
        """The message that started the running cell."""
        return dict(self.kernel.get_parent()) if self.kernel else {}

    @property
    def cell_id(self) -> str | None:
        return cell_id_in(self.request)

    @property
    def cell_source(self) -> str:
        return str(self.request.get("content", {}).get("code", ""))

    @property
    def attended(self) -> bool:
        """Whether anyone could answer. Batch runners such as nbclient switch stdin off."""
        if self.kernel is None:
            return sys.stdin is not None and sys.stdin.isatty()
        return bool(self.request.get("content", {}).get("allow_stdin"))

    @property
    def interactive(self) -> bool:
        """Whether a widget could be of use."""
        return self.kernel is not None and self.attended

    def show(self, content: Bundle) -> None:
        if self.kernel is None:
            print(content["text/plain"])
        else:
            self.draw(new_key(), content, False)

    def show_widget(self, widget: object, fallback: Bundle) -> list[str]:
        """Show a widget that outlives its cell, and return the keys of its outputs."""
        from seshat_jupyter.views.widgets import lasting

        outputs = {new_key(): content for content in lasting(widget, fallback)}
        for key, content in outputs.items():
            self.draw(key, content, False)
        return list(outputs)

    def draw(self, key: str, content: Bundle, update: bool) -> None:
        self._shell.display_pub.publish(content, transient={"display_id": key}, update=update)

    def render(self, value: object) -> Bundle:
        return dict(self._shell.display_formatter.format(value)[0])
