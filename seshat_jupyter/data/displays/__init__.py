"""What the person is shown, as text for a model."""

from collections.abc import Callable
from typing import Any

Redact = Callable[[Any], Any]
"""Redacts text, or data such as `{column: cell}`, in which a name can give a secret away."""
