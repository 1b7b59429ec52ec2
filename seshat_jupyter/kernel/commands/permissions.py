"""Magics that show and shape what the agent may do."""

import re

from seshat_jupyter.analysis.flags import flags_and_words, flags_anywhere, without_comment
from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.setting_changes import change_setting, switch_tool
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.config import ProjectReview
from seshat_jupyter.views.html import note
from seshat_jupyter.views.reports import settings_report
from seshat_jupyter.views.surface import surface_report


def tools(host: KernelHost, line: str) -> None:
    line = re.sub(r"\s*,\s*", ",", without_comment(line))
    flags, words = flags_and_words("agent_tools", line, most=20)
    session, frontend, query = host.session, host.frontend, " ".join(words)
    if flags and words:
        raise ConfigError("Put commas between the tools, as in --remove bash,ssh.")
    changes = [
        (state_of(session).tools.named(name).name, flag == "restore")
        for flag, names in flags.items()
        for name in filter(None, names.split(","))
    ]
    for name, on in changes:
        frontend.show(switch_tool(session, name, on).drawn())
    if flags:
        return
    if not frontend.interactive:
        frontend.show(surface_report(session.build_tool_surface(), query))
        return
    from seshat_jupyter.kernel.live_panels import LivePanels
    from seshat_jupyter.views.panels import ToolPanel

    panel = ToolPanel(session, query, lambda name, on: switch_tool(host.session, name, on))
    LivePanels.of(host).show(panel)


def config(host: KernelHost, line: str) -> None:
    flags, rest = flags_anywhere("agent_config", without_comment(line))
    name, value = [*re.split(r"\s*[=:]\s*|\s+", rest, maxsplit=1), ""][:2]
    frontend = host.frontend
    if "trust" in flags:
        _trust(host)
    elif name:
        said = change_setting(host.session, name, value, "save" in flags, "remove" in flags)
        frontend.show(said.drawn())
    elif flags:
        raise ConfigError(f"Name the setting to {min(flags)}. %agent_config lists them.")
    elif frontend.interactive:
        from seshat_jupyter.kernel.live_panels import LivePanels
        from seshat_jupyter.views.panels import SettingForm

        form = SettingForm(host.session, lambda *change: change_setting(host.session, *change))
        LivePanels.of(host).show(form)
    else:
        frontend.show(settings_report(host.state.settings))


def _trust(host: KernelHost) -> None:
    require_person("trust a project")
    review = ProjectReview(host.state.host.project)
    text = (
        f"{review.path} can start programs, loosen policy and redirect your key:\n\n{review.text}"
    )
    answer = host.person.ask(Question(text, ("Trust it", "Cancel")))
    if answer is None:
        raise ConfigError("Nobody is there to read it. Run seshat trust in a terminal.")
    if answer == "Trust it":
        review.trust()
        host.frontend.show(note("Trusted, until it or one of its scripts changes."))
