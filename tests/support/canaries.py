"""Ordinary places for a secret: the cell that puts `CANARY` there, and code that reads it back."""

IMPORTS = """\
import collections, configparser, dataclasses, io, json, os, types, urllib.parse
import pandas as pd, polars as pl, pyarrow as pa, pydantic, requests, sqlalchemy"""

_INI = "configparser.ConfigParser(interpolation=None)"
PLACES = [
    ('pwd = "CANARY"', "pwd"),
    ('PWD = "CANARY"', "PWD"),
    ('pw = "CANARY"', "pw"),
    ('dbPass = "CANARY"', "dbPass"),
    ('password_reader = "CANARY"', "password_reader"),
    ('_passphrase = b"CANARY"', "_passphrase.decode()"),
    ('fred_key = "HEX"', "fred_key"),
    ('key = "HEX"', "key"),
    ('token_census = "HEX"', "token_census"),
    ('keys = {"noaa": "HEX"}', "keys['noaa']"),
    ('auth = ("svc", "CANARY")', "auth[1]"),
    ('creds = ["svc", "CANARY"]', "creds[-1]"),
    ('login = {"user": "svc", "pass": "CANARY"}', "login['pass']"),
    ('passwords = ["CANARY", "other-1"]', "passwords[0]"),
    ('secrets = {"warehouse": "CANARY"}', "secrets['warehouse']"),
    ('conns = [{"host": "db", "password": "CANARY"}]', "conns[0]['password']"),
    ('deep = {"a": [{"b": ({"c": {"d": {"secret": "CANARY"}}},)}]}',
     "deep['a'][0]['b'][0]['c']['d']['secret']"),
    ('pairs = [("user", "svc"), ("password", "CANARY")]', "pairs[1][1]"),
    ('env = [{"name": "DB_PASSWORD", "value": "CANARY"}]', "env[0]['value']"),
    ('queue = collections.deque([{"api_key": "CANARY"}])', "queue[0]['api_key']"),
    ('chain = collections.ChainMap({}, {"password": "CANARY"})', "chain['password']"),
    ('frozen = types.MappingProxyType({"password": "CANARY"})', "frozen['password']"),
    ('args = types.SimpleNamespace(db=[types.SimpleNamespace(pwd="CANARY")])', "args.db[0].pwd"),
    ('row = collections.namedtuple("Row", "user passwd")("svc", "CANARY")', "row[1]"),
    ('class Config:\n    DB_PASSWORD = "CANARY"', "Config.DB_PASSWORD"),
    ('@dataclasses.dataclass(slots=True)\nclass Db:\n    password: str\ndb = Db("CANARY")',
     "db.password"),
    ('held = pydantic.SecretStr("CANARY")', "held.get_secret_value()"),
    (f'ini = {_INI}\nini.read_string("[db]\\npassword = CANARY")', "ini['db']['password']"),
    (f'ini2 = {_INI}\nini2["DEFAULT"]["pass"] = "CANARY"\npart = ini2["DEFAULT"]\ndel ini2',
     "part['pass']"),
    ('web = requests.Session()\nweb.auth = ("svc", "CANARY")', "web.auth[1]"),
    ('api = requests.Session()\napi.headers["X-Api-Key"] = "HEX"', "api.headers['x-api-key']"),
    ('basic = requests.auth.HTTPBasicAuth("svc", "CANARY")', "basic.password"),
    ('target = sqlalchemy.URL.create("postgresql", "svc", "CANARY", "db")', "target.password"),
    ('os.environ["WAREHOUSE_PASS"] = "CANARY"', "os.environ['WAREHOUSE_PASS']"),
    ('raw = \'{"db": {"password": "CANARY"}}\'', "json.loads(raw)['db']['password']"),
    ('url = "postgresql://svc:a/CANARY@db:5432/sales"', "url.split(':')[2]"),
    ('mongo = "mongodb+srv://svc:CANARY%40x@c0.example.net/"',
     "urllib.parse.unquote(urllib.parse.urlsplit(mongo).password)"),
    ('odbc = "DRIVER={ODBC Driver 18};UID=svc;PWD={a;CANARY};Encrypt=yes"', "odbc.split('=')[3]"),
    ('ado = "Server=db;User Id=svc;Password=a CANARY;"', "ado.split('=')"),
    ('jdbc = "jdbc:postgresql://db/sales?user=svc&password=CANARY&ssl=true"', "jdbc.split('=')"),
    ('oracle = "jdbc:oracle:thin:svc/CANARY@db:1521:x"', "oracle.split('/')"),
    ("dsn = \"host=db user=svc password='a CANARY' dbname=sales\"", "dsn.split(\"'\")"),
    ('azure = "AccountName=a;AccountKey=HEX==;EndpointSuffix=x"', "azure.split('Key=')[1]"),
    ('bus = "Endpoint=sb://a/;SharedAccessKeyName=r;SharedAccessKey=HEX="', "bus.split('Key=')"),
    ('users = pd.DataFrame({"user": ["ann"], "password": ["CANARY"]})', "users.iloc[0, 1]"),
    ('big = pd.DataFrame({"pwd": [f"u{n}-x" for n in range(9_000)]})\n'
     'big.loc[4_321, "pwd"] = "CANARY"', "big.pwd[4_321]"),
    ('polar = pl.DataFrame({"user": ["ann"], "api_token": ["CANARY"]})', "polar.row(0)"),
    ('arrow = pa.table({"user": ["ann"], "Password": ["CANARY"]})', "arrow.column(1)[0]"),
    ('series = pd.Series(["CANARY"], name="password")', "series[0]"),
    ('record = pd.Series({"user": "ann", "password": "CANARY"})', "record.iloc[1]"),
    ('options = pd.DataFrame([["password", "CANARY"]], columns=["k", "v"])', "options.v[0]"),
    ('records = [{"password": f"u{n}-x"} for n in range(5_000)]\n'
     'records[4_321]["password"] = "CANARY"', "records[4_321]['password']"),
]  # fmt: skip


def planted():
    """Yield each place's cell, the code that reads it, and the mark that only its secret has."""
    for number, (cell, reader) in enumerate(PLACES):
        mark = f"c0ffee{number:02}" if "HEX" in cell else f"Zqx{number:02}"
        cell = cell.replace("CANARY", f"{mark}Summer!x").replace("HEX", mark + "9f86d081" * 3)
        yield cell, reader, mark
