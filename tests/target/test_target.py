"""Tests what a worker writes to PostgreSQL, and what it leaves alone."""

import random
import time

import pytest

from support.compare import assert_mentions
from support.load import Load
from support.tables import ITEMS, TOTALS


def test_the_view_has_exactly_the_querys_columns(site):
    stream = site.source(ITEMS)
    query = "SELECT g::varchar(5), (v / 3.0)::numeric(8,2) AS third FROM items"
    site.table("thirds", query)
    stream.insert((1, "a", 1))
    site.catch_up()
    site.assert_correct()

    site.oracle.execute(f"CREATE VIEW thirds AS {query}")
    columns = (
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
        "WHERE attrelid = 'public.thirds'::regclass AND attnum > 0 ORDER BY attnum"
    )
    assert site.target.rows(columns) == site.oracle.rows(columns)


def test_an_empty_topic_gives_the_answer_for_no_rows(site):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    site.table("overall", "SELECT count(*), sum(v) FROM items")
    site.catch_up()
    site.assert_correct()


@pytest.mark.parametrize(
    "group", [None, "", random.Random(1).randbytes(20_000).hex()], ids=["null", "empty", "long"]
)
def test_awkward_keys_are_inserted_updated_and_deleted(site, group):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    site.table("pairs", "SELECT g, v, count(*) FROM items GROUP BY g, v")
    run = site.worker.start()
    for change in (
        lambda: stream.insert((1, group, None), (2, f"{group}!", 1)),
        lambda: stream.insert((3, group, None), (4, group, 5)),
        lambda: stream.update((4, group, 5), (4, group, 6)),
        lambda: stream.delete((1, group, None), (3, group, None), (4, group, 6)),
    ):
        change()
        site.publish(run, stream, "totals", "pairs")
        site.assert_correct()


def test_duplicate_rows_keep_their_number(site):
    stream = site.source(ITEMS)
    site.table("bag", "SELECT g, v FROM items")
    rows = [(i, None if i % 2 else "a", 1) for i in range(10)]
    for change in (
        lambda: stream.insert(*rows[:6]),
        lambda: stream.delete(*rows[:3]),
        lambda: stream.insert(*rows[6:]),
        lambda: stream.delete(*rows[3:]),
    ):
        change()
        site.catch_up()
        site.assert_correct()


def test_unchanged_rows_are_not_rewritten(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "still", 1), (2, "repeated", 2), (3, "changed", 3))
    site.catch_up()
    versions = f"SELECT g, xmin, ctid FROM {site.storage('totals')} WHERE g <> 'changed' ORDER BY g"
    before = site.target.rows(versions)
    assert len(before) == 2

    stream.update((2, "repeated", 2), (2, "repeated", 2))
    stream.update((3, "changed", 3), (3, "changed", 4))
    site.catch_up()
    site.assert_correct()
    assert site.target.rows(versions) == before

    site.worker.delete_state()
    site.catch_up()
    assert site.target.rows(versions) == before


def test_rows_are_the_answer_for_exactly_the_offsets_beside_them(site):
    load = Load(site)
    run = site.worker.start()
    with load:
        for _ in range(20):
            load.await_progress(run)
            load.observe()
            time.sleep(0.03)  # so that the second observation falls between two refreshes
            load.observe()
    run.stop()
    load.assert_observations_correct(at_least=20)


def test_a_new_table_does_not_wait_for_its_deadline(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS, freshness="1 hour")
    stream.insert((1, "a", 5))
    site.send()
    site.publish(site.worker.start(), stream, "totals")
    site.assert_correct()


def test_each_table_publishes_by_its_own_deadline(site):
    stream = site.source(ITEMS)
    site.table("eager", TOTALS)
    site.table("lazy", TOTALS, freshness="1 hour")
    stream.insert((1, "a", 5))
    site.send()
    run = site.worker.start()
    site.publish(run, stream, "eager", "lazy")
    first = site.rows("lazy")

    stream.insert((2, "b", 6))
    site.publish(run, stream, "eager")

    site.assert_correct("eager")
    assert site.rows("lazy") == first


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_someone_elses_relation_is_never_overwritten(site, kind):
    site.target.execute(f"CREATE {kind} totals AS SELECT 'mine' AS g")
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)

    assert_mentions(site.catch_up(status=1).stderr, "totals")
    assert site.target.rows("SELECT * FROM totals") == [("mine",)]


@pytest.mark.parametrize(
    "damage", ["TRUNCATE {}", "DROP TABLE {} CASCADE", "DELETE FROM {} WHERE g = 'a'"]
)
@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_damaged_storage_is_built_again(site, damage, is_running):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5), (2, "b", 6))
    run = site.worker.start()
    site.publish(run, stream, "totals")
    if not is_running:
        run.stop()

    site.target.execute(damage.format(site.storage("totals")))
    stream.insert((3, "a", 7))

    if is_running:
        site.publish(run, stream, "totals")
    else:
        site.catch_up()
    site.assert_correct()
