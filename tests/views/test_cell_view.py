import re
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter import Response, events
from seshat_jupyter.core.results import Preview
from seshat_jupyter.views import cards, cell
from seshat_jupyter.views.card_html import draw_card, draw_changes, draw_outcome
from seshat_jupyter.views.html import note
from seshat_jupyter.views.markdown import answer


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


class Screen:
    def __init__(self):
        self.outputs, self.largest = {}, 0

    def draw(self, key, content, update):
        assert update == (key in self.outputs)
        self.outputs[key] = content["text/plain"]
        self.largest = max(self.largest, len(content["text/plain"]))


PIECES = [
    "<img src=x onerror=a()>", "<script>", "</pre>", "![a](http://x.invalid/a.png)", "![a][r]",
    "[r]: http://x.invalid\n", "[a](javascript:a())", "[a](data:text/html,x)", "```", "$", "$$",
    "\\(", "\\)", "\n", "\n\n", "|a|\n|-|\n", '"', "\udcc3", "python",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_text_becomes_live_html(text):
    card = cards.card(text, Preview(text, "python"), "waiting", text, text)
    lines = [cards.Line(text, tone, text) for tone in ("plain", "quiet", "warning")]
    for shown in (answer(text), draw_card(card), draw_changes(lines), *map(draw_outcome, lines)):
        page = Page(shown["text/html"])
        assert not page.tags & {"img", "script"}
        assert {name for name, _ in page.attributes} <= {"style", "href", "rel", "class", "open"}
        assert not any(re.match("javascript|data", v) for n, v in page.attributes if n == "href")
        shown["text/html"].encode()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from $5 to $10", "from <span>$</span>5 to <span>$</span>10"),
        ("so $x^2$.", "so <span>\\(x^2\\)</span>."),
        ("so \\(x^2\\).", "so <span>\\(x^2\\)</span>."),
        ("$\\href{javascript:a()}{x}$", "<code>\\href{javascript:a()}{x}</code>"),
    ],
)
def test_prices_and_formulas(text, expected):
    assert expected in answer(text)["text/html"]


def test_a_card_shows_all_the_code_and_spells_out_what_is_invisible():
    code = "\n\nx = 1 # \u202e\rdel y\n" + "z = 2\n" * 20_000 + "end"
    card = cards.card("run_python", Preview(code, "python", "code"), "waiting")
    shown = Page(draw_card(card)["text/html"])
    assert shown.text.endswith(code.replace("\u202e", "‹U+202E›").replace("\r", "‹U+000D›"))


def stream(view, text):
    view(events.RequestStarted("m"))
    for word in re.findall(r"\S*\s*", text):
        view(events.TextChunk(word))
        view.redraw()


@pytest.fixture
def screen(monkeypatch):
    ticks = iter(range(10**9))
    monkeypatch.setattr(cell, "time", type("Clock", (), {"monotonic": lambda: next(ticks) / 100}))
    return Screen()


def test_a_long_answer_is_redrawn_in_small_blocks_and_never_cut_inside_code(screen):
    text = ("Some words here. " * 20 + "\n\n```python\na = 1\n\nb = 2\n```\n\n") * 60
    view = cell.CellView(screen)
    stream(view, text)
    view(events.ReplyEnded(text))
    assert "".join(screen.outputs.values()) == text
    assert screen.largest < 3_500
    assert all(block.count("```") % 2 == 0 for block in screen.outputs.values())


def test_a_retry_takes_back_what_was_streamed(screen):
    view = cell.CellView(screen)
    stream(view, "Wrong start.\n\n" * 600)
    view(events.Retrying("Cut.", 0))
    stream(view, "Right.")
    view(events.ReplyEnded("Right."))
    view(events.TurnEnded(Response("Right.", "end_turn")))
    assert "".join(screen.outputs.values()) == "Right."


def test_a_folded_diff_is_summed_up_by_its_files():
    hunk = "@@ -1,9 +1,9 @@\n" + "-old\n+new\n" * 9
    diff = f"--- a.py\n+++ a.py\n{hunk}--- gone.py\n+++ /dev/null\n{hunk}"
    markup = draw_card(cards.card("refactor", Preview(diff, "diff"), "done"))["text/html"]
    assert " · a.py, gone.py<" in markup.partition("</summary>")[0]


def test_a_notice_sets_what_it_quotes_as_code():
    text = "Try `%agent_model <b>$x$`, not a`b or ```."
    shown = note(text)
    assert re.findall("<code[^>]*>(.*?)</code>", shown["text/html"]) == [
        "%agent_model &lt;b&gt;$x$"
    ]
    assert ", not a`b or ```." in shown["text/html"] and shown["text/plain"] == text
