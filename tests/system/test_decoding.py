import io
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.requests import last_prompt

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.system.decoding import Encoding, decode, encoding_of

WESTERN = [
    "café",
    "Le cœur a ses raisons. Où est l’hôtel ? À côté de la gare.",
    "René,Besançon\nHélène,Orléans\nFrançois,Nîmes",
    "« Bonjour », dit-il.",
    "Müller;Köln\nSchäfer;Düsseldorf",
    "Die Straße führt über die Brücke. Äpfel und Öl kosten 3 €.",
    "¿Dónde está el baño? ¡Aquí!",
    "2020,España\n2021,México\n2022,Perú",
    "João não tem informação.",
    "Perché è così? Più caffè.",
    "Søren bor på Ærø.",
    "Total: £20",
    "tea,£3.50\ncake,£4",
    "Prix: 1\xa0234,50\xa0€",
    "It’s a “smart” quote – really…",
    "Temperature: 21°C ± 2",
]
SAVED = [
    *((text, "cp1252") for text in WESTERN),
    ("Привет, мир! Это отчёт о продажах за прошлый год.", "cp1251"),
    ("имя;город\nИван;Тула\nОльга;Омск", "cp1251"),
    ("これは日本語のテキストです。", "shift_jis"),
    ("名前,年齢\n山田太郎,30\n佐藤花子,25", "shift_jis"),
    ("城市,人口\n北京,2189\n这是一个中文的测试文件。", "gbk"),
    ("Καλημέρα κόσμε, αυτό είναι ένα ελληνικό κείμενο.", "cp1253"),
]
ROW = "2024-01-05,order accepted,standard delivery,12.50,warehouse north"
SHAPES = {
    "short": lambda text: f"{text}\n",
    "long": lambda text: "".join(f"{n},{text}\r\n" for n in range(5_000)),
    "wide": lambda text: "".join(f"{ROW},{line},{ROW}\n" for line in text.split("\n") * 20),
    "late": lambda text: f"{ROW}\n" * 5_000 + text,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("words", "code_page"), SAVED)
def test_a_file_reads_as_it_was_written(words, code_page, shape):
    text = SHAPES[shape](words)
    for encoding in (code_page, "utf-8", "utf-8-sig", "utf-16", "utf-32"):
        assert decode(text.encode(encoding)) == text, encoding


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shape", SHAPES)
def test_utf16_needs_no_mark(shape, encoding):
    for text in map(SHAPES[shape], WESTERN):
        assert decode(text.encode(encoding)) == text


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(st.characters(codec="utf-8", min_codepoint=1)), st.sampled_from([1, 3_001]))
def test_valid_utf8_is_always_utf8(text, times):
    assert encoding_of(f"#{text * times}".encode()) == Encoding("utf-8")


def test_binary_data_is_not_text():
    noise = random.Random(0).randbytes(50_000)
    numbers = b"".join(n.to_bytes(2, "little") for n in range(200))
    for content in (noise, numbers, bytes(64), b"\0\1", b"\x89PNG\r\n\x1a\n\0\0\0\r", b"%PDF-1.7"):
        assert decode(content) is None
    assert decode(b"") == ""


def test_only_as_much_is_read_as_is_needed():
    for content, within in ((b"a\n" * 10**6, 1_000), ("é\n".encode() * 10**6, 10**9)):
        assert encoding_of(file := io.BytesIO(content), within) == Encoding("utf-8")
        assert file.tell() < 50_000


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *(("“Crème” à £5 ou 6 €", name) for name in ("cp1252", "utf-8", "utf-8-sig", "utf-16")),
        ("Отчёт о продажах за прошлый год", "cp1251"),
        ("これは日本語のテキストです", "shift_jis"),
    ],
)
def test_every_reader_gives_the_same_text(open_session, model, words, encoding):
    def save(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))

    def said(tool, **arguments):
        return session.call_tool(tool, arguments).text

    save(table := Path("a.csv"), rows := f"id,note\r\n1,{words}\r\n2,plain\n")
    save(Path("late.txt"), f"{ROW}\n" * 5_000 + words)
    save(Path("AGENTS.md"), f"Rule: {words}")
    save(seshat_home() / "skills/tea/SKILL.md", f"---\ndescription: Tea.\n---\nStep: {words}")
    session = open_session(namespace=(variables := {}))
    assert f"2\t1,{words}\n" in said("read_file", path="a.csv")
    assert said("read_file", path="late.txt", offset=5_001).endswith(f"\t{words}")
    assert said("grep", pattern=words, path="late.txt") == f"late.txt:5001:{words}"
    assert f"Step: {words}" in said("skill", skill="tea")
    said("load_table", path="a.csv", name="notes")
    assert list(variables["notes"]["note"]) == [words, "plain"]
    said("rag_ingest", corpus_id="docs", path="a.csv")
    assert words in said("rag_search", corpus_id="docs", query="plain", hybrid_weight=1)
    model.add("Read.")
    session.submit_message("See @a.csv")
    assert f"1,{words}" in last_prompt(model) and f"Rule: {words}" in last_prompt(model)
    said("edit_file", path="a.csv", old_text="plain", new_text=words)
    assert table.read_bytes() == rows.replace("plain", words).encode(encoding)
