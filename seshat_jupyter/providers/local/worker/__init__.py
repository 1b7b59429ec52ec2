"""Code that runs in a child process, so that the kernel never imports numpy, gguf or llama.cpp."""

from collections.abc import Callable
from typing import Any

Report = Callable[[dict[str, Any]], None]
