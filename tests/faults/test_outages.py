"""Kafka or PostgreSQL going away means retrying, never an exit or a loss."""

import signal
import time

import pytest

from support.load import QUERIES, Load
from support.tables import ITEMS, TOTALS

OUTAGE_S = 2


def test_kafka_restarts(site, kafka):
    stream = site.source(ITEMS, partitions=3)
    site.table("totals", TOTALS)
    stream.insert(*((i, "a", i) for i in range(20)))
    run = site.worker.start()
    site.publish(run, stream, "totals")

    with kafka.stopped():
        time.sleep(OUTAGE_S)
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
        getattr(postgres, how)()
        time.sleep(OUTAGE_S)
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
        impatient = site.worker.start()
        impatient.wait_until(lambda: impatient.stderr, "a first message")
        time.sleep(OUTAGE_S)
        impatient.stop()
        run = site.worker.start()
        time.sleep(OUTAGE_S)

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
