"""Tests what keeps a table out of full mode, and what keeps a full-mode table from refreshing."""

from support.tables import ITEMS

FUNCTIONS = """
    CREATE SCHEMA app;
    CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
    CREATE FUNCTION twice(int, int) RETURNS int VOLATILE RETURN $1 * 2;
    CREATE FUNCTION app.abs(int) RETURNS int STABLE RETURN $1;
    CREATE FUNCTION add_up(int, int) RETURNS int STABLE RETURN $1 + $2;
    CREATE AGGREGATE total(int) (sfunc = add_up, stype = int, initcond = 0);
"""
VARYING = {"overloaded": "twice(v, 1)", "shadowing": "app.abs(v)", "folded": "total(v)"}


def refresh_ids(site):
    return dict(site.target.rows("SELECT table_name, refresh_id FROM freshet.publications"))


def test_only_a_function_that_is_not_immutable_refreshes_an_idle_table(site):
    site.target.execute(FUNCTIONS)
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5))
    site.worker.define_table("steady", "SELECT twice(v) FROM items")
    for name, call in VARYING.items():
        site.worker.define_table(name, f"SELECT {call} FROM items")
    run = site.serve()
    site.worker.sql("CREATE DYNAMIC TABLE another AS SELECT 1")  # the project is built anew

    before = refresh_ids(site)
    run.wait_until(
        lambda: all(int(refresh_ids(site)[name]) > int(before[name]) + 3 for name in VARYING),
        "the other tables to refresh",
    )
    assert refresh_ids(site)["steady"] == before["steady"]
    stream.insert((2, "a", 6))
    site.publish(run, stream, "steady")
    assert sorted(site.rows("steady")) == [("10",), ("12",)]


def test_names_may_have_a_schema_and_a_database(site):
    stream = site.source(ITEMS)
    stream.insert((1, "a", 5), (2, "b", 6))
    name = f"{site.oracle.name}.public.items"
    query = f"SELECT {name}.*, public.items.v + 1 AS w FROM {name} ORDER BY {name}.v LIMIT 1"
    site.table("kept", query, refresh_mode="incremental")
    site.table("rerun", query, refresh_mode="full")
    site.catch_up()
    site.assert_correct()
    site.worker.command("verify", "kept", "rerun")
