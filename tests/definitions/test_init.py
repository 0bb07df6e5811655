"""Tests that `freshet init` writes files that work, and warns of settings that lose data."""

import json

import pytest

from support.compare import assert_mentions, assert_same_rows

ODD = '"Odd ""one"'
TABLES = f"""
CREATE TABLE orders (id bigserial PRIMARY KEY, price numeric(10,2), at timestamp(3), tags text[]);
CREATE TABLE {ODD} ("Key" uuid, n int, "a b" bytea, PRIMARY KEY (n, "Key"));
INSERT INTO orders VALUES (1, 12.34, '2024-02-29 01:02:03.4', '{{a,b}}');
INSERT INTO {ODD} VALUES (md5('')::uuid, 1, 'x');
"""


@pytest.mark.parametrize("origin", ["database", "topics"])
def test_the_files_work(live, freshet, tmp_path, origin, monkeypatch):
    site, folder = live.site, tmp_path / "new"
    monkeypatch.setenv("BROKERS", site.kafka.brokers)
    live.upstream.execute(TABLES)
    schemas = "true" if origin == "topics" else "false"
    live.capture(key_converter_schemas_enable=schemas, value_converter_schemas_enable=schemas)
    live.write("orders", "INSERT INTO orders VALUES (2, -0.01, NULL, '{}')")
    source = ["--from", live.upstream.conninfo] if origin == "database" else []
    places = ["--brokers", "${env:BROKERS}", "--target", site.target.conninfo]
    freshet.run("init", "-o", folder, *source, *places, "--topic-prefix", site.name)

    (folder / "tables.d" / "copies.sql").write_text(
        "CREATE DYNAMIC TABLE a AS SELECT * FROM orders;"
        f"CREATE DYNAMIC TABLE b AS SELECT * FROM {ODD};"
    )
    worker = folder / "freshet.conf"

    freshet.run("run", "-c", worker, "--until-caught-up")
    assert_same_rows(site.rows("a"), live.upstream.rows("TABLE orders"))
    assert_same_rows(site.rows("b"), live.upstream.rows(f"TABLE {ODD}"))


def test_warnings(database, freshet, tmp_path):
    database.execute(
        "CREATE TABLE loose (n int);"
        "CREATE TABLE risky (id int PRIMARY KEY, days date[], amount numeric, span interval,"
        " note text DEFAULT 'x', twice int GENERATED ALWAYS AS (id * 2) STORED, raw bytea, at time)"
    )
    connector = tmp_path / "connector.json"
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "topic.prefix": "p",
        "database.password": "hush",
        "binary.handling.mode": "base64",
        "time.precision.mode": "connect",
    }
    connector.write_text(json.dumps({"name": "c", "config": settings}))
    run = freshet.run(
        "init", "-o", tmp_path / "new", "--from", database.conninfo, "--connector", connector
    )
    assert_mentions(
        run.stderr,
        "REPLICA IDENTITY FULL",
        "skipped.operations",
        "replace.null.with.default",
        "decimal.handling.mode",
        "interval.handling.mode",
    )
    assert_mentions(run.stderr, *(f'"{name}"' for name in ("loose", "days", "raw", "at")))
    written = "".join(path.read_text() for path in (tmp_path / "new").rglob("*.conf"))
    assert_mentions(written, '"base64"', '"connect"')
    assert "hush" not in written + run.stderr
    freshet.run("check", "-c", tmp_path / "new" / "freshet.conf")


def test_starters_are_valid_and_never_overwritten(freshet, tmp_path):
    freshet.run("init", "-o", tmp_path / "new")
    worker = tmp_path / "new" / "freshet.conf"
    assert_mentions(freshet.run("check", "-c", worker).stdout, "spend_by_user")
    worker.write_text(worker.read_text() + "# mine\n")
    freshet.run("init", "-o", tmp_path / "new")
    assert worker.read_text().endswith("# mine\n")
    refused = freshet.run("init", "-o", tmp_path / "other", "--target", "password=hush", status=2)
    assert "hush" not in refused.stderr


def test_a_column_in_byte_order_says_so(database, freshet, tmp_path):
    database.execute('CREATE TABLE codes (code text COLLATE "C" PRIMARY KEY, name text)')
    folder = tmp_path / "new"
    freshet.run("init", "-o", folder, "--from", database.conninfo, "--topic-prefix", "p")
    [written] = folder.rglob("codes.conf")
    assert written.read_text().count("COLLATE") == 1


def test_a_default_that_may_stand_for_null_is_declared(database, freshet, tmp_path):
    database.execute("""
        CREATE TYPE mood AS ENUM ('calm', 'cross');
        CREATE DOMAIN level AS int DEFAULT 3;
        CREATE TABLE t (id serial PRIMARY KEY, sure int NOT NULL DEFAULT 1, n int DEFAULT -7,
            m mood DEFAULT 'calm', l level, at timestamp DEFAULT now(), tags text[] DEFAULT '{}',
            flags bit(4) DEFAULT B'0101', note text COLLATE "C" DEFAULT E'it''s "${env:X}"\\n')
    """)
    folder = tmp_path / "new"
    freshet.run("init", "-o", folder, "--from", database.conninfo, "--topic-prefix", "p")
    [written] = folder.rglob("t.conf")
    assert written.read_text().count("DEFAULT") == 7

    nulls = dict.fromkeys(("n", "m", "l", "at", "tags", "flags", "note"))
    source = {"connector": "postgresql", "lsn": 1, "snapshot": "false"}
    events = tmp_path / "t.jsonl"
    for column, value, status in (("n", -7, 1), ("n", 7, 0), ("m", "calm", 1), ("l", 3, 1)):
        row = {"id": 1, "sure": 1, **nulls, column: value}
        events.write_text(json.dumps({"op": "c", "before": None, "after": row, "source": source}))
        query = f"CREATE DYNAMIC TABLE d AS SELECT sure, {column} FROM t"
        (tmp_path / "d.sql").write_text(query)
        result = freshet.run(
            "replay",
            written.parent,
            tmp_path / "d.sql",
            "--input",
            f"public.t={events}",
            status=status,
        )
        assert ("default" in result.stderr) == bool(status)
