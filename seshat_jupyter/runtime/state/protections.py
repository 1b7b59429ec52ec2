"""The protections that go with a conversation, across a restart or a resume.

They are those that were set in code: files and the environment speak for themselves. Only what is
stricter comes back, so never `bypass`, an allow rule or a grant.
"""

import contextlib
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import MODE_ORDER, PRIVACY_ORDER, THIS_SESSION, Layer, Settings
from seshat_jupyter.runtime.state.conversation import Conversation
from seshat_jupyter.runtime.state.models import choose_model, without_credentials
from seshat_jupyter.runtime.state.session_state import SessionState

KIND = "protections"

_CAPS = (
    "max_turn_tokens", "max_turn_cost", "max_session_tokens", "max_session_cost", "max_steps",
    "max_seconds", "max_agents", "max_agent_depth",
)  # fmt: skip
# Strictest first.
_SCALES: dict[str, tuple[object, ...]] = {
    "privacy": PRIVACY_ORDER,
    "permission_mode": MODE_ORDER,
    "plan_mode": (True, False),
    "shell_sandbox": (True, False),
    "inline_completion": (False, True),
    "sandbox_approval": (False, True),
    "rules_approval": (False, True),
    "skill_approval": (False, True),
    "request_permissions_approval": (False, True),
}
_MODEL = ("model", "base_url", "context_window")


def record(session: SessionState) -> None:
    """Write them into the conversation, if they have changed."""
    conversation, now = session.conversation, _of(session)
    if now != conversation.protections:
        conversation.add(KIND, **now)
        # A notebook resumes by itself, so they count from before its first prompt.
        if session.host.notebook and now.keys() - {"detected_model"}:
            conversation.save()


def restore(session: SessionState, conversation: Conversation) -> None:
    """What the host itself has set for this session stands."""
    saved, settings = conversation.protections, session.settings
    own = {n for layer in settings.layers if _is_the_hosts(layer) for n in layer.values}
    values = {name: value for name, value in saved.get("settings", {}).items() if name not in own}
    stricter = {n: v for n, v in values.items() if _is_stricter(n, v, settings)}
    for name in ("deny", "ask"):
        present = set(map(str, getattr(settings, name)))
        stricter[name] = [r for r in saved.get(name, ()) if r not in present] or None
    if "model" in values:
        stricter |= {name: values.get(name) for name in _MODEL}
    elif (detected := saved.get("detected_model")) and not settings.model:
        # Its key may be gone, and another provider must not get the conversation unasked.
        stricter["model"] = detected if detected != choose_model(settings).label else None
    known = {price.name for price in settings.prices}
    stricter["prices"] = {
        n: p for n, p in saved.get("prices", {}).items() if n not in known
    } or None
    before = settings
    # First, since a profile brings a mode of its own.
    with contextlib.suppress(ConfigError):  # A profile of the person's may be gone.
        if _narrows(
            profiled := settings.changed(THIS_SESSION, profile=values.get("profile")), settings
        ):
            settings = profiled
    settings = settings.changed(THIS_SESSION, **stricter)
    removed = set(saved.get("removed", ())) - session.tools.removed
    if settings.permission_mode != before.permission_mode or settings.profile != before.profile:
        session.granted.revoke()
    session.tools.removed |= removed
    session.settings = settings
    names = ["profile", *_SCALES, *_CAPS, "model"]
    kept = [
        f"{n} {getattr(settings, n)}" for n in names if getattr(settings, n) != getattr(before, n)
    ]
    kept += [f"{name} {rule}" for name in ("deny", "ask") for rule in stricter[name] or ()]
    kept += [f"no {tool}" for tool in sorted(removed)]
    if kept:
        conversation.notices.append(f"It keeps its protections: {', '.join(kept)}.")


def _of(session: SessionState) -> dict[str, Any]:
    settings = session.settings
    in_code = [layer for layer in settings.layers if not layer.loaded]
    named = {name for layer in in_code for name in layer.values}
    named &= {"profile", *_SCALES, *_CAPS, *_MODEL}
    named |= set(_MODEL) if named & set(_MODEL) else set()
    values = {name: getattr(settings, name) for name in sorted(named)}
    if address := values.get("base_url"):
        values["base_url"] = without_credentials(address)
    found: dict[str, Any] = {
        "settings": {name: value for name, value in values.items() if value is not None},
        "removed": sorted(session.tools.removed),
        "prices": {
            own.name: own.price._asdict()
            for layer in in_code
            for own in layer.parsed.get("prices", ())
        },
    }
    for name in ("deny", "ask"):
        set_here = {rule for layer in in_code for rule in layer.parsed.get(name, ())}
        found[name] = [str(rule) for rule in getattr(settings, name) if rule in set_here]
    if not settings.model:
        with contextlib.suppress(ConfigError):
            choice = choose_model(settings)
            found["detected_model"] = choice.label if choice.provider != "local" else None
    return {name: value for name, value in found.items() if value}


def _is_the_hosts(layer: Layer) -> bool:
    return not layer.loaded and layer.source != THIS_SESSION


def _is_stricter(name: str, value: Any, settings: Settings) -> bool:
    now = getattr(settings, name, None)
    if name in _CAPS:
        return now is None or value < now
    return value in _SCALES.get(name, ()) and _SCALES[name].index(value) < _SCALES[name].index(now)


def _narrows(new: Settings, old: Settings) -> bool:
    profile = new.active_profile
    leaves_out = profile.read_only or profile.remove or profile.families is not None
    loosens = _is_stricter("permission_mode", old.permission_mode, new)
    return bool(leaves_out) and not loosens and not old.active_profile.read_only
