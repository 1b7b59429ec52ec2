"""The models that can be fetched by name, and where they are kept."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from seshat_jupyter.core.errors import ConfigError, ModelError
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.providers.local.shared_cache import cached_files

PACKAGES = ("xllamacpp", "gguf", "numpy")
CHECKPOINT_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
# ChatML with an empty thought before every reply. The publishers' templates ask for tool calls in
# JSON, which models of this size get wrong far more often than a code fence. They also put the date
# in the prompt or rewrite earlier turns, so the prompt cache misses.
_WITHOUT_THINKING = r"""
{%- set reply = '<|im_start|>assistant\n<think>\n\n</think>\n' + GAP -%}
{%- for message in messages -%}
{{- reply if message.role == 'assistant' else '<|im_start|>' + message.role + '\n' -}}
{{- message.content + '<|im_end|>\n' -}}
{%- endfor -%}
{{- reply if add_generation_prompt else '' -}}
"""


@dataclass(frozen=True, slots=True)
class Model:
    """A model on the hub. The sizes are rounded: they are told before the hub is asked.

    Attributes:
        filename: The installed GGUF file. The name of a converted one carries the version of
            the conversion, so that a changed converter does not meet its own old output.
        quantization: What the publisher's checkpoint is converted to, or None when the
            publisher ships `filename` itself.
        checkpoint: The files that are converted.
        template: The chat template that replaces the one in the file.
    """

    name: str
    repository: str
    filename: str
    download_size: int
    installed_size: int
    context_window: int
    quantization: str | None = None
    checkpoint: tuple[str, ...] = CHECKPOINT_FILES
    template: str = ""

    @property
    def title(self) -> str:
        return self.repository.partition("/")[2].removesuffix("-GGUF")

    @property
    def files(self) -> tuple[str, ...]:
        return self.checkpoint if self.quantization else (self.filename,)

    @property
    def path(self) -> Path:
        return models_folder() / self.filename

    @property
    def cached(self) -> dict[str, Path]:
        """Its files in Hugging Face's shared cache, if they are all there."""
        return cached_files(self.repository, self.files)

    @property
    def places(self) -> list[Path]:
        """Where it may be, ready to run."""
        return [self.path, *(() if self.quantization else self.cached.values())]


MODELS = {
    model.name: model
    for model in (
        Model(
            "qwen3-4b",
            "Qwen/Qwen3-4B-GGUF",
            "Qwen3-4B-Q4_K_M.gguf",
            download_size=2_500_000_000,
            installed_size=2_500_000_000,
            context_window=16_384,
            template=_WITHOUT_THINKING.replace("GAP", r"'\n'"),
        ),
        Model(
            "smollm3-3b",
            "HuggingFaceTB/SmolLM3-3B",
            "SmolLM3-3B-Q4_0.v1.gguf",
            download_size=6_168_000_000,
            installed_size=1_870_000_000,
            context_window=16_384,
            quantization="Q4_0",
            checkpoint=(
                "config.json",
                "tokenizer.json",
                "chat_template.jinja",
                "model-00001-of-00002.safetensors",
                "model-00002-of-00002.safetensors",
            ),
            template=_WITHOUT_THINKING.replace("GAP", "''"),
        ),
        Model(
            "smollm2-1.7b",
            "HuggingFaceTB/SmolLM2-1.7B-Instruct",
            "SmolLM2-1.7B-Instruct-Q4_0.v1.gguf",
            download_size=3_425_000_000,
            installed_size=1_016_000_000,
            context_window=8_192,
            quantization="Q4_0",
        ),
        Model(
            "smollm2-360m",
            "HuggingFaceTB/SmolLM2-360M-Instruct",
            "SmolLM2-360M-Instruct-Q8_0.v1.gguf",
            download_size=726_000_000,
            installed_size=387_000_000,
            context_window=8_192,
            quantization="Q8_0",
        ),
    )
}
DEFAULTS = ("qwen3-4b", "smollm3-3b", "smollm2-1.7b")


def models_folder() -> Path:
    if chosen := os.environ.get("SESHAT_MODELS_DIR"):
        return Path(chosen).expanduser().absolute()
    return seshat_home() / "models"


def candidates(name: str) -> list[Model]:
    """Return the catalogue's models that `name` stands for, best first. A path has none."""
    names = [name.lower()] if name else DEFAULTS
    return [MODELS[each] for each in names if each in MODELS]


def installed(name: str = "") -> Path | None:
    """Return the GGUF file that `name` would use, or None if it is not on this computer."""
    places = [str(place) for model in candidates(name) for place in model.places]
    paths = places or [os.path.expanduser(name)]  # noqa: PTH111
    # Unlike pathlib, os.path does not raise on an unknown ~user or an overlong name.
    return next((Path(path).absolute() for path in paths if os.path.isfile(path)), None)  # noqa: PTH113


def not_found(name: str) -> ConfigError:
    if name.lower().endswith(".gguf") or "/" in name or os.sep in name:
        return ConfigError(
            f"There is no model file at {name}. "
            f"Give the path of a .gguf file, or one of: {', '.join(MODELS)}."
        )
    return ConfigError(
        unknown_name("embedded model", name, MODELS) + " The path of a .gguf file works too."
    )


def missing_packages() -> list[str]:
    """Return the packages of the `local` extra that are not installed, importing none."""
    return [package for package in PACKAGES if find_spec(package) is None]


def require_packages() -> None:
    if missing := missing_packages():
        raise ModelError(
            f"The embedded model needs {', '.join(missing)}. "
            "Install with: pip install 'seshat-jupyter[local]'"
        )


def describe_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"
