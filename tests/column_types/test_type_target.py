"""Tests what a worker does about the types that its target lacks, or has in another form."""

import pytest

from support.compare import assert_mentions, assert_same_rows
from support.named_types import EXTENSIONS, ITEMS, TYPES, Items, as_file, event

FAULTS = """CREATE SOURCE faults (id int PRIMARY KEY, level severity, rank rank,
    spot public.geometry(Point,4326) NOT NULL, profile public.vector(2));
CREATE DOMAIN rank AS severity;"""
LABELS = "SELECT enum_range(NULL::severity)"


def declare(site, *labels):
    listed = ", ".join(f"'{label}'" for label in labels)
    text = f"CREATE TYPE severity AS ENUM ({listed}); {FAULTS}"
    (site.worker.definitions / "schema.sql").write_text(text)


def send_faults(site, **levels):
    spot = {"wkb": "AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==", "srid": 4326}
    rows = [
        {"id": key, "level": level, "rank": level, "spot": spot, "profile": [0.5, 1.0]}
        for level, key in levels.items()
    ]
    site.kafka.send(f"{site.name}.public.faults", map(event, rows))


@pytest.fixture
def faults(site):
    site.kafka.create_topic(f"{site.name}.public.faults")
    declare(site, "low", "high")
    send_faults(site, low=1, high=2)
    return site


def test_changes_reach_every_kind_of_table(site):
    topic = f"{site.name}.public.items"
    site.kafka.create_topic(topic)
    site.oracle.execute(EXTENSIONS + TYPES + ITEMS)
    # The target's citext is outside the search path, and its own domain forbids NULL.
    site.target.execute(
        "CREATE SCHEMA addons; CREATE EXTENSION citext SCHEMA addons;"
        "CREATE DOMAIN amount AS numeric(8,2) NOT NULL"
    )
    (site.worker.definitions / "schema.sql").write_text(TYPES + ITEMS)
    queries = {
        "everything": "SELECT * FROM items",
        "worst": "SELECT grp, max(level), sum(cost), count(DISTINCT tag) FROM items GROUP BY grp",
        "above": "SELECT grp, max FROM worst WHERE max > 'normal'::severity",
        "inside": "SELECT id, level, extras -> 'b' AS b, tag = 'KILN' AS is_kiln FROM items",
    }
    for name, query in queries.items():
        site.worker.define_table(name, query)
    queries["parted"] = queries["exported"] = "SELECT id, grp, level, tag, span FROM items"
    site.target.execute(
        "CREATE TYPE severity AS ENUM ('normal', 'critical');"
        "CREATE TABLE own (id int PRIMARY KEY, grp int, level severity, tag addons.citext,"
        " span int4range)"
    )
    site.worker.define_table("parted", queries["parted"], partition_by="grp")
    site.worker.define_table("exported", queries["exported"], target_table="own")
    site.oracle.execute(f"CREATE VIEW worst AS {queries['worst']}")
    items = Items(2)
    run = site.serve()

    for _ in range(2):
        site.kafka.send(topic, items.change(60))
        site.wait()
        items.copy_to(site.oracle)
        for name, query in queries.items():
            actual = site.rows("own" if name == "exported" else name)
            assert_same_rows(actual, site.oracle.rows(query), name)

    for query in (
        "SELECT id, level, price, span FROM items ORDER BY level, id",
        "SELECT id, isempty(span), tag = 'KILN' AS a FROM items ORDER BY level, id",
    ):
        assert site.select(query) == site.oracle.rows(query)
    site.worker.command("verify", *queries.keys() - {"exported"})
    run.stop()


def test_the_targets_enum_follows_the_definition(faults):
    faults.worker.define_table("worst", "SELECT max(level), min(level) FROM faults")
    faults.worker.define_table("ranks", "SELECT id, rank FROM faults")
    faults.worker.define_table("best", "SELECT min(level) FROM faults", refresh_mode="full")
    faults.catch_up()
    assert faults.rows("worst") == [("high", "low")]

    declare(faults, "none", "low", "middle", "high")
    send_faults(faults, none=3, middle=2)
    faults.worker.command("check")
    assert faults.target.value(LABELS) == "{low,high}"
    faults.catch_up()
    assert faults.target.value(LABELS) == "{none,low,middle,high}"
    assert (faults.rows("worst"), faults.rows("best")) == ([("middle", "none")], [("none",)])

    faults.kafka.trim(f"{faults.name}.public.faults")  # so the mirror has to be kept
    declare(faults, "low", "high", "none", "middle")
    faults.catch_up()
    assert faults.target.value(LABELS) == "{low,high,none,middle}"
    assert (faults.rows("worst"), faults.rows("best")) == ([("middle", "low")], [("low",)])
    assert faults.target.rows("SELECT id FROM ranks ORDER BY rank") == [("1",), ("3",), ("2",)]
    faults.worker.command("verify")


def test_a_renamed_label_is_renamed_in_the_target(site):
    site.kafka.create_topic(f"{site.name}.public.faults")
    send_faults(site, low=1, high=2)
    run = site.serve()
    site.worker.sql("CREATE TYPE severity AS ENUM ('low', 'high')")
    site.worker.sql("CREATE SOURCE faults (id int PRIMARY KEY, level severity)")
    site.worker.sql("CREATE DYNAMIC TABLE t WITH (freshness = '100 ms') AS SELECT * FROM faults")
    site.wait()

    site.worker.sql("ALTER TYPE severity RENAME VALUE 'low' TO 'slight'")
    send_faults(site, slight=3, low=4)
    site.wait()

    assert site.target.value(LABELS) == "{slight,high}"
    assert_same_rows(site.rows("t"), [(1, "slight"), (2, "high"), (3, "slight"), (4, "slight")])
    run.stop()


@pytest.mark.parametrize("mode", ["incremental", "full"])
def test_an_enum_of_the_users_in_another_order_is_refused(faults, mode):
    faults.target.execute("CREATE TYPE severity AS ENUM ('high', 'low')")
    faults.worker.define_table("worst", "SELECT max(level) FROM faults", refresh_mode=mode)

    run = faults.worker.command("check", status=2)

    assert_mentions(run.stderr, '"severity" has its labels in another order')
    assert faults.target.value(LABELS) == "{high,low}"


def test_a_type_that_the_target_lacks_matters_only_to_its_readers(faults):
    faults.worker.define_table("counted", "SELECT count(*) FROM faults")
    faults.worker.define_table(
        "in_full", "SELECT max(id) FROM (SELECT * FROM faults) f", refresh_mode="full"
    )
    run = faults.serve()

    assert faults.rows("counted") == faults.rows("in_full") == [("2",)]
    assert faults.select("SELECT count(*) FROM faults WHERE random() < 2") == [("2",)]
    faults.worker.command("verify")
    for query in ("spot", "spot::text", "*, random()"):
        create = f"CREATE DYNAMIC TABLE t WITH (freshness = '1 s') AS SELECT {query} FROM faults"
        assert_mentions(faults.refusal(create), "spot", "target lacks")
    assert_mentions(faults.refusal("SELECT DISTINCT spot FROM faults"), "target lacks")
    run.stop()


def test_a_role_that_may_not_create_a_type_is_told(site, postgres):
    postgres.admin.execute(f"CREATE ROLE {site.name} LOGIN PASSWORD 'secret'")
    site.target.execute(f"GRANT CREATE ON DATABASE {site.name} TO {site.name}")
    site.kafka.create_topic(f"{site.name}.public.posts")
    conninfo = f"{site.target.conninfo} user={site.name} password=secret"
    site.worker.configure(target={"conninfo": conninfo})
    site.target.execute(f"CREATE SCHEMA own AUTHORIZATION {site.name}")
    (site.worker.definitions / "schema.sql").write_text(
        "CREATE TYPE mood AS ENUM ('sad'); CREATE SOURCE posts (id int PRIMARY KEY, mood mood);"
        "CREATE DYNAMIC TABLE own.t WITH (freshness = '1 s') AS SELECT * FROM posts"
    )
    run = site.worker.command("check", status=2)
    assert_mentions(run.stderr, 'cannot create type "mood" in the target', "permission denied")


def test_a_replay_keeps_its_results_in_their_types(replay, database):
    database.execute("CREATE TYPE severity AS ENUM ('low', 'high')")
    items = Items(3)
    table = "CREATE DYNAMIC TABLE t WITH (freshness = '1 s') AS SELECT * FROM items"
    inputs = {"items": as_file(items.change(50))}

    replay.run(TYPES + ITEMS + table, inputs, "--target", database.conninfo, "--into", "scratch")

    database.execute(ITEMS)
    items.copy_to(database)
    assert database.rows("TABLE scratch.t ORDER BY id") == database.rows("TABLE items ORDER BY id")
    assert database.rows("TABLE scratch.t EXCEPT TABLE items") == []


def test_postgis_and_vector_values_get_their_own_text(replay):
    point = "0101000020E6100000000000000000F03F0000000000000040"
    sent = [
        {"wkb": "AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==", "srid": 4326},
        {"wkb": "AQEAAAAAAAAAAADwPwAAAAAAAABA", "srid": 4326},
    ]
    sparse = [[[3, 2.0], [1, 1.5]], [{"key": 1, "value": 1.5}, {"key": 3, "value": 2.0}]]
    rows = [
        {"id": i, "g": sent[i], "v": [0.1, 1.0], "s": {"dimensions": 5, "vector": sparse[i]}}
        for i in range(2)
    ]
    text = """CREATE SOURCE s (id int PRIMARY KEY, g geometry, v vector(2), s sparsevec);
        CREATE DYNAMIC TABLE t WITH (freshness = '1 s') AS SELECT g, v, s FROM s"""
    run = replay.run(text, {"s": as_file(map(event, rows))}, "--format", "csv")
    assert run.stdout.splitlines()[1:] == [f'{point},"[0.1,1]","{{1:1.5,3:2}}/5"'] * 2
