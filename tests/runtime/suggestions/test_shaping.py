from itertools import pairwise

import pytest

from seshat_jupyter.runtime.suggestions.excerpt import Excerpt
from seshat_jupyter.runtime.suggestions.shaping import continuation, insertion


def fenced(code):
    return f"```python\n{code}\n```"


@pytest.mark.parametrize(
    ("cell", "reply", "wanted"),
    [
        ("df.gro|", fenced("df.groupby('a')"), "upby('a')"),
        ("df.gro|", "df.groupby('a')", "upby('a')"),
        ("x =|", f"Sure:\n{fenced('x = [1]')}\nThat is a list.", " [1]"),
        ("x = |", fenced("x = <CURSOR>1"), "1"),
        ("df = load()\ndf|", fenced("df = load()\ndf.head()"), ".head()"),
        ("df = load()\ndf|", fenced("df.head()"), ".head()"),
        ("def f(x):\n    re|", fenced("    return x"), "turn x"),
        ("# sum it\n|", fenced("# sum it\ns = sum(x)"), "s = sum(x)"),
        ("for x in y|", fenced("for x in y:\n    print(x)\n\nmore()"), ":\n    print(x)"),
        ("a = |\nprint(a)", fenced("a = 1\nprint(a)\nb = 2"), "1"),
        ('df["am|"]', fenced('df["amount"].sum()'), "ount"),
        ("print(|)", fenced("print(x.sum(')'))"), "x.sum(')')"),
        ("df['am|]", fenced("df['amount'].sum()"), "ount'"),
        ("print(|)", fenced("print(x.sum()"), "x.sum()"),
        ("if |:", fenced("if ready:\n    go()"), "ready"),
        ("log_in(|", fenced("log_in(user, '[REDACTED:password]')"), "user, '"),
        ("x|", fenced("x" + "\ny" * 40), "\ny" * 11),
        ("df.gro|", "I cannot help with that.", ""),
        ("df.gro|", fenced("other()"), ""),
    ],
)
def test_a_reply_becomes_text_for_the_cursor_and_only_grows_as_it_streams(cell, reply, wanted):
    before, after = cell.split("|")
    excerpt = Excerpt("", "", before, after)

    def shown(text, is_whole):
        return insertion(continuation(text, before, is_whole), excerpt, is_whole)[0]

    assert shown(reply, True) == wanted
    steps = [shown(reply[:length], False) for length in range(len(reply) + 1)] + [wanted]
    assert all(later.startswith(earlier) for earlier, later in pairwise(steps))


def test_a_mask_is_not_offered_as_code():
    assert insertion("n=...)", Excerpt("", "", "df.head(", "", True), True) == ("n=", True)
    assert insertion("..., 0]", Excerpt("", "", "a[", ""), True) == ("..., 0]", True)
