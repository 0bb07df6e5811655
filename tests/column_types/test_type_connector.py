"""Tests with real Debezium that each type reaches the target as it is upstream."""

from contextlib import ExitStack

import pytest

from rig.connect import WITHOUT_SCHEMAS
from rig.freshet import Worker
from support.compare import assert_mentions, assert_same_rows

EXTENSIONS = "CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;"
PAIR = "CREATE TYPE pair AS (n int, word text);"
TYPES = f"""{PAIR}
CREATE TYPE mood AS ENUM ('sad', 'so, so', 'glad');
CREATE DOMAIN amount AS numeric(8,2);
CREATE DOMAIN price AS amount;
CREATE DOMAIN moment AS timestamp(3);
CREATE DOMAIN humour AS mood;
CREATE DOMAIN counts AS int[];
"""
SENT = {
    "mood": "so, so",
    "mood[]": '{glad,"so, so"}',
    "price": "-12.5",
    "moment": "2020-01-02 03:04:05.678",
    "humour": "sad",
    "counts": "{1,2}",
    "citext": "AbÇ",
    "citext[]": "{A,b}",
    "inet": "10.0.0.1/8",
    "inet[]": "{10.0.0.1,::1}",
    "cidr": "2001:db8::/32",
    "money": "-1234567.89",
    "bit(1)": "1",
    "bit(12)": "000000000101",
    "varbit(3)": "101",
    "timetz": "23:30:00.25+00",
    "timetz[]": "{10:00+00}",
    "hstore": 'b=>1, aa=>NULL, "c\\""=>"x\\\\y"',
    "hstore[]": '{"a=>1"}',
    "int4range[]": '{"[1,5)",empty}',
    "tstzrange": "[2020-01-01 10:00+02,)",
    "tsvector": "a:1 b:2A",
    "ltree": "a.b",
    "xml": "<a>x</a>",
    "macaddr": "08:00:2b:01:02:03",
    "oid": "4000000000",
    "point": "(1.5,1e20)",
    "circle": "<(1,2),3>",
    "line": "{1,2,3}",
    "lseg": "[(1,2),(3,4)]",
    "box": "(3,4),(1,2)",
    "path": "((1,2),(3,4),(5,0))",
    "polygon": "((1,2),(3,4),(5,0))",
}
UNKNOWN = {
    "pair": '(1,"a b")',
    "pair[]": '{"(2,x)"}',
    "amount[]": "{1.5,2}",
    "int4multirange": "{[1,2)}",
    "tsquery": "a & b",
}
VALUES = {**SENT, **UNKNOWN, "varbit": "0010"}
NAMES = {kind: f"c{i}" for i, kind in enumerate(VALUES)}
TABLES = f"""
CREATE TABLE things (id int PRIMARY KEY, {", ".join(f"{NAMES[kind]} {kind}" for kind in VALUES)});
CREATE TABLE large (id int PRIMARY KEY, n int, word citext, extras hstore, area polygon NOT NULL);
"""
LARGE = """
ALTER TABLE large ALTER word SET STORAGE EXTERNAL, ALTER extras SET STORAGE EXTERNAL,
    ALTER area SET STORAGE EXTERNAL;
INSERT INTO large SELECT 1, 1, word, hstore('a', word), polygon(500, '<(1,2),3>')
    FROM repeat('x', 9000) word;
"""
WITH_UNKNOWN = {"include.unknown.datatypes": "true"}


def selecting(kinds):
    return f"SELECT id, {', '.join(NAMES[kind] for kind in kinds)} FROM things"


@pytest.fixture(scope="module")
def upstream(postgres, connect, apicurio):
    """A database that one connector of each kind has captured, by snapshot and by streaming."""
    database = postgres.create_database()
    database.execute(EXTENSIONS + TYPES + TABLES + LARGE)
    database.copy("things", [(1, *VALUES.values())])
    kinds = {
        "default": {},
        "bare": {**WITHOUT_SCHEMAS, **WITH_UNKNOWN},
        "avro": {**apicurio.converter(), **WITH_UNKNOWN, "hstore.handling.mode": "map"},
    }
    with ExitStack() as stack:
        for kind, settings in kinds.items():
            stack.enter_context(connect.capturing(database, f"types_{kind}", settings))
        database.copy("things", [(2, *VALUES.values()), (3, *[None] * len(VALUES))])
        database.execute("UPDATE large SET n = 2")
        for kind in kinds:
            connect.await_events(f"types_{kind}", "things", 3)
            connect.await_events(f"types_{kind}", "large", 2)
    return database


@pytest.fixture
def new_worker(kafka, apicurio, database, freshet, tmp_path):
    def make(kind):
        worker = Worker(freshet, tmp_path / kind, f"types_{kind}", kafka.brokers, database.conninfo)
        worker.configure(kafka={"schema_registry": apicurio.url})
        (worker.definitions / "schema.sql").write_text(TYPES + TABLES)
        return worker

    return make


@pytest.mark.parametrize("kind", ["default", "bare", "avro"])
def test_values_arrive_in_their_own_types(upstream, new_worker, database, kind):
    worker = new_worker(kind)
    queries = {"small": selecting(SENT), "toasted": "SELECT * FROM large"}
    if kind != "default":
        database.execute(PAIR)
        queries["others"] = selecting(UNKNOWN)
    for name, query in queries.items():
        worker.define_table(name, query)

    worker.catch_up()

    for name, query in queries.items():
        upstream.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        types = (
            "SELECT attnum, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = '{name}'::regclass"
        )
        for compared in (f"TABLE {name}", types):
            assert_same_rows(database.rows(compared), upstream.rows(compared), name)
    worker.command("verify")


def test_values_that_are_not_sent_hold_only_their_readers(upstream, new_worker, site, database):
    worker = new_worker("default")
    database.execute(PAIR)
    worker.define_table("rows_of", selecting(["pair"]))
    worker.define_table("bits", selecting(["varbit"]))
    worker.define_table("unharmed", "SELECT count(*) FROM things", refresh_mode="full")

    run = worker.start()

    assert_mentions(site.await_table(run, "rows_of", "blocked"), NAMES["pair"])
    assert_mentions(site.await_table(run, "bits", "blocked"), NAMES["varbit"])
    run.wait_until(
        lambda: site.rows("unharmed") == upstream.rows("SELECT count(*) FROM things"), "a count"
    )
    assert site.rows("rows_of") == site.rows("bits") == []
    run.stop()
    assert_mentions(run.stderr, "include.unknown.datatypes", "leading zeros")
