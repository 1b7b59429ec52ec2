"""How the runtime reaches its surroundings."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from seshat_jupyter.core.approval import Approver, Asker
from seshat_jupyter.core.editor import OpenNotebook
from seshat_jupyter.runtime.execution.runner import CodeRunner
from seshat_jupyter.runtime.state.models import ModelPool


class Host(NamedTuple):
    """What a client lends to its sessions.

    Attributes:
        project: Where settings, skills and memory come from. It stays put when a session moves its
            `workspace` into a worktree.
        how_to_allow: The remedy to name when a call needs approval and nobody is there.
        notebook: The notebook that hosts the agent, if one does.
        lasting_context: Each is given a turn, and returns texts by tag: every tag each time, and
            "" for one that has nothing to say.
        tool_context: `ToolContext`, which is built on the call path that hands it out.
    """

    workspace: Path
    project: Path
    runner: CodeRunner
    models: ModelPool
    on_approval: Approver | None
    on_question: Asker | None
    how_to_allow: str
    notebook: OpenNotebook | None
    render_surface: Callable[[Any], dict[str, Any]]
    lasting_context: Sequence[Callable[[Any], Mapping[str, str]]]
    tool_context: Callable[..., object]


def in_ipython() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and ipython.get_ipython() is not None
