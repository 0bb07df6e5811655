"""Measures what reconciling a table costs the worker and the upstream database.

The rows come through a real connector. The peer is COPY of the same table, which is what fetching
every row would cost the database.
"""

import random
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from measure import median_and_range, process_tree_cpu_s
from probes import RUNS, await_current, describe_delays, watch_delays
from rig.connect import WITHOUT_SCHEMAS, Connect
from rig.freshet import Run, Worker
from rig.postgres import BIN, Connection, Database
from rig.process import RigError
from support.background import repeating
from testbed import Testbed, Topics
from workloads import GROUPED, ORDERS, Events

CHANGED_ROWS = 10
RECENT_ROWS = 5000
ROWS = (
    "SELECT n, n % 50000, n % 9973 / 100.0, n % 9, 'paid',"
    " timestamp '2024-01-01' + n * interval '1 s'"
    " FROM generate_series(1, {}) n"
)


@dataclass(frozen=True)
class Cost:
    worker_cpu_s: float
    upstream_cpu_s: float
    source: dict[str, Any]


def backends_cpu_s(upstream: Database) -> float:
    query = (
        "SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name LIKE 'freshet%'"
    )
    return sum(process_tree_cpu_s(int(pid or 0)) for (pid,) in upstream.rows(query))


def copy_cpu_s(testbed: Testbed, upstream: Database) -> float:
    before_s = process_tree_cpu_s(testbed.postgres.pid)
    command = [str(BIN / "psql"), "-Xqc", "COPY orders TO STDOUT", upstream.conninfo]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    time.sleep(0.2)  # until the backend has ended, and its time is counted
    return process_tree_cpu_s(testbed.postgres.pid) - before_s


def next_reconciliation(worker: Worker, run: Run, upstream: Database) -> Cost:
    """Call it when one has just ended. It measures until the end of the next."""
    last = worker.api.get("sources/orders")["proven_equal_at"]
    worker_s, upstream_s = process_tree_cpu_s(run.process.pid), backends_cpu_s(upstream)
    while (source := worker.api.get("sources/orders"))["proven_equal_at"] == last:
        time.sleep(0.25)
    return Cost(
        process_tree_cpu_s(run.process.pid) - worker_s,
        backends_cpu_s(upstream) - upstream_s,
        source,
    )


def updating_recent_rows(count: int) -> Callable[[Connection], object]:
    rng = random.Random(1)
    update = "UPDATE orders SET price = price + 1 WHERE order_id = %s"
    return lambda connection: connection.execute(update, (count - rng.randrange(RECENT_ROWS),))


def measure_reconciliations(testbed: Testbed, topics: Topics, upstream: Database) -> str:
    count = topics.events.count
    worker = testbed.worker(topics, [GROUPED], "200 ms")
    worker.catch_up()
    worker.configure(upstream={"conninfo": upstream.conninfo, "reconcile_every": "1 second"})
    run = worker.serve()
    next_reconciliation(worker, run, upstream)
    costs = [next_reconciliation(worker, run, upstream) for _ in range(RUNS)]
    copies_s = [copy_cpu_s(testbed, upstream) for _ in range(RUNS)]

    written = worker.api.get("tables/t0")["counters"]["rows_written"]
    next_reconciliation(worker, run, upstream)
    upstream.execute(f"DELETE FROM orders WHERE order_id % {count // CHANGED_ROWS} = 7")
    repair = next_reconciliation(worker, run, upstream).source
    worker.api.post("wait")
    written = worker.api.get("tables/t0")["counters"]["rows_written"] - written

    with repeating(upstream, updating_recent_rows(count), pause_s=0.001):
        time.sleep(10)  # lets the JIT compilers of the broker and the connector warm up
        delays_ms = watch_delays(testbed, topics, 40)
    time.sleep(2)
    await_current(testbed, topics, run)
    busy = worker.api.get("sources/orders")
    run.stop()
    if sorted(testbed.target.rows("TABLE t0")) != sorted(upstream.rows(GROUPED.sql)):
        raise RigError("t0 differs from the upstream database's answer")

    ratios = [cost.upstream_cpu_s / copy_s for cost, copy_s in zip(costs, copies_s, strict=True)]
    found, delays = repair["last_reconciliation"], delays_ms()
    needless = busy["counters"]["repaired_rows"] - repair["counters"]["repaired_rows"]
    return (
        f"Reconciling {count:,} equal rows takes"
        f" {median_and_range([cost.worker_cpu_s for cost in costs])} CPU seconds in the worker and"
        f" {median_and_range([cost.upstream_cpu_s for cost in costs])} upstream, which is"
        f" {median_and_range(ratios)} times a COPY of them."
        f" With {CHANGED_ROWS} rows deleted unseen,"
        f" {found['differing_ranges']} of {found['ranges']:,} ranges"
        f" differ, {found['fetched_rows']:,} rows are fetched,"
        f" {repair['counters']['repaired_rows']} repaired and {written} written."
        f" At 200 ms, {len(delays) / 40:.0f} updates a second and one reconciliation after another,"
        f" {describe_delays(delays)}, and"
        f" {needless} rows are repaired"
    )


def reconcile(testbed: Testbed, count: int) -> str:
    """The table has half as many rows as the other measurements have events."""
    topics = Topics("upstream", Events(count // 2))
    upstream = testbed.postgres.create_database()
    upstream.execute(
        f"CREATE TABLE orders ({ORDERS.columns_sql});"
        f"INSERT INTO orders {ROWS.format(topics.events.count)}"
    )
    upstream.execute("VACUUM ANALYZE orders")
    testbed.kafka.create_topic(topics.orders, message_timestamp_type="LogAppendTime")
    settings = {**WITHOUT_SCHEMAS, "decimal.handling.mode": "string", "skipped.operations": "d"}
    with (
        Connect(testbed.folder / "connect", testbed.kafka) as connect,
        connect.capturing(upstream, topics.prefix, settings),
    ):
        connect.await_events(topics.prefix, "orders", topics.events.count)
        return measure_reconciliations(testbed, topics, upstream)
