import pytest
from support.postgres import postgres_server
from support.sql import Agent

FILL = [
    "create table orders (id integer primary key, region text, amount integer)",
    "insert into orders values (1, 'North', 10), (2, 'South', 20), (3, 'North', 30)",
]
OPENING = {
    "sqlite": "import sqlite3; con = sqlite3.connect('shop.db')",
    "duckdb": "import duckdb; con = duckdb.connect('shop.duckdb')",
    "psycopg": "import psycopg; con = psycopg.connect(address)",
    "psycopg2": "import psycopg2; con = psycopg2.connect(address)",
    "alchemy-sqlite": "import sqlalchemy; con = sqlalchemy.create_engine('sqlite://')",
    "alchemy-postgres": "import sqlalchemy\n"
    "con = sqlalchemy.create_engine(address.replace(':', '+psycopg:', 1))",
}


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as address:
        yield address


class Shop(Agent):
    def __init__(self, engine, space, open_session, model):
        super().__init__(space["con"], open_session, model)
        self.space |= space
        self.engine = engine
        self.dialect = "postgres" if "address" in space else engine.removeprefix("alchemy-")

    def own(self, *statements):
        """Run statements as the person would, commit, and return the rows of the last."""
        con = self.space["con"]
        raw = con.raw_connection() if self.engine.startswith("alchemy") else con
        cursor = raw if self.engine == "duckdb" else raw.cursor()
        for statement in statements:
            cursor.execute(statement)
        rows = [tuple(row) for row in cursor.fetchall()] if cursor.description else None
        raw.commit()
        if raw is not con:
            raw.close()
        return rows

    @property
    def amounts(self):
        return [amount for (amount,) in self.own("select amount from orders order by id")]


@pytest.fixture(params=OPENING)
def shop(request, open_session, model):
    engine, space = request.param, {}
    if "address" in OPENING[engine]:
        space["address"] = request.getfixturevalue("postgres")
    exec(OPENING[engine], space)
    made = Shop(engine, space, open_session, model)
    if "address" in space:
        made.own("drop schema public cascade", "create schema public")
    made.own(*FILL)
    yield made
    getattr(space["con"], "dispose", getattr(space["con"], "close", None))()
