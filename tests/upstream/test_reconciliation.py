"""A worker finds and repairs what its connector never reports, and nothing else."""

import random
import re
import signal
import time

import pytest

from rig.events import Table
from rig.kafka import Record
from rig.process import wait_until
from support.background import repeating
from support.compare import assert_mentions
from support.proxy import Proxy
from support.watched import Watched


@pytest.fixture
def watched(live):
    return Watched(live)


def repairs(described):
    return tuple(described["last_repair"][kind] for kind in ("inserted", "updated", "deleted"))


def test_rows_changed_without_events_are_repaired_by_difference(watched):
    site, worker = watched.site, watched.worker
    watched.add_orders_and_visits(20_000)
    watched.upstream.execute("UPDATE orders SET g = md5(g) WHERE id < 100")  # but it is no mask
    watched.configure(reconcile_every="1 second")
    watched.capture(skipped_operations="t,u,d")
    run = site.serve()
    watched.await_equal(run)
    before = worker.api.get("tables/orders_copy")["counters"]
    assert watched.describe("orders")["counters"]["repaired_rows"] == 0

    watched.upstream.execute(
        "UPDATE orders SET g = 'plain' WHERE id IN (1, 5);"
        "DELETE FROM orders WHERE id IN (6, 19000);"
        "UPDATE visits SET g = 'x' WHERE ctid < '(0,3)'"
    )
    site.kafka.send(watched.live.topic("orders"), [Record(b'{"id":7000}', None)])
    watched.await_equal(run)
    counters = [watched.describe(source)["counters"] for source in ("orders", "visits")]
    assert [each["repaired_rows"] for each in counters] == [5, 4]
    after = worker.api.get("tables/orders_copy")["counters"]
    assert after["rows_written"] - before["rows_written"] == 6
    assert after["builds"] == before["builds"]

    status = worker.command("status").stdout
    assert_mentions(status, "proven equal", "was repaired", "no event had brought", "is well")
    metrics = worker.api.request("GET", "/metrics").body.decode()
    assert 'freshet_source_repaired_rows_total{source="orders"} 5\n' in metrics
    assert 'freshet_source_proven_equal_age_seconds{source="orders"}' in metrics
    worker.command("verify")
    assert "hidden-word" not in run.stderr + status

    # The topic alone no longer gives the source's rows, and a replay must not pretend that it does.
    assert "--partial" in worker.command("replay", "--from", "beginning", status=1).stderr


def test_under_heavy_writes_nothing_is_repaired(watched):
    watched.add_orders_and_visits(3000)
    watched.configure(reconcile_every="100 ms")
    watched.capture(topic_creation_default_partitions="3")
    run = watched.site.serve()
    rng = random.Random(1)

    def change_orders(connection):
        key = rng.choice((1, 2, rng.randrange(4000)))
        with connection.transaction():
            connection.execute(f"DELETE FROM orders WHERE id = {rng.randrange(4000)}")
            connection.execute(
                f"INSERT INTO orders VALUES ({key}, 'hot', 0)"
                " ON CONFLICT (id) DO UPDATE SET v = 1 - orders.v"
            )
            connection.execute(f"SELECT pg_sleep({0.4 if rng.random() < 0.003 else 0})")

    def change_visits(connection):
        value = rng.randrange(3000)
        connection.execute(f"INSERT INTO visits VALUES ('hot', {value})")
        connection.execute(f"DELETE FROM visits WHERE g = 'hot' AND v = {(value + 1) % 3000}")

    with repeating(watched.upstream, change_orders, change_visits, pause_s=0.003):
        watched.await_proofs(run, "orders", 3)
        run.wait_until(
            lambda: watched.describe("orders")["last_reconciliation"]["fetched_rows"] > 0,
            "a reconciliation that meets changes on their way",
        )
        watched.await_proofs(run, "visits")
    watched.await_equal(run)
    for source in ("orders", "visits"):
        assert watched.describe(source)["counters"]["repaired_rows"] == 0
    assert watched.describe("orders")["rows"] == len(watched.upstream.rows("TABLE orders"))

    # A reconciliation is always due again, which must not keep this from ending.
    run.stop()
    watched.site.catch_up()


def test_a_kill_during_a_repair_and_a_lost_state_folder_after_it(watched, checkout):
    site, worker = watched.site, watched.worker
    watched.add_orders_and_visits(6000)
    worker.configure(state={"backup": "on"})
    watched.capture()
    steps = re.findall(r"DURABLE_(\w+),", (checkout / "include/freshet/base/fault.h").read_text())
    run = worker.serve({"FRESHET_CRASH_AT": str(2 * steps.index("REPAIR") + 1)})
    watched.await_equal(run)
    run.wait_until(lambda: run.stderr.count("backed up") == 2, "the backups")

    watched.upstream.execute("TRUNCATE orders, visits; INSERT INTO orders VALUES (1, 'after', 1)")
    wait_until(lambda: not run.is_alive, "the crash")
    run.expect_exit(-signal.SIGKILL)
    run = worker.serve()
    watched.await_equal(run)
    assert repairs(watched.describe("orders")) == (0, 0, 5999)
    assert_mentions(watched.describe("orders")["last_repair"]["cause"], "truncated")

    # The truncated rows come back, from an older backup or from the topic, but are never shown.
    counts = set()
    with repeating(None, lambda _: counts.add(len(site.rows("orders_copy"))), pause_s=0.05):
        for backup in ("on", "off"):
            run.kill()
            worker.delete_state()
            worker.configure(state={"backup": backup})
            watched.upstream.execute("UPDATE orders SET v = v + 1")
            run = worker.serve()
            watched.await_equal(run)
    assert counts == {1}


def test_events_that_are_held_up_are_not_taken_for_lost(watched, connect):
    site = watched.site
    watched.add_orders_and_visits(100)
    url = f"http://127.0.0.1:{connect.port}/connectors/{site.name}"
    watched.source(Table("codes", {"n": "int"}), "VALUES (1), (2)")
    watched.table("codes_copy", "SELECT * FROM codes")
    watched.configure(connector=url)
    heartbeats = f"__debezium-heartbeat.{site.name}"
    watched.worker.configure(kafka={"heartbeat_topic": heartbeats, "max_silence": "3 seconds"})
    watched.capture(heartbeat_interval_ms="300")
    run = site.serve()
    watched.await_equal(run)

    def set_state(action, state):
        connect._request("PUT", f"/connectors/{site.name}/{action}")
        status = f"/connectors/{site.name}/status"
        wait_until(lambda: connect._request("GET", status).count(state) == 2, action)

    set_state("pause", b"PAUSED")
    watched.upstream.execute(
        "INSERT INTO visits VALUES ('truncated', 1); TRUNCATE visits;"
        "INSERT INTO visits VALUES ('kept', 1)"
    )
    # These rows come back after their reconciliation has begun, and before it can read the table.
    with watched.upstream.connect() as connection:
        connection.execute("TRUNCATE codes")
        with connection.transaction():
            connection.execute("LOCK codes")
            site.await_source(run, "codes", "repairing")
            time.sleep(1)
            connection.execute("INSERT INTO codes VALUES (1), (2)")
    assert_mentions(site.await_source(run, "codes", "doubtful"), "not running")
    assert_mentions(site.await_source(run, "visits", "doubtful"), "truncated", "not running")
    assert_mentions(site.await_table(run, "visit_totals", "blocked"), "truncated")
    run.wait_until(
        lambda: "connector is not running" in site.await_source(run, "orders", "silent"),
        "the connector to be reported",
    )
    assert "truncated" not in site.await_table(run, "orders_copy", "blocked")
    set_state("resume", b"RUNNING")
    watched.await_equal(run)


def test_an_upstream_that_is_locked_or_down_does_not_hold_up_events(watched):
    site, upstream = watched.site, watched.upstream
    watched.add_orders_and_visits(100)
    watched.configure(reconcile_every="100 ms")
    watched.capture()
    run = site.serve()

    def write_and_await_refresh():
        upstream.execute("UPDATE orders SET v = v + 1 WHERE id = 1")
        watched.live.await_equal(run, "orders_copy", "SELECT * FROM orders")

    with upstream.connect() as connection, connection.transaction():
        connection.execute("SET LOCAL lock_timeout = '5s'; LOCK visits")
        run.wait_until(lambda: watched.describe("visits")["upstream_error"], "the lock to be met")
        write_and_await_refresh()

    watched.allow_login(False)
    run.wait_until(lambda: not watched.worker.api.get("status")["worker"]["healthy"], "the report")
    write_and_await_refresh()
    assert_mentions(watched.worker.command("status", status=1).stdout, "upstream database")
    watched.allow_login(True)
    watched.await_equal(run)

    upstream.execute(f"REVOKE SELECT ON visits FROM {watched.role}")
    assert_mentions(site.await_source(run, "visits", "doubtful"), "no longer be watched")
    watched.worker.command("source", "accept", "visits")
    run.stop()
    with Proxy(upstream) as proxy:
        watched.configure(conninfo=f"{proxy.conninfo} user={watched.role}")
        run = site.serve()
        watched.await_equal(run)
        proxy.is_silent = True
        write_and_await_refresh()
        run.stop()
