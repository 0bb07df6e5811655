"""Tests partitioned and distributed tables: key types, concurrent readers, damage and edits."""

import json
import random

import pytest

from rig.events import Table
from support.compare import assert_mentions
from support.partitions import (
    CALLS,
    cold_tablespace,
    ids,
    partitions,
    scanned_children,
    set_clock,
    start_at,
)

ALL = "SELECT * FROM calls"
NOON = "2026-06-10 12:00+00"
KEYS = Table("keys", {"id": "int", "n": "int", "word": "text"}, ("id",))

# The source has words, which these queries turn into keys of each type.
TIMES = [
    "2026-02-27 23:30", "2026-02-28 00:00", "2026-03-01 05:00", "2025-12-31 23:59:59.999999",
    "0001-01-01 00:00", "9999-12-31 23:00", "10000-01-01 00:00", "0044-03-15 12:00 BC",
    "infinity", "-infinity", None,
]  # fmt: skip
TEXTS = ["2026-02-27", "2026-02-28", "2026-02-30", "2026-2-27", "2026-02-27 ", "", "it's", None]
NUMBERS = ["20260227", "20260228", "20261301", "-20260227", "0", None]
LONG = "x" * 201

WORDS = [TIMES, [*TEXTS, LONG], NUMBERS]
DAYS = ["2026-02-27", "2026-02-28", "2026-03-01", "2025-12-31", "0001-01-01", "9999-12-31"]
HOURS = [f"{day}_{hour:02}" for day, hour in zip(DAYS, [23, 0, 5, 23, 0, 23], strict=True)]

# The key's type and format, the words that it is made of, and the partitions that these give.
KINDS = {
    "dates": ("date", None, TIMES, DAYS),
    "months": ("date", "yyyymm", TIMES, ["202602", "202603", "202512", "000101", "999912"]),
    "years": ("timestamp", "YYYY", TIMES, ["2026", "2025", "0001", "9999"]),
    "hours": ("timestamptz", "YYYY-MM-DD_HH24", TIMES, HOURS),
    "texts": ("text", "YYYY-MM-DD", WORDS[1], DAYS[:2]),
    "padded": ("char(12)", "YYYY-MM-DD", WORDS[1], DAYS[:2]),
    "words": ("varchar", None, WORDS[1], TEXTS[:-1]),
    "numbers": ("int", "YYYYMMDD", NUMBERS, NUMBERS[:2]),
    "codes": ("bigint", None, NUMBERS, NUMBERS[:-1]),
}


def call(number, day, n=0):
    return (number, f"2026-06-{day:02} 08:00:00+00", n)


def define_daily(site, name="daily", **options):
    site.table(name, ALL, **{"partition_by": "at", **options})


def relation(site, table, value):
    return partitions(site, table, "relation")[value]


@pytest.mark.parametrize("mode", ["incremental", "full"])
def test_keys_of_every_kind(site, mode):
    """Each row is stored exactly once, whatever its key and whichever partition it moves to."""
    rng = random.Random(7)
    stream = site.source(KEYS, distributed_by="id")
    for name, (kind, spelling, words, _) in KINDS.items():
        group = WORDS.index(words)
        query = f"SELECT id, n, CASE WHEN id % 3 = {group} THEN word::{kind} END AS k FROM keys"
        options = {"partition_format": spelling} if spelling else {}
        site.table(name, query, partition_by="k", refresh_mode=mode, **options)
    site.table("spread", "SELECT * FROM keys", distributed_by="n, word", refresh_mode=mode)
    site.table(
        "both_ways",
        "SELECT n, word FROM keys",  # no key, and repeats
        partition_by="word",
        partition_format="YYYY-MM-DD",
        distributed_by="n",
        distribution_buckets="3",
        refresh_mode=mode,
    )
    tables = [*KINDS, "spread", "both_ways"]

    def rows(first):
        return [
            (first + 3 * i + g, i % 3 or None, w) for g in range(3) for i, w in enumerate(WORDS[g])
        ]

    stream.insert(*rows(0)[::2])
    run = site.worker.start()
    site.publish(run, stream, *tables)
    site.assert_correct()
    stream.insert(*rows(300))
    for _ in range(2):
        site.publish(run, stream, *tables)
        for old in rng.sample(stream.rows, 20):
            word = rng.choice([old[2], *rng.sample(WORDS[old[0] % 3], 2)])
            stream.update(old, (old[0], rng.randrange(9), word))
        stream.delete(*rng.sample(stream.rows, 5))
    site.publish(run, stream, *tables)
    site.assert_correct()
    run.stop()
    assert "building it again" not in run.stderr

    for name, (*_, values) in KINDS.items():
        assert partitions(site, name) == dict.fromkeys(values, "active"), name
    for query, children in {
        "dates WHERE k = '2026-02-27'": {"p20260227"},
        "months WHERE k BETWEEN '2026-02-03' AND '2026-03-20'": {"p202602", "p202603"},
        "hours WHERE k >= '2026-02-28 00:10' AND k < '2026-03-01'": {"p2026022800"},
        "dates WHERE k IS NULL": {"strays"},
        "texts WHERE k = '2026-02-28'": {"p20260228", "strays"},
        "numbers WHERE k > 20260227": {"p20260228", "strays"},
        "spread": {"h0", "h1", "h2", "h3"},
    }.items():
        assert scanned_children(site, f"SELECT * FROM {query}") == children, query
    assert len(scanned_children(site, "SELECT * FROM spread WHERE n = 1 AND word = 'a'")) == 1
    query = "SELECT * FROM both_ways WHERE n = 1 AND word = '2026-02-27'"
    assert len(scanned_children(site, query) - {"strays"}) == 1


def test_a_long_reader_delays_only_upkeep(site):
    stream = site.source(CALLS, partitions=0)
    tablespace = cold_tablespace(site)
    for name in ("daily", "other"):
        define_daily(
            site,
            name,
            partition_retention="5 days",
            partition_hot="2 days",
            cold_tablespace=tablespace,
        )
    stream.insert(call(1, 6), call(2, 9), call(3, 10))
    run = start_at(site, stream, NOON)
    site.publish(run, stream, "daily", "other")
    assert partitions(site, "daily", "tier")["2026-06-06"] == "cold"

    after = {"2026-06-09": "cold", "2026-06-10": "hot", "2026-06-12": "hot"}
    with site.target.connect() as reader, site.target.connect() as second_reader:
        reader.execute("BEGIN; SELECT * FROM daily")
        set_clock(site, "2026-06-12 12:00+00")
        stream.insert(call(4, 12))
        site.publish(run, stream, "daily", "other")

        # This reader would fail if it ever had to wait for a lock behind partition maintenance.
        second_reader.execute("SET lock_timeout = 1")

        def is_held_up():
            assert len(second_reader.execute("SELECT * FROM daily").fetchall()) == 4
            delays = [d for d in partitions(site, "daily", "upkeep_delay").values() if d]
            assert all(f"PID {reader.info.backend_pid}" in delay for delay in delays)
            return len(delays) == 2 and partitions(site, "other", "tier") == after

        run.wait_until(is_held_up, "upkeep to pass the table by")
        assert partitions(site, "daily")["2026-06-06"] == "expired"
    run.wait_until(lambda: partitions(site, "daily", "tier") == after, "upkeep")
    assert ids(site, "daily") == [2, 3, 4]

    # Neither a late event nor a clock that goes back revives a partition.
    set_clock(site, NOON)
    stream.insert(call(5, 6))
    site.publish(run, stream, "daily")
    assert ids(site, "daily") == [2, 3, 4]
    run.stop()
    assert "building it again" not in run.stderr


def test_damage_is_repaired_and_stale_partitions_are_left_alone(site, freshet):
    stream = site.source(CALLS, partitions=0)
    define_daily(site, partition_active="2 days", partition_retention="9 days", distributed_by="id")
    site.table("spread", ALL, distributed_by="id")
    stream.insert(*(call(day, day) for day in range(5, 11)), (11, None, 0))
    stream.insert((0, "2026-05-01 00:00:00+00", 0))
    run = start_at(site, stream, NOON)
    site.publish(run, stream, "daily", "spread")
    stream.insert(call(12, 5))
    site.publish(run, stream, "daily", "spread")
    shown, states = list(range(5, 12)), partitions(site, "daily")
    assert (ids(site, "daily"), states["2026-06-05"]) == (shown, "stale")

    storage = site.storage("daily")
    for damage in (
        f"TRUNCATE {relation(site, 'daily', '2026-06-06')}, {site.storage('spread')}",
        f'DROP TABLE {relation(site, "daily", "2026-06-10")}, {site.storage("spread")[:-1]}_h1"',
        f"ALTER TABLE {storage} DETACH PARTITION {relation(site, 'daily', '2026-06-07')};"
        f'DROP TABLE {storage[:-1]}_held", {storage[:-1]}_strays" CASCADE',
    ):
        site.target.execute(damage)
        run.wait_until(lambda: not site.target.rows("TABLE freshet.lost_pieces"), damage)
        assert (ids(site, "daily"), partitions(site, "daily")) == (shown, states)
        site.assert_correct("spread")
    run.kill()
    site.worker.delete_state()
    stream.delete(call(8, 8))
    site.catch_up()
    assert ids(site, "daily") == shown
    assert partitions(site, "daily") == states | {"2026-06-08": "stale"}

    site.target.execute(f"UPDATE {storage} SET n = 1 WHERE id = 7")
    report = json.loads(freshet.run("verify", "-c", site.worker.file, "--json", status=1).stdout)
    [outcome] = [each for each in report["tables"] if each["verdict"] != "equal"]
    assert (outcome["name"], outcome["missing"]["count"], outcome["extra"]["count"]) == (
        "daily",
        1,
        1,
    )


def test_edited_options_take_effect(site):
    stream = site.source(CALLS, partitions=0)
    tablespace = cold_tablespace(site)
    define_daily(site, partition_active="1 day", partition_retention="5 days")
    stream.insert(call(1, 1), call(2, 6), call(3, 8), call(4, 10))
    run = start_at(site, stream, NOON)
    site.publish(run, stream, "daily")
    stream.insert(call(5, 6), call(6, 8))
    site.publish(run, stream, "daily")
    run.stop()
    site.target.execute("CREATE VIEW mine AS SELECT id FROM daily")
    assert ids(site, "mine") == [2, 3, 4]

    cold = {"partition_hot": "3 days", "cold_tablespace": tablespace}
    define_daily(site, partition_active="3 days", partition_retention="30 days", **cold)
    site.catch_up()
    assert ids(site, "mine") == [1, 2, 3, 4, 6]
    assert partitions(site, "daily", "state || ' ' || tier") == {
        "2026-06-01": "inactive cold",
        "2026-06-06": "stale cold",
        "2026-06-08": "active hot",
        "2026-06-10": "active hot",
    }

    define_daily(site, partition_retention="5 days")
    assert ": built, " not in site.catch_up().stderr
    assert ids(site, "mine") == [2, 3, 4, 5, 6]
    assert set(partitions(site, "daily", "tier").values()) == {"hot"}

    # A snapshot from before a change of layout finds the new storage filled.
    with site.target.connect() as reader:
        reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        define_daily(site, partition_format="YYYY-MM", distributed_by="id")
        site.catch_up()
        assert reader.execute("SELECT count(*) FROM mine").fetchone() == (6,)
    assert partitions(site, "daily") == {"2026-06": "active"}

    site.table("daily", ALL)
    site.catch_up()
    site.assert_correct()
    assert site.target.rows("SELECT count(*) FROM pg_tables WHERE schemaname = 'freshet_data'") == [
        ("1",)
    ]
    assert (
        site.target.rows("SELECT FROM freshet.pieces UNION ALL SELECT FROM freshet.periods") == []
    )


def test_too_many_partitions_fail_the_table_until_the_rows_go(site):
    stream = site.source(CALLS)
    site.table("wide", ALL, partition_by="n", distributed_by="id", distribution_buckets="64")
    stream.insert(call(0, 1))
    run = site.worker.start()
    site.publish(run, stream, "wide")
    excess = [call(n, 1, n) for n in range(1, 65)]
    stream.insert(*excess)
    site.send()
    assert_mentions(site.await_table(run, "wide", "failed", "blocked"), "more than 64 partitions")
    stream.delete(*excess[1:])
    site.publish(run, stream, "wide")
    site.assert_correct()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("partition_by = §'dax'", 'Did you mean "day"'),
        ("partition_by = §'day, n'", "only one name"),
        ("partition_by = §'doc'", "cannot be partitioned by"),
        ("partition_by = §'day', partition_format = 'YYYYMMDDHH24'", "cannot hold the format"),
        ("partition_by = §'n', partition_format = 'YYYY-MM'", "cannot hold the format"),
        ("partition_by = §'n', partition_active = '2 days'", "partition_format = 'YYYYMMDD'"),
        ("partition_by = 'day', partition_key_time_format = §'DD.MM'", "YYYY-MM-DD-HH24"),
        ("partition_by = 'day', partition_retention = §'30'", '"7 days"'),
        ("partition_by = 'day', partition_hot = §'-1 day'", '"7 days"'),
        ("partition_by = 'day', cold_tablespace = §'slow'", "needs partition_hot"),
        ("partition_expiration_time = §'1 month'", "needs partition_by"),
        ("distribution_key = §'n, doc'", "no hash function"),
        ("distributed_by = §'n, N'", "named twice"),
        ("distributed_by = 'n', distribution_buckets = §'65'", "from 2 to 64"),
    ],
)
def test_mistakes_are_placed(freshet, tmp_path, options, message):
    table = f"CREATE DYNAMIC TABLE t WITH ({options}) AS SELECT * FROM s;"
    file = tmp_path / "t.sql"
    file.write_text(f"CREATE SOURCE s (day date, n int, doc json);\n{table.replace('§', '')}")
    said = freshet.run("check", file, status=2).stderr
    assert_mentions(said, f"t.sql:2:{table.index('§') + 1}", message)
