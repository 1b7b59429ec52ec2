import re
from pathlib import Path

import pandas as pd
import pytest
from support.kernels import Kernel
from support.requests import results

from seshat_jupyter import tool
from seshat_jupyter.testing import call, reply

MARKERS = (b"ZQXCITY", b"ZQXNAME", b"7391046", b"base64")


def python(code):
    return call("run_python", code=code)


def test_schema_mode_sends_no_cell_value_by_any_route(model, monkeypatch, which):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    with Kernel(which) as kernel:
        kernel.run(
            "import pandas as pd\n"
            "df = pd.DataFrame({'city': ['ZQXCITY1', 'ZQXCITY2'], 'who': ['ZQXNAME1', 'ZQXNAME2'],"
            " 'pay': [7391046, 73910461]})\n"
            "df.to_csv('people.csv', index=False)\n"
            "top = df.who[0]; by_city = dict(zip(df.city, df.pay))\n"
            "open('dates.csv', 'w').write('day\\n03/04/2025\\nZQXNAME1,ZQXCITY1,7391046\\n')"
        )
        model.add(python("df"), "ZQXNAME1 earns least.")
        kernel.run("%agent look")
        assert all(marker in model.requests[-1].raw for marker in MARKERS[:3])
        before = len(model.requests)

        kernel.run("%env SESHAT_PRIVACY=schema")
        kernel.run("def parse(text):\n    return int(text + 'ZQXCITY1')\nparse(df.who[0])")
        steps = [
            "df",
            "print(df.to_csv())",
            "df.set_index('who').pay.plot.bar();",
            "int(df.city[0])",
            "wide = df.pivot(index='who', columns='city', values='pay')",
            "dummies = pd.get_dummies(df.city)",
            "globals().update({f'df_{n}': rows for n, rows in df.groupby('who')})",
            "eval(df.city[0])",
            "flipped = df.set_index('who').T",
            "most = df.pay.max(); df['city'] = pd.to_numeric(df.city, errors='coerce')",
        ]
        names = ["df", "df.who", "wide", "dummies", "flipped", "by_city", "by_city['x']", "top"]
        looks = [call("inspect_variable", name=name) for name in names]
        loads = [call("load_table", path=path, name="t") for path in ("people.csv", "dates.csv")]
        model.add(
            reply(*map(python, steps), *looks, call("list_variables"), *loads), "Shown above."
        )
        cell = kernel.run("%agent about @df @wide @top @people.csv")
        assert cell.ok, cell.text
        assert "new conversation" in cell.text and "ZQXNAME1" in cell.text

        model.add(python("1"), "Fixed.", "Fine.")
        assert kernel.run("%agent_fix").ok
        kernel.run("%agent and now?")
        assert "pay" in kernel.run("%agent_context").text
    sent = b"".join(request.raw for request in model.requests[before:])
    assert set(re.findall(b".{0,80}(?:%b).{0,20}" % b"|".join(MARKERS), sent)) == set()
    assert b"pay (int)" in sent and b"ValueError" in sent


def test_schema_mode_reads_the_cell_that_asks_and_shows_loaded_headers(model, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.setenv("SESHAT_PRIVACY", "schema")
    Path("people.csv").write_text("town,salary\nZQXCITY1,5\nZQXCITY2,7\n")
    Path("messy.csv").write_text("Report\n\n Item ;Unit cost\nZQXNAME1;1,5\nZQXNAME2;2,5\n")
    Path("messy.json").write_text('{"rows": [{"buyer": "ZQXNAME1"}, {"buyer": "ZQXNAME2"}]}')
    with Kernel() as kernel:
        kernel.run("import pandas as pd\ndf = pd.read_csv('people.csv')")
        kernel.run("%%time\nkept = pd.read_csv('people.csv').dropna()")
        loads = [call("load_table", path=f"messy.{kind}", name=kind) for kind in ("csv", "json")]
        model.add(reply(*loads, call("list_variables")), "Loaded.")
        assert kernel.run("df = pd.get_dummies(df)\n%agent look at @df").ok
    assert b"salary" in model.requests[0].raw and b"town" in model.requests[0].raw
    assert b"Unit cost" in model.requests[1].raw and b"buyer" in model.requests[1].raw
    assert not any(b"ZQX" in request.raw for request in model.requests)


def test_schema_mode_withholds_a_tools_result_unless_the_tool_vouches_for_it(open_session, model):
    session = open_session(privacy="schema", namespace={"df": pd.DataFrame({"a": ["ZQXNAME"]})})
    session.register_tool(tool(name="peek", read_only=True)(lambda: "ZQXNAME"))
    model.add(call("peek"), "Shown.")
    assert session.submit_message("go").calls[0].result.text == "ZQXNAME"
    assert b"ZQXNAME" not in model.requests[-1].raw


def test_secrets_reach_no_request_output_or_log(model, monkeypatch, home):
    secrets = [
        "from-environment-91x7",
        "in-a-variable-55q2",
        "sk-ant-" + "api03-" + "a1B2" * 12,
        "url-pass-83k1",
    ]
    secrets.append("loaded-in-the-step-7w3")
    Path("secret.txt").write_text(secrets[-1])
    monkeypatch.setenv("WAREHOUSE_TOKEN", secrets[0])
    with Kernel() as kernel:
        kernel.run(
            f"db_password = {secrets[1]!r}\nnote = {secrets[2]!r}\nurl = 'postgres://me:{secrets[3]}@db/x'"
        )
        steps = [
            "import os; print(os.environ['WAREHOUSE_TOKEN'])",
            "[db_password, note, url]",
            "raise ValueError(db_password)",
            "api_secret = open('secret.txt').read()\nprint(api_secret)",
        ]
        model.add(
            reply(*map(python, steps), python("db_password = '[REDACTED:db_password]'")), "Done."
        )
        cell = kernel.run(f"%agent --mode bypass is {secrets[2]} in @url?")
        assert cell.ok and kernel.value("db_password") == secrets[1]
    assert "placeholder" in results(model)[4]
    [log] = home.rglob("log.jsonl")
    everything = str(cell.outputs) + log.read_text() + str([r.raw for r in model.requests])
    assert [secret for secret in secrets if secret in everything] == []


@pytest.mark.parametrize(("privacy", "sent"), [("secrets", False), ("off", True)])
def test_redaction_never_alters_the_card_or_what_runs(open_session, model, privacy, sent):
    key = "ghp_" + "a1B2" * 9
    asked, space = [], {}
    session = open_session(
        privacy=privacy, namespace=space, on_approval=lambda r: asked.append(r) or True
    )
    model.add(python(f"k = '{key}'\nk"), "Done.")
    session.submit_message("go")
    assert key in asked[0].preview.text and space["k"] == key
    assert (key in results(model)[0]) == sent
