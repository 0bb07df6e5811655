"""Tests a worker whose source reads a list or a pattern of topics."""

import json
import random

from rig import catalog
from rig.events import Table
from rig.kafka import Record
from support.background import repeating
from support.compare import assert_mentions
from support.event_log import EventLog, change_at_random, object_key

SALES = Table("sales", {"id": "int", "team": "int", "n": "int", "__source_table": "text"}, ("id",))


def row(number):
    return {"id": number, "team": 0, "n": 0}


def define(site, **options):
    options.setdefault("topic", rf"^{site.name}\.public\.sales_\d")
    site.worker.define_source(SALES, **options)
    site.worker.define_table("copy", "SELECT * FROM sales")


def assert_current(site, log):
    log.send_to(site.kafka)
    site.wait()
    expected = [(*map(str, row.values()), table) for table, row in log.all_rows()]
    assert sorted(site.rows("copy")) == sorted(expected)


def progress(site):
    query = "SELECT topic, partition, next_offset FROM freshet.progress"
    return {(topic, int(part)): int(at) for topic, part, at in site.target.rows(query)}


def test_new_topics_kills_and_a_lost_state_folder(site, tmp_path):
    rng = random.Random(1)
    log = EventLog(site.name, partitions=2)
    define(site)
    tables = ["sales_5", "sales_7"]
    log.snapshot({"sales_5": [row(1), row(2)], "sales_7": [row(3), row(4)]})
    log.send_to(site.kafka)
    run = site.serve()
    assert_current(site, log)

    tables.append("sales_1")  # which a worker without state numbers first
    change_at_random(log, tables, rng, 100)
    assert_current(site, log)
    assert site.select("SELECT count(*) FROM sales") == [(str(len(log.all_rows())),)]
    for loses_state in (False, True):
        change_at_random(log, tables, rng, 100)
        log.send_to(site.kafka)
        run.kill()
        if loses_state:
            site.worker.delete_state()
        change_at_random(log, tables, rng, 50)
        run = site.serve()
        assert_current(site, log)
        assert "not those that the events give" not in run.stderr

    topics = [log.topic(table) for table in tables]
    ends = {(t, part): end for t in topics for part, end in site.kafka.end_offsets(t).items()}
    assert progress(site) == ends
    partitions = site.worker.api.get("sources/sales")["partitions"]
    assert {(p["topic"], p["partition"]): p["next_offset"] for p in partitions} == ends
    site.worker.command("verify")
    run.stop()
    assert site.kafka.committed(site.name, topics[2]) == site.kafka.end_offsets(topics[2])

    def replayed(*arguments):
        lines = site.worker.command("replay", "--format", "csv", *arguments).stdout.splitlines()
        return sorted(tuple(line.split(",")) for line in lines[1:])

    site.worker.command("record", "sales", "--output", tmp_path / "events")
    site.worker.command("record", "sales", "--mirror", "--output", tmp_path / "rows")
    [events], [rows] = ((tmp_path / name).iterdir() for name in ("events", "rows"))
    assert replayed("--input", f"sales={events}") == sorted(site.rows("copy"))
    change_at_random(log, [*tables, "sales_0"], rng, 50)
    log.send_to(site.kafka)
    site.worker.catch_up()
    assert replayed("--from", "beginning") == sorted(site.rows("copy"))
    assert replayed("--initial", f"sales={rows}", "--to", "end") == sorted(site.rows("copy"))


def test_deleted_topics_and_the_backup(site):
    log = EventLog(site.name)
    site.worker.configure(state={"backup": "auto"})
    define(site)
    for number in range(1, 5):
        log.insert(f"sales_{number}", row(number))
    log.move("sales_1", "sales_4", row(1))
    log.send_to(site.kafka)
    run = site.serve()

    site.kafka.delete_topic(log.topic("sales_1"))
    run.wait_until(lambda: "has been deleted" in run.stderr, "the empty partition to go")
    assert_current(site, log)

    site.kafka.delete_topic(log.topic("sales_2"))
    reason = site.await_source(run, "sales", "doubtful")
    assert_mentions(reason, log.topic("sales_2"), "resync sales --finished")
    site.worker.command("source", "resync", "sales", "--finished")
    del log.rows["sales_2"]
    log.insert("sales_1", row(9))  # its topic is created again
    assert_current(site, log)

    run.stop()
    site.kafka.delete_topic(log.topic("sales_3"))
    site.worker.delete_state()
    run = site.worker.serve()
    assert_mentions(site.await_source(run, "sales", "doubtful"), log.topic("sales_3"))
    assert "restoring" in run.stderr
    site.worker.command("source", "accept", "sales")
    log.insert("sales_4", row(10))
    assert_current(site, log)
    assert {topic for topic, _ in progress(site)} == {log.topic("sales_1"), log.topic("sales_4")}
    site.worker.command("verify")
    site.worker.command("status")


def test_a_list_with_a_missing_topic_and_bad_events(site):
    log = EventLog(site.name, partitions=2)
    topics = [log.topic(f"sales_{number}") for number in (1, 2, 3)]
    define(site, topic=topics)
    log.insert("sales_1", row(1))
    log.insert("sales_2", row(2))
    log.send_to(site.kafka)
    run = site.serve()
    assert_current(site, log)

    log.insert("sales_3", row(3))
    log.send_to(site.kafka)
    offset = site.kafka.end_offsets(topics[2])[1]
    site.kafka.send(topics[2], [Record(b'{"id":4}', b"{bad", partition=1)])
    reason = site.await_source(run, "sales", "failed")
    assert_mentions(reason, f'"{topics[2]}" partition 1 offset {offset}', f"sales 1:{offset}")
    run.stop()

    define(site, topic=topics, errors_tolerance="all")
    site.serve()
    assert_current(site, log)
    [letter] = site.kafka.read(f"{site.name}-dead-letters", 1)
    headers = dict(letter.headers)
    assert letter.value == b"{bad"
    assert headers["__connect.errors.topic"] == topics[2].encode()
    assert headers["__connect.errors.partition"] == b"1"
    errors = "SELECT topic, partition, event_offset FROM freshet.errors"
    assert site.target.rows(errors) == [(topics[2], "1", str(offset))]


def test_a_resync_and_a_bootstrap_cover_all_the_topics(site):
    log = EventLog(site.name, partitions=2)
    define(site)
    log.snapshot({"sales_1": [row(1), row(2), row(3)], "sales_2": [row(4), row(5)]})
    log.send_to(site.kafka)
    run = site.serve()
    site.worker.command("source", "resync", "sales")
    log.snapshot({"sales_1": [row(1), row(2)], "sales_2": [row(5), row(6)], "sales_0": [row(7)]})
    log.send_to(site.kafka)
    run.wait_until(lambda: "a whole snapshot has passed" in run.stderr, "the snapshot")
    assert_current(site, log)

    site.oracle.execute("""
        CREATE TABLE sales (id int PRIMARY KEY, team int, n int) PARTITION BY LIST (id);
        CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1, 2);
        CREATE TABLE sales_9 PARTITION OF sales FOR VALUES IN (8, 9);
        INSERT INTO sales VALUES (1, 0, 0), (8, 0, 0), (9, 0, 0)""")
    site.worker.command("source", "bootstrap", "sales", "--from", site.oracle.conninfo)
    log.rows.clear()
    log.rows.update(sales_1=[row(1)], sales_9=[row(8), row(9)])
    log.delete("sales_9", row(8))
    assert_current(site, log)


class Transaction:
    def __init__(self, number):
        self.id, self.counts = f"{number}:{number}", {}

    def add(self, table):
        name = f"public.{table}"
        self.counts[name] = self.counts.get(name, 0) + 1
        total = sum(self.counts.values())
        return {"id": self.id, "total_order": total, "data_collection_order": self.counts[name]}

    def boundaries(self):
        counts = [{"data_collection": name, "event_count": n} for name, n in self.counts.items()]
        ends = [{"status": "BEGIN"}, {"status": "END", "data_collections": counts}]
        return [Record(None, json.dumps({"id": self.id, **end}).encode()) for end in ends]


def test_a_move_to_a_new_topic_is_published_whole(site):
    log = EventLog(site.name)
    boundaries = f"{site.name}.transaction"
    site.kafka.create_topic(boundaries)
    site.worker.configure(kafka={"transaction_topic": boundaries})
    define(site, topic=rf"^{site.name}\b")
    log.snapshot({"sales_1": [row(1), row(2)]})
    log.send_to(site.kafka)
    run = site.serve()

    log.transaction = Transaction(1)
    log.move("sales_1", "sales_2", row(1))
    site.kafka.send(boundaries, log.transaction.boundaries())
    log.send_to(site.kafka, "sales_1")
    site.await_heartbeats(run)
    assert catalog.progress(site.target, "copy") == {0: 2}
    assert_current(site, log)


def test_compaction_by_another_key_puts_the_source_in_doubt(site):
    log = EventLog(site.name, key=object_key("team"))
    define(site, topic=log.topic("sales"))
    for number in range(5):
        log.insert("sales", row(number))
    log.send_to(site.kafka)

    def write_more(_connection):
        log.insert("sales", row(len(log.rows["sales"])))
        log.send_to(site.kafka)

    with repeating(None, write_more, pause_s=0.1):
        site.kafka.compact(log.topic("sales"))
    site.kafka.configure(log.topic("sales"), cleanup_policy="compact")
    assert_mentions(site.worker.catch_up(status=1).stderr, "compacted by a Kafka key")


def test_a_real_connector_with_text_keys_partitions_and_an_empty_table(live):
    site = live.site
    columns = {"id": "int", "team": "int", "note": "text"}
    live.upstream.execute("""
        CREATE TABLE sales (id int, team int, note text, PRIMARY KEY (id, team))
          PARTITION BY LIST (team);
        CREATE TABLE sales_1 PARTITION OF sales FOR VALUES IN (1);
        CREATE TABLE sales_2 PARTITION OF sales FOR VALUES IN (2);
        CREATE TABLE staff (id int PRIMARY KEY, team int, note text);
        ALTER TABLE staff REPLICA IDENTITY FULL;
        CREATE TABLE refunds (id int PRIMARY KEY, team int, note text);
        INSERT INTO sales SELECT i, 1, 'a' FROM generate_series(1, 20) i;
        INSERT INTO staff SELECT i, i % 5, 'a' FROM generate_series(1, 20) i""")
    site.kafka.create_topic(live.topic("staff"), 3)
    live.capture(
        key_converter="org.apache.kafka.connect.storage.StringConverter",
        message_key_columns="public.staff:team",
    )
    pattern = rf"^{site.name}\.public\.sales"
    site.worker.define_source(Table("sales", columns, ("id", "team")), topic=pattern)
    for name in ("staff", "refunds"):
        site.worker.define_source(Table(name, columns, ("id",)))
    query = "TABLE sales UNION ALL TABLE staff UNION ALL TABLE refunds"
    site.worker.define_table("everything", query)
    run = site.worker.start()
    live.await_equal(run, "everything", query)

    live.upstream.execute("""
        CREATE TABLE sales_3 PARTITION OF sales FOR VALUES IN (3);
        UPDATE sales SET team = 1 + id % 3;
        DELETE FROM sales WHERE id < 4;
        UPDATE staff SET team = team + 1;
        UPDATE staff SET id = id + 100 WHERE id % 2 = 0;
        DELETE FROM staff WHERE id < 4;
        INSERT INTO refunds VALUES (1, 1, 'b')""")
    live.await_equal(run, "everything", query)
