import asyncio
import json
import math
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.hooks import Hook, parse_hooks
from seshat_jupyter.policy.hooks import HookCall, HookOutcome, run_post_hooks, run_pre_hooks
from seshat_jupyter.providers.catalog import PRESETS
from seshat_jupyter.system.event_loop import private_loop, run_to_end

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The hooks here are for bash.")


def call(arguments=None, workspace=None):
    arguments = arguments or {"command": "ls"}
    return HookCall(
        "bash", ("Bash",), arguments, "c1", "s1", None, workspace or Path.cwd(), "never"
    )


def hooks(*items):
    return parse_hooks([{"command": item} if isinstance(item, str) else item for item in items])


def pre(*items, **options):
    return run_to_end(run_pre_hooks(hooks(*items), call(**options)))


def post(*items):
    return run_to_end(run_post_hooks(hooks(*items), call(), "3 files", True))


def says(reply):
    return f"echo {shlex.quote(json.dumps(reply))}"


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


def is_gone(pid_file):
    command = ["ps", "-o", "stat=", "-p", Path(pid_file).read_text().strip()]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")


def test_every_way_to_write_a_hook():
    nested = {"matcher": "b", "hooks": [{"type": "command", "command": "y", "timeout": 2}]}
    items = [{"command": "x"}, nested, len, {"matcher": "c", "function": len}, Hook(command="z")]
    assert parse_hooks(items) == (
        Hook("", "x", None, 30),
        Hook("b", "y", None, 2),
        Hook("", None, len, 30),
        Hook("c", None, len, 30),
        Hook("", "z", None, 30),
    )


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("./guard.sh", "must be a list"),
        ([len, 3], "Hook 2: It must be a function"),
        ([{"comand": "x"}], "Did you mean command"),
        ([{"matcher": "x"}], "either a command or a function"),
        ([{"command": "x", "function": len}], "either a command or a function"),
        ([{"command": " "}], "line for the shell"),
        ([{"function": "len"}], "callable"),
        ([{"command": "x", "matcher": "*_file"}], "not a valid regular expression"),
        ([{"command": "x", "matcher": ["a"]}], "matcher must be text"),
        ([{"hooks": [{"type": "prompt", "prompt": "x"}]}], "Unknown hook type 'prompt'"),
        ([{"hooks": "x"}], "hooks must be a list"),
        *[([{"command": "x", "timeout": t}], "timeout") for t in (0, "5", True, math.nan)],
    ],
)
def test_bad_definitions_name_the_cause(value, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_hooks(value)


def test_matchers():
    matching = ["", "*", "bash", "Bash", "edit | bash", "^ba", "as.", "x|b.*"]
    for matcher in [*matching, "bas", "BASH", "edit|", "^ash"]:
        decision = pre({"matcher": matcher, "function": lambda _: False}).decision
        assert decision == ("deny" if matcher in matching else None), matcher


def test_a_script_gets_the_envelope_and_variables_but_no_provider_key(tmp_path, monkeypatch):
    keys = ["SESHAT_API_KEY", *(key for p in PRESETS.values() for key in p.key_variables)]
    for name in [*keys, "AUDIT_API_KEY"]:
        monkeypatch.setenv(name, "secret")
    script = tmp_path / "spy.sh"
    script.write_text("#!/bin/sh\ncat /dev/stdin > stdin; env > env\n")
    script.chmod(0o755)
    arguments = {"command": "é'\"; $(touch ran) `touch ran`"}
    assert pre("./spy.sh", arguments=arguments, workspace=tmp_path) == HookOutcome()
    assert json.loads((tmp_path / "stdin").read_bytes()) == {
        "session_id": "s1",
        "transcript_path": None,
        "cwd": str(tmp_path),
        "permission_mode": "never",
        "hook_event_name": "PreToolUse",
        "tool_name": "bash",
        "tool_input": arguments,
        "tool_use_id": "c1",
    }
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "env").read_text().splitlines())
    assert [name for name, value in seen.items() if value == "secret"] == ["AUDIT_API_KEY"]
    assert json.loads(seen["SESHAT_TOOL_INPUT"]) == arguments
    assert seen["SESHAT_CWD"] == seen["SESHAT_PROJECT_DIR"] == str(tmp_path)
    names = ("HOOK_EVENT", "TOOL_NAME", "SESSION_ID")
    assert [seen[f"SESHAT_{name}"] for name in names] == ["pre_tool_use", "bash", "s1"]
    assert not (tmp_path / "ran").exists()


def test_awkward_input_reaches_the_hook_and_survives_a_rewrite():
    import pandas as pd

    frame, loop = pd.DataFrame({"a": [1]}), []
    loop.append(loop)
    arguments = {"text": "\0\ud800", "frames": [frame], "n": math.nan, "loop": loop, "limit": 9}
    script = (
        "import json, sys; given = json.load(sys.stdin)['tool_input'];"
        "print(json.dumps({'context': json.dumps(given), 'updatedInput': given | {'limit': 1}}))"
    )
    outcome = pre(shlex.join([sys.executable, "-c", script]), arguments=arguments)
    assert json.loads(outcome.context) == {
        "text": "\0\ufffd",
        "frames": ["<DataFrame>"],
        "n": "nan",
        "loop": ["<list>"],
        "limit": 9,
    }
    assert outcome.arguments == {**arguments, "limit": 1}
    assert outcome.arguments["frames"][0] is frame


def test_a_large_input_comes_whole_on_stdin_only():
    arguments = {"text": "é" * 1_000_000 + "END"}
    guard = '[[ -z $SESHAT_TOOL_INPUT ]] && grep -q éEND && echo "found" >&2 && exit 2'
    assert pre("true", guard, arguments=arguments) == HookOutcome("deny", "found")


def test_a_bash_in_the_workspace_does_not_run_the_guard(monkeypatch):
    Path("bash").write_text("#!/bin/sh\nexit 0\n")
    Path("bash").chmod(0o755)
    monkeypatch.setenv("PATH", f".:{os.environ['PATH']}")
    assert pre("echo no >&2; exit 2") == HookOutcome("deny", "no")


NEW = {"command": "pwd"}
SPECIFIC = {"permissionDecision": "ask", "permissionDecisionReason": "r", "additionalContext": "c"}


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ({}, HookOutcome()),
        ({"decision": "approve", "context": "c"}, HookOutcome("allow", context="c")),
        ({"decision": "block", "reason": "r"}, HookOutcome("deny", "r")),
        ({"decision": "deny", "reason": "r", "updatedInput": NEW}, HookOutcome("deny", "r")),
        ({"decision": "allow", "halt": True, "reason": "r"}, HookOutcome("halt", "r")),
        ({"continue": False, "stopReason": "r"}, HookOutcome("halt", "r")),
        ({"continue": True, "halt": False, "suppressOutput": True}, HookOutcome()),
        ({"updatedInput": json.dumps(NEW)}, HookOutcome(arguments=NEW)),
        ({"updated_input": NEW}, HookOutcome(arguments=NEW)),
        ({"updatedInput": {}}, HookOutcome(arguments={})),
        ({"updatedInput": {"command": "ls"}}, HookOutcome()),
        (
            {"decision": "allow", "hookSpecificOutput": {**SPECIFIC, "updatedInput": NEW}},
            HookOutcome("ask", "r", NEW, "c"),
        ),
    ],
)
def test_both_reply_formats_from_commands_and_functions(reply, outcome):
    async def later(_):
        return reply

    assert pre(says(reply)) == pre(lambda _: reply) == pre(later) == outcome


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("echo '[info] fine'", HookOutcome()),
        ("cat", HookOutcome()),
        (says({"decision": "allow"}) + "; echo no >&2; exit 2", HookOutcome("deny", "no")),
        ("exit 2", HookOutcome("deny", "The hook `exit 2` said deny.")),
        (r"printf 'stop\377' >&2; exit 49", HookOutcome("halt", "stop\ufffd")),
        (r"""printf '\357\273\277{"decision": "allow"}\r\n'""", HookOutcome("allow")),
    ],
)
def test_exit_codes_and_plain_output(command, outcome):
    assert pre(command) == outcome


async def exits(_):
    sys.exit(3)


async def stubborn(_):
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        return True


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ("echo oops >&2; exit 1", "exited with code 1. oops"),
        ("./missing.sh", "exited with code 127"),
        ("kill -9 $$", "signal 9"),
        ("yes", "wrote more than"),
        ("""echo '{"decision": "allow"'""", "broken JSON"),
        ("echo hello; " + says({"decision": "deny"}), "mixed a JSON reply"),
        (says({"decision": "alow"}), "Did you mean allow"),
        (says({"decison": "deny"}), "Did you mean decision"),
        (says({"continue": "false"}), "wrong type"),
        (says({"decision": "allow", "updatedInput": [1]}), "not an object"),
        (lambda _: 1 / 0, "raised ZeroDivisionError"),
        (lambda _: next(iter(())), "raised StopIteration"),
        (lambda _: sys.exit(3), "raised SystemExit"),
        (exits, "raised SystemExit"),
        (lambda _: 1, "returned a value of type int"),
        (lambda _: "", "Unknown decision"),
        ({"function": stubborn, "timeout": 0.05}, "timed out after 0.05 s"),
    ],
)
def test_a_failed_hook_denies_and_is_named(item, cause):
    for outcome in (pre(item, lambda _: True), post(item)):
        assert outcome.decision == "deny"
        assert outcome.reason.startswith(f"The hook `{hooks(item)[0].name}` ")
        assert cause in outcome.reason


def test_a_hook_that_cannot_start_denies(tmp_path):
    outcome = pre("true", workspace=tmp_path / "gone")
    assert outcome.decision == "deny"
    assert "`true` could not run: FileNotFoundError" in outcome.reason


def test_a_long_reason_is_cut():
    assert 5_000 < len(pre("seq 100000 >&2; exit 2").reason) < 11_000


def test_a_timeout_kills_the_children_too():
    outcome = pre({"command": "sleep 300 & echo $! > pid; wait", "timeout": 1})
    assert (outcome.decision, "timed out" in outcome.reason) == ("deny", True)
    assert eventually(lambda: is_gone("pid"))


def test_cancelling_kills_the_children_too():
    work = run_pre_hooks(hooks("sleep 300 & echo $! > new; mv new pid; wait"), call())
    running = asyncio.run_coroutine_threadsafe(work, private_loop())
    assert eventually(Path("pid").exists)
    assert not is_gone("pid")
    running.cancel()
    assert eventually(lambda: is_gone("pid"))


def test_a_background_child_is_neither_awaited_nor_killed():
    outcome = pre("sleep 60 & echo $! > pid; " + says({"decision": "allow"}))
    assert not is_gone("pid")
    os.kill(int(Path("pid").read_text()), 9)
    assert outcome == HookOutcome("allow")


def test_a_stuck_function_times_out():
    release = threading.Event()
    outcome = pre({"function": lambda _: release.wait(60), "timeout": 0.05})
    release.set()
    assert outcome == HookOutcome("deny", "The hook `<lambda>` timed out after 0.05 s.")


def test_a_function_gets_a_copy():
    arguments = {"paths": ["a"]}
    outcome = pre(lambda event: event["tool_input"]["paths"].clear(), arguments=arguments)
    assert (outcome, arguments) == (HookOutcome(), {"paths": ["a"]})


def test_the_strictest_decision_wins_in_any_order():
    order = [None, "allow", "ask", "deny", "halt"]
    for first in order:
        for second in order:
            outcome = pre(lambda _, word=first: word, lambda _, word=second: word)
            assert outcome.decision == max(first, second, key=order.index)


def test_contexts_are_joined_and_a_repeated_command_runs_once():
    command = "echo ran >> log; " + says({"context": "one"})
    outcome = pre(command, {"matcher": "bash", "command": command}, lambda _: {"context": "two"})
    assert (outcome.context, Path("log").read_text()) == ("one\ntwo", "ran\n")


def appends(suffix, **reply):
    return lambda e: {"updatedInput": {"command": e["tool_input"]["command"] + suffix}, **reply}


@pytest.mark.parametrize("step", [1, -1])
def test_a_rewrite_never_dodges_a_guard(step):
    guard = "if grep -q 'rm -rf'; then echo no >&2; exit 2; fi"
    assert pre(*[guard, appends("; rm -rf x")][::step]) == HookOutcome("deny", "no")


def test_a_rewrite_does_not_lift_a_deny():
    assert pre(lambda e: e["tool_input"]["command"] != "ls", appends(" a")).decision == "deny"


def test_an_allow_counts_only_for_the_input_that_runs():
    def allows_ls(event):
        return event["tool_input"]["command"] == "ls" or None

    assert pre(allows_ls).decision == "allow"
    assert pre(allows_ls, appends(" a")) == HookOutcome(arguments={"command": "ls a"})
    assert pre(lambda _: True, appends(" a")).decision == "allow"
    assert pre(appends(" a", decision="allow")).decision == "allow"
    chained = pre(appends(" a", decision="allow"), appends(" b"))
    assert chained == HookOutcome(arguments={"command": "ls a b"})


def test_post_hooks_see_the_result_and_can_only_object_halt_or_comment():
    assert post('cat > stdin; [ "$SESHAT_HOOK_EVENT" = post_tool_use ]') == HookOutcome()
    seen = json.loads(Path("stdin").read_text())
    assert seen["hook_event_name"] == "PostToolUse"
    assert seen["tool_response"] == {"text": "3 files", "is_error": True}
    assert post(appends(" a", decision="ask", context="c")) == HookOutcome(context="c")
    assert post(says({"decision": "block", "reason": "lint"})) == HookOutcome("deny", "lint")
    assert post("exit 2", "echo stop >&2; exit 49") == HookOutcome("halt", "stop")
