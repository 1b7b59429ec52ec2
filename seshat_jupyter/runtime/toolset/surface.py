"""Which tools a model gets: at once, through search, or not at all."""

import json
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.messages import ToolSchema
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import estimate_tokens, unknown_name
from seshat_jupyter.core.tool import SurfaceProfile, Tool
from seshat_jupyter.policy.gate import EXIT_PLAN_MODE, PLANNING, could_be_read_only, ends_planning
from seshat_jupyter.policy.tool_rules import names_tool
from seshat_jupyter.runtime.toolset.registry import Registry

MAX_TOOLS = 16
MAX_SCHEMA_TOKENS = 3_000
SMALL_MODEL_TOOLS = 4
MODEST_MODEL_TOOLS = 8

SEARCH = "tool_search"

_IN_A_REPOSITORY = ("git_status", "git_diff", "git_log")
_WITH_A_DATABASE = ("sql_query", "sql_schema", "sql_execute")
_LOOKING = ("read_file", "grep", "glob", "list_directory", "inspect_variable", "list_variables")
AGENT_TYPES: dict[str, tuple[str, ...] | None] = {
    "general": None,
    "explore": _LOOKING,
    "plan": _LOOKING,
    "guide": ("read_file", "grep", "web_search", "web_fetch"),
    "bash": ("bash", "job_output", "read_file"),
    "browse": ("browser_open", "browser_snapshot", "browser_click", "browser_type", "web_search"),
    "verify": ("run_tests", "verify_code", "notebook_verify", "read_file", "run_python"),
}

State = Literal["loaded", "deferred", "disabled", "removed", "denied", "excluded"]
Size = Literal["small", "modest", "full"]


class Listed(NamedTuple):
    """One tool's place on a surface. `reason` says why the model cannot have it."""

    tool: Tool
    state: State
    reason: str = ""

    @property
    def tokens(self) -> int:
        return schema_tokens(self.tool.schema)


@dataclass(frozen=True)
class Filters:
    """What a host can narrow a surface by, beyond its profile and rules."""

    surface: SurfaceProfile = "mono_run"
    agent_type: str = "general"
    families: Collection[str] | None = None
    allowed: Collection[str] | None = None
    blocked: Collection[str] = ()
    include_read_only: bool = True
    include_destructive: bool = True

    def __post_init__(self) -> None:
        if any(isinstance(names, str) for names in (self.families, self.allowed, self.blocked)):
            raise ConfigError("families, allowed and blocked each take a list of names.")
        if self.surface not in get_args(SurfaceProfile):
            raise ConfigError(unknown_name("surface", self.surface, get_args(SurfaceProfile)))
        if self.agent_type not in AGENT_TYPES:
            raise ConfigError(unknown_name("agent type", self.agent_type, AGENT_TYPES))

    def objection(self, tool: Tool) -> str | None:
        checks = (
            (self.families is not None and tool.family not in self.families, "of another family"),
            (tool.read_only and not self.include_read_only, "read-only"),
            (tool.destructive and not self.include_destructive, "destructive"),
            (bool(tool.surfaces) and self.surface not in tool.surfaces, f"not for {self.surface}"),
            (self.allowed is not None and not set(tool.names) & set(self.allowed), "not listed"),
            (bool(set(tool.names) & set(self.blocked)), "blocked"),
        )
        return next((f"It is {why}." for applies, why in checks if applies), None)


@dataclass(frozen=True)
class ToolSurface:
    """Every registered tool and its state, in order of name."""

    entries: tuple[Listed, ...]
    profile: str
    render: Callable[["ToolSurface"], dict[str, Any]] | None = field(default=None, compare=False)

    @property
    def tools(self) -> list[Tool]:
        """The tools that the first request carries."""
        return [entry.tool for entry in self.entries if entry.state == "loaded"]

    @property
    def deferred(self) -> list[Tool]:
        """The tools that `tool_search` can add."""
        return [entry.tool for entry in self.entries if entry.state == "deferred"]

    @property
    def tokens(self) -> int:
        return sum(schema_tokens(self.schema_of(tool)) for tool in self.tools)

    def schema_of(self, tool: Tool) -> ToolSchema:
        """The search tool's description says which families there are to search."""
        families = ", ".join(sorted({other.family for other in self.deferred}))
        if tool.name != SEARCH or not families:
            return tool.schema
        return tool.schema._replace(description=f"{tool.schema.description} Families: {families}.")

    def __repr__(self) -> str:
        loaded = ", ".join(tool.name for tool in self.tools)
        return f"<ToolSurface {self.profile}: {loaded}; {len(self.deferred)} more by search>"

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        return self.render(self) if self.render else {}


def schema_tokens(schema: ToolSchema) -> int:
    text = json.dumps([schema.name, schema.description, schema.parameters], separators=(",", ":"))
    return estimate_tokens(text) + 22  # The keys that a wire format wraps it in.


def unavailability(tool: Tool, registry: Registry, settings: Settings) -> Listed | None:
    """Say why a model cannot have this tool at all, whatever its arguments."""
    profile = settings.active_profile
    if tool.name in registry.removed:
        return Listed(tool, "removed", "It was removed from this session.")
    if reason := tool.disabled_reason or (tool.needs_setting and tool.needs_setting(settings)):
        return Listed(tool, "disabled", reason)
    if rule := next((r for r in settings.deny if not r.pattern and names_tool(r, tool)), None):
        return Listed(tool, "denied", f"The rule {rule} forbids it.")
    if ends_planning(tool, settings):
        return None
    if profile.read_only and not could_be_read_only(tool):
        return Listed(tool, "excluded", f"The profile {profile.name} is read-only.")
    if settings.plan_mode and not could_be_read_only(tool):
        return Listed(tool, "excluded", f"{PLANNING.capitalize()}.")
    wanted = profile.families is None or tool.family in profile.families or tool.name == SEARCH
    if set(tool.names) & set(profile.remove) or not (wanted or set(tool.names) & set(profile.add)):
        return Listed(tool, "excluded", f"It is not in the profile {profile.name}.")
    return None


def build_surface(
    registry: Registry,
    settings: Settings,
    filters: Filters,
    size: Size,
    workspace: Path,
    has_a_database: bool = False,
) -> ToolSurface:
    profile = settings.active_profile
    _check_names(registry, settings, filters)
    entries = {}
    for tool in registry.everything():
        objection = filters.objection(tool)
        entries[tool.name] = unavailability(tool, registry, settings) or (
            Listed(tool, "excluded", objection) if objection else Listed(tool, "deferred")
        )
    available = [entry.tool for entry in entries.values() if entry.state == "deferred"]
    start = AGENT_TYPES[filters.agent_type] or profile.start
    if size != "small":  # It is told of the skills, so it can read one at once.
        start = (*start[:4], "skill", *start[4:])
    if settings.plan_mode:
        start = (EXIT_PLAN_MODE, *start, "submit_plan", *_LOOKING)
    if has_a_database and "run_python" in start:
        start = (*start[:1], *_WITH_A_DATABASE, *start[1:])
    if size == "full" and any(
        (folder / ".git").exists() for folder in (workspace, *workspace.parents)
    ):
        start += _IN_A_REPOSITORY
    for tool in _starting_set(available, profile.add, start, size):
        entries[tool.name] = Listed(tool, "loaded")
    return ToolSurface(tuple(entries.values()), profile.name)


def _check_names(registry: Registry, settings: Settings, filters: Filters) -> None:
    """A misspelt name would leave a tool in that was meant to be out."""
    for name in (*(filters.allowed or ()), *filters.blocked):
        registry.named(name)
    families = sorted({tool.family for tool in registry.everything()})
    for family in set(filters.families or ()).difference(families):
        raise ConfigError(unknown_name("family", family, families))
    profile = settings.active_profile
    try:
        for name in (*profile.add, *profile.remove):
            registry.named(name)
    except ConfigError as error:
        layer = next(x for x in settings.layers if profile in x.parsed.get("profiles", ()))
        place = layer.source + layer.locate("profiles")
        raise ConfigError(f"Profile {profile.name}, from {place}: {error}") from None


def _starting_set(
    available: Sequence[Tool], added: Sequence[str], start: Sequence[str], size: Size
) -> list[Tool]:
    """Fill the first request in order of claim. What does not fit is left to search."""
    by_name = {name: tool for tool in available for name in tool.names}

    def named(names: Sequence[str]) -> list[Tool]:
        return [by_name[name] for name in names if name in by_name]

    fixed = [tool for tool in available if tool.always_load]
    own = [tool for tool in available if not tool.deferred]
    claims = [*named(start[:1]), *named(added), *own, *named(start[1:])]
    if SEARCH not in by_name:
        return list(available if size != "small" else dict.fromkeys([*fixed, *claims]))[
            : SMALL_MODEL_TOOLS if size == "small" else None
        ]
    most = {"small": SMALL_MODEL_TOOLS, "modest": MODEST_MODEL_TOOLS, "full": MAX_TOOLS}[size]
    families = estimate_tokens(", ".join({tool.family for tool in available})) + 5
    chosen = dict.fromkeys(fixed)
    room = MAX_SCHEMA_TOKENS - families - sum(schema_tokens(tool.schema) for tool in fixed)
    for tool in claims:
        if len(chosen) < most and tool not in chosen and schema_tokens(tool.schema) <= room:
            chosen[tool] = None
            room -= schema_tokens(tool.schema)
    return list(chosen)
