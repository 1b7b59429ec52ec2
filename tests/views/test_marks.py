import re

from hypothesis import given, settings
from hypothesis import strategies as st

from seshat_jupyter import Number, events
from seshat_jupyter.runtime.numbers.figures import figures_in
from seshat_jupyter.views.cell import CellView
from seshat_jupyter.views.markdown import answer


def all_marked(text, source=""):
    return [Number(f.text, f.start, f.start + len(f.text), source) for f in figures_in(text)]


def test_only_the_figure_with_no_source_is_underlined():
    text = "From **$15** to $20."
    shown = answer(text, [Number("15", 8, 10, 'Step 1\n"><img src=x>'), Number("20", 17, 19)])
    spans = re.findall(r'<span title="([^"]*)" style="([^"]*)">(\d+)<', shown["text/html"])
    assert [(number, "dotted" in style) for _, style, number in spans] == [
        ("15", False),
        ("20", True),
    ]
    assert spans[0][0].startswith("Step 1\n&quot;")
    assert shown["text/plain"] == text


def test_a_formula_is_marked_whole():
    markup = answer("So $r = 0.13$.", all_marked("So $r = 0.13$."))["text/html"]
    assert re.search(r"dotted[^>]*><span>\\\(r = 0\.13\\\)</span></span>", markup)


PIECES = [
    "15", "-2.5", "30%", "1.2M", "$", "$$", "**", "_", "`", "\n", "\n\n", " ", "x", "\\(", "\\)",
    "[", "](http://a.invalid/", ")", "|a|\n|-|\n", "|", "> ", "<b>",
]  # fmt: skip


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join))
def test_marks_change_nothing_else(text):
    def without_spans(shown):
        return re.sub(r"</?span[^>]*>", "", shown["text/html"])

    assert without_spans(answer(text, all_marked(text))) == without_spans(answer(text))


def test_a_long_answer_is_marked_in_the_blocks_that_had_already_closed(monkeypatch):
    class Screen(dict):
        def draw(self, key, content, update):
            self[key] = content["text/html"]

    monkeypatch.setattr("seshat_jupyter.views.cell._REDRAW_SECONDS", 0)
    monkeypatch.setattr("seshat_jupyter.views.cell._CHARACTERS_PER_SECOND", float("inf"))
    view, chunks = CellView(screen := Screen()), ["It is 77.7.\n\n", *["word " * 200 + "\n\n"] * 8]
    for chunk in chunks:
        view(events.TextChunk(chunk))
        view.redraw()
    assert len(screen) > 1
    view(events.ReplyEnded(text := "".join(chunks), tuple(all_marked(text))))
    page = "".join(screen.values())
    assert (page.count(">77.7</span>"), page.count("word")) == (1, 1_600)
