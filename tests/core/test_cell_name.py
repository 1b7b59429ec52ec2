import pytest

from seshat_jupyter.core.text import cell_name


@pytest.mark.parametrize(
    ("number", "source", "name"),
    [
        (3, "\n  \n  total = df.price.sum()\r\ntotal", "cell 3 (total = df.price.sum())"),
        (None, "x = 1", "the cell (x = 1)"),
        (1, " \n", "cell 1"),
        (2, "%%agent\n\nDouble it.\nmore", "cell 2 (%%agent Double it.)"),
        (2, "What's " + "long " * 30, "cell 2 (What's" + " long" * 8 + "…)"),
        # A secret that is cut in half would get past redaction.
        (1, f"client = connect(key='sk-{'a1' * 30}')", "cell 1 (client = connect(…)"),
        (1, f'password = "{"horse " * 9}"', "cell 1 (password =…)"),
        (1, f"%env TOKEN={'a1' * 30}", "cell 1 (%env…)"),
    ],
)
def test_a_cell_is_named_by_its_first_line(number, source, name):
    assert cell_name(number, source) == name
