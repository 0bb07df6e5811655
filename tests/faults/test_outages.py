"""Tests that a worker retries when Kafka or PostgreSQL is down, and never exits or loses data."""

import signal

import pytest

from support.load import QUERIES, Load
from support.tables import ITEMS, TOTALS


def await_retry(run, earlier=0):
    """Waits until the worker has logged more than `earlier` retries, and so has met an outage."""
    run.wait_until(lambda: run.stderr.count("retrying") > earlier, "a retry")


def test_kafka_restarts(site, kafka):
    stream = site.source(ITEMS, partitions=3)
    site.table("totals", TOTALS)
    stream.insert(*((i, "a", i) for i in range(20)))
    run = site.worker.start()
    site.publish(run, stream, "totals")
    site.await_source(run, "items", "running")

    with kafka.stopped():
        site.await_source(run, "items", "waiting")
    stream.delete(*stream.rows[:10])

    site.publish(run, stream, "totals")
    site.assert_correct()
    run.stop()


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_postgresql_restarts_under_load(site, postgres, how):
    load = Load(site)
    run = site.worker.start()
    with load:
        load.await_progress(run)
        retries = run.stderr.count("retrying")
        getattr(postgres, how)()
        await_retry(run, retries)
        postgres.start()
        load.await_progress(run)
        load.observe()
    site.publish(run, load.stream, *QUERIES)
    site.assert_correct()
    load.assert_observations_correct(at_least=1)
    run.stop()


def test_connections_that_are_cut_again_and_again(site):
    load = Load(site)
    run = site.worker.start()
    with load:
        for _ in range(10):
            load.await_progress(run)
            site.target.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()"
            )
            load.observe()
    site.publish(run, load.stream, *QUERIES)
    site.assert_correct()
    load.assert_observations_correct(at_least=10)


def test_starting_and_stopping_while_both_are_down(site, kafka, postgres):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    site.send()

    with kafka.stopped(), postgres.stopped():
        stopped_early = site.worker.start()
        await_retry(stopped_early)
        stopped_early.stop()
        run = site.worker.start()
        await_retry(run)

    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_catch_up_that_is_interrupted_does_not_claim_success(site, freshet):
    site.source(ITEMS)
    site.table("totals", TOTALS)
    site.worker.configure(target={"conninfo": f"host={site.worker.state} dbname=absent"})
    run = freshet.start("run", "-c", site.worker.file, "--until-caught-up")
    run.wait_until(lambda: "retrying" in run.stderr, "the first attempt")
    run.send_signal(signal.SIGTERM)
    assert "before it had caught up" in run.expect_exit(1).stderr
