"""Tests topics that gain partitions, or are deleted and created again."""

import signal

import pytest

from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS


def send_to(site, stream, partition, records):
    site.kafka.send(stream.topic, [record._replace(partition=partition) for record in records])


def test_partitions_added_while_running(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*((i, "a", i) for i in range(30)))
    run = site.worker.start()
    site.publish(run, stream, "totals")

    site.kafka.add_partitions(stream.topic, 4)
    for i in range(10):
        stream.update((i, "a", i), (i, "b", i))
    stream.delete(*stream.rows[10:20])

    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_moved_key_stays_deleted_whatever_is_read_first(site):
    """Each key has an event on its old partition that is read after its delete on the new one."""
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    stream.insert((0, "stays", 1), (1, "deleted", 1), (2, "updated", 1))
    early = stream.take()
    stream.update((1, "deleted", 1), (1, "deleted", 2))
    stream.update((2, "updated", 1), (2, "updated", 2))
    stream.insert((3, "reborn", 2))
    late = stream.take()
    stream.update((2, "updated", 2), (2, "updated", 3))
    stream.delete(*stream.rows[1:])
    stream.insert((3, "reborn", 3))
    stream.delete((3, "reborn", 3))

    for partition, records in [(0, early), (1, stream.take()), (0, late)]:
        send_to(site, stream, partition, records)
        site.catch_up()
    site.assert_correct()


@pytest.mark.parametrize("count", [1, 9], ids=["shorter", "longer"])
def test_a_topic_created_again_is_not_taken_for_the_old_one(site, count):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*((i, "old", i) for i in range(5)))
    site.catch_up()
    before = site.rows("totals")

    site.kafka.delete_topic(stream.topic)
    site.kafka.create_topic(stream.topic)
    stream.snapshot([(i, "new", i) for i in range(count)])

    assert_mentions(site.catch_up(status=1).stderr, stream.topic, "created again")
    assert site.rows("totals") == before

    site.worker.delete_state()
    site.target.execute("DROP VIEW totals")
    site.catch_up()
    site.assert_correct()


def test_a_topic_created_again_while_running(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*((i, "old", i) for i in range(5)))
    run = site.worker.start()
    site.publish(run, stream, "totals")
    before = site.rows("totals")

    site.kafka.delete_topic(stream.topic)
    site.await_source(run, "items", "waiting")
    site.kafka.create_topic(stream.topic)
    stream.snapshot([(i, "new", i) for i in range(9)])
    site.send()

    assert_mentions(site.await_source(run, "items", "failed"), stream.topic)
    assert site.rows("totals") == before


@pytest.mark.parametrize("partition", [0, 1], ids=["where_it_read", "where_it_had_nothing"])
def test_a_topic_replaced_between_two_metadata_requests(site, partition):
    """The worker is frozen meanwhile, so it never finds the topic missing or too short."""
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    stream.insert(*((i, "old", i) for i in range(5)))
    send_to(site, stream, 0, stream.take())
    run = site.worker.start()
    site.publish(run, stream, "totals")
    before = site.rows("totals")

    run.send_signal(signal.SIGSTOP)
    site.kafka.delete_topic(stream.topic)
    site.kafka.create_topic(stream.topic, 2)
    stream.snapshot([(i, "new", i) for i in range(9)])
    records = stream.take()
    send_to(site, stream, 0, records[:5])
    send_to(site, stream, partition, records[5:])
    run.send_signal(signal.SIGCONT)

    assert_mentions(site.await_source(run, "items", "failed"), stream.topic, "created again")
    run.stop()
    assert site.rows("totals") == before


def test_retention_may_remove_all_that_was_read(site):
    stream = site.source(ITEMS, partitions=2)
    site.table("totals", TOTALS)
    stream.insert(*((i, "old", i) for i in range(9)))
    site.catch_up()

    site.kafka.trim(stream.topic)
    stream.insert(*((i, "new", i) for i in range(9, 18)))

    site.catch_up()
    site.assert_correct()
