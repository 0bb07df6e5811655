"""Tests that a row on which an expression fails is listed until it is corrected."""

import pytest

from support.compare import assert_mentions
from support.tables import ITEMS, TOTALS

RATIOS = "SELECT g, sum(100 / v) AS ratio FROM items GROUP BY g"
ERRORS = "SELECT message FROM freshet.errors WHERE table_name = 'ratios'"
BAD = (2, "a", 0)


@pytest.mark.parametrize(
    ("on_error", "state", "meanwhile"), [("fail", "failed", "20"), ("skip", "degraded", "30")]
)
def test_a_failing_row_is_listed_until_corrected(site, on_error, state, meanwhile):
    stream = site.source(ITEMS)
    site.table("ratios", RATIOS, on_error=on_error)
    site.table("totals", TOTALS)
    stream.insert((1, "a", 5))
    run = site.worker.start()
    site.publish(run, stream, "ratios")

    stream.insert(BAD, (3, "a", 10))
    site.publish(run, stream, "totals", *(["ratios"] if on_error == "skip" else []))
    site.await_table(run, "ratios", state)
    run.wait_until(lambda: site.target.rows(ERRORS), "the row to be listed")
    assert_mentions(site.target.value(ERRORS), "division by zero")
    assert site.rows("ratios") == [("a", meanwhile)]
    site.assert_correct("totals")

    stream.update(BAD, (2, "a", 4))
    site.publish(run, stream, "ratios", "totals")
    site.assert_correct()
    site.await_table(run, "ratios", "running")
    run.wait_until(lambda: not site.target.rows(ERRORS), "the list to empty")


def test_a_failure_outlasts_a_restart_and_still_heals(site):
    stream = site.source(ITEMS)
    site.table("ratios", RATIOS)
    stream.insert((1, "a", 5))
    site.catch_up()

    stream.insert(BAD, (3, "b", 10))
    for _ in range(2):
        assert_mentions(site.catch_up(status=1).stderr, "ratios", "division by zero")
        assert site.rows("ratios") == [("a", "20")]

    stream.delete(BAD)
    site.catch_up()
    site.assert_correct()
