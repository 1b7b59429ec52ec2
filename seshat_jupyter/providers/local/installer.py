"""Gets a model of the catalogue onto this computer."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.events import Emit, Notice
from seshat_jupyter.core.model import Confirm
from seshat_jupyter.providers.local import catalogue, hub, shared_cache
from seshat_jupyter.providers.local.catalogue import Model, describe_size
from seshat_jupyter.providers.local.child import Child
from seshat_jupyter.providers.local.progress import Bar


async def download(name: str, emit: Emit, confirm: Confirm | None) -> Path:
    """Install `name`. With a `confirm`, nothing reaches the network before it has said yes."""
    models = catalogue.candidates(name)
    if not models:
        raise catalogue.not_found(name)
    catalogue.require_packages()
    if shared_cache.is_on("HF_HUB_OFFLINE"):
        wanted, models = models[0], [model for model in models if model.cached]
        if not models:
            raise ModelError(
                f"{wanted.title} is not on this computer, and HF_HUB_OFFLINE forbids downloads. "
                f"Unset it, or copy {wanted.filename} into {catalogue.models_folder()}."
            )
    if confirm and not models[0].cached and not await confirm(_question(models)):
        command = f"seshat download {name}".strip()
        raise ModelError(
            f"The embedded model {models[0].title} ({describe_size(models[0].download_size)}) is "
            f"not downloaded. Run `{command}` in a terminal, or pick another model with "
            "`%agent_model`."
        )
    *preferred, last = models
    for model, substitute in zip(preferred, models[1:], strict=True):
        try:
            return await _install(model, emit)
        except hub.RefusedError as error:
            emit(Notice(f"{error} Using {substitute.title}, a weaker model, instead.", "warning"))
    return await _install(last, emit)


def _offer(model: Model) -> str:
    source = f"{hub.shown_endpoint()}/{model.repository}"
    return f"{model.title} ({describe_size(model.download_size)}) from {source}"


def _question(models: Sequence[Model]) -> str:
    first, *substitutes = models
    return " ".join(
        [
            f"Download the embedded model {_offer(first)}?",
            *(f"If that is not available, {_offer(m)} is downloaded instead." for m in substitutes),
            f"It is kept in {catalogue.models_folder()} and runs on this computer.",
        ]
    )


async def _install(model: Model, emit: Emit) -> Path:
    folder = model.path.parent
    staging = folder / ".downloads" / model.name
    try:
        staging.parent.mkdir(parents=True, exist_ok=True)
        async with _locked(staging.parent / f"{model.name}.lock", model, emit):
            if not model.path.is_file():
                # A GGUF file in the shared cache is used where it is, and never gets here.
                if model.quantization and (sources := model.cached):
                    _clear(staging, keep=set())
                    _check_space(model, staging, 0)
                else:
                    sources = await _fetch(model, staging, emit)
                if model.quantization:
                    draft = await _convert(model, sources, staging / model.filename, emit)
                else:
                    draft = sources[model.filename]
                await asyncio.to_thread(_flush, draft)
                draft.replace(model.path)
                await asyncio.to_thread(shutil.rmtree, staging, ignore_errors=True)
    except hub.RefusedError as error:
        raise hub.RefusedError(f"{model.title} cannot be downloaded: {error}.") from None
    except OSError as error:
        raise ModelError(
            f"Cannot store {model.title} in {folder}: {error.strerror or error}. "
            "Set SESHAT_MODELS_DIR to use another folder."
        ) from error
    return model.path


@contextlib.asynccontextmanager
async def _locked(path: Path, model: Model, emit: Emit) -> AsyncIterator[None]:
    import filelock

    lock = filelock.FileLock(path)

    def acquired() -> bool:
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        return True

    try:
        if not acquired():
            with Bar(emit, f"Waiting for another kernel that is downloading {model.title}"):
                while not acquired():  # noqa: ASYNC110 (the holder is another process)
                    await asyncio.sleep(0.2)
        yield
    finally:
        lock.release()


async def _fetch(model: Model, staging: Path, emit: Emit) -> dict[str, Path]:
    async with hub.connect() as client:
        files = [await hub.look_up(client, model.repository, name) for name in model.files]
        targets = {file.name: file.partial(staging) for file in files}
        _clear(staging, keep=set(targets.values()))
        total = sum(file.size for file in files)
        have = sum(map(hub.size_on_disk, targets.values()))
        _check_space(model, staging, total - have)
        emit(Notice(f"Downloading {_offer(model)}."))

        before = 0
        with Bar(emit, f"Downloading {model.title}", total, "bytes", done=have) as bar:
            for file in files:
                await hub.download(client, file, targets[file.name], _offset(bar, before))
                before += file.size
            bar.update(total)

    before = 0
    with Bar(emit, f"Checking {model.title}", total, "bytes") as bar:
        for file in files:
            await hub.verify(file, targets[file.name], _offset(bar, before))
            before += file.size
        bar.update(total)
    return targets


def _offset(bar: Bar, before: int) -> hub.OnBytes:
    return lambda done: bar.update(before + done)


def _clear(staging: Path, keep: set[Path]) -> None:
    """Remove parts of older revisions, and a conversion that was cut short."""
    staging.mkdir(exist_ok=True)
    for path in set(staging.iterdir()) - keep:
        path.unlink()


def _check_space(model: Model, staging: Path, to_download: int) -> None:
    needed = to_download + (model.installed_size if model.quantization else 0)
    free = shutil.disk_usage(staging).free
    if free < needed:
        raise ModelError(
            f"{model.title} needs {describe_size(needed)} of free space in {model.path.parent}, "
            f"which has {describe_size(free)}. Free some, or set SESHAT_MODELS_DIR to a folder "
            "on another disk."
        )


async def _convert(model: Model, sources: dict[str, Path], target: Path, emit: Emit) -> Path:
    job = {
        "sources": {name: str(path) for name, path in sources.items()},
        "target": str(target),
        "title": model.title,
        "quantization": model.quantization,
    }
    with Bar(emit, f"Converting {model.title}") as bar:
        child = Child("convert", job)
        try:
            while (report := await child.report()) is not None:
                bar.update(report["done"], report["total"])
            if await child.wait() != 0:
                raise ModelError(f"{model.title} could not be converted. {child.last_words()}")
        finally:
            await child.stop()
    return target


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
