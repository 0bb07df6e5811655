"""Tests generated columns, which PostgreSQL's streamed events lack and MySQL's carry."""

import json
import subprocess

from support.compare import assert_mentions, assert_same_rows
from support.messages import lines

UPSTREAM = """
    CREATE FUNCTION grade(int) RETURNS int IMMUTABLE RETURN $1 / 10;
    CREATE DOMAIN share AS numeric(5, 1) CHECK (VALUE >= 0);
    CREATE TABLE crates (
        id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        area bigint NOT NULL GENERATED ALWAYS AS (w * coalesce(h, 1)) STORED,
        w int NOT NULL,
        h int,
        note text,
        ratio share GENERATED ALWAYS AS (w / 3.0) STORED,
        rounded int GENERATED ALWAYS AS (w / 4.0) STORED,
        start varchar(9) GENERATED ALWAYS AS (upper(left(note, 3)) || w::text) STORED,
        longest int GENERATED ALWAYS AS (greatest(w, h)) STORED,
        class int NOT NULL GENERATED ALWAYS AS (grade(w)) STORED);
    ALTER TABLE crates ALTER note SET STORAGE external;
    CREATE TABLE lids (w int, twice int GENERATED ALWAYS AS (w * 2) STORED);
    ALTER TABLE lids REPLICA IDENTITY FULL;
    CREATE TABLE loads (id int, day int, kg int, tons float8 GENERATED ALWAYS AS (kg / 1e3) STORED,
                        PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
    CREATE TABLE loads_1 PARTITION OF loads FOR VALUES FROM (0) TO (10);
    CREATE TABLE loads_2 PARTITION OF loads DEFAULT;
    INSERT INTO crates (w, h, note) VALUES (2, 3, 'tea'), (5, NULL, repeat('rice', 2000));
    INSERT INTO lids VALUES (1), (1), (2);
    INSERT INTO loads VALUES (1, 1, 500), (2, 20, 1500);
    CREATE TABLE fees (id int NOT NULL, year int, cents int) PARTITION BY LIST (year);
    CREATE TABLE fees_2020 PARTITION OF fees (PRIMARY KEY (id)) FOR VALUES IN (2020);
    CREATE TABLE fees_2021 PARTITION OF fees (PRIMARY KEY (id)) FOR VALUES IN (2021);
    INSERT INTO fees VALUES (1, 2020, 5), (1, 2021, 7);
"""

CHANGES = """
    INSERT INTO crates (w, h, note) VALUES (14, 5, NULL);
    UPDATE crates SET w = 10 WHERE id = 2;
    UPDATE lids SET w = 7 WHERE w = 2;
    DELETE FROM lids WHERE ctid = (SELECT min(ctid) FROM lids WHERE w = 1);
    UPDATE loads SET day = 30, kg = 250 WHERE id = 1;
    CREATE TABLE fees_2022 PARTITION OF fees (PRIMARY KEY (id)) FOR VALUES IN (2022);
    INSERT INTO fees VALUES (1, 2022, 9);
"""

COMPUTED = "SELECT id, area, ratio, rounded, start, longest FROM crates"
QUERIES = {
    "computed": COMPUTED,
    "joined": "SELECT twice, sum(area) FROM lids LEFT JOIN crates ON area < twice * 6 GROUP BY 1",
    "weighed": "SELECT id, day, tons FROM loads",
    "charged": "SELECT id, year, cents FROM fees",
}


def test_a_dump_with_generated_columns_follows_a_real_connector(live, postgres):
    site, upstream = live.site, live.upstream
    upstream.execute(UPSTREAM)
    dump = [postgres.programs / "pg_dump", "--schema-only", upstream.conninfo]
    subprocess.run([*dump, "--file", site.worker.definitions / "dump.sql"], check=True)
    for name, query in QUERIES.items():
        site.worker.define_table(name, query, refresh_mode="incremental")
    site.worker.define_table("recomputed", COMPUTED, refresh_mode="full")
    site.worker.define_table("classes", "SELECT id, class FROM crates")
    queries = {**QUERIES, "recomputed": COMPUTED}
    live.capture()
    run = site.worker.serve()
    for name, query in {**queries, "classes": "SELECT id, class FROM crates"}.items():
        live.await_equal(run, name, query)

    upstream.execute(CHANGES)
    for name, query in queries.items():
        live.await_equal(run, name, query)
    assert_mentions(site.await_table(run, "classes", "blocked"), '"class"', "generated")
    ad_hoc = "SELECT id, start, area + 1 FROM crates WHERE ratio > 1"
    assert_same_rows(site.select(ad_hoc), upstream.rows(ad_hoc))
    assert_mentions(site.refusal("SELECT max(class) FROM crates"), '"class"')
    assert_mentions(site.refusal("SELECT * FROM loads_1"), "partition")
    site.worker.command("verify", *queries)
    types = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attname = 'start'"
    assert set(site.target.rows(types)) == {("character varying(9)",)}


def event(connector, after):
    position = {"lsn": after["id"]} if connector == "postgresql" else {"file": "b.1", "pos": 4}
    source = {"connector": connector, "table": "s", **position}
    return {"id": after["id"]}, {"after": after, "source": source, "op": "c"}


def run_over(replay, columns, query, *events, status=0):
    definitions = f"CREATE SOURCE s ({columns}); CREATE DYNAMIC TABLE t AS {query};"
    return replay.run(definitions, {"s": lines(*events)}, "--format=json", status=status)


def rows_of(run):
    return sorted(json.loads(run.stdout)["t"]["rows"])


def test_values_that_another_database_has_computed_are_kept(replay):
    columns = """
        id int PRIMARY KEY, a text, half numeric(4, 1) GENERATED ALWAYS AS (id / 2) STORED,
        both_ text GENERATED ALWAYS AS (concat(a, 'x')) VIRTUAL,
        own text GENERATED ALWAYS AS (json_unquote(a)) STORED,
        most text GENERATED ALWAYS AS (greatest(a, 'm')) STORED"""
    events = [
        event("mysql", {"id": 1, "a": "q", "half": 0.5, "both_": "qx", "own": "q", "most": "q"}),
        event("mysql", {"id": 2, "a": None, "half": 1.0, "both_": None, "own": None, "most": None}),
    ]
    run = run_over(replay, columns, "SELECT id, half, both_, own FROM s", *events)
    assert rows_of(run) == [["1", "0.5", "qx", "q"], ["2", "1.0", None, None]]
    run = run_over(replay, columns, "SELECT id, most FROM s", *events)
    assert rows_of(run) == [["1", "q"], ["2", None]]
    keyless = columns.replace("PRIMARY KEY", "")
    run = run_over(replay, keyless, "SELECT most FROM s", *events, status=1)
    assert_mentions(run.stderr, '"most"', "generated")


def test_a_virtual_column_is_computed_and_its_failure_is_a_failing_row(replay):
    columns = "id int PRIMARY KEY, n int, part int GENERATED ALWAYS AS (12 / n)"
    events = [event("postgresql", {"id": 1, "n": 4}), event("postgresql", {"id": 2, "n": 0})]
    assert rows_of(run_over(replay, columns, "SELECT part FROM s", events[0])) == [["3"]]
    assert rows_of(run_over(replay, columns, "SELECT n FROM s", *events)) == [["0"], ["4"]]
    run = run_over(replay, columns, "SELECT part FROM s", *events, status=1)
    assert_mentions(run.stderr, "division by zero")


def test_a_generated_column_in_the_key_must_come_with_the_events(replay):
    columns = "n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY"
    key, value = event("postgresql", {"id": 2, "n": 1})
    assert rows_of(run_over(replay, columns, "TABLE s", (key, value))) == [["1", "2"]]
    del value["after"]["id"]
    assert_mentions(run_over(replay, columns, "TABLE s", value, status=1).stderr, "generated")
