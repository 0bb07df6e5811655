"""Writes a steady stream of changes to `items`.

Each change is logged with its offset, so that PostgreSQL can compute the right answer for any
frontier.
"""

import random
import threading

import psycopg

from rig import catalog
from rig.kafka import produce
from rig.postgres import text_rows
from support.compare import assert_same_rows
from support.tables import ITEMS, TOTALS

PARTITIONS = 3
QUERIES = {
    "totals": TOTALS,
    "overall": "SELECT count(*) AS n, sum(v) AS total, count(DISTINCT v) AS kinds FROM items",
    "large": "SELECT g, v FROM items WHERE v > 800",
}


class Load:
    """Defines a source and the tables of QUERIES on a site. It writes while inside a `with`."""

    def __init__(self, site):
        self.stream = site.source(ITEMS, PARTITIONS)
        for name, query in QUERIES.items():
            site.table(name, query)
        self._site = site
        self._rng = random.Random(1)
        self._rows = {}
        self._log = []
        self._ends = dict.fromkeys(range(PARTITIONS), 0)
        self._observations = []
        self._stopping = threading.Event()

    def __enter__(self):
        self._stopping.clear()
        self._thread = threading.Thread(target=self._write)
        self._thread.start()
        return self

    def __exit__(self, *_exception):
        self._stopping.set()
        self._thread.join()
        self.stream.rows = list(self._rows.values())

    def await_progress(self, run):
        before = catalog.progress(self._site.target, "totals")
        run.wait_until(lambda: catalog.progress(self._site.target, "totals") != before, "a publish")

    def observe(self):
        """Records each table's rows and offsets, both read in one transaction."""
        with self._site.target.connect() as connection:
            for table in QUERIES:
                connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
                try:
                    offsets = text_rows(connection, catalog.progress_query(table))
                    rows = text_rows(connection, f"SELECT * FROM {table}")
                    if offsets or rows:
                        self._observations.append((table, catalog.as_offsets(offsets), rows))
                except psycopg.errors.UndefinedTable:
                    pass  # not created yet
                connection.execute("ROLLBACK")

    def assert_observations_correct(self, at_least):
        """Compares every observation with PostgreSQL's answer at the same offsets.

        `at_least` is the number of different frontiers that must have been observed.
        """
        oracle = self._site.oracle
        oracle.execute("CREATE TABLE log (part int, at int, live boolean, id int, g text, v int)")
        oracle.copy("log", self._log)
        oracle.execute("CREATE INDEX ON log (id, at DESC); ANALYZE log")
        for table, offsets, rows in self._observations:
            ends = [offsets.get(partition, 0) for partition in range(PARTITIONS)]
            items = (
                "SELECT id, g, v FROM (SELECT DISTINCT ON (id) * FROM log "
                f"WHERE at < (ARRAY{ends})[part + 1] ORDER BY id, at DESC) AS newest WHERE live"
            )
            expected = oracle.rows(f"WITH items AS ({items}) {QUERIES[table]}")
            assert_same_rows(rows, expected, f"{table} at offsets {ends}")
        frontiers = {str(sorted(at.items())) for t, at, _ in self._observations if t == "totals"}
        assert len(frontiers) >= at_least

    def _write(self):
        producer = self._site.kafka.producer()
        while not self._stopping.wait(0.01):
            produce(producer, self.stream.topic, [r for _ in range(20) for r in self._change()])

    def _change(self):
        key = self._rng.randrange(2000)
        old = self._rows.pop(key, None)
        new = (key, self._rng.choice([None, *"abcdefghijklmnop"]), self._rng.randrange(1000))
        if old and self._rng.random() < 0.3:
            records = self.stream.writer.delete(old)
        else:
            self._rows[key] = new
            records = self.stream.writer.update(old, new) if old else self.stream.writer.insert(new)
        partition = key % PARTITIONS
        self._log.append((partition, self._ends[partition], key in self._rows, *new))
        self._ends[partition] += len(records)
        return [record._replace(partition=partition) for record in records]
