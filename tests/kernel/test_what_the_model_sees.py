from pathlib import Path

import nbformat
import pytest
from support.notebooks import Editor
from support.outside import outside_agent
from support.requests import everything_sent, results

from seshat_jupyter.testing import call, reply

WIDE = """\
import pandas as pd
from IPython.display import HTML, JSON, Latex
wide = pd.DataFrame({f"c{n}": [7000 + n, 8000 + n] for n in range(30)})
wide["note"] = "word " * 30 + "THE END"
"""


@pytest.fixture(autouse=True)
def notebook(model, monkeypatch):
    monkeypatch.setenv("SESHAT_PERMISSION_MODE", "bypass")
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("work.ipynb").resolve()))


def ask(editor, model, *calls):
    calls = [call("run_python", code=each) if isinstance(each, str) else each for each in calls]
    model.add(reply(*calls), "Done.")
    cell = editor.add("%%agent\nGo.")
    assert cell.ok, cell.text
    return cell, results(model)[-len(calls) :]


def test_rich_output_and_wide_tables_reach_the_model_whole(kernel, model):
    editor = Editor(kernel)
    editor.add(WIDE)
    tables = ("wide", "print(wide)", "print(f'It is {wide.head()}')", "wide.shape, wide")
    cell, told = ask(editor, model, *tables)
    assert all("7015|" in text and "THE END" in text for text in told), told
    assert "THE END" not in cell.text  # The person's output follows their own options.
    _, told = ask(
        editor,
        model,
        "HTML('<b>Mean</b> 4.5')",
        "JSON({'a': 1})",
        "Latex('$x^2$')",
        "wide[['c0']].style.format('{:,}')",
        "wide[['c0']]",
        "display(HTML('0%'), display_id=True).update(HTML('done'))",
        "print(wide); wide['c15'] = 1; print(wide)",
        "wide.note",
    )
    assert told[:4] == ["Mean 4.5", '{"a": 1}', "$x^2$", "|c0\n0|7,000\n1|8,000"]
    assert told[4] == "     c0\n0  7000\n1  8000" and told[5].endswith("done")
    assert told[6].index("7014|7015|") < told[6].index("7014|1|") and "THE END" in told[7]


def test_a_polars_frame_and_rich_values_without_a_kernel(open_session):
    session = open_session()

    def run(code):
        return session.call_tool("run_python", {"code": code}).text

    text = run("import polars as pl\nprint(pl.DataFrame({f'c{n}': [7000 + n] for n in range(30)}))")
    assert "|7015|" in text and "[1 row × 30 columns]" in text
    assert run(WIDE + "HTML('<p>4.5')").startswith("4.5\n") and "THE END" in run("wide")


def test_a_saved_notebook_reads_the_same(open_session):
    data = {"text/html": "<table><tr><th>a<th>b<tr><td>1<td>2", "text/plain": "<Styler at 0x1>"}
    output = nbformat.v4.new_output("display_data", data)
    cell = nbformat.v4.new_code_cell("x", outputs=[output])
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), "old.ipynb")
    text = open_session().call_tool("notebook_read", {"notebook_path": "old.ipynb"}).text
    assert text.endswith("[Output]\na|b\n1|2")


@pytest.mark.parametrize("which", ["newest"])
def test_schema_privacy_withholds_all_of_it(kernel, model):
    pytest.importorskip("statsmodels")
    Path("t.csv").write_text("town,pay\n" + "QVA,7391046\nQVB,7391047\n" * 3)
    editor = Editor(kernel)
    editor.add("%agent_config privacy=schema")
    editor.add(
        "import pandas as pd, plotly.express as px, statsmodels.formula.api as smf\n"
        "t = pd.read_csv('t.csv')\nfit = smf.ols('pay ~ town', t).fit()\nt.to_csv(t.town[0])"
    )
    looks = ("t.style", "px.bar(t, 'town', 'pay')", "pd.concat([t] * 20, axis=1)")
    _, told = ask(editor, model, *looks, call("inspect_variable", name="fit"))
    assert "2 coefficients" in told[-1]
    assert "QV" not in everything_sent(model) and "739104" not in everything_sent(model)


def test_kept_code_runs_an_edited_module_and_doubts_a_changed_display(kernel, model):
    Path("mine.py").write_text("def f():\n    return 1\n")
    editor = Editor(kernel)
    editor.add("from mine import f\nfrom IPython.display import HTML\nn = 1")
    ask(editor, model, "total = f()")
    kept = editor.cells[-1]
    Path("mine.py").write_text("def f():\n    return 2\n")
    assert "Reloaded mine" in kernel.run(kept).text and kernel.value("total") == 2
    ask(editor, model, "HTML(f'<b>{n}</b>')")
    kept = editor.cells[-1]
    assert "Stale" not in kernel.run(kept).text
    kernel.run("n = 2")
    assert "Stale" in kernel.run(kept).text


@pytest.mark.parametrize("which", ["newest"])
def test_outside_agents_and_other_kernels_get_the_same(kernel, open_session):
    code = "from IPython.display import HTML\nHTML('<table><tr><th>a<th>b<tr><td>1<td>2')"
    assert kernel.run("%agent_share").ok
    with outside_agent() as agent:
        assert agent.text("run_python", code=code).startswith("a|b\n1|2")
    assert open_session().call_tool("notebook_run", {"code": code}).text.endswith("a|b\n1|2")
