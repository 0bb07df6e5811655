"""Tests that a change of some dynamic tables leaves the other tables and the sources running."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.events import Table
from support.compare import assert_same_rows
from support.tables import ITEMS, TOTALS

FRESH = "freshness = '100 ms'"
INSTANCES = "SELECT DISTINCT instance FROM freshet.workers"


@pytest.fixture
def stream(site):
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6), (3, "b", 7))
    return stream


def create(site, name, query, options=FRESH):
    site.worker.sql(f"CREATE OR REPLACE DYNAMIC TABLE {name} WITH ({options}) AS {query}")


def test_a_statement_touches_and_logs_only_its_own_tables(site, stream, postgres):
    for number in range(20):
        site.table(f"bystander{number}", TOTALS)
    site.target.execute(f"ALTER DATABASE {site.target.name} SET log_statement = 'all'")
    run = site.serve()
    create(site, "bystander_full", "SELECT g, max(v) FROM items GROUP BY g", "refresh_mode = full")
    site.await_heartbeats(run)

    # A row's xmin changes with any write, such as that of a fencing token or a status.
    records = (
        "SELECT id, p.xmin, s.xmin FROM freshet.publications p"
        " JOIN freshet.statuses s ON s.table_id = p.id ORDER BY id"
    )
    sessions = (
        "SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name LIKE 'freshet:%'"
    )
    server_log = postgres.folder / "server.log"
    before, pids = site.target.rows(records), set(site.target.rows(sessions))
    logged, sent = len(run.stderr), len(server_log.read_bytes())

    create(site, "mine", TOTALS)
    site.worker.sql("ALTER DYNAMIC TABLE mine SET (freshness = '1 second')")
    site.worker.sql("ALTER DYNAMIC TABLE mine AS SELECT sum(v) FROM items")
    site.worker.sql("ALTER DYNAMIC TABLE mine RENAME TO mine_too")
    site.worker.define_table("mine_filed", TOTALS)
    site.worker.api.post("reload")
    site.wait("mine_too", "mine_filed")
    assert site.rows("mine_too") == [("18",)]
    (site.worker.definitions / "mine_filed.conf").unlink()
    site.worker.api.post("reload")
    site.await_table(run, "mine_filed", "paused")
    site.worker.sql("DROP DYNAMIC TABLE mine_too, mine_filed")

    assert site.target.rows(records) == before
    assert pids <= set(site.target.rows(sessions))
    named = set(re.findall(r'(?:table|source) "(\w+)"', run.stderr[logged:]))
    assert named == {"mine", "mine_too", "mine_filed"}
    statements = server_log.read_bytes()[sent:]
    assert b"mine_too" in statements
    assert b"bystander" not in statements


def test_any_series_of_changes_keeps_every_table_right(site, stream):
    other = site.source(Table("other", ITEMS.columns, ITEMS.key))
    other.insert((1, "x", 1))
    run = site.serve()
    instances = site.target.rows(INSTANCES)
    queries = {}
    numbers = iter(range(10, 1000))

    def check():
        number = next(numbers)
        stream.insert((number, "ab"[number % 2], number))
        other.insert((number, "x", -number))
        site.wait()
        site.oracle.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        stream.copy_to(site.oracle)
        other.copy_to(site.oracle)
        for name, query in queries.items():
            site.oracle.execute(f"CREATE VIEW {name} AS {query}")
            assert_same_rows(site.rows(name), site.oracle.rows(f"TABLE {name}"), name)

    def define(name, query, options=""):
        create(site, name, query, f"{FRESH}, {options}" if options else FRESH)
        queries[name] = query
        check()

    def drop(name):
        site.worker.sql(f"DROP DYNAMIC TABLE {name}")
        del queries[name]
        check()

    define("a", "SELECT id, g, v FROM items")
    define("b", "SELECT g, sum(v) AS v FROM a GROUP BY g")  # a gains its first reader
    define("c", "SELECT count(*) FROM other", "group = 'one'")
    define("b", queries["b"], "group = 'one'")  # two flows merge
    define("a", "SELECT id, g, 2 * v AS v FROM items")  # and so b changes, in its group
    define("f", "SELECT b.g, max(o.v) AS v FROM b, other o GROUP BY 1", "refresh_mode = full")
    define("h", "SELECT count(*), min(v) FROM f", "refresh_mode = full")
    define("f", "SELECT g, max(v) AS v FROM b GROUP BY 1", "refresh_mode = full")
    drop("h")
    define("f", queries["f"], "refresh_mode = full, description = 'drops its unused copy'")
    copies = "SELECT count(*) FROM freshet.publications WHERE schema_name = 'freshet_data'"
    assert site.target.value(copies) == "1"
    drop("c")  # the flows split
    drop("f")
    drop("b")  # a loses its last reader
    define("d", "SELECT max(v) FROM a")
    assert site.target.rows(INSTANCES) == instances

    run.stop()
    run = site.worker.serve()
    check()
    assert "built" not in run.stderr


def test_a_change_of_options_needs_no_build(site, stream):
    run = site.serve()
    create(site, "inverse", "SELECT id, 100 / v AS v FROM items")
    create(site, "total", "SELECT sum(v) FROM inverse")
    stream.insert((4, "b", 0), (5, "b", 1))
    site.send()
    site.await_table(run, "total", "blocked")
    builds = run.stderr.count("built")
    site.worker.sql("ALTER DYNAMIC TABLE inverse SET (on_error = 'skip')")
    run.wait_until(lambda: site.rows("total") == [("150",)], "the reader to go on")
    assert run.stderr.count("built") == builds


def test_drop_waits_for_no_refresh_and_no_other_statement(site, stream):
    site.target.execute(
        """
        CREATE TABLE gate (is_closed boolean); INSERT INTO gate VALUES (false);
        CREATE FUNCTION pass(n bigint) RETURNS bigint LANGUAGE plpgsql AS $$ BEGIN
          WHILE (TABLE public.gate) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN n; END $$
        """
    )
    slow = "SELECT public.pass(sum(v)) FROM items"  # volatile, so it is always due
    run = site.serve()
    for name in ("doomed", "paused"):
        create(site, name, slow)
    site.target.execute("UPDATE gate SET is_closed = true")

    def refreshes():
        query = "SELECT table_name, pid, refresh_start FROM freshet.refresh_activity"
        return {name: rest for name, *rest in site.target.rows(query)}

    with ThreadPoolExecutor() as pool:
        try:
            run.wait_until(lambda: len(refreshes()) == 2, "two slow refreshes")
            waiting = [pool.submit(create, site, "created", slow)]
            run.wait_until(lambda: len(refreshes()) == 3, "three slow refreshes")
            waiting.append(pool.submit(site.worker.sql, "ALTER DYNAMIC TABLE paused SUSPEND"))
            run.wait_until(lambda: site.target.rows("TABLE freshet.holds"), "the pause")
            others = {name: rest for name, rest in refreshes().items() if name != "doomed"}
            site.worker.sql("DROP DYNAMIC TABLE doomed")
            assert refreshes() == others
            assert not any(statement.done() for statement in waiting)
        finally:
            site.target.execute("UPDATE gate SET is_closed = false")
        for statement in waiting:
            statement.result()
    assert site.rows("paused") == site.rows("created") == [("18",)]
    assert site.target.value("SELECT to_regclass('doomed')") is None


def test_drop_ends_a_refresh_that_the_worker_cannot_cancel(site, stream):
    """The session stands for a refresh on another worker of a cluster."""
    site.serve()
    create(site, "totals", TOTALS)
    with site.target.connect() as other:
        other.execute("BEGIN")
        other.execute(
            "SELECT set_config('application_name', instance, true),"
            " pg_advisory_xact_lock_shared(1718773107, id) FROM freshet.publications FOR UPDATE"
        )
        site.worker.sql("DROP DYNAMIC TABLE totals")
        other.close()
    assert site.target.value("SELECT to_regclass('totals')") is None
