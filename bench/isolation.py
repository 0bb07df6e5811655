"""Measures a table with a freshness of 200 ms beside work that does not end, on the same source."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from measure import peak_mb
from probes import await_current, watch_delays
from rig.freshet import Run, Worker
from rig.process import RigError
from testbed import Testbed, Topics
from workloads import GROUPED, Events

EVENTS = 60_000  # they leave 30,000 orders
RATE = 200
WATCH_S = 10
SELF_JOIN = (
    "SELECT a.order_id, b.order_id AS other"
    " FROM orders a JOIN orders b ON a.user_id % 10 = b.user_id % 10"
)


@dataclass(frozen=True)
class Runaway:
    title: str
    tables: tuple[str, ...] = ()
    select: str = ""


RUNAWAYS = [
    Runaway("Nothing"),
    Runaway("A self-join of 30,000 rows on 10 values", (SELF_JOIN,)),
    Runaway(
        "`generate_series` to 9 million",
        ("SELECT order_id, n FROM orders, generate_series(1, 9000000) AS n",),
    ),
    Runaway(
        "A running `string_agg`",
        ("SELECT order_id, string_agg(status, ',') OVER (ORDER BY order_id) AS s FROM orders",),
    ),
    Runaway("That self-join as a `SELECT`", select=SELF_JOIN),
    Runaway("`SELECT repeat(status, 100000)`", select="SELECT repeat(status, 100000) FROM orders"),
    Runaway(
        "Three refreshes that take a minute",
        ("SELECT count(*) AS n, pg_sleep(60)::text AS slept FROM orders",) * 3,
    ),
]


def timed_s(action: Callable[[], object]) -> float:
    start = time.monotonic()
    action()
    return time.monotonic() - start


def start_runaway(testbed: Testbed, worker: Worker, runaway: Runaway) -> Run | None:
    """Returns the client, if the runaway is a query."""
    for number, query in enumerate(runaway.tables):
        create = f"CREATE DYNAMIC TABLE heavy{number} WITH (freshness = '1 second') AS {query}"
        worker.api.post("sql", sql=create, settings={"wait_for_refresh": "off"})
    if not runaway.select:
        return None
    return testbed.freshet.start("sql", "-c", worker.file, runaway.select)


def stop_runaway(worker: Worker, runaway: Runaway, client: Run | None) -> None:
    if runaway.tables:
        names = ", ".join(f"heavy{number}" for number in range(len(runaway.tables)))
        worker.sql(f"DROP DYNAMIC TABLE {names}")
    if client and client.is_alive:
        client.process.terminate()
        client.process.wait()


def slowest_status_s(testbed: Testbed, worker: Worker) -> float:
    def ask() -> None:
        run = testbed.freshet.start("status", "-c", worker.file)
        run.process.wait()
        if "no report from the worker" in run.stderr:
            raise RigError(f"the worker did not answer: {run}")

    until, slowest_s = time.monotonic() + WATCH_S, 0.0
    while time.monotonic() < until:
        slowest_s = max(slowest_s, timed_s(ask))
        time.sleep(0.5)
    return slowest_s


def measure_beside(testbed: Testbed, topics: Topics, runaway: Runaway) -> list[str]:
    worker = testbed.worker(topics, [GROUPED], "200 ms")
    worker.configure(state={"memory": "64MB", "checkpoint_interval": "5 seconds"})
    run = worker.serve()
    await_current(testbed, topics, run)
    client = start_runaway(testbed, worker, runaway)
    with ThreadPoolExecutor() as pool:
        status_s = pool.submit(slowest_status_s, testbed, worker)
        delays_ms = watch_delays(testbed, topics, WATCH_S)()
    drop_s = timed_s(partial(stop_runaway, worker, runaway, client))

    client = start_runaway(testbed, worker, runaway)
    time.sleep(3)
    size_mb = peak_mb(run.process.pid)
    stop_s = timed_s(run.stop)
    if client:
        client.process.wait()
    return [
        f"{100 * sum(delay <= 200 for delay in delays_ms) / len(delays_ms):.1f}%",
        f"{max(delays_ms):.0f}",
        f"{1000 * status_s.result():.0f}",
        f"{1000 * drop_s:.0f}" if runaway.tables else "",
        f"{1000 * stop_s:.0f}",
        f"{size_mb:.0f}",
    ]


def isolation(testbed: Testbed, _count: int) -> str:
    titles = ["Beside", "Changes in time", "Worst delay, ms", "Slowest `status`, ms", "`DROP`, ms"]
    rows = [[*titles, "SIGTERM, ms", "Peak RSS, MB"], ["---"] * 7]
    with testbed.loading(Events(EVENTS), RATE) as (topics, start_events):
        start_events()
        time.sleep(5)  # lets the broker's JIT compiler warm up
        rows += [[each.title, *measure_beside(testbed, topics, each)] for each in RUNAWAYS]
    return "Isolation:\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
