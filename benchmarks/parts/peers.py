"""The projects that we are measured against, each in an environment of its own.

Install them before `isolated()`, which hides the package installer's cache and settings.
"""

import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
ENVIRONMENTS = REPOSITORY / ".cache" / "peers"
LAB = "jupyterlab==4.7.0"
KERNEL = "ipykernel==7.4.0"

# The first requirement is the peer. The rest are what it needs in order to run here.
PEERS = {
    "jupyter-ai-magics": [
        "jupyter-ai-magics==2.31.7",
        "langchain-openai==0.3.35",
        "openai==2.54.0",
        KERNEL,
    ],
    "jupyter-ai-magic-commands": [
        "jupyter-ai-magic-commands==0.0.4",
        "litellm==1.114.2",
        "openai==3.76.1",
        KERNEL,
    ],
    "kishu": ["kishu==0.3.4", "numpy", KERNEL],
    "openai-agents": ["openai-agents==0.28.0", "openai==3.76.1"],
    "pydantic-ai": ["pydantic-ai-slim[openai]==2.82.0", "openai==3.76.1"],
    "jupyter-mcp-server": [
        "jupyter-mcp-server==2.2.4",
        "jupyter-collaboration==5.0.4",
        "httpx==0.29.0",  # It imports this without declaring it.
        LAB,
        KERNEL,
    ],
}

# No telemetry, no tracing, and none of the lists that LiteLLM downloads when it is imported.
QUIET = {
    "DO_NOT_TRACK": "1",
    "OTEL_SDK_DISABLED": "true",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
}


def _uv(*arguments):
    command = [sys.executable, "-m", "uv", "--quiet", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"it could not be installed: {done.stderr.strip()}")


def install(folder, *requirements):
    """Add to the environment in `folder`, creating it if need be, and return its Python."""
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    if not python.exists():
        _uv("venv", "--python", sys.executable, folder)
    _uv("pip", "install", "--python", python, *requirements)
    return str(python)


def own_python():
    """The base install, under the same conditions as a peer."""
    return install(ENVIRONMENTS / "seshat-jupyter", "--editable", REPOSITORY, KERNEL)


def peer_python(name):
    return install(ENVIRONMENTS / name, *PEERS[name])
