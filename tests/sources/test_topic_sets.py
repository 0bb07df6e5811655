"""Tests, with replays, a source whose `topic` is a list or a pattern."""

import random

import pytest

from support.compare import assert_mentions
from support.event_log import EventLog, change_at_random, kcat_lines, reading_orders

PARTS = ["sales_1", "sales_2", "sales_3"]
COLUMNS = "id int, team int, n int, __topic text, __source_table text"


def definitions(key="id", topic=r"^shop\.public\.sales"):
    key = f", PRIMARY KEY ({key})" if key else ""
    return (
        f"CREATE SOURCE sales ({COLUMNS}{key}) WITH (topic = '{topic}');"
        "CREATE DYNAMIC TABLE r WITH (freshness = '1 s') AS TABLE sales;"
    )


def rows_of(replay, inputs, key="id"):
    return sorted(replay.run(definitions(key), inputs, "--format", "csv").stdout.splitlines()[1:])


def expected(log):
    return sorted(
        f"{row['id']},{row['team']},{row['n']},{log.topic(table)},{table}"
        for table, row in log.all_rows()
    )


def row(number):
    return {"id": number, "team": 0, "n": 0}


@pytest.mark.parametrize("key", ["id", "id, __topic", "id, __source_table", ""])
def test_rows_that_move_between_topics_end_right_in_any_order(replay, key):
    rng = random.Random(key)
    log = EventLog(partitions=2)
    log.snapshot({"sales_1": [row(1), row(2)], "sales_2": [row(3), row(4)]})
    change_at_random(log, PARTS, rng, 200)
    if key:
        log.truncate("sales_2")
    change_at_random(log, PARTS, rng, 100)
    for content in reading_orders(kcat_lines(log.records), rng):
        assert rows_of(replay, {"sales": content}, key) == expected(log)


def test_the_tombstone_of_a_moved_row_does_not_remove_it(replay):
    log = EventLog()
    log.insert("sales_1", row(1))
    log.move("sales_1", "sales_2", row(1))
    del log.records[log.topic("sales_1")][:2]  # as compaction does
    for content in reading_orders(kcat_lines(log.records), None, 0):
        assert rows_of(replay, {"sales": content}) == expected(log)


def test_the_snapshot_of_the_parent_table_adds_no_rows(replay):
    rng = random.Random(3)
    log = EventLog()
    rows = [row(number) for number in (*range(6), 100)]
    log.snapshot({"sales": rows, "sales_1": rows[:3], "sales_2": rows[3:]})
    del log.rows["sales"], log.rows["sales_2"][-1]  # one row stays as it is
    change_at_random(log, PARTS, rng, 60)
    log.rows["sales_2"].append(rows[-1])
    for content in reading_orders(kcat_lines(log.records), rng):
        actual = rows_of(replay, {"sales": content})
        assert [line.split(",")[:3] for line in actual] == [
            line.split(",")[:3] for line in expected(log)
        ]


def test_shards_with_the_same_key_are_in_doubt_in_any_order(replay):
    log = EventLog()
    log.insert("sales_1", row(1))
    log.insert("sales_2", {**row(1), "n": 5})
    for content in reading_orders(kcat_lines(log.records), None, 0):
        run = replay.run(definitions(), {"sales": content}, status=1)
        assert_mentions(run.stderr, "sales_1", "sales_2", "same primary key", "__topic")
        assert rows_of(replay, {"sales": content}, "id, __topic") == expected(log)


def test_each_plain_file_counts_as_a_topic(replay):
    log = EventLog()
    change_at_random(log, PARTS, random.Random(4), 100)
    inputs = [
        ("sales", b"".join(b"%s\t%s\n" % (record.key, record.value or b"") for record in records))
        for records in log.records.values()
    ]
    sql = definitions().replace("__topic text,", "")
    run = replay.run(sql, inputs, "--format", "csv")
    assert sorted(run.stdout.splitlines()[1:]) == sorted(
        f"{row['id']},{row['team']},{row['n']},{table}" for table, row in log.all_rows()
    )
    assert_mentions(replay.run(definitions(), inputs, status=1).stderr, "__topic", "kcat -J")


@pytest.mark.parametrize(
    ("topic", "words"),
    [("^a(", "invalid topic pattern"), ("a, b, a", "listed twice"), ("a.*", "begins with ^")],
)
def test_a_bad_topic_option_is_explained(replay, topic, words):
    run = replay.run(definitions(topic=topic), {"sales": b""}, status=2)
    assert_mentions(run.stderr, words)
