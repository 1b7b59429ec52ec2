import pytest

from seshat_jupyter.core.errors import ModelError
from seshat_jupyter.core.model import Price
from seshat_jupyter.testing import call, raw_response


def test_context_is_never_dropped_silently(talk):
    chat = talk("ollama", call("run_python", code="1"), "Done.")
    assert chat.say("Go").usage.cost == 0
    chat.say()
    info = chat.prepare()
    assert chat.server.requests[0].path == "/api/chat"
    assert (chat.sent["truncate"], chat.sent["shift"]) == (False, False)
    assert chat.sent["options"]["num_ctx"] == info.context_window == 32_768
    assert chat.sent["messages"][-1]["tool_name"] == "run_python"
    assert (info.price, info.small, info.sees_images) == (Price(0, 0, 0, 0), False, True)


@pytest.mark.parametrize(
    ("shown", "options", "window"),
    [
        ({"model_info": {"qwen3.context_length": 8192}}, {}, 8192),
        ({"model_info": {"qwen3.context_length": 8192}}, {"context_window": 99_999}, 8192),
        ({"parameters": 'stop "x"\nnum_ctx    65536'}, {}, 65_536),
        ({"parameters": "num_ctx 65536"}, {"context_window": 2048}, 2048),
        ({}, {}, 12_000),
    ],
)
def test_context_window(talk, monkeypatch, shown, options, window):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", "12000")
    chat = talk("ollama", **options)
    chat.server.metadata["/api/show"] = shown
    assert chat.prepare().context_window == window


def test_a_small_model_without_tools_gets_calls_and_results_as_text(talk):
    chat = talk("ollama", call("run_python", code="1 + 1"), "Two.")
    shown = {"capabilities": ["completion"], "details": {"parameter_size": "4.3B"}}
    chat.server.metadata["/api/show"] = shown
    info = chat.prepare()
    assert (info.small, info.calls_tools, info.sees_images) == (True, False, False)
    chat.say("Go")
    chat.say()
    assert "tools" not in chat.sent
    assert chat.sent["messages"][2:] == [
        {"role": "assistant", "content": "```python\n1 + 1\n```"},
        {"role": "user", "content": "Result of run_python:\nok"},
    ]


def test_a_cloud_model_is_not_called_free(talk):
    assert talk("ollama:gpt-oss:120b-cloud").prepare().price is None


def test_a_model_that_is_not_pulled(talk):
    chat = talk("ollama:qwen9:1b")
    chat.server.metadata["/api/show"] = raw_response(
        """{"error": "model 'qwen9:1b' not found"}""", status=404
    )
    with pytest.raises(ModelError, match="ollama pull qwen9:1b"):
        chat.prepare()
