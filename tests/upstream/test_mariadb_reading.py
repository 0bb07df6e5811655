"""Tests how MariaDB's catalog and rows are read, as a user who has only SELECT."""

import itertools
import random
import struct
import time
from collections import Counter

import pytest

from rig.mariadb import MariaDB
from rig.process import HOST
from support.compare import assert_mentions
from support.mariadb_types import COLUMNS, NAMES, insert, rows_from
from support.upstream_probe import ProbeError, Probes


class Shop:
    """A database of the server, whose tables the user `reader` may read."""

    numbers = itertools.count()

    def __init__(self, server, probes):
        self.server, self.probes = server, probes
        self.name = f"shop{next(self.numbers)}"
        self.url = f"mariadb://reader:hu%2Fsh@@{HOST}:{server.port}/{self.name}"
        server.execute(f"CREATE DATABASE {self.name}; GRANT SELECT ON {self.name}.* TO reader")

    def execute(self, statements):
        return self.server.execute(f"SET sql_mode = ''; USE {self.name}; {statements}")

    def rows(self, query):
        return [tuple(line.split("\t")) for line in self.execute(query).splitlines()]

    def source(self, name, columns, options=""):
        return (
            f"CREATE SOURCE {name} ({columns}) WITH (topic = 'shop.{self.name}.{name}'{options});"
        )

    def start(self, tables, declared):
        self.execute(tables)
        return self.probes.start(declared, {"conninfo": self.url})


@pytest.fixture(scope="module")
def server(scratch):
    with MariaDB(scratch / "mariadb-reading") as started:
        started.execute(
            "DELETE FROM mysql.global_priv WHERE user = ''; FLUSH PRIVILEGES;"
            "CREATE USER reader IDENTIFIED BY 'hu/sh@';"
            "SET GLOBAL sql_mode = 'ANSI,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'"
        )
        yield started


@pytest.fixture
def shop(server, build, tmp_path):
    with Probes(build, tmp_path) as probes:
        yield Shop(server, probes)


def test_every_type_is_read_as_the_connector_sends_it(shop):
    rows = rows_from(1)
    columns = ", ".join(f"{column.upper()} {kind} NULL" for kind, column in NAMES.items())
    declared = ", ".join(f"{NAMES[kind]} {ours}" for kind, ours, _ in COLUMNS)
    probe = shop.start(
        f"CREATE TABLE Every_Type (ID int PRIMARY KEY, {columns}); {insert(rows)}",
        f"CREATE SOURCE t (id int PRIMARY KEY, {declared})"
        f"WITH (topic = 'shop.{shop.name}.Every_Type', invalid_text = 'replace')",
    )
    assert probe.facts("t")["mismatch"] is None
    expected = [tuple(text for _, text in row) for row in rows]
    assert sorted(probe.ask("read", "t")["rows"]) == expected
    assert sorted(probe.look_up("t", expected)) == expected


# MariaDB's type, the declared one, a literal, and what the mirror has.
VALUES = [
    *((kind, ours, *value) for kind, ours, values in COLUMNS for value in values.items()),
    ("tinyint(1)", "smallint", "2", "2"),
    ("tinyint(1)", "boolean", "2", "t"),
    ("int(6) zerofill", "bigint", "12", "12"),
    ("int", "numeric(9,2)", "100", "100.00"),
    ("decimal(6,2)", "numeric(6,2)", "100", "100.00"),
    ("decimal(6,2)", "int", "0", "0"),
    ("float", "real", "1.2345678", "1.2345678"),
    ("double(8,3)", "double precision", "1.5", "1.5"),
    ("bit(12)", "bit(12)", "5", "000000000101"),
    ("char(4)", "char(4)", "'ab'", "ab  "),
    ("varchar(9) CHARACTER SET latin1", "citext", "'Zoë'", "Zoë"),
    ("varchar(9) CHARACTER SET cp1251", "text", "'Зоя'", "Зоя"),
    ("varchar(9) CHARACTER SET utf16", "text", "'Зоя'", "Зоя"),
    ("enum('é') CHARACTER SET latin1", "text", "'é'", "é"),
    ("longtext", "text", "repeat('é', 70000)", "é" * 70000),
    ("longblob", "bytea", "repeat(x'00ff', 300)", "\\x" + "00ff" * 300),
    ("enum('a','b')", "text", "'neither'", ""),
    ("year", "smallint", "0", "1900"),
    ("date", "date", "'2024-00-10'", None),
    ("date NOT NULL", "date", "'0000-00-00'", "1970-01-01"),
    ("datetime NOT NULL DEFAULT '2001-02-03 04:05:06'", "timestamp(0)", "0", "2001-02-03 04:05:06"),
    ("timestamp NOT NULL DEFAULT now()", "timestamptz(0)", "0", "1970-01-01 00:00:00+00"),
]


def test_every_type_is_hashed_and_found_by_its_value(shop):
    probe = shop.start(
        "".join(
            f"CREATE TABLE t{i} (v {case[0]}); INSERT INTO t{i} VALUES ({case[2]});"
            for i, case in enumerate(VALUES)
        ),
        "".join(
            shop.source(f"t{i}", f"v {case[1]}", ", invalid_text = 'replace'")
            for i, case in enumerate(VALUES)
        ),
    )
    wrong = []
    for i, (*case, text) in enumerate(VALUES):
        found = probe.compare(f"t{i}", [(text,)])
        if found["differing"] or probe.ask("look_up", rows=[(text,)])["rows"] != [(text,)]:
            wrong.append((case, found["rows"]))
    assert wrong == []


def test_a_row_without_a_key_is_found_by_values_of_any_two_types(shop):
    cases = [case for case in VALUES if case[3] is not None]
    probe = shop.start(
        "".join(
            f"CREATE TABLE t{i} (n int, v {kind}); INSERT INTO t{i} VALUES (1, {literal});"
            for i, (kind, _, literal, _) in enumerate(cases)
        ),
        "".join(
            shop.source(f"t{i}", f"n int, v {case[1]}", ", invalid_text = 'replace'")
            for i, case in enumerate(cases)
        ),
    )
    for i, (*case, text) in enumerate(cases):
        probe.ask("open", f"t{i}")
        for count in (2, 1200 if len(text) < 100 else 3):
            wanted = [(str(n), text) for n in range(count)]
            assert probe.ask("look_up", rows=wanted)["rows"] == [("1", text)], (case, count)


def test_doubles_of_every_size_hash_alike(shop):
    rng = random.Random(1)
    numbers = [struct.unpack("d", struct.pack("Q", rng.getrandbits(62)))[0] for _ in range(200)]
    numbers += [m * 10.0**e for e in range(-20, 24) for m in (1, -1.5, rng.random())] + [
        5e-324,
        1.7976931348623157e308,
        0.0,
    ]
    rows = [(str(i), f"{number:.17e}") for i, number in enumerate(numbers)]
    probe = shop.start(
        "CREATE TABLE t (id int PRIMARY KEY, v double); INSERT INTO t VALUES "
        + ", ".join(f"({i}, {text})" for i, text in rows),
        shop.source("t", "id int, v double precision"),
    )
    assert probe.compare("t", rows)["differing"] == 0


KEYS = {
    "integer": (
        "k bigint unsigned PRIMARY KEY",
        "k numeric(20,0) PRIMARY KEY",
        "18446744073709500000 + seq",
    ),
    "pair": (
        "k date, j int, PRIMARY KEY (j, k)",
        "k date, j int, PRIMARY KEY (k, j)",
        "date '2024-01-01' + INTERVAL seq DAY, seq % 3",
    ),
    "text": (
        "k enum('z', 'a'), j varchar(20) CHARACTER SET latin1, PRIMARY KEY (k, j)",
        "k text, j citext, PRIMARY KEY (k, j)",
        "seq % 2 + 1, concat(elt(seq % 3 + 1, 'a', 'B', 'é'''), seq)",
    ),
    "none": ("k int", "k int", "seq DIV 2"),
}


@pytest.mark.parametrize("key", KEYS)
def test_only_the_ranges_that_differ_are_fetched(shop, key):
    columns, declared, values = KEYS[key]
    probe = shop.start(
        f"CREATE TABLE t (v int, {columns});"
        f"INSERT INTO t SELECT seq DIV 2, {values} FROM seq_1_to_12000",
        shop.source("t", f"v int, {declared}"),
    )
    mirror = shop.rows("SELECT * FROM t")
    assert probe.compare("t", mirror)["differing"] == 0

    shop.execute("UPDATE t SET v = -1 WHERE v = 2000; DELETE FROM t WHERE v = 6000")
    upstream = shop.rows("SELECT * FROM t")
    del mirror[0]
    found = probe.compare("t", mirror)
    assert Counter(found["rows"]) - Counter(found["suspects"]) == Counter(upstream) - Counter(
        mirror
    )
    assert Counter(found["suspects"]) - Counter(found["rows"]) == Counter(mirror) - Counter(
        upstream
    )
    assert len(found["rows"]) <= 5000

    identity = slice(0 if key == "none" else 1, None)
    # MariaDB plans long and short lists differently.
    for some in (mirror[:9000], mirror[-6:], mirror[-1:]):
        wanted = {row[identity]: row for row in some}
        expected = Counter(row for row in upstream if row[identity] in wanted)
        assert Counter(probe.look_up("t", list(wanted.values()))) == expected


def test_wide_rows_without_a_key_are_fetched_a_few_megabytes_at_a_time(shop):
    probe = shop.start(
        "CREATE TABLE t (k int, v text);"
        "INSERT INTO t SELECT seq, repeat('x', 50000) FROM seq_1_to_300",
        shop.source("t", "k int, v text"),
    )
    found = probe.compare("t", [])
    assert sorted(int(row[0]) for row in found["rows"]) == list(range(1, 301))
    assert max(found["steps"]) < 100


def test_the_fingerprint_shows_what_can_change_rows(shop):
    probe = shop.start(
        "CREATE TABLE t (id int PRIMARY KEY, m enum('sad', 'it''s, \\\\ok'));"
        "CREATE TABLE spare (id int PRIMARY KEY); INSERT INTO spare VALUES (15);"
        "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id)"
        "  (PARTITION a VALUES LESS THAN (10), PARTITION b VALUES LESS THAN (20));"
        "CREATE TABLE large (id int PRIMARY KEY);"
        "INSERT INTO large SELECT seq FROM seq_1_to_200000; ANALYZE TABLE large",
        "CREATE TYPE mood AS ENUM ('sad');"
        + shop.source("t", "id int PRIMARY KEY, m mood, later int", ", optional_columns = 'later'")
        + shop.source("p", "id int PRIMARY KEY")
        + shop.source("large", "id int PRIMARY KEY"),
    )
    facts = probe.facts("t")
    assert (facts["is_empty"], facts["enums"]) == (True, [["sad", "it's, \\ok"]])
    changes = [
        ("INSERT INTO t VALUES (1, 'sad'); INSERT INTO p VALUES (1), (11)", {}),
        ("TRUNCATE t; INSERT INTO t VALUES (1, NULL)", {"t": "truncated", "large": None}),
        ("TRUNCATE large; INSERT INTO large VALUES (1)", {"large": "truncated"}),
        ("ALTER TABLE t ADD later int DEFAULT 7", {"t": "t.later was added"}),
        ("ALTER TABLE t MODIFY m enum('low', 'ok')", {"t": "'sad' was renamed to 'low'"}),
        ("ALTER TABLE p TRUNCATE PARTITION a", {"p": "truncated", "t": None}),
        ("ALTER TABLE p EXCHANGE PARTITION b WITH TABLE spare", {"p": "truncated"}),
        ("ALTER TABLE p DROP PARTITION a", {"p": "p.a was dropped"}),
    ]
    for statement, expected in changes:
        shop.execute(statement)
        facts = probe.facts()
        for name, words in (expected or dict.fromkeys(facts)).items():
            said = facts[name]["change"]
            assert (words in (said or "")) if words else said is None, (statement, said)


def test_cascades_and_declarations_are_reported(shop):
    child = "CREATE TABLE {} (id int PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id) {});"
    probe = shop.start(
        "CREATE TABLE parent (id int PRIMARY KEY, at datetime, n decimal(6,2));"
        + child.format("cascading", "ON DELETE CASCADE")
        + child.format("plain", "ON DELETE RESTRICT"),
        shop.source("parent", "id int PRIMARY KEY, at timestamp(6)")
        + shop.source("cascading", "id date PRIMARY KEY")
        + shop.source("plain", "id int PRIMARY KEY"),
    )
    facts = probe.facts()
    assert_mentions(facts["cascading"]["unreported"], "cascading action")
    assert (facts["plain"]["unreported"], facts["parent"]["unreported"]) == (None, None)
    assert_mentions(facts["parent"]["mismatch_if_bare"], '"at"', "wrong unit")
    assert_mentions(facts["cascading"]["mismatch"], "declared as date")


def test_shards_that_the_user_cannot_see_and_replicas_are_refused(shop):
    shard = "CREATE TABLE {0} (id int PRIMARY KEY); INSERT INTO {0} VALUES (1);"
    probe = shop.start(
        f"CREATE DATABASE {shop.name}x;"
        + "".join(map(shard.format, ("t_1", "t_2", f"{shop.name}x.t_3"))),
        "CREATE SOURCE t (id int, __source_table text, PRIMARY KEY (__source_table, id))"
        f"WITH (topic = '^shop\\.{shop.name}x?\\.t_')",
    )
    probe.assert_reads("t", [("1", "t_1"), ("1", "t_2")])
    probe.ask("check_topic", topic=f"shop.{shop.name}.t_9")
    with pytest.raises(ProbeError, match="denied"):
        probe.ask("check_topic", topic=f"shop.{shop.name}x.t_3")

    shop.execute("SET GLOBAL read_only = 1")
    obstacle = probe.facts("t")["obstacle"]
    shop.execute("SET GLOBAL read_only = 0")
    assert_mentions(obstacle, "standby")


def test_a_snapshot_has_its_place_in_the_log(shop):
    probe = shop.start("CREATE TABLE `a.b` (id int)", shop.source("t", "id int"))
    [(file, offset, *_)] = shop.rows("SHOW MASTER STATUS")
    end = int(file.split(".")[1]) << 32 | int(offset)
    assert probe.ask("read", "t", table="`a.b`")["position"] == end
    progress = probe.ask("progress", "t")
    assert progress["end"] == end
    assert abs(progress["time_ms"] / 1000 - time.time()) < 60


def test_a_url_from_the_network_takes_nothing_from_the_worker(shop, monkeypatch):
    shop.execute("CREATE TABLE t (id int)")
    monkeypatch.setenv("MYSQL_PWD", "hu/sh@")
    probe = shop.probes.start(shop.source("t", "id int"), {"conninfo": shop.url})
    address = f"{HOST}:{shop.server.port}"
    refused = {
        f"mysql://reader@{address}": "Access denied",
        f"mysql://reader:hush@{address}?socket=mariadb.sock": "no socket or file",
        f"mysql://reader:hush@{address}?ssl-ca=ca.pem": "no socket or file",
        f"mysql://reader:hush@{address}?local-infile=1": "unknown parameter",
        f"mysql://reader:hush@{HOST};user=root": "neither a name nor an address",
        f"mysql://reader:hush/{HOST}": "port",
        f"{shop.url}?ssl-mode=REQUIRED": "TLS",
    }
    for url, words in refused.items():
        with pytest.raises(ProbeError, match=words) as raised:
            probe.ask("read", "t", conninfo=url)
        assert "hush" not in str(raised.value)
    assert probe.ask("read", "t", conninfo=shop.url)["rows"] == []
