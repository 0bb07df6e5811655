"""Measures how `freshet replay` gains from a second core, and how much of its work is serial.

If FRESHET_OTHER names another build of the program, its CPU time is compared too.
"""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import measure, median_and_range
from rig.events import EventWriter
from rig.process import RigError
from testbed import REGIONS, Testbed, Topics
from workloads import EXTREMES, JOINED, TOP, TWENTY, USERS, Events, Query

RUNS = 3
HOT_KEY = Query(
    "SELECT quantity * 0 AS k, count(*) AS orders, max(price) AS high FROM orders GROUP BY 1", "k"
)
CASES = {
    "Min, max, count distinct": (EXTREMES,),
    "Top 3": (TOP,),
    "Join and aggregate": (JOINED,),
    "20 tables": TWENTY,
    "One hot key": (HOT_KEY,),
}


def serial_share(command: list[str]) -> float:
    """Returns the main thread's part of the CPU time. That thread takes no work from the pool."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    main_ns = int(Path(f"/proc/{process.pid}/task/{process.pid}/schedstat").read_text().split()[0])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        raise RigError(f"{command} ended with {process.returncode}")
    return main_ns / 1e9 / (usage.ru_utime + usage.ru_stime)


def on_cores(cores: str, command: list[str]) -> list[str]:
    return ["taskset", "-c", cores, *command]


def pair_wall_s(command: list[str]) -> float:
    """Runs the command on each of the two cores at once."""
    start = time.monotonic()
    with ThreadPoolExecutor() as pool:
        list(pool.map(measure, [on_cores(core, command) for core in "01"]))
    return time.monotonic() - start


def measure_case(command: list[str]) -> list[str]:
    other = os.environ.get("FRESHET_OTHER")
    gains, pair_gains, cpu_ratios, one_core_ratios, two_core_ratios = [], [], [], [], []
    for _ in range(RUNS):
        one, two = (measure(on_cores(cores, command)) for cores in ("0", "0,1"))
        if one.stdout != two.stdout:
            raise RigError("the rows depend on the number of cores")
        gains.append(one.wall_s / two.wall_s)
        cpu_ratios.append(two.cpu_s / one.cpu_s)
        if other:
            theirs = measure(on_cores("0", [other, *command[1:]]))
            if one.stdout != theirs.stdout:
                raise RigError(f"{other} gives other rows")
            one_core_ratios.append(one.cpu_s / theirs.cpu_s)
            two_core_ratios.append(two.cpu_s / theirs.cpu_s)
        pair_gains.append(2 * one.wall_s / pair_wall_s(command))
    share = serial_share([*command, "--threads", "8"])
    cells = [*map(median_and_range, (gains, pair_gains, cpu_ratios)), f"{100 * share:.1f}%"]
    return cells + [median_and_range(each) for each in (one_core_ratios, two_core_ratios) if each]


def write_inputs(testbed: Testbed, count: int) -> dict[str, Path]:
    files = {name: testbed.folder / f"{name}.events" for name in ("users", "orders")}
    users = EventWriter(USERS).snapshot([(n, n % REGIONS) for n in range(count // 20)])
    files["users"].write_bytes(b"".join((user.value or b"") + b"\n" for user in users))
    with testbed.start_loader(Events(count), {"FILE": files["orders"]}) as loader:
        loader.communicate()
    return files


def worker_cost(testbed: Testbed, count: int, other: str) -> str:
    """Compares the CPU time of a worker that catches up with the other build's on one core."""
    topics, ours = testbed.topics(Events(count)), str(testbed.build / "freshet")

    def cpu_s(program: str, cores: str) -> float:
        worker = testbed.worker(topics, [EXTREMES])
        command = [program, "run", "-c", str(worker.file), "--until-caught-up"]
        return measure(on_cores(cores, command)).cpu_s

    runs = [(cpu_s(other, "0"), cpu_s(ours, "0"), cpu_s(ours, "0,1")) for _ in range(RUNS)]
    testbed.check(topics, [EXTREMES])
    one, two = (median_and_range([run[i] / run[0] for run in runs]) for i in (1, 2))
    return (
        f"\nA worker takes {one} times the other build's CPU time on one core, and {two} on two\n"
    )


def threads(testbed: Testbed, count: int) -> str:
    files = write_inputs(testbed, count)
    titles = ["Replay", "Speed-up on two cores", "Two separate runs", "CPU time, two cores to one"]
    titles.append("Serial share")
    if "FRESHET_OTHER" in os.environ:
        titles += ["CPU time on one core, to the other build's", "On two cores"]
    rows = [titles, ["---"] * len(titles)]
    for title, queries in CASES.items():
        worker = testbed.worker(Topics("none", Events(count)), queries)
        command = [str(testbed.build / "freshet"), "replay", "-c", str(worker.file)]
        for name, file in files.items():
            if name in queries[0].sql:
                command += ["--input", f"{name}={file}"]
        rows.append([title, *measure_case(command)])
    for file in files.values():
        file.unlink()
    report = "Threads:\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
    other = os.environ.get("FRESHET_OTHER")
    return report + (worker_cost(testbed, count, other) if other else "")
