"""Tests unreadable events, connectors that stop sending, and sources that gain columns."""

from rig.events import Table
from rig.kafka import Record
from support.compare import assert_mentions
from support.stream import Stream
from support.tables import ITEMS, TOTALS

OTHERS = Table("others", {"id": "int"}, ("id",))
BAD = Record(b'{"id":9}', b'{"op":"c","after":{"id":9,"g":"a","v":"x"}}', (("trace", b"7"),))
LACKING = Record(
    b'{"id":8}', b'{"op":"u","after":{"id":8,"g":"__debezium_unavailable_value","v":1}}'
)
LISTED = "SELECT source_name, topic, partition, event_offset FROM freshet.errors ORDER BY 4"


def test_tolerated_events_go_to_the_dead_letter_topic(site):
    dead_letters = f"{site.name}-letters"
    stream = site.source(ITEMS, errors_tolerance="all", dead_letter_topic=dead_letters)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    stream.records += [BAD, Record(None, b"\xff{"), LACKING]
    stream.insert((2, "a", 1))
    site.catch_up()
    site.assert_correct()

    sent = site.kafka.read_all(dead_letters)
    assert [(r.key, r.value) for r in sent] == [(r.key, r.value) for r in stream.records[1:4]]
    headers = {name.removeprefix("__connect.errors."): text for name, text in sent[0].headers}
    where = [headers[name].decode() for name in ("trace", "topic", "partition", "offset", "stage")]
    assert where == ["7", stream.topic, "0", "1", "VALUE_CONVERTER"]
    assert_mentions(headers["exception.message"].decode(), '"v"')
    assert dict(sent[2].headers)["__connect.errors.stage"] == b"TASK_PUT"
    assert site.target.rows(LISTED) == [("items", stream.topic, "0", n) for n in "123"]

    run = site.worker.serve()
    assert_mentions(site.await_table(run, "totals", "degraded"), "items", "forget")
    assert_mentions(site.worker.command("source", "forget", "items").stdout, "3")
    site.await_table(run, "totals", "running")
    assert site.target.rows(LISTED) == []
    assert len(site.kafka.read_all(dead_letters)) == 3


def test_a_flood_is_sent_whole_and_listed_in_part(site):
    stream = site.source(ITEMS, 3, errors_tolerance="all")
    site.table("totals", TOTALS)
    stream.records += [BAD._replace(key=b'{"id":%d}' % n) for n in range(6000)]
    stream.insert((1, "a", 5))
    assert len(site.catch_up().stderr.splitlines()) < 40
    site.assert_correct()
    assert len({r.key for r in site.kafka.read_all(f"{site.name}-dead-letters")}) == 6000
    assert len(site.target.rows(LISTED)) == 100


def test_a_bad_event_stops_its_source_alone_until_it_is_skipped(site):
    stream, others = site.source(ITEMS), site.source(OTHERS)
    site.table("totals", TOTALS)
    site.table("counted", "SELECT count(*) FROM others")
    stream.insert((1, "a", 5))
    run = site.serve()
    stream.records.append(BAD)
    stream.insert((2, "a", 1))
    stream.records.append(BAD)
    stream.insert((3, "b", 1))
    site.send()
    assert_mentions(site.await_source(run, "items", "failed"), "source skip items 0:1")
    others.insert((1,))
    site.wait("counted")
    site.assert_correct("counted")

    assert_mentions(site.worker.command("source", "skip", "items", "0:2", status=1).stderr, "0:1")
    site.worker.command("source", "skip", "items", "one", status=2)
    site.worker.command("source", "skip", "items", "0:1")
    run.kill()
    site.worker.command("source", "skip", "items", "0:3")  # with no worker running
    site.catch_up()
    site.assert_correct()
    assert [row[3] for row in site.target.rows(LISTED)] == ["1", "3"]


def test_a_connector_without_heartbeats_is_silent(site):
    beats = f"{site.name}-heartbeat"
    site.kafka.create_topic(beats)
    site.worker.configure(kafka={"heartbeat_topic": beats, "max_silence": "2 seconds"})
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)
    run = site.serve()
    assert_mentions(site.await_source(run, "items", "silent"), "heartbeat.interval.ms")
    assert_mentions(site.worker.command("status", status=1).stdout, "silent")

    def beat():
        site.kafka.send(beats, [Record(b"{}", b'{"ts_ms":1}')])
        return site.target.value("SELECT state FROM freshet.sources") == "running"

    run.wait_until(beat, "the source to run")


def send_wider(site, stream):
    wide = Stream(Table("items", {**ITEMS.columns, "note": "text"}, ITEMS.key), site.name)
    wide.writer.lsn = stream.writer.lsn
    wide.insert((3, "c", 7, "new"))
    site.kafka.send(wide.topic, wide.take())
    return wide.table


def test_an_optional_column_that_no_event_had_keeps_the_state(site):
    stream = site.source(ITEMS)
    site.table("copy", "SELECT * FROM items")
    stream.insert((1, "a", 5))
    site.catch_up()
    site.kafka.trim(stream.topic)
    site.worker.define_source(send_wider(site, stream), optional_columns="note")
    site.catch_up()
    assert sorted(site.rows("copy")) == [("1", "a", "5", None), ("3", "c", "7", "new")]


def test_a_column_that_events_had_already_needs_their_history(site):
    stream = site.source(ITEMS)
    site.table("copy", "SELECT * FROM items")
    stream.insert((1, "a", 5))
    site.send()
    wide = send_wider(site, stream)
    assert_mentions(site.catch_up().stderr, "drift", "note")

    site.worker.define_source(wide)
    assert_mentions(site.catch_up().stderr, "reading its topic again")
    assert sorted(site.rows("copy")) == [("1", "a", "5", None), ("3", "c", "7", "new")]

    site.kafka.trim(stream.topic)
    site.worker.define_source(Table("items", {**wide.columns, "v": "smallint"}, ITEMS.key))
    assert_mentions(site.catch_up(status=1).stderr, "incomplete", "source bootstrap")
