"""`%agent` and `%%agent`."""

import keyword

from seshat_jupyter.core.errors import ConfigError, TurnError
from seshat_jupyter.kernel.flags import leading_flags
from seshat_jupyter.kernel.notebook import Notebook


def agent(notebook: Notebook, line: str, cell: str | None) -> None:
    flags, first_line = leading_flags("agent", line)
    name = flags.get("to")
    if name and (not name.isidentifier() or keyword.iskeyword(name)):
        raise ConfigError(f"--to needs a variable name, and {name!r} is not one.")
    prompt = f"{first_line}\n{cell or ''}".strip()
    with notebook.person.watching() as view:
        response = notebook.session.submit_message(
            prompt, on_event=view, model=flags.get("model"), permission_mode=flags.get("mode")
        )
    if name:
        notebook.shell.user_ns[name] = response
    if response.stop_reason != "end_turn":
        raise TurnError(response.detail)
