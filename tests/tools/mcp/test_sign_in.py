"""OAuth, against the SDK's authorisation server on loopback."""

import json
import re
import stat

import httpx
import pytest
from support.kernels import Kernel

from seshat_jupyter import Client
from seshat_jupyter.core.errors import ConfigError
from seshat_jupyter.core.home import seshat_home

REMEDY = "%agent_mcp login hosted"


def browse(url):
    httpx.get(url, follow_redirects=True).raise_for_status()


def browse_elsewhere(url):
    """A browser on another computer gets as far as the address of our listener."""
    return httpx.get(url).headers["location"]


def stored_token():
    found = re.search(r"access_token\W+(\w+)", (seshat_home() / "mcp-tokens.json").read_text())
    return found and found[1]


def test_a_sign_in_is_private_lasts_is_renewed_and_ends(guarded, model):
    with Client(mcp_servers=[guarded]) as client:
        (status,) = client.reload_mcp_servers()
        assert status.state == "failed" and REMEDY in status.problem
        client.mcp_login("hosted", browse)
        assert client.mcp_status()[0].state == "connected"
    path, first = seshat_home() / "mcp-tokens.json", stored_token()
    assert (
        stat.S_IMODE(path.stat().st_mode) == 0o600 and json.loads(path.read_text())["version"] == 1
    )

    with Client(mcp_servers=[guarded]) as client:
        client.mcp_login("hosted", pytest.fail)
        session = client.create_session()
        for tool in ("expire", "token"):
            assert (
                session.call_tool(f"mcp__hosted__{tool}").text == "You sent [REDACTED:access_token]"
            )
        assert stored_token() != first
        session.call_tool("mcp__hosted__revoke")
        assert REMEDY in session.call_tool("mcp__hosted__token").text
        client.mcp_login("hosted", browse_elsewhere)
        assert not session.call_tool("mcp__hosted__token").is_error
        header = {"Authorization": f"Bearer {stored_token()}"}
        assert httpx.post(guarded["url"], headers=header).status_code != 401
        client.mcp_logout("hosted")
        assert not stored_token() and REMEDY in client.mcp_status()[0].problem
        assert httpx.post(guarded["url"], headers=header).status_code == 401


def test_a_sign_in_that_fails_names_the_cause(guarded, web):
    def refuse(url):
        return re.sub(r"code=\w+", "error=access_denied", browse_elsewhere(url))

    keyed = guarded | {"name": "keyed", "headers": {"Authorization": "Bearer wrong"}}
    with Client(mcp_servers=[guarded, keyed]) as client:
        for visit, cause in [
            (refuse, "access_denied"),
            (lambda url: f"{web}/mcp", "not the address"),
            (lambda url: browse_elsewhere(url).replace("state=", "state=x"), "not the address"),
        ]:
            with pytest.raises(ConfigError, match=cause):
                client.mcp_login("hosted", visit)
        assert not stored_token()
        client.mcp_login("hosted", browse)
        with pytest.raises(ConfigError, match="Check its headers"):
            client.mcp_login("keyed", pytest.fail)
        (seshat_home() / "mcp-tokens.json").write_text('{"version": 2}')
    with Client(mcp_servers=[guarded]) as client:
        assert "written by a newer" in client.reload_mcp_servers()[0].problem


def test_signing_in_from_a_kernel(guarded, model):
    with Kernel() as kernel:
        assert REMEDY in kernel.run(f"%agent_mcp add hosted {guarded['url']}").text
        assert "not signed in" in kernel.run(REMEDY, attended=False).text
        cell = kernel.start(REMEDY)
        browse(kernel.until(lambda: re.search(r"http\S+/authorize\S+", cell.text))[0])
        kernel.type("")
        assert "hosted is connected, with 6 tools" in kernel.finish(cell).text
        assert stored_token() not in kernel.run("%agent_call mcp__hosted__token()").text
        assert "already" in kernel.run(REMEDY).text
        assert "has revoked" in kernel.run("%agent_mcp logout hosted").text
