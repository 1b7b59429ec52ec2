import asyncio
import random
import shutil
import subprocess
import sys
import time
from types import SimpleNamespace

import psutil
import pytest

from seshat_jupyter.core.errors import ConfigError, ModelError
from seshat_jupyter.core.events import Notice, Progress
from seshat_jupyter.providers.local import (
    LocalProvider,
    catalogue,
    install,
    installed,
    missing_packages,
)
from seshat_jupyter.providers.local.catalogue import MODELS, models_folder
from seshat_jupyter.providers.local.progress import Bar

QWEN = MODELS["qwen3-4b"]
WEIGHTS = random.Random(0).randbytes(300_000)


@pytest.fixture(autouse=True)
def published(hub, checkpoint):
    hub.publish("qwen3-4b", {QWEN.filename: WEIGHTS})
    hub.publish("smollm3-3b", checkpoint.shards)
    hub.publish("smollm2-1.7b", checkpoint.files)


def run_install(name=""):
    events = []
    return asyncio.run(install(name, events.append)), events


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def leftovers():
    return [p for p in models_folder().glob(".downloads/*/*") if p.is_file()]


def partial_size():
    return sum(path.stat().st_size for path in leftovers())


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def test_the_default_is_downloaded_once(hub, home):
    assert installed() is None
    path, events = run_install()
    assert path == installed() == installed("Qwen3-4B") == home / "seshat/models" / QWEN.filename
    assert path.read_bytes() == WEIGHTS
    assert "2.5 GB" in notices(events)[0]
    assert Progress("Downloading Qwen3-4B", len(WEIGHTS), len(WEIGHTS), "bytes", True) in events
    assert leftovers() == []

    hub.requests.clear()
    assert run_install() == (path, [])
    assert hub.requests == []


def test_the_folder_can_be_chosen(monkeypatch, tmp_path):
    monkeypatch.setenv("SESHAT_MODELS_DIR", str(tmp_path / "big disk"))
    assert run_install()[0].parent == tmp_path / "big disk"


def test_a_refused_default_falls_back_and_stays_offline_afterwards(hub):
    hub.refuse("qwen3-4b", 403)
    path, events = run_install()
    assert path == MODELS["smollm3-3b"].path
    assert path.read_bytes().startswith(b"GGUF")
    assert "Qwen3-4B cannot be downloaded" in notices(events)[0]
    assert "HTTP 403" in notices(events)[0]
    assert "6.2 GB" in notices(events)[1]
    assert leftovers() == []

    hub.requests.clear()
    assert run_install() == (path, [])
    assert hub.requests == []


def test_the_last_fallback_stays_in_use_until_a_better_model_is_downloaded(hub):
    hub.refuse("qwen3-4b", 403)
    hub.refuse("smollm3-3b", 404)
    assert run_install()[0] == MODELS["smollm2-1.7b"].path
    hub.statuses.clear()
    assert run_install() == (MODELS["smollm2-1.7b"].path, [])
    assert run_install("smollm3-3b")[0] == installed()


def test_a_model_asked_for_by_name_has_no_substitute(hub):
    hub.refuse("qwen3-4b", 403)
    with pytest.raises(ModelError, match=r"Qwen3-4B cannot be downloaded.*403"):
        run_install("qwen3-4b")
    assert len(hub.requests) == 1


def test_an_outage_does_not_settle_for_the_weaker_model(hub):
    hub.refuse("qwen3-4b", 503)
    with pytest.raises(ModelError, match=r"HTTP 503.*try again"):
        run_install()
    assert installed() is None


def test_nothing_is_fetched_or_written_without_consent(hub):
    questions = []

    async def decline(question):
        questions.append(question)
        return False

    with pytest.raises(ModelError, match=r"`seshat download`.*`%agent_model`"):
        asyncio.run(LocalProvider().prepare(lambda _: None, decline))
    assert hub.requests == []
    assert not models_folder().exists()
    (question,) = questions
    source = f"127.0.0.1:{hub.server_port}"
    assert f"Qwen3-4B (2.5 GB) from {source}/Qwen/Qwen3-4B-GGUF" in question
    assert f"SmolLM3-3B (6.2 GB) from {source}/HuggingFaceTB/" in question
    assert f"SmolLM2-1.7B-Instruct (3.4 GB) from {source}/HuggingFaceTB/" in question


def test_consent_leads_to_a_running_model(hub, tiny_model):
    hub.publish("qwen3-4b", {QWEN.filename: tiny_model.read_bytes()})
    events, requests_when_asked = [], []

    async def agree(_):
        requests_when_asked.append(len(hub.requests))
        return True

    async def prepare():
        provider = LocalProvider()
        try:
            return await provider.prepare(events.append, agree)
        finally:
            await provider.aclose()

    assert asyncio.run(prepare()).label == "local:qwen3-4b"
    assert requests_when_asked == [0]
    assert "2.5 GB" in notices(events)[0]


def test_a_connection_that_keeps_dropping_is_resumed(hub):
    hub.cut_after = 70_000
    assert run_install()[0].read_bytes() == WEIGHTS
    assert hub.ranges == [None, *(f"bytes={n}-" for n in range(70_000, 300_000, 70_000))]


def test_a_mirror_without_ranges_that_keeps_dropping_is_given_up(hub):
    hub.cut_after, hub.honours_ranges = 70_000, False
    with pytest.raises(ModelError, match="continues where it stopped"):
        run_install()
    hub.cut_after = None
    assert run_install()[0].read_bytes() == WEIGHTS


def cancel_halfway(hub):
    async def scenario():
        task = asyncio.create_task(install("", events.append))
        await until(partial_size)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    events = []
    hub.stall_after = 150_000
    asyncio.run(scenario())
    hub.stall_after = None
    return events


def test_a_cancelled_download_closes_its_bar_and_resumes(hub):
    assert cancel_halfway(hub)[-1].finished
    assert installed() is None
    have = partial_size()
    assert run_install()[0].read_bytes() == WEIGHTS
    assert hub.ranges == [None, f"bytes={have}-"]


def test_a_killed_download_resumes(hub):
    hub.stall_after = 150_000
    code = (
        "import asyncio; from seshat_jupyter.providers.local import install;"
        "asyncio.run(install('', lambda event: None))"
    )
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            asyncio.run(until(partial_size))
        finally:
            process.kill()
    hub.stall_after, have = None, partial_size()
    assert run_install()[0].read_bytes() == WEIGHTS
    assert hub.ranges == [None, f"bytes={have}-"]


def test_a_new_revision_is_not_appended_to_the_old_one(hub):
    cancel_halfway(hub)
    hub.publish("qwen3-4b", {QWEN.filename: WEIGHTS[::-1]})
    assert run_install()[0].read_bytes() == WEIGHTS[::-1]
    assert hub.ranges == [None, None]


@pytest.mark.parametrize("name", ["qwen3-4b", "smollm2-1.7b"])
@pytest.mark.parametrize("damage", [lambda b: b[:-1] + b"?", lambda b: b + b"?"])
def test_a_damaged_download_is_never_installed(hub, name, damage):
    hub.damage = damage
    with pytest.raises(ModelError, match=f"{MODELS[name].files[0]} arrived damaged"):
        run_install(name)
    assert installed(name) is None


def test_a_second_try_replaces_a_damaged_download(hub):
    hub.damage = lambda content: content[::-1]
    with pytest.raises(ModelError, match="damaged"):
        run_install()
    hub.damage = lambda content: content
    assert run_install()[0].read_bytes() == WEIGHTS


def test_two_installs_download_once(hub):
    async def scenario():
        first = asyncio.create_task(install("", lambda _: None))
        await until(partial_size)
        second = asyncio.create_task(install("", events.append))
        await until(lambda: events)
        hub.released.set()
        return await asyncio.gather(first, second)

    events = []
    hub.stall_after = 150_000
    assert asyncio.run(scenario()) == [QWEN.path, QWEN.path]
    assert events[0].label.startswith("Waiting for another kernel")
    assert QWEN.path.read_bytes() == WEIGHTS
    assert hub.ranges == [None]


def test_space_for_the_conversion_is_checked_first(hub, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=500_000_000))
    with pytest.raises(ModelError, match=r"needs 1.0 GB .* has 500 MB.*SESHAT_MODELS_DIR"):
        run_install("smollm2-1.7b")
    assert hub.ranges == []


def test_a_folder_that_cannot_be_made_is_named(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("SESHAT_MODELS_DIR", str(tmp_path / "file"))
    with pytest.raises(ModelError, match=r"Cannot store Qwen3-4B in .*file"):
        run_install()


def test_a_cancelled_conversion_ends_its_process_and_keeps_the_download(hub):
    def converters():
        return [child for child in psutil.Process().children() if child not in before]

    async def scenario():
        task = asyncio.create_task(install("smollm2-1.7b", lambda _: None))
        await until(converters)
        converters()[0].suspend()  # so that it cannot end by finishing
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    before = psutil.Process().children()
    asyncio.run(scenario())
    assert converters() == []
    assert installed() is None
    assert run_install("smollm2-1.7b")[0].is_file()
    assert hub.ranges == [None]


def test_a_failed_conversion_says_why(hub):
    hub.publish("smollm2-1.7b", {"config.json": b'{"model_type": "mamba"}'})
    with pytest.raises(ModelError, match=r"(?s)could not be converted.*only Llama and SmolLM3"):
        run_install("smollm2-1.7b")
    assert installed() is None


@pytest.mark.parametrize(
    ("variable", "value"), [("ALL_PROXY", "socks://127.0.0.1:1"), ("HF_ENDPOINT", "mirror")]
)
def test_an_unusable_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ModelError, match=variable):
        run_install()


def test_the_password_of_a_mirror_is_not_shown(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", f"http://me:hunter2@127.0.0.1:{hub.server_port}")
    (notice,) = notices(run_install()[1])
    assert f"from 127.0.0.1:{hub.server_port}/Qwen" in notice


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("qwen3-4", "Did you mean qwen3-4b"),
        ("models/mine.gguf", "no model file at models/mine.gguf"),
        ("~nobody-here/mine.gguf", "no model file"),
        ("x" * 5000, "Unknown embedded model"),
    ],
    ids=["typo", "path", "unknown user", "overlong"],
)
def test_an_unknown_name_is_explained(name, message):
    assert installed(name) is None
    with pytest.raises(ConfigError, match=message):
        run_install(name)


def test_a_missing_extra_is_reported_before_any_download(hub, monkeypatch):
    assert missing_packages() == []
    monkeypatch.setattr(catalogue, "PACKAGES", ("numpy", "not_installed"))
    assert missing_packages() == ["not_installed"]
    with pytest.raises(ModelError, match=r"not_installed.*pip install 'seshat-jupyter\[local\]'"):
        run_install()
    assert hub.requests == []


def test_a_bar_emits_at_most_ten_events_a_second(monkeypatch):
    events, now = [], 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    with Bar(events.append, "work", 1000) as bar:
        for done in range(1, 1001):
            now = done / 500
            bar.update(done)
    assert 15 <= len(events) <= 22
    assert events[-1] == Progress("work", 1000, 1000, finished=True)
