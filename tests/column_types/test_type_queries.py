"""Compares replayed queries over enums, domains, citext and the rest with PostgreSQL."""

import json
import re
from pathlib import Path

import pytest

from support.compare import assert_mentions, assert_same_rows, difference
from support.named_types import EXTENSIONS, ITEMS, TYPES, Items, as_file, event

QUERIES = re.sub(r"(?m)^--.*", "", Path(__file__).with_name("queries.sql").read_text()).split(
    ";\n"
)[:-1]
FULL_MODE = [
    "SELECT id, span && '[4,9)' AS a, upper(span) FROM items",
    "SELECT id, (extras || 'c=>3')::text AS a, extras -> 'b' AS b, extras['aa'] AS c FROM items",
    "SELECT span, count(*) FROM items GROUP BY span",
    "SELECT id FROM items ORDER BY span, id LIMIT 5",
    "SELECT count(DISTINCT extras) FROM items",
    "SELECT id, span IN ('[1,4]', 'empty') AS a FROM items",
    "SELECT id, coalesce(span, '[0,1]') FROM items",
    "SELECT id, to_jsonb(extras)::text FROM items",
    "SELECT id, replace(tag, 'K', '-'), tag = 'KILN' AS a FROM items",
    "SELECT id, strpos(tag, 'IL'), split_part(tag, 'i', 1) FROM items",
    "SELECT id, level < enum_last(level) AS a, 'l'::shop.size > size AS b FROM items",
    "SELECT id, 'a@b'::email = email AS a FROM items",
    "SELECT abbrev(net), bit_or(flags), sum(cost) FROM items GROUP BY net",
    "SELECT id, opens AT TIME ZONE interval '2 hours' AS a FROM items",
]


def definitions(queries, types=TYPES):
    return (
        types
        + ITEMS
        + "".join(
            f"CREATE DYNAMIC TABLE q{i} WITH (freshness = '1 second') AS {query};\n"
            for i, query in enumerate(queries)
        )
    )


def check(freshet, tmp_path, text, status=0):
    (tmp_path / "checked.sql").write_text(text)
    return freshet.run("check", tmp_path / "checked.sql", "--json", status=status)


@pytest.fixture(scope="module")
def upstream(postgres):
    """A database with the table `items`, and the events that led to its rows."""
    database = postgres.create_database(options="TEMPLATE template0 LOCALE 'C.utf8'")
    database.execute(EXTENSIONS + TYPES + ITEMS)
    items = Items(1)
    events = as_file(items.change(300))
    items.copy_to(database)
    yield database, {"items": events}
    postgres.drop_database(database)


def assert_results(run, queries, database):
    results = json.loads(run.stdout)
    wrong = [
        query + found
        for i, query in enumerate(queries)
        if (found := difference(results[f"q{i}"]["rows"], database.rows(query)))
    ]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(("batch", "build_after"), [(1000, 0), (3, 150)])
def test_incremental_results_equal_postgresql(upstream, replay, batch, build_after):
    database, inputs = upstream
    options = ["--format", "json", "--batch", batch, "--build-after", build_after]
    assert_results(replay.run(definitions(QUERIES), inputs, *options), QUERIES, database)


def test_columns_have_postgresqls_types(upstream, freshet, tmp_path):
    database, _ = upstream
    tables = json.loads(check(freshet, tmp_path, definitions(QUERIES)).stdout)["tables"]
    described = {table["name"]: table for table in tables}
    with database.connect() as connection:
        for i, query in enumerate(QUERIES):
            table = described[f"q{i}"]
            assert "incremental" in table["modes"], f"{query}: {table['reason']}"
            claimed = ", ".join(f'"{c["name"]}" {c["type"]}' for c in table["columns"])
            connection.execute(f"CREATE TEMP TABLE f{i} ({claimed})".encode())
            connection.execute(f"CREATE TEMP VIEW p{i} AS {query}".encode())
            ours, theirs = (
                connection.execute(
                    "SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
                    f"WHERE attrelid = '{name}'::regclass AND attnum > 0 ORDER BY attnum"
                ).fetchall()
                for name in (f"f{i}", f"p{i}")
            )
            assert ours == theirs, query


def test_the_rest_runs_in_full_mode_and_leaves_the_target_alone(
    upstream, postgres, replay, freshet, tmp_path
):
    database, inputs = upstream
    tables = json.loads(check(freshet, tmp_path, definitions(FULL_MODE)).stdout)["tables"]
    assert [table["name"] for table in tables if "incremental" in table["modes"]] == []

    target = postgres.create_database(options="TEMPLATE template0 LOCALE 'C.utf8'")
    run = replay.run(
        definitions(FULL_MODE), inputs, "--format", "json", "--target", target.conninfo
    )

    assert_results(run, FULL_MODE, database)
    assert target.rows("SELECT FROM pg_type WHERE typname IN ('severity', 'citext')") == []
    postgres.drop_database(target)


@pytest.mark.parametrize(("collation", "count"), [("C", "2"), ("C.utf8", "1")])
def test_citext_ignores_case_as_the_collation_does(replay, collation, count):
    text = """CREATE SOURCE words (id citext PRIMARY KEY);
        CREATE DYNAMIC TABLE q WITH (freshness = '1 second') AS
        SELECT count(*), count(DISTINCT id) AS different FROM words"""
    inputs = {"words": as_file([event({"id": "é"}), event({"id": "É"})])}
    run = replay.run(text, inputs, "--format", "json", "--collation", collation)
    assert_same_rows(json.loads(run.stdout)["q"]["rows"], [("2", count)])


def test_expected_rows_are_read_in_their_types(upstream, replay, tmp_path):
    database, inputs = upstream
    expected = tmp_path / "expected.csv"
    with (
        database.connect() as connection,
        connection.cursor().copy("COPY items TO STDOUT CSV HEADER") as copy,
    ):
        text = b"".join(copy).decode()
    arguments = definitions(["SELECT * FROM items"]), inputs, "--expect", f"q0={expected}"
    expected.write_text(text)
    replay.run(*arguments)
    expected.write_text(text.replace(",critical,", ",unheard,", 1))
    assert_mentions(replay.run(*arguments, status=1).stdout, "unheard")


@pytest.mark.parametrize(
    ("query", "depends"),
    [
        ("SELECT max(level) FROM items", True),
        ("SELECT id FROM items WHERE level > 'low'", True),
        ("SELECT tag::text::severity FROM items", True),
        ("SELECT level, count(*) FROM items WHERE level <> 'low' GROUP BY level", False),
    ],
)
def test_a_plan_shows_the_labels_that_it_depends_on(freshet, tmp_path, query, depends):
    (tmp_path / "plan.sql").write_text(definitions([query]))
    plan = freshet.run("check", tmp_path / "plan.sql", "--explain").stdout
    assert ("labels of public.severity: ('low', 'normal', 'high', 'critical')" in plan) == depends


def test_an_unknown_label_is_a_bad_event(replay):
    text = (
        TYPES
        + """CREATE SOURCE faults (id int PRIMARY KEY, level severity);
        CREATE DYNAMIC TABLE q WITH (freshness = '1 second') AS SELECT max(level) FROM faults"""
    )
    run = replay.run(text, {"faults": as_file([event({"id": 1, "level": "dire"})])}, status=1)
    assert_mentions(run.stderr, 'invalid input value for enum severity: "dire"')


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("CREATE SOURCE s (a intger)", ['type "intger" does not exist', "integer"]),
        ("CREATE SOURCE s (a datetime)", ['type "datetime" does not exist', "timestamp"]),
        (TYPES + "CREATE SOURCE s (a severty)", ['type "severty" does not exist', "severity"]),
        (definitions(["SELECT level = size FROM items"]), ["severity = shop.size"]),
        (definitions(["SELECT coalesce(level, size) FROM items"]), ["shop.size to severity"]),
        (definitions(["SELECT level = 'dire' FROM items"]), ["enum severity", "dire"]),
        (definitions(["SELECT level = tag::text FROM items"]), ["severity = text"]),
    ],
)
def test_mistakes_are_named(freshet, tmp_path, text, words):
    run = check(freshet, tmp_path, text, status=2)
    assert_mentions(run.stdout + run.stderr, *words)
