import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from seshat_jupyter import Client
from seshat_jupyter.core.model import Price
from seshat_jupyter.evaluation.questions import read_questions
from seshat_jupyter.evaluation.results import Attempt, Results
from seshat_jupyter.evaluation.running import Examiner
from seshat_jupyter.providers.prices import find_listing, parse_listing
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.runtime.kernels.remote import Server
from seshat_jupyter.runtime.state.models import choose_model, save_key
from seshat_jupyter.store.config import ProjectReview, is_trusted, load_settings, save_user_settings
from seshat_jupyter.store.records import read_records

SETTINGS = {
    "max_steps": 20,
    "model": "compat:house",
    "base_url": "https://models.example/v1",
    "context_window": 32_000,
    "permission_mode": "never",
    "privacy": "schema",
    "undo_memory": 500 * 10**6,
    "max_turn_cost": 0.5,
    "save_sessions": False,
}


def test_settings_are_read_and_added_to(store):
    path = (store / "unused.toml").rename(store / "config.toml")
    original = path.read_text("utf-8")
    for allowed in (["bash(git status)", "run_python"], ["bash(git status)", "run_python", "grep"]):
        settings = load_settings()
        assert {name: getattr(settings, name) for name in SETTINGS} == SETTINGS
        assert [str(rule) for rule in settings.allow] == allowed
        assert [str(rule) for rule in settings.deny] == ["web_fetch"]
        [hook], price = settings.post_tool_hooks, dict(settings.prices)["compat:house"]
        assert (hook.matcher, hook.command, hook.timeout) == ("bash", "cat >> audit.jsonl", 5)
        assert (price.input, price.output) == (1.5, 6)
        [server] = settings.mcp_servers
        assert (server.name, server.command, list(server.args)) == (
            "clock",
            "fake-clock",
            ["--utc"],
        )
        assert dict(settings.formatters) == {".py": ("ruff", "format")}
        save_user_settings({"allow": "grep"})
    assert path.read_text("utf-8").splitlines()[:2] == original.splitlines()[:2]


def test_each_key_goes_to_its_own_address():
    def choice(model, base_url=None, **more):
        with Client(model=model, base_url=base_url, **more) as client:
            return choose_model(state_of(client.create_session()).settings)

    save_key(choice("openai:any", api_key="fake-key-three"))
    assert choice("anthropic:any").api_key == "fake-key-one"
    assert choice("compat:any", "https://models.example/v1").api_key == "fake-key-two"
    assert choice("openai:any").api_key == "fake-key-three"
    assert choice("compat:any", "https://other.example/v1").api_key is None


@pytest.mark.parametrize(
    "name",
    [".seshat/config.toml", ".seshat/hooks/guard.sh", ".seshat/skills/tidy/SKILL.md", ".mcp.json"],
)
def test_a_project_stays_trusted_until_it_changes(name):
    # It was trusted by this relative path, because a fingerprint covers the paths of the files.
    team = Path("team")
    assert is_trusted(team) and [str(rule) for rule in load_settings(team).allow] == ["run_python"]
    with (team / name).open("a") as file:
        file.write("\n")
    assert not is_trusted(team) and not load_settings(team).allow
    ProjectReview(team).trust()
    assert is_trusted(team)


def test_a_remote_kernel_that_was_left_behind_is_stopped(store, monkeypatch):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    [(kernel, record)] = read_records("remote-kernels").items()
    path = store / "remote-kernels.json"
    path.write_text(path.read_text().replace(f'"pid": {record["pid"]}', f'"pid": {ended.pid}'))
    asked = []

    async def ask(self, *request):
        asked.append(request)

    monkeypatch.setattr(Server, "ask", ask)
    monkeypatch.setattr(socket, "gethostname", lambda: "laptop")
    monkeypatch.setenv("JUPYTER_SERVER_URL", "http://127.0.0.1:48611")
    asyncio.run(Server().stop_orphans())
    assert asked == [("DELETE", f"kernels/{kernel}")] and not read_records("remote-kernels")


def test_prices_are_read_and_those_of_another_installation_are_replaced(store):
    def cached():
        return json.loads((store / "cache" / "prices.json").read_bytes())["models"]

    listing = parse_listing(cached()["openai:gpt-4o"])
    assert (listing.context_window, listing.price()) == (128_000, Price(2.5, 10.0, 1.25, 2.5))
    assert asyncio.run(find_listing("openai", "gpt-4o-mini")).price()
    assert list(cached()) == ["openai:gpt-4o-mini"]


def test_an_evaluation_resumes(model):
    def opened():
        return Results(Path("results.jsonl"), Examiner(load_settings(), 600.0).setup)

    questions = read_questions(Path("exam"))
    right = Attempt(
        "@sum[6]", "end_turn", 2, 200, 20, None, 0.30171360999997887, [["print(df.a.sum())", "6"]]
    )
    wrong = Attempt("Perhaps @sum[5], Zoë.", "end_turn", 1, 100, 10, None, 0.13250014100003682)
    assert list(map(opened().get, questions)) == [right, wrong, None]
    opened().add(questions[2], Attempt("@sum[6]"))
    assert list(map(opened().get, questions)) == [right, wrong, Attempt("@sum[6]")]
