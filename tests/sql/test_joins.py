"""Tests joins that fail, encode ids, outgrow the memory budget, or are restarted.

test_differential.py compares the results of joins with PostgreSQL's.
"""

import json

import pytest

from rig.events import Table
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

GROUPS = Table("groups", {"g": "text", "w": "int"}, ("g",))
TABLES = [ITEMS, GROUPS]


def files(*streams):
    """Returns a (source, content) pair for each stream, with its events since the last call."""
    return [(stream.table.name, as_values(stream.take())) for stream in streams]


@pytest.mark.parametrize(
    "condition", ["i.g = p.g AND v / w > 1", "v = 6 / (w + 0) * 2", "v > 6 / w AND i.g = p.g"]
)
def test_a_failing_condition_heals(replay, condition):
    query = f"SELECT id, w FROM items i LEFT JOIN groups p ON {condition}"
    items, groups = Stream(ITEMS), Stream(GROUPS)
    items.insert((1, "a", 6))
    groups.insert(("a", 0))
    broken = files(groups, items)
    run = replay.run(definitions_sql(TABLES, {"t": query}), broken, status=1)
    assert_mentions(run.stderr, "division by zero")

    groups.update(("a", 0), ("a", 2))
    results = replay.results(TABLES, {"t": query}, broken + files(groups), "--batch", 1)
    assert_same_rows(results["t"]["rows"], [("1", "2")])


def test_ids_in_an_inner_joins_condition(replay):
    on = "SELECT id, w FROM items i JOIN groups p ON "
    queries = {
        "keyed": on + "hg_id_encoding_int4(p.g, 'm') = hg_id_encoding_int4(i.g, 'm') AND v < w",
        "filtered": on + "i.g = p.g AND hg_id_encoding_int4(i.g || w, 'n') > 0 AND v < w",
    }
    items, groups = Stream(ITEMS), Stream(GROUPS)
    items.insert((1, "a", 1), (2, "b", 1), (3, "c", 1), (4, "a", 9))
    groups.insert(("b", 5), ("a", 6))
    for result in replay.results(TABLES, queries, files(items, groups)).values():
        assert_same_rows(result["rows"], [("1", "6"), ("2", "5")])


def test_a_date_past_all_timestamps_matches_none(replay):
    query = (
        "SELECT a.id, b.id AS other FROM (SELECT id, date '2000-01-01' + v AS day FROM items) a "
        "LEFT JOIN (SELECT id, timestamp '2000-01-01' + id * interval '1 day' AS at FROM items) b "
        "ON day = at"
    )
    items = Stream(ITEMS)
    items.insert((1, "a", 2), (2, "a", 200_000_000))
    assert_same_rows(replay.rows(ITEMS, query, as_values(items.records)), [("1", "2"), ("2", None)])


def test_one_change_fans_out_past_the_memory_budget(replay):
    """The second join stores all that the first one yields, while the first is still scanning."""
    side = 200
    query = (
        "SELECT count(*), count(c.id) AS found, sum(x) FROM "
        "(SELECT a.id * 1000 + b.id + w AS x FROM groups p LEFT JOIN items a ON a.g = p.g "
        "LEFT JOIN items b ON b.g = a.g) wide LEFT JOIN items c ON c.id = x"
    )
    items, groups = Stream(ITEMS), Stream(GROUPS)
    items.insert(*((i, "a", 0) for i in range(side)))
    groups.insert(("a", 0))
    groups.update(("a", 0), ("a", 1))
    definitions = definitions_sql(TABLES, {"t": query})
    options = ["--format", "json", "--memory", "1MB", "--batch", side + 1]
    run = replay.run(definitions, files(items, groups), *options)
    total = sum(a * 1000 + b + 1 for a in range(side) for b in range(side))
    assert json.loads(run.stdout)["t"]["rows"] == [[str(side * side), str(side - 1), str(total)]]


def test_joins_carry_on_after_a_restart(site):
    items, groups = site.source(ITEMS), site.source(GROUPS)
    site.table("keyed", "SELECT id, w FROM items LEFT JOIN groups USING (g)")
    site.table("counted", "SELECT id, w FROM items i FULL JOIN groups p ON i.g = p.g AND v < w")
    items.insert((1, "a", 1), (2, "a", 7), (3, "b", 1))
    groups.insert(("a", 5), ("c", 5))
    site.catch_up()
    site.assert_correct()

    items.update((3, "b", 1), (3, "c", 1))
    groups.delete(("a", 5))
    site.catch_up()
    site.assert_correct()
