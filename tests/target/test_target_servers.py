"""Tests targets behind PgBouncer, with a standby, with timeouts, and in other encodings."""

import signal
from contextlib import ExitStack

import pytest

from rig.pgbouncer import PgBouncer
from rig.postgres import Database, Postgres, Standby, install_version, text_rows
from rig.process import HOST, wait_until
from support.compare import assert_mentions
from support.stream import as_values
from support.tables import ITEMS, TOTALS

POOL_SIZE = 6
SLOW_QUERY = "SELECT count(*), length(pg_sleep(0.5)::text) FROM items"

# Lists all the state that a session can keep, except the settings that PgBouncer itself sets for
# each client.
LEFTOVERS = """
    SELECT name FROM pg_settings WHERE source = 'session'
      AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone')
      AND name NOT IN ('transaction_isolation', 'transaction_read_only') -- each begins anew
    UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema()
    UNION ALL SELECT locktype FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'
    UNION ALL SELECT name FROM pg_prepared_statements
    UNION ALL SELECT name FROM pg_cursors
    UNION ALL SELECT pg_listening_channels()
"""


@pytest.fixture
def stream(site):
    items = site.source(ITEMS)
    items.insert((1, "a", 5), (2, "b", 6))
    site.table("totals", TOTALS)
    return items


@pytest.fixture
def pool(site, postgres, scratch):
    """The target database as reached through PgBouncer, which rotates several sessions."""
    with PgBouncer(scratch / f"pgbouncer-{site.name}", postgres) as server:
        pooled = server.pool(site.target)
        site.worker.configure(target={"conninfo": pooled.conninfo})
        yield pooled


def in_every_session(pool, query, count=POOL_SIZE):
    """Runs a query in `count` server sessions, by keeping that many transactions open at once."""
    with ExitStack() as stack:
        connections = [stack.enter_context(pool.connect(options="")) for _ in range(count)]
        for connection in connections:
            stack.enter_context(connection.transaction())
        return [row for connection in connections for row in text_rows(connection, query)]


def test_everything_works_through_pgbouncer_and_leaves_nothing(site, stream, pool, replay):
    site.target.execute(
        "CREATE TABLE mine (g text PRIMARY KEY, n bigint, total bigint, low int);"
        f"ALTER DATABASE {site.name} SET statement_timeout = '400ms'"
    )
    in_every_session(pool, "SELECT")
    site.target.execute(f"ALTER DATABASE {site.name} RESET statement_timeout")
    site.table("parts", TOTALS, partition_by="g")
    site.table("whole", TOTALS, refresh_mode="full")
    site.worker.define_table("slow", SLOW_QUERY, refresh_mode="full")
    site.worker.define_table("filled", TOTALS, target_table="mine")
    site.worker.define_table("coded", "SELECT id, hg_id_encoding_int4(g, 'codes') FROM items")
    site.worker.configure(cluster={"enable": True})
    run = site.serve()
    site.worker.sql("CREATE DYNAMIC TABLE made WITH (freshness = '100 ms') AS TABLE items")
    for key in range(3, 5):
        stream.insert((key, f"g{key}", key))
        site.wait()
        assert site.select("SELECT count(*), length(random()::text) * 0 FROM items") == [
            (str(key), "0")
        ]
    site.assert_correct()
    assert sorted(site.rows("mine")) == sorted(site.rows("totals"))
    assert len(site.rows("codes")) == len(site.rows("made")) == 4
    site.worker.sql("DROP DYNAMIC TABLE made")

    site.target.execute(f"DELETE FROM {site.storage('totals')}")
    site.worker.command("verify", "--repair", "totals", "parts", "whole")
    site.assert_correct()
    definitions = (
        f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t WITH (refresh_mode = 'full') AS {TOTALS}"
    )
    events = {"items": as_values(stream.writer.insert((1, "a", 5)))}
    replay.run(definitions, events, "--into", "trial", "--target", pool.conninfo)
    assert site.rows("trial.t") == [("a", "1", "5", "5")]

    run.stop()
    sessions = f"SELECT count(*) FROM pg_stat_activity WHERE datname = '{site.name}'"
    assert in_every_session(pool, LEFTOVERS, int(site.target.value(sessions))) == []


def test_a_takeover_through_pgbouncer_ends_only_the_predecessors_transaction(site, stream, pool):
    in_every_session(pool, "SELECT")
    first = site.worker.start()
    site.publish(first, stream, "totals")
    silent = site.second_worker("silent")
    wait_until(lambda: site.target.rows("TABLE freshet.sources"), "a report")
    in_every_session(pool, "SET application_name = 'another'")
    silent.command("status")

    storage = site.storage("totals")
    waiting = f"SELECT FROM pg_locks WHERE relation = '{storage}'::regclass AND NOT granted"
    with ExitStack() as stack:
        with site.target.connect() as blocker, blocker.transaction():
            blocker.execute(f"LOCK {storage} IN SHARE MODE")
            stream.insert((3, "a", 6))
            site.send()
            first.wait_until(lambda: site.target.rows(waiting), "a publish to begin")
            first.send_signal(signal.SIGSTOP)
        others = [stack.enter_context(pool.connect(options="")) for _ in range(POOL_SIZE)]
        for other in others:
            stack.enter_context(other.transaction())
        second = site.second_worker().start()
        stream.insert((4, "a", 7))
        site.publish(second, stream, "totals")
        assert all(text_rows(other, "SELECT 1") == [("1",)] for other in others)
    second.stop()
    assert_mentions(silent.command("status", status=1).stdout, "is down")

    site.kafka.send(stream.topic, stream.writer.insert((5, "too late", 8)))
    first.send_signal(signal.SIGCONT)
    assert "fenced off" in first.expect_exit(1).stderr
    site.assert_correct()


def test_a_failover_to_a_standby(site, stream, scratch):
    with Postgres(scratch / "primary") as old, Standby(scratch / "standby", old) as new:
        hosts = f"host={HOST},{HOST} port={old.port},{new.port} user=postgres dbname=postgres"
        site.worker.configure(target={"conninfo": hosts})
        run = site.serve()
        replayed = "SELECT FROM pg_views WHERE viewname = 'totals'"
        wait_until(lambda: new.admin.rows(replayed), "the standby to have the table")

        # The old primary comes back as a standby, and for a while no server takes writes.
        old.stop()
        (old.folder / "data" / "standby.signal").touch()
        old.start()
        stream.insert((3, "a", 7))
        site.send()
        run.wait_until(lambda: "read-only" in run.stderr, "a write to be refused")
        new.promote()

        site.target = new.admin
        site.publish(run, stream, "totals")
        site.assert_correct()
        run.wait_until(lambda: site.worker.api.get("worker")["healthy"], "it to be well")
        site.worker.sql("CREATE DYNAMIC TABLE made AS SELECT count(*) FROM items")
        site.worker.command("verify", "totals")
        site.second_worker().command("status")


def test_timeouts_that_the_role_has_on_version_17(site, stream, scratch):
    timeouts = ("transaction", "statement", "lock", "idle_in_transaction_session", "idle_session")
    with Postgres(scratch / "seventeen", install_version(scratch / "pg17", 17)) as server:
        site.target = server.admin
        site.target.execute(
            "CREATE ROLE hurried LOGIN SUPERUSER PASSWORD 'word';"
            "ALTER ROLE hurried SET default_transaction_isolation = serializable;"
            + "".join(f"ALTER ROLE hurried SET {name}_timeout = '300ms';" for name in timeouts)
        )
        conninfo = f"{site.target.conninfo} user=hurried password=word"
        site.worker.configure(target={"conninfo": conninfo})
        site.worker.define_table("slow", SLOW_QUERY, refresh_mode="full")
        site.send()
        run = site.worker.serve()
        site.worker.api.post("wait", timeout="20 seconds")
        stream.insert((3, "a", 7))
        site.wait()
        assert site.rows("slow") == site.select(SLOW_QUERY) == [("3", "0")]
        site.worker.command("verify", "totals")
        assert "timeout" not in run.stderr
        assert site.target.rows("SELECT FROM freshet.refresh_history WHERE error IS NOT NULL") == []


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_target_that_is_not_utf8_is_refused(site, stream, postgres, replay, encoding):
    target = Database(postgres.port, f"{site.name}_{encoding.lower()}")
    postgres.admin.execute(f"CREATE DATABASE {target.name} ENCODING {encoding} TEMPLATE template0")
    site.worker.configure(target={"conninfo": target.conninfo})
    definitions = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS {TOTALS}"
    events = {"items": as_values(stream.records)}
    for refused in (
        site.catch_up(status=1),
        site.worker.command("verify", status=2),
        replay.run(definitions, events, "--into", "s", "--target", target.conninfo, status=1),
    ):
        assert_mentions(refused.stderr, encoding, "ENCODING 'UTF8'")
    assert target.rows("SELECT FROM pg_namespace WHERE nspname IN ('freshet', 's')") == []
    postgres.drop_database(target)
