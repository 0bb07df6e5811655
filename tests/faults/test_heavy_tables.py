"""Tests that a table whose query cannot keep up falls behind alone, and shows as the cause."""

import json
import re

import pytest

from rig.events import Table
from support.compare import assert_mentions

NUMBERS = Table("numbers", {"id": "int", "k": "int", "n": "int"}, ("id",))
TOTALS = "SELECT k, count(*) AS rows, sum(n) AS total FROM numbers GROUP BY k"
ROWS = 3000

# None of these can finish while a test runs.
ENDLESS = {
    "self_join": "SELECT a.k, sum(a.id + b.id + c.id + d.id) AS total FROM numbers a"
    " JOIN numbers b USING (k) JOIN numbers c USING (k) JOIN numbers d USING (k) GROUP BY a.k",
    "series": "SELECT k, sum(g) AS n FROM numbers, generate_series(1, n + 9000000) g GROUP BY k",
    "running_text": "SELECT id, string_agg(repeat('x', 500) || g, ',') OVER (ORDER BY id, g) AS s"
    " FROM numbers, generate_series(1, 30) g",
}


def described(site, name):
    return next(each for each in site.worker.api.get("status")["tables"] if each["name"] == name)


def create_without_waiting(site, name, query):
    statement = f"CREATE OR REPLACE DYNAMIC TABLE {name} WITH (freshness = '100 ms') AS {query}"
    site.worker.api.post("sql", sql=statement, settings={"wait_for_refresh": "off"})


@pytest.fixture
def numbers(site):
    stream = site.source(NUMBERS)
    site.table("totals", TOTALS)
    site.worker.configure(state={"memory": "64MB", "checkpoint_interval": "300 ms"})
    return stream


def fill(numbers):
    for number in range(ROWS):
        numbers.insert((number, number % 10, 1))


def assert_totals_go_on(site, run, numbers):
    for _ in range(3):
        numbers.insert((len(numbers.rows), 0, 2))
        site.publish(run, numbers, "totals")
    site.assert_correct("totals")


def test_other_tables_and_commands_go_on_beside_endless_builds(site, numbers):
    site.worker.configure(threads=1)
    fill(numbers)
    run = site.serve()
    for name, query in ENDLESS.items():
        create_without_waiting(site, name, query)
    for name in ENDLESS:
        run.wait_until(lambda name=name: described(site, name)["cpu_share"] > 0.1, f"{name} to run")
    assert_totals_go_on(site, run, numbers)
    assert described(site, "totals")["cpu_share"] < described(site, "series")["cpu_share"]

    run.stop()
    run = site.worker.serve()

    assert_totals_go_on(site, run, numbers)
    assert 'table "totals": built' not in run.stderr
    for name in ENDLESS:
        assert described(site, name)["state"] == "building"
        site.worker.sql(f"DROP DYNAMIC TABLE {name}")
    run.wait_until(lambda: site.worker.api.get("status")["tables"][0]["healthy"], "all to be well")


def test_a_table_that_falls_behind_says_so_and_can_be_replaced(site, numbers):
    site.worker.configure(threads=1)
    run = site.serve()
    create_without_waiting(site, "heavy", ENDLESS["self_join"])
    site.wait("heavy")
    fill(numbers)
    assert_totals_go_on(site, run, numbers)
    run.wait_until(lambda: described(site, "heavy")["late"], "the table to be late")
    run.wait_until(lambda: "keep up" in described(site, "heavy")["detail"], "it to name the cause")
    heavy = described(site, "heavy")
    assert not heavy["healthy"]
    assert heavy["backlog_rows"] > 0
    assert_mentions(heavy["hint"], "EXPLAIN ANALYZE")
    assert described(site, "totals")["backlog_rows"] == 0
    assert re.search(
        r"heavy .* [kM]?B \| +[1-9]\d*%", site.worker.command("status", status=1).stdout
    )

    create_without_waiting(site, "heavy", "SELECT id, 1 / (n - 1) AS inverse FROM numbers")
    site.await_table(run, "heavy", "failed")
    outcome = site.worker.command("wait", "heavy", "--timeout", "20s", status=1).stderr
    assert "division by zero" in outcome
    assert "timed out" not in outcome

    site.worker.sql(
        "ALTER DYNAMIC TABLE heavy AS SELECT k, sum(n) AS total FROM numbers GROUP BY k"
    )

    assert sorted(site.rows("heavy")) == sorted(site.target.rows("SELECT k, total FROM totals"))


def test_explain_analyze_shows_each_operators_costs(site, numbers):
    site.worker.configure(threads=3)
    site.table(
        "pairs",
        "SELECT a.n, count(*) AS pairs FROM numbers a JOIN numbers b ON a.k = b.id GROUP BY a.n",
    )
    site.table("varying", "SELECT k, random() < 2 AS always FROM numbers")
    fill(numbers)
    site.serve()

    text = "\n".join(line for (line,) in site.select("EXPLAIN ANALYZE DYNAMIC TABLE pairs"))

    def costs(operator):
        found = re.search(rf"-> {operator}.*\(rows=(\d+) state=(.+) cpu=([\d.]+) ms\)(.*)", text)
        assert found, text
        return found.groups()

    rows, state, cpu_ms, _ = costs("(?:Inner join|Join)")
    assert 0 < int(rows) <= ROWS  # equal rows can be merged into one
    assert state != "0 B"
    assert float(cpu_ms) > 0
    assert costs("Scan")[:2] == (str(ROWS), "0 B")
    assert costs("Aggregate")[3] == ", after an exchange"
    assert "Shards: 3" in text
    assert_mentions(json.dumps(site.select("EXPLAIN (ANALYZE) varying")), "Full refresh", "Shards")
    assert "rows=" not in str(site.select("EXPLAIN (ANALYZE off) DYNAMIC TABLE pairs"))
    assert_mentions(site.refusal("EXPLAIN ANALYZE SELECT 1"), "only for a running table")
    assert_mentions(site.refusal("EXPLAIN ANALYZE DYNAMIC TABLE pair"), "pairs")
