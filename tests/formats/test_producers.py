"""Tests that TiCDC's events are read, and that other producers' formats are refused by name."""

import json
import zlib

import pytest

from rig.events import Table
from rig.kafka import Record
from support.compare import assert_mentions, assert_same_rows
from support.messages import container, lines, records, struct, with_schema

LAMPS = "id int PRIMARY KEY, watts int"
ROW = {"id": 1, "watts": 40}


@pytest.fixture
def read(replay):
    """Returns a function that replays events, and gives the rows or, with `status=1`, the error."""

    def run(content, columns=LAMPS, status=0, **options):
        listed = "".join(f", {name} = '{value}'" for name, value in options.items())
        definitions = (
            f"CREATE SOURCE lamps ({columns}) WITH (topic = 'lamps'{listed});"
            "CREATE DYNAMIC TABLE r AS SELECT * FROM lamps;"
        )
        done = replay.run(definitions, {"lamps": content}, "--format", "json", status=status)
        return done.stderr if status else sorted(map(tuple, json.loads(done.stdout)["r"]["rows"]))

    return run


class TiCDC:
    """Makes keys and values as TiCDC's Debezium protocol does, a millisecond apart."""

    def __init__(self, fields=None, key="id"):
        self._fields, self._key = fields, key
        self._time_ms = 1_750_000_000_000

    def _wrap(self, payload, /, **fields):
        return {"payload": payload, **({"schema": struct(**fields)} if self._fields else {})}

    def _source(self, table="lamps"):
        self._time_ms += 1
        return {
            "connector": "TiCDC",
            "name": "default",
            "ts_ms": self._time_ms,
            "snapshot": "false",
            "db": "shed" if table else "",
            "table": table,
            "file": "",
            "pos": 0,
            "row": 0,
            "commit_ts": self._time_ms << 18,
        }

    def change(self, op, before, after):
        fields, name = self._fields or {}, self._key
        key = {name: (after or before)[name]} if name else {}
        value = {"source": self._source(), "op": op, "before": before, "after": after}
        return (
            self._wrap(key, **{name: fields.get(name, "") for name in key}),
            self._wrap(value, before=struct(**fields), after=struct(**fields)),
        )

    def insert(self, number, watts=40):
        return self.change("c", None, {"id": number, "watts": watts})

    def ddl(self, statement, table="lamps"):
        value = {"source": self._source(table), "databaseName": "shed", "ddl": statement}
        return (
            self._wrap({"databaseName": "shed"}, databaseName="string"),
            self._wrap({**value, "tableChanges": []}, ddl="string"),
        )

    def watermark(self):
        return self._wrap({}), self._wrap({"source": self._source(""), "op": "m"}, op="string")


@pytest.mark.parametrize("fields", [None, {"id": "int32", "watts": "int32"}])
def test_ticdc_rows_among_ddl_and_watermarks(read, fields):
    tidb = TiCDC(fields)
    content = lines(
        tidb.ddl("CREATE DATABASE `shed`", ""),
        tidb.insert(9),
        tidb.ddl("/* by ops */ drop table `lamps`"),
        tidb.ddl("CREATE TABLE `lamps` (`id` INT PRIMARY KEY,`watts` INT)"),
        tidb.insert(8),
        tidb.ddl("TRUNCATE TABLE `lamps`"),
        *(tidb.insert(n) for n in (1, 2, 3)),
        tidb.watermark(),
        tidb.ddl("ALTER TABLE `lamps` COMMENT = 'it''s \\' DROP PARTITION p', RENAME INDEX a TO b"),
        tidb.ddl("ALTER TABLE `lamps` DROP `partition`, ADD PARTITION (PARTITION p VALUES IN (1))"),
        tidb.ddl("DROP INDEX `by_watts` ON `lamps`"),
        tidb.change("u", ROW, {"id": 1, "watts": 60}),
        tidb.change("u", {"id": 2, "watts": 40}, {"id": 4, "watts": 40}),
        tidb.change("d", {"id": 3, "watts": 40}, None),
    )
    assert read(content) == [("1", "60"), ("4", "40")]


@pytest.mark.parametrize(
    "statement",
    [
        "ALTER TABLE `lamps` DROP PARTITION `p0`",
        "alter table lamps truncate /* old */ partition p0",
        "ALTER TABLE `lamps` EXCHANGE PARTITION `p0` WITH TABLE `spare`",
        "ALTER TABLE `lamps` FIRST PARTITION LESS THAN (10)",
        "ALTER TABLE `lamps` RENAME TO `old`",
        "RENAME TABLE `lamps` TO `old`",
        "DROP DATABASE `shed`",
    ],
)
def test_ticdc_ddl_that_takes_unnamed_rows_stops_the_source(read, statement):
    tidb = TiCDC()
    assert_mentions(read(lines(tidb.insert(1), tidb.ddl(statement)), status=1), statement, "skip")


def test_ticdc_keys(read):
    keyless = TiCDC(key=None)
    twice = keyless.insert(1)
    content = lines(twice, twice, keyless.insert(2), keyless.change("d", {**ROW, "id": 2}, None))
    assert read(content, "id int, watts int") == [("1", "40")] * 2
    named = TiCDC(key="payload")
    rows = [named.change("c", None, {"payload": n}) for n in (1, 2)]
    content = lines(*rows, named.change("d", {"payload": 1}, None))
    assert read(content, "payload int PRIMARY KEY") == [("2",)]


@pytest.mark.parametrize("schemas", [True, False])
def test_ticdc_encodings(read, schemas):
    def named(kind, name, **more):
        return {"type": kind, "name": f"io.debezium.{name}", **more}

    columns = {
        "id": ("int PRIMARY KEY", "int32", 1, "1"),
        "price": ("numeric(30,2)", "double", 12345678901234.5, "12345678901234.50"),
        "whole": ("numeric(10,2)", "double", -7, "-7.00"),
        "raw": ("bytea", "string", b"\x00\xff", "\\x00ff"),
        "bits": (
            "bytea",
            named("bytes", "data.Bits", parameters={"length": "9"}),
            b"\2\1",
            "\\x0102",
        ),
        "big": ("numeric(20,0)", {"type": "int64", "tidb_type": "bigint unsigned"}, -1, 2**64 - 1),
        "lit": ("boolean", "int16", 1, "t"),
        "clock": ("time(0)", named("int64", "time.MicroTime"), 36803000000, "10:13:23"),
        "seen": (
            "timestamp(0)",
            named("int64", "time.Timestamp"),
            1679581805000,
            "2023-03-23 14:30:05",
        ),
    }
    tidb = TiCDC({name: c[1] for name, c in columns.items()} if schemas else None)
    declared = ", ".join(f"{name} {c[0]}" for name, c in columns.items())
    row = {name: c[2] for name, c in columns.items()}
    options = {} if schemas else {"column_encodings": "bits bit(9), big unsigned"}
    rows = read(lines(tidb.change("c", None, row)), declared, **options)
    assert_same_rows(rows, [[c[3] for c in columns.values()]])

    for price in (1234567890123456.8, 12345678901234567000):
        coarse = lines(tidb.change("c", None, {**row, "price": price}))
        assert_mentions(read(coarse, declared, status=1, **options), '"price"', "double")
        assert len(read(coarse, declared, excess_digits="round", **options)) == 1


def test_ticdc_sends_a_truncate_to_every_partition(site):
    topic, tidb = f"{site.name}.lamps", TiCDC()
    site.kafka.create_topic(topic, 2)
    site.worker.define_source(Table("lamps", {"id": "int", "watts": "int"}, ("id",)), topic=topic)
    site.table("copied", "SELECT id FROM lamps")
    old, truncate = [tidb.insert(1), tidb.insert(2)], tidb.ddl("TRUNCATE TABLE `lamps`")
    site.kafka.send(topic, records([old[0], truncate, tidb.insert(3)], 0))
    site.catch_up()
    keyless = (None, tidb.insert(5)[1])
    site.kafka.send(topic, records([old[1], truncate, tidb.insert(4), keyless], 1))
    site.catch_up()
    assert sorted(site.rows("copied")) == [("3",), ("4",), ("5",)]


DMS_DELETE = {"record-type": "data", "operation": "delete", "table-name": "lamps"}
GOLDEN_GATE = {"table": "SHED.LAMPS", "op_type": "D", "op_ts": "2025-01-01 00:00:00.000000"}
FORMATS = {
    "Canal": {"id": 0, "database": "shed", "isDdl": False, "type": "INSERT", "data": [ROW]},
    "Maxwell": {"database": "shed", "table": "lamps", "type": "insert", "ts": 1, "data": ROW},
    "CloudEvents": {"id": "1", "specversion": "1.0", "source": "/x", "type": "t", "data": {}},
    "AWS DMS": {"data": ROW, "metadata": DMS_DELETE},
    "GoldenGate": {**GOLDEN_GATE, "before": ROW},
    "ExtJsonConverter": {"schemaId": 3, "payload": {"after": ROW, "op": "c"}},
    "schema change": {"source": {"connector": "mysql"}, "databaseName": "d", "ddl": "TRUNCATE t"},
}


@pytest.mark.parametrize("envelope", ["debezium", "flat"])
@pytest.mark.parametrize("name", FORMATS)
def test_another_format_is_named(read, name, envelope):
    said = read(lines(FORMATS[name]), status=1, envelope=envelope)
    assert_mentions(said, name, "hint")
    assert "envelope to" not in said
    assert "optional_columns" not in said


@pytest.mark.parametrize("name", ["Canal", "CloudEvents"])
def test_an_envelope_with_an_id_of_its_own_is_no_flat_row(read, name):
    columns = f"id {'int' if name == 'Canal' else 'text'} PRIMARY KEY, type text"
    assert_mentions(read(lines(FORMATS[name]), columns, status=1, envelope="flat"), name)


def test_the_real_cloud_events_converter_and_glue_framing_are_named(live):
    site, lamps = live.site, Table("lamps", {"id": "int", "watts": "int"}, ("id",))
    live.upstream.execute(f"{lamps.create_sql} INSERT INTO lamps VALUES (1, 40)")
    live.capture(value_converter="io.debezium.converters.CloudEventsConverter")
    live.connect.await_events(site.name, "lamps", 1)
    event = json.dumps({"after": ROW, "op": "c"}).encode()
    uuid = bytes(range(16))
    glued = {
        "auto": Record(None, b"\3\0" + uuid + b"\2\2"),
        "json": Record(None, b"\3\5" + uuid + zlib.compress(event)),
        "avro": Record(None, b"\3\0" + uuid + b"\2\2"),
        "key": Record(b"\3\0" + uuid + b"\2", event),
    }
    binary = Record(None, json.dumps({"after": ROW}).encode(), (("ce_specversion", b"1.0"),))
    site.worker.define_source(lamps)
    site.table("lamps_copy", "SELECT * FROM lamps")
    for name, record in {**glued, "binary": binary}.items():
        table = Table(f"by_{name}", lamps.columns, lamps.key)
        stream = site.source(table, **({"format": name} if name in ("json", "avro") else {}))
        site.kafka.send(stream.topic, [record])
        site.table(f"{name}_copy", f"SELECT * FROM {table.name}")
    run = site.worker.start()
    for name in ("lamps", "by_binary"):
        assert_mentions(site.await_source(run, name, "failed"), "CloudEvents", "value.converter")
    for name in glued:
        assert_mentions(site.await_source(run, f"by_{name}", "failed"), "Glue", "value.converter")


@pytest.mark.parametrize(
    ("marker", "words"),
    [
        ({"Op": "D"}, ['"Op"', "AWS DMS"]),
        ({"metadata": DMS_DELETE}, ['"metadata.operation"', "AWS DMS"]),
        ({"metadata.operation": "delete"}, ['"metadata.operation"']),
        (GOLDEN_GATE, ['"op_type"', "GoldenGate"]),
        ({"cdc_op": "d"}, ['"cdc_op"']),
        ({"op": "d"}, ['"op"']),
        ({"changeType": "DELETE"}, ['"changeType"']),
        ({"__$operation": 1}, ['"__$operation"']),
        ({"_deleted": True}, ['"_deleted"']),
        ({"is_deleted": "true"}, ['"is_deleted"']),
        ({"_ab_cdc_deleted_at": "2025-01-01T00:00:00Z"}, ['"_ab_cdc_deleted_at"']),
        ({"source_metadata": {"is_deleted": True}}, ['"source_metadata.is_deleted"']),
        ({"__deleted": "maybe"}, ['"__deleted"']),
    ],
)
def test_a_flat_source_stops_at_another_producers_delete(read, marker, words):
    assert_mentions(read(lines(ROW, {**ROW, **marker}), status=1, envelope="flat"), *words)


def test_a_marker_is_found_with_a_schema_and_in_avro(read):
    schema = struct(id="int32", watts="int32", op_type="string")
    rows = [{**ROW, "op_type": op} for op in "IUD"]
    for write in (
        lambda v: lines(*(with_schema(schema, r) for r in v)),
        lambda v: container(schema, v),
    ):
        assert read(write(rows[:2]), envelope="flat") == [("1", "40")]
        assert_mentions(read(write(rows), status=1, envelope="flat"), '"op_type"')


def test_debeziums_marker_is_read_in_any_spelling(read):
    marks = [{"__deleted": value} for value in ("TRUE", "t", 1, True)]
    marks += [{"__DELETED": "true"}, {"__OP": "d"}]
    rows = [{"id": n, "watts": 0} for n in range(len(marks) + 1)]
    deletes = [{**row, **mark} for row, mark in zip(rows[1:], marks, strict=True)]
    assert read(lines(*rows, *deletes), envelope="flat") == [("0", "0")]


def test_a_tables_own_columns_are_no_markers(read):
    others = [
        {"is_deleted": True, "deleted_at": "2025-01-01", "shop": "D", "operation": 1},
        {"operation": "delete", "__deleted": "false"},
        {"metadata": '{"operation":"delete"}'},
    ]
    rows = [{"id": n, "watts": 0, **other} for n, other in enumerate(others)]
    assert len(read(lines(*rows), envelope="flat")) == len(rows)
    declared = read(lines({**ROW, "Op": "D"}), f"{LAMPS}, op text", envelope="flat")
    assert declared == [("1", "40", "D")]


def test_init_proposes_types_for_ticdc_and_names_other_formats(site, freshet, tmp_path):
    big = {"type": "int64", "tidb_type": "bigint unsigned"}
    small = {"type": "int64", "tidb_type": "int unsigned"}
    tidb = TiCDC({"id": big, "watts": small})
    topics = {"lamps": [tidb.insert(1), tidb.watermark()], "old": [(None, FORMATS["Canal"])]}
    for name, messages in topics.items():
        site.kafka.create_topic(f"{site.name}.shed.{name}")
        site.kafka.send(f"{site.name}.shed.{name}", records(messages))
    folder = tmp_path / "new"
    run = freshet.run(
        "init", "-o", folder, "--brokers", site.kafka.brokers, "--topic-prefix", site.name
    )
    written = " ".join("".join(path.read_text() for path in folder.glob("sources.d/*")).split())
    assert_mentions(written, "id numeric(20,0)", "watts bigint")
    assert_mentions(run.stderr, "Canal")
