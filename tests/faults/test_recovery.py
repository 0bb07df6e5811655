"""Tests that each event counts exactly once after kills, lost state or a trimmed topic."""

import random
import time

import pytest

from rig import catalog
from rig.events import Table
from support.compare import assert_mentions, assert_same_rows
from support.load import Load
from support.tables import ITEMS, TOTALS


@pytest.mark.timeout(600)
def test_thirty_kills_under_load(site):
    site.worker.configure(state={"checkpoint_interval": "300 ms"})
    rng = random.Random(1)
    load = Load(site)
    with load:
        for kill in range(30):
            site.worker.configure(threads=rng.choice([1, 2, 7]))
            run = site.worker.start()
            if kill % 3:  # the other kills land in start-up and recovery
                load.await_progress(run)
            time.sleep(rng.uniform(0, 0.7))
            run.kill()
            load.observe()
    site.catch_up()
    site.assert_correct()
    load.assert_observations_correct(at_least=15)


def test_a_restart_resumes_from_the_checkpoint(site):
    """The table has no key, so an event applied twice would show.

    The topic is trimmed, so no event can be read again.
    """
    stream = site.source(Table("items", ITEMS.columns), partitions=3)
    site.table("totals", TOTALS)
    for _ in range(3):
        run = site.worker.start()
        stream.insert(*[(1, "a", 5)] * 20)
        site.publish(run, stream, "totals")
        run.stop()
        site.kafka.trim(stream.topic)
        site.assert_correct()


def test_what_was_published_after_the_checkpoint_is_not_applied_twice(site):
    site.worker.configure(state={"checkpoint_interval": "1 hour"})
    stream = site.source(ITEMS, partitions=3)
    site.table("bag", "SELECT g FROM items")
    stream.insert((1, "a", 5))
    site.catch_up()
    run = site.worker.start()
    stream.insert((2, "a", 5), (3, "b", 5))
    site.publish(run, stream, "bag")
    run.kill()

    stream.insert((4, "a", 5))
    site.catch_up()
    site.assert_correct()


def test_a_deleted_state_folder_is_rebuilt_and_the_table_never_steps_back(site):
    load = Load(site)
    with load:
        run = site.worker.start()
        for _ in range(5):
            load.await_progress(run)
        run.kill()
        before = catalog.progress(site.target, "totals")
        site.worker.delete_state()

        run = site.worker.start()
        load.await_progress(run)
        load.observe()
        assert catalog.has_published(site.target, "totals", before)
        run.stop()
    site.catch_up()
    site.assert_correct()
    load.assert_observations_correct(at_least=1)


def test_a_partial_history_never_overwrites_a_table(site):
    stream = site.source(ITEMS, partitions=3)
    site.table("totals", TOTALS)
    stream.insert(*((i, "old", i) for i in range(20)))
    site.worker.configure(state={"backup": "off"})
    site.catch_up()
    before = site.rows("totals"), catalog.progress(site.target, "totals")
    site.worker.delete_state()
    site.kafka.trim(stream.topic)
    stream.insert((100, "new", 7))

    assert_mentions(site.catch_up(status=1).stderr, stream.topic, "history")
    run = site.worker.start()
    assert_mentions(site.await_source(run, "items", "incomplete"), stream.topic)
    site.await_table(run, "totals", "blocked")
    run.stop()
    assert (site.rows("totals"), catalog.progress(site.target, "totals")) == before

    site.worker.define_source(ITEMS, history="partial")
    site.catch_up()
    assert_same_rows(site.rows("totals"), [("new", 1, 7, 7)])


def test_a_stop_just_after_a_change_of_definitions_backs_up_what_was_read(site):
    """The pause keeps the source from catching up after the change."""
    site.worker.configure(state={"backup": "on", "checkpoint_interval": "1 hour"})
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    run = site.serve()
    run.wait_until(lambda: "backed up" in run.stderr, "the first backup")
    stream.insert((2, "b", 6))
    site.wait()
    read = site.kafka.end_offsets(stream.topic)
    site.worker.api.request("PUT", "/connectors/items/pause")
    stream.insert((3, "c", 7))
    site.send()
    site.table("counted", "SELECT count(*) FROM items")
    site.worker.command("reload")
    run.stop()

    site.kafka.trim(stream.topic, read)
    site.worker.delete_state()
    site.worker.serve()
    site.worker.api.request("PUT", "/connectors/items/resume")
    site.wait()
    site.assert_correct()


def test_offsets_that_kafka_no_longer_has_are_an_error(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    site.catch_up()

    stream.insert((2, "lost", 6))
    site.send()
    site.kafka.trim(stream.topic)
    stream.insert((3, "a", 7))

    assert_mentions(site.catch_up(status=1).stderr, stream.topic, "offset")
    assert_same_rows(site.rows("totals"), [("a", 1, 5, 5)])
