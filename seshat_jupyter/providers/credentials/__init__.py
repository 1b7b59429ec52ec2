"""Credentials that expire: from a command of the person's, or from a cloud's own library."""

from seshat_jupyter.providers.credentials.base import Credentials
from seshat_jupyter.providers.endpoint import Endpoint

__all__ = ["Credentials", "credentials_for"]


def credentials_for(endpoint: Endpoint) -> Credentials | None:
    """Return None where the key is fixed. Only the source in use is imported."""
    if endpoint.key_command:
        from seshat_jupyter.providers.credentials.command import CommandKey

        return CommandKey(endpoint)
    if endpoint.cloud:
        from seshat_jupyter.providers.credentials.clouds import BY_CLOUD

        return BY_CLOUD[endpoint.cloud](endpoint)
    return None
