"""The regions, addresses and libraries of the clouds that serve models."""

import os
import re
from importlib.util import find_spec
from typing import NamedTuple

from seshat_jupyter.core.errors import ConfigError


class Cloud(NamedTuple):
    """Its extra has the name of its provider.

    Attributes:
        library: The module that signs in.
        prefixes: Those of the variables that say who signs in.
    """

    title: str
    library: str
    prefixes: tuple[str, ...]
    how_to_sign_in: str


CLOUDS = {
    "bedrock": Cloud("AWS", "botocore", ("AWS_",), "Run `aws sso login`, or set AWS_PROFILE"),
    "vertex": Cloud(
        "Google Cloud",
        "google.auth",
        ("GOOGLE_", "CLOUDSDK_"),
        "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS",
    ),
    "azure": Cloud(
        "Entra ID",
        "azure.identity",
        ("AZURE_",),
        "Run `az login`, or enter an API key with `%agent_model --key`",
    ),
}


def has_library(provider: str) -> bool:
    try:
        return provider in CLOUDS and find_spec(CLOUDS[provider].library) is not None
    except ModuleNotFoundError:
        return False


def install_hint(provider: str) -> str:
    return f"pip install 'seshat-jupyter[{provider}]'"


def identity(provider: str) -> tuple[tuple[str, str], ...]:
    """Return the variables whose change calls for a new sign-in."""
    return tuple(
        item for item in os.environ.items() if item[0].startswith(CLOUDS[provider].prefixes)
    )


def find_region(provider: str) -> str:
    """There is no default, because the region decides where the data goes."""
    names = ("AWS_REGION", "AWS_DEFAULT_REGION") if provider == "bedrock" else ("CLOUD_ML_REGION",)
    region = next(filter(None, (os.environ.get(name, "").strip("\"' ") for name in names)), "")
    if not region and provider == "bedrock":
        region = _profile_region()
    if not re.fullmatch("[a-z0-9-]{2,40}", region):
        example = "us-east-1" if provider == "bedrock" else "global or europe-west1"
        raise ConfigError(f"{provider} needs a region. Set {names[0]} to one such as {example}.")
    return region


def regional_address(provider: str, region: str) -> str:
    if provider == "bedrock":
        return f"https://bedrock-runtime.{region}.amazonaws.com"
    if region in ("us", "eu"):
        return f"https://aiplatform.{region}.rep.googleapis.com/v1"
    return f"https://{'' if region == 'global' else f'{region}-'}aiplatform.googleapis.com/v1"


def _profile_region() -> str:
    from botocore.exceptions import BotoCoreError
    from botocore.session import Session

    try:
        return str(Session().get_config_variable("region") or "")
    except BotoCoreError as error:
        raise ConfigError(f"AWS's settings cannot be read: {error}.") from None
