"""What a tab can ask for. Each is quick, and is served between cells or during a turn."""

from collections.abc import Callable
from itertools import islice
from typing import Any

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.settings import MODES, RULES, Settings
from seshat_jupyter.core.values import dollars_or_free
from seshat_jupyter.kernel import setting_changes
from seshat_jupyter.kernel.commands.settings import use_model_from_form
from seshat_jupyter.kernel.completion import file_names, table_mentions
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.link import Json
from seshat_jupyter.kernel.sidebar.wording import pointing_to
from seshat_jupyter.policy.agent_guard import as_person
from seshat_jupyter.providers.catalog import PRESETS
from seshat_jupyter.runtime.doctor import check_model
from seshat_jupyter.runtime.state.models import choose_model, without_credentials
from seshat_jupyter.store.log import list_sessions

CAPS = ("max_turn_cost", "max_session_cost", "max_turn_tokens", "max_session_tokens", "max_steps")
_CHANGEABLE = (
    "permission_mode",
    "privacy",
    "profile",
    "inline_completion",
    "completion_model",
    *CAPS,
)
_LISTED = 50
# A tool in any other state has no switch.
_SWITCHES = {"loaded": True, "deferred": True, "removed": False}


def serve(host: KernelHost, method: str, arguments: Json) -> object:
    with as_person():
        result = _METHODS[method](host, **arguments)
    if host.feed and method != "sync":
        host.feed.refresh()
    return result


def sync(host: KernelHost, wake: bool) -> Json:
    feed = host.follow()
    feed.refresh()
    return feed.snapshot()


def complete(host: KernelHost, start: str) -> list[Json]:
    found = [
        {"text": name, "kind": "variable", "detail": type(value).__name__}
        for name, value in sorted(host.runner.variables().items())
        if start.lower() in name.lower() and type(value).__name__ != "module"
    ]
    tables = table_mentions(host.runner.namespace, start)
    found += [{"text": name, "kind": "variable", "detail": "table"} for name in tables]
    files = (name for name in file_names(start) if name.lower().startswith(start.lower()))
    return found[:_LISTED] + [{"text": name, "kind": "file"} for name in islice(files, _LISTED)]


def tools(host: KernelHost) -> Json:
    from seshat_jupyter.views.surface import STATES, matching, summary

    surface = host.session.build_tool_surface()
    rows = [
        {
            "name": entry.tool.name,
            "family": entry.tool.family,
            "level": entry.tool.level,
            "description": entry.tool.schema.description.partition("\n")[0],
            "state": STATES.get(entry.state, entry.state),
            "reason": "" if entry.state == "removed" else entry.reason,
            "on": _SWITCHES.get(entry.state),
        }
        for entry in matching(surface, "")
    ]
    return {"summary": summary(surface), "tools": rows}


def switch_tool(host: KernelHost, name: str, on: bool) -> str:
    """Return any warning about what the change leaves open."""
    return setting_changes.switch_tool(host.session, name, on).caution


def settings(host: KernelHost) -> Json:
    from seshat_jupyter.core.profiles import PROFILES

    now = host.state.settings
    check = check_model(choice := choose_model(now))
    own = dict(now.prices).get(choice.label)
    providers = [
        {
            "name": name,
            "title": preset.title,
            "models": preset.models,
            "needsAddress": preset.needs_base_url,
            "keyVariable": next(iter(preset.key_variables), "") if preset.needs_key else "",
        }
        for name, preset in PRESETS.items()
    ]
    return {
        "values": {name: getattr(now, name) for name in _CHANGEABLE},
        "price": own and {"input": own.input, "output": own.output},
        "rules": [
            {"name": name, "text": str(rule)} for name in RULES for rule in getattr(now, name)
        ],
        "shared": bool(host.sharing and host.sharing.door),
        "modes": MODES,
        "profiles": [*PROFILES, *(own.name for own in now.profiles)],
        "grants": [{"id": grant.id, "text": str(grant)} for grant in host.session.grants()],
        "providers": providers,
        "model": {
            "provider": choice.provider,
            "name": choice.name,
            "address": without_credentials(choice.base_url or ""),
            "ready": check.status == "ok",
            "detail": pointing_to("below", check.detail),
        },
        "suggester": _suggester(now),
    }


def _suggester(now: Settings) -> str:
    from seshat_jupyter.runtime.suggestions.choice import choose_suggester

    try:
        return f"While it is on, what you type is sent to {choose_suggester(now).label}."
    except SeshatError as error:
        return str(error)


def prepare_to_suggest(host: KernelHost) -> None:
    from seshat_jupyter.kernel.sidebar.suggestions import suggestions_of

    suggestions_of(host)


def suggest(host: KernelHost, id: str, before: str, after: str, above: list[str]) -> None:
    from seshat_jupyter.kernel.sidebar.suggestions import suggestions_of

    host.state_as_it_was.reload_settings()  # A file that turns it off counts from the next key.
    suggestions_of(host).suggest(id, before, after, above)


def drop_suggestion(host: KernelHost, id: str) -> None:
    from seshat_jupyter.kernel.sidebar.suggestions import suggestions_of

    suggestions_of(host).cancel(id)


def configure(host: KernelHost, name: str, value: str, save: bool) -> str:
    if name not in _CHANGEABLE:
        raise SeshatError(f"Use %agent_config to change {name}.")
    return setting_changes.change_setting(host.session, name, value, save).caution


def remove_rule(host: KernelHost, name: str, text: str, save: bool) -> str:
    return setting_changes.change_setting(host.session, name, repr(text), save, True).caution


def price(host: KernelHost, input: str, output: str, save: bool) -> str:
    """Give the current model's price, in dollars for a million tokens."""
    rates = {"input": dollars_or_free(input), "output": dollars_or_free(output)}
    typed = repr({choose_model(host.state.settings).label: rates})
    return setting_changes.change_setting(host.session, "prices", typed, save).caution


def choose(host: KernelHost, model: str, address: str, key: str, save: bool) -> str:
    return use_model_from_form(host, model, address or None, key or None, save)


def press(host: KernelHost, tool: str, arguments: Json) -> None:
    """A button of a board that works during a turn too."""
    if (result := host.session.call_tool(tool, arguments)).is_error:
        raise SeshatError(result.text)


def sessions(host: KernelHost) -> list[Json]:
    here = str(host.state.host.project)
    found = (saved for saved in list_sessions() if saved.workspace == here)
    return [
        {"id": s.id, "title": s.title, "modified": s.modified, "notebook": s.notebook}
        for s in islice(found, _LISTED)
    ]


def resume(host: KernelHost, id: str | None) -> None:
    """With None, start a new conversation."""
    if id is None:
        host.session.reset()
    else:
        host.session.resume(id)
    host.remember_session()


def share(host: KernelHost, on: bool) -> None:
    from seshat_jupyter.kernel.commands.share import switch

    switch(host, on)


def revoke(host: KernelHost, id: int) -> None:
    host.session.revoke_grant(id)


def threads(host: KernelHost) -> list[Json]:
    from seshat_jupyter.tools.channels import posts

    return [
        thread._asdict() | {"messages": [message._asdict() for message in thread.messages]}
        for thread in posts.threads(host.state)
    ]


def post(host: KernelHost, text: str, thread: int | None) -> None:
    from seshat_jupyter.tools.channels.waker import post_as_person

    post_as_person(host.state, text, thread)


def react(host: KernelHost, message: int, emoji: str) -> None:
    from seshat_jupyter.tools.channels.posts import react_as_person

    react_as_person(host.state, message, emoji)


_METHODS: dict[str, Callable[..., Any]] = {
    method.__name__: method
    for method in (
        *(sync, complete, tools, switch_tool, settings, configure, choose, revoke),
        *(remove_rule, price, press, sessions, resume, threads, post, react, share),
        *(prepare_to_suggest, suggest, drop_suggestion),
    )
}
