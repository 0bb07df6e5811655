"""Measures Kafka -> grouped aggregate -> PostgreSQL beside the limit: only reading the messages."""

import argparse
import shlex
import signal
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from measure import Usage, measure, resident_mb, spread
from rig.freshet import Freshet, Worker
from rig.kafka import Kafka, produce
from rig.postgres import Postgres, TextRow
from rig.process import RigError, exit_on_signals, scratch_folder
from workload import ORDERS, PARTITIONS, QUERY, Workload

IDLE_S = 5
RESET_SQL = "DROP SCHEMA IF EXISTS freshet, freshet_data CASCADE"


class Bench:
    def __init__(self, stack: ExitStack, build: Path) -> None:
        self._folder = stack.enter_context(scratch_folder())
        self._postgres = stack.enter_context(Postgres(self._folder / "postgres"))
        self._kafka = stack.enter_context(Kafka(self._folder / "kafka"))
        self._freshet = stack.enter_context(Freshet(build / "freshet", self._folder / "logs"))
        self._target = self._postgres.create_database("analytics")
        self._workload = Workload("shop")
        self._worker = self._define("shop", self._target.conninfo)
        self._messages = 0
        self._answer = Counter[TextRow]()
        self._limit: list[str | Path] = [
            build / "bench" / "limit",
            self._kafka.brokers,
            self._workload.topic,
        ]
        self._catch_up: list[str | Path] = [
            build / "freshet",
            *("run", "-c", self._worker.file, "--until-caught-up"),
        ]

    def load(self, events: int) -> None:
        """Fills the topic, and has PostgreSQL work out the right answer."""
        topic = self._workload.topic
        self._kafka.create_topic(topic, PARTITIONS)
        # The batch size of Debezium's Java producer.
        producer = self._kafka.producer({"batch.size": 16384, "linger.ms": 100})
        produce(producer, topic, self._workload.records(events))
        self._messages = sum(self._kafka.end_offsets(topic).values())

        oracle = self._postgres.create_database("oracle")
        oracle.execute(ORDERS.create_sql.replace("TABLE", "UNLOGGED TABLE"))
        oracle.copy(ORDERS.name, self._workload.rows)
        self._answer = Counter(oracle.rows(QUERY))
        self._postgres.drop_database(oracle)
        print(
            f"{events:,} events of {self._workload.value_bytes / events:.0f} bytes, "
            f"{self._messages - events:,} tombstones, {PARTITIONS} partitions: "
            f"{len(self._workload.rows):,} rows in {len(self._answer):,} groups\n",
            flush=True,
        )

    def run_limit(self) -> Usage:
        usage = measure(self._limit)
        if int(usage.stdout) != self._messages:
            raise RigError(f"the limit read {usage.stdout.strip()} of {self._messages} messages")
        return usage

    def run_freshet(self) -> Usage:
        """From no state to a checked result."""
        self._target.execute(RESET_SQL)
        self._worker.delete_state()
        usage = measure(self._catch_up)
        if Counter(self._target.rows("SELECT * FROM spend_by_user")) != self._answer:
            raise RigError("the table differs from PostgreSQL's answer")
        return usage

    def idle_fresh_mb(self) -> float:
        self._kafka.create_topic("empty.public.orders", PARTITIONS)
        return idle_mb(self._define("empty", self._postgres.create_database("empty").conninfo))

    def idle_loaded_mb(self) -> float:
        return idle_mb(self._worker)

    def stay_up(self) -> None:
        reset = shlex.join(["psql", "-q", self._target.conninfo, "-c", RESET_SQL])
        print(
            "\nThe servers stay up until Ctrl-C.\n"
            f"  Limit:    {shlex.join(map(str, self._limit))}\n"
            f"  Reset:    rm -rf {self._worker.state}; {reset}\n"
            f"  Freshet:  {shlex.join(map(str, self._catch_up))}",
            flush=True,
        )
        signal.pause()

    def _define(self, name: str, conninfo: str) -> Worker:
        worker = Worker(self._freshet, self._folder / name, name, self._kafka.brokers, conninfo)
        worker.define_source(ORDERS)
        worker.define_table("spend_by_user", QUERY, freshness="5 seconds")
        return worker


def idle_mb(worker: Worker) -> float:
    run = worker.start()
    time.sleep(IDLE_S)
    run.wait_until(lambda: True, "its memory was read")
    size = resident_mb(run.process.pid)
    run.stop()
    return size


def report(results: dict[str, list[Usage]], events: int) -> None:
    row = "{:<9}{:<20}{:<14}{:<20}{}".format
    print("Median (least-most)")
    print(row("", "CPU s", "CPU us/event", "Wall s", "Peak RSS MB"))
    for name, runs in results.items():
        cpu_s = [run.cpu_s for run in runs]
        per_event = f"{statistics.median(cpu_s) / events * 1e6:.2f}"
        wall, peak = spread([run.wall_s for run in runs]), spread([r.peak_mb for r in runs], 0)
        print(row(name, spread(cpu_s), per_event, wall, peak))


def compare(bench: Bench, runs: int, events: int) -> None:
    bench.run_limit()  # warms the broker and the page cache
    limit, freshet = [], []
    for number in range(1, runs + 1):
        print(f"Run {number} of {runs}", file=sys.stderr)
        limit.append(bench.run_limit())
        freshet.append(bench.run_freshet())
    report({"limit": limit, "freshet": freshet}, events)
    ratios = [ours.cpu_s / theirs.cpu_s for ours, theirs in zip(freshet, limit, strict=True)]
    print(f"\nFreshet's CPU time over the limit's, run by run: {spread(ratios)}")
    print(f"Idle RSS with no data: {bench.idle_fresh_mb():.0f} MB")
    print(f"Idle RSS after a restart on the loaded state: {bench.idle_loaded_mb():.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--events", type=int, default=2_000_000, help="default: 2 million")
    parser.add_argument("--runs", type=int, default=5, help="of each program (5); 0 only loads")
    parser.add_argument("--keep", action="store_true", help="stay up and print the commands")
    arguments = parser.parse_args()
    exit_on_signals()
    with ExitStack() as stack:
        print("Starting the servers and loading the topic", file=sys.stderr)
        bench = Bench(stack, arguments.build)
        bench.load(arguments.events)
        if arguments.runs > 0:
            compare(bench, arguments.runs, arguments.events)
        if arguments.keep:
            bench.stay_up()


if __name__ == "__main__":
    try:
        main()
    except RigError as error:
        sys.exit(f"bench: {error}")
