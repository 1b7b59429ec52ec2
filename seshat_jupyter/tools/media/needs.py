"""What the media tools need, which key goes where, and what a call touches."""

import os
import re
from collections.abc import Callable
from pathlib import PurePath
from urllib.parse import urlsplit

from seshat_jupyter.core.access import Targets
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.tool import Arguments

OPENAI_API = "https://api.openai.com/v1"
FOLDER = "media"

# Targets cannot see settings, so this stands for the endpoint, whose real host is put to the rules
# later. Without any host, accept_edits would pass a paid upload as a mere edit.
_ENDPOINT = ("https://media-endpoint.invalid",)


def key_for(settings: Settings) -> str | None:
    """A key belongs to the address that was in force where the key was set."""
    address, keys = OPENAI_API, {}
    gateway = os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_API
    if key := os.environ.get("OPENAI_API_KEY", "").strip():
        keys[_origin(gateway)] = key
    for layer in settings.layers:
        # An address that waits for the person's trust is no reason to send its key elsewhere.
        waiting = "media_base_url" in layer.withheld
        address = "" if waiting else layer.parsed.get("media_base_url", address)
        if key := layer.parsed.get("media_api_key", ""):
            keys[_origin(OPENAI_API if address is None else address)] = key
    return keys.get(_origin(settings.media_base_url or OPENAI_API))


def _origin(address: str) -> str:
    try:
        parts = urlsplit(address.strip().strip("\"'").lower())
    except ValueError:
        return address
    return f"{parts.scheme}://{parts.netloc}"


def a_model(setting: str, example: str, uploads: str = "") -> Callable[[Settings], str | None]:
    def need(settings: Settings) -> str | None:
        if uploads and settings.privacy == "schema":
            return f"Under schema privacy no {uploads} is uploaded. Only the user can change that."
        if not getattr(settings, setting):
            return f"It needs a model: %agent_config {setting}={example}"
        if not settings.media_base_url and not key_for(settings):
            return (
                "It needs a key for OpenAI's own API in OPENAI_API_KEY or media_api_key, "
                "or another server's address in media_base_url."
            )
        return None

    return need


def file_stem(text: str) -> str:
    """Name a result after the first words of what it was made from."""
    return "-".join(re.findall(r"[^\W_]+", text[:200].lower())[:6])[:40].strip("-") or "untitled"


def transcript_stem(path: str) -> str:
    return f"{file_stem(PurePath(path).stem)}-transcript"


def _writing(stem: str, suffix: str, *reads: str) -> Targets:
    return Targets(reads, (FOLDER, f"{FOLDER}/{stem}.{suffix}"), _ENDPOINT)


def image_targets(arguments: Arguments) -> Targets:
    return _writing(file_stem(arguments["prompt"]), "png", *arguments.get("image_asset_ids") or ())


def speech_targets(arguments: Arguments) -> Targets:
    return _writing(file_stem(arguments["input"]), arguments["format"])


def transcript_targets(arguments: Arguments) -> Targets:
    return _writing(transcript_stem(arguments["path"]), "txt", arguments["path"])
