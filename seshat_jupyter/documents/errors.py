"""What goes wrong with a document."""

from seshat_jupyter.core.errors import PlainError


class DocumentError(PlainError):
    """Its message holds nothing from inside the document, so it passes schema privacy."""
