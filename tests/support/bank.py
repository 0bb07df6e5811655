"""A sample bank for the tests of source transactions.

Each transfer writes two tables, so publishing half of a transfer gives a wrong total.
"""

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


class TotalsObserver:
    """An action for `repeating` that records each published total and refresh id that it sees."""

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

    def await_refreshes(self, run, count):
        goal = len(self.refreshes) + count
        run.wait_until(lambda: len(self.refreshes) >= goal, f"{count} refreshes", 120)


def random_transfer(seed, accounts):
    """Returns an action for `repeating` that makes one random transfer in the source database.

    Rows are always locked in the same order, so concurrent transfers never deadlock.
    """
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

    def is_reported():
        reason = site.worker.api.get("sources/savings")["reason"] or ""
        return f"is not whole: {progress} " in reason

    run.wait_until(is_reported, f"a report that {progress} events have come")


class TransferWriter:
    """Writes the events of transfers as Debezium does, in the order that a test chooses."""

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
        """Makes a transfer of 1 in each of `size` accounts, without sending it.

        Returns the transaction's id, the events of `checking` and the events of `savings`.
        """
        self._count += 1
        for stream, change in zip(self.streams, (-1, 1), strict=True):
            for n in range(size):
                new = (n, stream.rows[n][1] + change)
                stream.records += stream.writer.update(stream.rows[n], new)
                stream.rows[n] = new
        return 9000 + self._count, *(stream.take() for stream in self.streams)

    def send_rows(self, table, transaction, records, first=1, run=1):
        """Sends a transaction's events for table 0 (`checking`) or 1 (`savings`).

        They are numbered from `first`. `run` numbers the connector's run, and rises at a restart.
        """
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
        self._send_marker({"status": "BEGIN", "id": f"{transaction}:1", "data_collections": None})

    def end(self, transaction, *counts):
        """Sends the END marker, with the event counts of `checking` and `savings`."""
        pairs = zip(("checking", "savings", "unread"), (*counts, 5), strict=True)
        collections = [{"data_collection": f"public.{t}", "event_count": n} for t, n in pairs if n]
        self._send_marker(
            {"status": "END", "id": f"{transaction}:99", "data_collections": collections}
        )

    def send_complete(self, size):
        transaction, *tables = sent = self.transfer(size)
        self.begin(transaction)
        for table, records in enumerate(tables):
            self.send_rows(table, transaction, records)
        self.end(transaction, size, size)
        return sent

    def _send_marker(self, value):
        self._kafka.send(self.topic, [Record(None, json.dumps(value).encode())])
