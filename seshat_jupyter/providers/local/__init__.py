"""The embedded model: llama.cpp in a child process, with a model that is downloaded once."""

from seshat_jupyter.providers.local.catalogue import installed, missing_packages
from seshat_jupyter.providers.local.provider import LocalProvider, install

__all__ = ["LocalProvider", "install", "installed", "missing_packages"]
