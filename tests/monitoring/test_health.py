"""Tests that the API, the metrics, the catalog and `status` agree on lag and health.

None of them may report a stale table as healthy.
"""

import json
import os
import resource
import signal
from contextlib import contextmanager

import pytest

from rig.events import Table
from rig.freshet import Worker
from rig.process import wait_until
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

GRACE_S = 10
OTHERS = Table("others", {"id": "int"}, ("id",))

# wait_here() blocks its caller while the table `closed` has a row. A lock would not do, because the
# worker's lock timeout would end the wait.
BARRIER = """
    CREATE TABLE closed (); INSERT INTO closed DEFAULT VALUES;
    CREATE FUNCTION public.wait_here() RETURNS int LANGUAGE plpgsql AS $$
    BEGIN
      WHILE EXISTS (TABLE public.closed) LOOP PERFORM pg_sleep(0.1); END LOOP;
      RETURN 1;
    END $$;
    CREATE FUNCTION public.hold() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN PERFORM public.wait_here(); RETURN NULL; END $$
"""


def metrics(worker):
    lines = worker.api.request("GET", "/metrics").body.decode().splitlines()
    samples = (line.rpartition(" ") for line in lines if line[0] != "#")
    return {name: float(value) for name, _, value in samples}


def health(worker, path=""):
    return worker.api.request("GET", f"/health{path}").status


def by_name(report):
    return {item["name"]: item for item in report["tables"]}


def catalog(site, relation="dynamic_tables", name="table_name"):
    """Returns, by name, whether the catalog calls each item healthy, and its lag in seconds."""
    query = f"SELECT {name}, healthy, extract(epoch FROM lag) FROM freshet.{relation}"
    return {name: (well == "t", float(lag)) for name, well, lag in site.target.rows(query)}


def await_unhealthy(site, run, *names):
    """Waits until exactly these tables are unhealthy in the API, and checks the other reports."""

    def unhealthy_in_api():
        tables = by_name(site.worker.api.get("tables"))
        return {name for name, table in tables.items() if not table["healthy"]}

    def unhealthy_in_catalog():
        return {name for name, (is_well, _) in catalog(site).items() if not is_well}

    run.wait_until(lambda: unhealthy_in_api() == set(names), f"{names} to be unwell", 40)
    run.wait_until(lambda: unhealthy_in_catalog() == set(names), "the catalog to agree")
    status = int(bool(names))
    report = json.loads(site.worker.command("status", "--json", status=status).stdout)
    without_listener = site.worker.clone(site.worker.file.parent / f"clone{os.urandom(4).hex()}")
    read = json.loads(without_listener.command("status", "--json", status=status).stdout)
    assert (report["from"], read["from"]) == ("worker", "catalog")
    sampled = metrics(site.worker)
    for name, table in by_name(report).items():
        task = site.worker.api.request("GET", f"/connectors/{name}/status").json["tasks"][0]
        verdicts = [
            table["healthy"],
            by_name(read)[name]["healthy"],
            sampled[f'freshet_table_healthy{{table="{name}"}}'] == 1,
            "trace" not in task,
        ]
        assert verdicts == [name not in names] * 4, name
    assert health(site.worker) == (503 if names else 200)
    assert health(site.worker, "/ready") == health(site.worker, "/live") == 200
    return by_name(report)


def await_worker_trouble(site, run, *words):
    def reason():
        return site.worker.api.get("worker").get("reason") or ""

    run.wait_until(lambda: words[0] in reason(), f"the worker to say {words[0]!r}", 40)
    assert_mentions(site.worker.command("status", status=1).stdout, "is unwell", *words)
    assert (health(site.worker), health(site.worker, "/ready")) == (503, 200)
    assert metrics(site.worker)["freshet_worker_healthy"] == 0


def test_late_tables_are_called_late_and_no_others(site, freshet, tmp_path):
    items, others = site.source(ITEMS), site.source(OTHERS)
    items.insert((1, "a", 5))
    others.insert((1,))
    site.table("hung", TOTALS, group="held")
    site.table("failing", "SELECT id, 10 / v AS part FROM items", refresh_mode="full")
    site.table("quick", TOTALS)
    site.table("idle", "SELECT count(*) FROM others")
    site.table("paused", TOTALS)
    site.table("hourly", TOTALS, freshness="1 hour")
    site.table("unread", TOTALS, freshness="downstream")
    site.target.execute(BARRIER)
    site.worker.configure(state={"checkpoint_interval": "1 second"})
    run = site.serve()
    create = "CREATE DYNAMIC TABLE {} WITH ({}) AS " + TOTALS
    site.worker.sql(create.format("yearly", "schedule = '0 0 29 2 *'"))
    site.worker.sql(create.format("scheduled", "schedule = '1 seconds', \"group\" = 'held'"))
    site.worker.command("pause", "paused")
    site.target.execute(
        f"CREATE TRIGGER hold BEFORE UPDATE ON {site.storage('hung')} EXECUTE FUNCTION hold()"
    )
    first = "SELECT wait_here(), count(*) FROM others"
    site.worker.define_table("first", first, refresh_mode="full", freshness="1 hour")
    site.worker.api.post("reload")
    items.insert((2, "a", 0))
    site.send()

    # Kafka answers this worker's metadata requests, but delays its fetches for 50 seconds.
    slow = Worker(freshet, tmp_path / "slow", site.name, site.kafka.brokers, site.oracle.conninfo)
    slow.configure(kafka={"properties": ["fetch.min.bytes=1000000", "fetch.wait.max.ms=50000"]})
    slow.define_source(ITEMS)
    slow.define_table("totals", TOTALS)
    slow_run = slow.serve()

    late = ("hung", "scheduled", "first")
    tables = await_unhealthy(site, run, *late, "failing")
    assert [tables[name]["state"] for name in late] == ["late", "late", "building"]
    assert {name for name in tables if tables[name]["late"]} == {*late, "failing"}
    shown = site.worker.command("status", status=1).stdout
    assert_mentions(shown, 'table "hung" is late', "freshet.refresh_activity")
    assert tables["quick"]["lag_ms"] == tables["idle"]["lag_ms"] == 0
    assert 'table "quick" is late' not in run.stderr
    slow_run.wait_until(lambda: health(slow) == 503, "the backlog to be late")
    assert_mentions(slow.command("status", status=1).stdout, "is late", '"items" has a backlog')
    slow_run.kill()

    run.kill()
    run = site.worker.serve()
    lags = {
        name: table["lag_ms"]
        for name, table in await_unhealthy(site, run, *late, "failing").items()
    }
    for name in (*late, "failing", "paused", "unread", "yearly"):
        assert min(lags[name] / 1000, catalog(site)[name][1]) > GRACE_S, name

    site.target.execute("DELETE FROM closed")
    items.delete((2, "a", 0))
    site.worker.command("resume", "paused")
    site.wait()
    assert await_unhealthy(site, run)["hung"]["lag_ms"] == 0
    site.assert_correct()


@contextmanager
def frozen_sessions(database):
    """Freezes the worker's PostgreSQL backends, so its connections stay open but get no answer."""
    query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database()"
    pids = [int(pid) for (pid,) in database.rows(f"{query} AND application_name LIKE 'freshet:%'")]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("how", ["stops", "hangs"])
def test_an_idle_worker_notices_that_postgresql_is_gone(site, postgres, how):
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)
    run = site.serve()
    with postgres.stopped() if how == "stops" else frozen_sessions(site.target):
        cause = "connection" if how == "stops" else "does not answer"
        await_worker_trouble(site, run, "cannot write to the target", cause)
        totals = site.worker.api.get("tables/totals")
        assert (totals["state"], totals["lag_ms"] > 0) == ("blocked", True)
        assert metrics(site.worker)["freshet_worker_target_reachable"] == 0
    assert await_unhealthy(site, run)["totals"]["lag_ms"] == 0


def test_lag_grows_without_kafka_or_a_worker_and_ends_with_the_restart(site, kafka):
    items = site.source(ITEMS)
    items.insert((1, "a", 5))
    site.table("totals", TOTALS)
    site.table("paused", TOTALS)
    run = site.serve()
    site.worker.command("pause", "paused")
    with kafka.stopped():
        tables = await_unhealthy(site, run, "totals")
        assert tables["totals"]["lag_ms"] > 0
        run.kill()
        run = site.worker.serve()
        source = site.worker.api.get("sources/items")
        assert not source["healthy"]
        assert source["lag_ms"] > tables["totals"]["lag_ms"]
        assert site.worker.api.get("tables/totals")["lag_ms"] > tables["totals"]["lag_ms"]
        run.stop()
    kafka.read(items.topic, 1)  # a restarted broker answers before its partitions have a leader
    wait_until(lambda: catalog(site)["totals"][1] > GRACE_S + 1, "the lag to pass the grace")

    run = site.worker.serve()
    assert "All is well" in site.worker.command("status").stdout
    assert "is late" not in run.stderr
    await_unhealthy(site, run)

    # A dead worker's last report stops counting as healthy after the grace period.
    run.kill()
    site.target.execute(f"UPDATE freshet.workers SET seen_at = seen_at - interval '{GRACE_S} s'")
    assert {name: well for name, (well, _) in catalog(site).items()} == {
        "totals": False,
        "paused": True,
    }
    is_well, lag_s = catalog(site, "sources", "source_name")["items"]
    assert (is_well, lag_s > GRACE_S) == (False, True)


def test_a_scheduled_run_that_was_missed_is_made_up(site):
    items = site.source(ITEMS)
    items.insert((1, "a", 5))
    run = site.serve()
    site.worker.sql(f"CREATE DYNAMIC TABLE yearly WITH (schedule = '0 0 29 2 *') AS {TOTALS}")
    items.insert((2, "a", 6))
    site.send()
    run.wait_until(lambda: site.worker.api.get("tables/yearly")["lag_ms"] > 0, "the change")
    run.stop()
    ago = "now() - interval '8 years'"
    site.target.execute(
        f"UPDATE freshet.statuses SET behind_since = {ago};"
        f"UPDATE freshet.publications SET current_at = {ago}"
    )
    run = site.worker.serve()
    run.wait_until(lambda: site.rows("yearly") == [("a", "2", "11", "5")], "the refresh", 30)


def test_failing_checkpoints(site):
    items = site.source(ITEMS)
    site.table("totals", TOTALS)
    site.worker.configure(state={"checkpoint_interval": "100 ms"})
    run = site.serve()
    pid, unlimited = run.process.pid, resource.RLIM_INFINITY
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, unlimited))
    items.insert((1, "a", 5))
    site.send()
    await_worker_trouble(site, run, "checkpoints fail", "state folder")
    assert metrics(site.worker)["freshet_worker_checkpoint_failing"] == 1
    written = "SELECT FROM freshet.dynamic_tables WHERE worker_reason LIKE 'checkpoints fail%'"
    run.wait_until(lambda: site.target.rows(written), "the catalog to say so")
    assert_mentions(site.second_worker().command("status", status=1).stdout, "checkpoints fail")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    run.wait_until(lambda: health(site.worker) == 200, "a checkpoint to work")


def test_a_failing_backup(site):
    site.source(ITEMS).insert((1, os.urandom(2000).hex(), 5))
    site.kafka.create_topic(
        f"{site.name}-backup-items", cleanup_policy="compact", max_message_bytes="500"
    )
    site.worker.configure(state={"backup": "on", "checkpoint_interval": "100 ms"})
    await_worker_trouble(site, site.serve(), 'cannot back up source "items"')


def test_a_definition_that_no_longer_fits(site):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    run = site.serve()
    site.worker.sql("CREATE DYNAMIC TABLE above AS SELECT sum(n) FROM totals")
    run.stop()
    (site.worker.definitions / "totals.conf").unlink()
    run = site.worker.serve()
    await_worker_trouble(site, run, '"above" is not running', "drop it")
    site.worker.sql("DROP DYNAMIC TABLE above")
    run.wait_until(lambda: health(site.worker) == 200, "it to be well")
    noted = "SELECT FROM freshet.workers w JOIN freshet.source_statuses USING (instance)"
    noted += " WHERE w.reason IS NOT NULL"
    run.wait_until(lambda: not site.target.rows(noted), "the catalog to agree")
    site.second_worker().command("status")


def test_tables_that_lack_rows(site):
    items = site.source(ITEMS)
    items.insert((1, "a", 5), (2, "a", 0))
    site.table("ratios", "SELECT id, 10 / v AS ratio FROM items", on_error="skip")
    site.table("above", "SELECT count(*) FROM ratios")
    site.table("paused", TOTALS)
    run = site.serve()
    site.worker.command("pause", "paused")
    site.target.execute(f"TRUNCATE {site.storage('paused')}")
    tables = await_unhealthy(site, run, "ratios", "above", "paused")
    assert_mentions(tables["above"]["reason"], '"ratios"', "division by zero")
    assert_mentions(tables["paused"]["hint"], "Resume")
    items.delete((2, "a", 0))
    site.worker.command("resume", "paused")
    site.wait()
    await_unhealthy(site, run)


def test_a_held_table_has_lag_even_without_changes(site):
    site.source(ITEMS).insert((1, "a", 5))
    site.table("totals", TOTALS)
    run = site.serve()
    api = site.worker.api
    api.request("PUT", "/connectors/items/pause")
    run.wait_until(lambda: api.get("tables/totals")["lag_ms"] > 0, "lag", 20)
    api.request("PUT", "/connectors/items/resume")
    assert await_unhealthy(site, run)["totals"]["lag_ms"] == 0


def test_a_flow_that_no_worker_runs(site):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    site.worker.configure(cluster={"enable": True})
    workers = [site.worker]
    run = site.serve()
    workers.append(site.second_worker())
    runs = [run, workers[1].serve()]
    run.wait_until(lambda: all(health(worker) == 200 for worker in workers), "both to be well")
    owner = int(site.worker.api.get("tables/totals")["worker"] == workers[1].api.url)
    survivor = workers[1 - owner]

    runs[owner].kill()
    site.target.execute(f"DELETE FROM freshet.members WHERE url = '{workers[owner].api.url}'")
    wait_until(lambda: metrics(survivor).get("freshet_worker_unassigned") == 2, "the count", 9)
    assert (health(survivor), health(survivor, "/ready")) == (503, 200)
    [totals] = json.loads(survivor.command("status", "--json", status=1).stdout)["tables"]
    assert (totals["healthy"], totals["lag_ms"]) == (False, None)
