"""Tests sources whose topic does not exist, because their table is empty or by mistake."""

from rig.events import Table
from support.compare import assert_mentions

NAMES = ("refund", "refunds_", "refundz")  # each is similar to "refunds"


def table(name):
    return Table(name, {"id": "int", "n": "int"}, ("id",))


def test_the_end_of_the_connectors_snapshot_shows_that_a_table_is_empty(site):
    orders = site.source(table("orders"))
    refunds = site.source(table("refunds"), partitions=0)
    site.source(table("unread"), partitions=0, topic="elsewhere.public.unread")
    site.table(
        "net", "SELECT o.id, o.n - coalesce(r.n, 0) FROM orders o LEFT JOIN refunds r USING (id)"
    )
    orders.snapshot([(1, 10), (2, 20), (3, 30)])
    records = orders.take()
    site.kafka.send(orders.topic, records[:2])
    run = site.worker.serve()
    run.wait_until(lambda: f'"{refunds.topic}" does not exist' in run.stderr, "the reason")
    site.await_heartbeats(run)
    assert "is empty until" not in run.stderr

    site.kafka.send(orders.topic, records[2:])
    site.await_table(run, "net", "running")
    site.assert_correct()
    site.worker.command("wait")
    site.worker.command("status")
    site.worker.command("verify")
    run.stop()
    assert "30" in site.worker.command("replay", "--from", "beginning").stdout

    site.worker.delete_state()
    site.target.execute("DROP SCHEMA freshet, freshet_data CASCADE")
    site.catch_up()
    site.serve()
    site.kafka.create_topic(refunds.topic, 3)
    refunds.insert((1, 4), (2, 5), (3, 6))
    site.wait()
    site.assert_correct()


def test_a_mistyped_topic_waits_until_the_user_says_that_the_table_is_empty(site):
    orders = site.source(table("orders"))
    site.kafka.create_topic(f"{site.name}.public.refunds")
    for name in NAMES:
        site.source(table(name), partitions=0)
        site.table(f"{name}_count", f"SELECT count(*) FROM {name}")
    orders.snapshot([(1, 10), (2, 20)])
    assert_mentions(site.catch_up(status=1).stderr, "does not exist", "similar name")

    site.worker.configure(state={"backup": "auto"})
    run = site.worker.serve()
    assert_mentions(site.worker.command("wait", status=2).stderr, "source accept refund")
    site.worker.command("source", "accept", "refund")
    site.worker.command("source", "resync", "refunds_", "--empty")
    site.oracle.execute(table("refundz").create_sql + "INSERT INTO refundz VALUES (1, 1)")
    site.worker.command("source", "bootstrap", "refundz", "--from", site.oracle.conninfo)

    def assert_well():
        site.wait()
        counts = [site.rows(f"{name}_count") for name in NAMES]
        assert counts == [[("0",)], [("0",)], [("1",)]]
        site.worker.command("status")

    assert_well()
    run.wait_until(
        lambda: all(f'"{name}": backed up' in run.stderr for name in NAMES), "the backups"
    )
    run.kill()
    site.worker.delete_state()
    site.worker.serve()
    assert_well()


def test_a_topic_that_was_read_is_never_taken_for_empty(site):
    orders, refunds = site.source(table("orders")), site.source(table("refunds"))
    site.table("refunded", "SELECT sum(n) FROM refunds")
    orders.snapshot([(1, 10), (2, 20)])
    refunds.insert((1, 4))
    site.catch_up()
    site.kafka.delete_topic(refunds.topic)
    site.worker.delete_state()
    assert_mentions(site.worker.catch_up(status=1).stderr, "does not exist")
    assert site.rows("refunded") == [("4",)]
