import asyncio
import json
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import genai_prices
import pytest
from genai_prices.data import providers

from seshat_jupyter.core.home import seshat_home
from seshat_jupyter.core.messages import Usage
from seshat_jupyter.providers import prices
from seshat_jupyter.providers.price_lookup import look_up, read_providers
from seshat_jupyter.testing import reply

DATA = read_providers(genai_prices.data.__file__)


def listing(price_list, name, undated=None):
    return prices.parse_listing(look_up(DATA, price_list, name, undated or name))


@pytest.mark.parametrize("price_list", ["anthropic", "openai", "google", "azure", "aws"])
def test_a_name_finds_the_model_that_the_library_finds(price_list):
    provider = next(provider for provider in providers if provider.id == price_list)
    names = {m.id.lower() for p in providers if p.id in ("openai", price_list) for m in p.models}
    found = 0
    for name in sorted(names):
        for said in (name, f"{name}-20260102"):
            theirs = provider.find_model(said, all_providers=providers)
            ours = listing(price_list, said, name)
            if theirs is None:
                assert ours == prices.Listing()
            elif theirs.id.lower() == name:
                assert ours.context_window == theirs.context_window
                found += bool(ours.periods)
    assert found > 10


@pytest.mark.parametrize("price_list", ["anthropic", "openai", "google", "deepseek"])
def test_costs_agree_with_the_library_across_tiers_dates_and_hours(price_list):
    chance = random.Random(3)
    models = next(provider for provider in providers if provider.id == price_list).models
    priced = [(m.id, found) for m in models if (found := listing(price_list, m.id)).periods]
    assert len(priced) > 5
    for name, found in priced:
        for prompt in (900, 200_000, 200_001, 272_000, 272_001):
            moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=chance.randrange(12_000))
            counts = {"cache_read_tokens": 500, "cache_write_tokens": 100, "output_tokens": 70}
            theirs = genai_prices.calc_price(
                genai_prices.Usage(input_tokens=prompt, **counts),
                name,
                provider_id=price_list,
                genai_request_timestamp=moment,
            )
            ours = found.cost(Usage(prompt, **counts), moment)
            assert ours == pytest.approx(float(theirs.total_price)), name


def test_a_near_match_has_no_price_but_a_dated_name_does():
    near = "claude-haiku-4-5-ultra"
    assert genai_prices.calc_price(genai_prices.Usage(input_tokens=1), near).total_price > 0
    assert listing("anthropic", near) == prices.Listing()
    dated = listing("anthropic", "claude-haiku-4-5-20251001", "claude-haiku-4-5")
    assert dated.price() == listing("anthropic", "claude-haiku-4-5").price() is not None


def test_a_price_is_looked_up_once_and_again_when_the_cache_is_not_ours(talk, monkeypatch):
    model = "anthropic:claude-haiku-4-5-20251001"
    chat = talk(model, reply("Hi.", usage=(1000, 100)))
    price = chat.prepare().price
    assert price == listing("anthropic", "claude-haiku-4-5").price()
    cost = chat.say("Go").usage.cost
    assert cost == pytest.approx((1000 * price.input + 100 * price.output) / 1e6)

    lookups = []

    async def broken_library(*arguments):
        lookups.append(arguments)
        return b""

    monkeypatch.setattr(prices, "_ask_library", broken_library)
    assert talk(model).prepare().price == price
    assert talk("anthropic:claude-unheard-of").prepare().price is None
    assert talk("compat:claude-haiku-4-5").prepare().price is None
    assert lookups == []

    path = seshat_home() / "cache" / "prices.json"
    stored = json.loads(path.read_text())
    for content in ({**stored, "version": 2}, {**stored, "source": "older"}, [], "{"):
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        assert talk(model).prepare().price is None
    assert len(lookups) == 4


def test_environments_share_the_cache_while_their_prices_are_the_same(tmp_path, monkeypatch):
    def find():
        return asyncio.run(prices.find_listing("openai", "gpt-4o")).price()

    async def no_answer(*arguments):
        return b""

    price = find()
    assert price is not None
    data = Path(shutil.copyfile(genai_prices.data.__file__, tmp_path / "data.py"))
    elsewhere = SimpleNamespace(origin=str(tmp_path / "__init__.py"))
    monkeypatch.setattr(prices, "find_spec", lambda name: elsewhere)
    monkeypatch.setattr(prices, "_ask_library", no_answer)
    assert find() == price
    data.write_bytes(data.read_bytes() + b"# a later release\n")
    assert find() is None
