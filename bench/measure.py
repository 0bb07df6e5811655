"""Measures the CPU time, wall time and memory of a process."""

import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rig.process import RigError, tied_to_parent


@dataclass(frozen=True)
class Usage:
    cpu_s: float  # user and system, of all threads
    wall_s: float
    peak_mb: float
    stdout: str = ""
    postgres_cpu_s: float = 0
    rows_written: int = 0


def measure(command: Sequence[str | Path]) -> Usage:
    """Runs a command to its end, and returns what it used.

    A child's peak RSS starts at its parent's, and this process is large. So the command is started
    by GNU time, which is small and reports the peak.
    """
    with tempfile.TemporaryDirectory() as name:
        peak, out, err = (Path(name, file) for file in ("peak", "out", "err"))
        timed = ["time", "-f", "%M", "-o", str(peak), *tied_to_parent(command, signal.SIGKILL)]
        with out.open("w") as stdout, err.open("w") as stderr:
            start = time.monotonic()
            process = subprocess.Popen(
                tied_to_parent(timed, signal.SIGKILL), stdout=stdout, stderr=stderr
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall_s = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            raise RigError(f"{command[0]} ended with {process.returncode}:\n{err.read_text()}")
        cpu_s = usage.ru_utime + usage.ru_stime
        return Usage(cpu_s, wall_s, int(peak.read_text()) / 1024, out.read_text())


def _status_mb(pid: int, name: str) -> float:
    [kilobytes] = re.findall(rf"{name}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def resident_mb(pid: int) -> float:
    return _status_mb(pid, "VmRSS")


def peak_mb(pid: int) -> float:
    return _status_mb(pid, "VmHWM")


def _cpu_s(folder: Path, with_ended_children: bool) -> float:
    try:
        fields = (folder / "stat").read_text().rpartition(")")[2].split()
    except OSError:
        return 0  # it has just ended
    return sum(map(int, fields[11 : 15 if with_ended_children else 13])) / os.sysconf("SC_CLK_TCK")


def process_tree_cpu_s(pid: int) -> float:
    """Returns the CPU time that a running process and its children have used so far."""
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False)
    return sum(_cpu_s(Path("/proc", name), True) for name in (str(pid), *found.stdout.split()))


def threads_cpu_s(pid: int, name: str) -> float:
    """Returns the CPU time so far of the process's threads whose names contain `name`."""
    total_s = 0.0
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            total_s += _cpu_s(task, False) if name in (task / "comm").read_text() else 0
    return total_s


def median_and_range(values: Sequence[float], digits: int = 2) -> str:
    """Formats the median, followed by the range in brackets."""
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
