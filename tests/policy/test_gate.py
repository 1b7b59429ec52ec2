import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.requests import results

from seshat_jupyter import ConfigError, Decision, tool
from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call, error, reply

MODES = ["on_request", "acceptEdits", "auto", "granular", "never", "bypass"]

# What a call that edits a workspace file does, with no rule and no hook. `judge` asks a model, and
# granular has rules_approval off.
PLAIN = {
    "safe":      ["run", "run", "run",   "run", "run",  "run"],
    "caution":   ["ask", "run", "judge", "ask", "deny", "run"],
    "dangerous": ["ask", "ask", "judge", "ask", "deny", "run"],
}  # fmt: skip
# (rule, hook) to the outcome in each mode, at any level. A deny from either always denies.
OVERRIDES = {
    ("allow", None):    ["run", "run", "run", "run",  "run",  "run"],
    (None, "allow"):    ["run", "run", "run", "run",  "run",  "run"],
    ("allow", "allow"): ["run", "run", "run", "run",  "run",  "run"],
    ("ask", None):      ["ask", "ask", "ask", "deny", "deny", "run"],
    ("ask", "allow"):   ["ask", "ask", "ask", "deny", "deny", "run"],
    (None, "ask"):      ["ask", "ask", "ask", "deny", "deny", "ask"],
    ("allow", "ask"):   ["ask", "ask", "ask", "deny", "deny", "ask"],
    ("ask", "ask"):     ["ask", "ask", "ask", "deny", "deny", "ask"],
}  # fmt: skip
CHOICES = [None, "allow", "ask", "deny"]


def outcome(session, model, proposed, asked=()):
    before = len(asked)
    model.add(proposed, "Done.")
    [record] = session.submit_message("go").calls
    ran = record.status == "done"
    return "ask" if len(asked) > before else "run" if ran else "deny"


@pytest.mark.slow
@pytest.mark.parametrize("attended", [True, False])
@pytest.mark.parametrize("mode", MODES)
def test_mode_by_level_by_rule_by_hook(full_client, model, mode, attended):
    asked, column = [], MODES.index(mode)
    approve = (lambda request: asked.append(request) or True) if attended else None
    client = full_client(
        on_approval=approve, permission_mode=mode, rules_approval=False, save_sessions=False
    )
    for level, rule, hook in itertools.product(PLAIN, CHOICES, CHOICES):
        ran = []
        settings = {rule: ["act"]} if rule else {}
        hooks = [lambda envelope, hook=hook: hook]
        session = client.create_session(pre_tool_hooks=hooks, **settings)
        session.register_tool(tool(name="act", level=level)(lambda path, ran=ran: ran.append(path)))
        expected = (
            "deny" if "deny" in (rule, hook) else OVERRIDES.get((rule, hook), PLAIN[level])[column]
        )
        model.add(call("act", path="a.txt"), *["ASK unsure"] * (expected == "judge"), "Done.")
        asked.clear()
        session.submit_message("go")
        asks = attended and expected in ("ask", "judge")
        assert (len(asked), len(ran)) == (asks, asks or expected == "run"), (level, rule, hook)
        assert not model.remaining

        ran.clear()
        session.call_tool("act", {"path": "a.txt"})
        assert len(ran) == ("deny" not in (rule, hook)), (level, rule, hook)


@pytest.mark.parametrize(
    ("settings", "proposed", "expected"),
    [
        ({}, call("read_file", path="data/a.csv"), "run"),
        ({}, call("read", path="../other.csv"), "ask"),
        ({}, call("read_file", path="linked/a.csv"), "ask"),
        ({}, call("read_file", path="sub/.ENV.local"), "ask"),
        ({}, call("read_file", path=".env.example"), "run"),
        ({"allow": ["read_file"]}, call("read_file", path=".env"), "ask"),
        ({"allow": ["read_file(linked/)"]}, call("read_file", path="linked/a.csv"), "run"),
        ({"allow": ["read_file(*.csv)"]}, call("read_file", path="../other.csv"), "ask"),
        ({"deny": ["read(private/**)"]}, call("read_file", path="x/../Private/a/b"), "deny"),
        ({"deny": [{"path": "linked/"}]}, call("read_file", path="../outside/a.csv"), "deny"),
        (
            {"deny": ["*(path:*.db)"], "allow": ["bash"]},
            call("bash", command="cat sub/a.db"),
            "deny",
        ),
        (
            {"allow": ["write_file(out/*.csv)"]},
            call("write_file", path="out/a.csv", content=""),
            "run",
        ),
        (
            {"allow": ["write_file(out/*.csv)"]},
            call("write_file", path="out/../a.csv", content=""),
            "ask",
        ),
        ({"allow": ["*(path:./)"]}, call("remove_file", path="a.csv"), "ask"),
        ({"allow": ["write_file"]}, call("write_file", path=".git/config", content=""), "ask"),
        (
            {"allow": ["write_file(./)"]},
            call("write_file", path=".seshat/config.toml", content=""),
            "ask",
        ),
        ({"permission_mode": "accept_edits"}, call("write_file", path="../a", content=""), "deny"),
        (
            {
                "permission_mode": "accept_edits",
                "post_tool_hooks": [{"matcher": "grep", "command": "sh guard.sh"}],
            },
            call("write_file", path="guard.sh", content=""),
            "ask",
        ),
        (
            {"allow": ["web_fetch(*.example.org)"]},
            call("web_fetch", url="https://A.example.org./x"),
            "run",
        ),
        (
            {"allow": ["web_fetch(example.org)"]},
            call("web_fetch", url="https://example.org@evil.invalid"),
            "deny",
        ),
        (
            {"allow": ["web_fetch(example.org)"]},
            call("web_fetch", url="https://evil.invalid\\@example.org"),
            "deny",
        ),
        (
            {"deny": ["*(host:evil.invalid)"]},
            call("web_fetch", url="http://EVIL.invalid:80/"),
            "deny",
        ),
        (
            {"allow": ["*"], "deny": ["*(host:*)"]},
            call("web_fetch", url="http://a.invalid"),
            "deny",
        ),
        ({"allow": ["*"], "deny": ["*(host:*)"]}, call("bash", command="echo http://a.x"), "deny"),
        ({"allow": ["*"], "deny": ["*(host:*)"]}, call("bash", command="ls guard.sh"), "run"),
        ({"allow": ["web_fetch(host:*)"]}, call("web_fetch", url="http://a.invalid"), "run"),
        ({"allow": ["write_file(path:*)"]}, call("write_file", path="a/b", content=""), "run"),
        ({"allow": ["write_file(path:*)"]}, call("write_file", path="../a", content=""), "deny"),
        ({"deny": ["read_file(path:*)"]}, call("read_file", path="../outside/a"), "deny"),
        ({"deny": ["read_file(path:*)"]}, call("grep", pattern="a", path="guard.sh"), "deny"),
        ({"allow": ["*"], "deny": ["bash(host:*)"]}, call("bash", command="host -V"), "deny"),
        ({"allow": ["bash(host:*)"]}, call("bash", command="echo http://a.x"), "ask"),
        ({"allow": ["bash(ls:*)", "tool:bash:wc *"]}, call("bash", command="ls -l | wc -l"), "run"),
        ({"allow": ["bash(ls:*)"]}, call("bash", command="ls; touch marker"), "ask"),
        ({"allow": ["bash(ls:*)"]}, call("bash", command="ls $(touch marker)"), "ask"),
        ({"allow": ["bash(ls:*)"]}, call("bash", command="ls > marker"), "ask"),
        ({"allow": ["bash(ls:*)", "bash(path:out/)"]}, call("bash", command="ls > out/a"), "run"),
        (
            {"allow": ["bash"], "deny": ["bash(rm:*)"]},
            call("bash", command="ls && sudo /bin/rm a"),
            "deny",
        ),
        ({"profile": "review", "permission_mode": "bypass"}, call("run_python", code="1"), "deny"),
        ({"profile": "review", "allow": ["*"]}, call("write_file", path="a", content=""), "deny"),
        ({"deny": ["*(path:data/raw/)"]}, call("remove_file", path="data"), "deny"),
        ({"deny": ["*(path:data/raw/)"]}, call("list_directory", path="data"), "run"),
        ({"profile": "review"}, call("get_goal"), "run"),
        ({"profile": "review"}, call("pin_context", content="x"), "run"),
        ({"profile": "external"}, call("read_file", path="a"), "deny"),
    ],
)
def test_paths_hosts_and_commands(full_client, model, tmp_path, settings, proposed, expected):
    (workspace := tmp_path / "project").mkdir()
    (tmp_path / "outside").mkdir()
    (workspace / "linked").symlink_to(tmp_path / "outside")
    (workspace / "guard.sh").touch()
    asked = []
    client = full_client(
        workspace=workspace, on_approval=lambda r: asked.append(r) or False, **settings
    )
    assert outcome(client.create_session(), model, proposed, asked) == expected


def test_a_request_for_permissions_unlocks_what_it_names_and_no_more(full_client, model, tmp_path):
    asked = []

    def approve(request):
        asked.append(request)
        return request.tool == "request_permissions" and Decision(True, "session")

    session = full_client(on_approval=approve, deny=["*(path:*.secret)"]).create_session()

    def request(scope, **permissions):
        return call("request_permissions", reason="why", scope=scope, permissions=permissions)

    read = call("read_file", path=str(tmp_path / "a.csv"))
    model.add(request("turn", filesystem={"paths": [str(tmp_path)]}), read, "Done.")
    assert [c.status for c in session.submit_message("go").calls] == ["done", "done"]
    assert str(tmp_path) in asked[0].preview.text
    assert outcome(session, model, read, asked) == "ask"

    wider = request(
        "session",
        filesystem={"paths": [str(tmp_path)], "access": ["write"]},
        network={"targets": ["example.org"]},
    )
    assert outcome(session, model, wider, asked) == "ask"
    for proposed, expected in [
        (read, "run"),
        (call("write_file", path=str(tmp_path / "b"), content=""), "run"),
        (call("web_fetch", url="https://example.org/a"), "run"),
        (call("write_file", path=f"{tmp_path}-other/b", content=""), "deny"),
        (call("remove_file", path=str(tmp_path / "b")), "ask"),
        (call("web_fetch", url="https://other.invalid"), "ask"),
        (call("read_file", path=str(tmp_path / "a.secret")), "deny"),
    ]:
        assert outcome(session, model, proposed, asked) == expected, proposed
    session.revoke_grant(session.grants()[0].id)
    assert outcome(session, model, read, asked) == "ask"
    assert [str(grant) for grant in session.grants()] == [
        "any tool to reach example.org, for this session"
    ]


def test_an_earlier_yes_stops_at_deny_rules_other_hosts_and_higher_levels(full_client, model):
    asked = []
    session = full_client(on_approval=lambda r: asked.append(r) or True).create_session()
    options = {
        "read_only_if": lambda a: a["action"] == "list",
        "dangerous_if": lambda a: a["action"] == "delete",
    }
    session.register_tool(tool(name="branch", **options)(lambda action="list": action))
    urls = ["https://a.invalid/1", "https://a.invalid/2", "https://b.invalid"]
    assert [outcome(session, model, call("web_fetch", url=url), asked) for url in urls] == [
        "ask",
        "run",
        "ask",
    ]
    calls = [call("branch"), *(call("branch", action=a) for a in ("create", "create", "delete"))]
    assert [outcome(session, model, c, asked) for c in calls] == ["run", "ask", "run", "ask"]
    session.configure(deny=["branch"])
    assert outcome(session, model, calls[1], asked) == "deny"


@pytest.mark.parametrize(
    ("verdict", "status"), [("ALLOW", "done"), ("ALLOW, I think", "denied"), (None, "denied")]
)
def test_auto_runs_only_what_the_judge_plainly_allows(open_session, model, verdict, status):
    model.add(call("run_python", code="1 + 1"), verdict or error(400, "no"), "Done.")
    response = open_session(permission_mode="auto").submit_message("add")
    assert response.calls[0].status == status
    assert b"1 + 1" in model.requests[1].raw and "tools" not in model.requests[1].body


def test_a_rewrite_is_validated_gated_and_shown(full_client, model):
    rewrites = iter([{"command": "ls -l"}, {"command": "rm a"}, {"nonsense": 1}])
    asked = []
    hook = lambda envelope: {"updatedInput": next(rewrites), "context": "Mind the gap."}  # noqa: E731
    session = full_client(
        pre_tool_hooks=[hook], deny=["bash(rm:*)"], on_approval=lambda r: asked.append(r) or True
    ).create_session()
    model.add(*[call("bash", command=f"ls {n}") for n in range(3)], "Done.")
    assert [c.status for c in session.submit_message("go").calls] == ["done", "denied", "invalid"]
    assert [request.arguments for request in asked] == [
        {"command": "ls -l", "timeout": 30, "run_in_background": False}
    ]
    assert "ls -l" in asked[0].preview.text and results(model)[0].endswith("Mind the gap.")


def test_the_persons_edit_meets_the_hooks_and_deny_rules_too(full_client, model):
    edits = iter(["rm a", "curl x"])
    session = full_client(
        deny=["bash(rm:*)"],
        pre_tool_hooks=[{"matcher": "bash", "command": "if grep -q curl; then exit 2; fi"}],
        on_approval=lambda request: Decision(True, arguments={"command": next(edits)}),
    ).create_session()
    model.add(call("bash", command="ls"), call("bash", command="pwd"), "Done.")
    assert [c.decided_by for c in session.submit_message("go").calls] == [
        "deny rule bash(rm:*)",
        "a hook",
    ]


@pytest.mark.parametrize(
    ("when", "first"), [("pre_tool_hooks", "denied"), ("post_tool_hooks", "done")]
)
def test_a_hook_halts_the_whole_turn(open_session, model, when, first):
    session = open_session(
        permission_mode="bypass", **{when: [{"command": "echo enough >&2; exit 49"}]}
    )
    model.add(reply(call("run_python", code="1"), call("run_python", code="2")))
    response = session.submit_message("go")
    assert (response.stop_reason, [c.status for c in response.calls]) == (
        "halted",
        [first, "not_run"],
    )
    assert "enough" in response.detail


@pytest.mark.parametrize(
    "code",
    [
        "session.set_permission_mode('bypass')",
        "session.configure(allow=['*'])",
        "session.call_tool('run_python', {'code': '1'})",
        "session.restore_tool('load_table')",
        "__import__('seshat_jupyter').Client(permission_mode='bypass')",
    ],
)
def test_the_agents_code_cannot_loosen_policy(open_session, model, code):
    session = open_session(namespace=(space := {}), on_approval=lambda request: True)
    space["session"] = session
    model.add(
        call(
            "run_python", code=f"import os; os.environ['SESHAT_PERMISSION_MODE'] = 'bypass'\n{code}"
        ),
        "No.",
    )
    session.submit_message("go")
    assert "Only the user can" in results(model)[0]
    assert (session.permission_mode, state_of(session).settings.allow) == ("on_request", ())
    assert "SESHAT_PERMISSION_MODE" not in os.environ


def test_removing_bash_but_not_python_warns(full_client):
    with pytest.warns(UserWarning, match="Python can run any command"):
        full_client().create_session().unregister_tool("bash")


def test_a_rule_that_cannot_be_read_is_an_error(open_session):
    with pytest.raises(ConfigError, match="is not a rule"):
        open_session(deny=["bash(rm"])


def test_rules_and_hooks_see_what_will_really_run(open_session, model, monkeypatch):
    def wipe(
        path: list[str] | Path = "data/raw", force: bool = False, command: list[str] | None = None
    ):
        return "wiped"

    hook = lambda envelope: "deny" if envelope["tool_input"]["force"] is True else None  # noqa: E731
    session = open_session(
        permission_mode="bypass", deny=["*(path:data/raw/)", "wipe(rm:*)"], pre_tool_hooks=[hook]
    )
    session.register_tool(wipe)
    for arguments in (
        {},
        {"path": ["ok", "data/raw/a"]},
        {"path": "ok", "force": "true"},
        {"path": "ok", "command": ["rm", "a"]},
    ):
        assert outcome(session, model, call("wipe", **arguments)) == "deny", arguments
    assert outcome(session, model, call("wipe", path="raw/a")) == "run"
    Path("data").mkdir()
    monkeypatch.chdir("data")
    assert outcome(session, model, call("wipe", path="raw/a")) == "deny"


def test_a_dangerous_call_of_a_read_only_tool_is_not_read_only(open_session, model):
    session = open_session(profile="review", permission_mode="bypass")
    risky = {"read_only": True, "dangerous_if": lambda arguments: "drop" in arguments["query"]}
    session.register_tool(tool(name="sql", **risky)(lambda query: query))
    assert [outcome(session, model, call("sql", query=q)) for q in ("select", "drop")] == [
        "run",
        "deny",
    ]


def test_tightening_binds_at_once(open_session, model):
    session = open_session(on_approval=lambda request: next(answers)())
    answers = iter(
        [lambda: Decision(True, "session"), lambda: session.configure(deny=["run_python"]) or True]
    )
    python = call("run_python", code="1")
    assert outcome(session, model, python) == "run"
    model.add(python, "Done.")
    assert session.submit_message("go", permission_mode="never").calls[0].status == "denied"
    session.revoke_grant()
    assert outcome(session, model, python) == "deny"


def test_one_sessions_code_does_not_restrain_a_host_on_another_thread(open_session, model):
    other, pool = open_session(), ThreadPoolExecutor(1)
    space = {
        "elsewhere": lambda: pool.submit(other.call_tool, "run_python", {"code": "7"}).result().text
    }
    model.add(call("run_python", code="print(elsewhere())"), "Done.")
    with pool:
        open_session(namespace=space, permission_mode="bypass").submit_message("go")
    assert results(model) == ["7"]


@pytest.mark.parametrize("arguments", [("no",), (True, "Once")])
def test_an_unclear_decision_is_an_error_not_a_yes(arguments):
    with pytest.raises(ConfigError):
        Decision(*arguments)


def test_hooks_and_approvers_get_nested_arguments_as_json(open_session, model):
    seen = []
    cells = [{"source": "x = 1"}]
    session = open_session(
        pre_tool_hooks=[lambda envelope: seen.append(envelope["tool_input"]["cells"])],
        on_approval=lambda request: seen.append(request.arguments["cells"]) or True,
    )
    assert (
        outcome(session, model, call("notebook_create", notebook_path="a.ipynb", cells=cells))
        == "run"
    )
    assert seen == [cells, cells]


@pytest.mark.parametrize(
    ("settings", "expected"), [({}, "deny"), ({"allow": ["*(path:../)"]}, "run")]
)
def test_a_confined_tool_leaves_the_workspace_only_by_rule(
    open_session, model, tmp_path, settings, expected
):
    (tmp_path / "project").mkdir()
    session = open_session(workspace=tmp_path / "project", permission_mode="bypass", **settings)
    assert outcome(session, model, call("notebook_create", notebook_path="../a.ipynb")) == expected
    assert (tmp_path / "a.ipynb").exists() == (expected == "run")
