"""The exception tree. Every message is written for the person who will read it."""


class SeshatError(Exception):
    """An expected failure, whose message names the cause and, where there is one, the remedy."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback through our internals.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class ConfigError(SeshatError, ValueError):
    """A setting, argument or name is wrong or missing."""


class ModelError(SeshatError):
    """The model could not be reached, or gave no complete reply."""


class ContextOverflowError(ModelError):
    """The request is longer than the model's context window."""


class ImageRejectedError(ModelError):
    """The provider refused an image in the request."""


class ToolError(SeshatError):
    """Raised by a tool to tell the model what went wrong and what to do next.

    Under schema privacy the model gets `without_values` instead, or no detail if that is None.
    """

    without_values: str | None = None


class PlainError(ToolError):
    """It passes schema privacy: as it is, or if it may hold data, as `without_values`."""

    def __init__(self, message: str, without_values: str | None = None) -> None:
        super().__init__(message)
        self.without_values = without_values or message


class TurnError(SeshatError):
    """A turn could not start, or ended before the model finished.

    Where `force` would get past it, `overwrites` says what is in the way, with no remedy.
    """

    overwrites: str | None = None


class FileError(PlainError):
    """Its message holds nothing from inside the file, so it passes schema privacy."""
