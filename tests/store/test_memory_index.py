import random
from pathlib import Path

import pytest

from seshat_jupyter.store.index import ranking
from seshat_jupyter.store.index.storage import Index, IndexedDocument


def test_skipping_common_words_gives_the_scores_of_a_full_search(monkeypatch):
    chance, index = random.Random(0), Index(Path.cwd())

    def text(length):
        ranks = chance.choices(range(300), [1 / (n + 1) for n in range(300)], k=length)
        return " ".join(f"w{rank}" for rank in ranks)

    for name in "abc":
        passages = [("", text(chance.randint(3, 40))) for _ in range(200)]
        index.put(IndexedDocument("docs", name, "", ""), passages)
    for query in [text(chance.randint(1, 6)) for _ in range(60)]:
        with index.database.reading() as connection:
            scores = []
            for in_full in (20, 10**6):
                monkeypatch.setattr(ranking, "SCORED_IN_FULL", in_full)
                scores.append(list(ranking._by_words(connection, {1, 3}, query, 5).values())[:5])
        assert len(scores[0]) == len(scores[1]) > 0
        assert scores[0] == pytest.approx(scores[1], abs=1e-4), query
