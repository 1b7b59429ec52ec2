"""What a control says that it did."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from seshat_jupyter.views.html import AMBER, GREY, Bundle, note, stacked
from seshat_jupyter.views.screen import EMPTY


class Said(NamedTuple):
    text: str
    caution: str = ""

    def drawn(self) -> Bundle:
        parts = ((self.text, GREY), (self.caution, AMBER))
        return (
            stacked(*(note(text, colour) for text, colour in parts if text)) if any(self) else EMPTY
        )


@contextlib.contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Collect what Python would print with the path of one of our files."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield texts
    texts += [str(warning.message) for warning in caught if warning.category is UserWarning]
