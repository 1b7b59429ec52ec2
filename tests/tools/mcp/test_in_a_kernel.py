"""`%agent_mcp` and MCP tools from inside real kernels."""

import shlex

import psutil
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter.store.config import load_settings
from seshat_jupyter.testing import call

NOON = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}


def test_the_reference_server_by_stdio_and_http_leaves_the_users_loop_alone(kernel, model, web):
    for line in ("piped mcp-server-time --local-timezone UTC", f"remote {web}/mcp"):
        added = kernel.run(f"%agent_mcp add --trusted {line}")
        assert "is connected, with 2 tools" in added.text, added.text
    model.add(*(call(f"mcp__{name}__convert_time", **NOON) for name in ("piped", "remote")), "Ok.")
    assert kernel.run("%agent When is noon UTC in Tokyo?").ok
    assert ["T21:00:00+09:00" in text for text in results(model)] == [True, True]
    awaited = kernel.run("import asyncio\nprint(await asyncio.sleep(0, 'awaited'))")
    assert awaited.text.strip() == "awaited"


def test_the_magic_and_its_widget_manage_servers_which_end_with_the_kernel(model, web, trial):
    with Kernel() as kernel:
        assert "There are no MCP servers" in kernel.run("%agent_mcp list").text
        failed = kernel.run("""%agent_mcp add --save bad python -c "exit('<b>No licence')" """)
        assert not failed.ok and "<b>No licence" in failed.text
        assert "nope was not found" in kernel.run("%agent_mcp add bad nope").text
        header = '"X-Team-Key: ${TEAM:-none}"'
        assert "Saved in" in kernel.run(f"%agent_mcp add --save time {web}/mcp {header}").text
        (saved,) = load_settings().mcp_servers
        assert saved.headers == (("X-Team-Key", "${TEAM:-none}"),)
        assert "Did you mean time?" in kernel.run("%agent_mcp reload tim").text

        panel = kernel.run("%agent_mcp")
        assert "get_current_time, convert_time" in panel.text
        kernel.click("Remove")
        kernel.until(lambda: "There are no MCP servers" in panel.text)

        command = shlex.join([trial["command"], *trial["args"]])
        assert kernel.run(f"%agent_mcp add trial {command}").ok
        kernel.run("%agent_call --to pid mcp__trial__pid()")
        server = psutil.Process(int(kernel.value("pid.text")))
        # Frozen, it cannot notice that its input has closed.
        kernel.run("%agent_config tool_timeout 0.5")
        assert "last words of freeze" in kernel.run("%agent_call mcp__trial__freeze()").text
        psutil.Process(kernel.value("__import__('os').getpid()")).kill()
        kernel.until(lambda: not server.is_running() or server.status() == psutil.STATUS_ZOMBIE)


def test_servers_are_saved_and_removed_for_good(model, trial):
    command = shlex.join([trial["command"], *trial["args"]])
    with Kernel() as kernel:
        panel = kernel.run("%agent_mcp")
        assert "Saved in" in kernel.run(f"%agent_mcp add one {command} --save  # keep").text
        assert [server.args for server in load_settings().mcp_servers] == [tuple(trial["args"])]
        assert "connected" in panel.text
        kernel.set_widget(True, description="Remember on this computer")
        kernel.click("Remove")
        kernel.until(lambda: "There are no MCP servers" in panel.text)
        assert load_settings().mcp_servers == ()

        kernel.run(f"%agent_mcp add two {command}")
        kernel.click("Save")
        kernel.until(lambda: "config.toml" in panel.text)
        assert "still in" in kernel.run("%agent_mcp remove two").text
        assert [server.name for server in load_settings().mcp_servers] == ["two"]
        assert kernel.run("%agent_mcp remove two --save").ok
        assert load_settings().mcp_servers == ()
