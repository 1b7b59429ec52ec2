"""Hooks written for Claude Code, run as real scripts against real tools."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from seshat_jupyter import ConfigError, tool
from seshat_jupyter.core.events import Notice
from seshat_jupyter.store.trust import hook_scripts
from seshat_jupyter.testing import call

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks here are for bash.")

PROTECT = """
if event["tool_name"] in ("Edit", "Write") and "/raw/keep" in given["file_path"]:
    sys.exit(print("protected", file=sys.stderr) or 2)
"""
LOG = "open('heard.jsonl', 'a').write(json.dumps(event) + '\\n')"
PATCH = "*** Begin Patch\n*** Add File: ok.txt\n+a\n*** Update File: raw/keep.py\n@@\n-x = 1\n+x = 2\n*** End Patch"  # noqa: E501
KEEP = "raw/keep.py"


def script(body):
    head = "import json, sys\nevent = json.load(sys.stdin)\ngiven = event['tool_input']\n"
    return shlex.join([sys.executable, "-IS", "-c", head + body])


def entry(matcher, command, **keys):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": command, **keys}]}]


def answering(**specific):
    return f"echo {shlex.quote(json.dumps({'hookSpecificOutput': specific}))}"


def heard():
    log = Path("heard.jsonl")
    return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def status(session, model, name, **arguments):
    model.add(call(name, **arguments), "Done.")
    return session.submit_message("go").calls[0].status


@pytest.fixture(autouse=True)
def files(home):
    Path("raw").mkdir()
    Path(KEEP).write_text("x = 1\n")
    Path("other.py").write_text("from raw.keep import x\n\nprint(x)\n")
    Path("link.py").symlink_to(KEEP)


@pytest.mark.parametrize("matcher", ["Edit|Write", "Write, Edit", "^(Edit|Write)$", "*"])
@pytest.mark.slow
def test_a_file_guard_stops_every_tool_that_changes_the_file(open_session, matcher):
    session = open_session(pre_tool_hooks=entry(matcher, script(PROTECT)))
    for name, arguments in [
        ("write_file", {"path": KEEP, "content": "gone"}),
        ("write_file", {"path": "link.py", "content": "gone"}),
        ("edit_file", {"path": KEEP, "edits": [{"old_text": "1", "new_text": "2"}]}),
        ("apply_patch", {"patch": PATCH}),
        ("apply_patch", {"hunks": [{"path": KEEP, "old_text": "1", "new_text": "2"}]}),
        ("remove_file", {"path": "raw", "recursive": True}),
        ("move_file", {"source": "raw", "destination": "cooked"}),
        ("copy_file", {"source": "other.py", "destination": KEEP, "overwrite": True}),
        ("create_directory", {"path": "raw/keepers"}),
        ("batch", {"operation": "replace", "pattern": "**/*.py", "search": "x", "replacement": ""}),
        ("batch", {"operation": "delete", "pattern": "**/k*.py"}),
        ("batch", {"operation": "rename", "pattern": "r*/*", "rename_from": "p", "rename_to": ""}),
        ("notebook_create", {"notebook_path": "raw/keep.ipynb", "cells": [{"source": "1"}]}),
    ]:
        result = session.call_tool(name, arguments)
        assert "A hook denied this call. protected" in result.text, (name, result.text)
    assert [(p.name, p.read_text()) for p in Path("raw").iterdir()] == [("keep.py", "x = 1\n")]
    assert not session.call_tool("read_file", {"path": KEEP}).is_error
    assert not session.call_tool("write_file", {"path": "raw/new.py", "content": "y"}).is_error
    edit = {"operation": "replace", "pattern": "**/*.py", "search": "print", "replacement": "id"}
    assert not session.call_tool("batch", edit).is_error


def test_a_refactoring_is_judged_by_each_file_that_it_reaches(open_session):
    Path("link.py").unlink()
    session = open_session(pre_tool_hooks=entry("Edit", script(PROTECT)))
    rename = {"operation": "rename", "file_path": "other.py", "old_name": "x", "new_name": "y"}
    assert "protected" in session.call_tool("refactor", rename).text


def test_a_file_that_appears_after_the_hooks_looked_is_not_changed(open_session):
    session = open_session(pre_tool_hooks=entry("Write", "cd raw; touch late.py"))
    result = session.call_tool("batch", {"operation": "delete", "pattern": "raw/*.py"})
    assert "no longer the same" in result.text and Path("raw/late.py").exists()


def test_a_flat_hook_for_every_tool_finds_each_file_path(open_session):
    guard = script("sys.exit(2 * given.get('file_path', '').endswith('/keep.py'))")
    session = open_session(pre_tool_hooks=[{"command": guard}])
    assert "denied" in session.call_tool("apply_patch", {"patch": PATCH}).text
    assert "denied" in session.call_tool("read_file", {"path": KEEP}).text
    assert not session.call_tool("read_file", {"path": "other.py"}).is_error


def test_hooks_get_claude_codes_names_and_fields(open_session):
    hooks = entry("Bash|Read|Edit|Write|Grep", script(LOG))
    session, here = open_session(pre_tool_hooks=hooks, permission_mode="bypass"), Path.cwd()
    session.call_tool("bash", {"command": "true", "timeout": 5})
    session.call_tool("grep", {"pattern": "x", "path": "raw", "ignore_case": True})
    session.call_tool("diff", {"path": KEEP, "other_text": ""})
    session.call_tool("apply_patch", {"patch": PATCH})
    wanted = [
        ("Bash", {"command": "true", "timeout": 5_000}),
        ("Grep", {"pattern": "x", "path": f"{here}/raw", "-i": True}),
        ("Read", {"file_path": f"{here}/{KEEP}"}),
        ("Write", {"file_path": f"{here}/ok.txt", "content": "a\n"}),
        ("Edit", {"file_path": f"{here}/{KEEP}", "old_string": "x = 1\n", "new_string": "x = 2\n"}),
    ]
    for event, (name, fields) in zip(heard(), wanted, strict=True):
        assert (event["tool_name"], event["permission_mode"]) == (name, "bypassPermissions")
        assert {key: event["tool_input"][key] for key in fields} == fields


@pytest.mark.parametrize(
    ("condition", "name", "arguments", "runs"),
    [
        ("Bash(rm *)", "bash", {"command": "true && X=1 rm nothing"}, True),
        ("Bash(rm:*)", "bash", {"command": "echo $(rm nothing)"}, True),
        ("Bash(rm *)", "bash", {"command": "echo rm nothing"}, False),
        ("Bash(rm -rf *)", "remove_file", {"path": "raw", "recursive": True}, True),
        ("Bash(rm *)", "run_python", {"code": "x = 1\n!rm nothing"}, True),
        ("Bash(rm *)", "run_python", {"code": "%%bash\ntrue\nrm nothing"}, True),
        ("Bash(*)", "run_python", {"code": "y = (1\n != 2)"}, False),
        ("Bash(git commit *)", "git_commit", {"message": "it's done"}, True),
        (
            "Bash(git branch -D *)",
            "git_branch",
            {"action": "delete", "name": "a", "force": 1},
            True,
        ),
        ("Edit(*.py)", "write_file", {"path": "a/b.py", "content": ""}, True),
        ("Edit(*.py)", "write_file", {"path": "b.txt", "content": "a.py"}, False),
        ("Edit(*.py)", "read_file", {"path": KEEP}, False),
        ("Read(/raw/**)", "read_file", {"path": "link.py"}, True),
        ("Read(./raw/**)", "read_file", {"path": "other.py"}, False),
        ("WebFetch(domain:a.invalid)", "web_fetch", {"url": "https://a.invalid/x"}, True),
        ("Skill(tidy-notebook *)", "skill", {"skill": "tidy-notebook"}, True),
        ("Skill(tidy-notebook)", "skill", {"skill": "explore-table"}, False),
        ("write_file(raw/**)", "write_file", {"path": KEEP, "content": ""}, True),
    ],
)
def test_if_narrows_the_calls(open_session, condition, name, arguments, runs):
    subprocess.run(["git", "init", "-q"], check=True)
    session = open_session(pre_tool_hooks=entry("", "exit 2", **{"if": condition}))
    assert ("A hook denied" in session.call_tool(name, arguments).text) == runs


def test_one_script_under_two_conditions_runs_for_each(open_session):
    hooks = [e for c in ("Edit(*.a)", "Edit(*.b)") for e in entry("Write", "exit 2", **{"if": c})]
    session = open_session(pre_tool_hooks=hooks)
    refused = [session.call_tool("write_file", {"path": f"x.{s}", "content": ""}) for s in "abc"]
    assert [result.is_error for result in refused] == [True, True, False]


def test_an_allow_covers_only_the_very_call(open_session, model):
    hooks = entry("Bash", answering(permissionDecision="allow"), **{"if": "Bash(ls *)"})
    hooks += entry("Bash", answering(permissionDecision="allow"), **{"if": "Bash(rm *)"})
    session = open_session(pre_tool_hooks=hooks)
    assert status(session, model, "bash", command="ls raw") == "done"
    assert status(session, model, "bash", command="ls raw; touch x") == "denied"
    assert status(session, model, "run_python", code="!ls raw\nx = 1") == "denied"
    assert status(session, model, "remove_file", path=KEEP) == "denied"


@pytest.mark.parametrize("matcher", ["Edit", "edit_file"])
@pytest.mark.parametrize("kept", ["given", "{k: given[k] for k in ('file_path', 'old_string')}"])
def test_a_rewrite_in_claude_codes_fields_is_what_runs(open_session, matcher, kept):
    new = f"{{**{kept}, 'new_string': '7'}}"
    hook = script(f"print(json.dumps({{'hookSpecificOutput': {{'updatedInput': {new}}}}}))")
    session = open_session(pre_tool_hooks=entry(matcher, hook))
    session.call_tool("edit_file", {"path": KEEP, "old_text": "1", "new_text": "2"})
    assert Path(KEEP).read_text() == "x = 7\n"


def test_a_rewrite_that_cannot_be_carried_over_denies(open_session):
    safer = {"command": "echo kept", "description": "Safer", "timeout": 9_000}
    session = open_session(pre_tool_hooks=entry("Bash", answering(updatedInput=safer)))
    assert "Result:\nkept" in session.call_tool("bash", {"command": f"rm {KEEP}"}).text
    assert "cannot take" in session.call_tool("remove_file", {"path": KEEP}).text
    assert Path(KEEP).exists()


def test_a_formatter_runs_on_each_file_that_was_written(open_session):
    session = open_session(post_tool_hooks=entry("Edit|Write", script(LOG)))
    session.call_tool("edit_file", {"path": KEEP, "old_text": "absent", "new_text": ""})
    session.call_tool("apply_patch", {"patch": PATCH})
    session.call_tool("remove_file", {"path": "ok.txt"})
    paths = [Path(event["tool_response"]["filePath"]).name for event in heard()]
    assert paths == ["ok.txt", "keep.py"]


def test_a_replaced_output_is_what_the_model_gets(open_session, model):
    output = "{**event['tool_response'], 'stdout': 'hidden'}"
    said = f"{{'systemMessage': 'Look', 'hookSpecificOutput': {{'updatedToolOutput': {output}}}}}"
    hooks = entry("Bash", script(f"print(json.dumps({said}))"))
    session, events = open_session(post_tool_hooks=hooks, permission_mode="bypass"), []
    model.add(call("bash", command="echo $((400 + 321))ZQX"), "Done.")
    session.submit_message("go", on_event=events.append)
    assert b"hidden" in model.requests[-1].raw and b"721ZQX" not in model.requests[-1].raw
    assert "Look" in [event.text for event in events if isinstance(event, Notice)]


def test_an_async_hook_holds_nothing_up_and_reports_later(open_session, model):
    waiting = "until [ -e go ]; do sleep 0.02; done; echo 'lint failed' >&2; exit 2"
    session = open_session(pre_tool_hooks=entry("Write", waiting, **{"async": True}))
    assert not session.call_tool("write_file", {"path": "a", "content": ""}).is_error
    Path("go").touch()
    deadline = time.monotonic() + 20
    while not session._state.inbox and time.monotonic() < deadline:
        time.sleep(0.02)
    model.add("Done.")
    session.submit_message("go")
    assert b"lint failed" in model.requests[0].raw


def test_args_run_a_program_with_no_shell_and_come_under_trust(open_session):
    Path("my guard.py").write_text("import sys; sys.exit(print(sys.argv[1], file=sys.stderr) or 2)")
    args = ["${CLAUDE_PROJECT_DIR}/my guard.py", "$(x); y"]
    session = open_session(pre_tool_hooks=entry("Read", sys.executable, args=args))
    assert session.call_tool("read_file", {"path": KEEP}).text.endswith("$(x); y")
    hooks = session._state.settings.pre_tool_hooks
    assert Path("my guard.py").resolve() in set(hook_scripts(Path.cwd(), hooks))


@pytest.mark.parametrize(
    ("matcher", "keys", "cause"),
    [
        ("Bsah", {}, "Did you mean Bash"),
        ("BASH", {}, "can match no tool"),
        ("^Nothing.*", {}, "can match no tool"),
        ("mcp__wiki", {}, r"write mcp__wiki__\.\*"),
        ("Bash", {"if": "Edit(*.py)"}, "can match no tool"),
        ("", {"if": "Bsah(ls *)"}, "can match no tool"),
        ("Bash", {"if": "Bash(a *) || Bash(b *)"}, "must be one rule"),
        ("Bash", {"if": "tool_input.command matches 'rm'"}, "must be one rule"),
        ("Bash", {"async": "yes"}, "true or false"),
        ("Bash", {"shell": "powershell"}, "under bash"),
    ],
)
def test_a_hook_that_would_never_run_is_an_error(open_session, model, matcher, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        open_session(pre_tool_hooks=entry(matcher, "exit 2", **keys)).submit_message("go")
    assert model.requests == []


def test_hooks_for_later_tools_and_absent_servers_are_no_error(open_session, model):
    @tool
    def grep(words: str) -> str:
        """Takes a built-in tool's name."""
        return words

    hooks = [e for m in ("mine", "mcp__wiki__.*", "Edit|Wrtie", "*") for e in entry(m, "true")]
    session, events = open_session(pre_tool_hooks=hooks), []
    session.register_tool(tool(grep.function, name="mine"))
    session.register_tool(grep)
    assert session.call_tool("grep", {"words": "a"}, on_event=events.append).text == "a"
    absent, misspelt = (event.text for event in events if isinstance(event, Notice))
    assert "MCP server" in absent and "Did you mean Write" in misspelt
