"""Helpers for tests of ad-hoc queries that are large or slow."""

import json
import re
import time
from pathlib import Path

SLEEP = "SELECT pg_sleep(3600)"


def endless():
    """Returns a query that sends rows of a kilobyte for hours."""
    return "SELECT generate_series(1, 2000000000), repeat('x', 1000)"


def send_query(api, sql, **settings):
    """Sends a statement, and returns the connection without reading the reply."""
    connection = api.connect()
    body = json.dumps({"sql": sql, "settings": settings})
    connection.request("POST", "/api/v1/sql", body, {"Content-Type": "application/json"})
    return connection


def count_in_target(site, text):
    """Counts the backends of the target whose latest statement has that text."""
    return int(
        site.target.value(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            f" AND pid <> pg_backend_pid() AND strpos(query, '{text}') > 0"
        )
    )


def await_in_target(site, run, text, count):
    run.wait_until(lambda: count_in_target(site, text) == count, f"{count} backends in {text}")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) >> 10


def unlinked_files(run, folder):
    """Lists the process's temporary files that are directly in the folder."""
    names = []
    for link in Path(f"/proc/{run.process.pid}/fd").iterdir():
        try:
            names.append(str(link.readlink()))
        except FileNotFoundError:
            continue
    return [name for name in names if name.startswith(f"{folder}/#")]


def await_idle(run):
    """Waits until none of the process's threads is running, or ready to, in most of 20 looks."""

    def is_running():
        time.sleep(0.005)
        for task in Path(f"/proc/{run.process.pid}/task").iterdir():
            try:
                if (task / "stat").read_text().rpartition(") ")[2].startswith("R"):
                    return True
            except (FileNotFoundError, ProcessLookupError):
                continue
        return False

    run.wait_until(lambda: sum(is_running() for _ in range(20)) < 10, "it to be idle")
