"""Tests `freshet replay`: its inputs, failing rows, and results that SQL leaves open."""

import json
import re
import shlex

import pytest

from rig.events import Table
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

COPY = definitions_sql([ITEMS], {"copy": "SELECT * FROM items"})
RATIOS = "SELECT id, 100 / v AS ratio FROM items"


def test_events_come_from_standard_input(freshet, tmp_path):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5))
    (tmp_path / "copy.sql").write_text(COPY)
    arguments = ["--input", "items=-", "--table", "copy", "--format", "csv"]
    run = freshet.run("replay", tmp_path / "copy.sql", *arguments, stdin=as_values(stream.records))
    assert run.stdout == "id,g,v\n1,a,5\n"


def test_any_valid_json_is_read_whatever_layout_came_before(replay):
    stream = Stream(ITEMS)
    stream.insert(*((i, f'é"{i}', i) for i in range(60)))
    spellings = [
        lambda event: json.dumps(event, separators=(",", ":"), ensure_ascii=False),
        lambda event: json.dumps(event, separators=(" , ", " : ")),
        lambda event: json.dumps(event, sort_keys=True),
        lambda event: json.dumps({"extra": [{"after": {"id": -1}}, "}"], **event}),
        lambda event: json.dumps({**event, "after": {"added": [1], **event["after"]}}),
        lambda event: json.dumps(event).replace('"after"', '"\\u0061fter"'),
    ]
    lines = [
        spellings[i // 5 % len(spellings)](json.loads(record.value))
        for i, record in enumerate(stream.records)
    ]
    content = "\n".join(lines).encode()
    assert_same_rows(replay.rows(ITEMS, "SELECT * FROM items", content), stream.rows)


def test_an_unreadable_event_names_file_line_and_field(replay):
    stream = Stream(Table("items", {"id": "int", "amount": "int"}, ("id",)))
    stream.insert((1, 1), (2, 2), (3, 2**31))
    definitions = definitions_sql([stream.table], {"copy": "SELECT * FROM items"})
    run = replay.run(definitions, {"items": as_values(stream.records)}, status=1)
    assert_mentions(run.stderr, "items.events", "amount", "range")
    assert re.search(r"(:|line )3\b", run.stderr)


@pytest.mark.parametrize("line", [1024, 1025, 2500])
def test_all_steps_before_an_unreadable_event_are_shown(replay, line):
    """Decoding runs ahead, so it meets the bad event while earlier ones are being applied."""
    stream = Stream(Table("items", {"id": "int", "amount": "int"}, ("id",)))
    stream.insert(*((n, 2**31 if n >= line else 1) for n in range(1, 3000)))
    definitions = definitions_sql([stream.table], {"result": "SELECT count(*) FROM items"})
    arguments = ["--changes", "--batch", 512, "--format", "json"]

    run = replay.run(definitions, {"items": as_values(stream.records)}, *arguments, status=1)

    assert f"items.events:{line}:" in run.stderr
    steps = [json.loads(step)["result"]["rows"] for step in run.stdout.splitlines()]
    counts = [int(count) for rows in steps for _, weight, count in rows if weight == "+1"]
    assert counts == list(range(512, line, 512))


def test_a_failing_row_fails_the_replay(replay):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 0))
    definitions = definitions_sql([ITEMS], {"ratios": RATIOS})
    run = replay.run(definitions, {"items": as_values(stream.records)}, status=1)
    assert_mentions(run.stderr, "ratios", "division by zero")


def test_a_failing_row_can_be_skipped(replay):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 0))
    rows = replay.rows(ITEMS, RATIOS, as_values(stream.records), options=", on_error = 'skip'")
    assert_same_rows(rows, [(1, 20)])


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_failing_row_that_was_corrected_leaves_no_trace(replay, batch):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 0), (2, "a", 0))
    stream.update((1, "a", 0), (1, "a", 4))
    stream.delete((2, "a", 0))
    rows = replay.rows(ITEMS, RATIOS, as_values(stream.records), "--batch", batch)
    assert_same_rows(rows, [(1, 25)])


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_float_sum_forgets_a_deleted_row(replay, batch):
    stream = Stream(Table("t", {"id": "int", "x": "double precision"}, ("id",)))
    stream.insert((1, "1e+300"), (2, "0.1"), (3, "NaN"), (4, "Infinity"))
    stream.delete((1, "1e+300"), (3, "NaN"), (4, "Infinity"))
    content = as_values(stream.records)
    assert replay.rows(stream.table, "SELECT sum(x) FROM t", content, "--batch", batch) == [["0.1"]]


def test_a_groups_spelling_depends_only_on_its_present_rows(replay):
    query = (
        "SELECT CASE g WHEN 'short' THEN 1.0 ELSE 1.00 END AS one, count(*) FROM items GROUP BY 1"
    )
    short, long = (1, "short", 0), (2, "long", 0)

    def result(inserted, deleted=()):
        stream = Stream(ITEMS)
        stream.insert(*inserted)
        stream.delete(*deleted)
        return replay.rows(ITEMS, query, as_values(stream.records), "--batch", 1)

    assert result([short, long]) == result([long, short])
    assert result([short, long]) in ([["1.0", "2"]], [["1.00", "2"]])
    assert result([short, long], [short]) == [["1.00", "1"]]
    assert result([long, short], [long]) == [["1.0", "1"]]


def test_the_readmes_example_needs_no_server(freshet, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    readme = (checkout / "README.md").read_text().replace("\\\n", " ")
    commands = re.findall(r"(?m)^\W*(?:build/)?freshet (replay .*etc.*)$", readme)
    assert commands
    for command in commands:
        assert len(freshet.run(*shlex.split(command, comments=True)).stdout.splitlines()) > 1


def test_changes_are_each_steps_net_effect(replay):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6))
    stream.update((1, "a", 5), (1, "a", 9))
    stream.update((1, "a", 9), (1, "a", 5))
    stream.update((2, "a", 6), (2, "b", 6))
    query = "SELECT g, sum(v) FROM items GROUP BY g"
    definitions = definitions_sql([ITEMS], {"result": query})
    inputs = {"items": as_values(stream.records)}

    run = replay.run(definitions, inputs, "--changes", "--batch", 2, "--format", "json")

    steps = [json.loads(line)["result"]["rows"] for line in run.stdout.splitlines()]
    assert sorted(row for rows in steps for row in rows) == [
        ["1", "+1", "a", "11"],
        ["3", "+1", "a", "5"],
        ["3", "+1", "b", "6"],
        ["3", "-1", "a", "11"],
    ]


def test_a_table_that_starts_late_is_first_published_whole(replay):
    stream = Stream(ITEMS)
    stream.insert(*((number, "a", 1) for number in range(40)))
    definitions = definitions_sql([ITEMS], {"result": "SELECT sum(v) FROM items"})
    arguments = ["--changes", "--batch", 4, "--build-after", 8, "--format", "json"]

    run = replay.run(definitions, {"items": as_values(stream.records)}, *arguments)

    changes = [
        row for line in run.stdout.splitlines() for row in json.loads(line)["result"]["rows"]
    ]
    step, weight, total = changes[0]
    assert int(step) > 2  # the scan of eight rows takes more than one step
    assert (weight, int(total)) == ("+1", 4 * int(step))
    assert changes[-1] == ["10", "+1", "40"]


def test_ids_are_given_in_the_order_in_which_values_come(replay):
    others = Table("others", {"id": "int", "g": "text"}, ("id",))
    items_stream, others_stream = Stream(ITEMS), Stream(others)
    items_stream.insert((1, "second", 0))
    others_stream.insert((1, "first"))
    queries = {
        "of_items": "SELECT hg_id_encoding_int4(g, 'shared') FROM items",
        "of_others": "SELECT hg_id_encoding_int4(g, 'shared') FROM others",
        "of_count": "SELECT hg_id_encoding_int4(count(*)::text, 'counts') FROM items",
    }
    inputs = {"others": as_values(others_stream.records), "items": as_values(items_stream.records)}

    results = replay.results([ITEMS, others], queries, inputs)

    ids = {name: result["rows"] for name, result in results.items()}
    assert ids == {"of_others": [["1"]], "of_items": [["2"]], "of_count": [["1"]]}


@pytest.mark.parametrize("count", ["-1", "", "5x"])
def test_build_after_takes_a_number(replay, count):
    definitions = definitions_sql([ITEMS], {"result": "SELECT 1"})
    run = replay.run(definitions, {"items": b""}, "--build-after", count, status=2)
    assert f'--build-after takes a number of events from 0 up, not "{count}"' in run.stderr
