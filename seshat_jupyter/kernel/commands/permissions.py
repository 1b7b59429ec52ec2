"""Magics that show and shape what the agent may do."""

import ast
import re
from functools import partial

from seshat_jupyter.analysis.flags import flags_and_words, leading_flags
from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import SETTINGS
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.store.config import ProjectReview, save_user_settings, user_config_path
from seshat_jupyter.views.html import note
from seshat_jupyter.views.reports import settings_report, shown_setting
from seshat_jupyter.views.screen import EMPTY, new_key
from seshat_jupyter.views.surface import surface_report

_INSTEAD = {"api_key": "Use %agent_model --key.", "mcp_servers": "Use %agent_mcp add."}


def tools(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_tools", line, most=20)
    session, frontend, query = host.session, host.frontend, " ".join(words)
    changes = {"remove": session.unregister_tool, "restore": session.restore_tool}
    for flag, names in flags.items():
        for tool in [state_of(session).tools.named(name.strip()) for name in names.split(",")]:
            changes[flag](tool.name)
            frontend.show(note(f"{tool.name} is {flag}d for this session."))
    if flags:
        return
    report = surface_report(session.build_tool_surface(), query)
    if not frontend.interactive:
        frontend.show(report)
        return
    from seshat_jupyter.views.panels import ToolPanel

    key = new_key()
    frontend.show_widget(
        ToolPanel(session, query, partial(frontend.draw, key, update=True)).box, EMPTY
    )
    frontend.draw(key, report, False)


def config(host: KernelHost, line: str) -> None:
    flags, rest = leading_flags("agent_config", line)
    if rest.endswith(" --save"):
        flags, rest = flags | {"save": ""}, rest.removesuffix(" --save")
    name, value = [*re.split(r"\s*=\s*|\s+", rest, maxsplit=1), ""][:2]
    frontend = host.frontend
    if "trust" in flags:
        _trust(host)
    elif name:
        frontend.show(note(_setting(host, name, value, save="save" in flags)))
    elif frontend.interactive:
        from seshat_jupyter.views.panels import setting_form

        def change(name: str, value: str) -> str:
            said = _setting(host, name, value, save=False)
            frontend.draw(key, settings_report(host.state.settings), True)
            return said

        frontend.draw(key := new_key(), settings_report(host.state.settings), False)
        frontend.show_widget(setting_form(change), EMPTY)
    else:
        frontend.show(settings_report(host.state.settings))


def _setting(host: KernelHost, name: str, typed: str, save: bool) -> str:
    if name not in SETTINGS:
        raise ConfigError(unknown_name("setting", name, SETTINGS))
    session, saved = host.session, ""
    if typed.strip():
        if SETTINGS[name]["secret"]:
            remedy = _INSTEAD.get(
                name, f"Set it in {user_config_path()}, or in SESHAT_{name.upper()}."
            )
            raise ConfigError(f"A secret in a cell is saved with it. {remedy}")
        value = _literal(typed.strip())
        if save:
            require_person("save settings")
        session.configure(**{name: value})
        if save:
            saved = f" Saved in {save_user_settings({name: value})}."
    source = state_of(session).settings.sources.get(name, "the default")
    return f"{name} is {shown_setting(state_of(session).settings, name)}, from {source}.{saved}"


def _literal(typed: str) -> object:
    try:
        value = ast.literal_eval(typed)
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return typed
    return typed if value is None else value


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
