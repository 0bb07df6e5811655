"""Runs the fault campaign's tables under steady writes, and samples the worker's resource use."""

import argparse
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from measure import resident_mb
from rig.connect import Connect
from rig.freshet import Freshet
from rig.kafka import Kafka
from rig.postgres import Postgres
from rig.process import exit_on_signals, scratch_folder
from support import live, mixed_workload, site

SAMPLES = 10


def disk_mb(folder: Path) -> float:
    """Returns the size of the folder's files. A file with several hard links counts once."""
    sizes = {}
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        with suppress(FileNotFoundError):
            status = path.stat()
            sizes[status.st_ino] = status.st_size
    return sum(sizes.values()) / 2**20


def start(stack: ExitStack, build: Path) -> Any:
    folder = stack.enter_context(scratch_folder())
    postgres = stack.enter_context(Postgres(folder / "postgres"))
    kafka = stack.enter_context(Kafka(folder / "kafka"))
    connect = stack.enter_context(Connect(folder / "connect", kafka))
    freshet = stack.enter_context(Freshet(build / "freshet", folder / "logs"))
    target, upstream, expected_db = (postgres.create_database() for _ in range(3))
    captured = stack.enter_context(
        live.Live(site.Site(freshet, folder, kafka, target, upstream), connect)
    )
    return stack.enter_context(mixed_workload.MixedWorkload(captured, expected_db))


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/soak", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--minutes", type=float, default=30, help="default: 30")
    arguments = parser.parse_args()
    exit_on_signals()
    with ExitStack() as stack:
        workload = start(stack, arguments.build)
        worker = workload.site.worker
        worker.configure(state={"memory": "32MB"})  # so that its caches are full within minutes
        run = worker.serve()
        print("minutes  RSS MB  files  state MB  frontiers checked")
        for sample in range(1, SAMPLES + 1):
            until = time.monotonic() + arguments.minutes * 60 / SAMPLES
            while time.monotonic() < until:
                worker.api.get("status")
                time.sleep(1)
            workload.await_progress(run)
            pid = run.process.pid
            files = len(list(Path(f"/proc/{pid}/fd").iterdir()))
            print(
                f"{sample * arguments.minutes / SAMPLES:7.1f} {resident_mb(pid):7.1f} {files:6}"
                f" {disk_mb(worker.state):9.1f} {workload.checked_frontiers:18}",
                flush=True,
            )
        workload.assert_final(run)
        run.stop()


if __name__ == "__main__":
    main()
