"""Tests that an added or edited table is built from the mirror, without reading the topic."""

import signal

import pytest

from support.compare import assert_mentions
from support.load import Load
from support.tables import ITEMS, TOTALS

CHANGES = pytest.mark.parametrize(
    ("name", "query"),
    [
        ("highest", "SELECT max(v) FROM items"),
        ("totals", TOTALS.replace("GROUP BY", "WHERE v > 5 GROUP BY")),
        ("totals", "SELECT v % 3 AS rest, avg(id) FROM items GROUP BY 1"),
    ],
    ids=["added", "same_columns", "other_columns"],
)


@pytest.fixture
def stream(site):
    """A stream whose events were published and checkpointed, and then deleted from Kafka."""
    stream = site.source(ITEMS, partitions=3)
    site.table("totals", TOTALS)
    stream.insert(*((i, f"g{i % 4}", i) for i in range(50)))
    site.catch_up()
    site.kafka.trim(stream.topic)
    return stream


@CHANGES
def test_between_runs(site, stream, name, query):
    site.table(name, query)
    site.catch_up()
    site.assert_correct()

    stream.delete(*stream.rows[40:])
    site.catch_up()
    site.assert_correct()


@CHANGES
def test_on_sighup(site, stream, name, query):
    run = site.worker.start()
    stream.insert((50, "g0", 50))
    site.publish(run, stream, "totals")
    before = sorted(site.rows(name))

    site.table(name, query)
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: sorted(site.rows(name)) not in (before, []), "the new definition")
    site.assert_correct()

    stream.delete(*stream.rows[40:])
    site.publish(run, stream, "totals", name)
    site.assert_correct()


def test_a_table_added_under_load(site):
    load = Load(site)
    run = site.worker.start()
    with load:
        load.await_progress(run)
        site.table("spread", "SELECT g, max(v) - min(v) AS spread FROM items GROUP BY g")
        run.send_signal(signal.SIGHUP)
        run.wait_until(lambda: site.rows("spread"), "the new table")
    site.publish(run, load.stream, "spread", "totals")
    site.assert_correct("spread", "totals")


def test_a_bad_reload_keeps_the_old_definitions(site, stream):
    run = site.worker.start()
    stream.insert((50, "g0", 50))
    site.publish(run, stream, "totals")

    site.worker.define_table("totals", "SELECT mistyped FROM items")
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: "mistyped" in run.stderr, "the complaint")
    assert_mentions(run.stderr, "totals.conf")

    stream.insert((51, "g0", 51))
    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_removed_table_says_so_until_it_is_back(site, stream):
    site.table("extra", "SELECT count(*) FROM items")
    site.catch_up()
    state = "SELECT table_name, reason FROM freshet.dynamic_tables WHERE state <> 'running'"

    (site.worker.definitions / "extra.conf").unlink()
    site.catch_up()
    assert site.target.rows(state) == [("extra", "its definition was removed")]

    site.table("extra", "SELECT count(*) FROM items")
    site.catch_up()
    assert site.target.rows(state) == []
    site.assert_correct()
