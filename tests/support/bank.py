"""Transfers that each write two tables, so that half of one shows in a total."""

import json
import random

import psycopg

from rig.events import Table
from rig.kafka import Record
from rig.postgres import text_rows
from support.stream import Stream

CHECKING = Table("checking", {"id": "int", "balance": "bigint"}, ("id",))
SAVINGS = Table("savings", {"id": "int", "balance": "bigint"}, ("id",))
WEALTH = "SELECT id, c.balance + s.balance AS wealth FROM checking c JOIN savings s USING (id)"
TOTAL = "SELECT sum(wealth) AS total, count(*) AS n FROM wealth"


class Watcher:
    """Notes each total that it sees published, and how many refreshes it has seen."""

    def __init__(self):
        self.totals = set()
        self.refreshes = set()

    def __call__(self, connection):
        query = "SELECT total, refresh_id FROM total, freshet.named_tables WHERE name = 'total'"
        try:
            for total, refresh in text_rows(connection, query):
                self.totals.add(total)
                self.refreshes.add(refresh)
        except psycopg.errors.UndefinedTable:
            pass  # not created yet

    def await_more(self, run, count):
        goal = len(self.refreshes) + count
        run.wait_until(lambda: len(self.refreshes) >= goal, f"{count} refreshes", 120)


def teller(seed, accounts):
    """Rows are locked in one order, so tellers never deadlock."""
    rng = random.Random(seed)
    update = (
        "UPDATE {0} SET balance = balance + {1} WHERE id IN"
        " (SELECT id FROM {0} WHERE id >= {2} ORDER BY id LIMIT {3} FOR UPDATE)"
    )

    def transfer(connection):
        size = 2000 if rng.random() < 0.004 else rng.randint(1, 3)
        amount = rng.randint(1, 99)
        with connection.transaction():
            for table, change in (("checking", -amount), ("savings", amount)):
                first = rng.randrange(accounts - size)
                connection.execute(update.format(table, change, first, size))
            connection.execute("INSERT INTO unread VALUES (1)")

    return transfer


def await_first_debit(site, run, accounts):
    """Waits until the worker has applied an event of `checking` beyond one for each account."""
    run.wait_until(
        lambda: site.worker.api.get("sources/checking")["counters"]["events"] > accounts,
        "the first debit to be applied",
    )


def await_missing_deposits(site, run, progress):
    """Waits until the worker reports that a transaction lacks events of `savings`.

    `progress` is how the report counts the events, such as "7 of its 10". The worker reports only
    after it has read them and has wanted to publish for 10 seconds. So if it were going to publish
    a part of the transaction, it would have done so by then.
    """
    run.wait_until(
        lambda: (
            f"is not whole: {progress} " in str(site.worker.api.get("sources/savings")["reason"])
        ),
        f"a report that {progress} events have come",
    )


class Scribe:
    """Writes transfers as the connector does, for a test that chooses what arrives when."""

    def __init__(self, site, accounts):
        self._kafka = site.kafka
        self.topic = f"{site.name}.transaction"
        self.streams = [Stream(table, site.name) for table in (CHECKING, SAVINGS)]
        self._count = 0
        site.kafka.create_topic(self.topic)
        for stream in self.streams:
            site.kafka.create_topic(stream.topic, 3)
            stream.snapshot([(n, 100) for n in range(accounts)])
            site.kafka.send(stream.topic, stream.take())

    def transfer(self, size):
        """The id of a transaction that moves `size` in all, and each table's events."""
        self._count += 1
        for stream, change in zip(self.streams, (-1, 1), strict=True):
            for n in range(size):
                new = (n, stream.rows[n][1] + change)
                stream.records += stream.writer.update(stream.rows[n], new)
                stream.rows[n] = new
        return 9000 + self._count, *(stream.take() for stream in self.streams)

    def send_rows(self, table, transaction, records, first=1, run=1):
        header = ("__debezium.context.runId", b"0190000%d-0000-7000-8000-000000000001" % run)

        def numbered(n, record):
            block = {"id": f"{transaction}:{n}", "total_order": n, "data_collection_order": n}
            member = b'"transaction":' + json.dumps(block).encode()
            value = record.value.replace(b'"transaction":null', member)
            return record._replace(value=value, headers=(header,))

        self._kafka.send(
            self.streams[table].topic, [numbered(*pair) for pair in enumerate(records, first)]
        )

    def begin(self, transaction):
        self._bracket({"status": "BEGIN", "id": f"{transaction}:1", "data_collections": None})

    def end(self, transaction, *counts):
        pairs = zip(("checking", "savings", "unread"), (*counts, 5), strict=True)
        shares = [{"data_collection": f"public.{t}", "event_count": n} for t, n in pairs if n]
        self._bracket({"status": "END", "id": f"{transaction}:99", "data_collections": shares})

    def send_whole(self, size):
        transaction, *tables = sent = self.transfer(size)
        self.begin(transaction)
        for table, records in enumerate(tables):
            self.send_rows(table, transaction, records)
        self.end(transaction, size, size)
        return sent

    def _bracket(self, value):
        self._kafka.send(self.topic, [Record(None, json.dumps(value).encode())])
