"""Where per-user settings and state live."""

import os
from pathlib import Path


def seshat_home() -> Path:
    """Return `SESHAT_HOME`, or the platform's folder for user data. It may not exist yet."""
    if chosen := os.environ.get("SESHAT_HOME"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("seshat-jupyter", appauthor=False)
