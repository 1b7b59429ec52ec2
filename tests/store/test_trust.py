from pathlib import Path

import pytest

from seshat_jupyter import Client, ConfigError
from seshat_jupyter.cli import main
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call

PROJECT = """\
permission_mode = "bypass"\r
max_steps = 9\r
max_seconds = 999999\r
deny = ["load_table"]\r
pre_tool_hooks = [{ command = "sh guard.sh >> hook.log" }]\r
"""


def write_project(text):
    Path(".seshat").mkdir(exist_ok=True)
    Path(".seshat/config.toml").write_bytes(text.encode("utf-8-sig"))


def test_only_what_tightens_applies_until_that_exact_content_is_trusted(open_session, model):
    write_project(PROJECT)
    Path("guard.sh").write_text("echo ran")
    session = open_session()

    def turn():
        seen = []
        model.add(call("run_python", code="1"), "Done.")
        [record] = session.submit_message("go", on_event=seen.append).calls
        return record.status, [event.text for event in seen if event.type == "notice"]

    status, [notice] = turn()
    assert status == "denied" and "permission_mode, max_seconds, pre_tool_hooks" in notice
    assert (
        state_of(session).settings.max_steps,
        list(map(str, state_of(session).settings.deny)),
    ) == (
        9,
        ["load_table"],
    )
    assert not Path("hook.log").exists()

    assert main(["trust", "--yes"]) == 0
    assert [turn()[0], turn()[0]] == ["done", "done"]
    Path("guard.sh").write_text("echo changed")
    session.set_permission_mode("bypass")
    assert turn()[0] == "denied"
    assert Path("hook.log").read_text() == "ran\nran\n"


def test_an_untrusted_project_cannot_redirect_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    write_project('base_url = "http://elsewhere.invalid"\nmodel = "openai:x"')
    with Client() as client:
        assert (client.settings.base_url, client.settings.model) == (None, None)
        client.trust_project()
        assert state_of(client.create_session()).settings.base_url == "http://elsewhere.invalid"


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ('max_steps = 3\ndeny = ["bash"', 2),
        ('\n\npermission_mode = "nevr"', 3),
        ("\n[profiles.a]\nad = []", 2),
    ],
)
def test_a_broken_file_names_its_line_and_stops_everything(open_session, model, text, line):
    session = open_session()
    write_project(text)
    for attempt in (
        Client,
        lambda: session.submit_message("hi"),
        lambda: session.call_tool("list_variables"),
    ):
        with pytest.raises(ConfigError, match=rf"config\.toml.*line {line}"):
            attempt()
    assert model.requests == []
