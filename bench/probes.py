"""Measurements other than throughput. Each takes a count of events, and says what it saw."""

import shutil
import statistics
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from threading import Timer

from flink import Flink
from measure import family_cpu_s, measure, resident_mb, spread
from rig import catalog
from rig.freshet import Run, Worker
from rig.postgres import BIN
from rig.process import wait_until
from testbed import Stand, Topics
from workloads import EXTREMES, GROUPED, PROJECTED, TWENTY, Events, Query

RUNS = 3
RATE = 20_000
BUDGET_MB = 256


def await_current(stand: Stand, topics: Topics, run: Run) -> None:
    ends = stand.kafka.end_offsets(topics.orders)
    run.wait_until(lambda: catalog.has_published(stand.target, "t0", ends), "a publish", 600)


def backup(stand: Stand, count: int) -> str:
    topics = stand.topics(Events(count))
    extra = []
    for _ in range(RUNS):
        cpu_s = {}
        for setting in ("off", "on"):
            worker = stand.worker(topics, [GROUPED])
            worker.configure(state={"backup": setting})
            cpu_s[setting] = stand.catch_up(worker).cpu_s
        extra.append(100 * (cpu_s["on"] / cpu_s["off"] - 1))
    return f"Backing up the mirror adds {spread(extra, 0)}% to the grouped query's CPU time"


def bulk(stand: Stand, count: int) -> str:
    topics, file = stand.topics(Events(count)), stand.folder / "rows"
    psql = [str(BIN / "psql"), "-Xq", stand.target.conninfo, "-c"]
    shares = []
    for _ in range(RUNS):
        worker = stand.worker(topics, [replace(PROJECTED, options={})])
        stand.catch_up(worker)
        stand.check(topics, [PROJECTED])
        build_s = stand.target.value(
            "SELECT extract(epoch FROM duration) FROM freshet.refresh_history"
        )
        name = stand.target.value("SELECT storage_name FROM freshet.dynamic_tables")
        measure([*psql, f"\\copy freshet_data.{name} TO '{file}' BINARY"])
        stand.target.execute(f"TRUNCATE freshet_data.{name}")
        copy_s = measure([*psql, f"\\copy freshet_data.{name} FROM '{file}' BINARY"]).wall_s
        shares.append(100 * copy_s / float(build_s or 0))
    return f"A first build loads at {spread(shares, 0)}% of the speed of binary COPY"


def watch_delays(stand: Stand, topics: Topics, seconds: float) -> Callable[[], list[float]]:
    """From the broker's clock at each append, until a reader sees that offset published.

    They are worked out by the function, which is to be called once nothing is being timed.
    """
    first = stand.kafka.end_offsets(topics.orders)
    seen: list[tuple[float, dict[int, int]]] = []
    with stand.target.connect() as connection:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            rows = connection.execute(catalog.progress_query("t0").encode()).fetchall()
            seen.append((time.time() * 1000, dict(rows)))
            time.sleep(0.004)

    def delays_ms() -> list[float]:
        found = []
        for partition, start in first.items():
            reached = [offsets[partition] for _, offsets in seen]
            stamps = stand.kafka.timestamps(topics.orders, partition, start, reached[-1])
            found += [seen[bisect_right(reached, offset)][0] - at_ms for offset, at_ms in stamps]
        return found

    return delays_ms


def punctuality(delays_ms: list[float]) -> str:
    cuts = statistics.quantiles(delays_ms, n=100)
    in_time = 100 * sum(delay <= 200 for delay in delays_ms) / len(delays_ms)
    return (
        f"{in_time:.1f}% of changes are in time (median {cuts[49]:.0f} ms,"
        f" 99th percentile {cuts[98]:.0f}, worst {max(delays_ms):.0f})"
    )


def freshness(stand: Stand, count: int) -> str:
    added = f"CREATE DYNAMIC TABLE t1 WITH (freshness = '5 seconds') AS {EXTREMES.sql}"
    with stand.loading(Events(count), RATE) as (topics, go_on):
        worker = stand.worker(topics, [GROUPED], "200 ms")
        worker.configure(state={"checkpoint_interval": "5 seconds"})
        run = worker.serve()
        await_current(stand, topics, run)
        go_on()
        time.sleep(20)  # for the broker's JIT compiler
        alone = watch_delays(stand, topics, 20)
        adding = Timer(
            1, lambda: worker.api.post("sql", sql=added, settings={"wait_for_refresh": "off"})
        )
        adding.start()
        building = watch_delays(stand, topics, 20)
        adding.join()
    worker.api.post("wait")
    run.stop()
    stand.check(topics, [GROUPED, EXTREMES])
    return (
        f"At 200 ms and {RATE:,} events a second, with checkpoints every 5 s,"
        f" {punctuality(alone())}. In the 20 s in which another table is created and built,"
        f" {punctuality(building())}"
    )


def trickle(stand: Stand, _count: int) -> str:
    """After each pause in a topic, the worker makes sure that it has not been replaced."""
    rate = 30
    with stand.loading(Events(2000), rate) as (topics, go_on):
        run = stand.worker(topics, [GROUPED], "200 ms").serve()
        await_current(stand, topics, run)
        go_on()
        delays_ms = watch_delays(stand, topics, 30)
    run.stop()
    return f"At 200 ms and {rate} events a second, {punctuality(delays_ms())}"


def time_to_publish(stand: Stand, topics: Topics, worker: Worker) -> tuple[Run, float]:
    ends = stand.kafka.end_offsets(topics.orders)
    start, run = time.monotonic(), worker.start()
    run.wait_until(lambda: catalog.has_published(stand.target, "t0", ends), "a publish", 600)
    return run, time.monotonic() - start


def large(stand: Stand, count: int) -> str:
    """Ten times the events and keys, and then restarts on that state while events go on."""
    small = stand.topics(Events(count))
    with stand.loading(Events(10 * count), RATE) as (topics, go_on):
        usages = []
        for each in (small, topics) * RUNS:
            worker = stand.worker(each, [GROUPED], "1 second")
            worker.configure(state={"memory": "4GB"})
            usages.append(stand.catch_up(worker))
        go_on()
        time.sleep(1)
        run, clean_s = time_to_publish(stand, topics, worker)
        time.sleep(max(25 - clean_s, 0))  # most of the way to its next checkpoint
        run.kill()
        run, crash_s = time_to_publish(stand, topics, worker)
    await_current(stand, topics, run)
    run.stop()
    stand.check(topics, [GROUPED])
    rows = int(stand.target.value("SELECT sum(orders) FROM t0") or 0)
    stand.discard(topics)
    ratios = [
        big.cpu_s / 10 / little.cpu_s for little, big in zip(usages[::2], usages[1::2], strict=True)
    ]
    return (
        f"Ten times the events and keys cost {spread(ratios)} times as much an event, in"
        f" {usages[-1].peak_mb:,.0f} MB. With {rows:,} rows and events arriving, it is current"
        f" {clean_s:.1f} s after a clean restart, and {crash_s:.1f} s after a crash"
    )


def spill(stand: Stand, count: int, with_flink: bool = True) -> str:
    """Rows are padded until the mirror is ten times the budget."""
    events = Events(count, padding=10 * (BUDGET_MB << 20) // (count // 2))
    topics, quarter = stand.topics(events), stand.topics(replace(events, count=count // 4))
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
        worker = stand.worker(each, [query])
        worker.configure(state={"memory": f"{BUDGET_MB}MB"})
        usages.append(stand.catch_up(worker))
        stand.check(each, [query])
        worker.delete_state()
    stand.discard(quarter)
    news = (
        f"With a mirror ten times a budget of {BUDGET_MB} MB, the grouped query takes"
        f" {usages[0].cpu_s:.0f} CPU seconds in {usages[0].peak_mb:.0f} MB; a top 10 of one"
        f" partition a quarter as large, {usages[1].cpu_s:.0f} in {usages[1].peak_mb:.0f} MB"
    )
    if with_flink:
        with Flink(stand) as flink:
            flink.run(stand.topics(Events(count // 10)), [grouped], "RocksDB")
            theirs = flink.run(topics, [grouped], "RocksDB")
        news += (
            f". Flink on RocksDB takes {theirs.cpu_s:.0f} in {theirs.peak_mb:,.0f} MB for the first"
        )
    stand.discard(topics)
    return news


def threads(stand: Stand, count: int) -> str:
    file = stand.folder / "events"
    with stand.start_loader(Events(count), {"FILE": file}) as loader:
        loader.communicate()
    worker = stand.worker(Topics("none", Events(count)), TWENTY)
    replay = [
        str(stand.build / "freshet"),
        "replay",
        "-c",
        str(worker.file),
        "--input",
        f"orders={file}",
    ]
    gains = []
    for _ in range(RUNS):
        one, two = (measure(["taskset", "-c", cores, *replay]) for cores in ("0", "0,1"))
        assert one.stdout == two.stdout
        gains.append(one.wall_s / two.wall_s)
    file.unlink()
    return f"Replaying 20 tables is {spread(gains)} times as fast on two cores as on one"


def idle(stand: Stand, _count: int) -> str:
    topics = stand.topics(Events(100))
    run = stand.worker(topics, TWENTY * 5, "1 second").serve()
    await_current(stand, topics, run)
    time.sleep(3)
    before_s = family_cpu_s(run.process.pid)
    time.sleep(20)
    share, size = (family_cpu_s(run.process.pid) - before_s) / 20, resident_mb(run.process.pid)
    run.stop()
    return f"Idle with 100 tables, it takes {100 * share:.2f}% of a core and {size:.0f} MB"


def failover(stand: Stand, count: int) -> str:
    """The successor has an empty disk, and the topic has lost all that the backup holds."""
    with stand.loading(Events(count), 1000) as (topics, go_on):
        worker = stand.worker(topics, [GROUPED], "1 second")
        worker.configure(state={"backup": "on"})
        stand.catch_up(worker)
        stand.kafka.trim(topics.orders)
        worker.configure(cluster={"enable": True})
        first = worker.serve()
        go_on()
        time.sleep(1)
        await_current(stand, topics, first)
        other = worker.twin(stand.folder / "successor")
        second = other.serve()
        time.sleep(3)
        first.kill()
        start, ends = time.monotonic(), stand.kafka.end_offsets(topics.orders)
        beyond = {partition: end + 1 for partition, end in ends.items()}
        wait_until(lambda: catalog.has_published(stand.target, "t0", beyond), "the failover", 300)
        taken_s = time.monotonic() - start
    await_current(stand, topics, second)
    second.stop()
    stand.check(topics, [GROUPED])
    shutil.rmtree(stand.folder / "successor")
    rows = int(stand.target.value("SELECT sum(orders) FROM t0") or 0)
    return f"After kill -9, a worker with an empty disk takes over {rows:,} rows in {taken_s:.1f} s"


PROBES: dict[str, Callable[[Stand, int], str]] = {
    probe.__name__: probe
    for probe in (backup, bulk, freshness, trickle, threads, idle, failover, large, spill)
}
