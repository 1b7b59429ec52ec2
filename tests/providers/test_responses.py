import json

from seshat_jupyter.core.messages import ToolsAdded, ToolSchema, Usage
from seshat_jupyter.testing import call, error, raw_response, reply

PLOT = ToolSchema("plot", "Draw.", {"type": "object", "properties": {}})
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
MESSAGE = {
    "type": "message",
    "id": "msg_1",
    "role": "assistant",
    "phase": "commentary",
    "content": [{"type": "output_text", "text": "Looking.", "annotations": []}],
}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "f", "arguments": "{}"}


def stream(*items, **response):
    events = [{"type": "response.output_item.done", "item": item} for item in items]
    events.append({"type": "response.completed", "response": response})
    return raw_response(*(f"data: {json.dumps(event)}\n\n" for event in events))


def test_request(talk):
    chat = talk("openai", "Hi.")
    chat.say("Go", cache_key="session-1")
    assert chat.server.requests[0].path == "/v1/responses"
    assert (chat.sent["store"], chat.sent["prompt_cache_key"]) == (False, "session-1")
    assert chat.sent["include"] == ["reasoning.encrypted_content"]
    assert chat.sent["tools"][0]["strict"] is False


def test_items_are_replayed_as_they_came(talk):
    details = {"cached_tokens": 60, "cache_write_tokens": 30}
    usage = {"input_tokens": 100, "output_tokens": 9, "input_tokens_details": details}
    chat = talk("openai", stream(REASONING, MESSAGE, CALL, usage=usage), "Done.")
    assert chat.say("Go").usage == Usage(100, 9, 60, 30, None)
    chat.say()
    output = {"type": "function_call_output", "call_id": "c1", "output": "ok"}
    assert chat.sent["input"][1:] == [REASONING, MESSAGE, CALL, output]


def test_reasoning_without_its_content_is_not_replayed_nor_ids_that_point_at_it(talk):
    chat = talk("openai", stream(REASONING | {"encrypted_content": None}, MESSAGE, CALL), "Done.")
    chat.say("Go")
    chat.say()
    assert [item.get("id") for item in chat.sent["input"]] == [None] * 4
    assert chat.sent["input"][1]["phase"] == "commentary"


def test_reasoning_sealed_for_another_account_is_dropped(talk):
    refused = error(400, "The encrypted content for item rs_1 could not be verified.")
    chat = talk("openai", stream(REASONING, CALL), refused, "Done.")
    chat.say("Go")
    assert chat.say().message.text == "Done."
    assert b"sealed" not in chat.server.requests[-1].raw


def test_items_that_come_only_at_the_end(talk):
    answer = talk("openai", stream(output=[MESSAGE, CALL])).say("Go")
    assert (answer.message.text, answer.message.calls[0].id) == ("Looking.", "c1")


def test_a_refusal_part(talk):
    refusal = MESSAGE | {"content": [{"type": "refusal", "refusal": "I cannot."}]}
    answer = talk("openai", stream(refusal)).say("Go")
    assert (answer.message.text, answer.finish) == ("I cannot.", "refusal")


def test_added_tools_go_in_place_or_else_in_the_list(talk):
    chat = talk("openai", reply(call("f"), reasoning="Hm"), "Ok.", error(400, "Bad item"), "Done.")
    chat.say("Go")
    chat.say(ToolsAdded((PLOT,)))
    added = chat.sent["input"][-1]
    assert (added["type"], added["role"]) == ("additional_tools", "developer")
    assert [tool["name"] for tool in chat.sent["tools"]] == ["run_python"]
    chat.say("More")
    assert chat.sent["tools"][1:] == added["tools"]
    assert b"additional_tools" not in chat.server.requests[-1].raw


def test_a_model_that_does_not_reason(talk):
    chat = talk(
        "openai",
        error(400, "Unsupported parameter: 'reasoning.summary' is not supported with this model."),
        error(400, "Encrypted content is not supported with this model."),
        "Hi.",
    )
    chat.say("Go")
    assert not {"reasoning", "include"} & set(chat.sent)
