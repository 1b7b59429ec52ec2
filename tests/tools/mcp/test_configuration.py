"""Settings, files, names and schemas."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter import Client, tool
from seshat_jupyter.core.errors import ConfigError, ToolError
from seshat_jupyter.core.events import Notice
from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.mcp_servers import McpServer, parse_mcp_servers
from seshat_jupyter.tools.mcp.credentials import shown_address
from seshat_jupyter.tools.mcp.served_tool import tool_names


def test_every_way_to_write_a_server_is_the_same_server():
    table = {"command": "serve", "args": ["--port", 80], "env": {"KEY": "s3cret"}}
    forms = [[{"name": "a", **table}], {"a": table}, {"mcpServers": {"a": table}}]
    forms += [{"name": "a", **table}, json.dumps(forms[2])]
    expected = (McpServer("a", command="serve", args=("--port", "80"), env=(("KEY", "s3cret"),)),)
    assert set(map(parse_mcp_servers, forms)) == {expected}
    assert "s3cret" not in repr(expected)


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        (["serve"], "table with a name"),
        ({"a": {}}, "either a command or a url"),
        ({"a": {"comand": "x"}}, "Did you mean command"),
        ({"a": {"command": "x", "args": "-v"}}, "must be a list"),
        ({"a": {"url": "localhost/mcp"}}, "must start with http"),
        ({"a": {"command": "x", "type": "sse"}}, "needs a url"),
        ({"a": {"command": "x", "timeout": 0}}, "above zero"),
        ({"a.b": {"command": "x"}, "a b": {"command": "x"}}, "too alike"),
    ],
)
def test_a_bad_server_is_refused_with_its_cause(servers, cause):
    with pytest.raises(ConfigError, match=cause):
        Client(mcp_servers=servers)


@pytest.mark.parametrize(
    "table",
    [
        {"command": "x", "args": ["--api-key", "Zx81kQ0pLm3vB7nT"]},
        {"command": "x", "args": ["--token=Zx81kQ0pLm3vB7nT"]},
        {"command": "x", "args": ["postgresql://me:Zx81kQ0pLm3vB7nT@db/sales"]},
        {"url": "https://example.test/Zx81kQ0pLm3vB7nT/mcp"},
        {"url": "https://example.test/mcp?k=Zx81kQ0pLm3vB7nT"},
    ],
)
def test_no_secret_is_shown_in_an_address(table):
    assert "Zx81" not in shown_address(*parse_mcp_servers({"a": table}))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(min_size=1, max_size=80), st.sets(st.text("ab._é " + "c" * 3, max_size=70)))
def test_names_fit_every_provider_and_never_collide(server, originals):
    prefix = McpServer(server).prefix
    names = tool_names(prefix, originals).values()
    assert len(set(names)) == len(originals) and prefix.count("__") == 2 and "___" not in prefix
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", n) and n.startswith(prefix) for n in names)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_users_file_is_read_as_editors_save_it(web, monkeypatch, encoding):
    monkeypatch.setenv("WHERE", web)
    seshat_home().mkdir()
    text = """{"mcpServers": { // Mine.
      "time": {"type": "streamable-http", "url": "${WHERE}/${ROUTE:-mcp}", "autoApprove": [],},
      "off": {"command": "http://x", "disabled": true}, /* Half done. */ "broken": {},
    }}"""
    (seshat_home() / "mcp.json").write_text(text, encoding, newline="\r\n")
    with Client() as client:
        states = {status.name: status.state for status in client.reload_mcp_servers()}
        assert states == {"off": "disabled", "time": "connected"}
        monkeypatch.setenv("ROUTE", "locked")
        assert client.reload_mcp_servers()[1].state == "failed"


def test_a_projects_servers_run_only_while_it_is_trusted(web, model):
    with Client() as client:
        path = client.workspace / ".mcp.json"
        path.write_text(json.dumps({"mcpServers": {"time": {"url": f"{web}/mcp"}}}))
        session, events = client.create_session(), []
        model.add("One.", "Two.")
        for _ in range(2):
            session.submit_message("Hi.", on_event=events.append)
        (notice,) = (event.text for event in events if isinstance(event, Notice))
        assert "%agent_config --trust" in notice and client.mcp_status() == []
        client.trust_project()
        assert not session.call_tool("mcp__time__get_current_time", {"timezone": "UTC"}).is_error
        path.write_text(path.read_text() + " ")
        assert "Unknown tool" in session.call_tool("mcp__time__get_current_time").text


def test_a_given_schema_is_checked_without_fetching(monkeypatch):
    fetched = []
    monkeypatch.setattr("urllib.request.urlopen", fetched.append)
    properties = {
        "far": {"$ref": "https://example.test/schema.json#/a"},
        "near": {"$ref": "#/$defs/count"},
        "pair": {"type": "array", "prefixItems": [{"type": "string"}], "items": False},
    }
    schema = {"properties": properties, "$defs": {"count": {"type": "integer", "default": 1}}}
    signature = tool(name="t", parameters=schema)(lambda **arguments: None).signature
    assert signature.validate({"far": 1, "pair": ("a",)}) == {"far": 1, "pair": ["a"]}
    with pytest.raises(ToolError, match="near must be integer"):
        signature.validate({"near": "one"})
    assert fetched == []
