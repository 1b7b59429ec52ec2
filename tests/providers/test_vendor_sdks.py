"""A vendor's SDK and our provider each send one request to one server. They must agree."""

import base64
import datetime
import json
import socket
import struct
import sys
import time
import zlib
from urllib.parse import unquote

import pytest

from seshat_jupyter.core.errors import ConfigError, ModelError
from seshat_jupyter.core.messages import ToolsAdded, ToolSchema
from seshat_jupyter.providers.endpoint import resolve_endpoint
from seshat_jupyter.testing.connection import Listener, Response

pytestmark = pytest.mark.slow

KEY = "dummy-key-0123456789"
SCHEMA = {"type": "object", "properties": {"code": {"type": "string"}}}
TOOL = {"name": "run_python", "description": "Run code."}
CACHED = {"cache_control": {"type": "ephemeral"}}
MESSAGES = {
    "max_tokens": 50,
    "system": [{"type": "text", "text": "Be brief.", **CACHED}],
    "messages": [{"role": "user", "content": [{"type": "text", "text": "Gö"}]}],
    "tools": [TOOL | {"input_schema": SCHEMA}],
    "thinking": {"type": "adaptive", "display": "summarized"},
    **CACHED,
}
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Gö"}]}
    ],
    "tools": [TOOL | {"type": "function", "parameters": SCHEMA, "strict": False}],
    "max_output_tokens": 50,
    "store": False,
    "reasoning": {"summary": "auto"},
    "include": ["reasoning.encrypted_content"],
}
CHAT = {
    "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Gö"}],
    "tools": [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}],
    "stream_options": {"include_usage": True},
}
CLAUDE_EVENTS = [
    {"type": "message_start", "message": {"usage": {"input_tokens": 9}}},
    {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hi."}},
    {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 2}},
    {"type": "message_stop"},
]
SAID = {"type": "message", "content": [{"type": "output_text", "text": "Hi."}]}
EVENTS = {
    "responses": [{"type": "response.completed", "response": {"output": [SAID]}}],
    "completions": [{"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}]}],
}
COMPARED = (
    *("authorization", "api-key", "x-api-key", "x-amz-security-token", "x-team"),
    *("anthropic-version", "anthropic-beta", "content-type"),
)


def frame(payload, **headers):
    """One message of AWS's event stream."""
    head = b""
    for name, value in headers.items():
        name = f":{name}-type".encode()
        head += bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value.encode()
    body = json.dumps(payload).encode()
    data = struct.pack(">II", 16 + len(head) + len(body), len(head))
    data += struct.pack(">I", zlib.crc32(data)) + head + body
    return data + struct.pack(">I", zlib.crc32(data))


def framed(event):
    encoded = base64.b64encode(json.dumps(event).encode()).decode()
    return frame({"bytes": encoded}, message="event", event="chunk")


def refusal(status, message):
    return Response(status, {}, [json.dumps({"message": message}).encode()])


class Vendor:
    """Answers in the format that the path asks for, unless `first` holds a response."""

    api_key = KEY

    def __init__(self):
        self.requests, self.first = [], []
        self.tokens, self.token_seconds = 0, 3600
        self.listener = Listener(self.respond)
        self.base_url = f"http://127.0.0.1:{self.listener.port}"

    def add(self, *responses):
        self.first += responses

    def respond(self, request):
        ending = request.path.partition("?")[0].rpartition("/")[2]
        if ending == "token":
            self.tokens += 1
            token = {"access_token": f"google-{self.tokens}", "expires_in": self.token_seconds}
            return Response(200, {}, [json.dumps(token).encode()])
        if not request.raw:
            return refusal(404, "No such path")
        self.requests.append(request)
        if self.first:
            return self.first.pop(0)
        if ending == "invoke-with-response-stream":
            whole = b"".join(map(framed, CLAUDE_EVENTS))
            return Response(200, {}, [whole[at : at + 50] for at in range(0, len(whole), 50)])
        events = [
            f"event: {event.get('type', '')}\ndata: {json.dumps(event)}\n\n".encode()
            for event in EVENTS.get(ending, CLAUDE_EVENTS)
        ]
        return Response(200, {"content-type": "text/event-stream"}, events)


@pytest.fixture
def vendor(monkeypatch):
    look_up = socket.getaddrinfo

    def only_loopback(host, *rest, **options):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            raise socket.gaierror(f"This test does not look up {host}")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    server = Vendor()
    yield server
    server.listener.close()


@pytest.fixture
def aws(monkeypatch):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "AKIDDUMMY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy-secret")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "dummy-session")


@pytest.fixture
def google(vendor, tmp_path, monkeypatch):
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "sales", "client_email": "a@b.invalid"}
    account |= {"private_key": key.decode(), "token_uri": f"{vendor.base_url}/token"}
    (tmp_path / "account.json").write_text(json.dumps(account))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "account.json"))
    monkeypatch.setenv("CLOUD_ML_REGION", "europe-west1")


@pytest.fixture
def az(tmp_path, monkeypatch):
    """Return `sign_in(token, seconds)`, which says what a stand-in for Azure's CLI prints."""
    program = tmp_path / "az"
    program.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\ncat {tmp_path}/token\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "AzureCliCredential")

    def sign_in(token, seconds=3600):
        content = {"accessToken": token, "expires_on": int(time.time() + seconds)}
        (tmp_path / "token").write_text(json.dumps(content))

    return sign_in


def agree(chat, resource, model, fields, *, apart=()):
    assert list(resource.create(model=model, stream=True, **fields))
    assert chat.say("Gö", max_output_tokens=50).message.text == "Hi."
    theirs, ours = chat.server.requests[-2:]
    assert unquote(ours.path) == unquote(theirs.path)
    assert ours.path.count("/") == theirs.path.count("/")
    assert ours.body == theirs.body
    for name in set(COMPARED) - set(apart):
        assert ours.headers.get(name) == theirs.headers.get(name), name
    return theirs, ours


def test_anthropic_through_a_gateway(talk, vendor):
    from anthropic import Anthropic

    address, headers = f"{vendor.base_url}/serving-endpoints/anthropic", {"X-Team": "data"}
    sdk = Anthropic(base_url=address, auth_token=KEY, default_headers=headers)
    options = {"api_key": None, "api_key_command": f"echo {KEY}", "headers": headers}
    agree(
        talk("anthropic:m", server=vendor, base_url=address, **options), sdk.messages, "m", MESSAGES
    )


def test_openai(talk, vendor):
    from openai import OpenAI

    sdk = OpenAI(base_url=f"{vendor.base_url}/v1", api_key=KEY)
    agree(talk("openai:m", server=vendor), sdk.responses, "m", RESPONSES)


@pytest.mark.parametrize(
    ("provider", "root"),
    [
        ("gemini", "/v1beta/openai"),
        ("deepseek", "/v1"),
        ("openrouter", "/api/v1"),
        ("compat", "/v1"),
    ],
)
def test_servers_whose_makers_say_to_use_openais_sdk(talk, vendor, provider, root):
    from openai import OpenAI

    sdk = OpenAI(base_url=vendor.base_url + root, api_key=KEY)
    agree(
        talk(f"{provider}:m", server=vendor), sdk.chat.completions, "m", CHAT | {"max_tokens": 50}
    )


@pytest.mark.parametrize(
    "ending", ["/", "/openai", "/openai/v1/", "/openai/responses?api-version=2025-04-01-preview"]
)
def test_azure_with_a_key(talk, vendor, ending):
    from openai import AzureOpenAI, omit

    sdk = AzureOpenAI(base_url=f"{vendor.base_url}/openai/v1", api_key=KEY, api_version="v1")
    chat = talk("azure:mine", server=vendor, base_url=vendor.base_url + ending)
    agree(chat, sdk.responses, "mine", RESPONSES | {"extra_query": {"api-version": omit}})


def test_azure_at_an_address_with_a_deployment(talk, vendor):
    from openai import AzureOpenAI

    sdk = AzureOpenAI(azure_endpoint=vendor.base_url, api_key=KEY, api_version="2024-10-21")
    address = f"{vendor.base_url}/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    chat = talk("azure:mine", server=vendor, base_url=address)
    agree(chat, sdk.chat.completions, "mine", CHAT | {"max_completion_tokens": 50})


def test_azure_with_entra_id(talk, vendor, az, tmp_path):
    from azure.identity import DefaultAzureCredential, get_bearer_token_provider
    from openai import OpenAI

    az("entra-1", seconds=100)
    scope = "https://cognitiveservices.azure.com/.default"
    token = get_bearer_token_provider(DefaultAzureCredential(), scope)
    sdk = OpenAI(base_url=f"{vendor.base_url}/openai/v1", api_key=token)
    chat = talk("azure:mine", server=vendor, api_key=None)
    agree(chat, sdk.responses, "mine", RESPONSES)
    assert len(set((tmp_path / "asked").read_text().splitlines())) == 1
    for printed in ("entra-2", "entra-3"):  # The first was about to end. The second lasts.
        az(printed)
        chat.say("More")
        assert vendor.requests[-1].headers["authorization"] == "Bearer entra-2"


@pytest.mark.parametrize(
    "model",
    ["eu.anthropic.claude-x", "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc"],
)
def test_bedrock_with_a_signature(talk, vendor, aws, model, monkeypatch):
    from anthropic import AnthropicBedrock
    from botocore import auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    monkeypatch.setattr(auth, "get_current_datetime", lambda: datetime.datetime(2026, 1, 2))
    sdk = AnthropicBedrock(base_url=vendor.base_url)
    chat = talk(f"bedrock:{model}", server=vendor, api_key=None)
    # Each signs its own headers and bytes, so the signatures are checked as AWS checks them.
    for sent in agree(chat, sdk.messages, model, MESSAGES, apart=["authorization"]):
        scope, signed, _ = sent.headers["authorization"].split(", ")
        assert scope.endswith("AKIDDUMMY/20260102/eu-west-1/bedrock/aws4_request")
        headers = {name: sent.headers[name] for name in signed.partition("=")[2].split(";")}
        again = AWSRequest("POST", vendor.base_url + sent.path, headers, sent.raw)
        credentials = Credentials("AKIDDUMMY", "dummy-secret", "dummy-session")
        auth.SigV4Auth(credentials, "bedrock", "eu-west-1").add_auth(again)
        assert sent.headers["authorization"] == again.headers["Authorization"]


def test_bedrock_with_an_api_key(talk, vendor, monkeypatch):
    from anthropic import AnthropicBedrock

    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", KEY)
    chat = talk("bedrock:m", server=vendor, api_key=None)
    agree(chat, AnthropicBedrock(base_url=vendor.base_url).messages, "m", MESSAGES)
    chat.say("More", ToolsAdded((ToolSchema("late", "", SCHEMA),)))
    assert chat.sent["anthropic_beta"]
    assert "anthropic-beta" not in vendor.requests[-1].headers


def test_bedrock_failures(talk, vendor, aws):
    busy = frame({"message": "Too many"}, message="exception", exception="throttlingException")
    chat = talk(
        "bedrock:m",
        refusal(403, "The security token included in the request is expired"),
        refusal(400, "Invalid API version: 2026-10-21"),
        refusal(400, "cache_control: Extra inputs are not permitted"),
        Response(200, {}, [framed(CLAUDE_EVENTS[0]), busy]),
        server=vendor,
        api_key=None,
    )
    assert chat.say("Go").message.text == "Hi."
    assert chat.sent["anthropic_version"] == "bedrock-2023-05-31"
    assert ("cache_control" in chat.sent, "cache_control" in chat.sent["system"][0]) == (
        False,
        True,
    )
    vendor.add(Response(200, {}, [framed(CLAUDE_EVENTS[0])[:-1] + b"?"]))
    with pytest.raises(ModelError, match="not a model's reply"):
        chat.say("More")
    vendor.add(*[refusal(403, "dummy-session may not invoke")] * 2)
    with pytest.raises(ModelError, match=r"from AWS \(\[hidden\] may not.*aws sso login"):
        chat.say("More")


def test_bedrock_renews_credentials_that_expire(talk, vendor, tmp_path, monkeypatch):
    def issue(name):
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(minutes=1)
        content = {"Version": 1, "AccessKeyId": name, "SecretAccessKey": "dummy-secret"}
        (tmp_path / "issued").write_text(json.dumps(content | {"Expiration": end.isoformat()}))

    profile = f"[default]\nregion = eu-north-1\ncredential_process = cat {tmp_path}/issued\n"
    (tmp_path / "config").write_text(profile)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    chat = talk("bedrock:m", server=vendor, api_key=None)
    for name in ("AKIDFIRST", "AKIDSECOND"):
        issue(name)
        chat.say("Go")
        assert f"={name}/" in vendor.requests[-1].headers["authorization"]
    assert "/eu-north-1/" in vendor.requests[-1].headers["authorization"]


def test_vertex(talk, vendor, google):
    from anthropic import AnthropicVertex

    sdk, model = (
        AnthropicVertex(base_url=f"{vendor.base_url}/v1", project_id="sales"),
        "claude-x@20260101",
    )
    chat = talk(f"vertex:{model}", server=vendor, api_key=None)
    both = agree(chat, sdk.messages, model, MESSAGES, apart=["authorization"])
    assert [sent.headers["authorization"] for sent in both] == [
        "Bearer google-1",
        "Bearer google-2",
    ]
    vendor.add(refusal(401, "Revoked"))
    vendor.token_seconds = 1
    chat.say("More")
    renewed = vendor.tokens
    chat.say("More")
    assert vendor.tokens > renewed > 2
    assert vendor.requests[-1].headers["authorization"] == f"Bearer google-{vendor.tokens}"


@pytest.mark.parametrize("region", ["global", "us", "eu", "us-east5"])
def test_the_clouds_own_addresses(vendor, monkeypatch, region):
    from anthropic import AnthropicBedrock, AnthropicVertex

    monkeypatch.setenv("AWS_REGION", region)
    monkeypatch.setenv("CLOUD_ML_REGION", region)
    for provider, sdk in (("bedrock", AnthropicBedrock), ("vertex", AnthropicVertex)):
        assert resolve_endpoint(provider, "m", None, None).address == str(sdk().base_url).rstrip(
            "/"
        )


@pytest.mark.parametrize(
    ("provider", "remedy"),
    [("bedrock", "aws sso login"), ("vertex", "gcloud auth"), ("azure", "az login")],
)
def test_nobody_is_signed_in(talk, vendor, monkeypatch, provider, remedy):
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    with pytest.raises(ModelError, match=f"Could not sign in.*{remedy}"):
        talk(f"{provider}:m", server=vendor, api_key=None).say("Go")
    assert not vendor.requests


@pytest.mark.parametrize(
    ("provider", "library"),
    [("bedrock", "botocore"), ("vertex", "google.auth"), ("azure", "azure.identity")],
)
def test_a_missing_library_names_its_extra(monkeypatch, provider, library):
    monkeypatch.setenv("CLOUD_ML_REGION", "global")
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ConfigError, match=rf"seshat-jupyter\[{provider}\]"):
        resolve_endpoint(provider, "m", "https://cloud.invalid", None)


@pytest.mark.parametrize("region", ["", "elsewhere.invalid/"])
@pytest.mark.parametrize(
    ("provider", "name"), [("bedrock", "AWS_REGION"), ("vertex", "CLOUD_ML_REGION")]
)
def test_a_region_is_never_guessed(monkeypatch, provider, name, region):
    monkeypatch.setenv(name, region)
    with pytest.raises(ConfigError, match=f"needs a region. Set {name}"):
        resolve_endpoint(provider, "m", None, None)
