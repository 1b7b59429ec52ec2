"""Something that code is about to do, and that undo cannot take back."""

from dataclasses import dataclass
from typing import Literal

from seshat_jupyter.core.text import shorten

Kind = Literal["database", "file", "host", "program", "connection"]


@dataclass(frozen=True)
class Effect:
    """`text` is the real statement, path, address or command.

    Attributes:
        target: What a lasting yes covers: the database, file, host or program.
        why: For a file, why it cannot be saved.
        lasts: It changes something. Fetching a page does not.
        local: What it changes lives only in this kernel, as a table in memory does.
    """

    kind: Kind
    target: str
    text: str
    why: str = ""
    lasts: bool = True
    local: bool = False

    @property
    def language(self) -> str:
        return {"database": "sql", "program": "bash", "connection": "python"}.get(self.kind, "text")

    @property
    def action(self) -> str:
        """Completes "The code wants to"."""
        return {
            "database": f"write to the database {self.target}",
            "file": f"change {self.target}, which undo cannot restore: {self.why}",
            "host": f"connect to {self.target}",
            "program": f"start the program {self.target}",
            "connection": f"use {self.target}, a connection whose writes cannot be seen",
        }[self.kind]

    def __str__(self) -> str:
        """Completes "This stays done:"."""
        text = shorten(self.text, 100)
        return {
            "database": f"`{text}` in {self.target}",
            "file": f"{self.target} ({self.why})",
            "host": text,
            "program": f"whatever `{text}` did beyond the workspace's files",
            "connection": f"whatever was done through {self.target}",
        }[self.kind]

    @property
    def without_values(self) -> str:
        """The same under schema privacy. Code may have built any part of it from the data."""
        return {
            "database": "a write to a database",
            "file": "a change to a file that could not be saved",
            "host": "something sent to a host",
            "program": "whatever a program did beyond the workspace's files",
            "connection": "whatever was done through a connection",
        }[self.kind]


class Denied(PermissionError):
    """Raised inside the code, at the effect that the person did not allow."""
