import base64
from pathlib import Path

import pytest

from seshat_jupyter.providers.prices import find_listing
from seshat_jupyter.system.event_loop import run_to_end

CAT = ("generate_image", {"prompt": "a cat"})


def test_media_counts_by_estimate_and_a_cap_stops_it(start, studio):
    session = start(max_session_tokens=6_000)
    Path("a.wav").write_bytes(studio.sound("wav"))
    totals = []
    for asked in (CAT, ("text_to_speech", {"input": "Hi"}), ("speech_to_text", {"path": "a.wav"})):
        assert not session.call_tool(*asked).is_error
        totals.append(session.usage.total_tokens)
    assert 4_000 < totals[0] < totals[1] < totals[2]
    assert "max_session_tokens" in session.call_tool(*CAT).text
    assert len(studio.visits) == 3


def test_reported_usage_and_your_price_are_used(start, studio):
    data = [{"b64_json": base64.b64encode(studio.picture()).decode()}]
    usage = {"input_tokens": 10, "output_tokens": 300}
    studio.pages["/v1/images/generations"] = lambda _: studio.reply({"data": data, "usage": usage})
    assert "media:gpt-image-1.5 is unknown" in start(max_session_cost=1).call_tool(*CAT).text
    assert not studio.visits
    session = start(max_session_cost=1, prices={"media:gpt-image-1.5": {"input": 1, "output": 10}})
    session.call_tool(*CAT)
    assert (session.usage.total_tokens, session.usage.cost) == (310, pytest.approx(0.00301))


@pytest.mark.parametrize(("status", "counted"), [(400, False), (504, True)])
def test_a_failure_counts_if_it_may_be_billed(start, studio, status, counted):
    studio.pages["/v1/images/generations"] = lambda _: studio.error(status, "No.")
    session = start()
    assert session.call_tool(*CAT).is_error
    assert bool(session.usage.total_tokens) == counted


def test_image_tokens_have_their_own_listed_price():
    text, image = (run_to_end(find_listing("openai", "gpt-image-1.5", m)) for m in ("", "image"))
    assert image.price().output > text.price().output
