"""Tests that a source keeps its mirror, and its tables their state, while its columns change."""

import pytest

from rig.events import Table
from support.alter import add_column, alter, builds, drop_column, rename_column
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_keys_and_values
from support.tables import ITEMS, TOTALS

KEYLESS = Table("items", ITEMS.columns)
ROWS = [(n, "abc"[n % 3], n % 5) for n in range(1, 13)]
PAIRS = "SELECT a.id, a.g, b.id AS other, b.g AS h FROM items a JOIN items b ON a.v = b.v"


def define_by_statement(site, table, partitions=1):
    """Starts the worker with a source that a statement has defined, and that has read ROWS."""
    stream = site.source(table, partitions)
    (site.worker.definitions / f"{table.name}.conf").unlink()
    run = site.worker.serve()
    site.worker.sql(f"CREATE SOURCE {table.name} ({table.columns_sql})")
    stream.insert(*ROWS)
    site.send()
    return stream, run


def create(site, name, query):
    site.worker.sql(f"CREATE DYNAMIC TABLE {name} WITH (freshness = '100 ms') AS {query}")


def assert_equal(site, stream, **queries):
    site.wait(*queries)
    stream.copy_to(site.oracle)
    for name, query in queries.items():
        assert_same_rows(site.rows(name), site.oracle.rows(query), query)


def repeat_after_restart(stream):
    last = stream.records[-1]
    headers = [(name, text[:-1] + b"2" if "runId" in name else text) for name, text in last.headers]
    stream.records.append(last._replace(headers=tuple(headers)))


def redefine(site, stream, columns, **options):
    """Edits the source's file. Unlike the stream's table, `columns` may have defaults."""
    site.worker.define_source(Table(stream.table.name, columns, stream.table.key), **options)


@pytest.mark.parametrize("table", [ITEMS, KEYLESS], ids=["keyed", "keyless"])
def test_statements_keep_the_mirror_and_the_tables(site, table):
    site.worker.configure(state={"backup": "on"})
    stream, run = define_by_statement(site, table, partitions=2)
    queries = {"totals": TOTALS, "pairs": PAIRS}
    for name, query in queries.items():
        create(site, name, query)
    run.stop()
    site.kafka.trim(stream.topic)
    run = site.serve()

    # The source changes first, so the next events lack the new columns. One is a repeat.
    site.worker.sql(
        "ALTER SOURCE items ADD COLUMN tier text NOT NULL DEFAULT 'free', ADD n int DEFAULT -1 + 8,"
        " ADD COLUMN IF NOT EXISTS g text, ADD junk text"
    )
    repeat_after_restart(stream)
    stream.insert((20, "a", 1))
    add_column(stream, "tier", "text NOT NULL", "free")
    add_column(stream, "n", "int", 7)
    add_column(stream, "junk", "text")
    stream.update(stream.rows[0], (1, "b", 1, "paid", None, "x"))
    stream.insert((21, "c", 2, "paid", 3, "y"), (22, "c", 2, "paid", 3, "z"))
    queries["tiers"] = "SELECT tier, count(*), sum(n) FROM items GROUP BY tier"
    create(site, "tiers", queries["tiers"])
    assert_equal(site, stream, **queries)

    # The upstream table changes first, and the source stops at the first event.
    rename_column(stream, "g", "grp")
    rename_column(stream, "id", "no")
    drop_column(stream, "junk")
    stream.delete(stream.rows[1], stream.rows[-1])
    site.send()
    site.await_source(run, "items", "failed")
    site.worker.sql("ALTER SOURCE items RENAME g TO grp, RENAME COLUMN id TO no, DROP COLUMN junk")
    queries["totals"] = TOTALS.replace(" g", " grp")
    queries["pairs"] = PAIRS.replace(".g", ".grp").replace(".id", ".no")
    assert_equal(site, stream, **queries)
    assert site.select("SELECT id, g FROM pairs WHERE id = 3 AND other = 3") == [("3", "a")]
    assert builds(site) == dict.fromkeys(queries, 1)
    site.worker.command("verify")

    # No checkpoint has the last conversion, and then no state folder has any.
    run.kill()
    stream.insert((23, "a", 1, "free", 1))
    run = site.serve()
    assert_equal(site, stream, **queries)
    run.stop()
    site.kafka.trim(stream.topic)
    site.worker.delete_state()
    stream.update(stream.rows[2], (4, "c", 0, "paid", 9))
    site.serve()
    assert_equal(site, stream, **queries)


def test_edits_of_a_file_outlast_restarts_and_a_lost_state_folder(site):
    columns = {"id": "int", "name": "varchar(9)", "price": "numeric(5,1)", "v": "int"}
    stream = site.source(Table("items", columns, ("id",)), schemas=True)
    site.table("sums", "SELECT count(*), sum(v) FROM items")
    stream.insert((1, "a", "1.5", 1), (2, "b", "2.5", 2))
    run = site.serve()

    wider = {"id": "bigint", "title": "text", "price": "numeric(9,3)", "v": "int", "since": "date"}
    alter(stream, wider, lambda row: (*row, "2020-02-03"), schemas=True)
    stream.insert((2**40, "long enough now", "1234.125", 3, None))
    declared = {"id": "bigint", "since": "date DEFAULT '2020-02-03'"} | {
        name: wider[name] for name in ("title", "price", "v")
    }
    redefine(site, stream, {"id": "bigint"} | {**wider, "since": declared["since"]})
    site.worker.command("reload")
    run.stop()

    # A later DEFAULT says nothing about the old rows, and the order of the columns is free.
    redefine(site, stream, {**declared, "since": "date DEFAULT '2031-01-01'"})
    site.table("listed", "SELECT id, title, price, since FROM items")
    assert "keeping its rows" in site.catch_up().stderr
    site.assert_correct()
    assert builds(site)["sums"] == 1
    site.worker.delete_state()
    stream.insert((4, "d", "4.000", 4, "2031-01-01"))
    site.catch_up()
    site.assert_correct()
    site.worker.command("verify")


def test_a_backup_from_before_an_edit_is_converted(site):
    site.worker.configure(state={"backup": "on"})
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*ROWS)
    site.catch_up()
    site.kafka.trim(stream.topic)
    site.worker.delete_state()
    add_column(stream, "note", "text")
    stream.insert((20, "a", 1, "new"))
    site.worker.define_source(stream.table)
    site.table("copy", "SELECT * FROM items")
    site.catch_up()
    site.assert_correct()


@pytest.mark.parametrize("table", [ITEMS, KEYLESS], ids=["keyed", "keyless"])
def test_unknown_old_values_hold_only_their_readers(site, table):
    stream, run = define_by_statement(site, table)
    create(site, "totals", TOTALS)
    add_column(stream, "early", "int", 1)
    stream.insert((20, "a", 1, 2))
    site.wait()
    site.kafka.trim(stream.topic)
    site.worker.sql("ALTER SOURCE items ADD early int DEFAULT 1, ADD made date DEFAULT now()")
    site.worker.sql("ALTER SOURCE items ADD late int")
    queries = {name: f"SELECT id, {name} FROM items" for name in ("early", "made", "late")}
    for name, query in queries.items():
        create(site, name, query)
    add_column(stream, "made", "date", "2024-01-01")
    add_column(stream, "late", "int")
    stream.delete(stream.rows[0])
    assert_equal(site, stream, totals=TOTALS, late=queries["late"])
    for name in ("early", "made"):
        assert_mentions(site.await_table(run, name, "blocked"), f'column "{name}"')

    # The doubt ends with the last row that has it.
    for row in list(stream.rows):
        stream.update(row, (*row[:3], 2, *row[4:]))
    site.send()
    site.await_table(run, "made", "running")
    assert_equal(site, stream, totals=TOTALS, **queries)

    # An added column that events stop having has been dropped or renamed upstream.
    rename_column(stream, "late", "later")
    stream.insert((21, "a", 1, 2, "2024-01-01", 5))
    site.send()
    assert_mentions(site.await_table(run, "late", "blocked"), 'column "late"')
    assert_equal(site, stream, totals=TOTALS)


def test_a_last_column_under_another_name_is_in_doubt_unless_the_file_explains(site):
    stream = site.source(ITEMS)
    stream.insert(*ROWS)
    site.table("copy", "SELECT * FROM items")
    site.catch_up()
    site.kafka.trim(stream.topic)
    rename_column(stream, "v", "w")
    site.worker.define_source(stream.table, renamed_columns="v TO w")
    site.catch_up()
    site.assert_correct()
    rename_column(stream, "w", "x")
    site.worker.define_source(stream.table)
    assert_mentions(site.catch_up(status=1).stderr, 'column "x"')
    site.worker.command("source", "accept", "items")
    site.catch_up()
    site.assert_correct()


def test_a_failing_row_is_still_corrected_after_a_conversion(site):
    stream = site.source(ITEMS)
    site.table("shares", "SELECT id, g, 60 / v FROM items")
    stream.insert((1, "a", 0), (2, "b", 3))
    site.catch_up(status=1)
    add_column(stream, "note", "text")
    site.worker.define_source(stream.table)
    stream.update(stream.rows[0], (1, "a", 4, "fixed"))
    site.catch_up()
    site.assert_correct()


def test_a_source_keeps_its_mirror_when_it_gains_a_topic(site):
    stream = site.source(ITEMS)
    site.table("totals", TOTALS)
    stream.insert(*ROWS)
    site.catch_up()
    site.kafka.trim(stream.topic)
    other = Stream(Table("early", ITEMS.columns, ITEMS.key), site.name)
    other.insert((50, "z", 5))
    site.kafka.create_topic(other.topic)
    site.kafka.send(other.topic, other.take())
    stream.delete(ROWS[0])
    stream.rows += other.rows
    site.worker.define_source(ITEMS, topic=[stream.topic, other.topic])
    site.catch_up()
    site.assert_correct()


def test_a_renamed_column_is_renamed_in_queries(site):
    stream, _run = define_by_statement(site, ITEMS)
    queries = {
        "starred": "SELECT * FROM items",
        "nested": "SELECT v, n FROM (SELECT v::bigint, count(*) n FROM items i GROUP BY i.v) s",
        "outer_use": "SELECT id FROM items WHERE EXISTS (SELECT FROM (VALUES (1)) x(v) WHERE"
        " v = items.v) ORDER BY v LIMIT 9",
        "aliased": "SELECT id AS v, v AS id FROM items",
    }
    for name, query in queries.items():
        create(site, name, query)
    site.worker.sql(
        "CREATE DYNAMIC TABLE whole WITH (freshness = '100 ms', refresh_mode = 'full') AS"
        " SELECT sum(v) FROM items"
    )
    columns = {name: site.worker.sql(f"TABLE {name}")["columns"] for name in queries}
    site.worker.sql('ALTER SOURCE items RENAME v TO "order"')
    stream.insert((20, "a", 1))
    assert_equal(site, stream, **queries, whole="SELECT sum(v) FROM items")
    assert {name: site.worker.sql(f"TABLE {name}")["columns"] for name in queries} == columns
    assert all(builds(site)[name] == 1 for name in queries)

    create(site, "joined", "SELECT id FROM items JOIN (VALUES ('a')) x(g) USING (g)")
    site.worker.sql("ALTER SOURCE items ADD a int, ADD b int")
    refusals = {
        "RENAME g TO h": ["joined", "cannot rename"],
        "DROP g": ["starred", "joined"],
        'DROP "order"': ["nested", "whole"],
        "DROP id": ["primary key"],
        "DROP gg": ['"gg"', "does not exist"],
        "DROP a CASCADE": ["cannot cascade"],
        "ADD g int": ["already exists"],
        "ADD c intger": ["intger"],
        "ADD c": ["expected a type"],
        "ADD PRIMARY KEY (g)": ["multiple primary keys"],
        "RENAME a TO b": ["already exists"],
        "RENAME a TO t, RENAME b TO a, RENAME t TO b": ["exchange"],
    }
    for action, words in refusals.items():
        assert_mentions(site.refusal(f"ALTER SOURCE items {action}"), *words)
    assert_mentions(site.refusal("ALTER TABLE starred ADD c int"), "not a source")
    assert "skipping" in site.worker.sql("ALTER SOURCE items DROP IF EXISTS c")["notices"][0]


def test_a_file_can_alter_its_source(freshet, tmp_path):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 5), (2, "b", 6))
    rename_column(stream, "g", "h")
    add_column(stream, "g", "text", "old")
    drop_column(stream, "v")
    stream.update(stream.rows[1], (2, "c", "new"))
    (tmp_path / "events").write_bytes(as_keys_and_values(stream.records))
    (tmp_path / "all.sql").write_text(
        f"{ITEMS.create_sql}\n"
        "ALTER SOURCE items RENAME g TO h;\n"
        "ALTER SOURCE items ADD g text NOT NULL DEFAULT 'old', DROP v;\n"
        "CREATE DYNAMIC TABLE t AS SELECT id || h || g AS joined FROM items;"
    )
    done = freshet.run("replay", tmp_path / "all.sql", "--input", f"items={tmp_path}/events")
    assert_mentions(done.stdout, "1aold", "2cnew")


def test_reload_reports_a_bad_file_and_reaches_a_cluster(site):
    stream = site.source(ITEMS)
    stream.insert(*ROWS)
    site.table("totals", TOTALS)
    workers = [site.second_worker(folder) for folder in "ab"]
    runs = []
    for worker in workers:
        worker.configure(cluster={"enable": True}, state={"backup": "on"})
        runs.append(worker.serve())
    site.send()
    for worker in workers:
        worker.api.post("wait", timeout="1 minute")

    site.worker.define_table("totals", "SELECT 1 / 0 FROM items WHERE id = 'x'")
    assert_mentions(workers[0].command("reload", status=2).stderr, "totals.conf:")
    site.table("totals", TOTALS)
    add_column(stream, "tier", "int", 4)
    redefine(site, stream, {**ITEMS.columns, "tier": "int DEFAULT 4"})
    site.table("tiers", "SELECT sum(tier) FROM items")
    runs[0].wait_until(
        lambda: workers[1].api.url in workers[0].command("reload").stdout, "both to reload"
    )
    workers[1].api.post("wait", timeout="1 minute")
    site.assert_correct()
