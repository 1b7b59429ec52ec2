"""Every setting, and how layers of values resolve into one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.hooks import Hook, parse_hooks
from seshat_jupyter.core.mcp_servers import McpServer, parse_mcp_servers
from seshat_jupyter.core.prices import OwnPrice, parse_prices
from seshat_jupyter.core.profiles import PROFILES, Profile, parse_profiles
from seshat_jupyter.core.rules import Rule, parse_rules
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.values import (
    Parse,
    commands_by_suffix,
    one_of,
    or_none,
    positive,
    size,
    switch,
    table,
    text,
    texts,
    whole,
)

Mode = Literal["on_request", "accept_edits", "auto", "granular", "never", "bypass"]
PrivacyLevel = Literal["secrets", "schema", "off"]
Commands = tuple[tuple[str, tuple[str, ...]], ...]

# The source of a setting that was changed while the session ran.
THIS_SESSION = "this session"

MODES: dict[Mode, str] = {
    "on_request": "Ask before anything that can do harm.",
    "accept_edits": "The same, but edits inside the workspace run.",
    "auto": "A model judges each call, and any doubt asks.",
    "granular": "Ask, but deny the kinds of ask that are switched off.",
    "never": "Never ask: whatever would ask is denied.",
    "bypass": "Never ask: everything runs that no deny rule or hook stops.",
}

# An address and a key belong to the provider that they were given for.
_ENDPOINT = ("base_url", "api_key", "context_window")

parse_mode = one_of("permission mode", get_args(Mode))


def _parse_profiles(value: object) -> tuple[Profile, ...]:
    profiles = parse_profiles(value)
    return tuple(replace(p, mode=str(parse_mode(p.mode))) if p.mode else p for p in profiles)


@dataclass(frozen=True)
class Layer:
    """Values from one place, which `source` names.

    Attributes:
        loaded: It comes from a file or the environment, not from code.
        locate: Says where in that place a setting is, for an error message.
        withheld: Settings that are there, but wait for the person's trust.
    """

    source: str
    values: Mapping[str, object] = field(repr=False)
    loaded: bool = False
    locate: Callable[[str], str] = field(default=lambda name: "", compare=False, repr=False)
    withheld: tuple[str, ...] = ()

    @cached_property
    def parsed(self) -> dict[str, Any]:
        parsed = {}
        for name, value in self.values.items():
            place = self.source + self.locate(name)
            if name not in SETTINGS:
                raise ConfigError(f"{place}: {unknown_name('setting', name, SETTINGS)}")
            try:
                parsed[name] = SETTINGS[name]["parse"](value)
            except ConfigError as error:
                raise ConfigError(f"Bad {name} from {place}. {error}") from None
        return parsed


def _setting(default: Any, parse: Parse, help: str, secret: bool = False) -> Any:
    """A setting whose default is an empty tuple adds up across layers."""
    metadata = {"parse": parse, "help": help, "adds_up": default == (), "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """The values in force, and in `sources` where each came from."""

    model: str | None = _setting(None, text, "The model, as provider:name.")
    base_url: str | None = _setting(None, text, "The address of the model's API.")
    api_key: str | None = _setting(None, text, "The key for that API.", secret=True)
    context_window: int | None = _setting(None, whole, "The model's context, in tokens.")

    profile: str = _setting("analyst", text, "A named choice of mode and tools.")
    profiles: tuple[Profile, ...] = _setting((), _parse_profiles, "Your own profiles.")
    permission_mode: Mode = _setting("on_request", parse_mode, "When the agent asks.")
    plan_mode: bool = _setting(False, switch, "Only explore, until you approve a plan.")
    allow: tuple[Rule, ...] = _setting((), parse_rules, "Calls that run without asking.")
    ask: tuple[Rule, ...] = _setting((), parse_rules, "Calls that ask every time.")
    deny: tuple[Rule, ...] = _setting((), parse_rules, "Calls that never run.")
    pre_tool_hooks: tuple[Hook, ...] = _setting((), parse_hooks, "Run before each call.")
    post_tool_hooks: tuple[Hook, ...] = _setting((), parse_hooks, "Run after each call.")
    sandbox_approval: bool = _setting(True, switch, "In granular mode: ask about ordinary calls.")
    rules_approval: bool = _setting(True, switch, "In granular mode: ask for rules and hooks.")
    skill_approval: bool = _setting(True, switch, "In granular mode: ask about skills.")
    request_permissions_approval: bool = _setting(
        True, switch, "In granular mode: ask about request_permissions."
    )

    max_steps: int = _setting(50, whole, "The most model requests in one turn.")
    max_seconds: float = _setting(3600.0, positive, "The longest turn, without waiting for you.")
    tool_timeout: float = _setting(30.0, positive, "The longest call, unless its tool says.")
    max_turn_tokens: int | None = _setting(None, or_none(whole), "A cap on one turn's tokens.")
    max_turn_cost: float | None = _setting(None, or_none(positive), "The same in US dollars.")
    max_session_tokens: int | None = _setting(None, or_none(whole), "A cap for a conversation.")
    max_session_cost: float | None = _setting(None, or_none(positive), "The same in US dollars.")
    prices: tuple[OwnPrice, ...] = _setting((), parse_prices, "Your own prices for models.")

    privacy: PrivacyLevel = _setting(
        "secrets", one_of("privacy level", get_args(PrivacyLevel)), "What is kept from the model."
    )
    undo_memory: int = _setting(2 * 10**9, size, "The most bytes that undo may keep alive.")
    undo_disk: int = _setting(10 * 10**9, size, "The most disk that saved file versions may take.")
    save_sessions: bool = _setting(True, switch, "Whether conversations are written to disk.")

    formatters: Commands = _setting((), commands_by_suffix, "Run on a file after it is written.")
    shell_sandbox: bool = _setting(False, switch, "Whether commands run under bubblewrap.")
    language_servers: Commands = _setting((), commands_by_suffix, "The servers for lsp.")
    completion_model: str | None = _setting(None, text, "The fill-in-the-middle model.")
    completion_base_url: str | None = _setting(None, text, "The address of its API.")
    completion_api_key: str | None = _setting(None, text, "The key for that API.", secret=True)

    mcp_servers: tuple[McpServer, ...] = _setting(
        (), parse_mcp_servers, "The MCP servers whose tools the agent gets.", secret=True
    )
    max_agents: int = _setting(6, whole, "The most subagents that work at once.")
    max_agent_depth: int = _setting(2, whole, "How deep subagents may nest.")
    channel_turns: bool = _setting(False, switch, "Whether a channel message may start a turn.")
    embedding_model: str = _setting(
        "sentence-transformers/all-MiniLM-L6-v2", text, "The model for hybrid search."
    )

    private_hosts: tuple[str, ...] = _setting((), texts, "Private hosts that web tools may reach.")
    web_proxy: str | None = _setting(None, text, "The proxy for web tools.", secret=True)
    browser_path: str | None = _setting(None, text, "The Chromium that browser tools use.")
    image_model: str | None = _setting(None, text, "The model that makes and edits images.")
    speech_model: str | None = _setting(None, text, "The model that reads text aloud.")
    transcription_model: str | None = _setting(None, text, "The model that transcribes speech.")
    media_base_url: str | None = _setting(None, text, "The address of those models' API.")
    media_api_key: str | None = _setting(None, text, "The key for that API.", secret=True)
    notify: tuple[tuple[str, str], ...] = _setting(
        (), table, "Where messages go: names and their apprise URLs.", secret=True
    )

    layers: tuple[Layer, ...] = field(default=(), repr=False)
    sources: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def active_profile(self) -> Profile:
        return _known_profiles(self.profiles)[self.profile]

    def changed(self, source: str, **values: object) -> "Settings":
        """Return these settings with `values` on top. None leaves a setting as it is."""
        given = {name: value for name, value in values.items() if value is not None}
        return resolve([*self.layers, Layer(source, given)]) if given else self

    def rebased(self, loaded: Sequence[Layer]) -> "Settings":
        """Return the changes that were made in code, on top of freshly loaded layers."""
        layers = (*loaded, *(layer for layer in self.layers if not layer.loaded))
        return self if layers == self.layers else resolve(layers)


SETTINGS = {setting.name: setting.metadata for setting in fields(Settings) if setting.metadata}


def _known_profiles(own: Sequence[Profile]) -> dict[str, Profile]:
    return PROFILES | {profile.name: profile for profile in own}


def resolve(layers: Sequence[Layer]) -> Settings:
    """Combine layers, weakest first.

    An address or key goes with the provider that was chosen when it was set, so that switching
    to another provider never sends a key to the wrong server. A profile's mode likewise holds
    only while that profile does.
    """
    profiles = _known_profiles([p for layer in layers for p in layer.parsed.get("profiles", ())])
    provider, profile = None, "analyst"
    found: list[tuple[str | None, str, Any, str]] = []
    for layer in layers:
        if "model" in layer.parsed:
            provider = layer.parsed["model"].partition(":")[0].lower()
        if "profile" in layer.parsed:
            if (profile := layer.parsed["profile"]) not in profiles:
                place = layer.source + layer.locate("profile")
                raise ConfigError(f"{place}: {unknown_name('profile', profile, profiles)}")
            if mode := profiles[profile].mode:
                owner = f"profile {profile}"
                found.append((owner, "permission_mode", mode, owner))
        for name, value in layer.parsed.items():
            found.append((provider if name in _ENDPOINT else None, name, value, layer.source))
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for owner_now, name, value, source in found:
        if owner_now not in (None, provider, f"profile {profile}"):
            continue
        adding = SETTINGS[name]["adds_up"] and name in values
        values[name] = values[name] + value if adding else value
        sources[name] = f"{sources[name]}, {source}" if adding else source
    return Settings(**values, layers=tuple(layers), sources=sources)
