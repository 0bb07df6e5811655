"""Tests with real Debezium that every type arrives intact, and that the rig's events match it."""

import re

import pytest

from rig.connect import WITHOUT_SCHEMAS
from rig.freshet import Worker
from support.compare import assert_same_rows
from support.stream import Stream
from support.tables import ALL_TYPES, STOCK, VISITS

CLOCKS_AND_POSITIONS = re.compile(rb'("(?:ts_[mun]s|txId|lsn)":|\\")\d+')


def every_value(sample, first_id):
    """Returns rows that together hold every sample value of each column, and NULL."""
    _, *columns = ([*values, None] for values in sample.values.values())
    count = max(map(len, columns))
    return [(first_id + i, *(values[i % len(values)] for values in columns)) for i in range(count)]


def change_all_types(upstream, stream):
    rows = every_value(ALL_TYPES, 100)
    for row in rows:
        upstream.copy("all_types", [row])
        stream.insert(row)
    upstream.execute("UPDATE all_types SET bo = NULL WHERE id = 100")
    stream.update(rows[0], (100, None, *rows[0][2:]))
    upstream.execute("UPDATE all_types SET id = 999 WHERE id = 101")
    stream.update(rows[1], (999, *rows[1][1:]))
    upstream.execute("DELETE FROM all_types WHERE id = 102")
    stream.delete(rows[2])


def change_stock(upstream, stream):
    upstream.execute("INSERT INTO stock VALUES ('a', 1, 5, 1.25)")
    stream.insert(("a", 1, 5, "1.25"))
    upstream.execute("DELETE FROM stock")
    stream.delete(("a", 1, 5, "1.25"))
    upstream.execute("INSERT INTO stock VALUES ('b', 2, 6, 0)")
    stream.insert(("b", 2, 6, "0.00"))
    upstream.execute("TRUNCATE stock")
    stream.truncate()
    upstream.execute("INSERT INTO stock VALUES ('c', 3, 7, -1)")
    stream.insert(("c", 3, 7, "-1.00"))


def change_visits(upstream, stream):
    upstream.execute("INSERT INTO visits VALUES ('/', 1, NULL), ('/', 1, NULL), ('/', 2, 1)")
    stream.insert(("/", 1, None), ("/", 1, None), ("/", 2, "1.00"))
    upstream.execute("UPDATE visits SET visitor = 3 WHERE visitor = 2")
    stream.update(("/", 2, "1.00"), ("/", 3, "1.00"))
    upstream.execute("DELETE FROM visits WHERE visitor = 3")
    stream.delete(("/", 3, "1.00"))


@pytest.fixture(scope="module", params=["schemas", "no_schemas"])
def captured(request, postgres, kafka, connect):
    """Returns a changed database, and for each table both the rig's events and Debezium's."""
    name, schemas = request.param, request.param == "schemas"
    upstream = postgres.create_database(name)
    all_types, stock, visits = streams = [
        Stream(sample.table, name, schemas) for sample in (ALL_TYPES, STOCK, VISITS)
    ]
    all_types.snapshot(every_value(ALL_TYPES, 1))
    for stream in streams:
        stream.copy_to(upstream)
    upstream.execute("ALTER TABLE visits REPLICA IDENTITY FULL")

    settings = {"skipped.operations": "none", **({} if schemas else WITHOUT_SCHEMAS)}
    with connect.capturing(upstream, name, settings):
        change_all_types(upstream, all_types)
        change_stock(upstream, stock)
        change_visits(upstream, visits)
        real = [kafka.read(stream.topic, len(stream.records)) for stream in streams]
    return upstream, list(zip(streams, real, strict=True))


def shape(record):
    """Returns the parts of a record, with whatever differs from run to run masked.

    That includes the position of the previous commit, which only one transaction lacks.
    """
    value = record.value and CLOCKS_AND_POSITIONS.sub(rb"\1#", record.value)
    value = value and value.replace(b'"[null,', b'"[\\"#\\",')
    value = value and re.sub(rb'"snapshot":"(first|last)\w*"', rb'"snapshot":"\1"', value)
    headers = [(name, None if name.endswith("runId") else raw) for name, raw in record.headers]
    return [record.key, *headers, *(value or b"").split(b",")]


def test_the_rig_writes_what_debezium_writes(captured):
    for stream, real_records in captured[1]:
        for written, real in zip(stream.records, real_records, strict=True):
            assert shape(written) == shape(real)


def test_every_type_and_operation_arrives(captured, kafka, database, freshet, tmp_path):
    upstream, topics = captured
    worker = Worker(freshet, tmp_path / "worker", upstream.name, kafka.brokers, database.conninfo)
    tables = [stream.table for stream, _ in topics]
    for table in tables:
        worker.define_source(table)
        worker.define_table(f"{table.name}_copy", f"SELECT * FROM {table.name}")

    worker.catch_up()

    for table in tables:
        copy = database.rows(f"SELECT * FROM {table.name}_copy")
        assert_same_rows(copy, upstream.rows(f"SELECT * FROM {table.name}"), table.name)
