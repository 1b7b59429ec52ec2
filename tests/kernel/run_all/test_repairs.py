"""A repair by `%agent_fix` leaves the state that the mended cell gives, applied once."""

import pytest
from kernel.run_all.scripts import run, turn

FAILING = "df['price'] = df.price * 100\ntotal = df.prize.sum()"


@pytest.mark.parametrize(
    "repair",
    [
        ["df['price'] = df.price*100\ntotal = df.price.sum()"],
        ["total = df.price.sum()"],
        [
            run("df.columns", scratch=True),
            FAILING.replace("prize", "prise"),
            "total = df.price.sum()",
        ],
    ],
)
def test_a_repair_is_the_whole_cell_applied_once(editor, model, repair):
    assert not editor.add(FAILING).ok
    model.add(*turn(*repair))
    assert editor.add("%agent_fix").ok
    assert editor.cells[-1] == FAILING.replace("prize", "price")
    assert editor.kernel.value("int(total)") == 10_500


def test_a_repair_that_would_scale_the_scaled_column_is_refused(editor, model):
    editor.add("k = 10\ndf['price'] = df.price * k\ndf.prize")
    model.add(*turn("k = 100\ndf['price'] = df.price * k\ndf.price"), "I cannot.")
    editor.add("%agent_fix")
    assert "already been applied to df" in str(model.requests[-1].body)
    assert editor.kernel.value("df.price.tolist()") == [1000, 50]


@pytest.mark.parametrize(
    "cell",
    ["for c in ['price', 'prize']:\n    df[c] = df[c] * 100", f"%%time\n{FAILING}"],
)
def test_a_statement_that_stopped_halfway_is_not_applied_twice_by_a_repair(editor, model, cell):
    editor.add(cell)
    assert "may have changed df" in editor.add("%agent_fix").text and not model.requests
    editor.run(0)
    model.add(*turn("df['price'] = df.price * 100"))
    assert editor.run(2).ok and editor.kernel.value("df.price.tolist()") == [10_000, 500]


def test_a_repair_goes_back_to_where_the_cell_can_run_again(editor, model):
    loop = "xs = []\nfor k in [1, 0]:\n    xs.append(10 // k)"
    editor.add(f"%precision 2\ndf['price'] *= 2\n{loop}")
    model.add(*turn(repair := loop.replace("0]", "2]")))
    assert editor.add("%agent_fix").ok
    assert editor.cells[-1] == f"%precision 2\ndf['price'] *= 2\n{repair}"
    assert editor.kernel.value("[xs, df.price.tolist()]") == [[10, 5], [200, 10]]


def test_a_repair_runs_again_what_a_cell_above_has_reset(editor, model):
    editor.add(FAILING)
    editor.run(0)
    model.add(*turn(FAILING.replace("prize", "price")))
    assert editor.add("%agent_fix").ok and editor.kernel.value("int(total)") == 10_500
