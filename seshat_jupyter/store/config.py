"""Settings from the environment and from `config.toml`."""

import os
from collections.abc import Mapping
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.files import write_atomically
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.settings import SETTINGS, Layer, Settings, resolve

VERSION = 1


def user_config_path() -> Path:
    return seshat_home() / "config.toml"


def load_settings() -> Settings:
    return resolve([_file_layer(user_config_path()), *_environment_layers()])


def _environment_layers() -> list[Layer]:
    variables = {name: f"SESHAT_{name.upper()}" for name in SETTINGS}
    return [
        Layer(variable, {name: os.environ[variable]}, loaded=True)
        for name, variable in variables.items()
        if os.environ.get(variable, "").strip()
    ]


def _read(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError(f"Cannot read {path}: {error}") from None


def _file_layer(path: Path) -> Layer:
    if not (text := _read(path)):
        return Layer(str(path), {}, loaded=True)
    import tomllib

    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None
    if values.pop("version", VERSION) != VERSION:
        raise ConfigError(f"{path} was written for a newer seshat-jupyter. Please upgrade.")
    return Layer(str(path), values, loaded=True)


def save_user_settings(values: Mapping[str, object]) -> Path:
    """Change the user's file and keep its comments. None removes a setting."""
    import tomlkit

    path = user_config_path()
    _file_layer(path)  # A broken file is reported, not overwritten.
    document = tomlkit.parse(_read(path))
    document.setdefault("version", VERSION)
    for name, value in values.items():
        if value is None:
            document.pop(name, None)
        else:
            document[name] = value
    write_atomically(path, document.as_string().encode())
    return path
