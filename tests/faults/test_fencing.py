"""Tests that a second worker on the same target takes over, and that the first cannot write."""

import signal

from rig import catalog
from support.load import QUERIES, Load
from support.tables import ITEMS, TOTALS


def test_the_first_worker_exits(site):
    load = Load(site)
    first = site.worker.start()
    with load:
        load.await_progress(first)
        second = site.second_worker().start()
        first.expect_exit(1)
        for _ in range(3):
            load.await_progress(second)
            load.observe()
    site.publish(second, load.stream, *QUERIES)
    site.assert_correct()
    load.assert_observations_correct(at_least=3)
    assert "another worker" in first.stderr.lower()


def test_a_worker_frozen_inside_a_publish_neither_blocks_nor_writes(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    first = site.worker.start()
    site.publish(first, stream, "totals")

    # Blocking the first worker's publish with a lock ensures that it is frozen with a transaction
    # open.
    storage = site.storage("totals")
    waiting = f"SELECT FROM pg_locks WHERE relation = '{storage}'::regclass AND NOT granted"
    with site.target.connect() as blocker, blocker.transaction():
        blocker.execute(f"LOCK {storage} IN SHARE MODE")
        stream.insert((2, "a", 6))
        site.send()
        first.wait_until(lambda: site.target.rows(waiting), "a publish to begin")
        first.send_signal(signal.SIGSTOP)

    second = site.second_worker().start()
    stream.insert((3, "a", 7))
    site.publish(second, stream, "totals")
    second.stop()
    published = catalog.progress(site.target, "totals")
    site.kafka.send(stream.topic, stream.writer.insert((4, "too late", 8)))

    first.send_signal(signal.SIGCONT)
    first.expect_exit(1)
    site.assert_correct()
    assert catalog.progress(site.target, "totals") == published
