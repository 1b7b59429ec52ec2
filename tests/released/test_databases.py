from pathlib import Path

import numpy as np

from seshat_jupyter.core.settings import Settings
from seshat_jupyter.store.channels import ChannelStore, Draft
from seshat_jupyter.store.index.ranking import Vectors, search
from seshat_jupyter.store.index.storage import Index, IndexedDocument
from seshat_jupyter.store.memory import MemoryStore, Record

DUE = 4e9


def test_memories_are_read_and_added_to():
    store = MemoryStore(Path.cwd())
    records = store.records()
    assert [(record.id, record.kind, str(record)) for record in records] == [
        (11, "fact", "amount is a float column"),
        (10, "pin", "The year ends in June"),
        (9, "relation", "Zoë —owns→ Orders"),
        (8, "observation", "Orders: Amounts in cents"),
        (7, "entity", "Zoë (person)"),
        (6, "entity", "Orders (table)"),
        (5, "pattern", "Refunds peak in März"),
        (4, "convention", "Dates are ISO"),
        (3, "preference", "Use metric units"),
        (1, "fact", "Target is churn"),
    ]
    assert MemoryStore(Path.cwd(), schema_only=True).records() == records[:1]
    assert store.add(records[1:]) == [(record.id, False) for record in records[1:]]
    assert store.add([Record("fact", "New")]) == [(12, True)]
    assert sorted(record.id for record in store.remove(6)) == [6, 8, 9]


def test_the_index_is_searched_and_added_to():
    index = Index(Path.cwd())

    def found(query, *more):
        sources = [source.id for corpus in ("docs", "notes") for source in index.sources(corpus)]
        return [(hit.place, hit.text) for hit in search(index, sources, query, 1, bool, *more)]

    sources = index.sources("docs") + index.sources("notes")
    assert sorted((s.name, s.metadata, s.passages, bool(s.path)) for s in sources) == [
        ("/home/ada/project/notes.md", "{}", 1, True),
        ("text:japan.md", "{}", 1, False),
        ("text:policy.md", '{"year": 2024}', 1, False),
    ]
    refunds, sales = (
        ("line 1", "Refunds are paid within thirty days."),
        ("line 1", "東京の売上は増えた。"),
    )
    assert (found("refunded"), found("売上")) == ([refunds], [sales])
    assert found("parcel") == [("lines 1-3", "# Shipping\n\nParcels leave on Mondays.")]

    model = Settings.embedding_model
    assert not index.without_vectors("docs", model)
    with index.database.reading() as connection:
        blocks = connection.execute(
            "SELECT block FROM vectors WHERE source < 3 ORDER BY source"
        ).fetchall()
    for (block,), passage in zip(blocks, (refunds, sales), strict=True):
        meaning = Vectors().compare(index, "docs", model, np.frombuffer(block, "<f2").astype("f4"))
        assert found("parcel", meaning, 0) == [passage]

    index.put(IndexedDocument("docs", "text:policy.md", "", "new"), [("line 1", "Vouchers only.")])
    assert (found("refunded"), found("voucher")) == ([], [("line 1", "Vouchers only.")])


def test_threads_are_read_and_waiting_stimuli_are_posted():
    store = ChannelStore(Path.cwd())

    def messages():
        found = sorted(m for thread in store.threads(None, 9, 9) for m in thread.messages)
        return [
            (m.thread_id, m.channel, m.author, m.text, m.kind, m.value_free, m.reactions)
            for m in found
        ]

    old = [
        (1, "sales", "user", "Why the dip, Zoë?", "", True, {}),
        (1, "sales", "agent", "Refunds.", "", False, {"👍": ["user", "agent"]}),
        (3, "general", "agent", "Idea", "agent_idea", False, {}),
    ]
    assert messages() == old
    assert store.queue(Draft("agent", "Again", False), 0, dedupe_key="idea").repeated
    assert (store.next_due(), store.count_wake()) == (DUE, 2)
    store.dispatch(DUE)  # One was superseded, and one has expired.
    store.post(Draft("user", "Thanks.", True, thread=3))
    assert messages() == [
        *old,
        (1, "sales", "agent", "Nearly done", "task_completed", False, {}),
        (3, "general", "user", "Thanks.", "", True, {}),
    ]
