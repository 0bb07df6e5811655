"""Tests dynamic tables that read other dynamic tables, or publish in a group with them."""

import json
import random
import time

import pytest

from rig import catalog
from rig.events import Table
from rig.postgres import text_rows
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.load import Load
from support.stream import Stream, as_values
from support.tables import ITEMS, TOTALS

# Each is defined before the one that it reads, which must not matter.
CHAIN = {
    "kinds": "SELECT n, count(*) AS groups FROM sizes GROUP BY n",
    "sizes": "SELECT n FROM totals WHERE total > 0",
    "totals": TOTALS,
}
OTHERS = Table("others", ITEMS.columns, ITEMS.key)


def assert_equal_to_views(site, stream, queries):
    stream.copy_to(site.oracle)
    views = ", ".join(f"{name} AS ({query})" for name, query in reversed(queries.items()))
    for name in queries:
        assert_same_rows(site.rows(name), site.oracle.rows(f"WITH {views} TABLE {name}"), name)


def change(stream, rng, count):
    for _ in range(count):
        new = (rng.randrange(10**9), rng.choice([None, *"abcdefgh"]), rng.randrange(-5, 20))
        if stream.rows and rng.random() < 0.4:
            stream.delete(rng.choice(stream.rows))
        else:
            stream.insert(new)


@pytest.mark.parametrize("batch", [1, 7, 100_000])
def test_replay_gives_one_table_of_a_chain(replay, oracle, batch):
    stream = Stream(ITEMS)
    change(stream, random.Random(1), 300)
    stream.copy_to(oracle)
    oracle.execute("".join(f"CREATE VIEW {n} AS {q};" for n, q in reversed(CHAIN.items())))

    arguments = ("--table", "kinds", "--format", "json", "--batch", batch)
    run = replay.run(
        definitions_sql([ITEMS], CHAIN), {"items": as_values(stream.records)}, *arguments
    )

    [(name, result)] = json.loads(run.stdout).items()
    assert name == "kinds"
    assert_same_rows(result["rows"], oracle.rows("TABLE kinds"))


def test_a_chain_is_added_to_edited_and_repaired(site):
    rng = random.Random(2)
    stream = site.source(ITEMS, partitions=3)
    queries = {"totals": TOTALS}

    def check():
        change(stream, rng, 100)
        for name, query in queries.items():
            site.table(name, query)
        site.catch_up()
        assert_equal_to_views(site, stream, queries)
        site.kafka.trim(stream.topic)

    check()
    queries = dict(CHAIN)
    check()
    queries["totals"] = TOTALS.replace("GROUP BY", "WHERE v > 3 GROUP BY")
    check()
    site.target.execute(f"TRUNCATE {site.storage('totals')}")
    check()


def test_a_group_and_its_chain_stay_consistent_through_kills(site):
    """The group has two tables of different freshness, and one reads through another table."""
    site.worker.configure(state={"checkpoint_interval": "500 ms"})
    load = Load(site)
    site.worker.define_table("direct", "SELECT sum(v) FROM items", group="g", freshness="1 hour")
    site.worker.define_table("through", "SELECT sum(total) FROM totals", group="g")
    rng = random.Random(3)
    sums = set()
    with load:
        for _ in range(6):
            run = site.worker.start()
            for _ in range(3):
                load.await_progress(run)
                for ours, theirs in catalog.rows_if_present(
                    site.target, "SELECT * FROM direct, through"
                ):
                    assert ours == theirs
                    sums.add(ours)
            time.sleep(rng.uniform(0, 0.3))
            run.kill()
            assert "building it again" not in run.stderr
    site.catch_up()
    assert len(sums) > 5
    assert_same_rows(site.rows("through"), [(sum(v for *_, v in load.stream.rows),)])


def test_a_group_over_two_sources_commits_once(site):
    items, others = site.source(ITEMS), site.source(OTHERS)
    site.table("a", "SELECT * FROM items", group="pair", freshness="1 hour")
    site.table("b", "SELECT * FROM others", group="pair", freshness="1 hour")
    items.insert((1, "a", 1))
    others.insert((1, "a", 1))
    site.catch_up()
    with site.target.connect() as connection:
        writers = [text_rows(connection, f"SELECT xmin FROM {site.storage(t)}") for t in "ab"]
    assert writers[0] == writers[1] != []


def test_downstream_refreshes_only_with_a_reader(site):
    stream = site.source(ITEMS)
    site.table("followed", TOTALS, freshness="downstream")
    site.table("unread", TOTALS, freshness="downstream")
    site.worker.define_table("reader", "SELECT count(*) FROM followed")
    run = site.worker.start()
    site.publish(run, stream, "followed", "unread", "reader")

    for key in range(3):
        stream.insert((key, "a", 5))
        site.publish(run, stream, "reader", "followed")

    site.assert_correct("followed")
    assert site.rows("unread") == []


def test_failing_rows_hold_the_tables_downstream_until_corrected(site):
    stream = site.source(ITEMS)
    site.worker.define_table("ratios", "SELECT id, 10 / v AS ratio FROM items")
    site.worker.define_table("total", "SELECT sum(ratio) FROM ratios")
    run = site.worker.start()
    stream.insert((1, "a", 5))
    site.publish(run, stream, "total")

    stream.insert((2, "a", 0), (3, "a", 1))
    site.send()
    assert_mentions(site.await_table(run, "total", "blocked"), "ratios", "division by zero")
    assert site.rows("total") == [("2",)]

    stream.update((2, "a", 0), (2, "a", 2))
    site.publish(run, stream, "total")
    assert site.rows("total") == [("17",)]
