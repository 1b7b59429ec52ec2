"""The environment that commands get, with its secrets masked at every privacy level."""

from seshat_jupyter.core.errors import PlainError
from seshat_jupyter.core.keys import KEY_VARIABLES
from seshat_jupyter.core.results import ToolResult
from seshat_jupyter.core.text import clip, unknown_name
from seshat_jupyter.policy.redaction import Redactor, is_secret_name
from seshat_jupyter.tools.shell.command_lines import environment

_MAX_LISTED = 300
_MAX_ALONE = 10_000


def describe(name: str | None) -> ToolResult:
    variables = environment()
    names = [name] if name in variables else []
    names = names or sorted(n for n in variables if (name or "").upper() in n.upper())
    if not names:
        raise PlainError(unknown_name("environment variable", str(name), variables))
    redactor = Redactor()
    redactor.learn_environment(variables)

    def shown(name: str) -> str:
        if name in KEY_VARIABLES:
            return "[REDACTED:key] (commands do not get it)"
        if variables[name] and (is_secret_name(name) or name.upper().endswith("PASSWORD")):
            return "[REDACTED:secret]"
        value = redactor.redact(variables[name])
        return clip(value, _MAX_LISTED if len(names) > 1 else _MAX_ALONE).replace("\n", "\\n")

    text = "\n".join(f"{name}={shown(name)}" for name in names)
    return ToolResult(text, without_values=f"Set, with values withheld: {', '.join(names)}")
