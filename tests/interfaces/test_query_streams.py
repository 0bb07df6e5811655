"""Tests that ad-hoc queries stream their rows, and end at a timeout or with their client."""

import http.client
import json
import os
import signal
import subprocess

import pytest

from rig.api import ApiError
from rig.process import wait_until
from support.cluster import Cluster
from support.queries import (
    SLEEP,
    await_idle,
    await_in_target,
    count_in_target,
    endless,
    peak_megabytes,
    send_query,
    unlinked_files,
)
from support.tables import ITEMS, TOTALS

# Memory that was freed must not count as resident.
SMALL_QUARANTINE = {"ASAN_OPTIONS": "quarantine_size_mb=4"}
TIMEOUT = ("57014", "canceling statement due to statement timeout")
# 10^12 pairs, none of which is in the result.
HEAVY = (
    "SELECT count(*) FROM items a, items b, items c, items d WHERE (a.v + b.v + c.v + d.v) % 7 = 8"
)


@pytest.fixture
def run(site):
    site.source(ITEMS).insert(*((n, f"g{n % 10}", n) for n in range(1000)))
    site.table("totals", TOTALS)
    site.worker.configure(state={"memory": "16MB"})
    site.send()
    started = site.worker.serve(SMALL_QUARANTINE)
    site.wait()
    return started


def failure(site, sql, **settings):
    with pytest.raises(ApiError) as caught:
        site.worker.api.post("sql", sql=sql, settings=settings)
    return caught.value.error["sqlstate"], caught.value.error["message"]


def last_line_of_broken(response):
    with pytest.raises(http.client.IncompleteRead) as caught:
        response.read()
    body = caught.value.partial
    with pytest.raises(json.JSONDecodeError):
        json.loads(body)
    *rows, last = body.splitlines()[1:]
    assert all(json.loads(row.lstrip(b",")) for row in rows)
    return json.loads(last)["error"]


def test_every_format_streams_a_long_result(site, run):
    query = "SELECT n, repeat('\"é', 50) AS s, NULL AS z FROM generate_series(1, 12000) AS n"
    expected = [list(row) for row in site.oracle.rows(query)]
    assert site.worker.sql(query)["rows"] == expected

    def printed(*arguments, status=0):
        return site.worker.command("sql", *arguments, status=status)

    line, after = printed("--json", f"{query}; SELECT 1 WHERE false").stdout.splitlines()
    assert (json.loads(line)["rows"], json.loads(after)["rows"]) == (expected, [])
    lines = printed("--format", "csv", query).stdout.splitlines()
    assert [line.split(",")[0] for line in lines] == ["n", *(row[0] for row in expected)]
    lines = printed(query).stdout.splitlines()
    assert [line.split("|")[0].strip() for line in lines[2:-2]] == [row[0] for row in expected]
    assert lines[-2] == "(12000 rows)"
    assert printed("-x", query).stdout.count("-[ RECORD 12000 ]-") == 1

    late = "SELECT 1 / (30000 - n), repeat('x', 100) FROM generate_series(1, 30000) AS n"
    error = last_line_of_broken(send_query(site.worker.api, late).getresponse())
    assert error["sqlstate"] == "22012"
    for format_name in ("table", "json"):
        result = printed("--format", format_name, late, status=1)
        assert "division by zero" in result.stderr
        assert not result.stdout.rstrip().endswith(("rows)", "]}"))
    assert failure(site, late.replace("30000", "30"))[0] == "22012"


def test_neither_worker_nor_client_holds_the_result(site, run, build):
    before_mb = peak_megabytes(run.process.pid)
    query = "SELECT id, repeat(rpad(g, 1000), 160) FROM items"
    response = send_query(site.worker.api, query).getresponse()
    assert sum(map(len, iter(lambda: response.read(1 << 20), b""))) > 160e6
    assert peak_megabytes(run.process.pid) - before_mb < 110
    run.wait_until(lambda: not unlinked_files(run, site.worker.state), "its files to be closed")

    command = [build / "freshet", "sql", "-c", site.worker.file, "--format", "csv", endless()]
    env = {**os.environ, **SMALL_QUARANTINE}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=env) as client:
        client.stdout.read(8 << 20)
        before_mb = peak_megabytes(client.pid)
        assert len(client.stdout.read(24 << 20)) == 24 << 20
        assert peak_megabytes(client.pid) - before_mb < 12
        client.kill()
    await_in_target(site, run, "generate_series", 0)


def test_a_timeout_ends_every_phase(site, run, kafka):
    brief = {"statement_timeout": "300ms"}
    assert failure(site, SLEEP, **brief) == TIMEOUT
    await_in_target(site, run, "pg_sleep", 0)

    assert failure(site, HEAVY, **brief) == TIMEOUT
    slow_call = "SELECT repeat('a', 9000000 + id) LIKE '%' || repeat('a', 9000) || 'b' FROM items"
    assert "mirrors" in site.select(f"EXPLAIN {slow_call}")[0][0]
    assert failure(site, slow_call, **brief) == TIMEOUT
    await_idle(run)

    os.kill(kafka.pid, signal.SIGSTOP)
    try:
        assert failure(site, "SELECT * FROM items", **brief) == TIMEOUT
    finally:
        os.kill(kafka.pid, signal.SIGCONT)

    response = send_query(site.worker.api, endless(), statement_timeout="3s").getresponse()
    await_in_target(site, run, "generate_series", 0)
    run.wait_until(lambda: not unlinked_files(run, site.worker.state), "its files to be closed")
    error = last_line_of_broken(response)
    assert (error["sqlstate"], error["message"]) == TIMEOUT

    wide = "SELECT id, repeat(g, 20000) FROM items"
    assert failure(site, wide, temp_file_limit="2MB")[0] == "53400"
    assert failure(site, "SELECT repeat(g, 40000000) FROM items")[0] == "54000"
    for no_limit in ("0", "0ms", "0 s"):
        site.worker.sql(f"SET statement_timeout = '{no_limit}'")
        assert site.select("SELECT count(*) FROM items") == [("1000",)]


def test_a_query_ends_with_its_client_or_its_worker(site, run, freshet):
    api = site.worker.api
    for ending in (signal.SIGINT, signal.SIGKILL):
        client = freshet.start("sql", "-c", site.worker.file, SLEEP)
        await_in_target(site, run, "pg_sleep", 1)
        client.send_signal(ending)
        await_in_target(site, run, "pg_sleep", 0)
        client.process.wait()
        freshet.runs.remove(client)

    # A reader that is stuck keeps no lock in the target.
    api.sql("CREATE DYNAMIC TABLE copied AS SELECT * FROM items")
    stuck = send_query(api, "SELECT repeat(g, 10000) FROM copied").getresponse()
    await_in_target(site, run, "FROM copied", 0)
    api.sql("DROP DYNAMIC TABLE copied")
    assert len(json.load(stuck)["rows"]) == 1000

    # Queries that have used up their limit leave room for control.
    heavy = send_query(api, HEAVY)
    connections = [send_query(api, SLEEP) for _ in range(63)]
    await_in_target(site, run, "pg_sleep", 63)

    def is_full():
        return api.request("POST", "/api/v1/sql", {"sql": "SELECT 1"}).status == 503

    assert failure(site, "SELECT 1")[0] == "53300"
    assert api.request("GET", "/health").status == 200
    assert api.get("status")["tables"]
    api.sql("CREATE DYNAMIC TABLE beside AS SELECT 1")
    api.sql("DROP DYNAMIC TABLE beside")
    heavy.close()
    run.wait_until(lambda: not is_full(), "the query in the dataflow to end")

    stream = send_query(api, endless()).getresponse()
    run.stop()
    assert {json.load(each.getresponse())["sqlstate"] for each in connections} == {"57P01"}
    stream.close()
    wait_until(lambda: count_in_target(site, "pg_sleep") == 0, "the backends to end")


def test_a_forwarded_query_streams_and_is_cancelled(site):
    site.source(ITEMS).insert((1, "a", 1))
    site.send()
    cluster = Cluster(site)
    workers = [cluster.join("a"), cluster.join("b")]
    owner = cluster.await_balanced(*workers)["items"]
    [other] = [worker for worker in workers if worker != owner]
    run = cluster.runs[other]

    many = "SELECT n, repeat(g, 100) FROM items, generate_series(1, 5000) AS n ORDER BY 1"
    assert other.sql(many)["rows"] == [[str(n), "a" * 100] for n in range(1, 5001)]
    late = "SELECT 1 / (30000 - generate_series(1, 30000)), repeat(g, 100), random() FROM items"
    assert last_line_of_broken(send_query(other.api, late).getresponse())["sqlstate"] == "22012"

    sleep = f"{SLEEP} FROM items"
    reply = send_query(other.api, sleep, statement_timeout="500ms").getresponse()
    assert (reply.status, json.load(reply)["sqlstate"]) == (504, "57014")
    await_in_target(site, run, "pg_sleep", 0)
    connection = send_query(other.api, sleep)
    await_in_target(site, run, "pg_sleep", 1)
    connection.close()
    await_in_target(site, run, "pg_sleep", 0)
