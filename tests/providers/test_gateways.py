"""The settings `headers` and `api_key_command`, and a company's own certificates."""

import datetime
import ssl

import pytest

from seshat_jupyter import Client
from seshat_jupyter.core.errors import ConfigError, ModelError
from seshat_jupyter.core.settings import Settings
from seshat_jupyter.providers.credentials import command
from seshat_jupyter.runtime.state.models import choose_model
from seshat_jupyter.store.config import ProjectReview, is_trusted, load_settings, save_user_settings
from seshat_jupyter.testing import ScriptedModel, call, error


@pytest.fixture
def counting(tmp_path):
    """A command that prints another key each time."""
    return f"echo >> {tmp_path}/runs; echo minted-k3y-$(grep -c '' {tmp_path}/runs)"


def keys(chat):
    return [request.headers["authorization"] for request in chat.server.requests]


def test_a_key_is_kept_until_it_is_refused_or_old(talk, wire, counting, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-this-one")
    chat = talk(wire, "A", error(401, "expired"), "B", "C", api_key=None, api_key_command=counting)
    chat.say("1")
    chat.say("2")
    monkeypatch.setattr(command, "LIFETIME", 0)
    chat.say("3")
    assert keys(chat) == [f"Bearer minted-k3y-{number}" for number in (1, 1, 2, 3)]


def test_a_fresh_key_that_is_refused_is_reported_and_hidden(talk, counting):
    refused = error(401, "minted-k3y-1, minted-k3y-2 and t3am-s3cret are no good")
    options = {"api_key": None, "api_key_command": counting, "headers": {"X-A": "Key t3am-s3cret"}}
    chat = talk("compat", refused, refused, **options)
    with pytest.raises(
        ModelError, match=r"api_key_command \(\[hidden\], \[hidden\] and \[hidden\]"
    ):
        chat.say("Go")
    assert len(chat.server.requests) == 2


def test_a_fetched_key_goes_where_the_gateway_wants_it(talk, counting):
    wanted = error(400, "x-api-key header is required")
    chat = talk("anthropic", wanted, "Hi.", api_key=None, api_key_command=counting)
    chat.say("Go")
    sent = chat.server.requests[-1].headers
    assert (sent["x-api-key"], sent.get("authorization")) == ("minted-k3y-1", None)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("echo s3cret; echo log in first >&2; exit 3", "status 3: log in first"),
        ("true", "printed nothing"),
        ("echo Your key is s3cret", "the key alone"),
        ("""echo '{"token":"s3cret"}'""", "the key alone"),
        ("sleep 30", "did not end"),
    ],
)
def test_a_command_that_gives_no_key(talk, monkeypatch, written, words):
    monkeypatch.setattr(command, "LONGEST_RUN", 0.1 if "sleep" in written else 60)
    chat = talk("compat", api_key=None, api_key_command=written)
    with pytest.raises(ModelError, match=words) as caught:
        chat.say("Go")
    assert "s3cret" not in str(caught.value)
    assert not chat.server.requests


@pytest.mark.parametrize(
    "headers",
    [{"A": "s3cret\r\nB: 1"}, {"A b": "s3cret"}, {"A": "s3cret…"}, {"Host": "x"}, "s3cret"],
)
def test_bad_headers(headers):
    with pytest.raises(ConfigError, match="Bad headers") as caught:
        Settings().changed("test", headers=headers)
    assert "s3cret" not in str(caught.value)


def test_both_stay_with_their_provider_and_the_later_key_counts():
    given = Settings().changed("a", model="openai", headers="X-A: b: c", api_key_command="mint")
    choice = choose_model(given)
    assert (choice.headers, choice.api_key_command) == ((("x-a", "b: c"),), "mint")
    assert "mint" not in repr(given) + repr(choice)
    other = choose_model(given.changed("b", model="anthropic"))
    assert (other.headers, other.api_key_command) == ((), None)
    typed = given.changed("b", api_key="typed")
    assert (choose_model(typed).api_key, choose_model(typed).api_key_command) == ("typed", None)
    assert choose_model(typed.changed("c", api_key_command="mint")).api_key is None


def test_saving_another_provider_does_not_hand_them_over(tmp_path):
    given = {"api_key": "k-1", "api_key_command": "mint", "headers": {"X-A": "h-1"}}
    save_user_settings({"model": "openai:a", **given})
    save_user_settings({"model": "openai:b"})
    assert load_settings(tmp_path).headers
    path = save_user_settings({"model": "anthropic", "base_url": "https://other.invalid"})
    saved = load_settings(tmp_path)
    assert (saved.api_key, saved.api_key_command, saved.headers) == (None, None, None)
    assert saved.base_url == "https://other.invalid"
    assert all(word in path.read_text() for word in ("k-1", "mint", "h-1"))


def test_a_project_needs_trust_which_covers_its_script(tmp_path):
    (script := tmp_path / "mint.sh").write_text("echo a")
    (tmp_path / ".seshat").mkdir()
    text = f'api_key_command = "sh {script}"\nheaders = {{X-A = "b"}}\n'
    (tmp_path / ".seshat/config.toml").write_text(text)
    settings = load_settings(tmp_path)
    assert (settings.headers, settings.api_key_command) == (None, None)
    ProjectReview(tmp_path).trust()
    assert is_trusted(tmp_path)
    assert load_settings(tmp_path).headers == (("x-a", "b"),)
    script.write_text("echo b")
    assert load_settings(tmp_path).api_key_command is None


def test_the_model_never_reads_their_values(tmp_path):
    key, team = "fresh-7f3a9c1e5b2d", "team-91c4e7a0b3f6"
    (tmp_path / "a").write_text(key)
    (tmp_path / "b").write_text(team)
    code = f"print(open('{tmp_path}/a').read(), open('{tmp_path}/b').read())"
    with (
        ScriptedModel([call("run_python", code=code), "Done."]) as model,
        Client(
            model="compat:scripted",
            base_url=model.base_url,
            permission_mode="bypass",
            workspace=tmp_path,
            api_key_command=f"cat {tmp_path}/a",
            headers={"X-Team": team},
        ) as client,
    ):
        client.create_session().submit_message("Go")
    last = model.requests[-1]
    assert (last.headers["authorization"], last.headers["x-team"]) == (f"Bearer {key}", team)
    assert last.body["messages"][-1]["content"].count("[REDACTED") == 2
    assert key.encode() not in last.raw
    assert team.encode() not in last.raw


def test_the_systems_certificates_are_trusted(talk, tmp_path, monkeypatch):
    import ipaddress
    import threading
    from http.server import BaseHTTPRequestHandler, HTTPServer
    from types import SimpleNamespace

    from cryptography import x509
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Company"), datetime.timedelta(days=1)
    host = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    (pem := tmp_path / "company.pem").write_bytes(
        draft.add_extension(host, False).sign(key, hashes.SHA256()).public_bytes(forms.Encoding.PEM)
        + key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    )

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            body = b'{"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]}'
            self.send_response(200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        options = {"base_url": f"https://127.0.0.1:{server.server_port}", "context_window": 9000}
        with pytest.raises(ModelError, match="system's store"):
            talk("compat", **options).say("Go")
        # As on a Linux whose only store is this file.
        nowhere = SimpleNamespace(cafile=None, capath=None)
        monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: nowhere)
        monkeypatch.setattr("truststore._openssl._CA_FILE_CANDIDATES", [str(pem)])
        assert talk("compat", **options).say("Go").message.text == "Hi."
        server.shutdown()
