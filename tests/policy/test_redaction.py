import collections
import dataclasses
import html
import json
import random
import reprlib
import string
import subprocess
import sys
import types
from html.parser import HTMLParser
from urllib.parse import quote, quote_plus

import pytest

from seshat_jupyter.core.text import clip
from seshat_jupyter.policy.redaction import Redactor, has_placeholder, is_secret_name


def made_up(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(seed).choices(alphabet, k=length))


RANDOM = made_up(32, seed=1)
AWKWARD = "Zq7 <b>&'\"\\é/@" + made_up(12, seed=2)
KEYS = [
    ("ANTHROPIC_API_KEY", "sk-" + "ant-api03-" + made_up(90)),
    ("OPENAI_API_KEY", "sk-" + made_up(48)),
    ("OPENAI_API_KEY", "sk-" + "proj-" + made_up(40) + "_-" + made_up(40)),
    ("AWS_ACCESS_KEY_ID", "AK" + "IA" + made_up(16, string.ascii_uppercase + "234567")),
    ("GITHUB_TOKEN", "gh" + "p_" + made_up(36)),
    ("GITHUB_TOKEN", "github" + "_pat_" + made_up(82)),
    ("GOOGLE_API_KEY", "AI" + "za" + made_up(35)),
    ("SLACK_TOKEN", "xo" + "xb-1234-5678-" + made_up(24)),
    ("HF_TOKEN", "hf" + "_" + made_up(34)),
    ("STRIPE_KEY", "sk" + "_live_" + made_up(24)),
    ("JWT", ".".join(["ey" + "J" + made_up(20), "ey" + "J" + made_up(30), made_up(43)])),
]
PEM_BODY = [made_up(64, seed=seed) for seed in range(3)] + ["Ab=="]
PEM = [f"-----{word} RSA " + "PRIVATE KEY-----" for word in ("BEGIN", "END")]


def redact(text):
    return Redactor().redact(text)


@pytest.mark.parametrize(("name", "key"), KEYS, ids=[name for name, _ in KEYS])
def test_known_shapes(name, key):
    for frame in ["{}", "Use {}.", "<td>{}</td>", "['{}']", "a\\n{}", "\x1b[33m{}\x1b[0m"]:
        assert redact(frame.format(key)) == frame.format(f"[REDACTED:{name}]")


@pytest.mark.parametrize("gap", ["\n", "\r\n", "\\n", "<br>"])
def test_private_keys_whole_and_cut(gap):
    whole = gap.join([PEM[0], *PEM_BODY, PEM[1]])
    assert redact(f"a {whole} b") == "a [REDACTED:PRIVATE_KEY] b"
    assert redact(gap.join([PEM[0], *PEM_BODY[:2]]) + "…") == "[REDACTED:PRIVATE_KEY]…"


@pytest.mark.parametrize(
    ("frame", "secret", "name"),
    [
        ('password = "{}"', "correct horse", "password"),
        ("password: str = '{}'", "postgres", "password"),
        ('password = """{}"""', "a'b", "password"),
        ('password = "{}"  # x', 'a\\"b<c', "password"),
        ('connect(user="me", password="{}")', "postgres", "password"),
        ('os.environ["OPENAI_API_KEY"] = "{}"', "abc", "OPENAI_API_KEY"),
        ('{{"api_key": "{}", "n": 1}}', "abc", "api_key"),
        ('{{\\"apiKey\\": \\"{}\\"}}', "abc", "apiKey"),
        ("<pre>secret = &quot;{}&quot;</pre>", "a&amp;b", "secret"),
        ("%env X_TOKEN={}", "abcdef", "X_TOKEN"),
        ("%env X_TOKEN {}", "abcdef", "X_TOKEN"),
        ("A=1\nDB_PASSWORD={}\nB=2", "postgres", "DB_PASSWORD"),
        ("'A=1\\nDB_PASSWORD={}\\nB=2'", "postgres", "DB_PASSWORD"),
        ("export PGPASSWORD={}", "p&ss;w#rd!", "PGPASSWORD"),
        ("db:\n  password: {}\n  port: 1", "postgres", "password"),
        ("aws_secret_access_key = {}", made_up(20) + "/+" + made_up(18), "aws_secret_access_key"),
        ("host=db password={} dbname=x", "postgres", "password"),
        ("Server=db;UID=me;PWD={};Encrypt=yes", "postgres", "PWD"),
        ("AccountName=a;AccountKey={};Suffix=b", RANDOM + "==", "AccountKey"),
        ("mysql --password={} -h db", "postgres", "password"),
        ("login --token {}", RANDOM, "token"),
        ('<a href="/x?api_key={}&amp;n=1">a</a>', "abc123", "api_key"),
        ('token = "{}"', RANDOM, "token"),
        ('FRED_KEY = "{}"', made_up(32, "0123456789abcdef"), "FRED_KEY"),
        ("{{'api_key': '{}...", RANDOM, "api_key"),
        ("postgresql://postgres:{}@db/postgres", "postgres", "password"),
        ("redis://:{}@db:6379 me@x.org", "p@ss:w#rd", "password"),
        ("Authorization: Bearer {}", "abc123", "authorization"),
        ("{{'Authorization': 'Basic {}'}}", "dXNlcjpwdw==", "authorization"),
        ("-H 'X: Bearer {}'", RANDOM, "authorization"),
    ],
)
def test_a_secret_beside_its_name(frame, secret, name):
    assert redact(frame.format(secret)) == frame.format(f"[REDACTED:{name}]")


ORDINARY = """\
token = "the"
tokens = ["the", "cat"]
token = "internationalization"
complete(max_tokens=500, token=token, n=1)
pad_token = "[PAD]"
PAD_TOKEN = "pad"
key = "region"
sort_key = "created_at"
SORT_KEY = "created_at"
s3_key = "exports/2024/part-0001a.parquet"
PWD=/home/me/work
OLDPWD=/srv
TOKENIZERS_PARALLELISM=false
password = os.environ["X"]
password = getpass("Password: ") or input("Again: ")
PASSWORD=os.getenv("PASSWORD")
password = pw
password = password1
api_key = settings.openai_v2
connect(user=user, password=password)
connect(password=pw, host=h)
    password=pw,
    api_key=openai_api_key
def connect(password: str, api_key: str | None = None):
    password: SecretStr
print("password:", password, "end")
url = f"postgresql://{user}:{password}@{host}/db"
headers = {"Authorization": f"Bearer {token}"}
password = f"{secret}"
API_KEY=${API_KEY}
api_key = "<your key>"
api_key = "OPENAI_API_KEY"
password = ""
df[df.password == other]
df["password"] = df["password"].str.len()
df["has_password"] = "yes"
dtype={"password": "string"}
email (text), password (text), token (int)
- password: text, 3 distinct
password: text → float
api_key: str, 51 characters
{'password': 12, 'secret': 0.25}
The secret: always look at the data first.
Error: invalid password: authentication failed for user
first_pass = "done"
sha = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
key = "123e4567-e89b-12d3-a456-426614174000"
<div class="sk-toggleable__label-arrow" id="sk-estimator-id-12">risk-assessmentforthewholeyear</div>
<a href="/x?password=" class="y">password="</a><a class="z">
http://localhost:8888/lab?user=me@example.org
http://localhost:8888?user=me@example.org
ssh://git@example.org:22/repo
the bearer of bad news
""".splitlines()


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_text_is_unharmed(line):
    assert redact(line) == line


def test_names():
    secret = "password DB_PASSWORD apiKey OPENAI_API_KEY_2 client_secret HF_TOKEN token db_pass"
    plain = "tokens max_tokens pad_token key sort_key PWD OLDPWD author passenger PASSWORD_FILE"
    assert [name for name in f"{secret} {plain}".split() if is_secret_name(name)] == secret.split()


@pytest.mark.parametrize(
    "write",
    [
        str,
        lambda value: repr(value)[1:-1],
        lambda value: repr(value.encode())[2:-1],
        lambda value: json.dumps(value)[1:-1],
        lambda value: html.escape(repr(value)[1:-1]),
        quote,
        quote_plus,
        html.escape,
    ],
)
def test_a_learned_value_in_every_form(write):
    redactor = Redactor()
    redactor.learn("my key", AWKWARD)
    assert redactor.redact(f"a {write(AWKWARD)} b") == "a [REDACTED:my_key] b"


def test_a_learned_value_cut_short():
    redactor, mark = Redactor(), "[REDACTED:k]"
    redactor.learn("k", RANDOM)
    assert redactor.redact(f"0  {RANDOM[:20]}...  1") == f"0  {mark}...  1"
    assert redactor.redact(f"'{RANDOM[:9]}'…") == f"'{mark}'…"
    assert redactor.redact(reprlib.repr(RANDOM)) == f"'{mark}...{mark}'"
    assert redactor.redact(clip(RANDOM, 24)) == f"{mark}\n[… 8 characters left out …]\n{mark}"
    redactor.learn("password", "postgres123")
    assert redactor.redact("Connecting to postgres...") == "Connecting to postgres..."


def test_a_learned_private_key_is_hidden_line_by_line():
    redactor = Redactor()
    redactor.learn_variables({"private_key": "\n".join([PEM[0], *PEM_BODY, PEM[1]])})
    assert redactor.redact(PEM_BODY[1]) == "[REDACTED:private_key]"


def test_a_weak_password_is_hidden_only_as_the_value():
    redactor = Redactor()
    redactor.learn_environment({"PGPASSWORD": "postgres"})
    assert redactor.redact("postgres is up; Login(password=postgres, user=postgres)") == (
        "postgres is up; Login(password=[REDACTED:password], user=postgres)"
    )


def test_learning_the_environment():
    redactor = Redactor()
    plain = {"PWD": "/srv/Project1", "GOOGLE_CREDENTIALS": "/srv/Key2024a.json", "X_TOKEN": ""}
    redactor.learn_environment(plain | {"MY_TOKEN": RANDOM, "DB": "mysql://me:Hunter22@db/x"})
    assert redactor.redact(f"{RANDOM} Hunter22") == "[REDACTED:MY_TOKEN] [REDACTED:password]"
    assert redactor.redact(" ".join(plain.values())) == " ".join(plain.values())


@dataclasses.dataclass(slots=True)
class Slotted:
    password: str


@pytest.mark.parametrize(
    "variables",
    [
        {"password": RANDOM},
        {"password": RANDOM.encode()},
        {"config": {"db": {"password": RANDOM}}},
        {"config": types.SimpleNamespace(db=Slotted(RANDOM))},
        {"login": collections.namedtuple("Login", "password")(RANDOM)},
        {"secrets": {"weather": RANDOM}},
        {"headers": {"Authorization": f"Bearer {RANDOM}"}},
        {f"d{n}": dict.fromkeys(map(str, range(300))) for n in range(200)}
        | {"config": {"password": RANDOM}},
    ],
    ids=lambda variables: list(variables)[-1],
)
def test_learning_variables(variables):
    redactor = Redactor()
    redactor.learn_variables(variables | {"token": "tokenization", "digest": made_up(32)})
    redactor.learn_variables({})
    hidden, *rest = redactor.redact(f"{RANDOM} tokenization {made_up(32)}").split()
    assert has_placeholder(hidden)
    assert rest == ["tokenization", made_up(32)]


def test_learning_runs_none_of_the_persons_code():
    calls = []

    def spy(*arguments):
        calls.append(arguments[1:])

    names = "__getattribute__ __iter__ __len__ __str__ __getitem__ __eq__ items strip"
    members = dict.fromkeys(names.split(), spy) | {"password": property(spy)}
    redactor = Redactor()
    redactor.learn_variables(
        {
            "a": type("Thing", (), members | {"__dict__": property(spy)})(),
            "b": type("Settings", (dict,), members)(secret=type("Text", (str,), members)(RANDOM)),
        }
    )
    assert calls == []
    assert redactor.redact(RANDOM) == "[REDACTED:secret]"


def test_many_variables_do_not_push_out_the_environment():
    redactor = Redactor()
    redactor.learn_environment({"MY_TOKEN": RANDOM})
    for step in range(300):
        redactor.learn_variables({"password": made_up(20, seed=step + 5)})
    assert redactor.redact(f"{RANDOM} {made_up(20, seed=304)}") == (
        "[REDACTED:MY_TOKEN] [REDACTED:password]"
    )


def test_data():
    name, key = KEYS[0]
    data = {"a": [key, 1, None, ("x",)], "password": "postgres", "token": "the", key: True}
    before, mark = json.dumps(data), f"[REDACTED:{name}]"
    assert Redactor().redact_data(data) == {
        "a": [mark, 1, None, ("x",)],
        "password": "[REDACTED:password]",
        "token": "the",
        mark: True,
    }
    assert json.dumps(data) == before


def test_placeholders():
    assert has_placeholder("x = '[REDACTED:OPENAI_API_KEY]'")
    assert not has_placeholder("x = '[REDACTED]' + '[REDACTED: ' + name")


def markup(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, *dict(attributes)))
    parser.handle_endtag = found.append
    parser.feed(page)
    return found


def test_random_texts_lose_their_secrets_once_and_keep_their_markup():
    chance, redactor = random.Random(7), Redactor()
    redactor.learn("k", AWKWARD)
    redactor.learn("password", "REDACTED:k")
    secrets = [AWKWARD, *(key for _, key in KEYS)]
    noise = [*"\"'=:@ \n&;,<>[]", "password", "password=", "://u:", "...", "Bearer ", "x1", PEM[0]]
    for _ in range(1_000):
        pieces = chance.choices(noise, k=12) + chance.choices(ORDINARY, k=1)
        pieces += [f" {secret} " for secret in chance.sample(secrets, 2)]
        chance.shuffle(pieces)
        once = redactor.redact(text := "".join(pieces))
        assert not any(secret in once for secret in secrets), text
        assert redactor.redact(once) == once, text
        cells = (html.escape("".join(pieces[start : start + 5])) for start in (0, 5, 10))
        page = '<tr><td title="{}" id="a">{}</td><td class="b">{}</td></tr>'.format(*cells)
        redacted = redactor.redact(page)
        assert markup(redacted) == markup(page), page
        assert not any(html.escape(secret) in redacted for secret in secrets), page


@pytest.mark.parametrize("unit", ["token=", "eyJ-", "://a:", "pass", 'token="\\', "a...", PEM[0]])
def test_repetitive_text_does_not_hide_what_follows(unit):
    # Quadratic work on this much text would run into the suite's timeout.
    name, key = KEYS[0]
    assert redact(unit * 50_000 + f"\n\n{key}").endswith(f"[REDACTED:{name}]")


def test_importing_compiles_no_pattern():
    code = (
        "from seshat_jupyter.policy.redaction import Redactor, names;"
        "Redactor().redact('an ordinary line'); print(names.compiled.cache_info().currsize)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "0"


@pytest.mark.parametrize("name", ["CLICKHOUSE_PASSWORD", "REDIS_PASSWORD"])
def test_a_name_that_only_ends_like_a_flag_is_a_secret(name):
    redactor = Redactor()
    redactor.learn_environment({name: "plum-tree-4417"})
    assert "plum-tree-4417" not in redactor.redact("It is plum-tree-4417.")


def test_a_key_that_was_clean_is_hidden_once_it_is_learned():
    redactor, data = Redactor(), {"q7Zp2Lm9Xw4Rt8Vb": 1}
    assert redactor.redact_data(data) == data
    redactor.learn("TOKEN", "q7Zp2Lm9Xw4Rt8Vb")
    assert redactor.redact_data(data) == {"[REDACTED:TOKEN]": 1}


@pytest.mark.parametrize("data", [{"q7Zp2Lm9Xw4Rt8Vb": 1}, {"seen": "q7Zp2Lm9Xw4Rt8Vb"}])
def test_what_was_clean_is_hidden_once_the_middle_of_a_known_column_holds_it(data):
    import pandas as pd

    redactor = Redactor()
    users = pd.DataFrame({"api_key": [f"k{n:03}Zp2Lm9Xw4Rt8" for n in range(500)]})
    redactor.learn_variables({"users": users})
    assert redactor.redact_data(data) == data
    users.loc[250, "api_key"] = "q7Zp2Lm9Xw4Rt8Vb"
    redactor.learn_variables({"users": users})
    assert "q7Zp2" not in str(redactor.redact_data(data))
