"""With a transaction topic, no table ever shows half a source transaction."""

import signal
import time

import pytest

from support.background import repeating
from support.bank import (
    CHECKING,
    SAVINGS,
    TOTAL,
    WEALTH,
    Scribe,
    Watcher,
    await_first_debit,
    await_missing_deposits,
    teller,
)
from support.compare import assert_mentions

ACCOUNTS = 3000
RIGHT = {str(200 * ACCOUNTS)}
INTEREST = "UPDATE checking SET balance = balance - 1; UPDATE savings SET balance = balance + 1"
LOCK = "LOCK checking, savings IN EXCLUSIVE MODE"
FREEZE_S = 11  # longer than the 10 seconds after which a worker reports an incomplete transaction


def define(site, *, whole=True):
    if whole:
        site.worker.configure(kafka={"transaction_topic": f"{site.name}.transaction"})
    site.worker.configure(state={"checkpoint_interval": "500 ms"})
    for table in (CHECKING, SAVINGS):
        site.worker.define_source(table)
    site.table("wealth", WEALTH)
    site.table("total", TOTAL, group="bank")
    site.table("saved", "SELECT sum(balance) FROM savings", group="bank")


def open_bank(live, *, whole):
    accounts = f"SELECT n, 100 FROM generate_series(0, {ACCOUNTS - 1}) n"
    for table in (CHECKING, SAVINGS):
        live.upstream.execute(f"{table.create_sql} INSERT INTO {table.name} {accounts}")
    live.upstream.execute("CREATE TABLE unread (n int)")
    live.site.kafka.create_topic(f"{live.site.name}.transaction")
    live.capture(provide_transaction_metadata="true", topic_creation_default_partitions="3")
    define(live.site, whole=whole)
    run = live.site.worker.serve()
    live.await_equal(run, "total", f"SELECT {200 * ACCOUNTS}, {ACCOUNTS}")
    return run


def banking(live):
    return repeating(live.upstream, *(teller(seed, ACCOUNTS) for seed in range(3)), pause_s=0.05)


def test_the_bank_never_shows_a_wrong_total(live):
    run, watcher = open_bank(live, whole=True), Watcher()
    with repeating(live.site.target, watcher, pause_s=0.005):
        with banking(live):
            for kills_connector in (False, True, False, True):
                watcher.await_more(run, 15)
                if kills_connector:
                    live.write("checking", f"{LOCK}; {INTEREST}", ACCOUNTS // 2)
                    live.connect.kill()
                run.kill()
                run = live.site.worker.start()
                if kills_connector:
                    live.connect.start()
            watcher.await_more(run, 15)
        live.await_equal(run, "wealth", WEALTH)
    assert watcher.totals == RIGHT


def test_without_the_option_it_does(live):
    run, watcher = open_bank(live, whole=False), Watcher()
    with repeating(live.site.target, watcher, pause_s=0.005), banking(live):
        run.wait_until(lambda: watcher.totals - RIGHT, "a wrong total")
    live.await_equal(run, "wealth", WEALTH)


@pytest.fixture
def scribe(site):
    """Whatever the test does, no wrong total may show."""
    define(site)
    watcher = Watcher()
    with repeating(site.target, watcher, pause_s=0.01):
        yield Scribe(site, ACCOUNTS)
    assert watcher.totals == RIGHT


def await_saved(site, run, amount):
    run.wait_until(lambda: site.rows("saved") == [(str(100 * ACCOUNTS + amount),)], "the savings")


def test_a_transaction_that_cannot_complete_is_named_and_outlasts_a_restart(site, scribe):
    scribe.send_whole(2)
    run = site.serve()
    transaction, debits, deposits = scribe.transfer(10)
    scribe.begin(transaction)
    scribe.send_rows(0, transaction, debits)
    scribe.send_rows(1, transaction, deposits[:7])
    scribe.end(transaction, 10, 10)
    assert_mentions(site.await_source(run, "savings", "waiting"), f"{transaction}:99", "skip")
    assert_mentions(site.worker.command("status", status=1).stdout, "7 of its 10")

    run.stop()
    run = site.worker.start()
    scribe.send_rows(1, transaction, deposits[7:], first=8)
    await_saved(site, run, 12)


def test_a_short_end_after_a_crash_does_not_close_it_early(site, scribe):
    run = site.serve()
    earlier, *_ = scribe.send_whole(3)
    transaction, debits, deposits = scribe.transfer(40)
    scribe.begin(transaction)
    scribe.send_rows(0, transaction, debits)
    scribe.send_rows(1, transaction, deposits[:25])

    scribe.begin(earlier)
    scribe.end(earlier, 0, 0)
    scribe.begin(transaction)
    scribe.end(transaction, 0, 20)
    await_missing_deposits(site, run, "25 of its 20")
    scribe.send_rows(1, transaction, deposits[20:30], run=2)
    await_missing_deposits(site, run, "10 of its 20")
    scribe.send_rows(1, transaction, deposits[30:], first=11, run=2)
    await_saved(site, run, 43)


def test_a_repeat_that_comes_after_its_successors_changes_nothing(site, scribe):
    run = site.serve()
    transaction, _, deposits = scribe.send_whole(5)
    scribe.send_whole(5)
    await_saved(site, run, 10)
    scribe.send_rows(1, transaction, deposits[2:], first=3, run=2)
    scribe.end(transaction, 5, 5)
    scribe.send_whole(1)
    await_saved(site, run, 11)
    assert site.select(f"SELECT sum(wealth) FROM ({WEALTH})") == [tuple(RIGHT)]


def test_a_transaction_larger_than_the_memory_budget(site):
    define(site)
    site.worker.configure(state={"memory": "2MB"})
    scribe, watcher = Scribe(site, 30_000), Watcher()
    run = site.serve()
    with repeating(site.target, watcher, pause_s=0.01):
        scribe.send_whole(30_000)
        run.wait_until(lambda: site.rows("saved") == [(str(101 * 30_000),)], "the transfer", 120)
    assert watcher.totals == {str(200 * 30_000)}


def test_a_pause_of_the_workers_own_is_not_blamed_on_the_connector(site, scribe):
    run = site.serve()
    transaction, debits, deposits = scribe.transfer(2)
    scribe.begin(transaction)
    scribe.send_rows(0, transaction, debits)
    await_first_debit(site, run, ACCOUNTS)
    site.await_heartbeats(run)
    run.send_signal(signal.SIGSTOP)
    time.sleep(FREEZE_S)
    run.send_signal(signal.SIGCONT)
    site.await_heartbeats(run)
    assert "is blocked" not in run.stderr
    scribe.send_rows(1, transaction, deposits, first=3)
    scribe.end(transaction, 2, 2)
    await_saved(site, run, 2)


def test_catching_up_ends_between_transactions_and_a_lost_rest_can_be_skipped(site):
    define(site)
    scribe = Scribe(site, 10)
    scribe.send_whole(4)
    site.catch_up()
    assert site.rows("saved") == [("1004",)]

    transaction, debits, _ = scribe.transfer(2)
    scribe.begin(transaction)
    scribe.send_rows(0, transaction, debits)
    scribe.end(transaction, 2, 2)
    assert_mentions(site.catch_up(status=1).stderr, "0 of its 2")
    assert site.rows("total") == [("2000", "10")]
    site.worker.command("source", "skip", "savings", "transaction")
    site.catch_up()
    assert site.rows("total") == [("1998", "10")]
