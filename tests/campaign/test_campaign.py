"""Crashes at every durable step, and a seeded campaign of faults, under an observer.

FRESHET_FAULTS=500 makes the campaign that long; by default each kind of fault happens once.
"""

import os
import random
import re
import signal
import time
from collections import Counter
from contextlib import suppress

import pytest

from rig.api import ApiError
from rig.kafka import Record
from rig.process import wait_until
from support.faults import FAULTS, Faults
from support.mixed_workload import KINDS, Kind, Mix
from support.proxy import Proxy


@pytest.fixture
def mix(live, postgres):
    judge = postgres.create_database()
    with Mix(live, judge) as running:
        yield running
    postgres.drop_database(judge)


def provoke(mix, step, point):
    """Before the worker starts: sets up what makes it take a step that it would not take anyway."""
    site = mix.site
    if step == "BUILD":
        mix.define(f"added_{point}", Kind(f"SELECT max(v) + {point} FROM items"))
    elif step == "SWITCH":
        # Until the switch there are the old rows, so the two queries give the same.
        mix.define("bag", KINDS["bag"]._replace(query=f"{KINDS['bag'].query} AND id > -{point}"))
    elif step == "UPKEEP":
        query = f"SELECT date '2020-01-01' AS day, count(*) + {point} AS n FROM items"
        site.worker.define_table(f"aged_{point}", query, partition_by="day")
        site.catch_up()
        site.worker.define_table(
            f"aged_{point}", query, partition_by="day", partition_retention="1 day"
        )
    elif step == "DEAD_LETTERS":
        site.kafka.send(mix.topic, [Record(None, b"bad", partition=0)])
    site.worker.configure(state={"memory": "100kB" if step == "EVICTION" else "1GB"})


def crash_at(site, point, step):
    run = site.worker.start({"FRESHET_CRASH_AT": str(point)})
    if step == "DEFINE":
        run.wait_until(site.worker.api.is_ready, "it was ready")
        with suppress(ApiError, OSError):
            site.worker.sql(f"CREATE DYNAMIC TABLE made_{point} AS SELECT count(*) FROM items")
    wait_until(lambda: not run.is_alive, f"crash point {point}, of {step}")
    run.expect_exit(-signal.SIGKILL)


@pytest.mark.timeout(900)
def test_a_crash_at_every_point_and_again_in_the_recovery(mix, checkout):
    site = mix.site
    steps = re.findall(r"DURABLE_(\w+),", (checkout / "include/freshet/base/fault.h").read_text())
    in_recovery = [steps.index(step) for step in ("CLAIM", "PUBLISH", "CHECKPOINT")]
    run = site.worker.serve()
    mix.await_progress(run)
    for point in range(2 * len(steps)):
        run.kill()
        provoke(mix, steps[point // 2], point)
        crash_at(site, point, steps[point // 2])
        again = in_recovery[point % 3]
        crash_at(site, 2 * again + point % 2, steps[again])
        run = site.worker.serve()
        mix.await_progress(run)
    mix.assert_final(run)
    assert mix.frontiers > len(steps)

    made = "SELECT table_name FROM freshet.dynamic_tables WHERE table_name LIKE 'made%'"
    assert site.target.rows(made) == [(f"made_{2 * steps.index('DEFINE') + 1}",)]
    assert site.target.rows("SELECT FROM freshet.partitions WHERE table_name LIKE 'aged%'") == []
    letters = site.kafka.read_all(f"{site.name}-dead-letters")
    assert len({dict(letter.headers)["__connect.errors.offset"] for letter in letters}) == 2


@pytest.mark.timeout(7200)
def test_the_campaign(mix, postgres):
    rng = random.Random(int(os.environ.get("FRESHET_FAULT_SEED", "1")))
    count = int(os.environ.get("FRESHET_FAULTS", len(FAULTS)))
    plan = [*FAULTS, *rng.choices(list(FAULTS), list(FAULTS.values()), k=count)][:count]
    rng.shuffle(plan)
    with Proxy(mix.site.target) as proxy:
        faults = Faults(mix, postgres, proxy, rng)
        for number, name in enumerate(plan, 1):
            print(time.strftime("%T"), number, name, flush=True)
            faults.inflict(name)
        faults.inflict("delete_state")  # with any damage that has not shown yet
        mix.assert_final(faults.run)
    print(f"{dict(Counter(plan))}: {mix.frontiers} frontiers right, {faults.remedies} remedies")
    assert mix.frontiers > count
