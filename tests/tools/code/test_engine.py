"""The engine, called in this process. test_tools.py goes through its own process."""

import contextlib
import io
import random
from pathlib import Path
from textwrap import dedent

import jedi
import pytest

from seshat_jupyter.tools.code.engine import queries
from seshat_jupyter.tools.code.engine.worker import answer


@pytest.fixture(autouse=True)
def _cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(jedi.settings, "cache_directory", tmp_path_factory.getbasetemp() / "jedi")


def ask(files, operation, path=".", **given):
    """A text is a module, and a list is a notebook's cells."""
    root, sources = Path.cwd(), []
    files = {"m.py": files} if isinstance(files, str) else files
    for name, content in files.items():
        if isinstance(content, str):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content.encode())
        texts = [(None, content)] if isinstance(content, str) else list(enumerate(content))
        sources.append((str(root / name), name, texts))
    question = {"operation": operation, "path": str(root / path), "limit": 50, **given}
    found = answer({"root": str(root), "paths": [], "sources": sources, "question": question})
    if "refusal" in found:
        return None, found["refusal"]
    changed = {
        Path(path).relative_to(root).as_posix(): (
            texts[0][1] if texts[0][0] is None else [text for _, text in texts]
        )
        for path, texts in found["changed"].items()
    }
    return changed, "\n".join(found["full"])


def rename(files, name, new_name, **given):
    return ask(files, "rename", name=name, new_name=new_name, **given)


def printed(code):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        exec(code, {})
    return out.getvalue()


# In each, OLD marks what a rename of x changes.
@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("x", "OLD = 1\ndef f(x=OLD):\n    return x\nprint('x', OLD)  # x\n"),
        ("x", "OLD = [1]\ny = [x for x in OLD]\nz = lambda x: x\nw = [OLD for _ in y]\n"),
        ("x", "OLD = 1\ndef f():\n    global OLD\n    OLD += 1\ndef g():\n    x = 2\n"),
        ("x", "OLD = 1\nclass A:\n    x = OLD\n    y = x\n    def f(self):\n        return OLD\n"),
        ("x", "é = 'é'; OLD = 1; print(f'é{OLD:>{OLD}} {OLD}')\r\ndel OLD\r\n"),
        ("x", "match [1]:\n    case [OLD, *_] if OLD:\n        print(OLD)\n"),
        ("x", "try: pass\nexcept OSError as OLD: print(OLD)\n"),
        ("x", "y = [(OLD := n) for n in [1]]\nprint(OLD)"),
        ("x", "OLD = 1\nt.query('x > @OLD and m == \"a@x\"')\n"),
        ("x", "import json as OLD\nOLD.dumps(1)\n"),
        ("x", "__all__ = ['OLD']\nclass OLD: pass\ndef f(a: 'OLD'): return 'x'\n"),
        ("f.x", "def f(OLD):\n    OLD = OLD or 1\n    return dict(x=OLD)\nf(OLD=2)\nx = 1\n"),
        ("f.x", "def f():\n    OLD = 1\n    def g():\n        nonlocal OLD\n        OLD = 2\n"),
        (
            "A.x",
            "class A:\n    def OLD(self): self.OLD()\nclass B(A):\n    def OLD(self): super().OLD()"
            "\nclass C:\n    def x(self): pass\nB().OLD(); C().x()\n",
        ),
        ("A.x", "class A:\n    def __init__(self, x):\n        self.OLD = x\nA(x=1).OLD\n"),
        (
            "A.x",
            "from dataclasses import dataclass\n@dataclass\nclass A:\n    OLD: int\nA(OLD=1).OLD\n",
        ),
    ],
)
def test_rename_follows_scopes(name, code):
    changed, said = rename(code.replace("OLD", "x"), name, "longer")
    assert changed == {"m.py": code.replace("OLD", "longer")}, said


def test_rename_reaches_every_file_even_for_a_short_name():
    users = {f"u{n}.py": "from pkg import OLD\nOLD()\n" for n in range(35)}
    files = users | {
        "pkg/__init__.py": "from .a import OLD\n",
        "pkg/a.py": "def OLD(): pass\n",
        "alias.py": "import pkg.a\nfrom pkg.a import OLD as g\ng(); pkg.a.OLD()\n",
        "star.py": "from pkg.a import *\nOLD()\n",
    }
    before = {name: text.replace("OLD", "df") for name, text in files.items()}
    changed, _ = rename(before | {"other.py": "def df(): pass\n"}, "pkg.a.df", "load")
    assert changed == {name: text.replace("OLD", "load") for name, text in files.items()}


def test_rename_in_a_notebook_goes_through_magics():
    cells = [
        "%matplotlib inline\nOLD = 'df'\nOLD?",
        "%%time\nprint(OLD)",
        "%time y = len(OLD)\nif y:\n    !echo {OLD} $OLD df\nz = %timeit -o -n 1 len(OLD)",
        "%%bash\necho df",
        "%%agent\nIsn't df long?\n\n# --- seshat: kept code v1 (3f9a1c 77be02) ---\nOLD\n#> df",
        "  if OLD:\n      OLD",
        "",
        "df(",
    ]
    changed, said = rename({"n.ipynb": [c.replace("OLD", "df") for c in cells]}, "df", "sales")
    assert changed == {"n.ipynb": [cell.replace("OLD", "sales") for cell in cells]}
    assert "syntax errors: n.ipynb cell 8 [index 7]" in said
    assert "strings that hold the name (1):\n  n.ipynb cell 1 [index 0]:2:7" in said


@pytest.mark.parametrize(
    ("code", "name", "new_name", "reason"),
    [
        ("x = 1\ny = 2\n", "x", "y", "already means"),
        ("x = 1\ndef f(y):\n    return x + y\n", "x", "y", "already means"),
        ("x = [1]\nlen(x)\n", "x", "len", "already means"),
        ("class A:\n    def y(s): ...\nclass B(A):\n    def x(s): ...\n", "x", "y", "inherits"),
        ("class A(dict):\n    def get(self): ...\n", "get", "y", "overrides"),
        ("from json import dumps\n", "dumps", "y", "json.dumps"),
        ("import json\n", "json", "y", "is a module"),
        ("x = 1\n", "x", "class", "cannot be a name"),
        ("x = 1\n", "z", "y", "Nothing named z"),
        ("x = (\n", "x", "y", "syntax errors: m.py"),
        ("def f(x): ...\ndef g(x): ...\n", "x", "y", "f.x at m.py:1:7, g.x at m.py:2:7"),
    ],
)
def test_rename_refuses(code, name, new_name, reason):
    changed, said = rename(code, name, new_name)
    assert changed is None
    assert reason in said


def test_rename_lists_what_it_cannot_resolve():
    changed, said = rename("class A:\n    def go(self): ...\ndef f(a):\n    a.go()\n", "go", "run")
    assert "a.go()" in changed["m.py"]
    assert "check them (1):\n  m.py:4:7 in f" in said


def test_extract_passes_and_returns_variables():
    code = dedent("""\
        import math

        # About A.
        class A:
            k = 2
            def f(self, xs):
                total = 0
                for x in xs:
                    total += math.floor(x) * self.k
                note = '''a
          b'''
                return total, note
        print(A().f([1.5, 2]))
    """)
    new = ask(code, "extract", "m.py", name="add", line=8, end_line=11)[0]["m.py"]
    assert new.startswith("import math\n\ndef add(xs, total, self):\n    for x in xs:\n")
    assert "\n\n\n# About A.\nclass A:" in new
    assert "        total, note = add(xs, total, self)\n        return total, note" in new
    assert printed(new) == printed(code)


def test_extract_in_a_notebook_keeps_what_the_cell_shows():
    cells = ["%pwd\nxs = [1]", "n = len(xs)\nm = n + 1\nm", "print(m)"]
    changed, _ = ask({"n.ipynb": cells}, "extract", "n.ipynb", name="f", cell=1, line=1, end_line=3)
    new = "def f(xs):\n    n = len(xs)\n    m = n + 1\n    return m\n\n\nm = f(xs)\nm"
    assert changed == {"n.ipynb": [cells[0], new, cells[2]]}


@pytest.mark.parametrize(
    ("body", "lines", "reason"),
    [
        ("for x in a:\n  break", (3, 3), "The break"),
        ("if a:\n  return 1\nprint(a)", (2, 3), "The return"),
        ("yield a", (2, 2), "The yield"),
        ("if a:\n  b = 1\nprint(b)", (2, 3), "b may have no value"),
        ("if a:\n  b = 1\nprint(b)", (3, 4), "whole statements"),
        ("b = (1,\n  2)", (2, 2), "whole statements"),
        ("g = lambda: b\nb = 1\ng()", (3, 4), "inner function shares b"),
        ("pass", (2, 9), "no line 9"),
    ],
)
def test_extract_refuses(body, lines, reason):
    code = "def f(a):\n" + "".join(f"  {line}\n" for line in body.split("\n"))
    changed, said = ask(code, "extract", "m.py", name="new", line=lines[0], end_line=lines[1])
    assert changed is None
    assert reason in said


def _program(draw, depth=0):
    def value():
        return f"{draw.choice('abcd')} {draw.choice('+-*')} {draw.choice('abcd123')} % 7"

    for _ in range(draw.randint(1, 3) if depth else 5):
        name = draw.choice("abcd")
        heads = [f"if {value()} > 3:", f"for {name} in range({draw.choice('abcd')} % 3):"]
        if depth < 2 and draw.random() < 0.35:
            yield draw.choice(heads)
            yield from (f"    {line}" for line in _program(draw, depth + 1))
        else:
            yield draw.choice([f"{name} = {value()}", f"{name} += 1", f"print({value()})"])


def test_extracting_any_lines_keeps_what_a_program_prints():
    draw, done = random.Random(7), 0
    for turn in range(300):
        lines = ["a, b, c, d = 1, 2, 3, 4", *_program(draw), "print(a, b)"]
        if turn % 2:
            lines = ["def f():", *(f"    {line}" for line in lines), "f()"]
        code, first = "\n".join(lines) + "\n", draw.randint(3, len(lines) - 1)
        last = min(first + draw.randint(0, 3), len(lines))
        changed, _ = ask(code, "extract", "m.py", name="new", line=first, end_line=last)
        if changed:
            done += 1
            assert printed(changed["m.py"]) == printed(code), changed["m.py"]
    assert done > 100


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (
            "def f(a, b=2):\n    'Doc.'\n    return a * b + 1\n\n"
            "print(f(1 + 2) * 3, f(b=5, a=f(1)))\n",
            "print(((1 + 2) * 2 + 1) * 3, (1 * 2 + 1) * 5 + 1)\n",
        ),
        ("def f(a):\n    return a, 1\nprint(f(len('ab')))\n", "print((len('ab'), 1))\n"),
        ("f = 1 + 2\nprint(f * 2, -f, f.real)\n", "print((1 + 2) * 2, -(1 + 2), (1 + 2).real)\n"),
        ("f = sorted('ba')\nprint(f[0])\n", "print(sorted('ba')[0])\n"),
        ("f = (1 +\n  2)\ny = f\nprint(y)\n", "y = (1 +\n  2)\nprint(y)\n"),
        ("f = (1 + 2), 3\nprint(f)\n", "print(((1 + 2), 3))\n"),
    ],
)
def test_inline_keeps_the_meaning(code, expected):
    changed, said = ask(code, "inline", name="f")
    assert changed == {"m.py": expected}, said
    assert printed(expected) == printed(code)


def test_inline_removes_imports():
    files = {
        "a.py": "def f(x):\n    return abs(x) + 1\n\n\ndef g(): ...\n",
        "b.py": "from a import f, g\ny = f(2)\n",
        "n.ipynb": ["from a import f as h\nimport a", "%time h(3) * a.f(4)"],
    }
    assert ask(files, "inline", name="f")[0] == {
        "a.py": "def g(): ...\n",
        "b.py": "from a import g\ny = abs(2) + 1\n",
        "n.ipynb": ["import a", "%time (abs(3) + 1) * (abs(4) + 1)"],
    }


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("def f(a):\n    return a + a\nf(input())\n", "exactly once"),
        ("def f(a, b):\n    return b + a\nf(input(), input())\n", "in order"),
        ("def f(a):\n    return a\nmap(f, [])\n", "needed by name"),
        ("def f(a):\n    return a\nf(*[1])\n", "cannot be matched"),
        ("def f(a):\n    return [a for n in 'x']\nn = 1\nf(n)\n", "clashes"),
        ("k = 1\ndef f():\n    return k\ndef g(k):\n    return f()\n", "k would not mean"),
        ("def f():\n    print()\n    return 1\nf()\n", "one expression"),
        ("f = []\nf.append(1)\nprint(f)\n", "could differ"),
        ("a = 1\nf = a\na = 2\nprint(f)\n", "could differ"),
        ("f = 1\nf = 2\nprint(f)\n", "defined once"),
    ],
)
def test_inline_refuses(code, reason):
    changed, said = ask(code, "inline", name="f")
    assert changed is None
    assert reason in said


SHOP = {
    "shop/__init__.py": "",
    "shop/tax.py": 'def vat(x):\n    """Add tax."""\n    return round(x * 1.2)\n',
    "shop/cart.py": (
        "from .tax import vat as tax\nclass Cart:\n    def total(self):\n        return tax(1)\n"
        "class Big(Cart):\n    def total(self): ...\nclass Huge(Big): ...\nvatican = 'vat'\n"
    ),
    "tests/test_cart.py": "import pytest\nfrom shop.cart import Cart\ndef t(): Cart().total()",
    "n.ipynb": ["!ls\nfrom shop import tax", "%time tax.vat(2)"],
}


@pytest.mark.parametrize(
    ("operation", "path", "given", "expected"),
    [
        ("definition", "n.ipynb", {"cell": 1, "line": 1, "column": 11}, ["shop/tax.py:1:5"]),
        ("hover", "n.ipynb", {"query": "tax.vat"}, ["function shop.tax.vat", "vat(x)\n\nAdd tax."]),
        (
            "references",
            "shop/tax.py",
            {"line": 1},
            ["(4)", "n.ipynb cell 2 [index 1]:1:11", "cart.py:4:16"],
        ),
        ("incoming_calls", "shop/cart.py", {"query": "tax"}, ["(2)", "4:16 in Cart.total"]),
        ("outgoing_calls", "shop/cart.py", {"query": "Cart.total"}, ["vat (shop/tax.py:1:5)"]),
        ("implementations", "shop/cart.py", {"query": "Cart"}, ["(2)", "Big(Cart)", "Huge(Big)"]),
        ("implementations", "shop/cart.py", {"line": 3, "column": 9}, ["cart.py:6:9 in Big"]),
        ("symbols", "shop/cart.py", {}, ["(6)", "3:9 function Cart.total", "variable vatican"]),
        ("workspace_symbol", ".", {"query": "VAT"}, ["(2)", "shop/tax.py:1:5 function vat"]),
        ("definition", "shop/tax.py", {"line": 3, "column": 1}, ["round (column 12), x (col"]),
        ("definition", "n.ipynb", {"line": 1}, ["Give cell"]),
        ("impact", ".", {"name": "vat"}, ["2 uses in 3 files", "reach it: tests/test_cart.py"]),
        ("callees", ".", {"name": "vat"}, ["builtins.round, at shop/tax.py:3:12"]),
        ("deps", "tests", {}, ["shop/tax.py (through shop/cart.py)", "Libraries: pytest."]),
        ("dependents", "shop/tax.py", {}, ["(3)", "  n.ipynb\n", "test_cart.py (through"]),
        ("build", ".", {}, ["5 files, 3 imports", "No import cycle"]),
    ],
)
def test_questions(operation, path, given, expected):
    said = ask(SHOP, operation, path, **given)[1]
    assert [part for part in expected if part not in said] == [], said


def test_impact_says_when_it_stops_early(monkeypatch):
    monkeypatch.setattr(queries, "_INDIRECT_SECONDS", -1)
    said = ask(SHOP, "impact", name="vat")[1]
    assert "2 uses in 3 files" in said
    assert "not all of them" in said


def test_only_imports_at_load_time_make_a_cycle():
    files = {"a.py": "import b", "b.py": "import c", "c.py": "import a\ndef f():\n    import d"}
    said = ask(files | {"d.py": "import c"}, "cycles")[1]
    assert said == "Import cycles (1):\n  a.py → b.py → c.py → a.py"


def test_dependencies_between_cells():
    cells = ["xs = []", "def f():\n    return len(xs)", "xs.append(1)", "%time n = f()", "n + late"]
    said = ask({"n.ipynb": [*cells, "late = 1"]}, "cells", "n.ipynb")[1]
    assert "needs cell 1 (xs)  xs.append(1)\n" in said
    assert [row.strip().split("  ")[0] for row in said.split("\n")[1:]] == [
        "cell 3 [index 2] needs cell 1 (xs)",
        "cell 4 [index 3] needs cell 1 (xs), cell 2 (f), cell 3 (xs)",
        "cell 5 [index 4] needs cell 4 (n)",
        "Read before any cell defines it (1):",
        "late in cell 5",
    ]
    assert "change to cell 3: 4, 5." in ask({"n.ipynb": cells}, "cells", "n.ipynb", cell=2)[1]


def test_rename_lists_all_that_it_left_alone():
    core = '''\
def groupby(key):
    """Like groupby in SQL.

    >>> groupby(len)
    <groupby>
    """
def other(frame):  # Calls groupby.
    groupby = getattr(frame, "groupby")
'''
    files = {
        "core.py": core,
        "curried.py": "import core\ngroupby = curry(core.groupby)\n",
        "wrapped.py": "from core import groupby as g\ndef groupby(k):\n    return g(k)\n",
        "user.py": "from curried import groupby\n" + "groupby(1)\n" * 25,
    }
    changed, said = rename(files, "core.groupby", "group_by")
    assert changed["curried.py"].endswith("groupby = curry(core.group_by)\n")
    sections = dict(part.split("):\n", 1) for part in said.split("\nNot changed: ")[1:])
    places = {
        title: [line.split()[0] for line in text.splitlines()] for title, text in sections.items()
    }
    made = "the same name, given to something made from it; check them (28"
    assert places.pop(made)[:2] == ["curried.py:2:1", "wrapped.py:2:5"]
    assert sections[made].endswith("user.py:19, 20, 21, 22, 23, 24, 25, 26")
    assert places == {
        "doctests that use the name (2": ["core.py:4:9", "core.py:5:6"],
        "strings that hold the name (1": ["core.py:8:31"],
        "comments, docstrings and other text (2": ["core.py:2:13", "core.py:7:28"],
        "other things of the same name (1": ["core.py:8:5"],
    }


def test_renaming_a_parameter_lists_doctests_that_pass_it():
    files = {"m.py": "def f(size): ...\n# size\n", "t.py": '""">>> f(size=1)"""\n'}
    _, said = rename(files, "f.size", "n")
    assert "doctests that use the name (1):\n  t.py:1:10" in said
    assert "comments" not in said
