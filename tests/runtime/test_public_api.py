import re

from support.isolation import REPOSITORY

import seshat_jupyter
from seshat_jupyter import ToolContext, tool
from seshat_jupyter.testing import call

MANUAL = (REPOSITORY / "docs" / "python-api.md").read_text(encoding="utf-8")


def documented(heading):
    section = MANUAL.split(f"## {heading}\n")[1].split("\n## ")[0]
    names = " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))
    return set(re.findall(r"`(?:await |session\.)?(\w+)", names))


def public(value):
    return {name for name in dir(value) if not name.startswith("_")}


def test_a_tool_sees_exactly_the_documented_members(open_session):
    seen = []

    @tool(read_only=True)
    async def look(context: ToolContext) -> None:
        """Look."""
        seen.append(context)

    session = open_session()
    session.register_tool(look)
    session.call_tool("look")
    assert public(seen[0]) == documented("ToolContext")
    assert seen[0].session is session
    assert public(session) <= documented("Client and Session")


def test_the_manual_s_example_runs_what_its_card_showed(open_session, model):
    example, namespace, cards = {}, {"rows": [1, 2]}, []
    exec(MANUAL.split("## ToolContext")[1].split("```")[1].removeprefix("python"), example)

    def approve(request):
        cards.append(request.preview.text)
        namespace["rows"].append(3)
        return True

    session = open_session(namespace=namespace, on_approval=approve)
    session.register_tool(example["send_rows"])
    model.add(call("send_rows", name="rows"), "Done.")
    assert session.submit_message("Go.").calls[0].result.text == "Sent 2 rows."
    assert cards == ["Send 2 rows"]


def test_every_export_loads():
    assert all(getattr(seshat_jupyter, name) for name in seshat_jupyter.__all__)
