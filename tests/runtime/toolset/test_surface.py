import json
import sys

import pytest
from support.inventory import ROWS, read_table
from support.isolation import REPOSITORY
from support.requests import results, tool_names

from seshat_jupyter import Client, ConfigError, tool
from seshat_jupyter.core.text import estimate_tokens
from seshat_jupyter.testing import call, reply
from seshat_jupyter.tools import builtin_tools
from seshat_jupyter.views.reference import tool_reference


def names(surface):
    return [tool.name for tool in surface.tools]


def test_the_built_in_tools_match_the_inventory():
    rows = {row.name: (row.family, row.level, row.read_only, row.aliases) for row in ROWS}
    built = {t.name: (t.family, t.level, t.read_only, tuple(t.aliases)) for t in builtin_tools()}
    assert built == rows and len(rows) == 147


def test_a_tool_is_disabled_only_for_the_need_that_its_row_names():
    needs = {row.name: row.needs for row in ROWS}
    with Client() as client:
        disabled = [e for e in client.build_tool_surface().entries if e.state == "disabled"]
    assert {"slack_send", "generate_image", "devto_publish"} < {e.tool.name for e in disabled}
    assert [e.tool.name for e in disabled if not needs[e.tool.name]] == []


def test_the_tool_reference_is_up_to_date():
    assert (REPOSITORY / "docs/tools.md").read_text("utf-8") == tool_reference(), "Run: make docs"


@pytest.mark.parametrize("profile", ["analyst", "coder", "review", "external"])
def test_the_first_request_is_small_with_all_147_tools_and_many_more(full_client, model, profile):
    client = full_client()
    assert len(client.tool_names()) == 147
    (client.workspace / ".git").mkdir()
    session = client.create_session(profile=profile)
    for own in (0, 40):
        for number in range(own):
            session.register_tool(tool(name=f"own_{number}", read_only=True)(lambda a="", b="": a))
        session.reset()
        model.add("Hi.")
        session.submit_message("hi")
        sent = model.requests[-1].body["tools"]
        assert len(sent) <= 16
        assert estimate_tokens(json.dumps(sent, separators=(",", ":"))) <= 3_000
        assert tool_names(model.requests[-1]) == names(session.build_tool_surface())
    assert (b"browser, code" in model.requests[0].raw) == (profile != "external")


def test_the_starting_set_follows_context_model_and_agent(full_client):
    client = full_client()
    assert "git_status" not in names(client.build_tool_surface())
    (client.workspace / ".git").mkdir()
    assert "git_status" in names(client.build_tool_surface())
    assert len(names(local := client.build_tool_surface(model="local"))) == 4
    assert {"run_python", "tool_search"} < set(names(local))
    assert len(names(client.build_tool_surface(model="ollama:big"))) == 8
    assert "browser_open" in names(client.build_tool_surface(agent_type="browse"))
    assert names(client.build_tool_surface(profile="external")) == ["tool_search"]
    reviewing = client.build_tool_surface(profile="review").deferred
    assert [t.name for t in reviewing if t.destructive] == ["batch"]  # For its dry run.


def test_every_flag_filters(full_client):
    client = full_client()
    client.register_tool(tool(name="top_only", surfaces=["mono_run"])(lambda: 1))
    client.register_tool(tool(name="broken", needs=lambda: "Install the thing.")(lambda: 1))

    def reachable(**options):
        surface = client.build_tool_surface(**options)
        return {t.name for t in (*surface.tools, *surface.deferred)}

    everything = reachable()
    withheld = everything - reachable(surface="subagent")
    assert {"top_only", "exit_plan_mode"} < withheld and "read_file" not in withheld
    assert everything - reachable(blocked=["read"], deny=["git_pr"]) == {"read_file", "git_pr"}
    assert reachable(families=["math"], allowed=["calculator", "bash"]) == {"calculator"}
    assert reachable(families=["shell"], include_read_only=False, include_destructive=False) == {
        "job_kill"
    }
    assert "broken" not in everything and "broken" in client.tool_names()
    assert "Install the thing." in client.create_session().call_tool("broken").text
    assert "Install the thing." in client.build_tool_surface()._repr_mimebundle_()["text/html"]


def test_your_own_profile(full_client):
    mine = {"safe": {"mode": "never", "add": ["calculator"], "remove": ["run_python"]}}
    client = full_client(profiles=mine)
    session = client.create_session(profile="safe")
    assert session.permission_mode == "never"
    assert {"calculator", "run_python"} & set(names(session.build_tool_surface())) == {"calculator"}
    session.configure(profile="analyst")
    assert session.permission_mode == "on_request"
    for mistake, hint in [({"profile": "saef"}, "safe"), ({"blocked": ["bsah"]}, "bash")]:
        with pytest.raises(ConfigError, match=f"Did you mean {hint}"):
            client.build_tool_surface(**mistake)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "compat"])
def test_revealing_a_tool_keeps_signatures_and_where_possible_the_cache(
    full_client, model, provider
):
    session = full_client(model=f"{provider}:m", base_url=model.base_url).create_session()
    model.add(
        reply(call("tool_search", query="select:calculator,nope"), reasoning="First."),
        reply(call("calculator", expression="6 * 7"), reasoning="Second."),
        "Done.",
        "Again.",
    )
    response = session.submit_message("go")
    assert "Unknown tool 'nope'" in response.calls[0].result.text
    assert response.calls[1].status == "done"
    session.register_tool(tool(name="late")(lambda: 1))
    session.submit_message("more")
    first, *_, last = model.requests
    assert len(model.requests) == 4  # None was refused and sent again.
    assert b"First." in last.raw or provider == "compat"
    assert (first.body["tools"] == last.body["tools"]) == (provider != "compat")
    assert b"calculator" not in first.raw and b'"late"' in last.raw


def test_a_revealed_tool_that_is_removed_leaves_the_request(full_client, model):
    session = full_client().create_session()
    model.add(
        call("request_tool", query="+git blame"), "Found.", call("git_blame", path="a"), "Gone."
    )
    session.submit_message("go")
    assert "git_blame" in tool_names(model.requests[-1])
    session.unregister_tool("git_blame")
    session.submit_message("again")
    assert "git_blame" not in tool_names(model.requests[-1])
    assert "removed" in results(model)[-1]


def test_search_finds_the_right_tool_on_the_registry(full_client):
    session, requests = full_client().create_session(), read_table("tool-requests.tsv")

    def found(row):
        text = session.call_tool("tool_search", {"query": row["request"], "max_results": 3}).text
        return f"\n{row['tool']}:" in text

    assert len(requests) >= 60
    assert [row for row in requests if not found(row)][len(requests) // 10 :] == []


@pytest.mark.parametrize(
    "query", ["fit a regression model", "pivot table", "remove duplicate rows"]
)
def test_a_search_with_no_real_match_loads_nothing(full_client, model, query):
    model.add(call("tool_search", query=query), "OK")
    response = full_client().create_session().submit_message("go")
    assert response.calls[0].result.text.startswith("No match; use run_python.")
    assert model.requests[0].body["tools"] == model.requests[1].body["tools"]


@pytest.mark.parametrize("query", ["write file", "select:write_file"])
def test_a_search_in_plan_mode_names_what_comes_after_approval(full_client, model, query):
    model.add(call("tool_search", query=query), "OK")
    response = full_client(plan_mode=True).create_session().submit_message("go")
    lead = "These exist, and come after the user approves a plan:\nwrite_file: "
    assert response.calls[0].result.text.startswith(lead)
    assert "write_file" not in [t["function"]["name"] for t in model.requests[1].body["tools"]]
    barred = full_client(plan_mode=True, profile="review").create_session()
    assert "write_file:" not in barred.call_tool("tool_search", {"query": query}).text


def test_packages_add_tools_by_entry_point(tmp_path, monkeypatch):
    (tmp_path / "acme.py").write_text(
        "from seshat_jupyter import tool\nTOOLS = [tool(name='acme')(lambda: 7)]"
    )
    (info := tmp_path / "acme-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: acme\nVersion: 1")
    (info / "entry_points.txt").write_text(
        "[seshat_jupyter.tools]\ngood = acme:TOOLS\nbad = acme:NONE"
    )
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.warns(UserWarning, match="acme:NONE"), Client() as client:
        assert client.create_session().call_tool("acme").text == "7"
    del sys.modules["acme"]
