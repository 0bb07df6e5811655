"""Tests doubts, which are signs in the events that a mirror may differ from its upstream table.

The worker must stop publishing the affected tables, say why, and go on after a remedy.
"""

import json
import random
import signal
import time

import pytest

from rig.api import Api
from rig.events import Table
from rig.kafka import Record, produce
from rig.process import wait_until
from support.change_log import PLACEHOLDER, ChangeLog, spread
from support.compare import assert_mentions, assert_same_rows

KEYED = Table("t", {"id": "int", "v": "int"}, ("id",))
KEYLESS = Table("t", {"id": "int", "v": "int"})
both_kinds = pytest.mark.parametrize("table", [KEYED, KEYLESS], ids=["keyed", "keyless"])


class Topic:
    """A source `t` with a table `copy`, whose events the test writes."""

    def __init__(self, site, table, partitions=1, database="postgresql", **settings):
        self.site = site
        self.log = ChangeLog(database, tuple(table.columns), keyed=bool(table.key))
        self.name = site.source(table, 0).topic
        self._partitions = partitions
        self._rng = random.Random(1)
        site.kafka.create_topic(self.name, partitions, **settings)
        site.table("copy", "SELECT * FROM t")

    def send(self, records=None):
        records = spread(records or self.log.take(), self._partitions, self._rng)
        self.site.kafka.send(self.name, records)

    def assert_table_has(self, rows):
        assert_same_rows(self.site.rows("copy"), rows)

    def assert_current(self):
        self.send()
        self.site.wait()
        self.assert_table_has(self.log.all_rows)


def assert_status(site, *words):
    run = site.worker.command("status", status=1)
    assert_mentions(run.stdout + run.stderr, *words)


def source_command(site, *arguments):
    return site.worker.command("source", *arguments).stdout


@both_kinds
@pytest.mark.parametrize("partitions", [1, 3])
def test_nothing_is_published_in_the_middle_of_a_snapshot(site, table, partitions):
    topic = Topic(site, table, partitions)
    log = topic.log
    log.rows["t"] = [(n, n) for n in range(40)]
    log.snapshot(stop_after=25)
    topic.send()
    run = site.worker.serve()
    assert_mentions(site.await_table(run, "copy", "blocked"), "snapshot")
    assert_status(site, "last row has not come", "source accept t")
    assert_mentions(site.refusal("SELECT count(*) FROM t"), "snapshot")
    run.stop()
    assert_mentions(site.catch_up(status=1).stderr, "snapshot")
    topic.assert_table_has([])

    run = site.worker.serve()
    del log.rows["t"][:10]
    log.snapshot()
    log.insert((50, 50))
    topic.assert_current()
    site.worker.command("verify")
    run.kill()
    log.insert((51, 51))
    topic.send()
    assert "building it again" not in site.catch_up().stderr
    topic.assert_table_has(log.all_rows)


@pytest.mark.parametrize("end", ["rows", "change", "accept"])
def test_a_table_that_a_first_snapshot_has_yet_to_reach(site, end):
    log = ChangeLog()
    for name in ("early", "late"):
        site.source(Table(name, KEYED.columns, KEYED.key))
        log.rows[name] = [(1, 1), (2, 2)]
    site.table("lone", "SELECT id FROM early WHERE id NOT IN (SELECT id FROM late)")
    site.table("unconcerned", "SELECT id FROM early")
    log.snapshot()
    rows = log.take()
    site.kafka.send(f"{site.name}.public.early", rows[:2])
    assert_mentions(site.catch_up(status=1).stderr, "snapshot", "accept late")
    run = site.worker.serve()
    assert_mentions(site.await_table(run, "lone", "blocked"), "its topic is empty")
    site.worker.command("wait", "unconcerned")
    assert site.rows("lone") == []

    if end == "rows":
        site.kafka.send(f"{site.name}.public.late", rows[2:])
    elif end == "change":
        log.update((1, 1), (1, 5), "early")
        site.kafka.send(f"{site.name}.public.early", log.take())
    else:
        source_command(site, "accept", "late")
    run.stop()
    site.catch_up()
    assert_same_rows(site.rows("lone"), [] if end == "rows" else [(1,), (2,)])


def test_a_refresh_by_hand_names_the_doubt(site):
    topic = Topic(site, KEYLESS)
    site.table("manual", "SELECT count(*) FROM t", auto_refresh=False)
    run = site.worker.serve()
    topic.log.change("d", (1, 1), None)
    topic.send()
    site.await_source(run, "t", "doubtful")
    assert_mentions(site.worker.command("refresh", "manual", status=1).stderr, '"before"', "accept")


@both_kinds
@pytest.mark.parametrize("was_whole", [True, False], ids=["whole", "filtered"])
def test_a_second_snapshot_that_omits_rows(site, table, was_whole):
    site.worker.configure(state={"backup": "on"})
    topic = Topic(site, table)
    log = topic.log
    log.rows["t"] = first = [(n, n) for n in range(9)]
    log.snapshot()
    other = site.source(Table("other", {"id": "int"}, ("id",)))
    site.table("unconcerned", "SELECT * FROM other")
    topic.send()
    run = site.serve()

    log.snapshot({"t": first[3:]})
    log.rows["t"] = first[3:] if was_whole else list(first)
    log.insert((20, 20))
    topic.send()
    assert_mentions(site.await_source(run, "t", "doubtful"), "omits 3")
    assert_status(site, "resync t --finished", "source accept t")
    assert_mentions(site.worker.command("wait", "copy", status=1).stderr, "omits 3")
    other.insert((1,))
    site.wait("unconcerned")
    run.stop()
    site.catch_up(status=1)
    site.worker.delete_state()
    site.kafka.trim(topic.name)
    run = site.worker.serve()
    site.await_source(run, "t", "doubtful")
    topic.assert_table_has(first)

    source_command(site, *(["resync", "t", "--finished"] if was_whole else ["accept", "t"]))
    run.kill()
    site.worker.serve()
    topic.assert_current()
    site.worker.command("status")
    assert_mentions(source_command(site, "accept", "t"), "was not in doubt")


@pytest.mark.parametrize("has_state", [True, False])
def test_an_incomplete_source_does_not_trust_a_filtered_snapshot(site, has_state):
    topic = Topic(site, KEYED, 1, "mysql")
    log = topic.log
    log.rows["t"] = first = [(n, n) for n in range(9)]
    log.snapshot()
    topic.send()
    site.catch_up()
    log.update((8, 8), (8, 80))
    topic.send()
    site.kafka.trim(topic.name)
    if not has_state:
        site.worker.delete_state()
        log.update((0, 0), (0, 1))
    before = site.rows("copy")

    log.snapshot({"t": first[5:]})
    topic.send()
    run = site.worker.serve()
    assert_mentions(site.await_source(run, "t", "doubtful"), "filter")
    topic.assert_table_has(before)
    if has_state:
        source_command(site, "accept", "t")
    else:
        source_command(site, "resync", "t")
        log.snapshot()
    topic.send()
    run.wait_until(lambda: site.rows("copy") != before, "the new rows")
    topic.assert_table_has(log.all_rows)


def test_a_gap_can_be_accepted(site):
    topic = Topic(site, KEYED)
    topic.log.insert((1, 1))
    topic.send()
    site.catch_up()
    topic.log.change("u", None, (1, 1))
    topic.send()
    site.kafka.trim(topic.name)
    topic.log.insert((2, 2))
    topic.send()
    assert_mentions(site.catch_up(status=1).stderr, "no longer in Kafka")
    source_command(site, "accept", "t")
    site.catch_up()
    topic.assert_table_has(topic.log.all_rows)


def test_a_resync_from_one_of_several_routed_tables(site):
    topic = Topic(site, KEYED)
    log = topic.log
    log.rows.update(east=[(1, 1), (2, 2)], west=[(3, 3), (4, 4)])
    log.snapshot()
    topic.send()
    run = site.serve()
    source_command(site, "resync", "t")
    log.snapshot({"east": log.rows["east"]})
    topic.send()
    assert_mentions(site.await_source(run, "t", "doubtful"), "2 tables")
    topic.assert_table_has(log.all_rows)
    source_command(site, "resync", "t")
    del log.rows["east"][0]
    log.snapshot()
    topic.send()
    run.wait_until(lambda: len(site.rows("copy")) != 4, "the new rows")
    topic.assert_table_has(log.all_rows)


def test_a_routed_truncate_that_is_read_late(site):
    """The TRUNCATE's partition is read last, so the other is read again for that table alone."""
    topic = Topic(site, KEYLESS, 2)
    log = topic.log
    for n in range(6):
        log.insert((n, 1), ["east", "west"][n % 2])
    before = log.take()
    log.truncate("east")
    truncate = log.take()
    log.insert((0, 1), "east")
    log.delete((1, 1), "west")
    for partition, records in [(1, before + log.take()), (0, truncate)]:
        site.kafka.send(topic.name, [record._replace(partition=partition) for record in records])
        site.catch_up()
    topic.assert_table_has(log.all_rows)


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_keyless_repeat_that_is_hours_old(site, partitions):
    topic = Topic(site, KEYLESS, partitions)
    log = topic.log
    for n in range(30):
        log.tick(600)
        log.insert((n % 4, 1))
    records = log.take()
    for batch in (records, records, records[5:20]):
        topic.send(batch)
        site.catch_up()
        topic.assert_table_has(log.all_rows)


@pytest.mark.parametrize("partitions", [1, 2])
def test_an_old_row_that_matches_nothing(site, partitions):
    topic = Topic(site, KEYLESS, partitions)
    topic.log.insert((1, 1))
    topic.send()
    run = site.serve()
    topic.log.change("u", (1, None), (1, 2))
    topic.send()
    assert_mentions(site.await_source(run, "t", "doubtful"), '"before"', "bootstrap")
    topic.assert_table_has([(1, 1)])
    site.oracle.execute(f"{KEYLESS.create_sql} INSERT INTO t VALUES (1, 2)")
    source_command(site, "bootstrap", "t", "--from", site.oracle.conninfo)
    site.wait()
    topic.assert_table_has([(1, 2)])

    replay = ("replay", "--from", "beginning")
    assert_mentions(site.worker.command(*replay, status=1).stderr, "bootstrap", "--initial")

    # Without the state folder, only the catalog shows that there was a bootstrap.
    run.stop()
    site.worker.delete_state()
    assert_mentions(site.worker.command(*replay, status=1).stderr, "bootstrap", "--initial")
    assert_mentions(site.worker.command("verify", status=1).stdout, "inconclusive", "checkpoint")


@pytest.mark.parametrize("upstream_v", [1, 2])
def test_a_topic_is_the_history_unless_a_bootstrap_has_changed_a_row(site, upstream_v):
    topic = Topic(site, KEYLESS, 1)
    topic.log.insert((1, 1))
    topic.send()
    site.serve()
    site.oracle.execute(f"{KEYLESS.create_sql} INSERT INTO t VALUES (1, {upstream_v})")
    source_command(site, "bootstrap", "t", "--from", site.oracle.conninfo)
    site.worker.command("replay", "--from", "beginning", status=int(upstream_v != 1))


def await_compaction(topic, **settings):
    """Makes Kafka compact the topic until the delete event of key 1 is gone.

    If `delete_retention_ms` is given, this also waits for that key's tombstone to go.
    """
    kafka, log = topic.site.kafka, topic.log
    kafka.configure(topic.name, segment_ms="100", min_cleanable_dirty_ratio="0", **settings)

    def is_clean():
        time.sleep(0.2)  # longer than segment.ms, so that the next event starts a new segment
        log.change("u", None, log.rows["t"][-1])
        topic.send()
        return not any(b'"op": "d"' in (r.value or b"") for r in kafka.read_all(topic.name)) and (
            "delete_retention_ms" not in settings
            or all(r.key != b'{"id": 1}' for r in kafka.read_all(topic.name))
        )

    wait_until(is_clean, "the cleaner")


@pytest.mark.parametrize("how", ["stopped", "frozen", "bootstrapped"])
def test_deletes_that_compaction_has_removed(site, how, tmp_path):
    topic = Topic(site, KEYED, cleanup_policy="compact", delete_retention_ms="200")
    log = topic.log
    for n in range(1, 6):
        log.insert((n, n))
    topic.send()
    run = site.serve()
    if how == "bootstrapped":
        log.rows["t"].append((6, 6))  # this row has no event
        site.oracle.execute(KEYED.create_sql)
        site.oracle.copy("t", log.all_rows)
        source_command(site, "bootstrap", "t", "--from", site.oracle.conninfo)
        log.position = 1 << 40
        site.wait()
    if how == "frozen":
        run.send_signal(signal.SIGSTOP)
    else:
        run.stop()
        site.worker.command("record", "t", "--mirror", "-o", tmp_path)
    log.delete((1, 1))
    await_compaction(topic, delete_retention_ms="200")

    if how == "bootstrapped":
        assert_mentions(site.catch_up(status=1).stderr, "delete.retention.ms", "accept")
    elif how == "frozen":
        run.send_signal(signal.SIGCONT)
        topic.assert_current()
    else:
        site.catch_up()
        topic.assert_table_has(log.all_rows)
        replay = ("replay", "--from", "beginning", f"--initial=t={tmp_path}/t.rows.jsonl")
        assert_mentions(site.worker.command(*replay, status=1).stderr, "delete.retention.ms")


def test_a_worker_behind_the_cleaner_publishes_no_state_that_never_was(site):
    """Row 2 is set to 0 before row 3 is inserted, but compaction removes that update.

    Row 2's next event comes after a bad event, so until that is skipped, row 3 must not be
    published.
    """
    topic = Topic(site, KEYED, cleanup_policy="compact")
    log = topic.log
    for n in (1, 2):
        log.insert((n, n))
    topic.send()
    run = site.serve()
    run.send_signal(signal.SIGSTOP)
    log.change("u", None, (9, 9))
    topic.send()  # completes the fetch that the frozen worker has in flight
    time.sleep(1)  # a frozen worker cannot show that Kafka has answered it
    log.delete((1, 1))
    log.update((2, 2), (2, 0))
    log.insert((3, 3))
    log.records.append(Record(b'{"id": 7}', b"damaged"))
    log.update((2, 0), (2, 5))
    log.insert((9, 9))
    await_compaction(topic)
    run.send_signal(signal.SIGCONT)

    place = site.await_source(run, "t", "failed").split("source skip t ")[1].rstrip(".")
    assert ("3", "3") not in site.rows("copy")
    cut = f"{topic.name}:{place}"
    replay = ("replay", "--from", "beginning", "--to", cut)
    assert_mentions(site.worker.command(*replay, status=1).stderr, "compacted")
    source_command(site, "skip", "t", place)
    topic.assert_current()


def test_a_large_value_whose_event_compaction_has_removed(site):
    topic = Topic(site, Table("t", {"id": "int", "v": "text"}, ("id",)), cleanup_policy="compact")
    site.table("ids", "SELECT id FROM t")
    log = topic.log
    for n in (1, 2, 3):
        log.insert((n, "old"))
    topic.send()
    site.catch_up()
    log.update((2, "old"), (2, "new"))
    log.change("u", None, (2, PLACEHOLDER))
    log.delete((1, "old"))
    await_compaction(topic)

    run = site.worker.serve()
    assert_mentions(site.await_table(run, "copy", "blocked"), 'column "v"', "compaction")
    site.wait("ids")
    log.update((2, "new"), (2, "newer"))
    topic.assert_current()


def test_the_markers_of_transactions_are_not_taken_for_compaction(site):
    topic = Topic(site, KEYED, cleanup_policy="compact")
    producer = site.kafka.producer({"transactional.id": site.name})
    producer.init_transactions()
    run = site.worker.serve()
    for n in range(5):
        topic.log.insert((n, n))
        producer.begin_transaction()
        produce(producer, topic.name, topic.log.take())
        producer.commit_transaction()
        topic.assert_current()
    assert "compaction" not in run.stderr


ROUTER = {
    "transforms": "route",
    "transforms_route_type": "io.debezium.transforms.ByLogicalTableRouter",
    "transforms_route_topic_regex": r"(.*)_(east|west)",
    "transforms_route_topic_replacement": "$1",
    "transforms_route_key_enforce_uniqueness": "false",
}
SIGNALS = "CREATE TABLE signals (id text PRIMARY KEY, type text, data text);"


def ask_for_snapshot(live, table, condition="true"):
    where = {"data-collection": table, "filter": f"SELECT * FROM {table} WHERE {condition}"}
    data = {"type": "blocking", "data-collections": [table], "additional-conditions": [where]}
    values = f"gen_random_uuid(), 'execute-snapshot', '{json.dumps(data)}'"
    live.upstream.execute(f"INSERT INTO signals VALUES ({values})")


def test_routed_tables_and_later_snapshots_through_debezium(live):
    site, upstream = live.site, live.upstream
    upstream.execute(SIGNALS)
    queries = {}
    for name, key in (("stock", "PRIMARY KEY"), ("scans", "")):
        for first, part in ((1, f"{name}_east"), (11, f"{name}_west")):
            upstream.execute(
                f"CREATE TABLE {part} (id int {key}, v int); "
                f"ALTER TABLE {part} REPLICA IDENTITY FULL; "
                f"INSERT INTO {part} SELECT n, n FROM generate_series({first}, {first + 4}) n"
            )
        site.worker.define_source(Table(name, KEYED.columns, ("id",) if key else ()))
        site.worker.define_table(f"{name}_copy", f"SELECT * FROM {name}")
        queries[f"{name}_copy"] = f"TABLE {name}_east UNION ALL TABLE {name}_west"

    def await_copies():
        for table, query in queries.items():
            live.await_equal(run, table, query)

    live.capture(**ROUTER, signal_data_collection="public.signals")
    run = site.worker.serve()
    await_copies()
    for name in ("stock", "scans"):
        upstream.execute(f"TRUNCATE {name}_east; INSERT INTO {name}_east VALUES (1, 0)")
        count = live.event_count(name)
        ask_for_snapshot(live, f"public.{name}_west")
        wait_until(lambda: live.event_count(name) >= count + 5, "the snapshot")  # noqa: B023
        upstream.execute(f"INSERT INTO {name}_west VALUES (20, 20)")
    await_copies()
    site.worker.command("status")

    for name in ("stock", "scans"):
        ask_for_snapshot(live, f"public.{name}_west", "id > 12")
        assert_mentions(site.await_source(run, name, "doubtful"), "omits 2")
        upstream.execute(f"INSERT INTO {name}_west VALUES (21, 21)")
        assert_status(site, f"source accept {name}")
        source_command(site, "accept", name)
    await_copies()


def test_a_connector_that_is_restarted_in_its_first_snapshot(live):
    site, upstream, count = live.site, live.upstream, 400
    upstream.execute(
        f"{KEYED.create_sql} INSERT INTO t SELECT n, n FROM generate_series(1, {count}) n;"
        "CREATE FUNCTION passes(id int) RETURNS bool LANGUAGE sql AS "
        "'SELECT id < 200 OR pg_advisory_xact_lock_shared(1) IS NOT NULL'"
    )
    site.worker.define_source(KEYED)
    site.table("copy", "SELECT * FROM t")
    run = site.worker.serve()
    with upstream.connect() as lock_holder:
        lock_holder.execute("SELECT pg_advisory_lock(1)")
        live.capture(
            wait=False,
            snapshot_fetch_size="10",
            snapshot_select_statement_overrides="public.t",
            snapshot_select_statement_overrides_public_t="SELECT * FROM t WHERE passes(id)",
            retriable_restart_connector_wait_ms="100",
        )
        wait_until(lambda: live.event_count("t") > 100, "a part of the snapshot")
        run.wait_until(lambda: "its last row has not come" in run.stderr, "the hold")
        assert site.rows("copy") == []
        upstream.execute("DELETE FROM t WHERE id % 10 = 0")
        waiting = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        upstream.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM ({waiting}) AS w")
    Api(live.connect.port).request("POST", f"/connectors/{site.name}/tasks/0/restart")
    live.await_equal(run, "copy", "TABLE t")


DEFAULTS = {
    "id": "int",
    "n": "int DEFAULT 42",
    "price": "numeric(6,2) DEFAULT 1.5",
    "label": "text DEFAULT 'new'",
    "at": "timestamp DEFAULT now()",
    "code": "uuid DEFAULT gen_random_uuid()",
}


@pytest.mark.parametrize("converter", ["json", "schemas", "avro", "keeps_nulls"])
def test_nulls_that_debezium_sends_as_defaults(live, converter, request):
    site, upstream, table = live.site, live.upstream, Table("t", DEFAULTS, ("id",))
    nullable = list(DEFAULTS)[1:]
    upstream.execute(
        f"{table.create_sql} INSERT INTO t (id) VALUES (1); INSERT INTO t VALUES (2, 7)"
    )
    settings = {"value_converter_schemas_enable": str(converter != "json").lower()}
    if converter == "keeps_nulls":
        settings["value_converter_replace_null_with_default"] = "false"
    if converter == "avro":
        registry = request.getfixturevalue("apicurio")
        settings = registry.converter()
        site.worker.configure(kafka={"schema_registry": registry.url})
    bare = {name: kind.split(" DEFAULT")[0] for name, kind in DEFAULTS.items()}
    site.worker.define_source(table if converter == "json" else Table("t", bare, ("id",)))
    queries = {f"of_{name}": f"SELECT count({name}) FROM t" for name in nullable}
    for name, query in queries.items():
        site.table(name, query)
    site.table("ids", "SELECT id FROM t")
    site.table("in_full", "SELECT max(id) FROM t", refresh_mode="full")
    live.capture(**settings)
    run = site.worker.serve()
    upstream.execute(f"INSERT INTO t VALUES (3{', NULL' * len(nullable)})")
    live.await_equal(run, "ids", "SELECT id FROM t")
    live.await_equal(run, "in_full", "SELECT max(id) FROM t")

    if converter != "keeps_nulls":
        for name in nullable:
            assert_mentions(site.await_table(run, f"of_{name}", "blocked"), f'column "{name}"')
        assert_status(site, "replace.null.with.default=false", "source accept t")
        assert_mentions(site.refusal("SELECT count(n) FROM t"), "default")
        site.worker.command("status", "t", "ids")
        source_command(site, "bootstrap", "t", "--from", upstream.conninfo)
    for name, query in queries.items():
        live.await_equal(run, name, query)
    if converter == "json":
        upstream.execute("INSERT INTO t (id) VALUES (4)")
        site.await_table(run, "of_n", "blocked")
        source_command(site, "accept", "t")
        upstream.execute("INSERT INTO t (id) VALUES (5)")
        live.await_equal(run, "of_n", queries["of_n"])
