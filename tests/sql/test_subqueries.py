"""Tests failing rows, plans and limits of subqueries, which test_differential.py cannot."""

import pytest

from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

PARTNER = "SELECT id, (SELECT id FROM items WHERE g = i.g AND id <> i.id) AS partner FROM items i"
CROWDED = [(1, "a", 0), (2, "a", 0), (3, "a", 0), (4, "b", 0), (5, "b", 0), (6, "c", 0)]


@pytest.fixture
def check(freshet, tmp_path):
    def run(query, *arguments, status=0):
        definitions = tmp_path / "definitions.sql"
        text = definitions_sql([ITEMS], {"t": query}, ", refresh_mode = 'incremental'")
        definitions.write_text(text)
        return freshet.run("check", definitions, *arguments, status=status)

    return run


def test_an_order_is_in_the_plan_only_if_something_depends_on_it(check):
    """The plan's text decides whether a table is built again."""

    def plans(outputs):
        query = "SELECT {} FROM (SELECT g FROM items {}) s"
        orders = ["", "ORDER BY 1 / v", "ORDER BY 1 / v DESC"]
        reports = (check(query.format(outputs, order), "--explain").stdout for order in orders)
        return {report.split("\n  plan ")[1] for report in reports}

    assert len(plans("count(g), array_agg(DISTINCT g)")) == 1
    assert len(plans("array_agg(g)")) == 3


def test_an_order_cannot_double_without_end(check):
    levels = [f"w{n + 1} AS (SELECT a.g FROM w{n} a, w{n} b)" for n in range(30)]
    query = f"WITH w0 AS (SELECT g FROM items ORDER BY v), {', '.join(levels)} TABLE w30 LIMIT 1"
    assert_mentions(check(query, status=2).stderr, "order that takes over 1600 columns")


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_second_row_fails_the_outer_row_until_it_goes(replay, batch):
    stream = Stream(ITEMS)
    stream.insert(*CROWDED)
    crowded = as_values(stream.records)
    definitions = definitions_sql([ITEMS], {"partners": PARTNER})
    run = replay.run(definitions, {"items": crowded}, "--batch", batch, status=1)
    assert_mentions(run.stderr, "more than one row returned by a subquery used as an expression")

    others = [(4, 5), (5, 4), (6, None)]
    rows = replay.rows(ITEMS, PARTNER, crowded, "--batch", batch, options=", on_error = 'skip'")
    assert_same_rows(rows, others)

    stream.delete(CROWDED[2])
    rows = replay.rows(ITEMS, PARTNER, as_values(stream.records), "--batch", batch)
    assert_same_rows(rows, [(1, 2), (2, 1), *others])


@pytest.mark.parametrize(
    "value",
    [
        "(SELECT 10 / v FROM items WHERE id = i.id)",
        "(SELECT (SELECT v FROM items WHERE g = j.g) FROM items j WHERE j.id = i.id)",
        "(SELECT max((SELECT v FROM items WHERE g = j.g)) FROM items j WHERE j.id = i.id)",
        "CASE WHEN v <> 0 THEN (SELECT sum(10 / v) FROM items WHERE g = i.g) END",
    ],
)
def test_rows_that_nothing_asks_for_do_not_fail(replay, oracle, value):
    stream = Stream(ITEMS)
    stream.insert(*CROWDED, (7, "d", 5))
    stream.copy_to(oracle)
    query = f"SELECT id, {value} AS value FROM items i WHERE id = 7"
    assert_same_rows(replay.rows(ITEMS, query, as_values(stream.records)), oracle.rows(query))


@pytest.mark.parametrize(
    ("condition", "join"),
    [
        ("EXISTS (SELECT FROM items WHERE g = i.g AND v <> i.v)", "Semi join on"),
        ("NOT EXISTS (SELECT FROM items WHERE g = i.g AND v > i.v)", "Anti join on"),
        ("v IN (SELECT id FROM items)", "Semi join on"),
        ("id NOT IN (SELECT id + 1 FROM items)", "Anti join on"),
        ("v NOT IN (SELECT id FROM items)", "Mark join on"),
        ("v < (SELECT 0.2 * avg(v) FROM items WHERE g = i.g)", "Inner join on"),
        ("v = (SELECT v FROM items WHERE g = i.g ORDER BY id LIMIT 1)", "Inner join on"),
    ],
)
def test_plain_correlation_takes_one_join(check, condition, join):
    plan = check(f"SELECT id FROM items i WHERE {condition}", "--explain").stdout
    assert plan.count(" join ") == 1
    assert join in plan


def test_lateral_reads_only_the_item_that_it_refers_to(check):
    query = (
        "SELECT a.id, n FROM items a, items b, "
        "LATERAL (SELECT count(*) AS n FROM items WHERE v < b.v) AS s WHERE a.v = b.id"
    )
    assert check(query, "--explain").stdout.count(" join ") == 3


def test_the_outer_join_is_computed_once_for_both_of_its_readers(check):
    query = "SELECT (SELECT count(*) FROM items WHERE v < a.v) FROM items a JOIN items b USING (g)"
    assert check(query, "--explain").stdout.count(" join ") == 3


def test_many_subqueries_side_by_side_are_planned(check):
    counts = (f"(SELECT count(*) FROM items WHERE v < i.v + {n}) AS n{n}" for n in range(100))
    plan = check(f"SELECT {', '.join(counts)} FROM items i", "--explain").stdout
    assert plan.count("Left join") == 100


def test_a_plan_that_doubles_at_each_level_is_refused(check):
    query = "SELECT v FROM items"
    for _ in range(40):
        query = f"SELECT (SELECT max(v) FROM items WHERE v < s.v) AS v FROM ({query}) AS s"
    assert_mentions(check(query, status=2).stderr, "more than 2000 operators")
