"""The embedding model: where it is kept, how it gets there, and running it with fastembed.

`seshat download embeddings` downloads it without a question.
"""

import asyncio
import re
import shutil
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from seshat_jupyter.core.approval import Question
from seshat_jupyter.core.errors import PlainError, SeshatError
from seshat_jupyter.core.events import Emit
from seshat_jupyter.core.needs import package
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.core.text import unknown_name
from seshat_jupyter.providers.local.catalogue import describe_size, models_folder
from seshat_jupyter.providers.local.progress import Bar
from seshat_jupyter.runtime.tool_context import ToolContext

_TOKENIZER = ("config.json", "tokenizer.json", "tokenizer_config.json")
_DOWNLOAD = "Download"


class _Origin(NamedTuple):
    """`files` maps each name that fastembed opens to the file's name in the repository."""

    repository: str
    size: int
    files: dict[str, str]


class _Declined(set[str]):
    """The models that the person, in this session, chose not to download."""


def folder_of(model: str) -> Path:
    return models_folder() / "embeddings" / (re.sub(r"[^\w.-]", "--", model.lower()) + ".v1")


def absence(model: str) -> str | None:
    """Say why the model cannot be used now, and the remedy."""
    if remedy := package("fastembed", "rag")():
        return remedy
    if folder_of(model).is_dir():
        return None
    chosen = "" if model == Settings.embedding_model else f", with SESHAT_EMBEDDING_MODEL={model}"
    return f"The model {model} is not downloaded: seshat download embeddings{chosen}"


async def obtain(context: ToolContext) -> str | None:
    """Offer to download the model if it is not here. Return why it still cannot be used."""
    from seshat_jupyter.providers.local import hub

    declined = context.resource(_Declined)
    model = context.settings.embedding_model
    if not absence(model) or package("fastembed", "rag")() or model in declined:
        return absence(model)
    try:
        origin = await asyncio.to_thread(_origin, model)
        question = (
            f"Search by meaning needs the embedding model {model} ({describe_size(origin.size)}). "
            f"Download it from {hub.shown_endpoint()}/{origin.repository}? "
            f"It is kept in {models_folder()} and runs on this computer."
        )
        answer = await context.ask(Question(question, (_DOWNLOAD, "Not now")))
        if answer == _DOWNLOAD:
            await install(model, context.emit)
        elif answer is not None:
            declined.add(model)
    except SeshatError as error:
        return str(error)
    return absence(model)


async def install(model: str, emit: Emit) -> Path:
    """The folder appears whole or not at all. A download that was cut short is continued."""
    from filelock import AsyncFileLock

    from seshat_jupyter.providers.local import hub

    origin, folder = await asyncio.to_thread(_origin, model), folder_of(model)
    staging = folder.with_name(f".{folder.name}")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        async with AsyncFileLock(staging.with_suffix(".lock")):
            if not folder.is_dir():
                await _fetch(origin, staging, f"Downloading {model}", emit)
                (staging / "whole").replace(folder)
                await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
    except hub.RefusedError as error:
        raise PlainError(f"{model} cannot be downloaded: {error}.") from None
    except OSError as error:
        raise PlainError(
            f"Cannot store {model} in {folder.parent}: {error.strerror or error}. "
            "Set SESHAT_MODELS_DIR to use another folder."
        ) from None
    return folder


async def _fetch(origin: _Origin, staging: Path, label: str, emit: Emit) -> None:
    from seshat_jupyter.providers.local import hub

    async with hub.connect() as client:
        files = {
            n: await hub.look_up(client, origin.repository, r) for n, r in origin.files.items()
        }
        with Bar(emit, label, sum(file.size for file in files.values()), "bytes") as bar:
            before = 0

            def arrived(size: int) -> None:
                bar.update(before + size)

            for file in files.values():
                file.partial(staging).parent.mkdir(parents=True, exist_ok=True)
                await hub.download(client, file, file.partial(staging), arrived)
                await hub.verify(file, file.partial(staging), lambda size: None)
                before += file.size
            bar.update(before)
    for name, file in files.items():
        (target := staging / "whole" / name).parent.mkdir(parents=True, exist_ok=True)
        file.partial(staging).replace(target)


def _origin(model: str) -> _Origin:
    tokenizer = {name: name for name in _TOKENIZER}
    if model == Settings.embedding_model:
        files = {"model.onnx": "onnx/model.onnx", **tokenizer}
        return _Origin("Xenova/all-MiniLM-L6-v2", 91_000_000, files)
    from fastembed import TextEmbedding

    known = {m["model"]: m for m in TextEmbedding.list_supported_models() if m["sources"]["hf"]}
    if not (found := known.get(model)):
        unknown = unknown_name("embedding_model", model, known)
        raise PlainError(f"{unknown} It must be a text model that fastembed lists.")
    files = {name: name for name in (found["model_file"], *found["additional_files"])}
    return _Origin(found["sources"]["hf"], int(found["size_in_GB"] * 1e9), files | tokenizer)


@lru_cache(maxsize=2)
def _loaded(model: str, folder: Path, threads: int | None) -> Any:
    from fastembed import TextEmbedding

    try:
        place = str(folder)
        return TextEmbedding(model, place, threads, specific_model_path=place, cuda=False)
    except Exception as error:
        raise PlainError(
            f"The embedding model cannot be loaded ({type(error).__name__}). "
            f"Delete {folder} to have it downloaded again."
        ) from error


def embed(model: str, texts: list[str], as_query: bool = False) -> Any:
    """Return a matrix of unit rows. This blocks."""
    import numpy as np

    # For a few texts, more threads would spin for longer than they work.
    loaded = _loaded(model, folder_of(model), 1 if len(texts) < 4 else None)
    matrix = np.array(list((loaded.query_embed if as_query else loaded.passage_embed)(texts)))
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-9)
