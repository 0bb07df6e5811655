"""Tests id encoding: a value's id is the one in the mapping table, and never changes."""

import random
import threading
import time

import pytest

from rig.events import Table
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values

VISITS = Table("visits", {"id": "int", "page": "int", "visitor": "text"}, ("id",))
ENCODED = "SELECT id, visitor, hg_id_encoding_int4(visitor, 'visitors') AS code FROM visits"
SPREAD = (
    "SELECT page, count(DISTINCT hg_id_encoding_int8(visitor, 'public.VISITORS')) AS n, "
    "hg_id_encoding_int4(min(visitor), 'visitors') AS least FROM visits GROUP BY page"
)


def assert_follows_mapping(site, stream, table="encoded"):
    ids = dict(site.target.rows("SELECT * FROM visitors"))
    expected = [(key, name, name and ids[name]) for key, _, name in stream.rows]
    assert_same_rows(site.rows(table), expected)
    return ids


@pytest.mark.parametrize("batch", [1, 7, 100_000])
def test_replay_counts_from_one_in_the_order_met(replay, batch):
    stream = Stream(VISITS)
    stream.insert((1, 1, "zoe"), (2, 1, "amy"), (3, 1, None), (4, 1, "zoe"), (5, 1, "bob"))
    stream.delete((2, 1, "amy"))
    stream.update((5, 1, "bob"), (5, 1, "cy"))
    rows = replay.rows(VISITS, ENCODED, as_values(stream.records), "--batch", batch)
    assert_same_rows(rows, [(1, "zoe", 1), (3, None, None), (4, "zoe", 1), (5, "cy", 4)])


@pytest.mark.parametrize("batch", [1, 7, 100_000])
def test_ids_below_and_above_an_aggregate_equal_postgresql(replay, oracle, batch):
    rng = random.Random(4)
    stream = Stream(VISITS)
    met = []
    for key in range(1500):
        name = rng.choice([None, f"v{rng.randrange(300)}", f"v{rng.randrange(300)}"])
        met += [name] * (name is not None and name not in met)
        if stream.rows and rng.random() < 0.3:
            old = rng.choice(stream.rows)
            stream.update(old, (old[0], old[1], name))
        else:
            stream.insert((key, rng.randrange(20), name))
        if rng.random() < 0.2:
            stream.delete(rng.choice(stream.rows))
    stream.copy_to(oracle)
    oracle.execute("CREATE TABLE visitors (value text, id int)")
    oracle.copy("visitors", [(name, id_) for id_, name in enumerate(met, 1)])
    for name in ("int4", "int8"):
        oracle.execute(
            f"CREATE FUNCTION hg_id_encoding_{name}(text, text) RETURNS {name} "
            "RETURN (SELECT id FROM visitors WHERE value = $1)"
        )
    rows = replay.rows(VISITS, SPREAD, as_values(stream.records), "--batch", batch)
    assert_same_rows(rows, oracle.rows(SPREAD))


def test_a_value_too_long_for_the_mapping_is_a_failing_row(replay):
    stream = Stream(VISITS)
    stream.insert((1, 1, "x" * 2001), (2, 1, "amy"))
    rows = replay.rows(VISITS, ENCODED, as_values(stream.records), options=", on_error = 'skip'")
    assert_same_rows(rows, [(2, "amy", 1)])


@pytest.mark.parametrize(
    ("mapping", "call", "cause"),
    [
        ("", "hg_id_encoding_int4(name, name)", "must be a constant"),
        ("", "hg_id_encoding_int4(name, 'a.b.c')", "name"),
        ("", "hg_id_encoding_int4(name, 'result')", "id mapping"),
        (
            "CREATE TABLE m (k int PRIMARY KEY, id serial);",
            "hg_id_encoding_int4(name, 'm')",
            "primary key of type text",
        ),
    ],
)
def test_a_bad_mapping_is_a_definition_error(freshet, tmp_path, mapping, call, cause):
    path = tmp_path / "ids.sql"
    path.write_text(
        f"CREATE TABLE t (name text); {mapping}\n"
        f"CREATE DYNAMIC TABLE result AS SELECT {call} FROM t;"
    )
    assert_mentions(freshet.run("check", path, status=2).stderr, "ids.sql:", cause)


def test_a_declared_mapping_is_created_and_is_no_source(site):
    stream = site.source(VISITS)
    (site.worker.definitions / "mapping.sql").write_text(
        "CREATE TABLE visitors (visitor text PRIMARY KEY, number serial);"
    )
    site.table("encoded", ENCODED)
    stream.insert((1, 1, "zoe"), (2, 1, 'o\'neil {"x"}'), (3, 1, None))
    site.catch_up()

    assert_follows_mapping(site, stream)
    assert_same_rows(site.target.rows("SELECT number FROM visitors"), [(1,), (2,)])
    assert site.target.rows("SELECT source_name FROM freshet.sources") == [("visits",)]


def test_ids_are_kept_and_shared_and_none_is_wasted(site):
    site.target.execute(
        "CREATE TABLE visitors (name text PRIMARY KEY, id serial);"
        "INSERT INTO visitors (name) VALUES ('v7'), ('unused'), ('v3')"
    )
    stream = site.source(VISITS, partitions=3)
    site.table("encoded", ENCODED)
    site.table("twin", ENCODED.replace("int4", "int64"))
    stream.insert(*((key, 1, f"v{key % 9000}") for key in range(10_000)))
    site.catch_up()
    ids = assert_follows_mapping(site, stream)
    assert_follows_mapping(site, stream, "twin")
    assert (ids["v7"], ids["unused"], ids["v3"]) == ("1", "2", "3")

    site.worker.delete_state()
    site.catch_up()
    assert assert_follows_mapping(site, stream) == ids
    assert site.target.value("SELECT last_value FROM visitors_id_seq") == str(len(ids))


def test_ids_survive_kills_and_a_concurrent_client(site):
    site.target.execute("CREATE TABLE visitors (name text PRIMARY KEY, id serial)")
    site.worker.configure(state={"checkpoint_interval": "300 ms"})
    stream = site.source(VISITS, partitions=3)
    site.table("encoded", ENCODED)
    site.table("spread", SPREAD)
    rng = random.Random(2)
    seen = {}

    def insert_concurrently(names):
        with site.target.connect() as connection:
            for name in names:
                connection.execute(
                    "INSERT INTO visitors VALUES (%s) ON CONFLICT DO NOTHING", [name]
                )

    for round_ in range(8):
        run = site.worker.start()
        for part in range(3):
            first = (round_ * 3 + part) * 100
            rows = [(key, key % 7, f"v{key}") for key in range(first, first + 100)]
            stream.insert(*rows)
            stream.delete(rng.choice(stream.rows))
            thread = threading.Thread(
                target=insert_concurrently, args=([name for _, _, name in rows[::-2]],)
            )
            thread.start()
            if part < 2:
                site.publish(run, stream, "encoded", "spread")
            site.send()
            thread.join()
        time.sleep(rng.uniform(0, 0.15))
        run.kill()
        assert "building it again" not in run.stderr
        for _, name, code in site.rows("encoded"):
            assert seen.setdefault(name, code) == code
    site.catch_up()

    ids = assert_follows_mapping(site, stream)
    assert seen.items() <= ids.items()
    assert_same_rows(
        site.rows("spread"),
        [
            (page, len(names), ids[min(names)])
            for page in range(7)
            if (names := {name for _, on, name in stream.rows if on == page})
        ],
    )


def test_a_mapping_that_lost_ids_has_its_users_built_again(site):
    stream = site.source(VISITS)
    site.table("encoded", ENCODED)
    run = site.worker.start()
    stream.insert((1, 1, "amy"), (2, 1, "bob"))
    site.publish(run, stream, "encoded")

    site.target.execute("TRUNCATE visitors RESTART IDENTITY")
    stream.insert((3, 1, "cy"))
    site.publish(run, stream, "encoded")

    assert len(set(assert_follows_mapping(site, stream).values())) == 3


def test_an_id_too_large_for_int4_fails_its_row(site):
    site.target.execute(
        "CREATE TABLE visitors (name text PRIMARY KEY, id bigserial);"
        "INSERT INTO visitors VALUES ('amy', 3000000000)"
    )
    site.source(VISITS).insert((1, 1, "amy"))
    site.table("encoded", ENCODED)
    assert_mentions(site.catch_up(status=1).stderr, "integer out of range", "amy")


def test_a_mapping_of_the_wrong_shape_blocks_only_its_tables(site):
    shapes = {
        "(k text, id serial)": "no primary key",
        "(k int PRIMARY KEY, id serial)": "type integer",
        "(k text, j text, id serial, PRIMARY KEY (k, j))": "several columns",
        "(k text PRIMARY KEY, id int)": "no serial or identity column",
        "(k text PRIMARY KEY, id serial, note text)": '"note"',
    }
    stream = site.source(VISITS)
    site.table("plain", "SELECT * FROM visits")
    for number, shape in enumerate(shapes):
        site.target.execute(f"CREATE TABLE m{number} {shape}")
        site.table(f"t{number}", ENCODED.replace("visitors", f"m{number}"))
    run = site.worker.start()
    stream.insert((1, 1, "amy"))
    site.send()
    for number, cause in enumerate(shapes.values()):
        assert_mentions(site.await_table(run, f"t{number}", "blocked"), f'"m{number}"', cause)

    stream.insert((2, 1, "bob"))
    site.publish(run, stream, "plain")
    site.target.execute("ALTER TABLE m0 ADD PRIMARY KEY (k)")
    site.publish(run, stream, "t0")
    assert_same_rows(site.rows("t0"), [(1, "amy", 1), (2, "bob", 2)])


def test_a_locked_mapping_holds_up_no_other_source(site):
    site.target.execute("CREATE TABLE visitors (name text PRIMARY KEY, id serial)")
    stream = site.source(VISITS)
    other = site.source(Table("others", {"id": "int"}, ("id",)))
    site.table("encoded", ENCODED)
    site.table("plain", "SELECT * FROM others")
    run = site.worker.start()
    site.publish(run, stream, "encoded")

    with site.target.connect() as holder, holder.transaction():
        holder.execute("LOCK TABLE visitors IN SHARE MODE")
        stream.insert((1, 1, "amy"))
        site.send()
        site.await_table(run, "encoded", "blocked")
        stream.insert((2, 1, "bob"))
        other.insert((1,))
        site.publish(run, other, "plain")
    site.publish(run, stream, "encoded")
    assert_follows_mapping(site, stream)


def test_a_stopping_worker_fetches_the_ids_for_its_last_changes(site):
    stream = site.source(VISITS)
    site.table("encoded", ENCODED, freshness="1 hour")
    site.table("prompt", "SELECT count(*) FROM visits")
    run = site.serve()
    stream.insert(*((n, 1, f"v{n}") for n in range(3000)))
    site.publish(run, stream, "prompt")

    run.stop()

    assert_follows_mapping(site, stream)
