"""Real agent programs against a shared kernel, with a scripted model.

Each is skipped unless a variable names its executable: see docs/contributing.md.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.kernels import Kernel

from seshat_jupyter.testing import ScriptedModel, call

SERVER = ["seshat", "mcp"]


def opencode(url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": url, "apiKey": "none"},
        "models": {"scripted": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
    }
    config = {"provider": {"test": provider}, "model": "test/scripted", "share": "disabled"}
    off = ("MODELS_FETCH", "AUTOUPDATE", "PROJECT_CONFIG", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    variables = {f"OPENCODE_DISABLE_{what}": "1" for what in off}
    variables |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_PURE": "1"}
    return variables, ["run", "--title", "Cleaning", "Clean df."], "seshat_"


def copilot(url):
    variables = {
        "COPILOT_PROVIDER_BASE_URL": url,
        "COPILOT_MODEL": "scripted",
        "COPILOT_OFFLINE": "true",
        "COPILOT_AUTO_UPDATE": "false",
    }
    return variables, ["--allow-tool", "seshat", "-p", "Clean df."], "seshat-"


@pytest.mark.parametrize("agent", [opencode, copilot])
def test_it_cleans_a_frame_under_our_gate(agent, model):
    variable = f"{agent.__name__.upper()}_PROGRAM"
    if not (program := os.environ.get(variable)):
        pytest.skip(f"needs {variable}")

    with Kernel() as kernel, ScriptedModel() as scripted:
        variables, arguments, prefix = agent(scripted.base_url)
        environment = {name: os.environ[name] for name in ("HOME", "SESHAT_HOME")} | variables
        environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        # Whatever it would install at its start, it looks for on our own server.
        environment["npm_config_registry"] = scripted.base_url

        def run(*arguments):
            done = subprocess.run(
                [program, *arguments],
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=90,
                check=False,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        def results(*calls):
            scripted.add(*(call(prefix + tool, **given) for tool, given in calls), "Finished.")
            assert "Finished." in run(*arguments)
            messages = scripted.requests[-1].body["messages"]
            return [
                json.dumps(m["content"], ensure_ascii=False)
                for m in messages
                if m["role"] == "tool"
            ]

        kernel.run("import pandas as pd\ndf = pd.DataFrame({'a': [1, None]})\n%agent_share")
        home = f"SESHAT_HOME={environment['SESHAT_HOME']}"
        run("mcp", "add", "seshat", "--env", home, "--", *SERVER)
        clean = ("run_python", {"code": "df = df.dropna()"})

        listed, denied = results(("list_variables", {}), clean)
        assert "df: pandas DataFrame" in listed
        assert "denied" in denied.lower() and kernel.value("len(df)") == 2
        assert "JupyterLab" in denied and "The user denied" not in denied

        kernel.run("%agent_config allow run_python")
        plot = ("run_python", {"code": "df.plot();", "scratch": True})
        cleaned, undone, redone, drawn = results(clean, ("undo", {}), ("redo", {}), plot)
        assert "rows 2 → 1" in cleaned and "Restored df" in undone
        assert "Redid" in redone and "Figure" in drawn
        if agent is opencode:  # Copilot passes no image on to a model on loopback.
            assert b"data:image/png;base64," in scripted.requests[-1].raw
        assert kernel.value("len(df)") == 1
        assert f"Undid: {agent.__name__}" in kernel.run("%agent_undo").text
        assert kernel.value("len(df)") == 2
