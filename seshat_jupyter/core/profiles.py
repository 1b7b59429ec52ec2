"""Profiles: named choices of mode and tools."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.text import unknown_name

_KERNEL = ("run_python", "inspect_variable", "list_variables", "load_table")
_LOOKING = ("read_file", "list_directory", "grep", "glob")
_KEYS = ("name", "base", "mode", "add", "remove")


@dataclass(frozen=True)
class Profile:
    """A choice of mode and tools.

    Attributes:
        start: The built-in tools that are in the first request. The rest are found by search.
        add: Tools that it has, from the first request on, whatever `families` says.
        families: The only families that it has, or None for all.
        read_only: The gate lets through only what changes nothing but the agent's own state.
    """

    name: str
    start: tuple[str, ...]
    mode: str | None = None
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    families: tuple[str, ...] | None = None
    read_only: bool = False


PROFILES = {
    profile.name: profile
    for profile in (
        Profile(
            "analyst",
            (*_KERNEL, "ask_user_question", "read_file", "list_directory", "notebook_read"),
        ),
        Profile(
            "review", (*_KERNEL, "ask_user_question", *_LOOKING, "notebook_read"), read_only=True
        ),
        Profile("coder", ("run_python", "bash", *_LOOKING, "edit_file", "write_file", "run_tests")),
        Profile("external", (), families=("mcp",)),
    )
}


def parse_profiles(value: object) -> tuple[Profile, ...]:
    """Read a table of profiles by name, or a list of tables that each have a name."""
    if isinstance(value, Mapping):
        value = [{"name": n, **t} if isinstance(t, Mapping) else t for n, t in value.items()]
    if not isinstance(value, list | tuple):
        raise ConfigError("It must be a table of profiles.")
    return tuple(map(_parse_profile, value))


def _parse_profile(table: object) -> Profile:
    if not isinstance(table, Mapping) or not isinstance(name := table.get("name"), str):
        raise ConfigError("A profile is a table with a name, and any of base, mode, add, remove.")
    for key in table.keys() - set(_KEYS):
        raise ConfigError(unknown_name("part of a profile", str(key), _KEYS))
    if name in PROFILES:
        raise ConfigError(f'{name} is built in. Choose another name, and set base = "{name}".')
    if (base := str(table.get("base", "analyst"))) not in PROFILES:
        raise ConfigError(unknown_name("base profile", base, PROFILES))

    def names(key: str) -> tuple[str, ...]:
        listed = table.get(key, ())
        if not isinstance(listed, list | tuple) or not all(isinstance(n, str) for n in listed):
            raise ConfigError(f"{key} in profile {name} must be a list of tool names.")
        return tuple(listed)

    chosen = {"mode": table.get("mode"), "add": names("add"), "remove": names("remove")}
    return replace(PROFILES[base], name=name, **chosen)  # type: ignore[arg-type]
