import pytest

from seshat_jupyter.tools.notebook.verification.plan import make_plan


def plan_of(*sources):
    """A source that starts with #x is tagged expensive."""
    return make_plan(
        [
            {
                "cell_type": "code",
                "id": f"c{n}",
                "source": source,
                "metadata": {"tags": ["expensive"] * source.startswith("#x")},
            }
            for n, source in enumerate(sources)
        ]
    )


@pytest.mark.parametrize(
    ("source", "missing"),
    [
        ("print(a)\na = 1", "a"),
        ("a = a + 1", "a"),
        ("a += 1", "a"),
        ("a: int\na", "a"),
        ("a = 1\ndel a\na", "a"),
        ("def f(p, q=b):\n    return p + q + c", "b"),
        ("def f():\n    return g()\ndef g():\n    return c\nf()", "c"),
        ("def f():\n    return c\nc = 1\nf()", ""),
        ("def f():\n    v = 1\n    return lambda: v\nf()", ""),
        ("def top(n):\n    return n\ntop(1)", ""),
        ("def f():\n    global g\n    g = 1\nf()\ng", ""),
        ("f = lambda v: v * k\nf(1)", "k"),
        ("[i * j for i in range(3) for j in range(i)]\ni", "i"),
        ("[y for i in range(3) if (y := i)]\ny", ""),
        ("{k: v for k, v in d}", "d"),
        ("class A(B):\n    x = 1\n    y = x\nx", "B x"),
        ("for i in range(3):\n    if i:\n        print(last)\n    last = i", ""),
        ("with open('f') as f, f as (g, h):\n    g, h", ""),
        ("try:\n    unicode\nexcept NameError as e:\n    print(e)", ""),
        ("try:\n    unicode\nexcept KeyError:\n    pass", "unicode"),
        ("if 'm' in globals():\n    m", ""),
        ("match 1:\n    case [p, *q] | {'k': p, **q}:\n        p, q", ""),
        ("import os.path, numpy as np\nfrom a import b as c\nos, np, c, b", "b"),
        ("from pylab import *\nplot(x)", ""),
        ("display(In, Out, _, _3, _i2, get_ipython(), __name__, len)", ""),
        ("await g()", "g"),
        ("x = !ls\nx, y", "y"),
        ("a, b = %time divmod(n, 2)\na, b", "n"),
        ("%%time\nx = y\nx", "y"),
        ("%time x = 1\nx", ""),
        ("%timeit -n 10 -r2 x = f(1)\nx", "f x"),
        ("%%timeit s = 1\ns + t", "t"),
        ("%%capture --no-stderr out\n!ls\nz = w", "w"),
        ("%%bash\necho $nothing", ""),
        ("!echo it's (odd \\\n  and long\nif True:\n    %pwd\nq", "q"),
        ("n = (7\n% d)", "d"),
        ("s = '''\n%time a\n'''\nlen?\nt", "t"),
        ("%run other.py\nanything", ""),
        ("pip install x", ""),
        ("run = 1\nrun, u", "u"),
        ("%agent what is foo?\nbar", "bar"),
        ("def broken(:", ""),
    ],
)
def test_names_used_before_they_are_defined(source, missing):
    assert [found.name for found in plan_of(source).missing] == missing.split()


def test_cell_magics_bind_for_later_cells():
    plan = plan_of("%%capture out\nz = 1", "%%bash --out text\nls", "out, z, text, other")
    assert [(found.name, found.cell.index) for found in plan.missing] == [("other", 2)]


@pytest.mark.parametrize(
    ("sources", "run", "unchecked"),
    [
        (["#x\nm = 1", "s = m", "t = s", "u = 2"], [3], "m s t"),
        (["#x\nm = 1", "m = 2", "s = m"], [1, 2], ""),
        (["#x\nm = 1", "m = m + 1"], [], "m"),
        (["m = M(); X = 1", "#x\nm.fit(X)", "p = m.predict(X)", "X"], [0, 3], "m p"),
        (["d = D()", "#x\nd['a'] = 1", "d"], [0], "d"),
        (["d = D()", "#x\nd.head()", "d"], [0, 2], ""),
        (["import os", "#x\nimport os\nos.remove('f')", "os.sep"], [0, 2], ""),
        (["#x\nm = 1", "def f():\n    return m", "s = f()"], [1], "m s"),
        (["#x\nm = 1", "s = map(lambda v: v * m, [])", "!echo {m}"], [], "m s"),
        (["def f():\n    global g\n    g = 1", "#x\nf()", "h = g"], [0], "g h"),
        (["#x\nfrom big import *", "a = thing", "b = len([])"], [2], "a"),
        (["#x\ni = 1", "for i in range(2):\n    print(i)"], [1], ""),
    ],
)
def test_what_depends_on_a_skipped_cell(sources, run, unchecked):
    plan = plan_of(*sources)
    assert [cell.index for cell in plan.cells if cell.runs] == run
    assert sorted(plan.unchecked) == unchecked.split()
