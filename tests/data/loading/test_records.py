import json

import pandas as pd
import pytest

from seshat_jupyter.data.loading import source

RECORDS = [
    {"zip": "007", "land": "NA", "size": 0.3, "wait_time": 1_700_000_000, "2020": 1, "ok": True},
    {"zip": "12", "land": "DE", "size": None, "wait_time": 1_800_000_000, "2020": 2, "ok": None},
]


def lines(records, ending="\n"):
    return "".join(json.dumps(record) + ending for record in records)


@pytest.mark.parametrize(
    "content",
    [
        lines(RECORDS),
        lines(RECORDS, "\r\n\r\n"),
        lines(RECORDS).encode("utf-8-sig"),
        lines(RECORDS).encode("utf-16"),
        json.dumps(RECORDS, indent=2),
        json.dumps({"count": 2, "data": RECORDS}),
        json.dumps({"count": 2, "data": RECORDS}, indent=2),
    ],
    ids=range(7),
)
def test_values_arrive_as_written(load, content):
    assert load(content, "a.txt").values == {key: [r[key] for r in RECORDS] for key in RECORDS[0]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([1.5, "1.234,5", "n/a", None], [1.5, 1234.5, None, None]),
        ([1, "n/a"], [1, None]),
        (["01/02/2025", "13/02/2025"], [pd.Timestamp(2025, 2, 1), pd.Timestamp(2025, 2, 13)]),
        (["2025-02-01", None], [pd.Timestamp(2025, 2, 1), None]),
        ([2**60 + 1, 5], [2**60 + 1, 5]),
        ([2**60 + 1, None], [str(2**60 + 1), None]),
        ([{"a": 1}, None], [{"a": 1}, None]),
        ([" a ", 5, None], ["a", 5, None]),
        ([True, "false", "-"], [True, False, None]),
    ],
)
@pytest.mark.parametrize("key", ["value", "date"])
def test_spellings(load, key, cells, values):
    assert load(lines({"n": 1, key: cell} for cell in cells), "a.jsonl").values[key] == values


def test_a_key_that_some_records_lack(load):
    assert load('{"a": 1}\n{"b": "x"}\n').values == {"a": [1, None], "b": [None, "x"]}


def test_several_lists_need_a_choice(load, refusal):
    content = json.dumps({"secret": [{"a": 1}], "shops": [{"b": 2}]})
    error = refusal(content)
    assert "'secret', 'shops'" in str(error) and "secret" not in error.without_values
    assert load(content, sheet="shops").values == {"b": [2]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"a": 1}\n{"a": \n', "Line 2 is not valid JSON"),
        ('{"a": 1}\n[1]\n', "Line 2 is not a JSON object"),
        ('{"a": 1}\r{"a": 2}\r', "bare CR"),
        ("[]", "no records"),
        ('{"a": {"b": 1}}', "no list of records"),
        (f'[{{"a": {10**30}}}]', "too long"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(7),
)
def test_refusals(refusal, content, cause):
    assert cause in str(refusal(content, "a.json"))


def test_past_the_limit(load, refusal, monkeypatch):
    monkeypatch.setattr(source, "EXAMINED_CHARACTERS", 100)
    records = [{"id": "12"}] * 50
    assert load(lines(records)).values == {"id": [12] * 50}
    with pytest.raises(ValueError, match="Leading zeros"):
        load(lines([*records, {"id": "007"}]))
    assert "JSON Lines" in str(refusal(json.dumps(records)))
