"""Changes and saves one setting, as the person typed it in a magic, a form or the sidebar."""

import ast
import contextlib
import json

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import (
    ENDPOINT,
    SETTINGS,
    THIS_SESSION,
    Layer,
    Settings,
    remainder,
)
from seshat_jupyter.core.text import listed, unknown_name
from seshat_jupyter.core.values import means_nothing
from seshat_jupyter.policy.agent_guard import require_person
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.session import Session
from seshat_jupyter.runtime.state.session_state import SessionState
from seshat_jupyter.store.config import project_config_path, save_user_settings, user_config_path
from seshat_jupyter.views.reports import shown_item, shown_setting
from seshat_jupyter.views.said import Said, caught_warnings

_INSTEAD = {"api_key": "Use %agent_model --key.", "mcp_servers": "Use %agent_mcp add."}


def switch_tool(session: Session, name: str, on: bool) -> Said:
    name = state_of(session).tools.named(name).name
    with caught_warnings() as cautions:
        (session.restore_tool if on else session.unregister_tool)(name)
    entry = next(e for e in session.build_tool_surface().entries if e.tool.name == name)
    if on and entry.reason:
        return Said("", f"{name} is still unavailable. {entry.reason}")
    return Said(f"{name} is {'restored' if on else 'removed'} for this session.", *cautions[:1])


def change_setting(
    session: Session, name: str, typed: str, save: bool = False, remove: bool = False
) -> Said:
    """With nothing typed, the value stays. `remove` takes what is typed out of a list."""
    name, typed, state = name.lower().replace("-", "_"), typed.strip(), state_of(session)
    if name not in SETTINGS:
        raise ConfigError(unknown_name("setting", name, SETTINGS))
    if SETTINGS[name]["secret"] and (typed or save or remove):
        remedy = _INSTEAD.get(name, f"Set it in {user_config_path()}, or in SESHAT_{name.upper()}.")
        raise ConfigError(f"A secret in a cell is saved with it. {remedy}")
    if remove and not typed:
        raise ConfigError(f"Say what to remove. For all of it, write %agent_config {name} none.")
    if save:
        require_person("save settings")
    adds_up, added = SETTINGS[name]["adds_up"], None
    with caught_warnings() as cautions:
        value = _value(typed, adds_up)
        if remove or (adds_up and typed and (means_nothing(value) or value in ([], (), {}, ""))):
            require_person("change settings")
            state.settings = state.settings.without(name, _to_remove(state.settings, name, value))
        elif typed:
            session.configure(**{name: value})
            added = value if adds_up else None
    said = f"{name} is {shown_setting(state.settings, name)}"
    said += f", from {state.settings.sources.get(name, 'the default')}."
    if save:
        said += f" {_save(state, name, added)}"
    if typed and added is None and (holders := _still_hold(state.settings, name)):
        cautions.append(f"What you removed is still in {listed(holders)}, for the next kernel.")
    return Said(said, " ".join(cautions))


def _value(typed: str, adds_up: bool) -> object:
    """Other values stay text: as Python, `10,000` is a pair of numbers."""
    if adds_up or typed[:1] in "'\"":
        for read in (ast.literal_eval, json.loads):
            with contextlib.suppress(ValueError, SyntaxError, MemoryError, RecursionError):
                value = read(typed)
                return typed if value is None else value
    return typed


def _to_remove(settings: Settings, name: str, value: object) -> list[object]:
    if not SETTINGS[name]["adds_up"]:
        raise ConfigError(f"{name} is not a list, so nothing can be removed. Give it a new value.")
    held = list(getattr(settings, name))
    if means_nothing(value) or not value:
        return held
    if named := [item for item in held if shown_item(item) == value]:
        return named
    wanted = list(Layer("--remove", {name: value}).parsed[name])
    set_aside = _set_aside(settings, name)
    for item in wanted:
        if item not in held and item not in set_aside:
            raise ConfigError(
                f"{shown_item(item)} is not in {name}, which is {shown_setting(settings, name)}."
            )
    return wanted


def _set_aside(settings: Settings, name: str) -> list[object]:
    dropped = (item for layer in settings.layers for item in layer.dropped.get(name, ()))
    return [item for item in dropped if item not in getattr(settings, name)]


def _still_hold(settings: Settings, name: str) -> list[str]:
    gone = _set_aside(settings, name)
    layers = settings.layers if gone else ()
    return [x.source for x in layers if any(item in gone for item in x.parsed.get(name, ()))]


def _save(state: SessionState, name: str, added: object) -> str:
    """Save what was just added to a list, or else the setting as it stands."""
    settings, after = state.settings, ""
    stronger = [x for x in settings.layers[1:] if x.loaded and name in x.values]
    if not SETTINGS[name]["adds_up"]:
        names = [name]
        if name in ("model", *ENDPOINT) and settings.model:
            names += ["model", "base_url"]  # Or a key could go to another provider's address.
        path = save_user_settings({each: getattr(settings, each) for each in names})
        if stronger and stronger[-1].parsed[name] != getattr(settings, name):
            after = f" In a new kernel, {stronger[-1].source} still comes first."
    else:
        gone, project = _set_aside(settings, name), str(project_config_path(state.host.project))
        # What was allowed for one project is not thereby allowed everywhere.
        layers = [x for x in settings.layers[1:] if name in x.values and x.source != project]
        if added is not None:
            layers, gone = [Layer(THIS_SESSION, {name: added})], []
        elif any(layer.source == project for layer in stronger):
            after = " The project's own stay in its file."
        parts = [remainder(name, layer.values[name], gone) for layer in layers]
        try:
            json.dumps(parts)
        except TypeError:
            raise ConfigError(f"Part of {name} was given as Python, and cannot be saved.") from None
        path = save_user_settings({}, without={name: gone})
        for part in filter(None, parts):
            save_user_settings({name: part})
    state.reload_settings()
    return f"Saved in {path}.{after}"
