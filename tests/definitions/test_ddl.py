"""Tests creating, changing and dropping definitions while a worker runs."""

import signal

import pytest

from rig.events import Table
from rig.postgres import text_rows
from support.background import repeating
from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

FRESH = "WITH (freshness = '100 ms')"
INDEXES = (
    "SELECT substring(indexdef FROM 'USING.*') FROM pg_indexes"
    " WHERE schemaname = 'freshet_data' AND indexname !~ 'pkey' ORDER BY 1"
)


@pytest.fixture
def stream(site):
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5), (2, "a", 6), (3, "b", 7))
    return stream


def reload(run, outcome="reloaded"):
    count = run.stderr.count(outcome)
    run.send_signal(signal.SIGHUP)
    run.wait_until(lambda: run.stderr.count(outcome) > count, outcome)


def test_statements_persist_and_drop_names_its_dependants(site, stream):
    run = site.serve()
    site.worker.sql(f"CREATE DYNAMIC TABLE totals {FRESH} AS {TOTALS}")
    site.worker.sql(f"CREATE DYNAMIC TABLE above {FRESH} AS SELECT sum(total) FROM totals")
    assert_mentions(site.refusal(f"CREATE DYNAMIC TABLE totals AS {TOTALS}"), "already exists")
    run.kill()
    site.worker.delete_state()
    stream.insert((4, "b", 2))
    site.serve()
    assert site.rows("above") == [("20",)]

    site.target.execute("CREATE VIEW mine AS TABLE above")
    assert_mentions(site.refusal("DROP DYNAMIC TABLE totals"), "above", "CASCADE")
    assert_mentions(site.refusal("DROP DYNAMIC TABLE above"), "mine", "CASCADE")
    site.worker.sql("ALTER DYNAMIC TABLE above RENAME TO grand")
    stream.insert((5, "c", 1))
    site.wait()
    assert site.rows("mine") == site.rows("grand") == [("21",)]
    site.worker.sql("DROP DYNAMIC TABLE totals CASCADE")
    for relation in ("dynamic_tables", "definitions", "progress", "refreshes", "tasks"):
        assert site.target.rows(f"TABLE freshet.{relation}") == []
    assert site.target.value("SELECT to_regclass('mine')") is None


def test_files_are_changed_only_by_themselves(site, stream):
    site.table("totals", TOTALS)
    run = site.serve()
    for statement in ("DROP DYNAMIC TABLE totals", "ALTER DYNAMIC TABLE totals AS SELECT 1"):
        assert_mentions(site.refusal(statement), "totals.conf")

    site.worker.define_table("totals", "SELECT nothing FROM items")
    reload(run, "keeping the running definitions")
    stream.insert((4, "b", 2))
    site.wait()
    site.assert_correct()

    site.table("totals", "SELECT g, max(v) FROM items GROUP BY g")
    reload(run)
    site.wait()
    site.assert_correct()
    (site.worker.definitions / "totals.conf").unlink()
    reload(run)
    assert_mentions(site.await_table(run, "totals", "paused"), "removed")
    site.assert_correct()


def test_a_reader_sees_one_whole_version_at_a_time(site, stream):
    stream.insert(*((n, f"g{n % 50}", n) for n in range(10, 20_000)))
    run = site.serve()
    versions = [
        "SELECT id, 1 AS version FROM items",
        "SELECT id, 2 AS version FROM items",
        "SELECT id, 3 AS version, g FROM items",
        "SELECT v::numeric, id, 4 AS version FROM items",
    ]
    seen = set()

    def poll(relation):
        query = f"SELECT min(version), max(version), count(*) FROM {relation}"
        return lambda connection: seen.update(text_rows(connection, query))

    site.worker.sql(f"CREATE DYNAMIC TABLE t {FRESH} AS {versions[0]}")
    site.target.execute("CREATE VIEW mine AS SELECT id, version FROM t")
    with repeating(site.target, poll("t"), poll("mine"), pause_s=0.002):
        for number, query in enumerate(versions[1:], 2):
            verb = "ALTER" if number % 2 else "CREATE OR REPLACE"
            site.worker.sql(f"{verb} DYNAMIC TABLE t AS {query}")
            run.wait_until(lambda n=number: any(r[0] == str(n) for r in set(seen)), "the version")
    assert seen == {(n, n, str(len(stream.rows))) for n in "1234"}


def test_the_old_version_stays_fresh_until_the_new_one_is_built(site, stream):
    late = site.source(Table("late", {"id": "int"}, ("id",)), 0, topic=f"{site.name}-late")
    late.topic = f"{site.name}-late"  # of no connector, so that it is not taken for empty
    run = site.serve()
    site.worker.sql(f"CREATE DYNAMIC TABLE t {FRESH} AS SELECT sum(v) FROM items")
    done = site.worker.sql("ALTER DYNAMIC TABLE t AS SELECT sum(v) FROM items JOIN late USING (id)")
    assert_mentions(done["notices"][0], "not published yet")
    stream.insert((4, "b", 2))
    site.send()
    run.wait_until(lambda: site.rows("t") == [("20",)], "the old version to refresh")

    run.kill()
    run = site.worker.serve()
    assert site.rows("t") == [("20",)]
    site.kafka.create_topic(late.topic)
    late.insert((3,))
    site.send()
    run.wait_until(lambda: site.rows("t") == [("7",)], "the new version")


def test_what_was_declared_or_built_on_it_survives_a_change(site, stream):
    role, comment = f"{site.name}_reader", "'); DROP TABLE x; --"
    site.target.execute(f"CREATE ROLE {role}; CREATE ROLE {role}2")
    site.serve()
    sql = site.worker.sql
    sql(f"CREATE DYNAMIC TABLE t WITH (indexes='g, (total DESC, n)', description='a') AS {TOTALS}")
    sql(f"GRANT SELECT ON t TO {role}")
    sql(f"COMMENT ON COLUMN t.total IS $${comment}$$")
    site.target.execute(f"GRANT SELECT ON t TO {role}2; CREATE VIEW mine AS SELECT g, total FROM t")
    assert_mentions(site.refusal("GRANT SELECT ON t TO nobody"), "nobody")
    assert_mentions(site.refusal("COMMENT ON COLUMN t.nothing IS 'x'"), "nothing")
    assert_mentions(site.refusal("ALTER DYNAMIC TABLE t AS SELECT 'a' g, 1 n, 'x' total"), "mine")

    sql("ALTER DYNAMIC TABLE t AS SELECT sum(v * 2) AS total, g, 1 AS n FROM items GROUP BY g")
    facts = (
        f"SELECT has_table_privilege('{role}', t, 'SELECT'),"
        f" has_table_privilege('{role}2', t, 'SELECT'), obj_description(t), col_description(t, 1)"
        " FROM to_regclass('t') t"
    )
    assert site.target.rows(facts) == [("t", "t", "a", comment)]
    assert site.target.rows(INDEXES) == [("USING btree (g)",), ("USING btree (total DESC, n)",)]
    assert sorted(site.rows("mine")) == [("a", "22"), ("b", "14")]

    sql(f"REVOKE SELECT ON t FROM {role}")
    sql("ALTER DYNAMIC TABLE t SET (indexes = 'hash (g)')")
    sql("COMMENT ON TABLE t IS NULL")
    assert site.target.rows(facts) == [("f", "t", None, comment)]
    assert site.target.rows(INDEXES) == [("USING hash (g)",)]


def test_a_file_gains_an_index_without_a_build(site, stream):
    site.table("totals", TOTALS)
    site.catch_up()
    site.table("totals", TOTALS, indexes=["total"], column_comments=["g = 'group'"])
    assert "built" not in site.catch_up().stderr
    assert site.target.rows(INDEXES) == [("USING btree (total)",)]
    assert site.target.value("SELECT col_description('totals'::regclass, 1)") == "group"


def test_a_relation_of_the_users_is_never_overwritten(site, stream):
    site.target.execute(
        "CREATE TABLE t (g text PRIMARY KEY, n int8); INSERT INTO t VALUES ('x', 1)"
    )
    site.serve()
    query = "SELECT g, count(*) AS n FROM items GROUP BY g"
    assert_mentions(site.refusal(f"CREATE DYNAMIC TABLE t AS {query}"), "did not create", "adopt")
    assert site.rows("t") == [("x", "1")]
    site.worker.sql(f"CREATE DYNAMIC TABLE t WITH (adopt = true) AS {query}")
    assert sorted(site.rows("t")) == [("a", "2"), ("b", "1")]


def test_history_is_bounded_and_has_failures_and_activity_shows_the_backend(site, stream):
    site.worker.configure(target={"history_size": 3})
    site.table("ratios", "SELECT id, 100 / v AS r FROM items")
    run = site.serve()
    for n in range(10, 16):
        stream.insert((n, "a", 1))
        site.wait()
    assert site.target.value("SELECT count(*) FROM freshet.refresh_history") == "3"

    waiting = (
        "SELECT FROM freshet.refresh_activity JOIN pg_locks USING (pid)"
        " WHERE table_name = 'ratios' AND NOT granted"
    )
    with site.target.connect() as holder:
        holder.execute(f"BEGIN; LOCK {site.storage('ratios')}")
        stream.insert((20, "a", 1))
        site.send()
        run.wait_until(lambda: site.target.rows(waiting), "the refresh to show")
        site.await_table(run, "ratios", "blocked")
    site.wait()
    stream.insert((21, "a", 0))
    site.send()
    site.await_table(run, "ratios", "failed")
    errors = site.target.rows("SELECT error FROM freshet.refresh_history WHERE status = 'failed'")
    assert_mentions(str(errors), "lock timeout", "division by zero")


def test_a_schedule_of_seconds(site, stream):
    run = site.serve()
    site.worker.sql("CREATE DYNAMIC TABLE t SCHEDULE '1 seconds' AS SELECT sum(v) FROM items")
    stream.insert((4, "b", 2))
    site.send()
    run.wait_until(lambda: site.rows("t") == [("20",)], "the schedule to fire")
    assert site.worker.api.get("tables/t/history")["history"][0]["trigger"] == "schedule"
