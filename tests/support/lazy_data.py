"""Everything that looks at variables, for tests that count what an engine computes."""

import json
from types import SimpleNamespace

from seshat_jupyter.data.digest import digest
from seshat_jupyter.data.disclosure import EVERYTHING
from seshat_jupyter.tools.notebook.verification import probe, variables


def look_in_every_way(session, space, model, folder, filtering):
    """`big` is a lazy table with `amount` and `region`. `filtering` is code for another."""
    big = space["big"]
    space.update(column=big["amount"], held={"parts": [big]}, owner=SimpleNamespace(table=big))
    names = ["big", "column", "held", "owner"]

    model.add("Done.")
    session.submit_message("Describe @big")
    assert "amount" in str(model.requests[-1].body["messages"][-1])
    for name in names:
        result = session.call_tool("inspect_variable", {"name": name})
        assert not result.is_error and "raised" not in result.text, result.text
        assert digest(space[name]) is None

    for code, changed in [
        (f"small = {filtering}", "small: created"),
        (f"big = {filtering}", "big: "),
        (f"held['parts'].append({filtering}); owner.table = None", "held: "),
        ("del big", "big: deleted"),
    ]:
        result = session.call_tool("run_python", {"code": code})
        assert not result.is_error and changed in result.text, result.text
        assert not session.undo().not_restored
        assert space["big"] is big is space["owner"].table and len(space["held"]["parts"]) == 1

    for arguments in [
        {"variable": "big.amount"},
        {"variable": "big", "column": "amount", "by": "region"},
        {"variable": "column"},
        {"variable": "held['parts'][0].amount"},
        {"operation": "t_test", "data": [1, 2], "other": "big['amount']"},
    ]:
        result = session.call_tool("statistics", {"operation": "mean"} | arguments)
        assert result.is_error and "cannot run on" in result.text, result.text

    # Both halves of verify, with this process as the fresh kernel too.
    live = {name: space[name] for name in names}
    variables.ask(live, (), folder)
    probe.answer(SimpleNamespace(user_ns=live, user_ns_hidden={}), str(folder))
    assert list(json.loads((folder / "reply.json").read_text())["variables"]) == names
    assert list(variables.judge(live, (), folder, EVERYTHING).not_compared) == names
