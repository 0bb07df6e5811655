"""Tests what `freshet init` makes of types, partitions, passwords and several databases."""

import json
import re

import pytest

from support.compare import assert_mentions
from support.projects import Project, connector_of


@pytest.fixture
def project(freshet, tmp_path):
    return Project(freshet, tmp_path / "new")


def reads(source, topic):
    option = source["topic"]
    return bool(re.match(option, topic)) if option.startswith("^") else option == topic


def test_columns_are_declared_as_they_are_upstream(database, project):
    database.execute("""
        CREATE SCHEMA "Odd"; CREATE EXTENSION citext SCHEMA "Odd"; CREATE EXTENSION hstore;
        CREATE TYPE "Odd"."order" AS ENUM ('z', 'it''s', 'a\\b', '${env:X}');
        CREATE TYPE pair AS (a int, b int);
        CREATE DOMAIN price AS numeric(8,2) NOT NULL CHECK (VALUE >= 0);
        CREATE DOMAIN fee AS price; CREATE DOMAIN steps AS "Odd"."order"[];
        CREATE COLLATION german (provider = icu, locale = 'de-DE');
        CREATE TABLE t (id int PRIMARY KEY, o "Odd"."order" DEFAULT 'z', os "Odd"."order"[], f fee,
            s steps, c "Odd".citext, i inet, n cidr[], m money, b1 bit, b bit(4), v varbit(9),
            z timetz(2), r tstzrange, h hstore, w tsvector, x xml, mac macaddr, spot point,
            name text COLLATE german, doubled numeric GENERATED ALWAYS AS (f * 2) STORED,
            p pair, known boolean GENERATED ALWAYS AS (spans IS NULL) STORED, spans interval[],
            fees fee[], cash money[], gaps int4multirange);
    """)
    run = project.init("--from", database.conninfo, "--topic-prefix", "p")
    assert_mentions(run.stderr, "include.unknown", '"known" is left out', '"spans" is left out')
    assert_mentions(project.text(), "de-DE-x-icu", "GENERATED ALWAYS", 'collation = "C"')

    # PostgreSQL finds the same types in the declaration as in the table.
    lines = re.findall(r'^(?:columns =)? +(".*");?$', project.text("t.conf"), re.M)
    database.execute(f"CREATE TABLE u ({''.join(map(json.loads, lines))})")
    query = (
        "SELECT attname, atttypid, atttypmod, attgenerated FROM pg_attribute WHERE attnum > 0"
        " AND attrelid = '{}'::regclass AND attname NOT IN ('known', 'spans')"
    )
    assert database.rows(query.format("u")) == database.rows(query.format("t"))
    assert_mentions(project.text("*.type.sql"), "('z', 'it''s', ", "AS public.price", "CHECK")
    assert list(project.sources()) == ["t"]


PARTITIONED = """
CREATE TABLE m (id int, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE m_2024 PARTITION OF m FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');
CREATE TABLE m_rest PARTITION OF m DEFAULT;
CREATE TABLE m_2023 (LIKE m INCLUDING ALL); CREATE TABLE m_notes (id int PRIMARY KEY);
CREATE TABLE s (id int, zone text) PARTITION BY LIST (zone);
CREATE TABLE s_eu PARTITION OF s (PRIMARY KEY (id)) FOR VALUES IN ('eu');
CREATE TABLE s_log (id int PRIMARY KEY) PARTITION BY HASH (id);
CREATE TABLE a (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE b (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE part1 PARTITION OF a FOR VALUES FROM (0) TO (9);
CREATE TABLE part2 PARTITION OF b FOR VALUES FROM (0) TO (9);
"""


def test_a_partitioned_table_is_one_source_that_follows_its_partitions(database, project):
    database.execute(PARTITIONED)
    project.init("--from", database.conninfo, "--topic-prefix", "p.q")
    sources = project.sources()
    read_by = {
        "m": "m_2024 m_2031 m_rest m_default",
        "s": "s_eu s_asia",
        "m_2023": "m_2023",
        "m_notes": "m_notes",
        "s_log": "s_log_p0",
        "a": "part1",
        "b": "part2",
        "": "m m_2024_copy m_audit mm_2024 s_log part3",
    }
    for reader, tables in read_by.items():
        for table in tables.split():
            topic = f"p.q.public.{table}"
            assert [name for name in sources if reads(sources[name], topic)] == reader.split(), (
                table
            )
    assert not reads(sources["m"], "pxq.public.m_2024")
    assert sources["s"]["key"] == ["id", "__source_table"]

    database.execute("CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)")
    project.init("--from", database.conninfo, "--force")
    assert project.sources()["m"]["topic"] == "p.q.public.m"


def test_a_table_that_others_inherit_from_does_not_keep_its_name(database, project):
    database.execute(
        "CREATE TABLE cargo (id int PRIMARY KEY); CREATE TABLE kegs () INHERITS (cargo)"
    )
    run = project.init("--from", database.conninfo, "--topic-prefix", "p")
    assert_mentions(run.stderr, "ONLY cargo", "UNION ALL")
    topics = {name: source["topic"] for name, source in project.sources().items()}
    assert topics == {"only_cargo": "p.public.cargo", "kegs": "p.public.kegs"}


def test_several_databases(database, oracle, project):
    for each, labels in ((database, "'a', 'b'"), (oracle, "'b', 'a'")):
        each.execute(f"""
            CREATE TYPE same AS ENUM ('x'); CREATE TYPE grade AS ENUM ({labels});
            CREATE TABLE orders (id int PRIMARY KEY, s same, g grade);
            CREATE TABLE only_{each.name} (id int PRIMARY KEY)
        """)
    first = ["--from", database.conninfo, "--topic-prefix", "eu"]
    second = ["--from", oracle.conninfo, "--topic-prefix", "us-1"]
    assert_mentions(project.init(*first, *second[:2], status=2).stderr, "once for every")
    assert_mentions(project.init(*first, *first, status=2).stderr, "two databases")
    project.init(*first, *second, "--target", database.conninfo)
    topics = {
        "eu.orders": "eu.public.orders",
        "us_1.orders": "us-1.public.orders",
        f"only_{database.name}": f"eu.public.only_{database.name}",
        f"only_{oracle.name}": f"us-1.public.only_{oracle.name}",
    }
    assert {name: source["topic"] for name, source in project.sources().items()} == topics
    assert project.text("*.type.sql").count("CREATE TYPE") == 3
    assert_mentions(project.text("us_1.orders.conf"), "s public.same", 'us_1\\".grade')
    project.command("check")

    # A later run finds the databases in the worker file, and adds only what is new.
    oracle.execute("CREATE TABLE later (id int PRIMARY KEY)")
    again = project.command("init")
    assert again.stdout.split() == [f"{project.folder}/sources.d/later.conf"]
    assert "is kept" not in again.stderr
    assert project.init(*second).stdout == ""


@pytest.mark.parametrize("form", ["pairs", "uri", "connector"])
def test_a_password_is_used_but_never_written(database, project, tmp_path, monkeypatch, form):
    user, password = f"reader_{database.name}", "hu sh'@/%"
    database.execute(
        f"CREATE TABLE t (id int PRIMARY KEY); CREATE USER {user} PASSWORD 'hu sh''@/%'"
    )
    file = tmp_path / "connector.json"
    file.write_text(
        json.dumps(connector_of(database, database_user=user, database_password=password))
    )
    address = f"127.0.0.1:{database.port}/{database.name}"
    arguments = {
        "pairs": ["--from", f"{database.conninfo} user={user} password='hu sh\\'@/%'"],
        "uri": ["--from", f"postgresql://{user}:hu%20sh'%40%2F%25@{address}"],
        "connector": ["--connector", file],
    }
    run = project.init(*arguments[form])
    assert not re.search("hu.{1,3}sh", project.text() + run.stdout + run.stderr)
    assert_mentions(run.stderr, "UPSTREAM_PASSWORD")
    project.init(*arguments[form])
    monkeypatch.setenv("UPSTREAM_PASSWORD", password)
    project.command("init")
    monkeypatch.setenv("UPSTREAM_PASSWORD", "wrong")
    assert_mentions(project.command("init", status=1).stderr, "authentication failed")


def test_the_topics_give_the_prefix_and_what_they_know_of_types(live, project, freshet, tmp_path):
    site = live.site
    live.upstream.execute("""
        CREATE TYPE size AS ENUM ('small', 'medium', 'large');
        CREATE TABLE parcels_seen (id int PRIMARY KEY, s size, ss size[], b bit(5),
            z timetz, i inet);
        INSERT INTO parcels_seen VALUES (1, 'large', '{small}', '00101', '10:00Z', '10.0.0.1/8')
    """)
    live.capture(
        value_converter_schemas_enable="true",
        key_converter="org.apache.kafka.connect.storage.StringConverter",
        column_propagate_source_type=".*",
    )
    live.connect.await_events(site.name, "parcels_seen", 1)
    places = ["--brokers", site.kafka.brokers, "--target", site.target.conninfo]
    project.init(*places, "--topic-prefix", site.name)
    assert_mentions(project.text(), "AS ENUM", "id integer PRIMARY KEY", "bit(5)", "i inet")
    project.define({"copy": "SELECT * FROM parcels_seen"})
    project.command("run", "--until-caught-up")
    assert site.rows("copy") == live.upstream.rows("TABLE parcels_seen")

    other = Project(freshet, tmp_path / "other")
    other.init(*places, "--from", live.upstream.conninfo)
    assert other.sources()["parcels_seen"]["topic"] == live.topic("parcels_seen")
