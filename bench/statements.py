"""Measures what statements cost among few tables and among many."""

import time

from measure import process_tree_cpu_s
from testbed import Testbed
from workloads import GROUPED, Events

STATEMENTS = 20
TABLE_COUNTS = (10, 1000)


def cpu_s_among(testbed: Testbed, table_count: int) -> tuple[float, float]:
    """The CPU seconds of the worker and of PostgreSQL, less what they take while idle."""
    worker = testbed.worker(testbed.topics(Events(100)), [GROUPED] * table_count)
    run = worker.serve()
    worker.api.post("wait", tables=[], timeout="10 minutes")
    time.sleep(3)

    def used_s() -> tuple[float, float, float]:
        own_s, target_s = (
            process_tree_cpu_s(pid) for pid in (run.process.pid, testbed.postgres.pid)
        )
        return time.monotonic(), own_s, target_s

    start = used_s()
    for number in range(STATEMENTS):
        worker.sql(f"CREATE DYNAMIC TABLE made{number} AS {GROUPED.sql}")
    for number in range(STATEMENTS):
        worker.sql(f"DROP DYNAMIC TABLE made{number}")
    end = used_s()
    time.sleep(10)
    later = used_s()
    run.stop()
    scale = (end[0] - start[0]) / (later[0] - end[0])
    own_s, target_s = (end[i] - start[i] - scale * (later[i] - end[i]) for i in (1, 2))
    return own_s, target_s


def statements(testbed: Testbed, _count: int) -> str:
    costs = (
        "{:.2f} CPU seconds (and {:.2f} in PostgreSQL) among {:,} tables".format(
            *cpu_s_among(testbed, count), count
        )
        for count in TABLE_COUNTS
    )
    return f"Creating and dropping {STATEMENTS} tables takes {', and '.join(costs)}"
