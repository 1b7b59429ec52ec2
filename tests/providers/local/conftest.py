"""A tiny random model, and a stand-in hub on loopback that serves it."""

import contextlib
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest

from seshat_jupyter.providers.local import hub as hub_module
from seshat_jupyter.providers.local.catalogue import MODELS
from seshat_jupyter.providers.local.worker import convert

CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
WIDTH, KEY_WIDTH, INNER = 64, 32, 96


def byte_tokens():
    """Byte-level BPE spells each byte as a printable character."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    return [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]


def safetensors(weights):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, values in weights.items():
        raw = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": offsets}
        data += raw
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data


@pytest.fixture(scope="session")
def checkpoint():
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    tokens = [*special, *byte_tokens(), "ab"]
    shapes = {
        "embed_tokens": (len(tokens), WIDTH),
        "norm": (WIDTH,),
        "layers.0.input_layernorm": (WIDTH,),
        "layers.0.post_attention_layernorm": (WIDTH,),
        "layers.0.self_attn.q_proj": (WIDTH, WIDTH),
        "layers.0.self_attn.k_proj": (KEY_WIDTH, WIDTH),
        "layers.0.self_attn.v_proj": (KEY_WIDTH, WIDTH),
        "layers.0.self_attn.o_proj": (WIDTH, WIDTH),
        "layers.0.mlp.gate_proj": (INNER, WIDTH),
        "layers.0.mlp.up_proj": (INNER, WIDTH),
        "layers.0.mlp.down_proj": (WIDTH, INNER),
    }
    random = np.random.default_rng(0)
    # Multiples of 1/64 below 1 are exact in bfloat16.
    weights = {
        f"model.{name}.weight": (random.integers(-63, 64, shape) / 64).astype(np.float32)
        for name, shape in shapes.items()
    }
    # All logits but those of ASCII letters are zero, so the model babbles valid text for ever.
    silent = [not (token.isascii() and token.isalpha()) for token in tokens]
    weights["lm_head.weight"] = weights["model.embed_tokens.weight"].copy()
    weights["lm_head.weight"][silent] = 0
    documents = {
        "config.json": {
            "model_type": "llama",
            "vocab_size": len(tokens),
            "max_position_embeddings": 2048,
            "hidden_size": WIDTH,
            "intermediate_size": INNER,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "rms_norm_eps": 1e-5,
            "rope_theta": 10000,
            "bos_token_id": 1,
            "eos_token_id": 2,
        },
        "tokenizer.json": {
            "model": {"vocab": {text: i for i, text in enumerate(tokens)}, "merges": ["a b"]},
            "added_tokens": [
                {"id": i, "content": text, "special": True} for i, text in enumerate(special)
            ],
        },
        "tokenizer_config.json": {"chat_template": CHATML},
    }
    files = {name: json.dumps(document).encode() for name, document in documents.items()}
    named = list(weights.items())
    shards = {
        "config.json": json.dumps(documents["config.json"] | {"model_type": "smollm3"}).encode(),
        "tokenizer.json": files["tokenizer.json"],
        "chat_template.jinja": CHATML.encode(),
        "model-00001-of-00002.safetensors": safetensors(dict(named[:5])),
        "model-00002-of-00002.safetensors": safetensors(dict(named[5:])),
    }
    files["model.safetensors"] = safetensors(weights)
    return SimpleNamespace(weights=weights, files=files, shards=shards)


@pytest.fixture(scope="session")
def tiny_model(checkpoint, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny") / "my modèls"
    folder.mkdir()
    for name, content in checkpoint.files.items():
        (folder / name).write_bytes(content)
    sources = {name: str(folder / name) for name in checkpoint.files}
    target = folder / "tiny.gguf"
    convert.run(lambda _: None, sources=sources, target=str(target), title="t", quantization="Q8_0")
    return target


@pytest.fixture
def allows():
    """Whether a grammar allows a text. No rule of ours recurs, so each is a regular expression."""

    def pattern(rules, name):
        def convert(token):
            if token[0].startswith('"'):
                return f"(?:{re.escape(json.loads(token[0]))})"
            return f"(?:{pattern(rules, token[0])})" if token[0] in rules else token[0].strip()

        return re.sub(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^]\\])*]|[a-z]+| ', convert, rules[name])

    def allows(grammar, text):
        rules = dict(re.findall(r"(?m)^(\w+) *::=(.*)", grammar))
        return bool(re.fullmatch(pattern(rules, "root"), text))

    return allows


class Hub(ThreadingHTTPServer):
    """Like Hugging Face's, it serves JSON itself and redirects to storage for the weights."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.files = {}
        self.statuses = {}
        self.requests = []
        self.honours_ranges = True
        self.damage = lambda content: content
        self.cut_after = None
        self.stall_after = None
        self.released = threading.Event()
        self.logins = set()
        self.storage = ""

    def start(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def publish(self, model, files):
        repository = MODELS[model].repository
        self.files |= {f"/{repository}/resolve/main/{n}": data for n, data in files.items()}

    def refuse(self, model, status):
        self.statuses[MODELS[model].repository] = status

    @property
    def ranges(self):
        """The Range header of each request for weights."""
        return [wanted for path, wanted in self.requests if path.startswith("/storage")]


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.removeprefix("/storage")
        hub.requests.append((self.path, self.headers["Range"]))
        hub.logins.add(self.headers["Authorization"])
        content = hub.files.get(path)
        status = hub.statuses.get(path[1:].partition("/resolve")[0])
        if status or content is None:
            self.answer(status or 404, {"Content-Length": 0})
        elif path.endswith(".json"):
            tag = hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()
            self.send_file(content, tag)
        elif path == self.path:
            tag = hashlib.sha256(content).hexdigest()
            linked = {"X-Linked-Size": len(content), "X-Linked-ETag": f'"{tag}"'}
            self.answer(
                302, {"Location": f"{hub.storage}/storage{path}", "Content-Length": 0, **linked}
            )
        else:
            self.send_file(content, "f" * 64)

    do_HEAD = do_GET

    def send_file(self, content, tag):
        hub, wanted = self.server, self.headers["Range"]
        start = int(wanted[6:-1]) if wanted and hub.honours_ranges else 0
        body = (hub.damage(content) if self.command == "GET" else content)[start:]
        self.answer(206 if start else 200, {"Content-Length": len(body), "ETag": f'"{tag}"'})
        if self.command == "GET":
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body[: hub.cut_after or hub.stall_after])
                if hub.stall_after:
                    rest = body[hub.stall_after :]
                    hub.released.wait()
                    self.wfile.write(rest)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(home, monkeypatch):
    """In every test, so that none can reach the real hub."""
    with Hub() as server:
        server.start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(hub_module, "RETRY_DELAYS", (0, 0))
        yield server
        server.released.set()
        server.shutdown()
