import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.documents import docx, pdf

from seshat_jupyter.store.index.storage import Index
from seshat_jupyter.tools.memory import indexer
from seshat_jupyter.tools.memory.passages import SIZE, text_passages


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())


def notebook(source, output=""):
    outputs = [{"output_type": "stream", "name": "stdout", "text": [output]}]
    cells = [
        {"cell_type": "markdown", "source": "# Title", "metadata": {}},
        {"cell_type": "code", "source": [source], "metadata": {}, "outputs": outputs},
    ]
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells})


@pytest.fixture
def cited(use):
    def search(query, corpus_id="docs", **more):
        found = use("rag_search", corpus_id=corpus_id, query=query, **more)
        return re.findall(r"(?m)^\[\d+\] (.*)", found)

    return search


def test_an_earlier_index_opens_and_its_documents_are_read_again(use, monkeypatch):
    write({"d/a.html": "<p>cells 10<sup>6</sup>", "d/b.txt": "cells"})
    with monkeypatch.context() as earlier:
        earlier.setattr(indexer, "_reader_of", lambda path: "")
        earlier.setattr(indexer, "file_passages", lambda *_: [("start", "cells 106")])
        use("rag_ingest", corpus_id="docs", path="d")
    assert "cells 106" in use("rag_search", corpus_id="docs", query="cells")
    said = use("rag_ingest", corpus_id="docs", path="d")
    assert "1 indexed" in said and "1 unchanged" in said
    assert "cells 10^6" in use("rag_search", corpus_id="docs", query="cells")
    assert "2 unchanged" in use("rag_ingest", corpus_id="docs", path="d")


def test_each_kind_of_file_is_cited_by_place(use, cited):
    write(
        {
            "d/report.PDF": pdf("Cover", "Refunds doubled in March."),
            "d/plan.docx": docx("Draft", "# Risks", "Supplier delays."),
            "d/notes.md": "# One\n\n" + "filler words\n" * 30 + "\n# Two\n\nSeasonality matters.\n",
            "d/eda.ipynb": notebook("fit_model(df)", "accuracy 0.93"),
            "d/broken.pdf": b"%PDF-1.4 cut",
            "d/empty.txt": "",
            "d/table.csv": "a,b",
        }
    )
    said = use("rag_ingest", corpus_id="docs", path="d")
    assert "Documents: 4 indexed." in said
    assert "Skipped d/broken.pdf: The file is damaged" in said
    assert "Skipped d/empty.txt: It has no text" in said
    assert "Skipped d/table.csv: not a document" in said
    assert cited("When did the refund double?") == ["d/report.PDF, page 2"]
    assert cited("delay") == ["d/plan.docx, section Risks"]
    assert cited("seasonality") == ["d/notes.md, lines 34-36"]
    assert cited("fit_model") == ["d/eda.ipynb, cell 2"]
    assert cited("accuracy") == ["d/eda.ipynb, output of cell 2"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_text_is_read_as_people_save_it(use, encoding, newline):
    write({"a.txt": f"{newline}Café “Zoë”{newline}costs €5".encode(encoding)})
    use("rag_ingest", corpus_id="docs", path="a.txt")
    found = use("rag_search", corpus_id="docs", query="cafe", hybrid_weight=1)
    assert found.endswith("[1] a.txt, lines 2-3\nCafé “Zoë”\ncosts €5")


def test_only_what_changed_is_indexed_again(use, cited, open_session):
    write({"same.md": "alpha", "touched.md": "beta", "edited.md": "gamma", "gone.md": "delta"})
    use("rag_ingest", corpus_id="docs", path=".")
    before = {Path(s.name).name: s.id for s in Index(Path.cwd()).sources("docs")}
    os.utime("touched.md", (1, 1))
    write({"edited.md": "epsilon"})
    Path("gone.md").unlink()
    assert cited("gamma") == ["edited.md, line 1 (the file has changed since it was indexed)"]
    assert cited("delta") == ["gone.md, line 1 (the file has gone since it was indexed)"]
    events = []
    arguments = {"corpus_id": "docs", "path": "."}
    said = open_session().call_tool("rag_ingest", arguments, on_event=events.append).text
    assert "Documents: 2 unchanged, 1 indexed, 1 removed." in said
    last = [event for event in events if event.type == "progress"][-1]
    assert (last.done, last.total, last.finished) == (2, 2, True)
    after = {Path(s.name).name: s.id for s in Index(Path.cwd()).sources("docs")}
    assert [name for name in after if after[name] != before[name]] == ["edited.md"]
    assert (cited("gamma delta"), cited("epsilon")) == ([], ["edited.md, line 1"])
    assert b"delta" not in Index(Path.cwd()).database.path.read_bytes()


def test_filters_and_corpora_keep_documents_apart(use, cited):
    for corpus, name, year in [("docs", "a.md", 2024), ("docs", "b.txt", 2025), ("x", "c", 2025)]:
        use("rag_ingest", corpus_id=corpus, filename=name, text="budget", metadata={"year": year})
    assert cited("budget", filter={"year": 2025}) == ["b.txt, line 1"]
    assert cited("budget", filter={"type": {"$in": ["md", "pdf"]}}) == ["a.md, line 1"]
    assert cited("budget", filter={"filename": "a.md", "year": [2024]}) == ["a.md, line 1"]
    assert len(cited("budget")) == 2
    assert len(cited("budget", top_k=1)) == 1


def test_a_query_is_only_ever_words_in_any_script(use, cited):
    text = "near the ﬁnal text: 東京の売上は増加した बिक्री"
    use("rag_ingest", corpus_id="docs", filename="a", text=text)
    for query in [
        '"final',
        "NEAR(x y)",
        "text:*",
        "NOT final",
        "x\0final\ud800",
        "売上高",
        "बिक्री",
    ]:
        assert cited(query) == ["a, line 1"], query
    assert cited('*"()^-') == cited("大阪") == []


def test_bad_input_names_its_cause(use, monkeypatch):
    monkeypatch.setattr(indexer, "MAX_FILES", 1)
    write({"a.md": "a", "b.md": "b", "x.bin": b"\0\1\2"})
    use("rag_ingest", corpus_id="docs", path="a.md")
    for arguments, cause in [
        ({"text": "no name"}, "both text and filename"),
        ({"path": "a.md", "text": "x"}, "either path"),
        ({"path": "absent"}, "absent does not exist"),
        ({"path": "x.bin"}, "binary file"),
        ({"path": "."}, "over 1 files"),
        ({"path": "a.md", "corpus_id": "(workspace)"}, "A corpus_id is"),
    ]:
        assert cause in use("rag_ingest", fails=True, **{"corpus_id": "docs"} | arguments)
    for arguments, cause in [
        ({"corpus_id": "doc"}, "Did you mean docs?"),
        ({"top_k": 21}, "top_k must be from 1 to 20"),
        ({"hybrid_weight": float("nan")}, "hybrid_weight is from"),
        ({"query": " "}, "Give a query"),
        ({"filter": {"year": {"$gt": 1}}}, "must be a value"),
        ({"filter": {"year": 1}}, "It can test: filename, type"),
    ]:
        assert cause in use(
            "rag_search", fails=True, **{"corpus_id": "docs", "query": "a"} | arguments
        )


def test_a_secret_of_many_lines_is_not_stored_and_shifts_no_citation(use, cited):
    lines = ["-----BEGIN RSA PRIVATE KEY-----", *["MIIEowIBAAKCAQEAq7" * 3] * 40]
    lines += ["-----END RSA PRIVATE KEY-----", *["filler words"] * 15, "", "# Rotation"]
    write({"ops.md": "\n".join(lines)})
    use("rag_ingest", corpus_id="docs", path="ops.md")
    assert cited("rotation") == [f"ops.md, line {len(lines)}"]
    assert b"miieow" not in Index(Path.cwd()).database.path.read_bytes().lower()


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(["", "# ", "  "]), st.integers(0, 300)), max_size=20))
def test_every_word_is_in_a_bounded_passage_that_cites_its_line(shape):
    lines = [lead + " ".join(f"w{n}x{i}" for i in range(k)) for n, (lead, k) in enumerate(shape, 1)]
    seen = set()
    for place, text in text_passages("\n".join(lines), str):
        span = [int(number) for number in re.findall(r"\d+", place)]
        assert len(text) <= SIZE + 200
        assert all(span[0] <= int(n) <= span[-1] for n in re.findall(r"w(\d+)x", text))
        seen.update(text.split())
    assert seen == set(" ".join(lines).split())


def test_hybrid_search_finds_meaning_and_exact_codes(use, cited, embeddings, monkeypatch):
    write(
        {
            "churn.md": "Many subscribers cancelled their plans after the fee went up.",
            "weather.md": "Rainfall was heavy in the northern valleys.",
            "parts.md": "Shelf inventory lists ZX81Q beside the loading dock.",
        }
    )
    with monkeypatch.context() as patch:
        patch.delenv("SESHAT_MODELS_DIR")
        assert "keywords only" in use("rag_ingest", corpus_id="docs", path=".")
    question = "why are customers leaving?"
    assert "run rag_ingest again" in use("rag_search", corpus_id="docs", query=question)
    assert "keywords only" not in use("rag_ingest", corpus_id="docs", path=".")
    assert cited(question, hybrid_weight=1) == []
    assert cited(question)[0] == "churn.md, line 1"
    assert cited("storms ZX81Q", hybrid_weight=0.7)[0] == "parts.md, line 1"
    assert cited(question, filter={"filename": "parts.md"}) == ["parts.md, line 1"]
    write({"weather.md": "Our dog had puppies."})
    use("rag_ingest", corpus_id="docs", path=".")
    assert cited("pets", hybrid_weight=0)[0] == "weather.md, line 1"


def test_semantic_search_follows_the_workspace(use, embeddings):
    def best(query, **more):
        return use("semantic_search", query=query, limit=1, **more).splitlines()[2]

    write(
        {"src/net.py": "def retry_request(url):\n    sleep(backoff)", "a.ipynb": notebook("x = 1")}
    )
    assert best("try the download again after waiting") == "[1] src/net.py, lines 1-2"
    write({"a.ipynb": notebook("df = df.fillna(df.median())")})
    assert best("impute missing values") == "[1] a.ipynb, cell 2"
    assert best("impute missing values", path="src") == "[1] src/net.py, lines 1-2"
