"""Settings from the environment, the project's `config.toml` and the user's."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.settings import LISTS, SETTINGS, Layer, Settings, remainder, resolve
from seshat_jupyter.store.trust import (
    fingerprint,
    needs_no_trust,
    project_files,
    trust,
    trusted_content,
)
from seshat_jupyter.system.atomic_write import write_atomically
from seshat_jupyter.system.decoding import decode

VERSION = 1
MAX_BYTES = 1_000_000


def user_config_path() -> Path:
    return seshat_home() / "config.toml"


def project_config_path(workspace: Path) -> Path:
    return workspace / ".seshat" / "config.toml"


def load_settings(workspace: Path | None = None) -> Settings:
    return resolve(load_layers(workspace or Path.cwd().resolve()))


def load_layers(workspace: Path) -> list[Layer]:
    user, _ = _file_layer(user_config_path())
    variables = {name: f"SESHAT_{name.upper()}" for name in SETTINGS}
    environment = [
        Layer(variable, {name: os.environ[variable]}, loaded=True)
        for name, variable in variables.items()
        if os.environ.get(variable, "").strip()
    ]
    return [user, _project_layer(workspace, user), *environment]


def _project_layer(workspace: Path, user: Layer) -> Layer:
    project, text = _file_layer(project_config_path(workspace))
    withheld = [n for n, value in project.parsed.items() if not needs_no_trust(n, value, user)]
    trusted = trusted_content(workspace) if withheld else None
    if not withheld or (trusted and trusted == fingerprint(workspace, project, text)):
        return project
    harmless = {name: value for name, value in project.values.items() if name not in withheld}
    if trusted and "pre_tool_hooks" in withheld:
        harmless["pre_tool_hooks"] = [lapsed_trust]  # A guard must not fail open.
    return replace(project, values=harmless, withheld=tuple(withheld))


def lapsed_trust(envelope: object) -> dict[str, str]:
    return {"decision": "ask", "reason": "the project's hooks have changed and are not yet trusted"}


def is_trusted(workspace: Path) -> bool:
    """Tell whether the person trusts the project's settings, servers and skills as they are."""
    trusted = trusted_content(workspace)
    return bool(trusted) and trusted == fingerprint(
        workspace, *_file_layer(project_config_path(workspace))
    )


class ProjectReview:
    """A project's settings as they are now. Trusting them covers exactly this content."""

    def __init__(self, workspace: Path) -> None:
        self.path = project_config_path(workspace)
        layer, self.text = _file_layer(self.path)
        if not layer.parsed and not project_files(workspace):
            raise ConfigError(f"There are no project settings in {self.path}.")
        self._workspace = workspace
        self._fingerprint = fingerprint(workspace, layer, self.text)
        for path in project_files(workspace):
            shown = f"\n{_read(path)}" if path.name.endswith("mcp.json") else ""
            self.text += f"\n# It also covers {path.relative_to(workspace).as_posix()}{shown}"

    def trust(self) -> None:
        trust(self._workspace, self._fingerprint)


def _read(path: Path) -> str:
    try:
        if not path.exists():
            return ""
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} must be an ordinary file of at most 1 MB.")
        if (text := decode(path.read_bytes())) is None:
            raise ConfigError(f"Cannot read {path}: it is not a text file.")
        return text
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None


def _file_layer(path: Path) -> tuple[Layer, str]:
    if not (text := _read(path)):
        return Layer(str(path), {}, loaded=True), ""
    import tomllib

    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        last_line = f"line {len(text.splitlines())}"
        problem = str(error).replace("end of document", last_line)
        raise ConfigError(f"{path} is not valid TOML: {problem}") from None
    if values.pop("version", VERSION) != VERSION:
        raise ConfigError(f"{path} was written for a newer seshat-jupyter. Please upgrade.")
    return Layer(str(path), values, loaded=True, locate=partial(_line_of, text)), text


def _line_of(text: str, name: str) -> str:
    found = re.search(rf"""(?m)^[ \t\[]*["']?{re.escape(name)}["']?[ \t]*[=.\]]""", text)
    return f", line {text.count(chr(10), 0, found.start()) + 1}" if found else ""


def _keep_only(document: Any, name: str, left: list[Any] | dict[Any, Any]) -> None:
    """Delete entries in place where that is enough, so that the others keep their comments."""
    held = document[name]
    if isinstance(held, Mapping) and isinstance(left, dict):
        for key in held.keys() - left.keys():
            del document[name][key]
    elif isinstance(held, list) and all(entry in held for entry in left):
        for position in reversed([n for n, entry in enumerate(held) if entry not in left]):
            del held[position]
    else:
        document[name] = left


def _set_aside_credentials(document: Any, model: str) -> None:
    """Turn one provider's credentials into comments, or the next provider would be sent them."""
    import tomlkit

    before, after = (str(m).partition(":")[0].lower() for m in (document.get("model", ""), model))
    if before in ("", after):
        return
    held = document.unwrap()
    for name in ("api_key", "api_key_command", "headers"):
        if name in held:
            del document[name]
            for line in (f"For {before}:", *tomlkit.dumps({name: held[name]}).splitlines()):
                document.add(tomlkit.comment(line))


def save_user_settings(
    values: Mapping[str, object], without: Mapping[str, Collection[object]] | None = None
) -> Path:
    """Change the user's file and keep its comments. None removes a setting, and rules are added.

    `without` has the items to take out of lists and tables first.
    """
    import tomlkit
    from tomlkit.items import Array

    path = user_config_path()
    _, text = _file_layer(path)  # A broken file is reported, not overwritten.
    document = tomlkit.parse(text)
    document.setdefault("version", VERSION)
    if "model" in values:
        _set_aside_credentials(document, str(values["model"] or ""))
    for name, gone in (without or {}).items():
        written = tomlkit.item(document.get(name, [])).unwrap()
        if not (left := remainder(name, written, gone)):
            document.pop(name, None)
        elif left != written:
            _keep_only(document, name, left)
    for name, value in values.items():
        if value is None:
            document.pop(name, None)
        elif name not in LISTS and isinstance(value, Mapping):
            document[name] = {**tomlkit.item(document.get(name, {})).unwrap(), **value}
        elif SETTINGS[name]["adds_up"]:
            earlier = tomlkit.item(document.get(name, [])).unwrap()
            new = remainder(name, value, SETTINGS[name]["parse"](earlier))
            if isinstance(held := document.get(name), Array):
                held.extend(new)
            elif new:
                document[name] = [*remainder(name, earlier, ()), *new]
        else:
            document[name] = value
    _ = Layer(str(path), {k: v for k, v in document.unwrap().items() if k != "version"}).parsed
    write_atomically(path, document.as_string().encode())
    return path
