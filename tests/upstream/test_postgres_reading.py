"""Tests how PostgreSQL's catalog and rows are read, as a role that has only SELECT."""

import json
import threading
import time
from collections import Counter
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rig.postgres import Postgres, Standby
from rig.process import HOST
from support.compare import assert_mentions
from support.proxy import Proxy
from support.upstream_probe import ProbeError, Probes

# Defaults that would change the text of values, or break a careless session.
ROLE_SETTINGS = {
    "default_transaction_read_only": "on",
    "datestyle": "German",
    "intervalstyle": "iso_8601",
    "timezone": "Asia/Kolkata",
    "extra_float_digits": "-3",
    "bytea_output": "escape",
    "standard_conforming_strings": "off",
}


@pytest.fixture(scope="module")
def reader(postgres):
    postgres.admin.execute(
        "CREATE ROLE table_reader LOGIN PASSWORD 'hush';"
        + "".join(f"ALTER ROLE table_reader SET {k} = '{v}';" for k, v in ROLE_SETTINGS.items())
    )

    def settings(database, **more):
        database.execute(
            "ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO table_reader;"
            "ALTER DEFAULT PRIVILEGES GRANT USAGE ON SCHEMAS TO table_reader"
        )
        conninfo = f"host={HOST} port={database.port} dbname={database.name} user=table_reader"
        return {"conninfo": conninfo, "password": "hush", **more}

    return settings


@pytest.fixture
def probes(build, tmp_path):
    with Probes(build, tmp_path) as started:
        yield started


@pytest.fixture
def start(probes, reader, database):
    """Creates tables, and starts a probe. Without `declared`, the tables' SQL declares them."""
    upstream = reader(database)

    def run(tables, declared=None):
        database.execute(tables)
        return probes.start(declared or tables, upstream)

    return run


@contextmanager
def serving_json(document):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    with HTTPServer((HOST, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://{HOST}:{server.server_port}/connectors/shop"
        server.shutdown()


TYPES = """
    CREATE TYPE mood AS ENUM ('sad', 'so "so"', 'glad');
    CREATE TYPE pair AS (a int, b text);
    CREATE DOMAIN price AS numeric(8,2);
"""

# A type, and literals of it that reach the mirror unchanged.
UNCHANGED = {
    "boolean": ["t", "f"],
    "smallint": ["-32768"],
    "bigint": ["9223372036854775807"],
    "real": ["0.1", "NaN", "-0", "3.4e38"],
    "double precision": ["0.30000000000000004", "-Infinity", "1e23", "5e-324"],
    "numeric(30,10)": ["-1.5", "0"],
    "numeric": ["100", "1e-30"],
    "price": ["1.5"],
    "text": ["", 'a "b", (c) \\ d\n', "zoë 🙂", "it's"],
    "varchar(5)": ["a "],
    "char(4)": ["ab", ""],
    "citext": ["MiXed"],
    "bytea": ["\\x00ff", ""],
    "date": ["0044-03-15 BC", "infinity", "2024-02-29"],
    "time": ["24:00", "01:02:03.5"],
    "timestamp(3)": ["2024-02-29 01:02:03.456", "-infinity"],
    "timestamptz": ["2024-02-29 01:02:03.456789+05"],
    "uuid": ["123e4567-e89b-12d3-a456-426614174000"],
    "json": ['{"b":  1, "a": 2}'],
    "jsonb": ['{"b": 1.50, "a": ["\\n", null]}'],
    "money": ["-1234567.89", "0.05", "0"],
    "inet": ["10.0.0.1", "::1/64"],
    "cidr": ["10.0.0.0/8"],
    "bit(1)": ["1"],
    "bit(12)": ["000000000101"],
    "varbit": ["00101", ""],
    "mood": ['so "so"'],
    "mood[]": ["{sad,NULL}"],
    "int[]": ["{1,NULL}", "{}"],
    "text[]": ['{"a b","",NULL}'],
    "numeric(5,2)[]": ["{1.5,NULL}"],
    "money[]": ["{1234.5}"],
    "hstore": ['b=>1, "a a"=>NULL'],
    "tstzrange": ["[2024-01-01 00:00+02,)"],
    "pair": ["(1,x)", "(,)"],
    "point": ["(1.5,2)"],
    "tsvector": ["a:1 b:2"],
}

# The upstream type, the declared one, a literal, and what the connector's event gives.
CONVERTED = [
    ("int", "bigint", "5", "5"),
    ("int", "numeric(10,2)", "5", "5.00"),
    ("int", "double precision", "5", "5"),
    ("boolean", "int", "t", "1"),
    ("real", "double precision", "0.1", "0.1"),
    ("numeric", "numeric", "1.500", "1.5"),
    ("numeric", "numeric(6,2)", "1.5", "1.50"),
    ("numeric(6,2)", "numeric", "1.5", "1.50"),
    ("numeric(6,2)", "int", "3", "3"),
    ("numeric[]", "numeric[]", "{1.50,NULL}", "{1.5,NULL}"),
    ("money", "numeric(19,2)", "12.5", "12.50"),
    ("varchar(3)", "char(4)", "a", "a   "),
    ("char(3)", "text", "a", "a  "),
    ("date", "timestamp", "2024-02-29", "2024-02-29 00:00:00"),
    ("timestamp(0)", "timestamp(3)", "2024-02-29 01:02:03", "2024-02-29 01:02:03"),
    ("timestamptz", "timestamp", "2024-02-29 01:00+01", "2024-02-29 00:00:00"),
    ("timetz", "time", "01:00+02", "23:00:00"),
    ("json", "jsonb", '{"b":1,"a":2}', '{"a": 2, "b": 1}'),
    (
        "text",
        "uuid",
        "123E4567-E89B-12D3-A456-426614174000",
        "123e4567-e89b-12d3-a456-426614174000",
    ),
    ("mood", "text", "sad", "sad"),
    ("inet", "text", "10.0.0.1", "10.0.0.1"),
    ("oid", "bigint", "4000000000", "4000000000"),
    ("bit(1)", "boolean", "1", "t"),
    ("bit(12)", "text", "000000000101", "000000000101"),
    ("bit(12)", "int", "100000000001", "2049"),
    ("bit(12)", "bytea", "100000000001", "\\x0801"),
    ("varbit", "text", "00101", "101"),
    ("hstore", "jsonb", "a=>1", '{"a": "1"}'),
    ("point", "double precision[]", "(1.5,2)", "{1.5,2}"),
]
EXTENSIONS = "CREATE EXTENSION citext; CREATE EXTENSION hstore;"


def test_every_type_is_read_and_hashed_as_the_connector_sends_it(start, database):
    cases = [(kind, kind, text) for kind, texts in UNCHANGED.items() for text in texts]
    cases += [case[:3] for case in CONVERTED]

    def tables(side):
        return TYPES + "".join(
            f"CREATE TABLE t{i} (id int PRIMARY KEY, v {case[side]});"
            for i, case in enumerate(cases)
        )

    probe = start(EXTENSIONS + tables(0), tables(1))
    sent = [...] * (len(cases) - len(CONVERTED)) + [case[3] for case in CONVERTED]
    facts, wrong = probe.facts(), []
    with database.connect() as connection:
        for i, case in enumerate(cases):
            connection.execute(f"INSERT INTO t{i} VALUES (1, %s), (2, NULL)".encode(), [case[2]])
    for i, case in enumerate(cases):
        text = database.value(f"SELECT v FROM t{i} WHERE id = 1") if sent[i] is ... else sent[i]
        rows = [("1", text), ("2", None)]
        found = probe.compare(f"t{i}", rows)
        if facts[f"t{i}"]["mismatch"] or found["differing"]:
            wrong.append((case, facts[f"t{i}"]["mismatch"], found["rows"]))
        assert sorted(probe.ask("look_up", rows=rows)["rows"]) == rows, case
    assert wrong == []


def test_a_row_without_a_key_is_found_by_a_value_of_any_type(start, database):
    unsent = {"pair", "money[]", "varbit"}
    kinds = [kind for kind in UNCHANGED if kind not in unsent]
    tables = TYPES + "".join(f"CREATE TABLE t{i} (v {kind});" for i, kind in enumerate(kinds))
    tables += "CREATE TABLE lacking (p pair, b varbit, n int)"
    probe = start(EXTENSIONS + tables, tables)
    with database.connect() as connection:
        for i, kind in enumerate(kinds):
            for text in UNCHANGED[kind] * 2:
                connection.execute(f"INSERT INTO t{i} VALUES (%s)".encode(), [text])
            rows = database.rows(f"TABLE t{i}")
            assert Counter(probe.look_up(f"t{i}", list(set(rows)))) == Counter(rows), kind
    database.execute("INSERT INTO lacking VALUES ('(1,x)', '0010', 1)")
    probe.assert_reads("lacking", [(None, "10", "1")])


# A type, a value, and what is left of it in the events of a connector with these options.
LOSSY_MODES = "decimal_handling = 'double', time_precision = 'connect'"
LOSSES = [
    ("numeric", "NaN", None, ""),
    ("numeric(6,2)", "NaN", None, ""),
    ("timetz", "01:00:00+02", "23:00:00+00", ""),
    ("interval", "1 year 1 mon 2 days 00:00:00.5", "9544:30:00.5", ""),
    ("interval", "-1 days", "-24:00:00", ""),
    ("numeric(20,2)", "12345678901234567.89", "12345678901234568.00", LOSSY_MODES),
    ("timestamp", "2024-01-01 00:00:00.123456", "2024-01-01 00:00:00.123", LOSSY_MODES),
    ("time", "01:00:00.9999", "01:00:00.999", LOSSY_MODES),
]


def test_only_a_source_with_a_key_gets_what_the_connector_loses(start):
    tables = declared = ""
    for i, (kind, text, _, modes) in enumerate(LOSSES):
        tables += f"CREATE TABLE t{i} AS SELECT 1 AS id, '{text}'::{kind} AS v;"
        for name, key in (("keyed", "PRIMARY KEY"), ("bag", "")):
            options = ", ".join(filter(None, [f"topic = 'shop.public.t{i}'", modes]))
            declared += f"CREATE SOURCE {name}{i} (id int {key}, v {kind}) WITH ({options});"
    probe = start(tables, declared)
    for i, (_, text, sent, _) in enumerate(LOSSES):
        assert probe.compare(f"keyed{i}", [("1", sent)])["rows"] == [("1", text)]
        assert probe.compare(f"keyed{i}", [("1", text)])["differing"] == 0
        probe.assert_reads(f"bag{i}", [("1", sent)])
        assert probe.compare(f"bag{i}", [("1", sent)])["altered"] == ["v"]


# A type, a value that reaches the mirror whole, and the source's options.
WHOLE = [
    ("numeric", "1.5", ""),
    ("numeric(6,2)[]", "{1.50,NULL}", ""),
    ("numeric(6,2)", "0.10", LOSSY_MODES),
    ("numeric", "NaN", "decimal_handling = 'string'"),
    ("timetz", "01:00:00+00", ""),
    ("timetz", "01:00:00+02", "time_precision = 'structured'"),
    ("interval", "30:00:00", ""),
    ("interval", "1 mon", ""),  # the mirror itself shows that months are sent
    ("time", "24:00:00", LOSSY_MODES),
]


def test_values_that_are_sent_whole_are_not_called_altered(start):
    tables = declared = ""
    for i, (kind, text, modes) in enumerate(WHOLE):
        tables += f"CREATE TABLE t{i} AS VALUES ('{text}'::{kind}), (NULL);"
        options = ", ".join(filter(None, [f"topic = 'shop.public.t{i}'", modes]))
        declared += f"CREATE SOURCE t{i} (column1 {kind}) WITH ({options});"
    probe = start(tables, declared)
    for i, (kind, text, _) in enumerate(WHOLE):
        compared = probe.compare(f"t{i}", [(text,), (None,)])
        assert (compared["differing"], compared["altered"]) == (0, []), kind


def test_rounded_generated_and_dropped_columns(start):
    columns = "id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) STORED, r numeric"
    probe = start(
        f"CREATE TABLE t ({columns}); INSERT INTO t (id, r) VALUES (1, 1.25)",
        f"CREATE SOURCE t ({columns}(4,1), gone text)"
        "WITH (excess_digits = 'round', optional_columns = 'gone')",
    )
    probe.assert_reads("t", [("1", None, "1.3", None)])


def test_a_column_may_be_added_to_the_source_before_the_table(start, database):
    probe = start(
        "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)",
        "CREATE SOURCE t (id int PRIMARY KEY, v int NOT NULL DEFAULT 7) WITH (added_columns = 'v')",
    )
    assert probe.facts("t")["mismatch"] is None
    probe.assert_reads("t", [("1", "7")])
    database.execute("ALTER TABLE t ADD v int DEFAULT 8")
    assert probe.compare("t", [("1", "7")])["rows"] == [("1", "8")]


def test_the_connector_tells_its_publication_and_its_intervals(probes, reader, database):
    upstream = reader(database)
    database.execute(
        "CREATE TABLE t (id int PRIMARY KEY, v interval); INSERT INTO t VALUES (1, '1 mon');"
        "CREATE TABLE u (id int); CREATE PUBLICATION ours FOR TABLE t;"
        "CREATE PUBLICATION theirs FOR TABLE t WHERE (id > 1), u"
    )
    settings = {
        "connector.class": "PostgresConnector",
        "publication.name": "ours",
        "interval.handling.mode": "string",
    }
    with serving_json({"config": settings}) as url:
        probe = probes.start(
            "CREATE TABLE t (id int, v interval); CREATE TABLE u (id int)",
            {**upstream, "connector": url},
        )
        probe.assert_reads("t", [("1", "1 mon")])
    assert probe.compare("t", [("1", "730:30:00")])["rows"] == [("1", "1 mon")]
    assert_mentions(probe.facts("u")["unreported"], "not in the connector's publication")


@pytest.mark.parametrize(
    ("settings", "refused"),
    [
        ({"column.mask.with.4.chars": r"public\.t\.a,public.u.b"}, {"t"}),
        ({"column.truncate.to.1.chars": "public.p_2.a"}, {"p"}),
        ({"column.exclude.list": r".*\.u\..*"}, {"u"}),
        ({"transforms": "m", "transforms.m.type": "MaskField$Value"}, {"t", "u", "p"}),
    ],
)
def test_what_the_connector_withholds_is_not_read(probes, reader, database, settings, refused):
    upstream = reader(database)
    database.execute(
        "CREATE TABLE t (a text); CREATE TABLE u (a text, b text);"
        "CREATE TABLE p (a text) PARTITION BY LIST (a);"
        "CREATE TABLE p_1 PARTITION OF p FOR VALUES IN ('a');"
        "CREATE TABLE p_2 PARTITION OF p DEFAULT"
    )
    with serving_json({"connector.class": "PostgresConnector", **settings}) as url:
        declared = "".join(f"CREATE TABLE {name} (a text);" for name in "tup")
        probe = probes.start(declared, {**upstream, "connector": url})
    assert {name for name, facts in probe.facts().items() if facts["obstacle"]} == refused
    with pytest.raises(ProbeError, match='reconcile = "off"'):
        probe.look_up(min(refused), [("a",)])


def test_intervals_stay_exact_if_the_mirror_has_exact_ones(start):
    probe = start(
        "CREATE TABLE t (id int PRIMARY KEY, v interval);"
        "INSERT INTO t VALUES (1, '1 mon'), (2, '2 days')",
        "CREATE TABLE t (id int, v interval)",
    )
    rows = [("1", "1 mon"), ("2", "2 days")]
    assert probe.compare("t", rows)["differing"] == 0
    assert sorted(probe.compare("t", rows[:1])["rows"]) == rows
    assert probe.compare("t", rows)["altered"] == []
    assert probe.compare("t", [("1", "730:30:00"), ("2", "48:00:00")])["altered"] == ["v"]


KEYS = {
    "integer": ("k bigint PRIMARY KEY", "(n - 1500) * 7"),
    "pair": ("k date, j int, PRIMARY KEY (j, k)", "date '2024-01-01' + n, n % 3"),
    "uuid": ("k uuid PRIMARY KEY", "md5(n::text)::uuid"),
    "text": ('k text COLLATE "und-x-icu" PRIMARY KEY', "chr(65 + n % 2 * 32 + n % 7) || '''' || n"),
    "none": ("k int", "n / 2"),
}


@pytest.mark.parametrize("key", KEYS)
def test_only_the_ranges_that_differ_are_fetched(start, database, key):
    columns, values = KEYS[key]
    table = f"CREATE TABLE t (v int, {columns});"
    probe = start(table)
    database.execute(f"INSERT INTO t SELECT n / 2, {values} FROM generate_series(1, 12000) n")
    mirror = database.rows("TABLE t")
    assert probe.compare("t", mirror)["differing"] == 0

    database.execute("UPDATE t SET v = -1 WHERE v = 2000; DELETE FROM t WHERE v = 6000")
    upstream = database.rows("TABLE t")
    del mirror[0]
    found = probe.compare("t", mirror)
    assert Counter(found["rows"]) - Counter(found["suspects"]) == Counter(upstream) - Counter(
        mirror
    )
    assert Counter(found["suspects"]) - Counter(found["rows"]) == Counter(mirror) - Counter(
        upstream
    )
    assert len(found["rows"]) <= 5000

    identity = slice(0 if key == "none" else 1, None)
    wanted = {row[identity]: row for row in mirror[:9000]}
    expected = Counter(row for row in upstream if row[identity] in wanted)
    assert Counter(probe.look_up("t", list(wanted.values()))) == expected


def test_wide_rows_are_fetched_a_few_megabytes_at_a_time(start, database):
    tables = "CREATE TABLE keyed (k int PRIMARY KEY, v text); CREATE TABLE bag (k int, v text);"
    probe = start(tables)
    database.execute(
        "INSERT INTO keyed SELECT n, repeat('x', 50000) FROM generate_series(1, 300) n;"
        "INSERT INTO bag TABLE keyed"
    )
    for source in ("keyed", "bag"):
        found = probe.compare(source, [])
        assert sorted(int(row[0]) for row in found["rows"]) == list(range(1, 301))
        assert max(found["steps"]) < 100


WATCHED = """
    CREATE TYPE mood AS ENUM ('sad', 'glad');
    CREATE TABLE t (id int PRIMARY KEY, v varchar(5), n numeric(6,2), m mood);
    CREATE TABLE other (id int);
    CREATE PUBLICATION dbz_publication FOR TABLE t;
"""

# A statement, and what must be said of it.
CHANGES = [
    ("INSERT INTO t VALUES (1, 'a', 1, 'sad'); ANALYZE t", None),
    ("ALTER TABLE t ADD undeclared int DEFAULT 1", None),
    ("ALTER TYPE mood ADD VALUE 'calm' BEFORE 'glad'", None),
    ("ALTER TABLE t ALTER v TYPE varchar(9); CREATE INDEX ON t (v); TRUNCATE other", None),
    ("ALTER TABLE t ADD later int DEFAULT 7", "column public.t.later was added"),
    ("ALTER TABLE t DROP later; ALTER TABLE t ADD later int", "public.t.later was replaced"),
    ("ALTER TABLE t DROP later", "column public.t.later was dropped"),
    ("ALTER TYPE mood RENAME VALUE 'sad' TO 'low'", "enum label 'sad' was renamed to 'low'"),
    ("ALTER TABLE t ALTER n TYPE numeric(6,2) USING n * 2", "truncated or rewritten"),
    ("TRUNCATE t", "table public.t was truncated"),
    ("ALTER PUBLICATION dbz_publication ADD TABLE other", None),
    ("ALTER PUBLICATION dbz_publication DROP TABLE t", "left its publication"),
    ("ALTER PUBLICATION dbz_publication ADD TABLE t", "entered a publication"),
    (
        "ALTER PUBLICATION dbz_publication DROP TABLE t;"
        "ALTER PUBLICATION dbz_publication ADD TABLE t",
        "is published differently",
    ),
    ("ALTER PUBLICATION dbz_publication SET (publish = 'insert')", "is published differently"),
    ("ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)", "t was replaced"),
]


def test_the_fingerprint_shows_what_can_change_rows(start, database):
    probe = start(
        WATCHED,
        "CREATE TYPE mood AS ENUM ('sad', 'glad');"
        "CREATE SOURCE t (id int PRIMARY KEY, v text, n numeric(6,2), m mood, later int)"
        "WITH (optional_columns = 'later')",
    )
    assert probe.facts("t")["is_empty"]
    seen = {}
    for statement, said in CHANGES:
        database.execute(statement)
        facts = seen[statement.split(";")[0]] = probe.facts("t")
        if said:
            assert_mentions(facts["change"], said)
        else:
            assert facts["change"] is None, statement
    assert not seen[CHANGES[0][0].split(";")[0]]["is_empty"]
    assert seen["TRUNCATE t"]["is_empty"]
    assert seen["TRUNCATE t"]["enums"] == [["low", "calm", "glad"]]
    assert seen["TRUNCATE t"]["unreported"] is None
    assert_mentions(seen[CHANGES[-2][0]]["unreported"], "public.t", "updates or deletes")
    assert_mentions(facts["unreported"], "not in any publication")


# The upstream columns, the declared ones, and what is said: always, or of events with no schema.
DECLARATIONS = [
    ("id bigint PRIMARY KEY, v varchar(9)", "id int PRIMARY KEY, v varchar(3)", None, None),
    ("id int PRIMARY KEY, v text UNIQUE", "id int, v text PRIMARY KEY", None, None),
    ("id int, v numeric(6,2)", "id int PRIMARY KEY, v numeric(9,2)", None, None),
    ('"Id" int, v timestamp(6)', "id int, v timestamp", None, None),
    ("v numeric(6,2)", "v numeric(9,3)", None, "wrong scale"),
    ("v timestamp(3)", "v timestamp", None, "wrong unit"),
    ("v time(0)[]", "v time(6)[]", None, "wrong unit"),
    ("v timestamp", "v bigint", "declared as bigint, but is timestamp", None),
    ("v bytea", "v text", "declared as text", None),
    ("v int[]", "v int", "integer[]", None),
    ("id int", "id int, v int", 'has no column "v"', None),
    ("id int, v int, PRIMARY KEY (id, v)", "id int PRIMARY KEY, v int", "is (id, v)", None),
]


def test_declarations_are_checked(start):
    def tables(side):
        return "".join(f"CREATE TABLE t{i} ({case[side]});" for i, case in enumerate(DECLARATIONS))

    facts = start(tables(0), tables(1)).facts()
    for i, (*case, always, if_bare) in enumerate(DECLARATIONS):
        for name, words in (("mismatch", always), ("mismatch_if_bare", if_bare)):
            said = facts[f"t{i}"][name]
            assert (words in (said or "")) if words else said is None, (case, said)


PARTITIONED = """
    CREATE TABLE m (id int, v text, PRIMARY KEY (id)) PARTITION BY RANGE (id);
    CREATE TABLE m_1 PARTITION OF m FOR VALUES FROM (0) TO (10);
    CREATE TABLE m_2 PARTITION OF m FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (id);
    CREATE TABLE m_21 PARTITION OF m_2 FOR VALUES FROM (10) TO (30);
    INSERT INTO m VALUES (1, 'a'), (11, 'b');
    CREATE PUBLICATION dbz_publication FOR ALL TABLES;
"""
ORIGINS = "id int PRIMARY KEY, v text, __topic text, __source_table text"


def test_partitions_are_read_once_and_followed(start, database):
    probe = start(
        PARTITIONED,
        f"CREATE SOURCE m ({ORIGINS}) WITH (topic = '^shop\\.public\\.m_[0-9]+$');"
        f"CREATE SOURCE first ({ORIGINS}) WITH (topic = 'shop.public.m_1');"
        f"CREATE SOURCE every ({ORIGINS}) WITH (topic = '^shop\\.public\\.m');"
        "CREATE SOURCE bag (id int, v text) WITH (topic = 'shop.public.m')",
    )
    one, two = ("1", "a", "shop.public.m_1", "m_1"), ("11", "b", "shop.public.m_21", "m_21")
    probe.assert_reads("m", [one, two])
    probe.assert_reads("every", [one, two])
    probe.assert_reads("first", [one])
    probe.assert_reads("bag", [one[:2], two[:2]])

    database.execute("ALTER TABLE m DETACH PARTITION m_1")
    facts = probe.facts("m")
    assert_mentions(facts["change"], "partition public.m_1 was dropped or detached")
    assert (facts["excluded"], facts["unreported"]) == (["public.m_1"], None)
    probe.assert_reads("m", [two])
    probe.assert_reads("every", [one, two])

    database.execute(
        "CREATE TABLE odd (v text, id int PRIMARY KEY); INSERT INTO odd VALUES ('c', 31);"
        "ALTER TABLE m ATTACH PARTITION odd FOR VALUES FROM (30) TO (40)"
    )
    facts = probe.facts("m")
    assert_mentions(facts["change"], "partition public.odd was created or attached")
    assert_mentions(facts["unreported"], "public.odd", "a topic that the source does not read")
    probe.assert_reads("m", [two, ("31", "c", "shop.public.odd", "odd")])


def test_events_of_partitions_may_name_their_root(start):
    probe = start(
        PARTITIONED + "ALTER PUBLICATION dbz_publication SET (publish_via_partition_root = true)",
        f"CREATE SOURCE m ({ORIGINS}); CREATE SOURCE m_1 ({ORIGINS})",
    )
    rows = [("1", "a", "shop.public.m", "m"), ("11", "b", "shop.public.m", "m")]
    probe.assert_reads("m", rows)
    facts = probe.facts()
    assert facts["m"]["unreported"] is None
    assert_mentions(facts["m_1"]["unreported"], "a topic that the source does not read")


def test_a_lookup_sees_a_table_that_came_after_the_comparison_was_opened(start, database):
    probe = start(
        "CREATE TABLE t_1 (id int PRIMARY KEY)",
        "CREATE SOURCE t (id int PRIMARY KEY) WITH (topic = '^shop\\.public\\.t_')",
    )
    probe.ask("open", "t")
    database.execute("CREATE TABLE t_2 AS SELECT 2 AS id; DROP TABLE t_1")
    assert probe.ask("look_up", rows=[("1",), ("2",)])["rows"] == [("2",)]
    database.execute("CREATE TABLE t_3 AS SELECT 3 AS id")
    assert probe.ask("look_up", rows=[("3",)])["rows"] == [("3",)]


def test_shards_in_several_schemas_and_databases(probes, reader, database, oracle):
    upstreams = [reader(database, topic_prefix="eu"), reader(oracle, topic_prefix="us")]
    shard = (
        "CREATE SCHEMA {0}; CREATE TABLE {0}.t (id int PRIMARY KEY); INSERT INTO {0}.t VALUES (1);"
    )
    database.execute(shard.format("a") + shard.format("b"))
    oracle.execute(shard.format("a"))
    source = (
        "CREATE SOURCE {} (id int, __topic text, PRIMARY KEY (__topic, id)) WITH (topic = '{}');"
    )
    probe = probes.start(
        source.format("every", "^\\w+\\.\\w+\\.t$")
        + source.format("listed", "eu.b.t, us.a.t")
        + source.format("far", "eu.a.t, asia.a.t")
        + source.format("mistyped", "eu.a.t, eu.a.tt"),
        *upstreams,
    )
    probe.assert_reads("every", [("1", "eu.a.t"), ("1", "eu.b.t"), ("1", "us.a.t")])
    for topic in ("us.a.t", "us.dropped.t"):
        probe.ask("check_topic", topic=topic)
    with pytest.raises(ProbeError, match="asia"):
        probe.ask("check_topic", topic="asia.a.t")
    probe.assert_reads("listed", [("1", "eu.b.t"), ("1", "us.a.t")])
    facts = probe.facts()
    assert_mentions(facts["far"]["obstacle"], "asia.a.t")
    assert_mentions(facts["mistyped"]["obstacle"], "eu.a.tt")


def test_nothing_is_compared_with_a_table_that_may_be_the_wrong_one(start, database):
    names = ("routed", "hidden", "secret", "filtered", "stray", '"a b"', "a_b", "listed")
    probe = start(
        "".join(f"CREATE TABLE {name} (id int PRIMARY KEY, v int);" for name in names)
        + "CREATE SCHEMA elsewhere; CREATE VIEW seen AS TABLE routed;"
        "CREATE UNLOGGED TABLE fleeting (id int); REVOKE ALL ON secret FROM table_reader;"
        "ALTER TABLE hidden ENABLE ROW LEVEL SECURITY; INSERT INTO listed VALUES (1, 2);"
        "CREATE PUBLICATION some_rows FOR TABLE filtered WHERE (id > 0), listed (id)",
        "".join(
            f"CREATE SOURCE {name} (id int);"
            for name in ("hidden", "secret", "filtered", "a_b", "seen", "missing", "fleeting")
        )
        + "CREATE SOURCE routed (id int) WITH (topic = 'everything');"
        "CREATE SOURCE stray (id int) WITH (topic = 'shop.elsewhere.stray');"
        "CREATE SOURCE listed (id int, v int) WITH (optional_columns = 'v')",
    )
    facts = probe.facts()
    obstacles = {
        "hidden": "row security",
        "secret": "SELECT",
        "filtered": "row filter",
        "a_b": "several upstream tables",
        "seen": "no table",
        "missing": "no table",
        "stray": "no table",
    }
    for name, words in obstacles.items():
        assert_mentions(facts[name]["obstacle"], words)
        with pytest.raises(ProbeError, match=words):
            probe.ask("open", name)
    assert (facts["routed"]["obstacle"], facts["routed"]["by_name"]) == (None, True)
    assert_mentions(facts["fleeting"]["unreported"], "unlogged")
    probe.assert_reads("listed", [("1", None)])

    database.execute("CREATE PUBLICATION all_rows FOR TABLE filtered")
    assert_mentions(probe.facts("filtered")["obstacle"], "row filter", "connector's URL")


def test_a_standby_is_not_compared(probes, scratch):
    with Postgres(scratch / "leading") as primary:
        primary.admin.execute("CREATE TABLE t (id int)")
        with Standby(scratch / "lagging", primary) as standby:
            probe = probes.start("CREATE TABLE t (id int)", {"conninfo": standby.admin.conninfo})
            assert_mentions(probe.facts("t")["obstacle"], "standby")
            standby.promote()
            assert probe.facts("t")["obstacle"] is None


def test_a_locked_table_holds_nothing_up_and_no_lock_is_left(start, database):
    probe = start("CREATE TABLE t (id int PRIMARY KEY)")
    database.execute("INSERT INTO t VALUES (1)")
    probe.ask("open", "t")
    with database.connect() as migration:
        migration.execute("BEGIN; TRUNCATE t; INSERT INTO t VALUES (2)")
        assert probe.facts("t")["obstacle"] is None
        with pytest.raises(ProbeError, match="lock timeout"):
            probe.ask("hash")
        migration.execute("COMMIT")
    probe.ask("hash")
    assert probe.ask("differ", rows=[("1",)])["rows"] == [("2",)]
    sessions = "SELECT state, application_name FROM pg_stat_activity WHERE usename = 'table_reader'"
    assert database.rows(f"{sessions} AND datname = current_database()") == [
        ("idle", "freshet upstream")
    ]

    database.execute(sessions.replace("state, application_name", "pg_terminate_backend(pid, 5000)"))
    assert probe.facts("t")["change"]


def test_a_server_that_stops_answering_is_given_up(probes, reader, database):
    upstream = reader(database)
    database.execute("CREATE TABLE t (id int)")
    with Proxy(database) as proxy:
        conninfo = f"{proxy.conninfo} user=table_reader"
        probe = probes.start("CREATE TABLE t (id int)", {**upstream, "conninfo": conninfo})
        proxy.is_silent = True
        with pytest.raises(ProbeError, match="has not answered"):
            probe.facts()
        proxy.is_silent = False
        assert probe.facts("t")["obstacle"] is None


def test_progress_comes_from_the_slots(start, database):
    probe = start("CREATE TABLE t (id int)")
    progress = probe.ask("progress", "t")
    assert (progress["delivered"], progress["is_connector_absent"]) == (0, False)
    assert abs(progress["time_ms"] / 1000 - time.time()) < 60
    slot = f"'{database.name}_probe'"
    start_lsn = database.value(
        f"SELECT lsn - '0/0' FROM pg_create_logical_replication_slot({slot}, 'pgoutput')"
    )
    database.execute("INSERT INTO t VALUES (1)")
    progress = probe.ask("progress", "t")
    database.execute(f"SELECT pg_drop_replication_slot({slot})")
    assert progress["end"] > progress["delivered"] == int(start_lsn)
    assert progress["is_connector_absent"]
