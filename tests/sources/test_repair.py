"""Tests the repairs for a topic that has lost its history: backups, bootstraps and resyncs."""

import random

import pytest

from rig.events import Table
from support.background import repeating
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

LOG = Table("log", {"g": "text", "v": "int"})
COPIES = {
    "items_copy": "SELECT * FROM items",
    "log_copy": "SELECT g, count(*), sum(v) FROM log GROUP BY g",
}


def fill(stream, first, count):
    stream.insert(*((n, f"g{n % 7}", n) for n in range(first, first + count)))


def test_a_lost_state_folder_comes_back_from_the_backup(site):
    site.worker.configure(state={"backup": "auto"})
    stream = site.source(ITEMS, 3)
    site.table("totals", TOTALS)
    fill(stream, 0, 3000)
    stream.insert((-1, "x" * 700_000, 1))
    site.catch_up()
    backup = f"{site.name}-backup-items"
    whole = len(site.kafka.read_all(backup))

    for round_number in range(2):
        stream.delete(*stream.rows[:20])
        fill(stream, 5000 + 100 * round_number, 20)
        site.catch_up()
        if round_number == 0:
            assert 40 <= len(site.kafka.read_all(backup)) - whole < 60
        site.kafka.trim(stream.topic)
        site.worker.delete_state()
        stream.update(stream.rows[5], (stream.rows[5][0], "moved", 0))
        assert_mentions(site.catch_up().stderr, "restoring")
        site.assert_correct()


def test_a_topic_that_keeps_everything_needs_no_backup(site):
    site.worker.configure(state={"backup": "auto"})
    stream = site.source(ITEMS, 0)
    site.kafka.create_topic(stream.topic, retention_ms="-1")
    site.table("totals", TOTALS)
    fill(stream, 0, 10)
    site.catch_up()
    assert site.kafka.end_offsets(f"{site.name}-backup-items") == {}
    site.worker.configure(state={"backup": "on"})
    site.catch_up()
    assert site.kafka.read_all(f"{site.name}-backup-items")


def test_a_backup_of_another_topic_of_that_name_is_not_used(site):
    site.worker.configure(state={"backup": "on"})
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    fill(stream, 0, 3)
    site.catch_up()
    site.kafka.delete_topic(stream.topic)
    site.kafka.create_topic(stream.topic)
    site.worker.delete_state()
    stream.rows = []
    fill(stream, 10, 5)
    assert_mentions(site.catch_up().stderr, "not using its backup")
    site.assert_correct()


@pytest.mark.parametrize("deleted", [0, 5])
def test_a_new_snapshot_repairs_a_gap_unless_it_omits_rows(site, deleted):
    stream = site.source(ITEMS, 2)
    site.table("totals", TOTALS)
    fill(stream, 0, 20)
    site.catch_up()
    stream.delete(*stream.rows[:deleted])
    fill(stream, 30, 5)
    site.send()
    site.kafka.trim(stream.topic)

    run = site.worker.serve()
    assert_mentions(site.await_source(run, "items", "incomplete"), "no longer in", "bootstrap")
    stream.snapshot(stream.rows)
    fill(stream, 50, 3)
    site.send()
    if deleted:
        assert_mentions(site.await_source(run, "items", "doubtful"), "omits 5", "--finished")
        site.worker.command("source", "resync", "items", "--finished")
    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_resync_can_be_cancelled_or_find_the_table_empty(site):
    def resync(*flags, status=0):
        return site.worker.command("source", "resync", "items", *flags, status=status)

    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    fill(stream, 0, 5)
    run = site.serve()
    resync()
    site.await_source(run, "items", "incomplete")
    assert_mentions(resync("--finished", status=1).stderr, "--empty")
    resync("--cancel")
    fill(stream, 10, 2)
    site.wait()
    site.assert_correct()

    resync()
    resync("--empty")
    stream.rows = []
    site.wait()
    site.assert_correct()


def write_at_random(seed):
    rng = random.Random(seed)
    upsert = "INSERT INTO items VALUES (%s, 'n', %s) ON CONFLICT (id) DO UPDATE SET v = excluded.v"

    def write(connection):
        key, value = rng.randrange(1500) * 2 + seed, rng.randrange(100)
        with connection.transaction():
            if rng.random() < 0.3:
                connection.execute("DELETE FROM items WHERE id = %s", [key])
            else:
                connection.execute(upsert, [key, value])
            connection.execute("INSERT INTO log VALUES ('n', %s)", [value])

    return write


@pytest.fixture
def shop(live):
    live.upstream.execute(
        f"{ITEMS.create_sql} {LOG.create_sql} ALTER TABLE log REPLICA IDENTITY FULL;"
        "CREATE TABLE signals (id text PRIMARY KEY, type text, data text);"
        "INSERT INTO items SELECT n, 'g' || n % 5, n FROM generate_series(1, 3000) n;"
        "INSERT INTO log SELECT g, v % 3 FROM items"
    )
    for table in (ITEMS, LOG):
        live.site.worker.define_source(table)
    for name, query in COPIES.items():
        live.site.table(name, query)
    return live


def writing(shop):
    return repeating(shop.upstream, write_at_random(0), write_at_random(1), pause_s=0.004)


def await_copies(shop, run):
    for name, query in COPIES.items():
        shop.await_equal(run, name, query)


def test_a_bootstrap_under_live_writes_and_then_a_lost_disk(shop):
    site = shop.site
    site.worker.configure(state={"backup": "auto", "checkpoint_interval": "1 second"})
    shop.capture(topic_creation_default_partitions="3")
    with writing(shop):
        for table in ("items", "log"):
            shop.write(table, "SELECT", 50)
            site.kafka.trim(shop.topic(table))
        run = site.worker.serve()
        for table in ("items", "log"):
            assert_mentions(site.await_source(run, table, "incomplete"), "source bootstrap")
        assert site.rows("items_copy") == []
        for table in ("items", "log"):
            site.worker.command("source", "bootstrap", table, "--from", shop.upstream.conninfo)
        site.await_table(run, "log_copy", "running")
    await_copies(shop, run)

    run.stop()
    site.catch_up()
    site.worker.delete_state()
    for table in ("items", "log"):
        site.kafka.trim(shop.topic(table))
    with writing(shop):
        run = site.worker.serve()
        site.wait()
    await_copies(shop, run)


def test_a_bootstrap_that_fails_changes_nothing(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    fill(stream, 0, 5)
    site.serve()
    bootstrap = ("source", "bootstrap", "items", "--from", f"{site.oracle.conninfo} password=hush")
    assert_mentions(site.worker.command(*bootstrap, status=2).stderr, "items")
    site.oracle.execute("CREATE TABLE items (id int PRIMARY KEY, g text)")
    said = site.worker.command(*bootstrap, status=2).stderr
    assert '"v"' in said
    assert "hush" not in said
    fill(stream, 10, 2)
    site.wait()
    site.assert_correct()


@pytest.mark.parametrize("kind", ["blocking", "incremental"])
def test_a_resync_under_live_writes_removes_what_was_deleted_in_the_gap(shop, kind):
    site = shop.site
    signals, notes = f"{site.name}-signals", f"{site.name}-notes"
    for topic in (signals, notes):
        site.kafka.create_topic(topic)
    shop.capture(
        topic_creation_default_partitions="3",
        signal_enabled_channels="source,kafka",
        signal_data_collection="public.signals",
        signal_kafka_topic=signals,
        signal_kafka_groupId=signals,
        signal_kafka_bootstrap_servers=site.kafka.brokers,
        signal_poll_interval_ms="200",
        notification_enabled_channels="sink",
        notification_sink_topic_name=notes,
    )
    run = site.worker.serve()
    await_copies(shop, run)
    run.stop()
    shop.write("items", "DELETE FROM items WHERE id % 10 = 0", 600)
    site.kafka.trim(shop.topic("items"))

    run = site.worker.serve()
    site.await_source(run, "items", "incomplete")
    how = ["--wait"] if kind == "blocking" else ["--incremental", "--notification-topic", notes]
    with writing(shop):
        done = site.worker.command("source", "resync", "items", "--signal-topic", signals, *how)
    assert_mentions(done.stdout, "is whole")
    await_copies(shop, run)


def test_a_bootstrap_follows_the_sources_options(site):
    site.oracle.execute(
        "CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 1.25)"
    )
    columns = {"id": "int", "n": "numeric(4,1)", "dropped": "text"}
    site.source(Table("t", columns, ("id",)), excess_digits="round", optional_columns="dropped")
    site.table("copy", "SELECT * FROM t")
    site.worker.command("source", "bootstrap", "t", "--from", site.oracle.conninfo)
    site.catch_up()
    assert site.rows("copy") == [("1", "1.3", None)]


@pytest.mark.parametrize("remedy", ["bootstrap", "resync"])
def test_a_topic_that_was_created_again_is_repaired(site, remedy):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    fill(stream, 0, 20)
    site.catch_up()
    site.kafka.delete_topic(stream.topic)
    site.kafka.create_topic(stream.topic)
    stream.snapshot([(1, "new", 1), (2, "new", 2)])
    assert_mentions(site.catch_up(status=1).stderr, remedy)
    stream.copy_to(site.oracle)
    options = ["--from", site.oracle.conninfo] if remedy == "bootstrap" else []
    site.worker.command("source", remedy, "items", *options)
    if remedy == "resync":
        stream.snapshot(stream.rows)
    stream.insert((3, "later", 3))
    site.catch_up()
    site.assert_correct()
