"""Tests that input far over each limit gets an error that names the limit, in bounded memory."""

import pytest

from support.compare import assert_mentions
from support.tables import ITEMS

# AddressSanitizer aborts a process that uses more memory than this. The sanitizer itself takes
# about half.
CAP = {"ASAN_OPTIONS": "hard_rss_limit_mb=600:quarantine_size_mb=16"}
MANY = 100_000
TABLE = f"{ITEMS.create_sql} CREATE DYNAMIC TABLE t AS "


def listed(pattern, count, between=", "):
    return between.join(pattern.format(n) for n in range(count))


DEFINITIONS = {
    "file": (lambda: "-- " + "x" * (100 << 20), "4"),
    "query": (lambda: f"{TABLE} SELECT '{'x' * (2 << 20)}'", "1048576"),
    "brackets": (lambda: f"{TABLE} SELECT {'(' * MANY}1{')' * MANY}", "nest"),
    "operators": (lambda: f"{TABLE} SELECT {listed('v', MANY, '+')} FROM items", "nest"),
    "subqueries": (
        lambda: f"{TABLE} {'SELECT * FROM (' * 1000}TABLE items{') AS s' * 1000}",
        "nest",
    ),
    "joins": (lambda: f"{TABLE} SELECT 1 FROM {listed('items AS i{}', 5000)}", "100"),
    "outputs": (lambda: f"{TABLE} SELECT {listed('v AS c{}', 20_000)} FROM items", "1600"),
    "columns": (lambda: f"CREATE SOURCE s ({listed('c{} int', 20_000)})", "1600"),
}
EVENTS = {
    "line": (lambda: b"x" * (200 << 20), "64 MB"),
    "nesting": (lambda: b'{"op":"c","source":' + b"[" * (10 << 20), "64"),
}


@pytest.mark.parametrize("limit", DEFINITIONS)
def test_definitions(limit, freshet, tmp_path):
    make, word = DEFINITIONS[limit]
    (tmp_path / "big.sql").write_text(make())
    refusal = freshet.start("check", tmp_path / "big.sql", env=CAP).expect_exit(2).stderr
    assert_mentions(refusal.splitlines()[0].replace(",", ""), "big.sql", word)
    assert len(refusal) < 2000


@pytest.mark.parametrize("limit", EVENTS)
def test_events(limit, freshet, tmp_path):
    make, word = EVENTS[limit]
    (tmp_path / "t.sql").write_text(f"{TABLE} SELECT * FROM items")
    run = freshet.start("replay", tmp_path / "t.sql", "--input", "items=-", stdin=make(), env=CAP)
    assert_mentions(run.expect_exit(1).stderr, ":1:", word)


def test_requests_and_partitions(site):
    site.source(ITEMS).insert(*((n, "a", n) for n in range(20_000)))
    site.table("spread", "SELECT id, v FROM items", partition_by="v")
    site.send()
    run = site.worker.serve(CAP)
    assert_mentions(site.await_table(run, "spread", "blocked").replace(",", ""), "4096")
    for body, status, word in ((b" " * (30 << 20), 413, "max_body"), (b"[" * MANY, 400, "2048")):
        reply = site.worker.api.request("POST", "/api/v1/sql", body)
        assert (reply.status, word.encode() in reply.body) == (status, True)
    run.stop()
