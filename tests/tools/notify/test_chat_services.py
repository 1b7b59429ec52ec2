import html
import json
import logging
import re
import socket
import threading
from pathlib import Path

import pytest
from apprise.plugins.discord import NotifyDiscord
from PIL import Image

from seshat_jupyter.runtime.loop.thread_bridge import in_thread
from seshat_jupyter.testing import call
from seshat_jupyter.tools.notify import messages, services

TEXT = "<!channel> @everyone <@&1> <b>R&D</b> *x* [a](https://example.test/a_b) é\n# 5 < 6"
CALLS = {
    "bot": ("slack_send", {}),
    "hook": ("slack_send", {}),
    "server": ("discord_send", {}),
    "phone": ("telegram_send", {}),
    "business": ("whatsapp_send", {"to": "+44 7700 900123"}),
}


@pytest.fixture
def send(open_session, api):
    def call(via, urls=api.urls, **arguments):
        name, usual = CALLS[via]
        session = open_session(notify=urls)
        return session.call_tool(name, {"text": TEXT, "via": via} | usual | arguments)

    return call


@pytest.mark.parametrize("via", ["bot", "hook"])
def test_slack_gets_text_that_cannot_mention(send, api, via):
    assert not send(via).is_error
    [got] = api.got
    assert html.unescape(got.json["text"]) == TEXT
    assert "<" not in got.json["text"]
    assert got.json["mrkdwn"] is got.json["link_names"] is False
    assert "attachments" not in got.json
    assert got.json.get("channel") == {"bot": "#data", "hook": None}[via]


def test_discord_gets_escaped_text_and_may_mention_nobody(send, api):
    assert not send("server").is_error
    [got] = api.got
    assert got.json["allowed_mentions"] == {"parse": []}
    assert got.path.endswith("?wait=true") and "wait" not in got.json
    assert re.sub(r"\\(.)", r"\1", got.json["content"]) == TEXT
    assert "\\*x\\* \\[a\\](https://example.test/a_b) é\n\\# 5" in got.json["content"]


def test_telegram_and_whatsapp_get_the_text_and_the_recipient(send, api):
    assert send("phone").text == "Sent by Telegram. To: chat -100200"
    assert send("phone", chat_id=42).text.endswith("chat 42")
    assert send("business").text.endswith("To: +447700900123")
    usual, chosen, whatsapp = (got.json for got in api.got)
    assert (usual["chat_id"], chosen["chat_id"]) == (-100200, 42)
    assert (usual["parse_mode"], usual["text"]) == ("HTML", html.escape(TEXT, quote=False))
    assert (whatsapp["to"], whatsapp["text"]) == ("+447700900123", {"body": TEXT})


@pytest.mark.parametrize("channel", ["ops", "#ops", "C0123ABCDE"])
def test_a_slack_bot_posts_where_the_card_says(send, api, channel):
    assert send("bot", channel=channel).text.endswith(f"To: {api.got[0].json['channel']}")
    assert api.got[0].json["channel"].endswith(channel)


@pytest.mark.parametrize("via", ["bot", "server", "phone"])
def test_files_arrive_whole(send, api, via):
    files = {"año.csv": b"a,b\n1,2\n", "plot.svg": b"<svg/>"}
    for name, data in files.items():
        Path(name).write_bytes(data)
    assert "with 2 attachments" in send(via, attachments=list(files)).text
    assert {name: data for got in api.got for name, data in got.files.items()} == files
    assert sum("R&" in json.dumps(got.json) for got in api.got) == 1


@pytest.mark.parametrize("via", CALLS)
@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ((429, {"retry_after": 1}), "Nothing was sent"),
        ((502, b"Bad gateway"), "may have been sent"),
        ("hang up", "may have been sent"),
        ("hang", "may have been sent. Do not send it again unless the user asks. The server did"),
    ],
)
def test_a_failure_is_tried_once_and_told_truly(send, api, via, answer, said, monkeypatch, caplog):
    if answer == "hang":
        monkeypatch.setattr(services, "ANSWER_SECONDS", 0.2)
    caplog.set_level(logging.DEBUG, "apprise")
    api.answers.append(answer)
    result = send(via)
    assert result.is_error
    assert said in result.text
    assert len(api.got) == 1
    assert api.token not in result.text + caplog.text


def test_a_server_that_never_finishes_is_given_up_on(send, api, monkeypatch):
    monkeypatch.setattr(messages, "MAX_SECONDS", 0.2)
    api.answers.append("hang")
    assert "may have been sent" in send("server").text


def test_a_server_that_is_down_got_nothing(send, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr(NotifyDiscord, "notify_url", address)
        assert "Nothing was sent. The server could not be reached." in send("server").text


@pytest.mark.parametrize(
    ("via", "said"),
    [
        ("bot", "invalid_auth"),
        ("hook", "invalid_token"),
        ("server", "Invalid Webhook Token"),
        ("phone", "Unauthorized"),
        ("business", "Invalid OAuth access token"),
    ],
)
def test_the_service_s_reason_is_passed_on(send, api, via, said):
    result = send(via, {via: api.urls[via].replace(api.token, api.token[::-1])})
    assert "Nothing was sent" in result.text
    assert said in result.text


@pytest.mark.parametrize("via", ["bot", "server"])
def test_a_failed_upload_says_that_the_text_went(send, api, via):
    Path("a.csv").write_text("a\n1\n")
    api.answers += [None, (413, {"message": "Request entity too large"})]
    assert "Part of it was sent" in send(via, attachments=["a.csv"]).text


@pytest.mark.parametrize(
    ("via", "arguments", "said"),
    [
        ("bot", {"text": " "}, "empty"),
        ("bot", {"channel": "slack://xoxb-1/#x"}, "never a URL"),
        ("bot", {"channel": "a b"}, "not a Slack channel"),
        ("hook", {"channel": "#ops"}, "its own channel"),
        ("hook", {"attachments": ["a.csv"]}, "needs a bot token"),
        ("server", {"text": "x" * 2001}, "limit for Discord is 2,000"),
        ("server", {"text": "*" * 1500}, "3,000 characters"),
        ("phone", {"chat_id": "1/../2"}, "not a Telegram chat"),
        ("business", {"to": "07700 900123"}, "country code"),
        ("bot", {"urls": {"bot": "slack://xoxb-12-ab"}}, "Name the channel"),
        ("bot", {"urls": {"bot": "slack://T1"}}, "'bot' is not a valid URL for Slack"),
        ("bot", {"urls": {"other": "slack://xoxb-12-ab"}}, "Choose from: other"),
        ("phone", {"urls": {"phone": "tgram://123456789:abc"}}, "Give the chat_id"),
        ("business", {"urls": {"business": "whatsapp://hello:abc@1234"}}, "no place for a text"),
    ],
)
def test_bad_input_sends_nothing(send, api, via, arguments, said):
    result = send(via, **arguments)
    assert result.is_error
    assert said in result.text
    assert not api.got


def test_the_destination_is_chosen_by_name(open_session, api):
    session = open_session(notify=api.urls)
    assert "which to use: bot, hook" in session.call_tool("slack_send", {"text": "x"}).text
    assert not session.call_tool("slack_send", {"text": "x", "channel": "hook"}).is_error
    assert api.got[0].path.startswith("/hooks/")
    absent = session.call_tool("email_send", {"to": "a@example.test", "subject": "", "body": "x"})
    assert "under [notify], add a line such as" in absent.text


@pytest.mark.parametrize(
    ("via", "answer"),
    [
        ("bot", (200, {"ok": False, "error": "internal_error"})),
        ("bot", (200, {"ok": False, "error": "fatal_error"})),
        ("business", (500, {"error": {"message": "Something went wrong", "code": 131000}})),
    ],
)
def test_a_service_s_own_fault_may_have_sent_it(send, api, via, answer):
    api.answers.append(answer)
    assert "may have been sent" in send(via).text


def test_each_slack_channel_gets_the_text_and_the_file_once(send, api):
    Path("a.csv").write_text("a\n1\n")
    assert not send("bot", channel="ops, #data, #ops", attachments=["a.csv"]).is_error
    assert sorted(got.json["channel"] for got in api.got if "text" in got.json) == ["#data", "#ops"]
    assert sum("completeUpload" in got.path for got in api.got) == 2


@pytest.mark.parametrize(
    ("size", "method"),
    [((640, 480), "sendPhoto"), ((900, 9200), "sendDocument"), ((840, 40), "sendDocument")],
)
def test_telegram_gets_an_odd_chart_as_a_document(send, api, size, method):
    Image.new("1", size).save("chart.png")
    assert not send("phone", attachments=["chart.png"]).is_error
    [got] = api.got
    assert got.path.endswith(method) and got.files["chart.png"] == Path("chart.png").read_bytes()


@pytest.mark.parametrize("via", CALLS)
def test_a_deny_rule_on_the_host_stops_a_send(open_session, api, via):
    session, (name, usual) = open_session(notify=api.urls, deny=["*(host:127.0.0.1)"]), CALLS[via]
    assert "forbids" in session.call_tool(name, {"text": "x", "via": via} | usual).text
    assert not api.got


def test_only_the_person_can_repeat_a_send_that_may_have_arrived(open_session, model, api):
    cards = []
    session = open_session(
        notify=api.urls, on_approval=lambda request: cards.append(request.preview.text) or True
    )
    api.answers += [(429, {}), (502, b"")]
    model.add(*[call("discord_send", text="Done!") for _ in range(3)])  # Three failures end a turn.
    assert "not sent again" in session.submit_message("Post it.").calls[2].result.text
    assert len(api.got) == 2
    model.add(call("discord_send", text="Done!"), "Sent.")
    assert session.submit_message("Try again.").calls[0].status == "done"
    assert ["may have arrived" in card for card in cards] == [False, False, True]


def test_a_send_that_was_given_up_on_goes_to_nobody_else(send, api, monkeypatch):
    monkeypatch.setattr(messages, "MAX_SECONDS", 0.5)
    over = threading.Event()
    monkeypatch.setattr(
        messages, "in_thread", lambda work: in_thread(lambda: (work(), over.set())[0])
    )
    api.answers.append("hang")
    assert "may have been sent" in send("bot", channel="ops, data").text
    api.ended.set()
    assert over.wait(20)
    assert len(api.got) <= 1
