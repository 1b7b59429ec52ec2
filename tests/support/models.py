"""The real models that `make test` downloads."""

from seshat_jupyter.providers.local.catalogue import MODELS
from support.isolation import REPOSITORY, missing
from support.quick import not_quick

MODELS_DIR = REPOSITORY / ".cache" / "models"


def model_path(name):
    """Return the GGUF file of a catalogue model, or skip the test."""
    not_quick("real model")
    path = MODELS_DIR / MODELS[name].filename
    if not path.is_file():
        missing(f"a model: SESHAT_MODELS_DIR=.cache/models seshat download {name}")
    return path
