"""The variables and files that Hugging Face's own tools use."""

import asyncio

import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.providers.local import install, installed
from seshat_jupyter.providers.local.catalogue import MODELS

QWEN, SMOL = MODELS["qwen3-4b"], MODELS["smollm2-1.7b"]


def run_install():
    return asyncio.run(install("", lambda event: None))


def cache(folder, model, files):
    root = folder / f"models--{model.repository.replace('/', '--')}"
    for part in ("refs", "blobs", "snapshots/abc"):
        (root / part).mkdir(parents=True)
    (root / "refs/main").write_text("abc")
    for name, content in files.items():
        (root / "blobs" / name).write_bytes(content)
        (root / "snapshots/abc" / name).symlink_to(f"../../blobs/{name}")
    return root / "snapshots/abc"


@pytest.mark.parametrize("saved", [False, True])
def test_the_token_goes_to_the_hub_and_not_to_its_storage(hub, home, monkeypatch, saved):
    if saved:
        (home / "token").write_text("hf_dummy\n")
        monkeypatch.setenv("HF_HOME", str(home))
    else:
        monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    hub.publish(QWEN.name, {QWEN.filename: b"weights"})
    with type(hub)() as storage:
        storage.files, hub.storage = hub.files, f"http://127.0.0.1:{storage.server_port}"
        storage.start()
        assert run_install().read_bytes() == b"weights"
        storage.shutdown()
    assert (hub.logins, storage.logins) == ({"Bearer hf_dummy"}, {None})


def test_a_rejected_token_does_not_lead_to_a_weaker_model(hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_dummy")
    hub.refuse(QWEN.name, 401)
    with pytest.raises(ModelError, match="rejected the token in HF_TOKEN"):
        run_install()
    assert len(hub.requests) == 1


def test_a_cached_file_is_used_where_it_is(hub, home):
    snapshot = cache(home / ".cache/huggingface/hub", QWEN, {QWEN.filename: b"weights"})
    assert run_install() == installed() == snapshot / QWEN.filename
    assert not hub.requests


def test_offline_only_the_cache_is_read(hub, home, checkpoint, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(home / "shared"))
    with pytest.raises(ModelError, match="HF_HUB_OFFLINE forbids"):
        run_install()
    snapshot = cache(home / "shared", SMOL, checkpoint.files)
    assert run_install() == SMOL.path
    assert {path.name: path.read_bytes() for path in snapshot.iterdir()} == checkpoint.files
    assert not hub.requests
