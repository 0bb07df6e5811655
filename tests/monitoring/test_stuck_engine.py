"""Tests what a worker says while its engine is stuck, and that an unread log does not stop it."""

import fcntl
import json
import os
import signal
import subprocess

from rig.process import tied_to_parent, wait_until
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS


def test_a_stuck_engine_is_reported_everywhere(site, tmp_path):
    items = site.source(ITEMS)
    items.insert((1, "a", 5))
    site.table("totals", TOTALS)
    stall, api = tmp_path / "stall", site.worker.api
    run = site.worker.serve({"FRESHET_STALL": str(stall)})
    site.wait()
    assert api.request("GET", "/health").status == 200

    stall.touch()
    run.wait_until(lambda: api.request("GET", "/health").status == 503, "/health to fail")
    assert_mentions(api.request("GET", "/health").json["message"], "stuck", "serving a request")
    assert api.request("GET", "/health/live").status == 200
    report = json.loads(site.worker.command("status", "--json", status=1).stdout)
    assert report["from"] == "worker"
    subjects = [report["worker"], *report["sources"], *report["tables"]]
    assert [subject["name"] for subject in subjects] == [site.name, "items", "totals"]
    assert all(not subject["healthy"] and "stuck" in subject["reason"] for subject in subjects)
    assert_mentions(site.worker.command("status", status=1).stdout, "totals", "engine is stuck")
    metrics = api.request("GET", "/metrics").body.decode().splitlines()
    assert "freshet_worker_engine_stuck 1" in metrics
    assert 'freshet_table_healthy{table="totals"} 0' in metrics
    assert not [line for line in metrics if line.startswith("freshet_table_refreshes_total")]
    assert api.request("GET", "/api/v1/tables/totals").status == 503

    stall.unlink()
    items.insert((2, "b", 6))
    site.wait()
    site.assert_correct()
    run.wait_until(lambda: api.request("GET", "/health").status == 200, "/health to recover")
    run.stop()


def test_a_log_that_nothing_reads_stops_no_table(site, build):
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)
    api = site.worker.api
    reader, writer = os.pipe()
    os.write(writer, b"\n" * fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ))
    command = tied_to_parent([build / "freshet", "run", "-c", site.worker.file], signal.SIGKILL)
    with subprocess.Popen(command, stderr=writer) as process, os.fdopen(reader) as log:
        os.close(writer)
        try:
            wait_until(api.is_ready, "the worker")
            site.wait()
            site.assert_correct()
            assert any("started" in line for line in log)
        finally:
            process.terminate()
        assert "stopped" in log.read()
    assert process.returncode == 0
