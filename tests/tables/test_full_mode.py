"""Tests full mode, in which PostgreSQL runs the query over copies of its inputs."""

import json

import pytest

from rig.events import Table
from support.compare import assert_mentions, assert_same_rows
from support.load import Load
from support.tables import ITEMS, TOTALS

EDGES = Table("edges", {"child": "int", "parent": "int"}, ("child",))
SHADOWED = (
    "WITH RECURSIVE edges (child, ancestor) AS (SELECT child, parent FROM public.edges UNION "
    "SELECT e.child, p.parent FROM edges e, public.edges p WHERE p.child = e.ancestor) TABLE edges"
)
RECURSIVE = (
    "WITH RECURSIVE up AS (SELECT child, parent FROM edges UNION "
    "SELECT up.child, public.edges.parent FROM up JOIN edges ON edges.child = up.parent) TABLE up"
)


def check(freshet, tmp_path, statements, status=0):
    path = tmp_path / "full.sql"
    path.write_text(f"{ITEMS.create_sql}{EDGES.create_sql}\n{statements}")
    return freshet.run("check", path, "--json", status=status)


@pytest.mark.parametrize(
    ("options", "query", "construct"),
    [
        ("", RECURSIVE, "RECURSIVE"),
        ("", "SELECT id, random() FROM items", "random"),
        ("", "SELECT g <-> 'x' FROM items", "<->"),
        ("", "SELECT g ~ '(?<=a+)b' FROM items", "lookbehind"),
        ("", "SELECT convert_to(g, 'LATIN1') FROM items", "LATIN1"),
        ("", "SELECT row_to_json(items) FROM items", "row"),
        ("", "SELECT my_function(v) FROM items", "my_function"),
        (", external = 'names, app.more'", "SELECT * FROM items, app.more", "app.more"),
    ],
)
def test_auto_falls_back_and_incremental_refuses(freshet, tmp_path, options, query, construct):
    define = f"CREATE DYNAMIC TABLE t WITH (refresh_mode = '{{}}'{options}) AS {query};"
    reader = "CREATE DYNAMIC TABLE u AS SELECT count(*) FROM t;"

    report = json.loads(check(freshet, tmp_path, define.format("auto") + reader).stdout)
    assert [(table["name"], table["modes"]) for table in report["tables"]] == [
        ("t", ["full"]),
        ("u", ["full"]),
    ]
    assert_mentions(report["tables"][0]["reason"], construct, "full.sql:")

    refusal = check(freshet, tmp_path, define.format("incremental"), status=2)
    assert_mentions(refusal.stderr, construct, "full.sql:", "^")


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("SELECT random() FROM pg_authid", ["pg_authid", "external"]),
        ("SELECT random() FROM itmes", ["itmes", "items"]),
        ("DELETE FROM items", ["SELECT"]),
    ],
)
def test_full_mode_reads_only_what_is_declared(freshet, tmp_path, query, words):
    statement = f"CREATE DYNAMIC TABLE t WITH (refresh_mode = 'full') AS {query};"
    assert_mentions(check(freshet, tmp_path, statement, status=2).stderr, *words)


def test_a_recursive_query_stays_fresh_and_only_differences_are_written(site):
    stream = site.source(EDGES, partitions=2)
    site.table("up", RECURSIVE)
    site.table("shadowed", SHADOWED)
    run = site.worker.start()
    stream.insert((2, 1), (3, 2), (4, 3), (11, 10))
    site.publish(run, stream, "up", "shadowed")
    site.assert_correct()
    untouched = f"SELECT xmin FROM {site.storage('up')} WHERE child = 11"
    before = site.target.rows(untouched)

    stream.update((3, 2), (3, 10))
    stream.delete((2, 1))
    site.publish(run, stream, "up", "shadowed")

    site.assert_correct()
    assert site.target.rows(untouched) == before
    modes = site.target.rows("SELECT table_name, refresh_mode FROM freshet.dynamic_tables")
    assert_same_rows(modes, [("up", "full"), ("shadowed", "full")])


def test_a_join_follows_both_the_source_and_a_table_of_the_target(site):
    site.target.execute(
        "CREATE TABLE names (g text, name text); INSERT INTO names VALUES ('a', 'apple');"
        "CREATE FUNCTION shout(text) RETURNS text RETURN upper($1)"
    )
    stream = site.source(ITEMS)
    site.table("named", "SELECT shout(name), v FROM items JOIN names USING (g)", external=["names"])
    run = site.worker.start()
    stream.insert((1, "a", 5), (2, "a", 5), (3, "b", 7))
    site.publish(run, stream, "named")
    assert_same_rows(site.rows("named"), [("APPLE", 5), ("APPLE", 5)])

    site.target.execute("UPDATE names SET g = 'b'")
    run.wait_until(lambda: site.rows("named") == [("APPLE", "7")], "the join to follow")


def test_the_query_is_not_run_when_nothing_has_changed(site):
    """A row that is altered by hand stays altered for exactly as long as the query is skipped."""
    stream = site.source(ITEMS)
    site.table("totals", TOTALS, refresh_mode="full")
    site.worker.define_table("unaliased", "SELECT v FROM (TABLE items)", refresh_mode="full")
    run = site.worker.start()
    stream.insert((1, "a", 5))
    site.publish(run, stream, "totals", "unaliased")
    assert site.rows("unaliased") == [("5",)]
    site.target.execute(f"UPDATE {site.storage('totals')} SET total = -1")

    stream.repeat(1)
    site.publish(run, stream, "totals")
    assert site.rows("totals") == [("a", "1", "-1", "5")]

    stream.insert((2, "b", 5))
    site.publish(run, stream, "totals")
    site.assert_correct()


def test_a_failing_query_keeps_the_last_result_and_heals(site):
    stream = site.source(ITEMS)
    site.table("ratios", "SELECT id, g, 10 / v FROM items GROUP BY id", refresh_mode="full")
    run = site.worker.start()
    stream.insert((1, "a", 5))
    site.publish(run, stream, "ratios")

    stream.insert((2, "a", 0))
    site.send()
    assert_mentions(site.await_table(run, "ratios", "failed"), "division by zero")
    assert site.rows("ratios") == [("1", "a", "2")]
    run.stop()
    assert_mentions(site.catch_up(status=1).stderr, "ratios", "division by zero")

    stream.update((2, "a", 0), (2, "a", 1))
    site.catch_up()
    site.assert_correct()


def test_freshets_own_functions_give_what_they_give_incrementally(site):
    query = (
        "SELECT g, min_by(id, v % 3), max_by(id::text, v % 3), any_value(v),"
        " rb_to_array(rb_build_agg(v)), rb_cardinality(rb_build_agg(v)),"
        " rb_to_array(rb_and(rb_build_agg(v), rb_or(rb_build_agg(id), rb_build_agg(-id)))) AS x,"
        " rb_contains(rb_build_agg(v), 7), hg_id_encoding_int4(g, 'groups') FROM items GROUP BY g"
    )
    stream = site.source(ITEMS)
    site.table("ours", query, refresh_mode="incremental")
    site.table("theirs", query, refresh_mode="full")
    site.table("bitmaps", "SELECT g, rb_build_agg(v) AS b FROM items GROUP BY g")
    site.table("read", "SELECT g, rb_to_array(b) FROM bitmaps", refresh_mode="full")
    site.table("sparse", "SELECT rb_build_agg(v * 2) FROM items", refresh_mode="incremental")
    site.table("dense", "SELECT rb_build_agg(v * 2) FROM items", refresh_mode="full")
    rows = [("runs", v) for v in [*range(300), *range(70_000, 70_100)]]
    rows += [("bits", v * 3) for v in range(5000)]
    rows += [("few", -5), ("few", 7), ("few", 7), ("none", None), (None, 10**9)]
    stream.insert(*((key, *row) for key, row in enumerate(rows)))
    site.catch_up()

    assert_same_rows(site.rows("theirs"), site.rows("ours"))
    assert_same_rows(site.rows("read"), site.target.rows("SELECT g, rb_to_array FROM ours"))
    assert site.rows("dense") == site.rows("sparse")


def test_full_tables_are_at_one_frontier_through_kills(site):
    site.worker.configure(state={"checkpoint_interval": "300 ms"})
    load = Load(site)
    site.worker.define_table("first", "SELECT sum(total) AS s FROM totals", refresh_mode="full")
    site.worker.define_table("second", "SELECT s, (SELECT sum(v) FROM items) AS t FROM first")
    with load:
        for _ in range(4):
            run = site.worker.start()
            for _ in range(4):
                load.await_progress(run)
                assert all(s == t for s, t in site.rows("second"))
            run.kill()
    site.catch_up()
    total = sum(v for *_, v in load.stream.rows)
    assert_same_rows(site.rows("second"), [(total, total)])


def test_a_table_changes_mode_in_place_and_its_copies_go(site):
    stream = site.source(ITEMS)
    copies = "SELECT count(*) FROM pg_views WHERE schemaname = 'freshet_data'"
    for key, (mode, count) in enumerate([("auto", "0"), ("full", "1"), ("incremental", "0")]):
        site.table("totals", TOTALS, refresh_mode=mode)
        stream.insert((key, "a", 5))
        site.catch_up()
        site.assert_correct()
        assert site.target.value(copies) == count
        site.target.execute("CREATE OR REPLACE VIEW mine AS TABLE totals")
