"""Keeps tests away from the developer's keys, proxies and settings."""

import os
import re
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED_SAMPLES = REPOSITORY.parent / "shared" / "samples"

_CLEARED = re.compile(
    r"^(SESHAT|ANTHROPIC|OPENAI|AZURE|GEMINI|GOOGLE|OPENROUTER|DEEPSEEK|OLLAMA|JUPYTER|JPY|XDG)_"
    r"|^(AWS|CLOUD_ML|CLOUDSDK|GCE)_|^HF_HUB_OFFLINE$|^HF_TOKEN_PATH$|^IDENTITY_|^MSI_"
    r"|_PROXY$|_API_KEY$|_TOKEN$|^HF_HOME$|^HF_HUB_CACHE$|^PYTHONDONTWRITEBYTECODE$",
    re.IGNORECASE,
)


def isolated_environment(home):
    environment = {name: value for name, value in os.environ.items() if not _CLEARED.search(name)}
    return environment | {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "SESHAT_HOME": str(home / "seshat"),
        "IPYTHONDIR": str(home / "ipython"),
        # No cloud's library may look for a metadata service.
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
        # Shared, because matplotlib takes seconds to rebuild its font list in an empty home.
        "MPLCONFIGDIR": str(REPOSITORY / ".cache" / "matplotlib"),
    }


def missing(what):
    """Skip a test whose browser or model is not here. In CI that is a failure."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")
