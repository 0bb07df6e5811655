"""A real schema, on a real connector in default settings, set up by `freshet init --from` alone.

Its tables must equal the upstream database's own answers, also after changes that send no event.
"""

import itertools
import random
import threading
from contextlib import contextmanager

import pytest

from rig.connect import WITHOUT_SCHEMAS
from rig.mariadb import MariaDB
from rig.process import HOST, RigError, wait_until
from support.compare import assert_mentions, difference
from support.projects import Project

SCHEMA = """
CREATE EXTENSION citext; CREATE EXTENSION hstore;
CREATE TYPE tier AS ENUM ('wood', 'bronze', 'silver', 'gold');
CREATE DOMAIN grams AS integer CHECK (VALUE >= 0);
CREATE DOMAIN email AS citext;

CREATE TABLE members (
    id int PRIMARY KEY, mail email NOT NULL, level tier DEFAULT 'bronze', seen_from inet,
    network cidr, credit money, rights bit(6), wakes timetz, stay daterange, extras hstore,
    words tsvector, note text DEFAULT 'none', visits int DEFAULT 1);
CREATE TABLE parcels (
    id int PRIMARY KEY, member int, weight grams, boxes int NOT NULL DEFAULT 1,
    total int GENERATED ALWAYS AS (weight * boxes) STORED);
CREATE TABLE scans (id int, year int, parcel int, PRIMARY KEY (id, year)) PARTITION BY RANGE (year);
CREATE TABLE scans_2021 PARTITION OF scans FOR VALUES FROM (2021) TO (2022);
CREATE TABLE scans_2022 PARTITION OF scans FOR VALUES FROM (2022) TO (2023);
CREATE TABLE scans_2023 PARTITION OF scans FOR VALUES FROM (2023) TO (2024);
CREATE TABLE scans_notes (id int PRIMARY KEY, note text);
CREATE TABLE refunds (id int PRIMARY KEY, parcel int);
CREATE TABLE knocks (door text, times int); ALTER TABLE knocks REPLICA IDENTITY FULL;
CREATE TYPE spot AS (shelf int, bin text);
CREATE TABLE odd (id int PRIMARY KEY, place spot, mask varbit(8), opens timetz, n numeric,
    span interval, levels tier[], amounts numeric[]);
CREATE TABLE drafts (id int PRIMARY KEY, body text);
CREATE TABLE rates (id int PRIMARY KEY, cents int);

INSERT INTO members SELECT i, (ARRAY['Ann', 'ANN', 'bo', 'Cy'])[i % 4 + 1] || '@example.org',
    (enum_range(NULL::tier))[i % 5], ('10.0.' || i % 12 || '.' || i)::inet,
    ('10.' || i % 11 || '.0.0/16')::cidr, (i * 7.25 - 90)::money, i::bit(6),
    (i % 24 || ':30+00')::timetz, daterange('2024-01-01', date '2024-01-01' + i),
    hstore(ARRAY['k', 'n'], ARRAY[i::text, NULL]), to_tsvector('simple', 'parcel number ' || i),
    (ARRAY['none', 'late'])[i % 3], nullif(i % 3, 0)
FROM generate_series(1, 40) i;
INSERT INTO parcels SELECT i, i % 40 + 1, nullif(i % 9, 0) * 100, i % 3 + 1
FROM generate_series(1, 60) i;
INSERT INTO scans SELECT i, 2021 + i % 3, i % 60 FROM generate_series(1, 90) i;
INSERT INTO scans_notes VALUES (1, 'not a partition');
INSERT INTO knocks VALUES ('front', 1), ('front', 1), ('back', NULL);
INSERT INTO drafts VALUES (1, 'a'), (2, 'b');
INSERT INTO odd VALUES (1, (1, 'x'), '0010', '23:00+02', 'NaN', '1 mon 2 days', '{wood}', '{1.5}');
INSERT INTO rates VALUES (1, 150), (2, 275);
"""

QUERIES = {
    "everyone": "SELECT * FROM members",
    "by_level": "SELECT level, count(*), sum(credit) AS credit, max(seen_from) AS address"
    " FROM members WHERE level >= 'bronze' OR level IS NULL GROUP BY level",
    "best": "SELECT min(level) AS low, max(level) AS high, max(wakes) AS wakes FROM members",
    "anns": "SELECT count(*) FROM members WHERE mail = 'ann@EXAMPLE.org'",
    "nearby": "SELECT id FROM members WHERE seen_from << '10.0.0.0/21' AND rights > B'001000'",
    "firsts": "SELECT id, network FROM members ORDER BY network DESC, id LIMIT 7",
    "unset": "SELECT count(note) AS notes, sum(visits) AS visits FROM members",
    "staying": "SELECT id FROM members WHERE stay @> date '2024-01-20' AND extras ? 'k'",
    "loads": "SELECT level, sum(total) AS total, max(weight) AS heaviest"
    " FROM parcels JOIN members ON members.id = member GROUP BY level",
    "by_year": "SELECT year, count(*), sum(parcel) FROM scans GROUP BY year",
    "other_years": "SELECT * FROM scans WHERE year <> 2023",
    "kept": "SELECT count(*) FROM parcels WHERE id NOT IN (SELECT parcel FROM refunds)",
    "doors": "SELECT * FROM knocks",
    "all_drafts": "SELECT id, body FROM drafts",
    "oddities": "SELECT * FROM odd",
    "all_rates": "SELECT id, cents FROM rates",
    "all_notes": "SELECT id, note FROM scans_notes",
}

UNREPORTED_CHANGES = """
TRUNCATE drafts;
DROP TABLE scans_2021;
ALTER TABLE scans DETACH PARTITION scans_2022;
CREATE TABLE side.scans_2019 (LIKE scans INCLUDING ALL);
INSERT INTO side.scans_2019 VALUES (1, 2019, 5), (2, 2019, 6);
ALTER TABLE side.scans_2019 SET SCHEMA public;
ALTER TABLE scans ATTACH PARTITION scans_2019 FOR VALUES FROM (2019) TO (2020);
CREATE TABLE scans_2024 PARTITION OF scans FOR VALUES FROM (2024) TO (2025);
ALTER TABLE parcels ADD COLUMN insured boolean DEFAULT true;
ALTER TYPE tier ADD VALUE 'iron' BEFORE 'bronze';
ALTER TYPE tier RENAME VALUE 'gold' TO 'platinum';
ALTER TABLE rates ALTER cents TYPE int USING cents * 2;
"""

WRITES = (
    "INSERT INTO members (id, mail, level, note, visits, extras, words)"
    " VALUES ({new}, 'aNN@example.org', NULL, NULL, NULL, 'k=>\"a b\"', 'a:1 b:2')",
    "UPDATE members SET credit = credit + '1.05', level = 'silver' WHERE id = {old}",
    "UPDATE members SET note = NULL, rights = ~rights WHERE id = {old}",
    "INSERT INTO parcels (id, member, weight) VALUES ({new}, {old}, {old} * 10)",
    "UPDATE parcels SET boxes = boxes + 1 WHERE id = {old}",
    "DELETE FROM parcels WHERE id = {old} + 20",
    "INSERT INTO scans VALUES ({new}, 2023, {old})",
    "INSERT INTO knocks VALUES ('side', {old} % 2)",
    "DELETE FROM knocks WHERE ctid = (SELECT min(ctid) FROM knocks WHERE door = 'side')",
)


@pytest.fixture
def project(freshet, tmp_path):
    return Project(freshet, tmp_path / "new")


@contextmanager
def writing(database, ids):
    """Changes the tables from another thread, for as long as the `with` lasts."""
    stop, failures = threading.Event(), []

    def write():
        chance = random.Random(1)
        try:
            with database.connect() as connection:
                while not stop.wait(0.02):
                    statement = chance.choice(WRITES)
                    connection.execute(statement.format(new=next(ids), old=chance.randint(1, 40)))
        except Exception as error:
            failures.append(error)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert failures == []


def await_equal(run, site, answer, queries):
    """Waits for at most a minute until every table equals `answer(query)`."""
    found = {}

    def are_equal():
        for name, query in queries.items():
            found[name] = difference(site.rows(name), answer(query))
        return not any(found.values())

    try:
        run.wait_until(are_equal, "the upstream's answers", 60)
    except RigError as error:
        error.add_note("".join(f"\n{name}:{text}" for name, text in found.items() if text))
        raise


def await_well(project):
    def is_well():
        return project.begin("status").process.wait() == 0

    try:
        wait_until(is_well, "status to be well", 30)
    finally:
        project.command("status")


def test_postgres(site, connect, project):
    upstream, ids = site.oracle, itertools.count(1000)
    upstream.execute(SCHEMA)
    site.target.execute("CREATE TYPE spot AS (shelf int, bin text)")

    def await_tables(*names):
        await_equal(run, site, upstream.rows, {name: queries[name] for name in names or queries})

    # The publication lists the schema, so that it takes in new tables, and yet can lose one.
    upstream.execute(
        "CREATE SCHEMA side; CREATE TABLE side.stock (id int PRIMARY KEY, n int);"
        "INSERT INTO side.stock VALUES (1, 1), (2, 2);"
        f"CREATE PUBLICATION {site.name} FOR TABLES IN SCHEMA public, TABLE side.stock"
    )
    queries = {**QUERIES, "all_stock": "SELECT * FROM side.stock"}
    settings = {"publication.autocreate.mode": "all_tables", "schema.include.list": "public,side"}
    with connect.capturing(upstream, site.name, settings):
        places = ["--brokers", site.kafka.brokers, "--target", site.target.conninfo]
        project.init("--from", upstream.conninfo, "--topic-prefix", site.name, *places)
        project.define(queries)
        with writing(upstream, ids):
            run = project.begin("run")
            await_tables("all_rates", "all_stock")
            project.command("wait", "--timeout", "1 minute")
        await_tables()
        await_well(project)

        with writing(upstream, ids):
            upstream.execute(UNREPORTED_CHANGES)
            upstream.execute(f"""
                ALTER PUBLICATION {site.name} DROP TABLE side.stock;
                UPDATE side.stock SET n = 10 WHERE id = 1;
                UPDATE members SET level = 'iron' WHERE id IN (41, 3) OR id > 1000;
                INSERT INTO scans VALUES (1, 2024, 1);
                INSERT INTO scans_2022 VALUES (-1, 2022, 1);
                INSERT INTO refunds VALUES (1, 2);
                INSERT INTO odd VALUES (2, (2, 'y z'), '01', '08:00-05', 1.5, '1 year',
                    '{{wood,NULL}}', '{{1,NaN}}');
            """)
            await_tables("all_drafts", "all_rates", "all_stock", "other_years", "oddities")
        await_tables()

        # The new column's default reaches the rows that have had no event since.
        source = project.folder / "sources.d" / "parcels.conf"
        source.write_text(source.read_text().replace('STORED"', 'STORED, insured boolean"'))
        queries["covered"] = "SELECT insured, count(*) FROM parcels GROUP BY insured"
        project.define(queries)
        project.command("reload")
        upstream.execute("""
            INSERT INTO scans_2022 VALUES (-2, 2022, 1); INSERT INTO scans VALUES (2, 2024, 1)
        """)
        await_tables()

        # No topic brings the rows of a partition with such a name, or of the unpublished table.
        upstream.execute("""
            CREATE TABLE far_future PARTITION OF scans FOR VALUES FROM (2025) TO (MAXVALUE);
            INSERT INTO scans VALUES (1, 2030, 7); DELETE FROM side.stock WHERE id = 2
        """)
        await_tables()
        await_well(project)
        run.stop()


MARIADB_SCHEMA = """
CREATE TABLE Owners (
    Id int PRIMARY KEY, Name varchar(20) NOT NULL, code char(4) COLLATE utf8mb4_bin,
    size enum('small', 'it''s, big', 'huge') DEFAULT 'small', tags set('a', 'b'),
    big bigint unsigned, active boolean, price decimal(8,2), born date, woke time(3),
    seen datetime(6), stamp timestamp NULL, made year, flags bit(5), ratio double,
    twice int AS (Id * 2) VIRTUAL);
CREATE TABLE pets (id int PRIMARY KEY, owner int, FOREIGN KEY (owner) REFERENCES Owners (Id)
    ON DELETE CASCADE);
CREATE TABLE vets (id int PRIMARY KEY);
INSERT INTO Owners VALUES
    (1, 'Ann', 'ab', 'huge', 'a,b', 18446744073709551615, 1, 2.5, '2020-02-29', '-01:30:00.5',
     '2020-01-01 01:02:03.000004', '2020-01-01 12:00', 1999, b'00101', 0.1, DEFAULT),
    (2, 'ANN', 'AB', 'it''s, big', '', 5, 0, -1, NULL, '100:00:00', NULL, NULL, NULL, NULL, NULL,
     DEFAULT);
INSERT INTO Owners (Id, Name, size) VALUES (3, 'bo', NULL), (4, 'Cy', DEFAULT);
INSERT INTO pets VALUES (1, 1), (2, 1), (3, 2), (4, 3);
"""

MARIADB_QUERIES = {
    "anns": "SELECT count(*) AS n FROM Owners WHERE Name = 'ann'",
    "codes": "SELECT Id FROM Owners WHERE code = 'ab'",
    "largest": "SELECT Id, size FROM Owners WHERE size IS NOT NULL ORDER BY size DESC LIMIT 2",
    "facts": "SELECT Id, size, tags, big, active, price, born, made, ratio, twice FROM Owners",
    "late": "SELECT Id FROM Owners WHERE woke > '99:00:00' OR seen > '2020-01-01 01:02:03.000003'",
    "herds": "SELECT owner, count(*) AS n FROM pets GROUP BY owner",
    "no_vets": "SELECT count(*) AS n FROM vets",
}


def test_mariadb(site, connect, project, scratch):
    name = site.name
    with MariaDB(scratch / f"mariadb-{name}") as server:

        def answer(query):
            lines = server.execute(f"USE {name}; {query}").splitlines()
            return [[None if x == "NULL" else x for x in line.split("\t")] for line in lines]

        server.execute(f"CREATE DATABASE {name}; USE {name}; {MARIADB_SCHEMA}")
        server.execute(
            "DELETE FROM mysql.global_priv WHERE user = ''; FLUSH PRIVILEGES;"
            f"CREATE USER reader IDENTIFIED BY 'hush@/'; GRANT SELECT ON {name}.* TO reader"
        )
        with connect.capturing_mariadb(server, name):
            places = ["--brokers", site.kafka.brokers, "--target", site.target.conninfo]
            url = f"mariadb://reader:hush%40%2F@{HOST}:{server.port}/{name}"
            written = project.init("--from", url, *places)
            assert "hush" not in project.text() + written.stderr
            assert_mentions(written.stderr, "accents", "UPSTREAM_PASSWORD")
            project.define(MARIADB_QUERIES)
            run = project.begin("run", UPSTREAM_PASSWORD="hush@/")
            await_equal(run, site, answer, MARIADB_QUERIES)
            await_well(project)

            answer("DELETE FROM Owners WHERE Id = 1; UPDATE Owners SET size = NULL WHERE Id = 4")
            await_equal(run, site, answer, MARIADB_QUERIES)
            await_well(project)
            run.stop()


SHOP = """
CREATE TYPE state AS ENUM ({labels});
CREATE TABLE orders (id int PRIMARY KEY, state state, at timestamp(3), price numeric(6,2))
    PARTITION BY HASH (id);
CREATE TABLE orders_p0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE orders_p1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO orders SELECT i, (enum_range(NULL::state))[i % 2 + 1], '2024-05-06 07:08:09.1', i / 4.0
FROM generate_series(1, {count}) i;
"""


def test_two_connectors_with_tables_of_one_name(site, connect, project, postgres):
    eu, us = site.oracle, postgres.create_database()
    eu.execute(SHOP.format(labels="'new', 'done'", count=6))
    us.execute(SHOP.format(labels="'open', 'closed'", count=9))
    first = {
        **WITHOUT_SCHEMAS,
        "publication.autocreate.mode": "all_tables",
        "publish.via.partition.root": "true",
        "provide.transaction.metadata": "true",
        "decimal.handling.mode": "string",
    }
    second = {"publication.autocreate.mode": "all_tables", "time.precision.mode": "nanoseconds"}
    with (
        connect.capturing(eu, eu.name, first),
        connect.capturing(us, us.name, {**WITHOUT_SCHEMAS, **second}),
    ):
        places = ["--brokers", site.kafka.brokers, "--target", site.target.conninfo]
        project.init(*places, *(f"--connector={connect.url(each.name)}" for each in (eu, us)))
        query = "SELECT min(state), max(at), sum(price), count(*) FROM {}orders"
        project.define({f"of_{each.name}": query.format(f"{each.name}.") for each in (eu, us)})
        run = project.begin("run")
        for change in ("SELECT", "DELETE FROM orders WHERE id = 2; TRUNCATE orders_p1"):
            for each in (eu, us):
                each.execute(change)
            for each in (eu, us):
                await_equal(run, site, each.rows, {f"of_{each.name}": query.format("")})
        await_well(project)
        run.stop()
    postgres.drop_database(us)
