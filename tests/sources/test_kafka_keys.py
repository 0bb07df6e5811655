"""Tests Kafka keys that are not an object of the primary key's columns."""

import json
import random

import pytest

from support.compare import assert_mentions
from support.event_log import EventLog, change_at_random, kcat_lines, object_key, reading_orders

KEYED = "id int PRIMARY KEY, team int, n int"
ROUTER = "__dbz__physicalTableIdentifier"


def definitions(columns=KEYED, options=""):
    return (
        f"CREATE SOURCE crew ({columns}) {options};"
        "CREATE DYNAMIC TABLE r WITH (freshness = '1 s') AS SELECT id, team, n FROM crew;"
    )


def rows_of(replay, content, *more):
    run = replay.run(definitions(*more), {"crew": content}, "--format", "csv")
    return sorted(run.stdout.splitlines()[1:])


def expected(log):
    return sorted(f"{row['id']},{row['team']},{row['n']}" for _, row in log.all_rows())


def whole(log):
    return b"".join(line for lines in kcat_lines(log.records) for line in lines)


def flattened(log, tombstones_only=False):
    """Changes the records as ExtractNewRecordState does, with add.fields=op."""
    for topic, records in log.records.items():
        kept = []
        for record in records:
            event = json.loads(record.value or "null")
            if event and (event["after"] or not tombstones_only):
                row = {**(event["after"] or event["before"]), "__op": event["op"]}
                kept.append(record._replace(value=json.dumps(row).encode()))
            elif not event:
                kept.append(record)
        log.records[topic] = kept
    return whole(log)


KEYS = {
    "struct": lambda row, _: f"Struct{{id={row['id']}}}",
    "bare": lambda row, _: str(row["id"]),
    "bare_with_schema": lambda row, _: json.dumps(
        {"schema": {"type": "int32"}, "payload": row["id"]}
    ),
    "binary_integer": lambda row, _: row["id"].to_bytes(8).decode(),
    "other_column": object_key("team"),
    "bare_other_column": lambda row, _: str(row["team"]),
    "struct_other_column": lambda row, _: f"Struct{{team={row['team']}}}",
    "wider": object_key("id", "team"),
    "routed": lambda row, table: json.dumps({"id": row["id"], ROUTER: table}),
    "struct_routed": lambda row, table: f"Struct{{id={row['id']},{ROUTER}={table}}}",
}


@pytest.mark.parametrize("form", KEYS)
def test_any_order_of_reading_gives_the_tables_rows(replay, form):
    rng = random.Random(form)
    log = EventLog(key=KEYS[form], partitions=3)
    tables = ["crew_a", "crew_b", "crew_c"] if "routed" in form else ["crew"]
    log.snapshot({tables[0]: [{"id": i, "team": i, "n": 0} for i in range(4)]})
    change_at_random(log, tables, rng, 300)
    records = sorted(
        (record for records in log.records.values() for record in records if record.value),
        key=lambda record: json.loads(record.value)["source"]["lsn"],
    )
    partitions = kcat_lines({"crew": records} if "routed" in form else log.records)
    for content in reading_orders(partitions, rng, 2):
        assert rows_of(replay, content) == expected(log)


def test_a_source_without_a_primary_key_ignores_the_kafka_key(replay):
    rng = random.Random(1)
    log = EventLog(key=object_key("team"), partitions=3)
    change_at_random(log, ["crew"], rng, 200)
    for content in reading_orders(kcat_lines(log.records), rng, 1):
        assert rows_of(replay, content, "id int, team int, n int") == expected(log)


@pytest.mark.parametrize("form", ["struct", "bare", "binary_integer"])
def test_a_tombstone_alone_removes_its_row(replay, form):
    log = EventLog(key=KEYS[form])
    change_at_random(log, ["crew"], random.Random(2), 100)
    content = flattened(log, tombstones_only=True)
    assert rows_of(replay, content, KEYED, "WITH (envelope = 'flat')") == expected(log)


def test_struct_text_may_have_commas_and_digits_in_a_text_column(replay):
    log = EventLog(key=lambda row, _: f"Struct{{id={row['id']},team={row['team']}}}")
    for name in ("a,b=c", "007", 'say "x"', "kept"):
        log.insert("crew", {"id": name, "team": 1, "n": 0})
    for row in log.rows["crew"][:3]:
        log.delete("crew", row)
    columns = "id text, team int, n int, PRIMARY KEY (id, team)"
    content = flattened(log, tombstones_only=True)
    assert rows_of(replay, content, columns, "WITH (envelope = 'flat')") == ["kept,1,0"]


def test_a_routers_field_can_be_part_of_the_primary_key(replay):
    log = EventLog(key=lambda row, table: json.dumps({"id": row["id"], "shard": table}))
    for table in ("a", "b", "c"):
        log.insert(table, {"id": 1, "team": 1, "n": ord(table)})
    log.delete("b", log.rows["b"][0])
    columns = "id int, team int, n int, shard text, PRIMARY KEY (id, shard)"
    assert rows_of(replay, whole(log), columns) == expected(log)


@pytest.mark.parametrize("partitions", [1, 5])
def test_a_declared_key_that_is_too_narrow_is_noticed(replay, partitions):
    log = EventLog(key=object_key("id", "team"), partitions=partitions)
    for team in range(2):
        log.insert("crew", {"id": 1, "team": team, "n": 0})
    run = replay.run(definitions(), {"crew": whole(log)}, status=1)
    assert_mentions(run.stderr, "primary key")


def test_an_update_that_may_have_changed_the_declared_key_is_noticed(replay):
    log = EventLog(key=object_key("team"))
    log.insert("crew", {"id": 1, "team": 1, "n": 0})
    log.update("crew", log.rows["crew"][0], {"id": 2, "team": 1, "n": 0})
    flat = definitions(KEYED, "WITH (envelope = 'flat')")
    run = replay.run(flat, {"crew": flattened(log)}, status=1)
    assert_mentions(run.stderr, "no event has brought")


@pytest.mark.parametrize(
    ("form", "partitions", "tombstones_only", "words"),
    [
        ("other_column", 5, False, "no log position"),
        ("other_column", 1, True, "the tombstone names no row"),
        ("bare_other_column", 1, True, "would remove another row"),
    ],
)
def test_flattened_events_that_cannot_be_ordered_or_placed_are_refused(
    replay, form, partitions, tombstones_only, words
):
    log = EventLog(key=KEYS[form], partitions=partitions)
    log.insert("crew", {"id": 7, "team": 1, "n": 0})
    for team in range(2, 6):
        log.update("crew", log.rows["crew"][0], {"id": 7, "team": team, "n": 0})
    records = log.records[log.topic("crew")]
    last = records[-1].partition  # is read first
    records.sort(key=lambda record: record.partition != last)
    flat = definitions(KEYED, "WITH (envelope = 'flat')")
    run = replay.run(flat, {"crew": flattened(log, tombstones_only)}, status=1)
    assert_mentions(run.stderr, words)
