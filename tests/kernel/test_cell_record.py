from seshat_jupyter.kernel.cell_record import CellRecord


def shown(text, display=None):
    return {"data": {"text/plain": text}, "transient": {"display_id": display}}


def texts(record):
    outputs = record.whole()["outputs"]
    return [o.get("text") or o["data"]["text/plain"] for o in outputs if "wait" not in o]


def test_only_the_last_state_of_a_display_is_kept():
    record = CellRecord("request", "page")
    record.add("display_data", shown("Thinking", "a"), 10)
    record.add("stream", {"name": "stdout", "text": "printed"}, 5)
    for size in range(1_000):
        record.update(shown(f"Answer {size}", "a"), size)
    record.update(shown("Another cell's", "b"), 7)
    assert (texts(record), record.size) == (["Answer 999", "printed"], 1_004)


def test_a_clear_that_waits_takes_effect_at_the_next_output():
    record = CellRecord("request", "page")
    record.add("display_data", shown("first", "a"), 10)
    record.add("clear_output", {"wait": True}, 0)
    assert texts(record) == ["first"]
    record.add("display_data", shown("second"), 3)
    record.update(shown("cleared", "a"), 99)
    assert (texts(record), record.size) == (["second"], 3)
    record.add("clear_output", {"wait": False}, 0)
    assert texts(record) == []


def test_too_much_output_loses_its_beginning_and_says_so():
    record = CellRecord("request", "page")
    for text in "abc":
        record.add("display_data", shown(text, text), 10)
    record.shrink(25)
    said, *rest = texts(record)
    assert "too large" in said and rest == ["b", "c"]
