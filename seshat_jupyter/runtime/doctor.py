"""Diagnoses the set-up. It sends nothing anywhere unless asked to ping the model."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from seshat_jupyter.core.errors import SeshatError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.messages import Message, Text
from seshat_jupyter.core.model import Provider, Request
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.providers.catalog import PRESETS
from seshat_jupyter.runtime.state.models import (
    ModelChoice,
    ModelPool,
    choose_model,
    how_signed_in,
    lacks_key,
    without_credentials,
)
from seshat_jupyter.runtime.toolset.cautions import untrusted
from seshat_jupyter.system.event_loop import run_to_end


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "problem"]
    detail: str


def diagnose(load: Callable[[], Settings], ping: bool = False) -> list[Check]:
    checks = [*_packages(), _kernelspec(), _home()]
    try:
        settings = load()
        choice = choose_model(settings)
    except SeshatError as error:
        return [*checks, Check("Settings", "problem", str(error))]
    checks.append(Check("Permission mode", "ok", settings.permission_mode))
    checks += [Check("Project", "note", text) for text in untrusted(settings)]
    checks.append(check_model(choice))
    if ping:
        checks.append(run_to_end(_ping(choice)))
    return checks


def check_model(choice: ModelChoice) -> Check:
    named = f"{choice.label} ({choice.source})"
    if choice.provider == "local":
        return _embedded(choice, named)
    preset = PRESETS.get(choice.provider)
    if lacks_key(choice) and preset:
        remedy = f"Set {preset.key_variables[0]}, or enter one with %agent_model."
        return Check("Model", "problem", f"{named} has no key. {remedy}")
    place = f" at {without_credentials(choice.base_url)}" if choice.base_url else ""
    return Check("Model", "ok", f"{named}{place}, {how_signed_in(choice)}")


def _embedded(choice: ModelChoice, named: str) -> Check:
    from seshat_jupyter.providers.local import installed, missing_packages

    if missing := missing_packages():
        remedy = "Run pip install 'seshat-jupyter[local]', or pick another with %agent_model."
        return Check("Model", "problem", f"{named} needs {', '.join(missing)}. {remedy}")
    try:
        path = installed(choice.name)
    except SeshatError as error:
        return Check("Model", "problem", str(error))
    if path:
        return Check("Model", "ok", f"{named}, from {path}")
    return Check("Model", "note", f"{named} is not downloaded yet. The first prompt offers that.")


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _packages() -> Iterator[Check]:
    yield Check("Python", "ok", f"{sys.version.split()[0]} at {sys.executable}")
    for package in ("seshat-jupyter", "ipykernel", "ipywidgets"):
        version = _version(package)
        yield Check(package, "ok" if version else "problem", version or "not installed")
    for package, extra in (("jupyterlab", "lab"), ("pandas", "data")):
        version = _version(package)
        remedy = f"Not in this environment: pip install 'seshat-jupyter[{extra}]'"
        yield Check(package, "ok" if version else "note", version or remedy)


def _kernelspec() -> Check:
    from jupyter_client.kernelspec import KernelSpecManager

    manager = KernelSpecManager()
    if folder := manager.find_kernel_specs().get("seshat"):
        try:
            program = manager.get_kernel_spec("seshat").argv[0]
        except (ValueError, IndexError):
            return Check("Kernel", "problem", f"{folder} is damaged. Run seshat install-kernel.")
        if Path(program).is_absolute() and not Path(program).exists():
            return Check("Kernel", "problem", f"{program} is gone. Run seshat install-kernel.")
        return Check("Kernel", "ok", folder)
    return Check("Kernel", "note", "Not installed. Run seshat install-kernel, or use %load_ext.")


def _home() -> Check:
    home = seshat_home()
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        return Check("Home", "ok", str(home))
    return Check("Home", "problem", f"{home} cannot be written. Set SESHAT_HOME to another folder.")


async def ping(provider: Provider, emit: Emit, confirm: Callable[[str], Awaitable[bool]]) -> None:
    """Send the smallest request there is. A model that does not answer raises."""
    await provider.prepare(emit, confirm)
    request = Request("Reply with OK.", [Message("user", (Text("Ping"),))], (), 16)
    await provider.complete(request, lambda event: None)


async def _ping(choice: ModelChoice) -> Check:
    async def decline(question: str) -> bool:
        return False

    pool = ModelPool()
    try:
        await ping(pool.get(choice), lambda event: None, decline)
    except SeshatError as error:
        return Check("Ping", "problem", str(error))
    finally:
        await pool.aclose()
    return Check("Ping", "ok", "The model answered.")
