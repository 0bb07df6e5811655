"""Tests that rewriting a storage table causes no build, but that lost rows are still noticed."""

import subprocess
from pathlib import Path

import pytest

from rig.postgres import BIN
from rig.process import HOST
from support.compare import assert_mentions
from support.partitions import cold_tablespace
from support.tables import ITEMS, TOTALS

DUMP_1 = Path(__file__).parents[1] / "stored" / "1" / "target.dump"
STORAGE = """
    SELECT oid::regclass, relfilenode FROM pg_class
    WHERE relnamespace = 'freshet_data'::regnamespace AND relkind = 'r'
"""
BUILT = "SELECT table_name FROM freshet.refresh_history WHERE trigger = 'build'"


@pytest.fixture
def stream(site):
    items = site.source(ITEMS)
    items.insert((1, "a", 5), (2, "b", 6))
    site.table("totals", TOTALS)
    site.table("parts", TOTALS, partition_by="g")
    site.table("whole", TOTALS, refresh_mode="full")
    return items


def test_rewrites_cost_no_build(site, stream):
    def each(statement):
        for name, _ in site.target.rows(STORAGE):
            site.target.execute(statement.format(name=name, bare=name.split(".")[1]))

    def repack():
        site.target.execute("CREATE EXTENSION pg_repack")
        command = [BIN / "pg_repack", "-h", HOST, "-p", str(site.target.port), "-U", "postgres"]
        command += ["--schema=freshet_data", site.name]
        subprocess.run(command, check=True)

    space = cold_tablespace(site)
    run = site.serve()
    for key, rewrite in enumerate(
        [
            lambda: each("VACUUM FULL {name}"),
            lambda: each("CLUSTER {name} USING {bare}_pkey"),
            repack,
            lambda: each(f"ALTER TABLE {{name}} SET TABLESPACE {space}"),
        ],
        3,
    ):
        before = set(site.target.rows(STORAGE))
        rewrite()
        assert not before & set(site.target.rows(STORAGE))
        stream.insert((key, "a", key))
        site.wait()
    site.worker.command("verify")
    run.stop()
    each("VACUUM FULL {name}")
    assert "building it again" not in run.stderr + site.catch_up().stderr
    assert sorted(site.target.rows(BUILT)) == [("parts",), ("totals",), ("whole",)]
    site.assert_correct()

    site.target.execute(f"DELETE FROM {site.storage('totals')}")
    site.worker.command("verify", "--repair", "totals", status=1)
    site.catch_up()
    site.assert_correct()


def test_a_rewrite_does_not_hide_lost_rows(site, stream):
    site.catch_up()
    storage, parts = site.storage("totals"), site.storage("parts")
    dump = [BIN / "pg_dump", "--clean", "-t", storage, "-t", "totals", site.target.conninfo]
    older = subprocess.check_output(dump)
    stream.insert((3, "a", 7))
    run = site.serve()

    def await_rows(*tables):
        for table in tables:
            run.wait_until(lambda t=table: ("a", "2", "12", "5") in site.rows(t), "a build", 30)
        site.assert_correct()

    # Refills the table with the same number of rows, but different values.
    refill = f"CREATE TEMP TABLE kept AS TABLE {storage}; UPDATE kept SET n = 0; {{}};"
    refill += f"INSERT INTO {storage} TABLE kept"
    for emptying in (
        f"TRUNCATE {storage}",
        f"SET session_replication_role = replica; TRUNCATE {storage}",
        f"ALTER TABLE {storage} DISABLE TRIGGER ALL; TRUNCATE {storage};"
        f"ALTER TABLE {storage} ENABLE TRIGGER ALL",
    ):
        site.target.execute(refill.format(emptying))
        site.target.execute(f"VACUUM FULL {storage}")
        await_rows("totals")
    site.target.execute(f"TRUNCATE {parts}, {site.storage('whole')}")
    await_rows("parts", "whole")
    restore = [BIN / "psql", "-X1q", "-vON_ERROR_STOP=1", site.target.conninfo]
    subprocess.run(restore, input=older, check=True)
    await_rows("totals")


def test_version_1_of_the_schema_is_read_and_then_migrated(site):
    """A dump has no relfilenodes, so the test records them as version 1 of the program did."""
    subprocess.run([BIN / "pg_restore", "-d", site.target.conninfo, DUMP_1], check=True)
    node = "coalesce(pg_relation_filenode(format('freshet_data.%I', {})), 0)".format
    reader = f"{site.name}_reader"
    site.target.execute(
        f"UPDATE freshet.publications SET storage_node = {node('storage_name')}"
        "  WHERE table_name <> 'top';"
        f"UPDATE freshet.pieces SET node = {node('relation')};"
        "UPDATE freshet.definitions SET worker = 'another';"
        f"CREATE ROLE {reader}; GRANT USAGE ON SCHEMA freshet TO {reader};"
        f"GRANT SELECT ON freshet.sources, freshet.dynamic_tables TO {reader};"
        "CREATE VIEW mine AS SELECT source_name, state FROM freshet.sources"
    )
    released = (
        "SELECT source_name, topic, state, worker, drift FROM freshet.sources UNION ALL "
        "SELECT table_name, definition, state, worker, storage_name FROM freshet.dynamic_tables"
    )
    before = sorted(site.target.rows(released))
    old = site.second_worker()
    old.configure(name="stored")
    assert_mentions(old.command("status", status=1).stdout, "by_day", "items", "is down")
    assert site.target.value("TABLE freshet.format") == "1"

    site.catch_up()
    assert site.target.value("TABLE freshet.format") == "3"
    assert sorted(site.target.rows(released)) == before
    assert len(site.rows("mine")) == 2
    with site.target.connect() as connection:
        connection.execute(f"SET ROLE {reader}")
        well = (
            "SELECT healthy FROM freshet.sources UNION SELECT healthy FROM freshet.dynamic_tables"
        )
        assert connection.execute(well).fetchall() == [(False,)]
    marked = site.target.rows("SELECT relation::regclass FROM freshet.marked_relations")
    unmarked = {name for name, _ in site.target.rows(STORAGE)} - {name for (name,) in marked}
    assert unmarked == {site.storage("top").replace('"', "")}

    site.target.execute("UPDATE freshet.format SET version = 4")
    assert_mentions(site.catch_up(status=1).stderr, "version 4", "newer")
    assert_mentions(old.command("status", status=1).stderr, "version 4")
