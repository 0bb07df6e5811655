"""Tests TopN and window functions: which rows change, failing rows, and very large partitions.

test_differential.py compares their results with PostgreSQL's.
"""

import json
import random
from datetime import datetime, timedelta

import pytest

from rig.events import Table
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_keys_and_values
from support.tables import ITEMS

RANKED = "(SELECT *, row_number() OVER (PARTITION BY g ORDER BY v DESC) AS n FROM items)"


@pytest.fixture
def items():
    """A stream with the ids 1 to 9 and the values 10 to 90."""
    stream = Stream(ITEMS)
    stream.insert(*((i, "a", 10 * i) for i in range(1, 10)))
    return stream


@pytest.fixture
def last_changes(replay, items):
    """Returns a function that gives the weighted rows that the last event changes in a result."""

    def run(query):
        definitions = definitions_sql([ITEMS], {"result": query})
        inputs = {"items": as_keys_and_values([r for r in items.records if r.value])}
        output = replay.run(definitions, inputs, "--changes", "--batch", 1, "--format", "json")
        changes = [
            tuple(cell and int(cell) for cell in row)
            for line in output.stdout.splitlines()
            for row in json.loads(line)["result"]["rows"]
        ]
        last_step = sum(1 for record in items.records if record.value)
        return {change[1:] for change in changes if change[0] == last_step}

    return run


def test_a_shift_of_rank_rewrites_only_ranks_that_are_selected(items, last_changes):
    items.insert((10, "a", 85))
    assert last_changes(f"SELECT id FROM {RANKED} WHERE n <= 4") == {(1, 10), (-1, 6)}
    assert last_changes(f"SELECT id, n FROM {RANKED} WHERE n <= 3") == {
        (1, 10, 2),
        (-1, 8, 2),
        (1, 8, 3),
        (-1, 7, 3),
    }


def test_a_move_within_the_top_rewrites_nothing_else(items, last_changes):
    items.update((7, "a", 70), (7, "a", 99))
    top = f"SELECT id, v FROM {RANKED} WHERE n <= 4"
    assert last_changes(top) == {(-1, 7, 70), (1, 7, 99)}


def test_deleting_a_leader_promotes_the_next_row(items, last_changes):
    items.delete((9, "a", 90))
    assert last_changes(f"SELECT id FROM {RANKED} WHERE n = 1") == {(-1, 9), (1, 8)}


def test_lag_and_lead_touch_only_neighbours(items, last_changes):
    items.insert((10, "a", 55))
    query = "SELECT id, lag(v) OVER w, lead(v) OVER w FROM items WINDOW w AS (ORDER BY v)"
    assert last_changes(query) == {
        (-1, 5, 40, 60),
        (1, 5, 40, 55),
        (1, 10, 50, 60),
        (-1, 6, 50, 70),
        (1, 6, 55, 70),
    }


@pytest.mark.parametrize(
    ("query", "windows"),
    [
        (f"SELECT id FROM {RANKED} WHERE n BETWEEN 2 AND 4 AND v > 0", 0),
        (f"SELECT id, n FROM {RANKED} WHERE 1 = n", 0),
        (f"SELECT id, n FROM {RANKED} WHERE 3 > n", 1),
        (
            "SELECT id FROM (SELECT id, dense_rank() OVER (ORDER BY v) AS n, "
            "lag(v) OVER (ORDER BY id) FROM items) WHERE n < 3",
            0,
        ),
    ],
)
def test_a_filter_on_a_rank_ranks_at_most_the_top(freshet, tmp_path, query, windows):
    path = tmp_path / "definitions.sql"
    path.write_text(definitions_sql([ITEMS], {"result": query}))
    above, below = freshet.run("check", path, "--explain").stdout.split("Top ")
    assert (above.count("Window"), below.count("Window")) == (windows, 0)


@pytest.mark.parametrize("batch", [1, 100])
@pytest.mark.parametrize(
    ("call", "bad", "message"),
    [
        ("ntile(v) OVER (ORDER BY v)", 0, "argument of ntile must be greater than zero"),
        ("nth_value(id, v) OVER ()", 0, "argument of nth_value must be greater than zero"),
        ("sum(v * 1e306::float8) OVER (ORDER BY id ROWS 1 PRECEDING)", 170, "overflow"),
    ],
)
def test_a_failing_window_heals(replay, oracle, items, call, bad, message, batch):
    query = f"SELECT id, {call} FROM items"
    items.update((5, "a", 50), (5, "a", bad))
    definitions = definitions_sql([ITEMS], {"result": query})
    inputs = {"items": as_keys_and_values(items.records)}
    assert_mentions(replay.run(definitions, inputs, "--batch", batch, status=1).stderr, message)

    items.update((5, "a", bad), (5, "a", 2))
    items.copy_to(oracle)
    rows = replay.rows(ITEMS, query, as_keys_and_values(items.records), "--batch", batch)
    assert_same_rows(rows, oracle.rows(query))


@pytest.mark.parametrize(
    ("clause", "message"),
    [
        ("LIMIT -1", "LIMIT must not be negative"),
        ("OFFSET -1", "OFFSET must not be negative"),
        ("LIMIT 1 / 0", "division by zero"),
        ("WINDOW w AS (ROWS -1 PRECEDING)", "frame starting offset must not be negative"),
        ("WINDOW w AS (ROWS BETWEEN 1 PRECEDING AND NULL FOLLOWING)", "ending offset must not be"),
        ("WINDOW w AS (ORDER BY v RANGE -1 PRECEDING)", "invalid preceding or following size"),
    ],
)
def test_a_bad_count_is_an_error_of_the_definition(freshet, tmp_path, clause, message):
    path = tmp_path / "definitions.sql"
    path.write_text(definitions_sql([ITEMS], {"result": f"SELECT id FROM items {clause}"}))
    assert_mentions(freshet.run("check", path, status=2).stderr, message)


@pytest.mark.parametrize("batch", [1, 1000])
def test_bounds_that_fall_back_at_a_months_end(replay, oracle, batch):
    """A month before 30 March 23:00 is later than a month before 31 March 01:00."""
    table = Table("t", {"id": "int", "at": "timestamp"}, ("id",))
    rng = random.Random(1)
    stream = Stream(table)
    for i in range(60):
        start = rng.choice([datetime(2023, 2, 27), datetime(2023, 3, 28)])
        stream.insert((i, str(start + timedelta(hours=rng.randrange(96)))))
    stream.delete(*rng.sample(stream.rows, 15))
    stream.copy_to(oracle)
    for frame, condition in [
        ("'1 month' PRECEDING", "BETWEEN t.at - interval '1 month' AND t.at"),
        ("BETWEEN UNBOUNDED PRECEDING AND '1 month' PRECEDING", "<= t.at - interval '1 month'"),
    ]:
        query = (
            "SELECT id, sum(id) OVER w, max(id) OVER w FROM t "
            f"WINDOW w AS (ORDER BY at RANGE {frame})"
        )
        rows = replay.rows(table, query, as_keys_and_values(stream.records), "--batch", batch)
        in_frame = f"SELECT sum(id), max(id) FROM t AS u WHERE u.at {condition}"
        expected = f"SELECT id, f.* FROM t, LATERAL ({in_frame}) AS f"
        assert_same_rows(rows, oracle.rows(expected))


def test_a_partition_larger_than_memory(replay, oracle):
    rng = random.Random(2)
    stream = Stream(ITEMS)
    stream.insert(*((i, f"{i % 7}" * 400, rng.randrange(40)) for i in range(2500)))
    stream.delete(*rng.sample(stream.rows, 100))
    stream.copy_to(oracle)
    queries = {
        "moving": "SELECT id, min(g) OVER w, lag(id) OVER w FROM items "
        "WINDOW w AS (ORDER BY g, id ROWS 400 PRECEDING)",
        "peers": "SELECT id, count(g) OVER w, rank() OVER w FROM items WINDOW w AS (ORDER BY v)",
        "top": "SELECT id, g FROM items ORDER BY v OFFSET 0 FETCH FIRST 1200 ROWS WITH TIES",
    }
    inputs = {"items": as_keys_and_values(stream.records)}
    results = replay.results([ITEMS], queries, inputs, "--memory", "1MB", "--batch", 1300)
    for name, query in queries.items():
        assert_same_rows(results[name]["rows"], oracle.rows(query))
