"""Tests that refreshes which are slow in the target hold up neither other tables nor the worker."""

from contextlib import contextmanager

import pytest

from rig.pgbouncer import PgBouncer
from rig.process import wait_until
from support.tables import ITEMS, TOTALS

SLOW, FAST = 1, 2  # the keys of advisory locks
MAX_REFRESH_CONNECTIONS = 16

# The function's own lock_timeout keeps a refresh waiting for as long as the test has the lock.
AWAIT_LOCK = """
    CREATE FUNCTION await_lock() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0 AS $$
    BEGIN PERFORM pg_advisory_xact_lock_shared(TG_ARGV[0]::bigint); RETURN NULL; END $$
"""


class Scene:
    """A running worker with the table `fast`, and some whose refreshes the test can block."""

    def __init__(self, site, slow_count, with_doomed=True):
        self.site = site
        self.slow = [f"slow{number}" for number in range(slow_count)]
        self.items = site.source(ITEMS)
        self.items.insert((0, "a", 5))
        for name in [*self.slow, "fast"]:
            site.table(name, TOTALS, freshness="200 ms")
        encoded = "SELECT id, hg_id_encoding_int4(g, 'codes') AS code FROM items"
        site.worker.define_table("encoded", encoded)
        self.run = site.serve()
        if with_doomed:
            site.worker.sql(f"CREATE DYNAMIC TABLE doomed WITH (freshness = '100 ms') AS {TOTALS}")
            self.slow.insert(1, "doomed")
            site.wait()
        triggers = [
            f"CREATE TRIGGER waits AFTER INSERT ON {site.storage(name)} "
            f"EXECUTE FUNCTION await_lock({FAST if name == 'fast' else SLOW})"
            for name in [*self.slow, "fast"]
        ]
        site.target.execute(";".join([AWAIT_LOCK, *triggers]))

    def add_row(self):
        number = len(self.items.rows)
        self.items.insert((number, f"group {number}", 1))
        self.site.send()

    def count_sessions(self, condition="true"):
        return int(
            self.site.target.value(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
                f"AND application_name LIKE 'freshet:%' AND {condition}"
            )
        )

    def waiters(self, key):
        return set(
            self.site.target.rows(
                "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database "
                f"WHERE datname = current_database() AND objid = {key} AND NOT granted"
            )
        )

    @contextmanager
    def blocking(self, key, count):
        """Takes a lock, changes the source, and waits until `count` refreshes wait for the lock."""
        with self.site.target.connect() as connection:
            connection.execute(f"SELECT pg_advisory_lock({key})")
            self.add_row()
            self.run.wait_until(lambda: len(self.waiters(key)) >= count, "blocked refreshes")
            yield

    def assert_others_refresh(self):
        for _ in range(2):
            self.add_row()
            self.site.publish(self.run, self.items, "fast", "encoded")
        self.site.assert_correct("fast")

    def assert_drop_returns(self):
        self.site.worker.sql("DROP DYNAMIC TABLE doomed")
        assert self.site.target.value("SELECT to_regclass('doomed')") is None
        self.assert_others_refresh()

    def assert_no_refresh_failed(self):
        assert (
            self.site.target.rows("SELECT * FROM freshet.refreshes WHERE error IS NOT NULL") == []
        )
        tables = self.site.worker.api.get("tables")["tables"]
        assert {table["counters"]["refresh_failures"] for table in tables} == {0}

    def assert_stop_cancels_refreshes(self, count):
        with self.blocking(SLOW, count):
            self.add_row()
            self.site.publish(self.run, self.items, "fast")
            self.run.stop()
            wait_until(lambda: not self.waiters(SLOW), "the server to end the refreshes")
        assert "building it again" not in self.site.catch_up().stderr
        self.site.assert_correct("fast", self.slow[0], self.slow[-1])


def test_thirty_tables_that_turn_slow_at_once(site):
    scene = Scene(site, 30)
    with scene.blocking(SLOW, 12):
        scene.assert_others_refresh()
        site.await_heartbeats(scene.run)
        # One more is for the status reports. Backends that are ending may still be listed.
        wait_until(lambda: scene.count_sessions() <= MAX_REFRESH_CONNECTIONS + 1, "the limit")

        # A table that was slow only once does not wait for the slow refreshes to end.
        with scene.blocking(FAST, 1):
            first = scene.waiters(FAST)
            wait_until(lambda: not first & scene.waiters(FAST), "the refresh to give way")
        scene.assert_others_refresh()
        scene.assert_drop_returns()
    site.wait()
    site.assert_correct("fast", scene.slow[0], scene.slow[-1])
    scene.assert_no_refresh_failed()
    scene.run.wait_until(lambda: scene.count_sessions() <= 4, "the extra connections to close")


@pytest.fixture
def limited_role(site):
    """Allows the connection for status reports, and only two more."""
    role = f"{site.name}_worker"
    site.target.execute(
        f"CREATE ROLE {role} LOGIN PASSWORD 'word' CONNECTION LIMIT 3;"
        f"GRANT CREATE ON DATABASE {site.target.name} TO {role};"
        f"GRANT CREATE ON SCHEMA public TO {role}"
    )
    site.worker.configure(target={"conninfo": f"{site.target.conninfo} user={role} password=word"})


@pytest.mark.usefixtures("limited_role")
def test_a_connection_that_is_refused_fails_no_table(site):
    scene = Scene(site, 4, with_doomed=False)
    with scene.blocking(SLOW, 1):
        scene.assert_others_refresh()
    site.wait()
    scene.assert_no_refresh_failed()
    assert "too many connections" in scene.run.stderr
    scene.assert_stop_cancels_refreshes(1)


def test_slow_refreshes_behind_a_pooler(site, postgres, scratch):
    with PgBouncer(scratch / f"pgbouncer-{site.name}", postgres) as server:
        site.worker.configure(target={"conninfo": server.pool(site.target).conninfo})
        scene = Scene(site, 4)
        with scene.blocking(SLOW, 2):
            scene.assert_others_refresh()
            wait_until(lambda: len(scene.waiters(SLOW)) <= 3, "the limit")
            scene.assert_drop_returns()
        site.wait()
        scene.assert_stop_cancels_refreshes(2)
