"""Tests that the worker notices when Kafka loses, damages or refuses records."""

import json
import random

import pytest

from rig.events import Table
from rig.kafka import Record, produce
from support.compare import assert_mentions, assert_same_rows
from support.tables import ITEMS, TOTALS


def fill(stream, first, count):
    stream.insert(*((n, f"g{n}", n) for n in range(first, first + count)))


def backup_error(site):
    return site.worker.api.get("status")["sources"][0]["backup_error"]


def lose_state_and_history(site, stream):
    site.worker.delete_state()
    site.kafka.trim(stream.topic)
    fill(stream, 1000 + len(stream.rows), 1)


def test_a_backup_topic_that_deletes_is_named_and_then_written_whole(site):
    site.worker.configure(state={"backup": "on", "checkpoint_interval": "500 ms"})
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    backup = f"{site.name}-backup-items"
    site.kafka.create_topic(backup)
    fill(stream, 0, 30)
    run = site.serve()
    run.wait_until(lambda: backup_error(site), "the backup's fault", 20)
    said = site.worker.command("status", status=1).stdout
    assert_mentions(said, backup, "cleanup.policy=delete", "cleanup.policy to compact")
    site.kafka.configure(backup, cleanup_policy="compact")
    run.wait_until(lambda: not backup_error(site), "the remedy to work")

    # The policy changes again, now while the worker has been idle since its start, and records are
    # lost.
    run.stop()
    run = site.worker.serve()
    run.wait_until(lambda: "backed up" in run.stderr, "a look at the backup", 20)
    site.kafka.configure(backup, cleanup_policy="compact,delete")
    run.wait_until(lambda: "compact,delete" in str(backup_error(site)), "the changed policy")
    end = site.kafka.end_offsets(backup)[0]
    site.kafka.trim(backup, {0: 15})
    site.kafka.configure(backup, cleanup_policy="compact")
    run.wait_until(lambda: site.kafka.end_offsets(backup)[0] > end + 30, "a whole backup")
    run.stop()

    end = site.kafka.end_offsets(backup)[0]
    fill(stream, 50, 1)
    site.catch_up()
    sent = site.kafka.read_all(backup)[end - site.kafka.end_offsets(backup)[0] :]
    assert sum(record.key.startswith(b"mrows\0") for record in sent) == 1, "only the change is sent"
    lose_state_and_history(site, stream)
    site.catch_up()
    site.assert_correct()


def test_a_backup_that_has_lost_records_is_not_restored(site):
    site.worker.configure(state={"backup": "on"})
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    backup = f"{site.name}-backup-items"
    site.kafka.create_topic(backup)
    fill(stream, 0, 30)
    site.catch_up()
    published = site.rows("totals")
    site.kafka.trim(backup, {0: 15})
    lose_state_and_history(site, stream)
    site.send()
    run = site.worker.serve()
    site.await_source(run, "items", "incomplete")
    said = site.worker.command("status", status=1).stdout
    assert_mentions(said, backup, "lost records", "cleanup.policy", "bootstrap")
    assert site.rows("totals") == published


def test_a_compacted_topic_cannot_restore_toast_values(site):
    site.worker.configure(state={"backup": "auto"})
    stream = site.source(ITEMS, 0)
    site.kafka.create_topic(stream.topic, cleanup_policy="compact", segment_ms="100")
    site.table("totals", TOTALS)
    stream.insert((1, "large", 1))
    stream.records += stream.writer.update((1, "large", 1), (1, "__debezium_unavailable_value", 2))
    stream.rows = [(1, "large", 2)]
    site.catch_up()

    site.kafka.configure(stream.topic, min_cleanable_dirty_ratio="0")
    while any(b"large" in record.value for record in site.kafka.read_all(stream.topic)):
        assert len(stream.rows) < 500
        fill(stream, len(stream.rows) + 1, 1)
        site.send()
    site.worker.delete_state()
    site.catch_up()
    site.assert_correct()


def test_a_bootstrapped_mirror_is_backed_up_though_its_topic_keeps_everything(site):
    site.worker.configure(state={"backup": "auto"})
    stream = site.source(ITEMS, 0)
    site.kafka.create_topic(stream.topic, retention_ms="-1")
    site.table("totals", TOTALS)
    stream.rows = [(1, "only upstream", 1)]
    stream.copy_to(site.oracle)
    site.worker.command("source", "bootstrap", "items", "--from", site.oracle.conninfo)
    stream.writer.lsn = 1 << 50
    fill(stream, 2, 1)
    site.catch_up()
    site.worker.delete_state()
    site.catch_up()
    site.assert_correct()


def test_a_sink_topic_that_deletes_blocks_its_table_until_it_is_compacted(site):
    stream = site.source(ITEMS)
    site.table("sent", "SELECT * FROM items", sink="kafka")
    topic = f"{site.name}.public.sent"

    def held():
        events = (json.loads(record.value)["payload"] for record in site.kafka.read_all(topic))
        return [tuple(event["after"].values()) for event in events]

    site.kafka.create_topic(topic)
    fill(stream, 0, 10)
    site.send()
    run = site.worker.serve()
    reason = site.await_table(run, "sent", "blocked")
    assert_mentions(reason, topic, "cleanup.policy=delete", "cleanup.policy to compact")
    site.kafka.configure(topic, cleanup_policy="compact")
    site.publish(run, stream, "sent")
    site.await_table(run, "sent", "running")

    # The policy changes again while the table is idle. Then records are lost while no worker runs.
    site.kafka.configure(topic, cleanup_policy="compact,delete")
    assert_mentions(site.await_table(run, "sent", "blocked"), "compact,delete")
    site.kafka.configure(topic, cleanup_policy="compact")
    site.await_table(run, "sent", "running")
    run.stop()
    site.kafka.configure(topic, cleanup_policy="delete")
    site.kafka.trim(topic, {0: 6})
    site.kafka.configure(topic, cleanup_policy="compact")
    fill(stream, 20, 1)
    site.catch_up()
    assert_same_rows(held(), stream.rows)


@pytest.mark.parametrize("limit", [None, 20_000], ids=["default", "small"])
def test_a_dead_letter_that_is_too_large(site, limit):
    """With the small limit, Kafka also refuses batches of records that would each fit alone."""
    dead_letters = f"{site.name}-dead-letters"
    if limit:
        site.kafka.create_topic(dead_letters, max_message_bytes=str(limit))
    stream = site.source(ITEMS, 0, errors_tolerance="all")
    site.kafka.create_topic(stream.topic, max_message_bytes="3000000")
    site.table("totals", TOTALS)
    noise = random.Random(1).randbytes
    small = [Record(b"%d" % n, b"?" + noise(3000)) for n in range(20)]
    large = Record(b"large", b"?" + noise(1_500_000))
    producer = site.kafka.producer({"message.max.bytes": 3_000_000})
    produce(producer, stream.topic, [*small[:10], large, *small[10:]])
    fill(stream, 0, 3)

    assert_mentions(site.catch_up().stderr, "offset 10", "max.message.bytes")
    site.assert_correct()
    site.catch_up()
    sent = site.kafka.read_all(dead_letters)
    place = f"{stream.topic}:0:10".encode()
    assert sorted(r[:2] for r in sent) == sorted([(place, place), *(r[:2] for r in small)])
    headers = next(dict(record.headers) for record in sent if record.key == place)
    assert headers["__connect.errors.offset"] == b"10"
    assert int(headers["freshet.omitted.bytes"]) == len(large.key + large.value)


def test_a_corrupt_batch_stops_its_source(site):
    """The damaged event is still valid JSON, and the source would skip an invalid one anyway."""
    stream = site.source(ITEMS, errors_tolerance="all")
    site.table("totals", TOTALS)
    for row in [(1, "a", 5), (2, "a", 777001), (3, "a", 6)]:
        stream.insert(row)
        site.send()
    site.kafka.corrupt(stream.topic, b'"v":777001', b'"v":999001')
    said = site.catch_up(status=1).stderr
    assert_mentions(said, f'"{stream.topic}" partition 0 offset 1', "CRC", "bootstrap")
    assert "999" not in str(site.rows("totals"))

    stream.copy_to(site.oracle)
    site.worker.command("source", "bootstrap", "items", "--from", site.oracle.conninfo)
    site.catch_up()
    site.assert_correct()
    site.kafka.delete_topic(stream.topic)


def test_two_sources_on_one_topic_read_by_themselves(site):
    stream = site.source(ITEMS, 2)
    narrow = Table("narrow", {**ITEMS.columns, "v": "smallint"}, ITEMS.key)
    site.worker.define_source(narrow, topic=stream.topic)
    site.table("totals", TOTALS)
    site.worker.define_table("counted", "SELECT count(*) FROM narrow")
    fill(stream, 0, 200)
    run = site.serve()
    assert site.rows("counted") == [("200",)]

    def call(action):
        assert site.worker.api.request("PUT", f"/connectors/items/{action}").status < 300

    call("pause")
    site.await_source(run, "items", "paused")
    fill(stream, 200, 20)
    site.publish(run, stream, "counted")
    call("resume")
    site.publish(run, stream, "totals")
    assert site.rows("counted") == [("220",)]

    stream.insert((500, "too large for one", 100_000))
    site.send()
    site.await_source(run, "narrow", "failed")
    fill(stream, 600, 20)
    site.publish(run, stream, "totals")
    site.assert_correct()
    run.stop()
    site.worker.command("verify", "totals")
