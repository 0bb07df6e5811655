"""The workload of the fault campaign and the soak test.

It keeps dynamic tables of every kind over live writes through Debezium, while an observer thread
compares what they publish with PostgreSQL's answers.
"""

import json
import random
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import NamedTuple

import psycopg

from rig import catalog
from rig.postgres import text_rows
from support.background import repeating
from support.compare import assert_same_rows, difference
from support.tables import ITEMS, TOTALS
from support.topic_history import TopicHistory

KEYS = 1500


class TableSpec(NamedTuple):
    query: str
    options: dict = {}  # noqa: RUF012
    read: str = ""  # the query that reads the table, if a plain TABLE will not do
    oracle: str = ""  # the query that PostgreSQL answers, if `query` will not do


DAY = "date '2020-01-01' + v % 5"
RANKED = "SELECT g, id, row_number() OVER (PARTITION BY g ORDER BY v DESC, id) AS n FROM items"
TABLES = {
    "totals": TableSpec(TOTALS),
    "bag": TableSpec("SELECT g, v / 100 AS band FROM items WHERE v > 700"),
    "pairs": TableSpec(
        "SELECT a.g, count(*), max(b.v) FROM items a JOIN items b ON a.v = b.id GROUP BY 1"
    ),
    "leaders": TableSpec(f"SELECT * FROM ({RANKED}) AS ranked WHERE n <= 3", {"group": "both"}),
    "overall": TableSpec(
        "SELECT sum(n) AS n, sum(total) AS total FROM totals",
        {"group": "both"},
        oracle=f"SELECT sum(n), sum(total) FROM ({TOTALS}) AS totals",
    ),
    "daily": TableSpec(
        f"SELECT {DAY} AS day, g, count(*) FROM items GROUP BY 1, 2", {"partition_by": "day"}
    ),
    "whole": TableSpec("SELECT count(DISTINCT v) FROM items", {"refresh_mode": "full"}),
    "coded": TableSpec(
        "SELECT hg_id_encoding_int4(g, 'groups') AS code, count(*) AS n FROM items"
        " WHERE g IS NOT NULL GROUP BY 1",
        read="SELECT g.g, n FROM coded LEFT JOIN groups AS g (g, code) USING (code)",
        oracle="SELECT g, count(*) FROM items WHERE g IS NOT NULL GROUP BY g",
    ),
    "due": TableSpec(
        "SELECT count(*) FROM items WHERE timestamptz '2020-01-01' + v * interval '5 days' < now()"
    ),
}
EXPORTED = "SELECT v % 7 AS rest, count(*) AS n FROM items GROUP BY 1"


class PersistentConnection:
    """A connection that is reused, because connecting costs more than the queries do."""

    def __init__(self, database):
        self._database = database
        self._connection = None

    @contextmanager
    def transaction(self):
        if self._connection is None or self._connection.closed:
            self._connection = self._database.connect()
            self._connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            self._connection.prepare_threshold = None
        with self._connection.transaction():
            yield self._connection

    def close(self):
        if self._connection:
            self._connection.close()


class MixedWorkload(ExitStack):
    """Writes upstream and observes the tables while inside the `with`.

    `checked_frontiers` counts the publications that were compared with PostgreSQL's answer.
    """

    def __init__(self, live, expected_db):
        """`expected_db` is a separate database, in which PostgreSQL computes the answers."""
        super().__init__()
        self.live, self.site = live, live.site
        self.topic = live.topic("items")
        self.tables = dict(TABLES)
        self.checked_frontiers = 0
        self.observer_lock = threading.Lock()  # hold it to pause the observer
        databases = (expected_db, live.upstream, self.site.target, self.site.target)
        self._expected, self._writer, self._reader, self._poller = (
            self.enter_context(closing(PersistentConnection(database))) for database in databases
        )
        self._seen = {}
        self._rng = random.Random(1)
        self._write_lock = threading.Lock()
        self._failure = None

    def __enter__(self):
        site = self.site
        site.kafka.create_topic(self.topic, 3, retention_ms="-1")
        self.live.upstream.execute(f"{ITEMS.create_sql} INSERT INTO items VALUES (0, 'a', 0)")
        with self._expected.transaction() as connection:
            connection.execute(ITEMS.create_sql)
        self.live.capture(retriable_restart_connector_wait_ms="100")
        site.worker.configure(state={"backup": "on", "checkpoint_interval": "500 ms"})
        site.worker.define_source(ITEMS, errors_tolerance="all")
        for name, spec in self.tables.items():
            self.define(name, spec)
        site.worker.define_table("exported", EXPORTED, sink="kafka", sink_topic=f"{site.name}.out")
        self.history = self.enter_context(TopicHistory(site.kafka, self.topic))
        self.enter_context(repeating(None, self._write, pause_s=0.05))
        self.enter_context(repeating(None, self._observe, pause_s=0.1))
        return self

    def define(self, name, spec):
        self.tables[name] = spec
        self.site.worker.define_table(name, spec.query, **{"freshness": "200 ms", **spec.options})

    def has_reached(self, ends):
        """Whether every table has published up to these offsets.

        Raises the observer's error if it has found a wrong result.
        """
        if self._failure:
            raise self._failure
        query = "SELECT table_name, partition, next_offset FROM freshet.progress"
        try:
            with self._poller.transaction() as connection:
                rows = text_rows(connection, query)
        except (psycopg.OperationalError, psycopg.errors.UndefinedTable):
            return False
        ahead = {(name, int(p)) for name, p, at in rows if int(at) >= ends[int(p)]}
        return all(
            (name, p) in ahead for name in [*self.tables, "exported"] for p in ends if ends[p]
        )

    def await_progress(self, run):
        ends = self.site.kafka.end_offsets(self.topic)
        run.wait_until(lambda: self.has_reached(ends), f"every table to reach {ends}")

    def assert_final(self, run):
        """Pauses the writes, and compares every table with the source database."""
        upstream = self.live.upstream
        with self._write_lock:
            marker = self._rng.randrange(10**6)
            upstream.execute(f"UPDATE items SET v = {marker} WHERE id = 0")
            ends = {}

            def has_arrived():
                ends.update(self.site.kafka.end_offsets(self.topic))
                return not difference(self.history.rows_at(ends), upstream.rows("TABLE items"))

            run.wait_until(has_arrived, "the connector to catch up", 120)
            self.await_progress(run)
            with self.observer_lock:
                assert all(self.check(name) is None for name in self.tables)
            exported = {}
            for record in self.site.kafka.read_all(f"{self.site.name}.out"):
                event = record.value and json.loads(record.value)
                exported[record.key] = event and event.get("payload", event)["after"]
            rows = [tuple(row.values()) for row in exported.values() if row]
            assert_same_rows(rows, upstream.rows(EXPORTED))

    def check(self, name):
        """Raises if the table differs from PostgreSQL's answer at its offsets."""
        spec = self.tables[name]
        with self._reader.transaction() as connection:
            rows = text_rows(connection, spec.read or f"TABLE {name}")
            offsets = catalog.as_offsets(text_rows(connection, catalog.progress_query(name)))
            query = f"SELECT clock FROM freshet.publications WHERE table_name = '{name}'"
            [(clock,)] = text_rows(connection, query)
        if self._seen.get(name) == (offsets, clock, rows):
            return
        with self._expected.transaction() as connection:
            connection.execute("TRUNCATE items")
            with connection.cursor().copy("COPY items FROM STDIN") as copy:
                for row in self.history.rows_at(offsets):
                    copy.write_row(row)
            query = (spec.oracle or spec.query).replace("now()", f"timestamptz '{clock}'")
            assert_same_rows(rows, text_rows(connection, query), f"{name} at {offsets}")
        self._seen[name] = (offsets, clock, rows)
        self.checked_frontiers += 1

    def _observe(self, _connection):
        with self.observer_lock:
            try:
                self.check(self._rng.choice(list(self.tables)))
            except (psycopg.OperationalError, psycopg.errors.UndefinedTable):
                pass  # PostgreSQL is down, or the table is not built yet
            except Exception as failure:
                self._failure = failure
                raise

    def _write(self, _connection):
        """Writes one transaction upstream. Some rows get a new group, which has no id yet."""
        rng = self._rng
        keys = rng.sample(range(1, KEYS), 16)
        groups = ["NULL", f"'new {rng.randrange(10**4)}'", *(f"'{g}'" for g in "abcdefghijklmnop")]
        rows = ", ".join(
            f"({key}, {rng.choice(groups)}, {rng.randrange(1000)})" for key in keys[4:]
        )
        with (
            self._write_lock,
            suppress(psycopg.OperationalError),
            self._writer.transaction() as writer,
        ):
            writer.execute(
                f"DELETE FROM items WHERE id IN {tuple(keys[:4])}; INSERT INTO items VALUES {rows}"
                " ON CONFLICT (id) DO UPDATE SET g = excluded.g, v = excluded.v"
            )
