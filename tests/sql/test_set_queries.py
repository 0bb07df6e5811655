"""Tests set operations, WITH queries and set functions, beyond what test_differential.py can."""

import pytest

from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

SKIP = ", on_error = 'skip'"


@pytest.fixture
def items():
    return Stream(ITEMS)


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    ("operator", "expected"),
    [("UNION", ["1.0"]), ("INTERSECT", ["1.00"]), ("EXCEPT ALL", ["1.00"])],
)
def test_the_least_present_spelling_is_shown(replay, items, batch, operator, expected):
    items.insert((1, "1", 0), (2, "1.000", 0), (3, "1.00", 0), (4, "1.0", 1))
    items.delete((1, "1", 0))
    side = "SELECT g::numeric FROM items WHERE v = "
    query = f"{side} 0 {operator} {side} 1"
    rows = replay.rows(ITEMS, query, as_values(items.records), "--batch", batch)
    assert [spelling for (spelling,) in rows] == expected


def test_a_with_query_is_planned_once_however_often_it_is_read(freshet, replay, items, tmp_path):
    """If each WITH query were inlined, the plan would have 2**39 aggregates."""
    levels = "".join(
        f", t{i + 1} AS (SELECT max(v) + 1 AS v FROM (TABLE t{i} UNION ALL TABLE t{i}) AS u)"
        for i in range(39)
    )
    query = f"WITH t0 AS (SELECT max(v) AS v FROM items){levels} TABLE t39"
    path = tmp_path / "levels.sql"
    path.write_text(definitions_sql([ITEMS], {"t": query}))
    plan = freshet.run("check", path, "--explain").stdout
    assert (plan.count("Aggregate"), plan.count("as above")) == (40, 39)

    items.insert((1, "a", 1), (2, "a", 5))
    items.delete((2, "a", 5))
    assert_same_rows(replay.rows(ITEMS, query, as_values(items.records), "--batch", 1), [(40,)])


def test_a_shared_query_computes_only_what_is_read(replay, items):
    items.insert((1, "a", 0))
    query = "WITH t AS (SELECT id, v, 1 / v AS r FROM items) SELECT id FROM t UNION SELECT v FROM t"
    assert_same_rows(replay.rows(ITEMS, query, as_values(items.records)), [(0,), (1,)])


@pytest.mark.parametrize(
    ("call", "bad", "message"),
    [
        ("jsonb_array_elements(g::jsonb)", "{}", "cannot extract elements from an object"),
        ("json_array_elements_text(g::json)", "[", "invalid input syntax for type json"),
        ("generate_series(1, 1, length(g))", "", "step size cannot equal zero"),
        ("generate_series(3, 3 + (3 - length(g)) * 5000000)", "a", "more than 10000000 rows"),
    ],
)
def test_a_failing_call_yields_no_rows_and_heals(replay, items, call, bad, message):
    query = f"SELECT id FROM items LEFT JOIN {call} ON true"
    items.insert((1, "[1]", 0), (2, bad, 0))
    definitions = definitions_sql([ITEMS], {"t": query})
    run = replay.run(definitions, {"items": as_values(items.records)}, status=1)
    assert_mentions(run.stderr, message)
    assert_same_rows(replay.rows(ITEMS, query, as_values(items.records), options=SKIP), [(1,)])

    items.delete((2, bad, 0))
    assert_same_rows(replay.rows(ITEMS, query, as_values(items.records), "--batch", 1), [(1,)])


def test_a_function_that_connects_two_tables_comes_before_their_join(freshet, tmp_path):
    query = "SELECT a.id FROM items a, items b, generate_series(1, a.v) n WHERE n = b.id"
    path = tmp_path / "connected.sql"
    path.write_text(definitions_sql([ITEMS], {"t": query}))
    plan = freshet.run("check", path, "--explain").stdout.lower()
    assert plan.index("join") < plan.index("expand")


def test_a_scalar_subquery_moves_only_the_rows_that_cross_it(freshet, tmp_path):
    query = "SELECT id FROM items WHERE v > (SELECT avg(v) FROM items)"
    path = tmp_path / "above.sql"
    path.write_text(definitions_sql([ITEMS], {"t": query}))
    plan = freshet.run("check", path, "--explain").stdout.lower()
    assert "threshold" in plan
    assert "join" not in plan


def test_a_threshold_moves_more_rows_than_a_slice(replay, items):
    items.insert((1, "a", 3000))
    days = "current_date - DATE '2025-01-01'"
    query = f"SELECT count(*), sum(n) FROM items, generate_series(1, v) n WHERE n > {days}"
    rows = replay.rows(ITEMS, query, as_values(items.records), "--now", "2025-01-11")
    assert_same_rows(rows, [(2990, sum(range(11, 3001)))])


@pytest.mark.parametrize("batch", [1, 100])
def test_rows_that_wait_for_an_id_reach_every_reader(replay, items, batch):
    items.insert((1, "a", 0), (2, "b", 0), (3, "c", 0))
    items.delete((2, "b", 0))
    query = (
        "WITH t AS (SELECT g, hg_id_encoding_int4(g, 'names') AS code FROM items) "
        "SELECT g FROM t, generate_series(code, hg_id_encoding_int4(g, 'names')) UNION ALL "
        "SELECT g FROM t WHERE code > 0"
    )
    rows = replay.rows(ITEMS, query, as_values(items.records), "--batch", batch)
    assert_same_rows(rows, [("a",), ("a",), ("c",), ("c",)])
