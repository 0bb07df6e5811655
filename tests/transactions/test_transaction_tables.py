"""Tests source transactions when topics are not named after their tables, or an END is late."""

import json
import time

import pytest

from rig.kafka import Record
from support.background import repeating
from support.bank import (
    CHECKING,
    SAVINGS,
    TOTAL,
    WEALTH,
    TotalsObserver,
    await_first_debit,
    await_missing_deposits,
    random_transfer,
)
from support.compare import assert_mentions

ACCOUNTS = 4
QUIET_S = 5  # a transaction without an END counts as complete after this long without events
OFFSET_POLL_S = 4  # within this time the worker asks Kafka again where its topics end


class Bank:
    """Writes two topics as the connector of a database with three-part table names does."""

    def __init__(self, site, topics, *, flat=False, **options):
        self._site, self._flat = site, flat
        self._topics = {
            t.name: f"{site.name}.{topic}"
            for t, topic in zip((CHECKING, SAVINGS), topics, strict=True)
        }
        self._balances = {}
        self.saved = 100 * ACCOUNTS
        site.kafka.create_topic(f"{site.name}.transaction")
        site.worker.configure(kafka={"transaction_topic": f"{site.name}.transaction"})
        for table in (CHECKING, SAVINGS):
            site.kafka.create_topic(self._topics[table.name])
            envelope = "flat" if flat else "debezium"
            site.worker.define_source(
                table, topic=self._topics[table.name], envelope=envelope, **options
            )
        site.table("wealth", WEALTH)
        site.table("total", TOTAL, group="bank")
        site.table("saved", "SELECT sum(balance) FROM savings", group="bank")

    def open_accounts(self, savings_tables=("savings",)):
        for n in range(ACCOUNTS):
            self.add("checking", n, 100)
            self.add(savings_tables[n % len(savings_tables)], n, 100)

    def add(self, table, account, amount, transaction=None, order=0, total_order=0):
        name = table.partition("_")[0]
        self._balances[name, account] = self._balances.get((name, account), 0) + amount
        row = {"id": account, "balance": self._balances[name, account]}
        block = {"id": transaction, "total_order": total_order, "data_collection_order": order}
        if self._flat:
            added = {f"__transaction_{key}": value for key, value in block.items()}
            value = {**row, **(added if transaction else {})}
        else:
            source = {"db": "bank", "schema": "dbo", "table": table}
            value = {
                "after": row,
                "source": source,
                "op": "u",
                "transaction": transaction and block,
            }
        key = json.dumps({"id": account}).encode()
        self._site.kafka.send(self._topics[name], [Record(key, json.dumps(value).encode())])

    def begin(self, transaction):
        self._send_marker({"status": "BEGIN", "id": transaction})

    def end(self, transaction, **counts):
        collections = [
            {"data_collection": f"bank.dbo.{t}", "event_count": n} for t, n in counts.items()
        ]
        self._send_marker({"status": "END", "id": transaction, "data_collections": collections})

    def _send_marker(self, value):
        self._site.kafka.send(
            f"{self._site.name}.transaction", [Record(None, json.dumps(value).encode())]
        )

    def await_saved(self, run, more):
        self.saved += more
        run.wait_until(lambda: self._site.rows("saved") == [(str(self.saved),)], "the savings")


@pytest.fixture(autouse=True)
def no_wrong_total(site):
    observer = TotalsObserver()
    with repeating(site.target, observer, pause_s=0.01):
        yield
    assert len(observer.totals) == 1


def test_oracles_topics_lack_the_database(site):
    bank = Bank(site, ("dbo.checking", "dbo.savings"), flat=True)
    bank.open_accounts()
    run = site.serve()
    bank.begin("0a001f00d3030000")
    bank.add("checking", 0, -5, "0a001f00d3030000", 1, 1)
    bank.end("0a001f00d3030000", checking=1, savings=1)
    await_missing_deposits(site, run, "0 of its 1")
    bank.add("savings", 0, 5, "0a001f00d3030000", 1, 2)
    bank.await_saved(run, 5)


def test_routed_tables_are_counted_one_by_one_and_known_after_a_restart(site):
    bank = Bank(site, ("debits", "deposits"))
    bank.open_accounts(("savings_a", "savings_b"))
    site.catch_up()
    run = site.serve()
    bank.begin("7")
    bank.add("checking", 0, -3, "7", 1, 1)
    bank.add("savings_a", 0, 1, "7", 1, 2)
    bank.add("savings_a", 2, 1, "7", 2, 3)
    bank.end("7", checking=1, savings_a=2, savings_b=1, unread=9)
    await_missing_deposits(site, run, "2 of its 3")
    bank.add("savings_b", 1, 1, "7", 1, 4)
    bank.await_saved(run, 3)


def test_a_name_that_never_matches_stops_the_tables_until_it_is_given(site):
    bank = Bank(site, ("dbo.checking", "deposits"), flat=True)
    bank.open_accounts()
    run = site.serve()
    bank.begin("7")
    bank.add("checking", 0, -5, "7", 1, 1)
    bank.add("savings", 0, 5, "7", 1, 2)
    bank.end("7", checking=1, savings=1)
    assert_mentions(site.await_source(run, "savings", "waiting"), "transaction_collection")
    run.stop()
    site.worker.define_source(
        SAVINGS,
        topic=f"{site.name}.deposits",
        envelope="flat",
        transaction_collection="bank.dbo.savings",
    )
    bank.await_saved(site.worker.start(), 5)


def test_sql_servers_last_transaction_needs_no_end(site):
    first, second = "0000002a:000001f0:0003", "0000002a:00000210:0007"
    bank = Bank(site, ("bank.dbo.checking", "bank.dbo.savings"))
    bank.open_accounts()
    run = site.serve()
    bank.begin(first)
    bank.add("checking", 0, -5, first, 1, 1)
    time.sleep(2)  # a pause in the transaction's events that is shorter than QUIET_S
    bank.add("savings", 0, 5, first, 1, 2)
    bank.await_saved(run, 5)
    assert "is blocked" not in run.stderr

    # A gap in one table's event numbers delays the transaction until the gap is filled.
    bank.end(first, checking=1, savings=1)
    bank.begin(second)
    bank.add("checking", 1, -2, second, 1, 1)
    bank.add("savings", 1, 1, second, 2, 3)
    assert_mentions(site.await_source(run, "savings", "waiting"), "no END")
    run.stop()
    bank.add("savings", 2, 1, second, 1, 2)
    site.catch_up()
    assert site.rows("saved") == [(str(bank.saved + 2),)]


def test_with_heartbeats_a_connector_that_died_in_mid_transaction_is_waited_for(site):
    def beat(_connection=None):
        site.kafka.send(f"{site.name}.beats", [Record(None, b"{}")])

    transaction = "0000002a:000001f0:0003"
    bank = Bank(site, ("bank.dbo.checking", "bank.dbo.savings"))
    bank.open_accounts()
    site.kafka.create_topic(f"{site.name}.beats")
    site.worker.configure(kafka={"heartbeat_topic": f"{site.name}.beats"})
    beat()
    run = site.serve()
    bank.begin(transaction)
    bank.add("checking", 0, -5, transaction, 1, 1)
    await_first_debit(site, run, ACCOUNTS)
    time.sleep(QUIET_S + OFFSET_POLL_S + 1)  # a pause that would otherwise end the transaction
    bank.add("savings", 0, 5, transaction, 1, 2)
    with repeating(site.target, beat, pause_s=0.5):
        bank.await_saved(run, 5)


def test_real_partitions_routed_into_one_topic(live):
    site, accounts = live.site, 3000
    for table in (CHECKING, SAVINGS):
        live.upstream.execute(f"{table.create_sql[:-1]} PARTITION BY HASH (id)")
        for n in range(3):
            bounds = f"FOR VALUES WITH (MODULUS 3, REMAINDER {n})"
            live.upstream.execute(
                f"CREATE TABLE {table.name}_{n} PARTITION OF {table.name} {bounds}"
            )
        site.worker.define_source(table)
    live.upstream.execute("CREATE TABLE unread (n int)")
    for topic in ("transaction", "public.checking", "public.savings"):
        site.kafka.create_topic(f"{site.name}.{topic}", 1 if topic == "transaction" else 2)
    live.capture(
        provide_transaction_metadata="true",
        transforms="route",
        transforms_route_type="org.apache.kafka.connect.transforms.RegexRouter",
        transforms_route_regex="(.*)_[0-9]",
        transforms_route_replacement="$1",
    )
    rows = f"SELECT n, 100 FROM generate_series(0, {accounts - 1}) n"
    live.write("savings", f"INSERT INTO checking {rows}; INSERT INTO savings {rows}", accounts)
    site.worker.configure(kafka={"transaction_topic": f"{site.name}.transaction"})
    site.table("wealth", WEALTH)
    site.table("total", TOTAL)
    run, observer = site.worker.serve(), TotalsObserver()
    transfers = (random_transfer(seed, accounts) for seed in range(3))
    with (
        repeating(site.target, observer, pause_s=0.005),
        repeating(live.upstream, *transfers, pause_s=0.05),
    ):
        observer.await_refreshes(run, 20)
    live.await_equal(run, "wealth", WEALTH)
