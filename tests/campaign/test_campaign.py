"""Crashes a worker at every durable step, and runs a seeded campaign of random faults.

Meanwhile an observer compares what is published with PostgreSQL's answers.

FRESHET_FAULTS=500 injects that many faults. By default each kind of fault happens once.
FRESHET_THREADS=7 crashes with that many threads. By default the worker's starts take turns at 1, 2
and 7, so its state is also opened with another number than it was built with.
"""

import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress
from itertools import cycle

import pytest

from rig.api import ApiError
from rig.kafka import Record
from rig.process import wait_until
from support.faults import FAULTS, Faults
from support.mixed_workload import TABLES, MixedWorkload, TableSpec
from support.proxy import Proxy

THREADS = [int(count) for count in os.environ.get("FRESHET_THREADS", "7 1 2").split()]


@pytest.fixture
def workload(live, postgres):
    expected_db = postgres.create_database()
    with MixedWorkload(live, expected_db) as running:
        yield running
    postgres.drop_database(expected_db)


def prepare_step(workload, step, point):
    """Before the worker starts, sets up whatever it needs in order to reach this durable step."""
    site = workload.site
    if step == "BUILD":
        workload.define(f"added_{point}", TableSpec(f"SELECT max(v) + {point} FROM items"))
    elif step == "SWITCH":
        # The old rows stay visible until the switch, so the new query must give the same rows.
        workload.define(
            "bag", TABLES["bag"]._replace(query=f"{TABLES['bag'].query} AND id > -{point}")
        )
    elif step == "PARTITION_MAINTENANCE":
        query = f"SELECT date '2020-01-01' AS day, count(*) + {point} AS n FROM items"
        site.worker.define_table(f"aged_{point}", query, partition_by="day")
        site.catch_up()
        site.worker.define_table(
            f"aged_{point}", query, partition_by="day", partition_retention="1 day"
        )
    elif step == "DEAD_LETTERS":
        site.kafka.send(workload.topic, [Record(None, b"bad", partition=0)])
    site.worker.configure(state={"memory": "100kB" if step == "EVICTION" else "1GB"})


def crash_at(site, point, step, threads):
    site.worker.configure(threads=threads)
    run = site.worker.start({"FRESHET_CRASH_AT": str(point)})
    if step == "DEFINE":
        run.wait_until(site.worker.api.is_ready, "it was ready")
        with suppress(ApiError, OSError):
            site.worker.sql(f"CREATE DYNAMIC TABLE made_{point} AS SELECT count(*) FROM items")
    wait_until(lambda: not run.is_alive, f"crash point {point}, of {step}")
    run.expect_exit(-signal.SIGKILL)


@pytest.mark.timeout(900)
def test_a_crash_at_every_point_and_again_in_the_recovery(workload, checkout):
    site = workload.site
    steps = re.findall(r"DURABLE_(\w+),", (checkout / "include/freshet/base/fault.h").read_text())
    assert steps.pop() == "REPAIR"  # it needs an upstream database: see tests/upstream
    in_recovery = [steps.index(step) for step in ("CLAIM", "PUBLISH", "CHECKPOINT")]
    threads = cycle(THREADS)
    site.worker.configure(threads=next(threads))
    run = site.worker.serve()
    workload.await_progress(run)
    for point in range(2 * len(steps)):
        run.kill()
        prepare_step(workload, steps[point // 2], point)
        crash_at(site, point, steps[point // 2], next(threads))
        again = in_recovery[point % 3]
        crash_at(site, 2 * again + point % 2, steps[again], next(threads))
        run = site.worker.serve()
        workload.await_progress(run)
    workload.assert_final(run)
    assert workload.checked_frontiers > len(steps)

    made = "SELECT table_name FROM freshet.dynamic_tables WHERE table_name LIKE 'made%'"
    assert site.target.rows(made) == [(f"made_{2 * steps.index('DEFINE') + 1}",)]
    assert site.target.rows("SELECT FROM freshet.partitions WHERE table_name LIKE 'aged%'") == []
    dead_letters = site.kafka.read_all(f"{site.name}-dead-letters")
    assert len({dict(letter.headers)["__connect.errors.offset"] for letter in dead_letters}) == 2


@pytest.mark.timeout(7200)
def test_the_campaign(workload, postgres):
    rng = random.Random(int(os.environ.get("FRESHET_FAULT_SEED", "1")))
    count = int(os.environ.get("FRESHET_FAULTS", len(FAULTS)))
    plan = [*FAULTS, *rng.choices(list(FAULTS), list(FAULTS.values()), k=count)][:count]
    rng.shuffle(plan)
    with Proxy(workload.site.target) as proxy:
        faults = Faults(workload, postgres, proxy, rng)
        for number, name in enumerate(plan, 1):
            print(time.strftime("%T"), number, name, flush=True)
            faults.inject(name)
        faults.inject("delete_state")  # also removes any damage that has not been found yet
        workload.assert_final(faults.run)
    print(
        f"{dict(Counter(plan))}: {workload.checked_frontiers} frontiers right,"
        f" {faults.remedy_count} remedies"
    )
    assert workload.checked_frontiers > count
