"""Measurements other than throughput.

Each takes a number of events, and returns a sentence that reports its result.
"""

import shutil
import statistics
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from threading import Timer

from flink import Flink
from measure import measure, median_and_range, process_tree_cpu_s, resident_mb
from rig import catalog
from rig.freshet import Run, Worker
from rig.postgres import BIN
from rig.process import wait_until
from testbed import Testbed, Topics
from workloads import EXTREMES, GROUPED, PROJECTED, TWENTY, Events, Query

RUNS = 3
RATE = 20_000
BUDGET_MB = 256


def await_current(testbed: Testbed, topics: Topics, run: Run) -> None:
    ends = testbed.kafka.end_offsets(topics.orders)
    run.wait_until(lambda: catalog.has_published(testbed.target, "t0", ends), "a publish", 600)


def backup(testbed: Testbed, count: int) -> str:
    topics = testbed.topics(Events(count))
    extra = []
    for _ in range(RUNS):
        cpu_s = {}
        for setting in ("off", "on"):
            worker = testbed.worker(topics, [GROUPED])
            worker.configure(state={"backup": setting})
            cpu_s[setting] = testbed.catch_up(worker).cpu_s
        extra.append(100 * (cpu_s["on"] / cpu_s["off"] - 1))
    return (
        f"Backing up the mirror adds {median_and_range(extra, 0)}% to the grouped query's CPU time"
    )


def bulk(testbed: Testbed, count: int) -> str:
    topics, file = testbed.topics(Events(count)), testbed.folder / "rows"
    psql = [str(BIN / "psql"), "-Xq", testbed.target.conninfo, "-c"]
    shares = []
    for _ in range(RUNS):
        worker = testbed.worker(topics, [replace(PROJECTED, options={})])
        testbed.catch_up(worker)
        testbed.check(topics, [PROJECTED])
        build_s = testbed.target.value(
            "SELECT extract(epoch FROM duration) FROM freshet.refresh_history"
        )
        name = testbed.target.value("SELECT storage_name FROM freshet.dynamic_tables")
        measure([*psql, f"\\copy freshet_data.{name} TO '{file}' BINARY"])
        testbed.target.execute(f"TRUNCATE freshet_data.{name}")
        copy_s = measure([*psql, f"\\copy freshet_data.{name} FROM '{file}' BINARY"]).wall_s
        shares.append(100 * copy_s / float(build_s or 0))
    return f"A first build loads at {median_and_range(shares, 0)}% of the speed of binary COPY"


def watch_delays(testbed: Testbed, topics: Topics, seconds: float) -> Callable[[], list[float]]:
    """Measures the delay from each event's append in the broker until it is seen published.

    Returns a function that computes the delays. It reads the topic, so call it only when nothing is
    being timed.
    """
    first = testbed.kafka.end_offsets(topics.orders)
    seen: list[tuple[float, dict[int, int]]] = []
    with testbed.target.connect() as connection:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            rows = connection.execute(catalog.progress_query("t0").encode()).fetchall()
            seen.append((time.time() * 1000, dict(rows)))
            time.sleep(0.004)

    def delays_ms() -> list[float]:
        found = []
        for partition, start in first.items():
            reached = [offsets[partition] for _, offsets in seen]
            stamps = testbed.kafka.timestamps(topics.orders, partition, start, reached[-1])
            found += [seen[bisect_right(reached, offset)][0] - at_ms for offset, at_ms in stamps]
        return found

    return delays_ms


def describe_delays(delays_ms: list[float]) -> str:
    cuts = statistics.quantiles(delays_ms, n=100)
    in_time = 100 * sum(delay <= 200 for delay in delays_ms) / len(delays_ms)
    return (
        f"{in_time:.1f}% of changes are in time (median {cuts[49]:.0f} ms,"
        f" 99th percentile {cuts[98]:.0f}, worst {max(delays_ms):.0f})"
    )


def freshness(testbed: Testbed, count: int) -> str:
    added = f"CREATE DYNAMIC TABLE t1 WITH (freshness = '5 seconds') AS {EXTREMES.sql}"
    with testbed.loading(Events(count), RATE) as (topics, start_events):
        worker = testbed.worker(topics, [GROUPED], "200 ms")
        worker.configure(state={"checkpoint_interval": "5 seconds"})
        run = worker.serve()
        await_current(testbed, topics, run)
        start_events()
        time.sleep(20)  # lets the broker's JIT compiler warm up
        alone = watch_delays(testbed, topics, 20)
        adding = Timer(
            1, lambda: worker.api.post("sql", sql=added, settings={"wait_for_refresh": "off"})
        )
        adding.start()
        building = watch_delays(testbed, topics, 20)
        adding.join()
    worker.api.post("wait")
    run.stop()
    testbed.check(topics, [GROUPED, EXTREMES])
    return (
        f"At 200 ms and {RATE:,} events a second, with checkpoints every 5 s,"
        f" {describe_delays(alone())}. In the 20 s in which another table is created and built,"
        f" {describe_delays(building())}"
    )


def trickle(testbed: Testbed, _count: int) -> str:
    """Measures delays at a low rate.

    After each pause in a topic, the worker spends time on checking that the topic has not been
    replaced.
    """
    rate = 30
    with testbed.loading(Events(2000), rate) as (topics, start_events):
        run = testbed.worker(topics, [GROUPED], "200 ms").serve()
        await_current(testbed, topics, run)
        start_events()
        delays_ms = watch_delays(testbed, topics, 30)
    run.stop()
    return f"At 200 ms and {rate} events a second, {describe_delays(delays_ms())}"


def time_to_publish(testbed: Testbed, topics: Topics, worker: Worker) -> tuple[Run, float]:
    ends = testbed.kafka.end_offsets(topics.orders)
    start, run = time.monotonic(), worker.start()
    run.wait_until(lambda: catalog.has_published(testbed.target, "t0", ends), "a publish", 600)
    return run, time.monotonic() - start


def large(testbed: Testbed, count: int) -> str:
    """Measures ten times the events and keys, and then restarts on that state under load."""
    small = testbed.topics(Events(count))
    with testbed.loading(Events(10 * count), RATE) as (topics, start_events):
        usages = []
        for each in (small, topics) * RUNS:
            worker = testbed.worker(each, [GROUPED], "1 second")
            worker.configure(state={"memory": "4GB"})
            usages.append(testbed.catch_up(worker))
        start_events()
        time.sleep(1)
        run, clean_s = time_to_publish(testbed, topics, worker)
        time.sleep(max(25 - clean_s, 0))  # most of the way to its next checkpoint
        run.kill()
        run, crash_s = time_to_publish(testbed, topics, worker)
    await_current(testbed, topics, run)
    run.stop()
    testbed.check(topics, [GROUPED])
    rows = int(testbed.target.value("SELECT sum(orders) FROM t0") or 0)
    testbed.discard(topics)
    ratios = [
        big.cpu_s / 10 / little.cpu_s for little, big in zip(usages[::2], usages[1::2], strict=True)
    ]
    return (
        f"Ten times the events and keys cost {median_and_range(ratios)} times as much an event, in"
        f" {usages[-1].peak_mb:,.0f} MB. With {rows:,} rows and events arriving, it is current"
        f" {clean_s:.1f} s after a clean restart, and {crash_s:.1f} s after a crash"
    )


def spill(testbed: Testbed, count: int, with_flink: bool = True) -> str:
    """Measures state that exceeds memory: rows are padded to ten times the budget in all."""
    events = Events(count, padding=10 * (BUDGET_MB << 20) // (count // 2))
    topics, quarter = testbed.topics(events), testbed.topics(replace(events, count=count // 4))
    grouped = Query(
        "SELECT user_id, count(*) AS orders, sum(price) AS spend, sum(char_length(status)) AS size"
        " FROM orders GROUP BY user_id",
        "user_id",
    )
    one_partition = Query(
        "SELECT order_id, status FROM orders ORDER BY price, order_id LIMIT 10", ""
    )
    usages = []
    for each, query in ((topics, grouped), (quarter, one_partition)):
        worker = testbed.worker(each, [query])
        worker.configure(state={"memory": f"{BUDGET_MB}MB"})
        usages.append(testbed.catch_up(worker))
        testbed.check(each, [query])
        worker.delete_state()
    testbed.discard(quarter)
    report = (
        f"With a mirror ten times a budget of {BUDGET_MB} MB, the grouped query takes"
        f" {usages[0].cpu_s:.0f} CPU seconds in {usages[0].peak_mb:.0f} MB; a top 10 of one"
        f" partition a quarter as large, {usages[1].cpu_s:.0f} in {usages[1].peak_mb:.0f} MB"
    )
    if with_flink:
        with Flink(testbed) as flink:
            flink.run(testbed.topics(Events(count // 10)), [grouped], "RocksDB")
            theirs = flink.run(topics, [grouped], "RocksDB")
        report += (
            f". Flink on RocksDB takes {theirs.cpu_s:.0f} in {theirs.peak_mb:,.0f} MB for the first"
        )
    testbed.discard(topics)
    return report


def idle(testbed: Testbed, _count: int) -> str:
    topics = testbed.topics(Events(100))
    run = testbed.worker(topics, TWENTY * 5, "1 second").serve()
    await_current(testbed, topics, run)
    time.sleep(3)
    before_s = process_tree_cpu_s(run.process.pid)
    time.sleep(20)
    share, size = (
        (process_tree_cpu_s(run.process.pid) - before_s) / 20,
        resident_mb(run.process.pid),
    )
    run.stop()
    return f"Idle with 100 tables, it takes {100 * share:.2f}% of a core and {size:.0f} MB"


def failover(testbed: Testbed, count: int) -> str:
    """Measures a takeover by a worker with an empty disk.

    The topic is trimmed first, so the new worker must restore the mirror from its backup.
    """
    with testbed.loading(Events(count), 1000) as (topics, start_events):
        worker = testbed.worker(topics, [GROUPED], "1 second")
        worker.configure(state={"backup": "on"})
        testbed.catch_up(worker)
        testbed.kafka.trim(topics.orders)
        worker.configure(cluster={"enable": True})
        first = worker.serve()
        start_events()
        time.sleep(1)
        await_current(testbed, topics, first)
        other = worker.clone(testbed.folder / "successor")
        second = other.serve()
        time.sleep(3)
        first.kill()
        start, ends = time.monotonic(), testbed.kafka.end_offsets(topics.orders)
        beyond = {partition: end + 1 for partition, end in ends.items()}
        wait_until(lambda: catalog.has_published(testbed.target, "t0", beyond), "the failover", 300)
        taken_s = time.monotonic() - start
    await_current(testbed, topics, second)
    second.stop()
    testbed.check(topics, [GROUPED])
    shutil.rmtree(testbed.folder / "successor")
    rows = int(testbed.target.value("SELECT sum(orders) FROM t0") or 0)
    return f"After kill -9, a worker with an empty disk takes over {rows:,} rows in {taken_s:.1f} s"


PROBES: dict[str, Callable[[Testbed, int], str]] = {
    probe.__name__: probe
    for probe in (backup, bulk, freshness, trickle, idle, failover, large, spill)
}
