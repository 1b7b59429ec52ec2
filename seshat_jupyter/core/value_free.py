"""Results and errors that hold none of the person's data, and so pass schema privacy."""

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import shorten


def plain(text: str) -> ToolResult:
    """A result made only of our words, the model's, and what the person wrote for it."""
    return ToolResult(text, without_values=text)


def in_range(name: str, value: float, least: float, most: float) -> float:
    if not least <= value <= most:
        given = shorten(str(value).removesuffix(".0"), 20)
        raise PlainError(f"{name} must be from {least:,} to {most:,}, not {given}.")
    return value
