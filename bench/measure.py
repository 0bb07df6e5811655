"""Measures the CPU time, wall time and memory of a process."""

import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rig.process import RigError, tied_to_parent


@dataclass(frozen=True)
class Usage:
    cpu_s: float  # user and system, of all threads
    wall_s: float
    peak_mb: float
    stdout: str


def measure(command: Sequence[str | Path]) -> Usage:
    """Runs a command to its end.

    A child's peak RSS starts at its parent's, and this process is large. So GNU time, which is
    small, stands between the two and reports it.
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


def resident_mb(pid: int) -> float:
    [kilobytes] = re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kilobytes) / 1024


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range in brackets."""
    middle, low, high = statistics.median(values), min(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f}-{high:.{digits}f})"
