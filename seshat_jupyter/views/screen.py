"""Where views draw. The kernel supplies the real one."""

import os
from typing import Protocol

from seshat_jupyter.views.html import Bundle

EMPTY: Bundle = {"text/html": "<span></span>", "text/plain": ""}


class Screen(Protocol):
    def draw(self, key: str, content: Bundle, update: bool) -> None:
        """Add an output at the end, or with `update` replace the one drawn under `key`."""

    def render(self, value: object) -> Bundle:
        """Format any object as Jupyter would."""


def new_key() -> str:
    return os.urandom(8).hex()
