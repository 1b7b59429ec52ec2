"""Whether a page whose sidebar is closed needs the agent. A no must cost next to nothing."""

import contextlib
import os
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home


def completes_inline() -> bool:
    is_named = "SESHAT_INLINE_COMPLETION" in os.environ
    for folder in (seshat_home(), Path(".seshat")):
        with contextlib.suppress(OSError):
            if (path := folder / "config.toml").is_file():
                # Without its zeros, UTF-16 reads as ASCII.
                is_named |= b"inline_completion" in path.read_bytes().replace(b"\0", b"")
    if not is_named:
        return False
    from seshat_jupyter.store.config import load_settings

    with contextlib.suppress(ConfigError):  # The first magic reports it.
        return load_settings().inline_completion
    return False
