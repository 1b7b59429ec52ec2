"""One rag_search call over 100,000 passages, by keywords and hybrid. The target is 100 ms.

The text is drawn from a Zipf distribution, as words in prose are. The stored vectors are random,
which costs a search the same as real ones. The query is embedded by the real model.
"""

import os
import time
from functools import partial
from statistics import median

import numpy as np
from harness import isolated
from support.models import MODELS_DIR

from seshat_jupyter import Client
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.store.index.storage import Index, IndexedDocument
from seshat_jupyter.tools.memory.embedder import absence

DOCUMENTS, PASSAGES, WORDS, VOCABULARY, DIMENSIONS = 1_000, 100, 130, 50_000, 384
TARGET = 0.1
MODEL = Settings.embedding_model

random = np.random.default_rng(0)
vocabulary = np.array([f"w{rank}" for rank in range(VOCABULARY)], object)
shares = 1 / np.arange(1, VOCABULARY + 1)


def texts(number, words):
    drawn = random.choice(vocabulary, (number, words), p=shares / shares.sum())
    return [" ".join(row) for row in drawn]


def fill(index):
    for number in range(DOCUMENTS):
        passages = [(f"page {n}", text) for n, text in enumerate(texts(PASSAGES, WORDS), 1)]
        index.put(IndexedDocument("docs", f"text:{number}", "", ""), passages)
    blocks = index.without_vectors("docs", MODEL)
    rows = (random.normal(size=(len(block), DIMENSIONS)) / DIMENSIONS**0.5 for block in blocks)
    index.put_vectors(MODEL, zip(blocks, rows, strict=True))


def seconds(session, weight, query):
    started = time.perf_counter()
    arguments = {"corpus_id": "docs", "query": query, "hybrid_weight": weight}
    found = session.call_tool("rag_search", arguments).text
    assert "[5]" in found and "keywords only" not in found, found
    return time.perf_counter() - started


if __name__ == "__main__":
    with isolated() as home, Client() as client:
        os.environ["SESHAT_MODELS_DIR"] = str(MODELS_DIR)
        session, index = client.create_session(), Index(home.resolve())
        fill(index)
        # Drawn as the text is, so most hold a word that is in most passages.
        queries = texts(100, 6)
        size = index.database.path.stat().st_size
        print(f"{DOCUMENTS * PASSAGES:,} passages of {WORDS} words: {size / 1e6:.0f} MB")
        for name, weight in (("keywords", 1), ("hybrid", 0.5)):
            if weight < 1 and (reason := absence(MODEL)):
                print(f"{name}: not measured. {reason}")
                continue
            first = seconds(session, weight, queries[0])
            times = sorted(map(partial(seconds, session, weight), queries))
            print(
                f"{name}: median {median(times) * 1e3:.0f} ms ({median(times) / TARGET:.2f} × the "
                f"target), 95th percentile {times[94] * 1e3:.0f} ms, first {first * 1e3:.0f} ms"
            )
