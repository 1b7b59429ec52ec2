"""Magics that show or change a setting."""

import getpass
from functools import partial
from pathlib import Path

from seshat_jupyter.analysis.flags import flags_and_words, without_comment
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.settings import THIS_SESSION
from seshat_jupyter.kernel.host import KernelHost
from seshat_jupyter.kernel.sidebar.wording import pointing_to
from seshat_jupyter.runtime.doctor import check_model
from seshat_jupyter.runtime.state.models import (
    choose_model,
    lacks_key,
    save_key,
    without_credentials,
)
from seshat_jupyter.store.config import save_user_settings
from seshat_jupyter.views.html import note
from seshat_jupyter.views.reports import grants_report, mode_note


def mode(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_mode", without_comment(line), most=1)
    session = host.session
    if (grant := flags.get("revoke")) and grant != "all" and not grant.isdecimal():
        raise ConfigError("--revoke takes the number of a grant, or all.")
    if grant:
        session.revoke_grant(None if grant == "all" else int(grant))
    if words:
        session.set_permission_mode(words[0])
    if not words and not flags and host.frontend.interactive:
        from seshat_jupyter.kernel.live_panels import LivePanels
        from seshat_jupyter.views.pickers import ModePicker

        LivePanels.of(host).show(ModePicker(session))
    else:
        host.frontend.show(mode_note(session.permission_mode))
    if session.grants():
        host.frontend.show(grants_report(session))


def model(host: KernelHost, line: str) -> None:
    flags, words = flags_and_words("agent_model", without_comment(line), most=1)
    if not flags and not words:
        _show_picker(host)
        return
    name, base_url = next(iter(words), None), flags.get("base_url")
    choice = choose_model(
        host.state.settings.changed("%agent_model", model=name, base_url=base_url)
    )
    key = None
    if "key" in flags and not host.frontend.attended:
        raise ConfigError("Nobody is there to type a key. Set it in the environment.")
    if "key" in flags or (lacks_key(choice) and host.frontend.attended):
        key = getpass.getpass(f"API key for {choice.provider}: ").strip() or None
    host.frontend.show(note(use_model(host, choice.label, base_url, key, "save" in flags)))


def _show_picker(host: KernelHost) -> None:
    if host.frontend.interactive:
        from seshat_jupyter.kernel.live_panels import LivePanels
        from seshat_jupyter.views.pickers import ModelPicker

        LivePanels.of(host).show(ModelPicker(host.session, partial(use_model_from_form, host)))
    else:
        host.frontend.show(note(f"Model: {check_model(choose_model(host.state.settings)).detail}"))


def use_model_from_form(
    host: KernelHost, name: str, address: str | None, key: str | None, save: bool
) -> str:
    """A form shows an address without its credentials, and must not set it like that."""
    held = host.state.settings.base_url
    address = held if held and address == without_credentials(held) else address
    try:
        return pointing_to("above", use_model(host, name, address, key, save))
    except ConfigError as error:
        raise ConfigError(pointing_to("above", str(error))) from None


def use_model(
    host: KernelHost, name: str, base_url: str | None, key: str | None, save: bool
) -> str:
    session = host.session
    session.configure(model=name, base_url=base_url, api_key=key)
    choice = choose_model(host.state.settings)
    said = f"Model: {check_model(choice).detail}"
    return f"{said}\nSaved in {save_model(host).parent}." if save else said


def save_model(host: KernelHost) -> Path:
    choice = choose_model(host.state.settings)
    path = save_user_settings({"model": choice.label, "base_url": choice.base_url})
    # A key from the environment is already kept somewhere, and is not copied.
    if host.state.settings.sources.get("api_key") == THIS_SESSION:
        save_key(choice)
    return path
