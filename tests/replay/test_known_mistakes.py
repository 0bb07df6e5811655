"""Tests cases that change data capture and incremental views are known to get wrong."""

import re

import pytest

from rig.events import EventWriter, Table
from rig.kafka import Record
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_keys_and_values
from support.tables import ITEMS

COUNT_AND_SUM = "SELECT count(*), sum(v) FROM items"
BY_GROUP = "SELECT g, sum(v) FROM items GROUP BY g"


@pytest.fixture(params=[1, 1000], ids="batch{}".format)
def answer(request, replay):
    def check(table, query, records, expected):
        rows = replay.rows(table, query, as_keys_and_values(records), "--batch", request.param)
        assert_same_rows(rows, expected)

    return check


@pytest.fixture
def items():
    return EventWriter(ITEMS)


def keyed(**columns):
    return Table("t", {"id": "int", **columns}, ("id",))


def edited(records, pattern, replacement):
    """Returns the records with the first one edited, to match another connector setting."""
    first, *rest = records
    value, count = re.subn(pattern, replacement, first.value)
    assert count > 0
    return [first._replace(value=value), *rest]


def raw_inserts(*json_values):
    """Returns insert events whose column `a` holds exactly these JSON texts."""
    event = '{"before":null,"after":{"id":%d,"a":%s},"source":{},"op":"c"}'
    return [Record(None, (event % (i, text)).encode()) for i, text in enumerate(json_values)]


def test_an_update_delivered_twice(answer, items):
    events = items.insert((1, "a", 10))
    update = items.update((1, "a", 10), (1, "a", 20))
    update = edited(update, b'"before":null', b'"before":{"id":1,"g":"a","v":10}')
    answer(ITEMS, COUNT_AND_SUM, events + update + update, [(1, 20)])


@pytest.mark.parametrize(("deleted", "top"), [((1, 3), [(2, 20)]), ((3,), [(2, 20), (1, 10)])])
def test_a_row_deleted_outside_the_top_is_not_promoted(answer, deleted, top):
    stream = Stream(ITEMS)
    stream.insert(*((i, "a", 10 * i) for i in (1, 2, 3)))
    stream.delete(*((i, "a", 10 * i) for i in deleted))
    query = (
        "SELECT id, v FROM (SELECT *, row_number() OVER (ORDER BY v DESC) AS n FROM items) "
        "WHERE n <= 2"
    )
    answer(ITEMS, query, stream.records, top)


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_left_join_regains_its_padded_row(replay, batch):
    orders = Stream(Table("o", {"id": "int"}, ("id",)))
    lines = Stream(Table("i", {"id": "int", "oid": "int", "q": "int"}, ("id",)))
    orders.insert((1,))
    lines.insert((7, 1, 2))
    lines.update((7, 1, 2), (7, 1, 3))
    lines.delete((7, 1, 3))
    queries = {"t": "SELECT o.id, i.q FROM o LEFT JOIN i ON i.oid = o.id"}
    inputs = {"o": as_keys_and_values(orders.records), "i": as_keys_and_values(lines.records)}
    results = replay.results([orders.table, lines.table], queries, inputs, "--batch", batch)
    assert_same_rows(results["t"]["rows"], [("1", None)])


def test_a_second_snapshot(answer, items):
    events = items.snapshot([(1, "a", 5), (2, "a", 7)]) + items.snapshot([(1, "a", 6), (2, "a", 7)])
    answer(ITEMS, COUNT_AND_SUM, events, [(2, 13)])


def test_overlapping_transactions_are_not_repeats(answer, items):
    items.last_commit_lsn, items.lsn = 90, 110
    events = items.insert((2, "a", 1))
    items.last_commit_lsn, items.lsn = 120, 100
    events += items.insert((1, "a", 1))
    answer(ITEMS, COUNT_AND_SUM, events, [(2, 2)])


def test_before_images_that_are_absent_or_filler(answer):
    stream = Stream(keyed(g="text NOT NULL", v="int NOT NULL"))
    stream.insert((1, "a", 5), (2, "a", 7))
    stream.update((1, "a", 5), (1, "b", 5))
    stream.delete((2, "a", 7))
    answer(stream.table, "SELECT g, sum(v) FROM t GROUP BY g", stream.records, [("b", 5)])


def test_changes_to_rows_never_seen(answer, items):
    events = items.delete((9, "a", 100))
    update = items.update((8, "a", 1), (8, "a", 3))
    events += edited(update, b'"before":null', b'"before":{"id":8,"g":"a","v":1}')
    answer(ITEMS, COUNT_AND_SUM, events + items.insert((1, "a", 4)), [(2, 7)])


def test_a_lone_tombstone_deletes(answer, items):
    events = items.insert((1, "a", 1)) + items.insert((2, "a", 1))
    _delete, tombstone = items.delete((1, "a", 1))
    answer(ITEMS, "SELECT id FROM items", [*events, tombstone], [(2,)])


def test_truncate(answer, items):
    events = items.insert((1, "a", 5)) + items.insert((2, "a", 6)) + items.truncate()
    answer(ITEMS, COUNT_AND_SUM, events, [(0, None)])
    answer(ITEMS, COUNT_AND_SUM, events + items.insert((1, "a", 9)), [(1, 9)])


def test_equal_rows_of_a_keyless_table_stay_apart(answer):
    stream = Stream(Table("t", {"v": "text"}))
    stream.insert(("a",), ("a",), ("b",))
    stream.delete(("a",))
    query = "SELECT v, count(*) FROM t GROUP BY v"
    answer(stream.table, query, stream.records, [("a", 1), ("b", 1)])


def test_the_null_group_is_one_group(answer, items):
    events = items.insert((1, None, 4)) + items.insert((2, None, 5))
    events += items.update((1, None, 4), (1, None, 6))
    answer(ITEMS, BY_GROUP, events, [(None, 11)])
    answer(ITEMS, BY_GROUP, events + items.delete((1, None, 6)) + items.delete((2, None, 5)), [])


def test_the_null_group_is_not_the_empty_string(answer, items):
    events = items.snapshot([(1, "a", 1), (2, None, 1), (3, "", 1)])
    answer(ITEMS, BY_GROUP, events, [("a", 1), (None, 1), ("", 1)])


def test_decimals_are_twos_complement(answer):
    events = raw_inserts('"BNI="', '"nA=="', '"AIA="')
    answer(keyed(a="numeric(10,2)"), "SELECT sum(a) FROM t", events, [("12.62",)])
    events = raw_inserts('{"scale":1,"value":"/w=="}')
    answer(keyed(a="numeric"), "SELECT sum(a) FROM t", events, [("-0.1",)])


def test_a_schemas_default_never_replaces_null(answer):
    events = EventWriter(ITEMS, schemas=True).insert((1, "a", None))
    events = edited(events, b'"field":"v"', b'"default":42,"field":"v"')
    answer(ITEMS, "SELECT count(v), sum(v) FROM items", events, [(0, None)])


def test_large_integers_are_exact(answer):
    events = raw_inserts('"AP//////////"')
    answer(keyed(a="numeric(20,0)"), "SELECT a FROM t", events, [(2**64 - 1,)])
    answer(keyed(a="bigint"), "SELECT a FROM t", raw_inserts(2**53 + 1), [(2**53 + 1,)])


def test_an_unsigned_value_too_large_for_bigint_is_refused(replay):
    events = EventWriter(keyed(amount="numeric(20,0)"), schemas=True).insert((1, 2**64 - 1))
    definitions = definitions_sql([keyed(amount="bigint")], {"copy": "SELECT * FROM t"})
    run = replay.run(definitions, {"t": as_keys_and_values(events)}, status=1)
    assert_mentions(run.stderr, "amount")


def test_a_row_that_shows_the_time_can_be_retracted(answer, items):
    events = items.insert((1, "a", 5)) + items.delete((1, "a", 5))
    answer(ITEMS, "SELECT id, now() FROM items", events, [])


def test_every_column_is_in_the_targets_key(site):
    stream = site.source(ITEMS)
    site.table("pairs", "SELECT DISTINCT g, v FROM items")
    stream.insert((1, "a", 6), (2, "a", 6))
    for row, expected in ((1, "a", 6), [("a", "6")]), ((2, "a", 6), []):
        stream.delete(row)
        site.catch_up()
        assert site.target.rows("SELECT * FROM pairs") == expected


def test_no_zone_is_applied_to_a_timestamp(site, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    site.target.execute(f"ALTER DATABASE {site.name} SET timezone = 'Asia/Tokyo'")
    site.worker.configure(timezone="Asia/Tokyo")
    stream = site.source(keyed(ts="timestamp"), schemas=True)
    site.table("moments", "SELECT ts FROM t")
    stream.insert((1, "1970-01-02 00:00:00"), (2, "1969-12-31 23:59:59.999999"))
    site.catch_up()
    assert_same_rows(site.rows("moments"), [row[1:] for row in stream.rows])
