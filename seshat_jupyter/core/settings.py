"""Every setting, and how layers of values resolve into one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, get_args

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.headers import Headers, parse_headers
from seshat_jupyter.core.hooks import Hook, parse_hooks
from seshat_jupyter.core.mcp_servers import McpServer, parse_mcp_servers
from seshat_jupyter.core.prices import OwnPrice, parse_prices
from seshat_jupyter.core.profiles import PROFILES, Profile, parse_profiles
from seshat_jupyter.core.rules import Rule, parse_rules
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.core.values import (
    Parse,
    commands_by_suffix,
    dollars,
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
# Strictest first.
MODE_ORDER: tuple[Mode, ...] = ("never", "granular", "on_request", "accept_edits", "auto", "bypass")
PRIVACY_ORDER: tuple[PrivacyLevel, ...] = ("schema", "secrets", "off")
Commands = tuple[tuple[str, tuple[str, ...]], ...]
# The provider or profile that a value belongs to, its name, the value, and its source.
_Found = tuple[str | None, str, Any, str]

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
ENDPOINT = ("base_url", "api_key", "api_key_command", "headers", "context_window")
# Of these two, the one that was set last counts.
_RIVALS = {"api_key": "api_key_command", "api_key_command": "api_key"}

RULES = ("allow", "ask", "deny")
# One table given for these is an item of their list.
LISTS = (*RULES, "pre_tool_hooks", "post_tool_hooks")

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
        dropped: For each list or table, the items of weaker layers that no longer count.
    """

    source: str
    values: Mapping[str, object] = field(repr=False)
    loaded: bool = False
    locate: Callable[[str], str] = field(default=lambda name: "", compare=False, repr=False)
    withheld: tuple[str, ...] = ()
    dropped: Mapping[str, tuple[object, ...]] = field(default_factory=dict, repr=False)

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
    if default is None and not secret:  # A key may well be the word "none".
        parse = or_none(parse)
    metadata = {"parse": parse, "help": help, "adds_up": default == (), "secret": secret}
    return field(default=default, repr=not secret, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """The values in force, and in `sources` where each came from."""

    model: str | None = _setting(None, text, "The model, as provider:name.")
    base_url: str | None = _setting(None, text, "The address of the model's API.")
    api_key: str | None = _setting(None, text, "The key for that API.", secret=True)
    api_key_command: str | None = _setting(
        None, text, "A command that prints a fresh key.", secret=True
    )
    headers: Headers | None = _setting(
        None, parse_headers, "Extra headers for that API.", secret=True
    )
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
    max_turn_tokens: int | None = _setting(None, whole, "A cap on one turn's tokens.")
    max_turn_cost: float | None = _setting(None, dollars, "The same in US dollars.")
    max_session_tokens: int | None = _setting(None, whole, "A cap for a conversation.")
    max_session_cost: float | None = _setting(None, dollars, "The same in US dollars.")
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
    inline_completion: bool = _setting(False, switch, "Whether a model suggests code as you type.")
    completion_model: str | None = _setting(None, text, "The model that completes code.")
    completion_base_url: str | None = _setting(None, text, "Its fill-in-the-middle API, if any.")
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

    def without(self, name: str, items: Collection[object]) -> "Settings":
        """Take items out of a list or table. Those from a file are only set aside, for now."""
        layers = [
            layer
            if layer.loaded or name not in layer.values
            else replace(layer, values=_pruned(layer.values, name, items))
            for layer in self.layers
        ]
        held = [item for layer in layers for item in layer.parsed.get(name, ())]
        if left := tuple(item for item in items if item in held):
            layers.append(Layer(THIS_SESSION, {}, dropped={name: left}))
        return resolve(layers)

    def choices(self, name: str) -> tuple[str, ...]:
        """Return all the values that a setting can have, if they are few."""
        if isinstance(getattr(self, name), bool):
            return ("true", "false")
        named: dict[str, tuple[str, ...]] = {
            "permission_mode": get_args(Mode),
            "privacy": get_args(PrivacyLevel),
            "profile": tuple(_known_profiles(self.profiles)),
        }
        return named.get(name, ())

    def rebased(self, loaded: Sequence[Layer]) -> "Settings":
        """Return the changes that were made in code, on top of freshly loaded layers."""
        layers = (*loaded, *(layer for layer in self.layers if not layer.loaded))
        return self if layers == self.layers else resolve(layers)


SETTINGS = {setting.name: setting.metadata for setting in fields(Settings) if setting.metadata}


def remainder(name: str, written: object, gone: Collection[object]) -> list[Any] | dict[Any, Any]:
    """Return a list or table as it was written, less the entries for the items in `gone`."""
    parse = SETTINGS[name]["parse"]

    def stays(entry: object) -> bool:
        return any(item not in gone for item in parse(entry))

    if isinstance(written, Mapping) and name not in LISTS:
        return {key: entry for key, entry in written.items() if stays({key: entry})}
    left: list[Any] = []
    for entry in written if isinstance(written, list | tuple) else [written]:
        if isinstance(entry, str) and name in (*RULES, "private_hosts"):  # It may list several.
            left += [str(item) for item in parse(entry) if item not in gone]
        elif stays([entry]):
            left.append(entry)
    return left


def _pruned(values: Mapping[str, object], name: str, gone: Collection[object]) -> dict[str, object]:
    left = remainder(name, values[name], gone)
    return {key: value for key, value in values.items() if key != name} | (
        {name: left} if left else {}
    )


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
    found: list[_Found] = []
    for layer in layers:
        found = _after_dropping(found, layer.dropped)
        if "model" in layer.parsed:
            provider = (layer.parsed["model"] or "").partition(":")[0].lower() or None
        if "profile" in layer.parsed:
            if (profile := layer.parsed["profile"]) not in profiles:
                place = layer.source + layer.locate("profile")
                raise ConfigError(f"{place}: {unknown_name('profile', profile, profiles)}")
            if mode := profiles[profile].mode:
                owner = f"profile {profile}"
                found.append((owner, "permission_mode", mode, owner))
        for name, value in layer.parsed.items():
            found.append((provider if name in ENDPOINT else None, name, value, layer.source))
    values: dict[str, Any] = {}
    sources: dict[str, str] = {}
    for owner_now, name, value, source in found:
        if owner_now not in (None, provider, f"profile {profile}"):
            continue
        if SETTINGS[name]["adds_up"] and name in values:
            # Running a cell again, or saving what it set, must not count an item twice.
            values[name] = (*(item for item in values[name] if item not in value), *value)
            sources[name] += f", {source}" * (source not in sources[name].split(", "))
        else:
            values[name], sources[name] = value, source
            values.pop(_RIVALS.get(name, ""), None)
            sources.pop(_RIVALS.get(name, ""), None)
    if profile not in _known_profiles(values.get("profiles", ())):
        raise ConfigError(f"The profile {profile} is in use. Choose another one first.")
    return Settings(**values, layers=tuple(layers), sources=sources)


def _after_dropping(found: list[_Found], dropped: Mapping[str, tuple[object, ...]]) -> list[_Found]:
    if not dropped:
        return found
    kept = []
    for owner, name, value, source in found:
        left = tuple(x for x in value if x not in dropped[name]) if name in dropped else value
        if name not in dropped or left:
            kept.append((owner, name, left, source))
    return kept
