"""Tests that with a transaction topic, no table ever shows half of a source transaction."""

import signal
import time

import pytest

from support.background import repeating
from support.bank import (
    CHECKING,
    SAVINGS,
    TOTAL,
    WEALTH,
    TotalsObserver,
    TransferWriter,
    await_first_debit,
    await_missing_deposits,
    random_transfer,
)
from support.compare import assert_mentions

ACCOUNTS = 3000
RIGHT_TOTALS = {str(200 * ACCOUNTS)}
INTEREST = "UPDATE checking SET balance = balance - 1; UPDATE savings SET balance = balance + 1"
LOCK = "LOCK checking, savings IN EXCLUSIVE MODE"
FREEZE_S = 11  # longer than the 10 seconds after which a worker reports an incomplete transaction


def define(site, *, transaction_topic=True):
    if transaction_topic:
        site.worker.configure(kafka={"transaction_topic": f"{site.name}.transaction"})
    site.worker.configure(state={"checkpoint_interval": "500 ms"})
    for table in (CHECKING, SAVINGS):
        site.worker.define_source(table)
    site.table("wealth", WEALTH)
    site.table("total", TOTAL, group="bank")
    site.table("saved", "SELECT sum(balance) FROM savings", group="bank")


def start_bank(live, *, transaction_topic):
    accounts = f"SELECT n, 100 FROM generate_series(0, {ACCOUNTS - 1}) n"
    for table in (CHECKING, SAVINGS):
        live.upstream.execute(f"{table.create_sql} INSERT INTO {table.name} {accounts}")
    live.upstream.execute("CREATE TABLE unread (n int)")
    live.site.kafka.create_topic(f"{live.site.name}.transaction")
    live.capture(provide_transaction_metadata="true", topic_creation_default_partitions="3")
    define(live.site, transaction_topic=transaction_topic)
    run = live.site.worker.serve()
    live.await_equal(run, "total", f"SELECT {200 * ACCOUNTS}, {ACCOUNTS}")
    return run


def running_transfers(live):
    return repeating(
        live.upstream, *(random_transfer(seed, ACCOUNTS) for seed in range(3)), pause_s=0.05
    )


def test_the_bank_never_shows_a_wrong_total(live):
    run, observer = start_bank(live, transaction_topic=True), TotalsObserver()
    with repeating(live.site.target, observer, pause_s=0.005):
        with running_transfers(live):
            for kills_connector in (False, True, False, True):
                observer.await_refreshes(run, 15)
                if kills_connector:
                    live.write("checking", f"{LOCK}; {INTEREST}", ACCOUNTS // 2)
                    live.connect.kill()
                run.kill()
                run = live.site.worker.start()
                if kills_connector:
                    live.connect.start()
            observer.await_refreshes(run, 15)
        live.await_equal(run, "wealth", WEALTH)
    assert observer.totals == RIGHT_TOTALS


def test_without_the_option_it_does(live):
    run, observer = start_bank(live, transaction_topic=False), TotalsObserver()
    with repeating(live.site.target, observer, pause_s=0.005), running_transfers(live):
        run.wait_until(lambda: observer.totals - RIGHT_TOTALS, "a wrong total")
    live.await_equal(run, "wealth", WEALTH)


@pytest.fixture
def writer(site):
    """Yields a TransferWriter, and fails the test if a wrong total is ever published."""
    define(site)
    observer = TotalsObserver()
    with repeating(site.target, observer, pause_s=0.01):
        yield TransferWriter(site, ACCOUNTS)
    assert observer.totals == RIGHT_TOTALS


def await_saved(site, run, amount):
    run.wait_until(lambda: site.rows("saved") == [(str(100 * ACCOUNTS + amount),)], "the savings")


def test_a_transaction_that_cannot_complete_is_named_and_outlasts_a_restart(site, writer):
    writer.send_complete(2)
    run = site.serve()
    transaction, debits, deposits = writer.transfer(10)
    writer.begin(transaction)
    writer.send_rows(0, transaction, debits)
    writer.send_rows(1, transaction, deposits[:7])
    writer.end(transaction, 10, 10)
    assert_mentions(site.await_source(run, "savings", "waiting"), f"{transaction}:99", "skip")
    assert_mentions(site.worker.command("status", status=1).stdout, "7 of its 10")

    run.stop()
    run = site.worker.start()
    writer.send_rows(1, transaction, deposits[7:], first=8)
    await_saved(site, run, 12)


def test_a_short_end_after_a_crash_does_not_close_it_early(site, writer):
    run = site.serve()
    earlier, *_ = writer.send_complete(3)
    transaction, debits, deposits = writer.transfer(40)
    writer.begin(transaction)
    writer.send_rows(0, transaction, debits)
    writer.send_rows(1, transaction, deposits[:25])

    writer.begin(earlier)
    writer.end(earlier, 0, 0)
    writer.begin(transaction)
    writer.end(transaction, 0, 20)
    await_missing_deposits(site, run, "25 of its 20")
    writer.send_rows(1, transaction, deposits[20:30], run=2)
    await_missing_deposits(site, run, "10 of its 20")
    writer.send_rows(1, transaction, deposits[30:], first=11, run=2)
    await_saved(site, run, 43)


def test_a_repeat_that_comes_after_its_successors_changes_nothing(site, writer):
    run = site.serve()
    transaction, _, deposits = writer.send_complete(5)
    writer.send_complete(5)
    await_saved(site, run, 10)
    writer.send_rows(1, transaction, deposits[2:], first=3, run=2)
    writer.end(transaction, 5, 5)
    writer.send_complete(1)
    await_saved(site, run, 11)
    assert site.select(f"SELECT sum(wealth) FROM ({WEALTH})") == [tuple(RIGHT_TOTALS)]


def test_a_table_that_waits_for_ids_lets_its_sources_finish_a_transaction(site):
    define(site)
    pair = "hg_id_encoding_int4(c.balance || '/' || s.balance, 'pairs')"
    site.table("coded", f"SELECT id, {pair} AS pair FROM checking c JOIN savings s USING (id)")
    writer = TransferWriter(site, 3)
    run = site.serve()
    first, debits, deposits = writer.transfer(3)
    writer.begin(first)
    writer.send_rows(0, first, debits)
    await_first_debit(site, run, 3)
    time.sleep(0.3)  # the tables become due, so that the next debits wait at the gate

    # These are applied while "coded" finds out that it lacks an id for the first transaction.
    second, debits, last_deposits = writer.transfer(3)
    writer.end(first, 3, 3)
    writer.begin(second)
    writer.send_rows(0, second, debits)
    time.sleep(0.1)
    writer.send_rows(1, first, deposits)
    run.wait_until(
        lambda: site.worker.api.get("sources/savings")["counters"]["events"] == 6, "the deposits"
    )
    time.sleep(0.2)
    writer.send_rows(1, second, last_deposits)
    writer.end(second, 3, 3)

    values = "SELECT DISTINCT value FROM coded JOIN pairs ON pairs.id = pair"
    run.wait_until(lambda: site.target.rows(values) == [("98/102",)], "the second", 20)


def test_a_transaction_larger_than_the_memory_budget(site):
    define(site)
    site.worker.configure(state={"memory": "2MB"})
    writer, observer = TransferWriter(site, 30_000), TotalsObserver()
    run = site.serve()
    with repeating(site.target, observer, pause_s=0.01):
        writer.send_complete(30_000)
        run.wait_until(lambda: site.rows("saved") == [(str(101 * 30_000),)], "the transfer", 120)
    assert observer.totals == {str(200 * 30_000)}


def test_a_pause_of_the_workers_own_is_not_blamed_on_the_connector(site, writer):
    run = site.serve()
    transaction, debits, deposits = writer.transfer(2)
    writer.begin(transaction)
    writer.send_rows(0, transaction, debits)
    await_first_debit(site, run, ACCOUNTS)
    site.await_heartbeats(run)
    run.send_signal(signal.SIGSTOP)
    time.sleep(FREEZE_S)
    run.send_signal(signal.SIGCONT)
    site.await_heartbeats(run)
    assert "is blocked" not in run.stderr
    writer.send_rows(1, transaction, deposits, first=3)
    writer.end(transaction, 2, 2)
    await_saved(site, run, 2)


def test_catching_up_ends_between_transactions_and_a_lost_rest_can_be_skipped(site):
    define(site)
    writer = TransferWriter(site, 10)
    writer.send_complete(4)
    site.catch_up()
    assert site.rows("saved") == [("1004",)]

    transaction, debits, _ = writer.transfer(2)
    writer.begin(transaction)
    writer.send_rows(0, transaction, debits)
    writer.end(transaction, 2, 2)
    assert_mentions(site.catch_up(status=1).stderr, "0 of its 2")
    assert site.rows("total") == [("2000", "10")]
    site.worker.command("source", "skip", "savings", "transaction")
    site.catch_up()
    assert site.rows("total") == [("1998", "10")]
