"""Runs the tutorials of Hologres and Apache Cloudberry on real Debezium, Kafka and PostgreSQL."""

from datetime import date, timedelta

import psycopg
import pytest

from support.compare import assert_mentions, assert_same_rows
from support.hologres import NEW_USERS, ORDERS, PER_DAY, PER_USER, USERS

BINLOG = "WITH (binlog_level = 'replica', binlog_ttl = '86400')"


def state_of(site):
    return site.target.rows("SELECT state, refresh_mode FROM freshet.dynamic_tables")[0]


def test_hologres_aggregate(live):
    site, sql, name = live.site, live.site.worker.sql, "dt_user_orders_agg"
    live.upstream.execute(ORDERS)
    live.capture()
    live.write("orders", "INSERT INTO orders VALUES (1, 7, 'Ann', 9.5), (2, 7, 'Ann', 2.25)", 2)
    run = site.worker.serve()
    assert_mentions(" ".join(sql(f"{ORDERS} {BINLOG}")["notices"]), "binlog_level")
    assert_mentions(site.refusal("INSERT INTO orders VALUES (3)"), "upstream")
    sql(
        f"CREATE DYNAMIC TABLE {name} WITH (auto_refresh_mode = 'incremental',"
        " freshness = '5 minutes', auto_refresh_enable = true, base_table_cdc_format = 'stream',"
        f" computing_resource = 'serverless') AS {PER_USER}"
    )
    sql(f"COMMENT ON TABLE {name} IS 'Orders by user'")
    sql(f"COMMENT ON COLUMN {name}.total_price IS 'it''s in yuan'")
    comments = f"SELECT obj_description(t), col_description(t, 4) FROM to_regclass('{name}') t"
    assert site.target.rows(comments) == [("Orders by user", "it's in yuan")]
    assert_same_rows(site.rows(name), live.upstream.rows(PER_USER))

    sql(f"ALTER DYNAMIC TABLE {name} SET (freshness = '100 ms')")
    live.write("orders", "UPDATE orders SET price = 1 WHERE order_id = 1")
    live.await_equal(run, name, PER_USER)
    history = site.target.rows(
        "SELECT trigger, status, rows_inserted, rows_updated, duration > '0'"
        " FROM freshet.refresh_history ORDER BY refresh_id"
    )
    assert history[0] == ("build", "succeeded", "1", "0", "t")
    assert history[-1] == ("freshness", "succeeded", "0", "1", "t")

    site.worker.command("pause", name)
    before = site.rows(name)
    live.write("orders", "INSERT INTO orders VALUES (3, 8, 'Bo', 4, now())")
    run.stop()
    run = site.worker.serve()
    assert site.select("SELECT count(*) FROM orders") == [("3",)]
    assert (site.rows(name), state_of(site)[0]) == (before, "paused")
    site.worker.command("refresh", name)
    assert_same_rows(site.rows(name), live.upstream.rows(PER_USER))
    site.worker.command("resume", name)
    assert state_of(site) == ("running", "incremental")

    sql(f"ALTER DYNAMIC TABLE {name} SET (auto_refresh_mode = 'full', auto_refresh_enable = false)")
    assert state_of(site) == ("paused", "full")
    live.write("orders", "DELETE FROM orders WHERE order_id = 2")
    sql(f"REFRESH DYNAMIC TABLE {name}")
    assert_same_rows(site.rows(name), live.upstream.rows(PER_USER))
    assert site.target.rows(comments) == [("Orders by user", "it's in yuan")]

    [(ddl,)] = site.select(f"SHOW CREATE DYNAMIC TABLE {name}")
    sql(f"DROP DYNAMIC TABLE {name}")
    assert site.target.rows("SELECT FROM pg_tables WHERE schemaname = 'freshet_data'") == []
    sql(ddl)
    assert_same_rows(site.rows(name), live.upstream.rows(PER_USER))


def test_hologres_partitions(live):
    site, sql = live.site, live.site.worker.sql
    today = date.fromisoformat(live.upstream.value("SELECT current_date"))
    old, gone = today - timedelta(10), today - timedelta(40)

    def register(**days):
        rows = ", ".join(f"({ord(name)}, '{name}', 'west', '{day}')" for name, day in days.items())
        live.write("users", f"INSERT INTO users VALUES {rows}", len(days))

    live.upstream.execute(USERS)
    live.capture()
    register(a=today, b=old, c=gone)
    site.worker.serve()
    sql(f"{USERS} {BINLOG}")
    sql(
        f"CREATE DYNAMIC TABLE {NEW_USERS} LOGICAL PARTITION BY LIST (ds) WITH ("
        " freshness = '10 minutes', auto_refresh_mode = 'auto',"
        " partition_key_time_format = 'yyyy-mm-dd', auto_refresh_partition_active_time = '7 days',"
        f" partition_expiration_time = '30 days') AS {PER_DAY}"
    )
    partitions = (
        "SELECT value, state FROM freshet.partitions WHERE starts_at IS NOT NULL ORDER BY 1"
    )
    assert site.target.rows(partitions) == [(str(old), "inactive"), (str(today), "active")]

    register(d=today, e=old)
    sql(f"REFRESH DYNAMIC TABLE {NEW_USERS} PARTITION (ds = '{today}')")
    names = f"SELECT user_name FROM {NEW_USERS} WHERE ds = '{today}' ORDER BY 1"
    assert site.select(names) == [("a",), ("d",)]
    assert site.target.rows(partitions)[0] == (str(old), "stale")
    sql(f"REFRESH DYNAMIC TABLE {NEW_USERS} PARTITION (ds = '{old}')")
    assert_same_rows(site.rows(NEW_USERS), live.upstream.rows(f"{PER_DAY} WHERE user_name <> 'c'"))


def test_cloudberry(live):
    site, sql = live.site, live.site.worker.sql
    live.upstream.execute("CREATE TABLE t1 (a int, b int, c int)")
    live.capture()
    for n in (10, 5):
        live.write("t1", f"INSERT INTO t1 SELECT i, i + 1, i + 2 FROM generate_series(1, {n}) i", n)
    site.worker.serve()
    sql("CREATE TABLE t1(a int, b int, c int) distributed by (b)")

    query = "SELECT a, b, sum(c) FROM t1 GROUP BY a, b"
    sql(f"CREATE DYNAMIC TABLE dt0 SCHEDULE '5 * * * *' AS {query} WITH NO DATA DISTRIBUTED BY(b)")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        site.target.rows("TABLE dt0")
    task = (
        "SELECT * FROM pg_task WHERE jobname LIKE 'gp_dynamic_table_refresh%'"
        " AND command LIKE '%dt0'"
    )
    [job] = site.select(task)
    assert (job[1], job[2], job[7]) == ("5 * * * *", "REFRESH DYNAMIC TABLE public.dt0", "t")
    assert site.select("SELECT extract(minute FROM next_run) FROM freshet.tasks") == [("5",)]

    sql("CREATE DYNAMIC TABLE dt_schedule SCHEDULE '1 2 3 4 5' AS SELECT * FROM t1")
    schedule = "SELECT pg_catalog.pg_get_dynamic_table_schedule('dt_schedule'::regclass::oid)"
    assert site.select(schedule) == [("1 2 3 4 5",)]
    sql("DROP DYNAMIC TABLE dt_schedule")

    sql("REFRESH DYNAMIC TABLE dt0")
    assert_same_rows(site.select("SELECT * FROM dt0"), live.upstream.rows(query))
    sql("REFRESH DYNAMIC TABLE dt0 WITH NO DATA")
    assert_mentions(site.refusal("SELECT * FROM dt0"), "has not been populated")
    sql("DROP DYNAMIC TABLE dt0")
    assert site.select(task) == []

    sql("CREATE DYNAMIC TABLE dt1 AS SELECT * FROM t1 WHERE a = 1 DISTRIBUTED BY(b)")
    sql("ANALYZE dt1")
    sql("SET enable_answer_query_using_materialized_views = ON")
    plan = site.select("EXPLAIN(COSTS OFF, VERBOSE) SELECT * FROM t1 WHERE a = 1")
    assert_mentions(plan[0][0], "dynamic table dt1", "ms behind")
    assert site.select("SELECT * FROM t1 WHERE a = 1") == [("1", "2", "3")] * 2
