"""Tests dynamic tables that write into a user's own table, or into a Kafka topic."""

import json
import random

import pytest

from rig.events import Table
from rig.kafka import Record
from support.compare import assert_mentions, assert_same_rows
from support.load import Load
from support.stream import RandomChanges
from support.tables import ALL_TYPES, ITEMS, TOTALS

SUMS = "SELECT g, count(*) AS n, sum(v) AS total FROM items GROUP BY g"


@pytest.fixture
def stream(site):
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6), (3, "b", 7))
    return stream


@pytest.mark.parametrize("mode", ["incremental", "full"])
def test_an_adopted_table_keeps_its_other_columns(site, stream, mode):
    site.target.execute(
        "CREATE TABLE old (note text DEFAULT 'new', total numeric, g text, n bigint,"
        " PRIMARY KEY (g) INCLUDE (note));"
        "INSERT INTO old VALUES ('kept', 0, 'a', 0), ('stale', 1, 'z', 1), ('same', 7, 'b', 1)"
    )
    site.table("sums", SUMS, target_table="old", refresh_mode=mode)
    assert_mentions(site.catch_up(status=1).stderr, "has rows", "adopt")
    site.table("sums", SUMS, target_table="old", refresh_mode=mode, adopt=True)
    untouched = site.target.value("SELECT xmin FROM old WHERE g = 'b'")
    run = site.serve()
    assert site.target.value("SELECT xmin FROM old WHERE g = 'b'") == untouched

    stream.delete((3, "b", 7))
    stream.insert((4, "a", 1), (5, "c", 2))
    site.wait()
    assert sorted(site.rows("old")) == [("kept", "12", "a", "3"), ("new", "2", "c", "1")]
    assert site.select("SELECT sum(total) FROM sums") == [("14",)]
    site.target.execute("TRUNCATE old")
    run.wait_until(lambda: len(site.rows("old")) == 2, "the table to be filled again")


def test_a_row_moves_between_the_users_partitions(site, stream):
    site.target.execute(
        "CREATE TABLE parts (id bigint, g text, v int, PRIMARY KEY (id, g)) PARTITION BY LIST (g);"
        "CREATE TABLE part_a PARTITION OF parts FOR VALUES IN ('a');"
        "CREATE TABLE part_b PARTITION OF parts FOR VALUES IN ('b')"
    )
    run = site.serve()
    definition = "WITH (target_table = 'parts', freshness = '100 ms') AS SELECT * FROM items"
    site.worker.sql(f"CREATE DYNAMIC TABLE t {definition}")
    stream.update((1, "a", 5), (1, "b", 5))
    stream.insert((4, "c", 1))
    site.send()
    assert_mentions(site.await_table(run, "t", "blocked"), "no partition")
    site.target.execute("CREATE TABLE part_c PARTITION OF parts DEFAULT")
    site.await_table(run, "t", "running")
    site.wait()
    assert_same_rows(site.rows("parts"), stream.rows)
    assert_mentions(site.refusal(f"CREATE DYNAMIC TABLE u {definition}"), '"t"')
    site.worker.sql("DROP DYNAMIC TABLE t")
    assert_same_rows(site.rows("parts"), stream.rows)


def test_the_users_table_is_checked_first(site, stream):
    site.serve()
    create = f"CREATE DYNAMIC TABLE t WITH (target_table = 'mine') AS {SUMS}"
    assert_mentions(site.refusal(create), "does not exist")
    for columns, words in [
        ("g text, n bigint, total bigint", "no primary key"),
        ("g text PRIMARY KEY, n int, total bigint", '"n" as integer'),
        ("g varchar(3) PRIMARY KEY, n bigint, total bigint", '"g" as character varying(3)'),
        ("g text PRIMARY KEY, n bigint", 'no column "total"'),
        ("g text PRIMARY KEY, n bigint, total bigint, more int NOT NULL", '"more"'),
        ("g text, n bigint PRIMARY KEY, total bigint", "may share"),
    ]:
        site.target.execute(f"DROP TABLE IF EXISTS mine; CREATE TABLE mine ({columns})")
        assert_mentions(site.refusal(create), words)
    assert site.select("SHOW DYNAMIC TABLES") == []


def payload(raw):
    return raw and json.loads(raw)["payload"]


def rows_in_topic(records):
    """Returns the rows that a topic's events leave.

    It asserts that each event's `before` is the previous `after`, which shows that no event was
    repeated.
    """
    rows = {}
    for record in records:
        key, event = (record.partition, record.key), payload(record.value)
        if event:
            assert event["before"] == rows.get(key)
            assert event["before"] != event["after"]
            rows[key] = event["after"]
        else:
            assert rows.pop(key) is None
    return [tuple(row.values()) for row in rows.values()]


def test_another_freshet_reads_every_type_back(site):
    stream = site.source(ALL_TYPES.table)
    changes = RandomChanges(stream, ALL_TYPES, random.Random(3))
    topic = f"{site.name}.out"
    site.kafka.create_topic(topic, 3, cleanup_policy="compact")
    site.table("sent", "SELECT * FROM all_types", sink="kafka", sink_topic=topic)
    reader = site.second_worker()
    reader.configure(name=f"{site.name}_reader", definitions=[reader.definitions.name])
    reader.define_source(Table("received", ALL_TYPES.table.columns, ("id",)), topic=topic)
    reader.define_table("copy", "SELECT * FROM received")

    changes.begin_with_snapshot(60)
    for _ in range(2):
        site.catch_up()
        reader.catch_up()
        stream.copy_to(site.oracle)
        assert_same_rows(site.rows("copy"), site.oracle.rows("TABLE all_types"))
        changes.apply(80)

    def places(name):
        return {(record.key, record.partition) for record in site.kafka.read_all(name)}

    site.kafka.create_topic(f"{topic}2", 3)
    site.kafka.send(f"{topic}2", [Record(key, b"") for key, _ in places(topic)])
    assert places(f"{topic}2") == places(topic)


def test_kills_repeat_nothing(site):
    load = Load(site)
    site.table("sent", TOTALS, sink="kafka")
    topic, rng = f"{site.name}.public.sent", random.Random(5)
    with load:
        for _ in range(6):
            run = site.worker.start()
            goal = site.kafka.end_offsets(topic).get(0, 0) + rng.randint(20, 90)
            run.wait_until(lambda n=goal: site.kafka.end_offsets(topic).get(0, 0) > n, "records")
            run.kill()
    site.catch_up()
    site.assert_correct("totals")
    assert_same_rows(rows_in_topic(site.kafka.read_all(topic)), site.rows("totals"))


def test_a_build_sends_only_what_the_topic_lacks(site, stream):
    topic = f"{site.name}.public.sums"
    site.kafka.create_topic(topic, cleanup_policy="compact")
    site.kafka.send(topic, [Record(b"other", b"\xff")])
    site.table("sums", SUMS, sink="kafka")
    assert_mentions(site.catch_up(status=1).stderr, "did not write", "adopt")
    site.table("sums", SUMS, sink="kafka", adopt=True)
    site.catch_up()
    first = site.kafka.read_all(topic)
    assert (first[1].key, first[1].value, len(first)) == (b"other", None, 4)

    site.worker.delete_state()
    stream.delete((3, "b", 7))
    site.catch_up()
    records = site.kafka.read_all(topic)
    assert [r.value and payload(r.value)["op"] for r in records[4:]] == ["d", None]

    site.kafka.add_partitions(topic, 5)
    stream.insert(*((n, f"g{n}", n) for n in range(10, 20)))
    site.catch_up()
    stream.copy_to(site.oracle)
    ours = (record for record in site.kafka.read_all(topic) if record.key != b"other")
    assert_same_rows(rows_in_topic(ours), site.oracle.rows(SUMS))

    site.table("sums", "SELECT g FROM items", sink="kafka")
    assert_mentions(site.catch_up(status=1).stderr, "needs a key")
