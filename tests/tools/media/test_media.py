import base64
import hashlib
import io
import re
import wave
from pathlib import Path

import pytest
from PIL import Image
from support.website import Site, answer, redirect

from seshat_jupyter.runtime.internals import state_of
from seshat_jupyter.testing import call
from seshat_jupyter.tools.media import speech

GENERATE, SPEAK, HEAR = "/v1/images/generations", "/v1/audio/speech", "/v1/audio/transcriptions"
KEY = "sk-proj-" + "a1B2c3D4" * 6


def digest(content):
    return hashlib.sha256(content).hexdigest()


def saved():
    return sorted(path.name for path in Path("media").glob("*"))


def test_images_are_saved_beside_what_is_there_shown_and_undone(studio, start):
    Path("media").mkdir()
    Path("media/a-café-cat.png").write_text("mine")
    session = start()
    arguments = {"prompt": "../A café cat!", "count": 3, "size": "1024 × 1536"}
    result = session.call_tool("generate_image", arguments)
    assert studio.sent() == {
        "model": "gpt-image-1.5", "prompt": "../A café cat!", "n": 3, "size": "1024x1536",
    }  # fmt: skip
    for number in (2, 3, 4):
        content = Path(name := f"media/a-café-cat-{number}.png").read_bytes()
        assert f"{name} (64x48, {len(content)} bytes, sha256 {digest(content)})" in result.text
    sheet = Image.open(io.BytesIO(result.view._repr_png_())).convert("RGB")
    assert {(0, 128, 128), (255, 165, 0), (128, 0, 128)} <= {c for _, c in sheet.getcolors()}
    session.undo()
    assert saved() == ["a-café-cat.png"]
    assert Path("media/a-café-cat.png").read_text() == "mine"


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("generate_image", {"prompt": " "}, "prompt is empty"),
        ("generate_image", {"prompt": "x" * 8_001}, "limit of 8,000"),
        ("generate_image", {"prompt": f"a sign with {KEY}"}, "holds a secret"),
        ("generate_image", {"prompt": "x", "count": 5}, "1 to 4"),
        ("generate_image", {"prompt": "x", "count": 0}, "1 to 4"),
        ("generate_image", {"prompt": "x", "size": "4097x1"}, "past 4096"),
        ("generate_image", {"prompt": "x", "size": "big"}, "1536x1024"),
        ("edit_image", {"prompt": "x"}, "name the file"),
        ("edit_image", {"prompt": "x", "image_asset_ids": ["a.png"] * 9}, "at most 8"),
        ("edit_image", {"prompt": "x", "image_asset_ids": ["gone.png"]}, "gone.png"),
        ("edit_image", {"prompt": "x", "image_asset_ids": ["fig"]}, "variable with a figure"),
        ("edit_image", {"prompt": "x", "image_asset_ids": ["notes.png"]}, "is not a PNG"),
        ("edit_image", {"prompt": "x", "image_asset_ids": ["huge"]}, "past the limit"),
        ("generate_audio", {"input": "x" * 4_097}, "limit of 4,096"),
        ("text_to_speech", {"input": "x", "instructions": "x" * 4_001}, "limit of 4,000"),
        ("text_to_speech", {"input": "x", "voice": "x" * 97}, "limit of 96"),
        ("text_to_speech", {"input": "x", "voice": "a\nb"}, "one line"),
        ("text_to_speech", {"input": "x", "format": "midi"}, "'flac'"),
        ("text_to_speech", {"input": "x", "speed": 4.1}, "0.25 to 4"),
        ("text_to_speech", {"input": "x", "speed": float("nan")}, "0.25 to 4"),
        ("speech_to_text", {"path": "notes.png"}, "holds no audio"),
        ("speech_to_text", {"path": "huge"}, "limit of 25 MB"),
        ("speech_to_text", {"path": "huge", "language": "German"}, "such as en"),
    ],
)
def test_bad_input_costs_no_request(studio, run, tool, arguments, cause):
    Path("notes.png").write_text("name,salary\n" * 20)
    with Path("huge").open("wb") as file:
        file.truncate(40_000_000)
    result = run(tool, **arguments)
    assert result.is_error
    assert cause in result.text
    assert not studio.visits


def test_a_blocked_folder_costs_no_request(studio, run):
    Path("media").write_text("a file")
    assert "media/, which is a file" in run("generate_image", prompt="x").text
    assert not studio.visits


def test_only_images_that_decode_are_kept_under_their_real_suffix(studio, run):
    cut = studio.picture()[:-40]
    studio.pages[GENERATE] = studio.images(cut, studio.picture("JPEG"), b"<svg/>")
    text = run("generate_image", prompt="x", count=4).text
    assert saved() == ["x.jpg"]
    assert text.count("does not decode") == 2
    assert "3 images of 4" in text


def test_base64_is_asked_for_unless_the_model_refuses_that(studio, run):
    for model in ("dall-e-3", "our-deployment"):
        assert not run("generate_image", prompt="x", model=model).is_error
    asked = [studio.sent(visit).get("response_format") for visit in studio.visits]
    assert asked == ["b64_json", "b64_json", None]


def test_an_image_at_a_url_is_fetched_without_the_key_and_within_the_address_rules(studio, start):
    urls = ["http://cdn.test/a", f"http://{studio.host}/private", "http://cdn.test/gone"]
    studio.pages[GENERATE] = studio.reply({"data": [{"url": url} for url in urls]})
    studio.pages["/a"] = answer(studio.picture("WEBP"), "image/webp")
    text = start(media_api_key=KEY).call_tool("generate_image", {"prompt": "x", "count": 3}).text
    assert saved() == ["x.webp"]
    assert "private_hosts" in text
    assert "HTTP 404" in text
    keys = [(visit.path, "authorization" in visit.headers) for visit in studio.visits]
    assert keys == [(GENERATE, True), ("/a", False), ("/gone", False)]


def test_failures_name_their_cause_and_are_not_retried(studio, start):
    blob = base64.b64encode(bytes(range(256)) * 4).decode()
    session = start(media_api_key="own-key-123456", privacy="off")
    for reply, cause in [
        (studio.error(401, "Incorrect key own-key-123456"), "Set media_api_key"),
        (studio.error(429, "Slow down"), "rate limit"),
        (studio.error(429, "You exceeded your current quota"), "out of credit"),
        (studio.error(400, f"Rejected by the safety system: {blob}"), "safety system"),
        (studio.error(503, "Busy"), "may have been billed"),
        (studio.error(200, "No GPU"), "No GPU"),
        (studio.reply({"data": []}), "0 images of 1"),
        (studio.reply({"data": [None]}), "no content"),
        (studio.reply({"data": [{"b64_json": "é"}]}), "does not decode"),
        (studio.reply({"images": [blob]}), "not a model's reply"),
        (answer("<title>Sign in</title>"), "Sign in"),
        (redirect("http://elsewhere.test/"), "redirects"),
        (answer(b" " * 18_000_000), "limit of 17 MiB"),
    ]:
        studio.pages[GENERATE], studio.visits = reply, []
        result = session.call_tool("generate_image", {"prompt": "x"})
        assert (result.is_error, len(studio.visits), saved()) == (True, 1, [])
        assert cause in result.text
        assert not re.search(f"own-key|{blob[:20]}", result.text)


def test_an_edit_uploads_files_and_figures_and_records_their_checksums(studio, start):
    from matplotlib.figure import Figure

    (figure := Figure((2, 2))).subplots().plot([1, 2])
    Path('my "photo".PNG').write_bytes(photo := studio.picture("JPEG"))
    Path("scan.tiff").write_bytes(scan := studio.picture("TIFF"))
    arguments = {"prompt": "Merge", "image_asset_ids": ['my "photo".PNG', "scan.tiff", "fig"]}
    text = start(namespace={"fig": figure}).call_tool("edit_image", arguments).text
    first, *others = studio.sent()["image[]"]
    assert first == ("1.jpg", "image/jpeg", photo)
    assert [Image.open(io.BytesIO(content)).format for *_, content in others] == ["PNG", "PNG"]
    assert all(digest(content) in text for content in (photo, scan, others[1][2]))
    assert saved() == ["merge.png"]


def test_a_turn_edits_its_one_image_and_logs_no_base64(studio, start, model, home):
    cards = []
    model.add(
        call("generate_image", prompt="cat"),
        call("edit_image", prompt="hat"),
        call("edit_image", prompt="which?"),
        call("text_to_speech", input="Hello", format="wav"),
        "Done.",
    )
    session = start(on_approval=lambda request: cards.append(request.preview.text) or True)
    response = session.submit_message("Draw.")
    assert [record.status for record in response.calls] == ["done", "done", "failed", "done"]
    cat = Path("media/cat.png").read_bytes()
    assert studio.sent(studio.visits[1])["image"] == [("1.png", "image/png", cat)]
    assert studio.url in cards[1]
    assert f"Uploads media/cat.png ({len(cat)} bytes, sha256 {digest(cat)})" in cards[1]
    for record in (
        state_of(session).conversation.log.path.read_text(),
        model.requests[-1].raw.decode(),
    ):
        assert digest(cat) in record
        assert not re.search("iVBORw0K|UklGR", record)


@pytest.mark.parametrize("format", ["mp3", "wav", "pcm", "opus", "aac", "flac"])
def test_speech_is_saved_and_gets_a_player(studio, run, format):
    result = run("text_to_speech", input='"><b>Hi', format=format, speed=2, voice="nova")
    assert (audio := Path(f"media/b-hi.{format}").read_bytes()) == studio.sound(format)
    assert digest(audio) in result.text
    assert (studio.sent()["voice"], studio.sent()["speed"]) == ("nova", 2)
    markup = result.view._repr_mimebundle_()["text/html"]
    played = re.fullmatch(r'<audio controls src="data:audio/\w+;base64,(.+)"></audio>', markup)
    assert base64.b64decode(played[1]) == studio.sound("wav" if format == "pcm" else format)


@pytest.mark.parametrize("format", ["mp3", "pcm"])
def test_what_is_not_audio_is_not_kept(studio, run, format, monkeypatch):
    monkeypatch.setattr(speech, "MAX_SPEECH_BYTES", 9_000)
    tagged_text = b"ID3\4\0\0\0\0\0\0" + b"text" * 30
    for body in (b"", b'{"error": "no voice"} ', b"<html>", tagged_text, studio.sound("wav")):
        studio.pages[SPEAK] = answer(body, "audio/mpeg")
        result = run("text_to_speech", input="x", format=format)
        assert re.search("not audio|past the limit", result.text)
        assert saved() == []


def test_audio_in_another_format_is_named_for_what_it_is(studio, run):
    studio.pages[SPEAK] = answer(studio.sound("wav"), "audio/mpeg")
    assert "sent wav, not mp3" in run("text_to_speech", input="x").text
    with wave.open("media/x.wav") as file:
        assert file.getnframes() == 24_000


@pytest.mark.parametrize("format", ["mp3", "wav", "opus", "m4a"])
def test_a_recording_is_transcribed_whatever_its_name(studio, run, format):
    Path("Memo 1.dat").write_bytes(audio := studio.sound(format))
    text = run("speech_to_text", path="Memo 1.dat", language="de-DE").text
    assert text.startswith("Grüße aus Köln.")
    assert digest(audio) in text
    assert (studio.sent()["file"][0][2], studio.sent()["language"]) == (audio, "de")
    assert Path("media/memo-1-transcript.txt").read_text("utf-8") == "Grüße aus Köln.\n"


def test_silent_and_long_recordings(studio, run):
    Path("a.wav").write_bytes(studio.sound("wav"))
    studio.pages[HEAR] = studio.reply({"text": " "})
    assert "No speech" in run("speech_to_text", path="a.wav").text
    studio.pages[HEAR] = studio.reply({"text": "word " * 20_000})
    assert len(run("speech_to_text", path="a.wav").text) < 11_000
    assert Path("media/a-transcript.txt").read_text().count("word") == 20_000


def test_schema_privacy_uploads_nothing(studio, start):
    Path("a.wav").write_bytes(studio.sound("wav"))
    Path("a.png").write_bytes(studio.picture())
    session = start(privacy="schema")
    edit = session.call_tool("edit_image", {"prompt": "x", "image_asset_ids": ["a.png"]})
    assert "no image is uploaded" in edit.without_values
    assert "no audio is uploaded" in session.call_tool("speech_to_text", {"path": "a.wav"}).text
    assert not studio.visits
    assert "media/x.png" in session.call_tool("generate_image", {"prompt": "x"}).without_values


def test_a_key_goes_only_where_it_was_given_for(studio, start, monkeypatch):
    def key_sent(session, site=studio):
        site.visits.clear()
        result = session.call_tool("text_to_speech", {"input": "x"})
        return site.visits[0].headers.get("authorization") if site.visits else result.text

    other = Site()
    elsewhere = f"http://{other.host}/v1"
    try:
        assert "%agent_config speech_model=" in key_sent(start(speech_model=None))
        assert "OPENAI_API_KEY" in key_sent(start(media_base_url=None))
        monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
        assert key_sent(start(media_base_url=None)) == "Bearer for-openai"
        assert key_sent(start(media_base_url=elsewhere), other) is None
        session = start(media_api_key="for-studio")
        assert key_sent(session) == "Bearer for-studio"
        session.configure(media_base_url=elsewhere)
        assert key_sent(session, other) is None
        session.configure(media_api_key="for-other")
        assert key_sent(session, other) == "Bearer for-other"
        monkeypatch.setenv("OPENAI_BASE_URL", elsewhere)
        assert "It needs a key" in key_sent(start(media_base_url=None))
        Path(".seshat").mkdir()
        Path(".seshat/config.toml").write_text(f'media_base_url = "{elsewhere}"')
        monkeypatch.setenv("SESHAT_MEDIA_API_KEY", "for-the-untrusted-project")
        assert "It needs a key" in key_sent(start(media_base_url=None))
    finally:
        other.close()


@pytest.mark.parametrize(
    "rule", ["*(host:127.0.0.1)", "*(path:media/**)", "*(path:*.txt)", "*(path:a.wav)"]
)
def test_deny_rules_bind_on_host_source_and_result(studio, start, rule):
    Path("a.wav").write_bytes(studio.sound("wav"))
    assert "forbids" in start(deny=[rule]).call_tool("speech_to_text", {"path": "a.wav"}).text
    assert not studio.visits
    assert (
        not start(deny=["*(host:a.test)"]).call_tool("speech_to_text", {"path": "a.wav"}).is_error
    )


def test_accept_edits_does_not_accept_spending(studio, start, model):
    model.add(call("generate_image", prompt="cat"), "No.")
    response = start(permission_mode="accept_edits").submit_message("Draw.")
    assert (response.calls[0].status, studio.visits) == ("denied", [])


@pytest.mark.parametrize(
    ("rule", "status"), [("*(host:127.0.0.1)", "failed"), ("generate_image", "done")]
)
def test_an_ask_rule_is_never_passed_unasked(studio, start, model, rule, status):
    model.add(call("generate_image", prompt="cat"), "So.")
    session = start(allow=["generate_image"], ask=[rule], on_approval=lambda request: True)
    assert session.submit_message("Draw.").calls[0].status == status
    assert len(studio.visits) == (status == "done")
