"""Joins in which rows find no match."""

import pytest

NONE = "No row matched in the join of a and b"
FORM = f"{NONE}, and the keys differ in form: {{}}.".format
ZEROS = FORM("leading zeros")


def tables(left=("00001", "00002"), right=("1", "2"), make="pd.DataFrame"):
    a, b = {"k": list(left), "v": [5, 6]}, {"k": list(right), "w": [7, 8]}
    return f"a = {make}({a}); b = {make}({b})"


@pytest.mark.parametrize(
    ("setup", "code", "warning"),
    [
        (tables(), "a = a.merge(b, on='k', how='left')", ZEROS),
        (tables(), "j = a.merge(b[['k', 'w']])", ZEROS),
        (tables(), "j = pd.merge(a, b, 'left', 'k').fillna(0)", ZEROS),
        (tables(), "j = a.merge(b, on='k', how='outer')", ZEROS),
        (tables() + "; b = b.set_index('k')", "j = a.join(b, on='k')", ZEROS),
        (tables() + "; f = lambda x, y: x.merge(y, how='left')", "a = f(a, b)", ZEROS),
        (tables(make="pl.DataFrame"), "j = a.join(b, on='k', how='left')", ZEROS),
        (tables(make="pa.table"), "j = a.join(b, 'k')", ZEROS),
        (tables("AB", "ab"), "j = a.merge(b)", FORM("upper and lower case")),
        (tables("ab", ["a ", "b "]), "j = a.merge(b)", FORM("spaces around them")),
        (tables(["1.0", "2.0"]), "j = a.merge(b)", FORM("how numbers or dates are written")),
        (
            tables([1, 2]) + "; a = a.astype(object); b = b.astype(object)",
            "j = a.merge(b)",
            FORM("their types"),
        ),
        (tables("12"), "a['k'] = a.k.str.zfill(3); a = a.merge(b, how='left')", ZEROS),
        (tables("xy"), "j = a.merge(b, how='left')", f"{NONE}."),
        (
            tables(["01", "2"]),
            "j = a.merge(b, how='left')",
            "In the join of a and b, 1 of 2 rows found no match only because the keys differ in "
            "form: leading zeros.",
        ),
        (
            tables("12"),
            "j = a.merge(b.assign(k=b.k + 'x'), on='k')",
            "After the join of a and b, j has no rows. Check that the keys match.",
        ),
    ],
)
def test_warns(diff, setup, code, warning):
    assert diff(code, setup).warnings == (warning,)


@pytest.mark.parametrize(
    ("setup", "code"),
    [
        (tables("13"), "j = a.merge(b, how='left')"),
        (tables(), "b['k'] = b.k.str.zfill(5); j = a.merge(b, how='left')"),
        (tables(), "a['k'] = a.k.str.lstrip('0'); a = a.merge(b)"),
        (tables(), "j = a.assign(k=a.k.str.lstrip('0')).merge(b)"),
        (tables(), "c = b.copy(); c['k'] = c.k.str.zfill(5); j = a.merge(c)"),
        (tables(make="pl.DataFrame"), "j = a.join(b, on='k', how='anti')"),
        (tables(make="pl.DataFrame"), "j = a.join(b, on=pl.col('k').cast(int))"),
        (tables(), "j = pd.concat([a, b])"),
    ],
)
def test_quiet(diff, setup, code):
    assert diff(code, setup).warnings == ()
