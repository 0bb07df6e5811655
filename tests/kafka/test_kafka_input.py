"""Tests reading real topics: partitions, transactions, compression, TRUNCATE and bad events."""

import random
import re

import pytest

from rig import catalog
from rig.events import EventWriter, Table
from rig.kafka import produce
from support.cases import CASE_FILES, read_cases
from support.compare import assert_mentions
from support.stream import RandomChanges
from support.tables import ITEMS, ORDERS, SAMPLES, TOTALS, VISITS

PAYMENTS = Table("payments", {"payment_id": "int", "amount": "int"}, ("payment_id",))


@pytest.mark.parametrize("case_file", CASE_FILES)
def test_random_changes_on_many_partitions(site, case_file):
    """Runs every query with an exact answer in a worker, across a clean stop and a crash.

    After the crash the same events are applied in different batches. If that gave other rows than
    those that were published, the worker would build the table again.
    """
    rng = random.Random(case_file)
    streams = [site.source(sample.table, partitions=8) for sample in SAMPLES]
    sources = [RandomChanges(*pair, rng) for pair in zip(streams, SAMPLES, strict=True)]
    for case in read_cases(case_file):
        if not case.is_inexact:
            site.table(case.name, case.query)
    site.worker.configure(state={"checkpoint_interval": "1 hour"})

    def change(count):
        for changes in sources:
            changes.apply(count)
        site.send()

    for changes in sources:
        changes.begin_with_snapshot(20)
    change(150)
    site.catch_up()
    site.assert_correct()

    run = site.worker.start()
    for _ in range(2):
        change(50)
        site.await_current(run)
    run.kill()
    site.assert_correct()

    change(150)
    assert "building it again" not in run.stderr + site.catch_up().stderr
    site.assert_correct()


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches(site, codec):
    stream = site.source(ITEMS, partitions=2, schemas=True)
    site.table("totals", TOTALS)
    stream.insert(*((i, f"g{i % 7}", i) for i in range(500)))
    produce(site.kafka.producer({"compression.type": codec}), stream.topic, stream.take())
    site.catch_up()
    site.assert_correct()


def test_only_committed_transactions_count(site):
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    producer = site.kafka.producer({"transactional.id": site.name})
    producer.init_transactions()

    def begin_with(records):
        producer.begin_transaction()
        produce(producer, stream.topic, records)

    for first in (0, 10):
        stream.insert(*((i, "committed", i) for i in range(first, first + 10)))
        begin_with(stream.take())
        producer.commit_transaction()
        begin_with(r for i in range(20) for r in stream.writer.insert((i, "aborted", i)))
        producer.abort_transaction()
    begin_with(stream.writer.insert((100, "open", 1)))

    site.catch_up()
    site.assert_correct()

    producer.commit_transaction()
    stream.rows.append((100, "open", 1))
    run = site.worker.start()
    run.wait_until(lambda: len(site.rows("totals")) > 1, "the commit to show")
    site.assert_correct()


@pytest.mark.parametrize("sample", [ORDERS, VISITS], ids=["keyed", "keyless"])
@pytest.mark.parametrize("first", [0, 1], ids=["truncate_read_first", "truncate_read_last"])
def test_truncate_reaches_every_partition(site, sample, first):
    """Rows on both sides of a TRUNCATE lie on partition 1, and the TRUNCATE on partition 0."""
    stream = site.source(sample.table, partitions=2)
    site.table("copy", f"SELECT * FROM {sample.table.name}")
    changes = RandomChanges(stream, sample, random.Random(1))
    changes.apply(60)
    before = stream.take()
    stream.truncate()
    truncate = stream.take()
    changes.apply(60)
    by_partition = [truncate, before + [r for r in stream.take() if r not in truncate]]

    for partition in (first, 1 - first):
        records = [record._replace(partition=partition) for record in by_partition[partition]]
        site.kafka.send(stream.topic, records)
        site.catch_up()

    site.assert_correct()


def test_a_topic_that_is_created_late(site):
    stream = site.source(ITEMS, partitions=0)
    site.table("totals", TOTALS)
    run = site.worker.start()
    site.await_source(run, "items", "waiting")

    site.kafka.create_topic(stream.topic, 3)
    stream.insert((1, "a", 5), (2, "b", 6))

    site.publish(run, stream, "totals")
    site.assert_correct()
    site.await_source(run, "items", "running")


def text_for_a_number(record):
    return record._replace(value=record.value.replace(b'"amount":1', b'"amount":"one"'))


def cut_short(record):
    return record._replace(value=record.value[:100])


def another_key(record):
    return record._replace(key=b'{"invoice":1}')


@pytest.mark.parametrize(
    ("damage", "words"),
    [(text_for_a_number, ["amount"]), (cut_short, []), (another_key, ["invoice", "payment_id"])],
    ids=["wrong_type", "cut_short", "wrong_key"],
)
def test_an_unreadable_event_stops_only_its_source(site, damage, words):
    items, payments = site.source(ITEMS), site.source(PAYMENTS, partitions=3)
    site.table("totals", TOTALS)
    site.table("paid", "SELECT count(*), sum(amount) FROM payments")
    payments.insert(*((i, 1) for i in range(17)))
    site.kafka.send(payments.topic, [record._replace(partition=2) for record in payments.take()])
    run = site.worker.start()
    site.publish(run, payments, "paid")

    bad, good = (EventWriter(PAYMENTS).insert((i, 1))[0]._replace(partition=2) for i in (50, 51))
    site.kafka.send(payments.topic, [damage(bad), good])

    reason = site.await_source(run, "payments", "failed")
    assert_mentions(reason, payments.topic, *words)
    assert re.search(r"\b2\b.*\b17\b", reason), "partition and offset"
    site.await_table(run, "paid", "blocked")
    items.insert((1, "a", 5))
    site.publish(run, items, "totals")
    site.assert_correct()
    assert catalog.progress(site.target, "paid")[2] == 17

    run.stop()
    assert_mentions(site.catch_up(status=1).stderr, payments.topic, *words)
    site.assert_correct()
