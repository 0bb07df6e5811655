"""Tests files of definitions that pg_dump wrote, and the same statements written by hand."""

import json
import re
import subprocess

import pytest

from rig.postgres import Postgres, install_version
from support.compare import assert_mentions
from support.folders import write_folder

NEWER_THAN_15 = """
    CREATE DOMAIN manifest AS text CHECK (VALUE IS JSON OBJECT WITH UNIQUE KEYS);
    CREATE TABLE logs (
        id int PRIMARY KEY,
        body manifest STORAGE main DEFAULT JSON_OBJECT('a' VALUE 1 RETURNING text),
        at timestamp DEFAULT (now() AT LOCAL),
        first int GENERATED ALWAYS AS (JSON_VALUE(body::jsonb, '$.a' RETURNING int)) STORED);
    CREATE VIEW firsts AS SELECT j.* FROM logs, JSON_TABLE(body::jsonb, '$' COLUMNS (a int)) j;
    CREATE COLLATION own_order (provider = icu, locale = 'und', rules = '&z < a');
    GRANT MAINTAIN ON logs TO PUBLIC;
"""

KEYS = {
    "ships": ["id"],
    "Port Office.Berths": ["No.", "quay"],
    "pilots": ["port", "badge"],
    "tugs": ["code"],
    "signals": [],
    "calls": ["id", "year"],
    "fines": ["id", "__topic"],
    "tolls": ["day", "id"],
    "barrels": ["id"],
    "roster": [],
}

UNREADABLE = {
    "queue": "deferrable",
    "nicknames": "any_case",
    "headings": "from a type",
    "hollow": "at least one column",
    "jottings": "unlogged",
    "almanac": "foreign table",
    "heavy": "is a view",
    "tonnage": "is a view",
    "cargo": 'inherited by "barrels"',
    "calls_even": 'partition of "calls"',
}

COLUMNS = """
    SELECT attname, NOT (attnotnull OR typnotnull) OR attgenerated <> ''
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = '{}'::regclass AND attnum > 0 ORDER BY attnum
"""


def dump(server, database, *options):
    command = [server.programs / "pg_dump", "--schema-only", *options, database.conninfo]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def schema(checkout):
    return (checkout / "tests/support/harbour.sql").read_text()


@pytest.fixture(scope="module")
def harbour(postgres, schema):
    database = postgres.create_database()
    database.execute(schema)
    yield database
    postgres.drop_database(database)


@pytest.fixture(scope="module")
def dumped(postgres, harbour):
    return dump(postgres, harbour)


@pytest.fixture
def check(freshet, tmp_path):
    def run(files, *arguments, status=0):
        folder = write_folder(tmp_path / f"definitions{len(freshet.runs)}", files)
        worker = tmp_path / "worker.conf"
        worker.write_text(f'definitions = ["{folder.name}"]; kafka = {{ topic_prefix = "p"; }};')
        return freshet.run("check", "-c", worker, *arguments, status=status)

    return run


def sources_of(check, files):
    return {s["name"]: s for s in json.loads(check(files, "--json").stdout)["sources"]}


def assert_describes(sources, database, keys):
    assert {name: source["key"] for name, source in sources.items()} == keys
    for name, source in sources.items():
        columns = [(c["name"], "ft"[c["nullable"]]) for c in source["columns"]]
        expected = database.rows(COLUMNS.format(".".join(f'"{p}"' for p in name.split("."))))
        if name == "fines":
            expected.append(("__topic", "f"))
        if name == "tolls":  # only its partitions say that the key is not null
            expected = [(column, "f") for column, _ in expected]
        assert columns == expected, name


def test_a_dump_declares_the_tables_that_events_can_follow(check, harbour, dumped):
    sources = sources_of(check, {"dump.sql": dumped})
    assert_describes(sources, harbour, KEYS)
    calls = ["calls", "calls_even", "calls_old", "calls_2031", "calls_default"]
    assert topics_read(sources["calls"], *calls, "calls_new", "calls_log") == calls
    assert re.match(sources["calls"]["topic"], "p.Port_Office.calls_odd")


def topics_read(source, *tables):
    return [table for table in tables if re.match(source["topic"], f"p.public.{table}")]


@pytest.mark.parametrize(
    ("publication", "keyless_topics", "key", "keyed_topics"),
    [
        ("", ["a", "a_9"], ["id", "__topic"], ["b_west"]),
        ("CREATE PUBLICATION p FOR ALL TABLES", ["a_9"], ["id", "__topic"], ["b_west"]),
        (
            "CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root = true)",
            ["a", "a_9"],
            [],
            ["b", "b_west"],
        ),
    ],
)
def test_a_partitioned_table_is_not_read_twice(
    check, publication, keyless_topics, key, keyed_topics
):
    text = """
        CREATE TABLE a (id int) PARTITION BY RANGE (id); CREATE TABLE a_2 (n int);
        CREATE TABLE a_1 PARTITION OF a DEFAULT;
        CREATE TABLE b (id int, side text) PARTITION BY LIST (side); CREATE TABLE b_log (n int);
        CREATE TABLE b_east PARTITION OF b (PRIMARY KEY (id)) FOR VALUES IN ('east');
    """
    sources = sources_of(check, {"s.sql": text + publication})
    assert topics_read(sources["a"], "a", "a_2", "a_9") == keyless_topics
    assert topics_read(sources["b"], "b", "b_log", "b_west") == keyed_topics
    assert sources["b"]["key"] == key


def test_other_forms_of_the_dump_declare_the_same(check, postgres, harbour, dumped):
    expected = sources_of(check, {"dump.sql": dumped})
    options = ["--clean", "--if-exists", "--create", "--quote-all-identifiers", "--verbose"]
    forms = [
        {"dump.sql": dump(postgres, harbour, *options)},
        {"dump.sql": dump(postgres, harbour, "--clean", "--use-set-session-authorization")},
        {"dump.sql": re.sub(r"(?m)^(--|\\(un)?restrict \w{20}).*\n", "", dumped)},
        {"dump.sql": "\ufeff" + dumped.replace("\n", "\r\n")},
        {
            "1.sql": dump(postgres, harbour, "--section=post-data"),
            "2.sql": dump(postgres, harbour, "--section=pre-data"),
        },
    ]
    for files in forms:
        assert sources_of(check, files) == expected


def test_a_dump_of_version_17(check, scratch, schema):
    with Postgres(scratch / "dumped17", install_version(scratch / "pg17-dump", 17)) as server:
        server.admin.execute(schema + NEWER_THAN_15)
        sources = sources_of(check, {"dump.sql": dump(server, server.admin)})
        assert_describes(sources, server.admin, {**KEYS, "logs": ["id"]})


def test_a_query_is_told_why_it_cannot_read_a_relation(check, dumped):
    for name, reason in UNREADABLE.items():
        files = {"dump.sql": dumped, "t.sql": f"CREATE DYNAMIC TABLE t AS\nSELECT FROM {name}"}
        [error] = re.findall(r"t\.sql:2:13: error.*", check(files, status=2).stderr)
        assert_mentions(error, f'"{name}"', reason)


def test_other_definitions_take_the_place_of_the_dumps(check, dumped):
    files = {
        "dump.sql": dumped + "CREATE DYNAMIC TABLE heavy AS SELECT place FROM queue;",
        "queue.conf": 'name = "queue"; columns = "place int";',
        "calls.sql": "CREATE TYPE tide AS ENUM ('slack');"
        "CREATE SOURCE calls (id int PRIMARY KEY) WITH (decimal_handling = 'string');"
        "CREATE DYNAMIC TABLE t WITH (external = 'tonnage') AS SELECT 'slack'::tide FROM tonnage;",
    }
    sources = sources_of(check, files)
    assert (sources["queue"]["key"], sources["calls"]["key"]) == ([], ["id"])
    assert topics_read(sources["calls"], "calls_even")


def test_mistakes_around_a_dump_are_reported(check, postgres, harbour, dumped):
    inside = "CREATE EXTENSION IF NOT EXISTS citext"
    for text, words in [
        (dumped + "CREATE INDEX ON ships (;", "syntax error"),
        (dumped + "CREATE SOURCE s (a int PRIMARY KEY DEFERRABLE);", "deferrable"),
        (dumped.replace(inside, f"CREATE DYNAMC TABLE t AS SELECT 1; {inside}"), "not supported"),
        (dumped.replace(inside, f"{inside} CREATE SOURCE s (a int); {inside}"), "semicolon"),
        (dumped.replace(inside, f"ALTER TABLE ships SET SCHEMA old; {inside}"), "not supported"),
        (dump(postgres, harbour).replace("-- Name: tugs;", "-- Data for Name: tugs;"), "--schema"),
    ]:
        assert_mentions(check({"dump.sql": text}, status=2).stderr, "error", words)


def test_statements_that_were_written_by_hand(check):
    files = {
        "a.sql": """
            ALTER TABLE orders ADD PRIMARY KEY (id), ALTER note SET NOT NULL, OWNER TO clerk;
            ALTER TABLE IF EXISTS gone ADD PRIMARY KEY (id);
            CREATE INDEX ON orders (note);
            CREATE TABLE rush (NOT NULL id, hours int NOT NULL NO INHERIT) INHERITS (jobs);
            CREATE TABLE jobs (id int CONSTRAINT k PRIMARY KEY, -- one
                               kind text DEFAULT 'a' || 'b' NOT NULL, CHECK (id > 0));
            CREATE TABLE one PARTITION OF parts FOR VALUES IN (1);
            CREATE TABLE parts (n int PRIMARY KEY) PARTITION BY LIST (n) WITH (topic = 'all');
            """,
        "b.conf": 'name = "orders"; columns = "id int, note text -- free";',
    }
    found = {
        name: (s["key"], [c["name"] for c in s["columns"] if not c["nullable"]], s["topic"])
        for name, s in sources_of(check, files).items()
    }
    assert found == {
        "orders": (["id"], ["id", "note"], "p.public.orders"),
        "rush": ([], ["id", "kind", "hours"], "p.public.rush"),
        "parts": (["n"], ["n"], "all"),
    }


@pytest.mark.parametrize(
    ("marked", "words"),
    [
        ("ALTER TABLE §ordres ADD PRIMARY KEY (id);", ["no file defines", "orders"]),
        ("ALTER TABLE orders ADD PRIMARY KEY (§idd);", ["does not exist", '"id"']),
        ("ALTER TABLE orders ADD PRIMARY KEY (id), ADD PRIMARY KEY §(id);", ["multiple"]),
        ("ALTER TABLE orders ADD PRIMARY KEY §(id) DEFERRABLE;", ["deferrable"]),
        ("ALTER TABLE orders ALTER §nothing SET DEFAULT 1;", ["does not exist"]),
        ("ALTER TABLE orders REPLICA IDENTITY USING INDEX §i;", ["unique index"]),
        ("ALTER TABLE orders ATTACH PARTITION §nothing DEFAULT;", ["no file defines"]),
        ("ALTER TABLE orders §DETACH PARTITION p;", ["not supported"]),
        ("CREATE INDEX ON orders §id;", ["syntax error"]),
        ("CREATE §TABEL more (id int);", ["not supported"]),
        ("CREATE §MATERIALIZED VIEW v AS TABLE orders;", ["CREATE DYNAMIC TABLE"]),
        ("GRANT SELECT ON §t TO clerk;", ["dynamic table", "grants"]),
        ("COMMENT ON COLUMN §t.id IS 'key';", ["dynamic table", "column_comments"]),
        ("SET §search_path = shop;", ["schema"]),
        ("SET §timezone = 'Asia/Tokyo';", ["option"]),
        ("CREATE TABLE §a () INHERITS (a);", ["cycle"]),
        ("CREATE TABLE §a PARTITION OF a DEFAULT;", ["cycle"]),
        ("CREATE TYPE §e AS ENUM ('a', 'a');", ["twice"]),
        ("CREATE TYPE e AS ENUM (§a);", ["single quotes"]),
        ("CREATE TYPE e AS ENUM (); CREATE DOMAIN §e int;", ["defined twice"]),
        ("CREATE DOMAIN §a b; CREATE DOMAIN b a;", ["cycle"]),
        ("CREATE DOMAIN d AS §intger;", ["integer"]),
        ("CREATE DOMAIN d AS §int PRIMARY KEY;", ["a domain has"]),
        ("ALTER §TYPE e ADD VALUE 'b';", ["Edit"]),
    ],
)
def test_a_mistake_in_a_statement_written_by_hand(check, marked, words):
    start = "CREATE TABLE orders (id int); CREATE DYNAMIC TABLE t AS TABLE orders;\n"
    stderr = check({"a.sql": start + marked.replace("§", "")}, status=2).stderr
    assert_mentions(stderr, f"a.sql:2:{marked.index('§') + 1}: error", *words)


def test_types_are_shared_by_all_files_in_any_order(check):
    files = {
        "a.conf": 'name = "s"; columns = "id code PRIMARY KEY, size app.needed, sizes size[]";',
        "b.sql": "CREATE DYNAMIC TABLE t AS SELECT id, size > 'small'::size AS big FROM s;"
        "CREATE DOMAIN app.needed AS any_size NOT NULL; CREATE DOMAIN code varchar(3);",
        "c.sql": "CREATE DOMAIN any_size AS size; CREATE TYPE size AS ENUM ('small', 'large');",
    }
    [table] = json.loads(check(files, "--json").stdout)["tables"]
    assert "incremental" in table["modes"]
    assert [(c["name"], c["nullable"]) for c in table["columns"]] == [("id", False), ("big", False)]


def test_options_take_lists(check, replay):
    columns = 'id int PRIMARY KEY, "a,b" bigint, "say ""c""" int, d int'
    as_conf = {
        "name": "s",
        "columns": columns,
        "topic": ["y", "x"],
        "optional_columns": ["a,b", 'say "c"'],
        "column_encodings": ["a,b signed"],
    }
    conf = "".join(f"{name} = {json.dumps(value)};" for name, value in as_conf.items())
    assert sources_of(check, {"s.conf": conf})["s"]["topic"] == "x, y"
    event = b'{"id":1}\t{"after":{"id":1,"d":4},"op":"c"}\n'
    for form in ("""'"a,b", say "c"'""", """ARRAY['a,b', 'say "c"']""", """("a,b", 'say "c"')"""):
        text = f"CREATE SOURCE s ({columns}) WITH (optional_columns = {form});"
        run = replay.run(f"{text} CREATE DYNAMIC TABLE t AS TABLE s", {"s": event}, "--format=csv")
        assert run.stdout.splitlines()[1:] == ["1,,,4"]
    for option, words in [("topic = ('^a', 'b')", "pattern"), ("format = ('json')", "single")]:
        stderr = check({"s.sql": f"CREATE SOURCE s (id int) WITH ({option})"}, status=2).stderr
        assert_mentions(stderr, words)
