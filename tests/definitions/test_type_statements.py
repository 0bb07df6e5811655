"""Tests the statements about enums and domains, and changes of an enum's labels."""

from rig.events import Table
from support.alter import builds
from support.compare import assert_mentions
from support.tables import ITEMS

FRESH = "WITH (freshness = '100 ms')"
RANKED = "SELECT g, count(*) FROM items WHERE g >= 'mid' GROUP BY g"


def test_types_are_stored_and_their_labels_change_in_the_mirror(site):
    stream = site.source(Table("items", ITEMS.columns))
    (site.worker.definitions / "items.conf").unlink()
    stream.insert((1, "low", 1), (2, "mid", 2), (3, "high", 3))
    site.send()
    run = site.worker.serve()
    for statement in (
        "CREATE TYPE level AS ENUM ('low', 'mid', 'high')",
        "CREATE DOMAIN amount AS int CHECK (VALUE > 0)",
        "CREATE TABLE items (id int, g text, v amount)",
        f"CREATE DYNAMIC TABLE sums {FRESH} AS SELECT sum(v) FROM items",
        "ALTER SOURCE items ALTER g TYPE level",
        f"CREATE DYNAMIC TABLE ranked {FRESH} AS {RANKED}",
    ):
        site.worker.sql(statement)
    assert sorted(site.rows("ranked")) == [("high", "1"), ("mid", "1")]

    stream.insert((4, "top", 4))
    site.send()
    site.await_source(run, "items", "failed")
    site.worker.sql("ALTER TYPE level ADD VALUE 'top' AFTER 'high'")
    site.worker.sql("ALTER TYPE level RENAME VALUE 'mid' TO 'medium'")
    stream.rows[1] = (2, "medium", 2)
    stream.insert((5, "medium", 5))
    stream.delete(stream.rows[1])
    expected = [("high", "1"), ("medium", "1"), ("top", "1")]
    site.wait()
    assert sorted(site.rows("ranked")) == expected
    assert builds(site)["sums"] == 1

    refusals = {
        "CREATE TYPE level AS ENUM ('a')": "already exists",
        "CREATE TYPE items AS ENUM ('a')": "already exists",
        "CREATE TYPE twice AS ENUM ('a', 'a')": '"a"',
        "ALTER TYPE level ADD VALUE 'low'": "already exists",
        "ALTER TYPE level ADD VALUE 'x' BEFORE 'y'": "not an existing",
        "ALTER TYPE amount ADD VALUE 'x'": "not an enum",
        "ALTER TYPE levle ADD VALUE 'x'": "level",
        "DROP TYPE level": "items.g",
        "DROP DOMAIN level": "not a domain",
    }
    for statement, words in refusals.items():
        assert_mentions(site.refusal(statement), words)
    assert site.worker.sql("ALTER TYPE level ADD VALUE IF NOT EXISTS 'low'")["notices"]
    assert site.select("SELECT max(g) FROM items") == [("top",)]

    # The topic still has the old label.
    run.kill()
    site.worker.delete_state()
    site.serve()
    assert sorted(site.rows("ranked")) == expected
    site.worker.sql("DROP SOURCE items CASCADE")
    site.worker.sql("DROP TYPE level, amount")
    assert site.target.rows("TABLE freshet.definitions") == []


def test_a_statement_adds_a_primary_key(site):
    stream = site.source(ITEMS)
    (site.worker.definitions / "items.conf").unlink()
    stream.insert((1, "a", 1))
    stream.update((1, "a", 1), (1, "b", 2))
    site.send()
    site.worker.serve()
    site.worker.sql("CREATE TABLE items (id int NOT NULL, g text, v int)")
    site.worker.sql("ALTER TABLE ONLY items ADD CONSTRAINT items_pkey PRIMARY KEY (id)")
    assert site.select("SELECT * FROM items") == [("1", "b", "2")]


def test_a_file_renames_a_label_in_a_key(site):
    def declare(*labels):
        (site.worker.definitions / "types.sql").write_text(f"CREATE TYPE level AS ENUM {labels};")

    stream = site.source(Table("items", ITEMS.columns, ("g", "id")))
    site.worker.define_source(Table("items", {**ITEMS.columns, "g": "level"}, ("g", "id")))
    site.table("copy", "SELECT id, g::text, v FROM items")
    declare("low", "mid", "high")
    stream.insert((1, "low", 1), (2, "mid", 2), (3, "high", 3))
    site.catch_up()
    site.kafka.trim(stream.topic)

    # A mistake gives the source a new mirror, and correcting it brings back the old one.
    declare("low", "high")
    assert_mentions(site.catch_up(status=1).stderr, "incomplete")
    declare("low", "mid", "high")
    site.catch_up()

    declare("low", "medium", "high")
    stream.rows[1] = (2, "medium", 2)
    stream.update(stream.rows[1], (2, "medium", 7))
    site.catch_up()
    site.assert_correct()


def test_labels_and_unknown_values_come_from_the_upstream_database(live):
    site = live.site
    schema = "CREATE TYPE level AS ENUM ('low', 'mid'); CREATE TABLE t (id int PRIMARY KEY, g level"
    live.upstream.execute(f"{schema}); INSERT INTO t VALUES (1, 'low'), (2, 'mid'), (3, 'mid')")
    file = site.worker.definitions / "schema.sql"
    file.write_text(f"{schema});")
    ranks = "SELECT id, g, rank() OVER (ORDER BY g) FROM t"
    site.worker.define_table("ranks", ranks)
    site.worker.configure(upstream={"conninfo": live.upstream.conninfo})
    live.capture()
    run = site.worker.serve()
    live.await_equal(run, "ranks", ranks)

    live.upstream.execute(
        "ALTER TYPE level RENAME VALUE 'mid' TO 'medium'; ALTER TYPE level ADD VALUE 'high';"
        "ALTER TYPE level ADD VALUE 'none' BEFORE 'low'"
    )
    live.write("t", "INSERT INTO t VALUES (4, 'high'), (5, 'none')", 2)
    live.await_equal(run, "ranks", ranks)
    site.worker.command("verify")

    # The file still has the old labels.
    file.write_text(f"{schema}, luck float8 DEFAULT random());")
    site.worker.define_table("lucky", "SELECT id, luck FROM t")
    site.worker.command("reload")
    live.upstream.execute("ALTER TABLE t ADD luck float8 DEFAULT random()")
    live.await_equal(run, "lucky", "SELECT id, luck FROM t")
    run.kill()
    site.worker.delete_state()
    site.worker.configure(upstream=[])
    live.write("t", "UPDATE t SET g = 'medium' WHERE id = 5")
    live.await_equal(site.worker.serve(), "ranks", ranks)
