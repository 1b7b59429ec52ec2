"""Ways in which a policy may do less than the person thinks."""

from collections.abc import Iterator

from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.policy.tool_rules import names_tool
from seshat_jupyter.runtime.toolset.registry import Registry
from seshat_jupyter.runtime.toolset.surface import unavailability

OPEN_SHELL = (
    "bash is removed or denied, but run_python is not, and Python can run any command. "
    "Remove or deny run_python too, or use the review profile."
)


def shell_is_still_open(tools: Registry, settings: Settings) -> bool:
    python = tools.find("run_python")
    if python is None or unavailability(python, tools, settings):
        return False
    denied = any(rule.tool == "bash" for rule in settings.deny)
    return denied or "bash" in tools.removed or "bash" in settings.active_profile.remove


def untrusted(settings: Settings) -> Iterator[str]:
    for layer in settings.layers:
        if layer.withheld:
            yield (
                f"{layer.source} is not trusted as it now reads, so these settings in it are "
                f"ignored: {', '.join(layer.withheld)}. Review it with %agent_config --trust, "
                "or seshat trust."
            )


def cautions(tools: Registry, settings: Settings) -> Iterator[str]:
    yield from untrusted(settings)
    if shell_is_still_open(tools, settings):
        yield OPEN_SHELL
    known = tools.everything()
    for rule in (*settings.deny, *settings.ask, *settings.allow):
        if "*" not in rule.tool and not any(names_tool(rule, tool) for tool in known):
            problem = unknown_name("tool", rule.tool, [tool.name for tool in known])
            yield f"The rule {rule} matches nothing yet. {problem}"
