"""Run All gives what the person saw, or says that it does not."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from kernel.run_all.scripts import LOAD, RESTART, run, turn
from support.kernels import Kernel
from support.notebooks import Editor
from support.requests import results

from seshat_jupyter.testing import call


def code_of(source):
    return re.search(r"\) ---\n(.*?)\n?#>", source, re.DOTALL)[1]


def afresh(editor, expression="0"):
    """Run all in a new kernel. Return the cells' outputs, and a value."""
    with Kernel() as kernel:
        fresh = Editor(kernel)
        fresh.cells = list(editor.cells)
        ran = fresh.run_all()
        assert all(cell.ok for cell in ran), [cell.text for cell in ran]
        return ran, kernel.value(expression)


@pytest.mark.parametrize("run_all", [True, False])
def test_an_edited_prompt_replaces_what_later_cells_built_on(editor, model, run_all):
    model.add(*turn("df['price'] *= 1.1"), *turn("df['price'] *= 1.05"))
    editor.add("%%agent\nRaise prices by 10%")
    editor.add("total = df.price[0]")
    editor.add("unrelated = 1")
    editor.cells[1] = editor.cells[1].replace("10%", "5%")
    if run_all:
        asked = editor.run_all()[1]
    else:
        asked = editor.run(1)
        assert "out of date: the cell (total = df.price[0]). Run it" in asked.text
        editor.run(2)
    assert editor.kernel.value("total") == 105 == afresh(editor, "total")[1]
    assert "out of date" not in asked.text


def test_a_setting_does_not_keep_the_old_code_in_place(editor, model):
    editor.add("xs = [1, 2]")
    model.add(*turn("pd.set_option('display.width', 50)\nxs = [2 * x for x in xs]"))
    model.add(*turn("xs = [3 * x for x in xs]"))
    editor.add("%%agent\nDouble it")
    assert editor.run(2, ("Double", "Triple")).ok
    assert editor.kernel.value("xs") == [3, 6] == afresh(editor, "xs")[1]


def test_what_cannot_be_taken_back_is_said_before_the_model_is_asked(editor, model):
    editor.add("numbers = (n for n in range(9))")
    model.add(*turn("first = next(numbers)"), *turn("first = 10 + next(numbers)"))
    editor.add("%%agent\nTake one")
    stopped = editor.run(2, ("one", "one, plus ten"))
    assert not stopped.ok and "numbers" in stopped.text and "Run the cells above" in stopped.text
    assert len(model.requests) == 2 and editor.kernel.value("first") == 0
    assert editor.run_all()[2].ok and editor.kernel.value("first") == 10


def test_steps_that_seem_to_do_nothing_are_kept(editor, model):
    editor.add("import pricing")
    model.add(
        *turn("pricing.set_vat(.5)", "pricing.drop_and_fail(df)", "total = pricing.gross(100)")
    )
    editor.add("%%agent\ngo")
    ran, values = afresh(editor, "[total, int(df.price.sum())]")
    assert values == [150, 5] and "tale" not in ran[2].text


def test_a_step_that_failed_for_a_missing_name_is_not_applied_on_a_second_run(editor, model):
    model.add(*turn("n = 1\ndf['price'] = df.price.mul(rate)", "rate = 2\ndf['price'] *= rate"))
    editor.add("%%agent\ngo")
    editor.run_all()
    assert editor.kernel.value("df.price.tolist()") == [200, 10]


def test_an_assertion_is_kept(editor, model):
    model.add(*turn("assert len(df) == 2", "print(df.price.sum())", "print(df.isna().sum())"))
    editor.add("%%agent\ngo")
    Path("p.csv").write_text("price\n100\n5\n7\n")
    assert editor.run_all()[1].reply["ename"] == "AssertionError"


@pytest.mark.parametrize(
    "calls",
    [
        [call("statistics", variable="df.price", operation="mean")],
        [call("inspect_variable", name="df")],
        [call("read_file", path="p.csv")],
        [run("print(df.price.max())", scratch=True)],
        [run("print(pd.read_csv('p.csv').price.max())", scratch=True)],
        ["print(df.price.max())", run("x = 1", replace=True)],
        ["df = df[df.price < 50]"],
        ["top = df.price.max()"],
        ["df.price.plot();"],
        [],
    ],
)
def test_an_answer_is_stale_once_what_it_rested_on_has_changed(editor, model, calls):
    model.add(*(turn(*calls, answer="It is 100.") if calls else ["It is 100."]))
    editor.add("%%agent\nWhat is the top price?")
    assert "tale" not in editor.run(1).text + afresh(editor)[0][1].text
    Path("p.csv").write_text("price\n300\n5\n")
    assert "Stale" in editor.run_all()[1].text


@pytest.mark.parametrize(
    ("prompt", "calls", "said"),
    [
        ('@"my prices.csv"', [], "Stale"),
        ("@~/mine.csv", [], "rests on mine.csv"),
        ("it", [call("read_file", path="~/mine.csv")], "rests on mine.csv"),
        ("it", [run("import glob\nprint(glob.glob('my*.csv'))", scratch=True)], "rests on my*.csv"),
    ],
)
def test_a_file_counts_however_it_was_named(editor, model, prompt, calls, said):
    files = [Path("my prices.csv"), Path.home() / "mine.csv"]
    for file in files:
        file.write_text("price\n100\n")
    model.add(*(turn(*calls, answer="Cheap.") if calls else ["Cheap."]))
    editor.add(f"%%agent\nJudge {prompt}")
    for file in files:
        file.write_text("price\n900\n")
    assert said in editor.run(1).text


def test_an_answer_from_what_cannot_be_compared_says_so(editor, model):
    model.add(*turn(call("bash", command="wc -l p.csv"), call("bash", command="true")))
    editor.add("%%agent\nHow long is it?")
    assert code_of(editor.cells[1]) == "# Not replayed: bash (2)"
    assert "may be stale: it rests on bash" in editor.run(1).text


def test_a_timestamp_is_no_change_but_a_date_in_the_data_is(editor, model):
    stamp = "time.strftime('Date: %a, %d %b %Y\\nTime: %H:%M:%S')"
    editor.add("import datetime, time\nlast = '2024-03-01 10:00:00'")
    model.add(*turn(f"now = datetime.datetime.now()\nprint({stamp}, now, last)"))
    editor.add("%%agent\ngo")
    editor.kernel.run("time.sleep(1.1)")
    assert "tale" not in editor.run(2).text
    editor.run(1, ("03-01", "04-01"))
    assert "Stale" in editor.run(2).text


def test_random_numbers_with_no_seed_are_pointed_out(editor, model):
    editor.add("import numpy as np, random")
    for number, (code, unseeded) in enumerate([
        ("df.sample(1)", True),
        ("df.sample(1, random_state=0)", False),
        ("np.random.default_rng().random()", True),
        ("np.random.default_rng(1).random()", False),
        ("random.random()", True),
        ("from random import choice", False),
        ("choice([1, 2])", True),
        ("np.random.seed(0); np.random.rand()", False),
        ("df.sample(1)", False),
    ]):  # fmt: skip
        model.add(*turn(code))
        assert ("no seed" in editor.add(f"%%agent\ngo {number}").text) == unseeded, code


def price():
    with closing(sqlite3.connect("shop.db")) as connection:
        return round(connection.execute("select p from t").fetchone()[0])


def test_a_write_to_a_database_is_repeated_only_once_it_is_uncommented(editor, model):
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript("create table t (p); insert into t values (100)")
    code = """import sqlite3
con = sqlite3.connect('shop.db'); cursor = con.cursor()
done = cursor.execute('UPDATE t SET p = p * 1.1'); con.commit()
print(cursor.rowcount)
rows = done.rowcount"""
    model.add(*turn(code, "print(round(con.execute('select p from t').fetchone()[0]))"))
    said = editor.add("%%agent\nRaise it").text
    assert "does not repeat the code that wrote to shop.db" in said and "done, rows" in said
    assert "\n# done = cursor.execute('UPDATE t" in editor.cells[1]
    replayed = afresh(editor)[0][1]
    assert price() == 110 and "110" in replayed.text and "tale" not in replayed.text
    editor.save("work.ipynb")
    editor.kernel.run("%agent_export --notebook work.ipynb")
    assert editor.kernel.run("%agent_verify work.ipynb").ok
    assert editor.kernel.run("%agent_verify work-plain.ipynb").ok and price() == 110
    editor.run(1, ("# done =", "done ="))
    assert price() == 121


def test_a_scratch_step_is_rolled_back_unless_it_cannot_be(editor, model):
    editor.add("numbers = (n for n in range(9))")
    look = run("df['x'] = 1; extra = 2; df.to_csv('p.csv'); open('new', 'w').close()", scratch=True)
    model.add(*turn("a = 1", look, run("b = next(numbers)", scratch=True), "c = 'x' in df"))
    editor.add("%%agent\ngo")
    assert code_of(editor.cells[2]) == "a = 1\nb = next(numbers)\nc = 'x' in df"
    assert editor.kernel.value("[c, 'extra' in globals(), b]") == [False, False, 0]
    assert Path("p.csv").read_text() == "price\n100\n5\n" and not Path("new").exists()
    assert "Restored a, b, c." in editor.kernel.run("%agent_undo").text


def test_replace_takes_back_the_steps_and_leaves_other_tools_work(editor, model):
    write = call("write_file", path="notes.txt", content="mine")
    wrong = "df['price'] += 1; tmp = 1; df.to_csv('wrong.csv')"
    model.add(*turn(wrong, write, run("df['price'] += 2", replace=True)))
    editor.add("%%agent\ngo")
    assert code_of(editor.cells[1]) == "# Not replayed: write_file\ndf['price'] += 2"
    assert editor.kernel.value("[df.price.tolist(), 'tmp' in globals()]") == [[102, 7], False]
    assert Path("notes.txt").exists() and not Path("wrong.csv").exists()
    assert "Restored df, notes.txt." in editor.kernel.run("%agent_undo").text
    assert editor.kernel.value("df.price.tolist()") == [100, 5]


def test_replace_does_not_run_after_a_write_to_a_database(editor, model):
    write = "import sqlite3; sqlite3.connect('shop.db').execute('create table t (p)')"
    model.add(*turn(write, run("x = 1", replace=True)))
    editor.add("%%agent\ngo")
    assert "replace cannot take back `create table" in results(model)[-1]
    assert not editor.kernel.value("'x' in globals()")


@pytest.mark.parametrize("restart", [True, False])
def test_an_import_that_another_cell_needs_is_not_lost(editor, model, restart):
    model.add(*turn("import math as m\nm.pi"), *turn("root = m.sqrt(4)"), *turn("df.head()"))
    editor.add("%%agent\nA")
    editor.add("%%agent\nB")
    editor.cells[1] = editor.cells[1].replace("\nA\n", "\nA table\n")
    if restart:
        editor.kernel.run(RESTART)
    assert all(cell.ok for cell in editor.run_all()) and afresh(editor, "root")[1] == 2


def test_using_what_a_cell_below_made_is_said_when_it_is_kept(editor, model):
    model.add(*turn("print(df.price.sum())"), *turn("print(df.net.sum())"))
    editor.add("%%agent\nSum it")
    editor.add("df['net'] = df.price - 1")
    said = editor.run(1, ("Sum it", "Sum the net")).text
    assert "uses df, which was made or changed by the cell (df['net'] =" in said
    assert "Cells below this one made or changed df" in str(model.requests[-1].body)


@pytest.mark.parametrize(
    "reads",
    [
        "text = open('net.txt').read()",
        "text = open(path).read()",
        "import glob\ntext = [open(name).read() for name in glob.glob('n*.txt')]",
    ],
)
def test_reading_a_file_that_a_cell_below_wrote_is_said(editor, model, reads):
    model.add(*turn("print(1)"), *turn(reads), *turn("other = pd.read_csv('p.csv')"))
    editor.add("path = 'net.txt'")
    editor.add("%%agent\nOne")
    editor.add("pd.read_csv('p.csv').to_csv(path)")
    said = editor.run(2, ("One", "Two")).text
    assert "uses net.txt, which was made or changed by the cell (pd.read_csv(" in said
    assert "This code uses" not in editor.run(2, ("Two", "Three")).text  # It only read p.csv.


def test_files_of_one_name_are_told_apart_by_their_folders(editor, model):
    model.add(*turn("print(1)"), *turn("both = open('a/n.txt').read() + open('b/n.txt').read()"))
    editor.add("import os; os.mkdir('a'); os.mkdir('b')")
    editor.add("%%agent\nOne")
    editor.add("for folder in 'ab': pd.read_csv('p.csv').to_csv(f'{folder}/n.txt')")
    assert "uses a/n.txt, b/n.txt, which" in editor.run(2, ("One", "Two")).text


def test_a_denied_change_is_asked_for_again(editor, model):
    editor.add("%agent_mode on_request")
    model.add(*turn("df.head()", "df['price'] = 0", answer="You denied the change."))
    cell = editor.kernel.start("%%agent\nZero it", cell_id="c2")
    for label in ("Allow once", "Deny"):
        editor.kernel.show_widget(cell)
        editor.kernel.click(label)
        editor.kernel.until(lambda: "done" in cell.text)
        editor.kernel.until(lambda: cell.reply or (cell.widget and "price'] = 0" in cell.text))
    assert editor.kernel.finish(cell).reply["payload"] == []


def test_asking_again_after_undo_needs_no_cell_ids(editor, model):
    editor = Editor(editor.kernel, cell_ids=False)
    editor.add(LOAD)
    model.add(*turn("df['price'] += 10"), *turn("df['price'] += 5"), *turn("df['price'] += 5"))
    editor.add("%%agent\nAdd 10")
    editor.run(1, ("10", "5"))
    editor.kernel.run("%agent_undo")
    assert editor.run(1).ok and editor.kernel.value("df.price.tolist()") == [105, 10]


@pytest.mark.parametrize("run_all", [True, False])
def test_asking_again_can_be_undone_and_redone(editor, model, run_all):
    model.add(*turn("df['price'] += 10"), *turn("df['price'] += 5"))
    editor.add("%%agent\nAdd 10")
    editor.run(1)
    editor.cells[1] = editor.cells[1].replace("Add 10", "Add 5")
    editor.run_all() if run_all else editor.run(1)
    kernel = editor.kernel
    assert kernel.run("%agent_undo").ok and kernel.run("%agent_redo").ok
    assert kernel.value("df.price.tolist()") == [105, 10]
    kernel.run("%agent_undo")
    kernel.run("df['mine'] = 1")
    for _ in range(2):
        assert "You have changed df" in kernel.run("%agent_redo").text


def test_a_cell_stays_named_as_out_of_date_until_it_has_run(editor, model):
    model.add(*turn("df['a'] = 1"), *turn("df['b'] = 1"), *turn("x = 2"), *turn("x = 3"))
    editor.add("%%agent\none")
    editor.add("%%agent\nbelow")
    editor.run(1, ("one", "two"))
    again = editor.run(1, ("two", "three"))
    assert "out of date: the cell (%%agent below)" in again.text
    editor.run(2)
    assert "out of date" not in again.text


@pytest.mark.parametrize("first", [LOAD, "import pandas as pd\nP = 'p.csv'\ndf = pd.read_csv(P)"])
def test_asking_again_does_not_build_on_a_file_that_the_old_code_overwrote(editor, model, first):
    editor.run(0, (LOAD, first))
    model.add(*(r for n in (10, 5) for r in turn(f"(df + {n}).to_csv('p.csv', index=False)")))
    editor.add("%%agent\nAdd 10")
    editor.cells[1] = editor.cells[1].replace("Add 10", "Add 5")
    assert "a cell above has read that" in editor.run_all()[1].text
    assert editor.kernel.run("%agent_undo").ok and "110" in Path("p.csv").read_text()
    assert editor.kernel.run("%agent_redo").ok
    assert editor.run_all()[1].ok and Path("p.csv").read_text() == "price\n105\n10\n"


def test_a_cell_above_that_only_names_the_output_does_not_stop_run_all(editor, model):
    editor.add("from pathlib import Path\nOUT = Path('out.csv')")
    model.add(*turn("df.to_csv(OUT)"), *turn("df.head(1).to_csv(OUT)"))
    editor.add("%%agent\nSave it")
    editor.cells[2] = editor.cells[2].replace("Save it", "Save one")
    assert editor.run_all()[2].ok


@pytest.mark.parametrize("rebuilds", [False, True])
def test_run_all_takes_back_what_the_cells_above_do_not_rebuild(editor, model, rebuilds):
    editor.add("import pricing" + "\nopen('log', 'w').close()" * rebuilds)
    step = "pricing.set_vat(pricing.VAT + {}); t = 1; print(t, file=open('log', 'a'))".format
    model.add(*turn(step(1)), *turn(step(2)))
    editor.add("%%agent\nRaise it")
    editor.add("t = t + 1")
    editor.cells[2] = editor.cells[2].replace("Raise it", "Raise it more")
    asked = editor.run_all()[2]
    if rebuilds:
        assert "did to pricing.VAT cannot be taken back" in asked.text
    else:
        assert editor.kernel.value("[pricing.VAT, t, open('log').read()]") == [2.1, 2, "1\n"]


def test_a_change_below_counts_under_any_name_but_an_import_does_not(editor, model):
    editor.add("alias = df")
    model.add(*turn("1"), *turn("print(pd.Series(df.net).sum())"))
    editor.add("%%agent\nSum it")
    editor.add("import pandas as pd\npd.set_option('display.width', 50)\nalias['net'] = 1")
    said = editor.run(2, ("Sum it", "Sum the net")).text
    assert "This code uses df, which" in said and "uses pd" not in said


def test_what_a_held_statement_filled_is_not_used_half_empty(editor, model):
    editor.add("import sqlite3\ncon, ids = sqlite3.connect('shop.db'), []")
    editor.kernel.run("con.execute('create table t (p)')")
    insert = "ids.append(con.execute('insert into t values (1)').lastrowid)\ncon.commit()"
    model.add(*turn(f"{insert}\ndf['n'] = len(ids)"))
    assert "does not rebuild df, ids" in editor.add("%%agent\ngo").text
    assert afresh(editor, "list(df)")[1] == ["price"]


def test_a_usual_turn_raises_no_alarm(editor, model):
    plot = "df.plot().figure.savefig('plot.pdf')\ndf.to_excel('out.xlsx')"
    split = "from sklearn.model_selection import train_test_split as s\nx = s(df, random_state=0)"
    model.add(*turn(plot, "%time top = df.price.max()", split))
    assert "no seed" not in editor.add("%%agent\ngo").text
    assert "tale" not in afresh(editor)[0][1].text


def test_a_saved_figure_puts_only_the_cells_that_name_it_out_of_date(editor, model):
    model.add(
        *turn("df.plot().figure.savefig('a.png')"), *turn("df.plot.bar().figure.savefig('a.png')")
    )
    editor.add("%%agent\nPlot it")
    editor.add("unrelated = 1")
    editor.add("open('a.png').close()")
    assert (
        "out of date: the cell (open('a.png').close()). Run it"
        in editor.run(1, ("it", "bars")).text
    )
