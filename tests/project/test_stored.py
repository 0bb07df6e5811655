"""Tests that the data of every stored format version opens, and that a newer one is refused.

The fixtures in tests/stored never change once released. FRESHET_STORE=1 writes the fixtures of a
new version.
"""

import os
from pathlib import Path

import pytest

from rig import catalog
from rig.events import Table
from rig.kafka import Kafka
from support.alter import add_column, builds
from support.compare import assert_mentions, assert_same_rows
from support.stored import restore_backups, restore_state_and_target, save_fixture
from support.tables import ITEMS, TOTALS

NEWEST = 4
STORED = Path(__file__).parents[1] / "stored"
LOG = Table("log", {"g": "text", "price": "numeric", "at": "timestamptz", "tags": "text[]"})
BY_DAY = "SELECT at::date AS day, sum(price), max(tags) FROM log GROUP BY 1"
TOP = "SELECT id, v FROM items ORDER BY v DESC, id LIMIT 3"
BACKUPS = ["stored-backup-items", "stored-backup-log"]


@pytest.fixture(scope="module", params=range(1, NEWEST + 1), ids="format{}".format)
def stored(request):
    return STORED / str(request.param)


@pytest.fixture(scope="module")
def kafka(scratch, stored):
    """The fixtures have fixed topic names, so each gets a broker of its own."""
    with Kafka(scratch / f"kafka-stored-{stored.name}") as server:
        yield server


def define(site):
    site.name = "stored"
    site.worker.configure(name="stored", kafka={"topic_prefix": "stored"}, state={"backup": "on"})
    for table in (ITEMS, LOG):
        if site.kafka.end_offsets(topic := f"stored.public.{table.name}"):
            site.kafka.delete_topic(topic)  # an earlier test's
    items, log = site.source(ITEMS), site.source(LOG)
    site.table("totals", TOTALS)
    site.table("by_day", BY_DAY, partition_by="day")
    items.insert(*((n, f"g{n % 3}", n * 7 % 11) for n in range(20)))
    items.delete(items.rows[4])
    log.insert(*[("a", "1.5", "2024-02-29 12:00:00+00", "{x,NULL}")] * 2)
    site.send()
    return items, log


def store(site, stored):
    site.worker.configure(threads=3)
    run = site.serve()
    site.worker.sql(f"CREATE DYNAMIC TABLE top WITH (freshness = '100 ms') AS {TOP}")
    run.stop()
    site.catch_up()
    save_fixture(site, stored, BACKUPS)
    site.worker.command("record", "items", "-o", stored)
    site.worker.command("record", "items", "--mirror", "-o", stored)


def test_the_state_the_catalog_and_the_backups(site, stored):
    """The topics are trimmed, so the rows can come only from what was stored."""
    items, log = define(site)
    if os.environ.get("FRESHET_STORE") and not stored.exists():
        store(site, stored)
        pytest.exit("stored", 0)
    restore_state_and_target(site, stored)
    for stream in (items, log):
        site.kafka.trim(stream.topic)

    def change_and_check(row):
        items.update(items.rows[0], row)
        log.repeat(2)
        log.delete(log.rows[0])
        run = site.catch_up()
        site.assert_correct()
        assert_same_rows(site.rows("top"), site.oracle.rows(TOP))
        assert catalog.has_published(site.target, "top", site.kafka.end_offsets(items.topic))
        return run.stderr

    site.worker.configure(state={"backup": "off"}, threads=7)
    change_and_check((0, "moved", 100))

    assert (site.worker.state / "FORMAT").read_text() == f"freshet state {NEWEST}\n"
    (site.worker.state / "FORMAT").write_text(f"freshet state {NEWEST + 1}\n")
    assert_mentions(site.catch_up(status=1).stderr, f"format {NEWEST + 1}")
    site.worker.delete_state()
    site.worker.configure(state={"backup": "on"}, threads=1)
    restore_backups(site, stored)
    assert_mentions(change_and_check((0, "again", 3)), "restoring")

    log.insert(*[("b", "2", "2024-03-01 00:00:00+00", None)] * 2)
    log.snapshot(log.rows)
    items.snapshot(items.rows[1:])
    assert_mentions(site.catch_up(status=1).stderr, "omits 1")
    site.worker.command("source", "resync", "items", "--finished")
    site.catch_up()
    site.assert_correct()
    items.truncate()
    items.insert((0, "last", 0))
    change_and_check((0, "last", 1))


@pytest.mark.parametrize("threads", [1, 7])
def test_stored_operators_go_on_with_any_number_of_threads(site, stored, threads):
    """Since format 4, the fixtures' tables have three shards."""
    items, _ = define(site)
    restore_state_and_target(site, stored)
    # Restoring the dump has changed the file nodes, which would have the tables built again.
    site.target.execute(
        "UPDATE freshet.publications SET storage_node = c.relfilenode"
        " FROM pg_class c WHERE c.relname = storage_name"
    )
    before = builds(site)
    items.delete(max(items.rows, key=lambda row: row[2]))
    for row in items.rows[:6]:
        items.update(row, (row[0], f"g{row[0] % 4}", row[2] - 1))
    site.worker.configure(state={"backup": "off"}, threads=threads)
    site.catch_up()
    site.assert_correct()
    assert_same_rows(site.rows("top"), site.oracle.rows(TOP))
    assert [builds(site)[name] for name in ("totals", "top")] == [before["totals"], before["top"]]


@pytest.mark.parametrize(
    "option", ["--input=items=items.jsonl", "--initial=items=items.rows.jsonl"]
)
def test_recordings(replay, stored, option):
    flag, _, file = option.rpartition("=")
    definitions = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS SELECT count(*), sum(v) FROM items"
    run = replay.run(definitions, {}, f"{flag}={stored / file}", "--format", "csv")
    assert run.stdout.split() == ["count,sum", f"19,{sum(n * 7 % 11 for n in range(20) if n != 4)}"]


def test_a_stored_table_resumes_and_a_stored_mirror_gains_a_column(site, stored):
    items, log = define(site)
    restore_state_and_target(site, stored)
    for stream in (items, log):
        site.kafka.trim(stream.topic)
    where = "WHERE table_name = 'totals'"
    stored_id = site.target.value(f"SELECT build_id FROM freshet.publications {where}")
    add_column(log, "note", "text")
    log.insert((*log.rows[0][:-1], "new"))
    log.delete(log.rows[0])
    site.worker.define_source(log.table)
    site.worker.configure(state={"backup": "off"})
    # Only a table that has found its state says this. Restoring the dump has changed its file node.
    assert_mentions(site.catch_up().stderr, '"totals": building it again')
    site.assert_correct()

    before = builds(site)
    site.target.execute(f"UPDATE freshet.publications SET build_id = {stored_id} {where}")
    site.catch_up()
    assert builds(site) == before
