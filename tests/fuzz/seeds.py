"""Writes the fuzzers' first inputs into FOLDER/json, FOLDER/avro and FOLDER/ddl."""

import io
import sys
from pathlib import Path

import fastavro

from rig.events import Table
from support.stream import Stream, as_kcat_json, as_keys_and_values, as_values

# Each column's SQL type and value, followed by its Avro type and value.
COLUMNS = {
    "id": ("int", 1, "int", 1),
    "g": ("text", "é\n", "string", "é"),
    "b": ("boolean", "t", "boolean", True),
    "f": ("double precision", "0.5", "double", 0.5),
    "p": (
        "numeric(10,2)",
        "1.25",
        {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2},
        b"}",
    ),
    "n": ("numeric", "-0.1", "string", "-0.1"),
    "d": ("date", "2024-02-29", {"type": "int", "connect.name": "io.debezium.time.Date"}, 19782),
    "t": ("time", "01:02:03", {"type": "long", "logicalType": "time-micros"}, 5),
    "ts": ("timestamp", "2024-02-29 01:02:03", "long", 5),
    "tz": ("timestamptz", "2024-02-29 01:02:03+00", "string", "2024-02-29T01:02:03Z"),
    "i": ("interval", "01:02:03", "string", "P1Y2M3DT4H"),
    "j": ("jsonb", '{"a": [1]}', {"type": "map", "values": "string"}, {"a": "b"}),
    "y": ("bytea", "\\x00ff", {"type": "fixed", "name": "Two", "size": 2}, b"ab"),
    "a": ("int[]", "{1,NULL}", {"type": "array", "items": ["null", "int"]}, [1, None]),
    "c": ("char(3)", "a", {"type": "enum", "name": "Letter", "symbols": ["a"]}, "a"),
}
SOURCE = "CREATE TABLE s (id int PRIMARY KEY, g text NOT NULL, d date) WITH (history = 'partial');"
DEFINITIONS = [
    f"{SOURCE} CREATE DYNAMIC TABLE t (a, b) LOGICAL PARTITION BY LIST (a) SCHEDULE '5 * $ * *'"
    " WITH (partition_active = '7 days', indexes = 'a, gin (b DESC)', grants = 'public',"
    " column_comments = $$a = 'x'$$) AS SELECT d, count(*) FROM s GROUP BY 1"
    " WITH NO DATA DISTRIBUTED BY (b);",
    f"{SOURCE} CREATE DYNAMIC TABLE t AS SELECT rank() OVER (ORDER BY g) FROM s JOIN s u USING (g)",
    "ALTER DYNAMIC TABLE t SET (freshness = '1 s', sink = 'kafka')",
    "REFRESH DYNAMIC TABLE t PARTITION (a = '1') WITH (refresh_mode = 'full')",
    "COMMENT ON COLUMN a.t.c IS E'x\\n'",
    "GRANT SELECT ON t, u TO a",
    "EXPLAIN (COSTS OFF) SELECT 1",
    "DROP SOURCE IF EXISTS s CASCADE",
    'name = "s"; columns = "a int, " "b time(3)"; column_encodings = "a bit(3)"; # c',
    'name = "t"; query = "SELECT 1 a"; external = [ "x", "y" ]; adopt = true;',
]


def json_files():
    row = tuple(column[1] for column in COLUMNS.values())
    for key in (("id",), ()):
        for schemas in (False, True):
            stream = Stream(Table("t", {n: c[0] for n, c in COLUMNS.items()}, key), schemas=schemas)
            stream.insert(row)
            stream.delete(row)
            for spell in (as_values, as_keys_and_values, as_kcat_json):
                yield spell(stream.records)
    yield b'{"id":1,"g":"a","__op":"u","__deleted":"false"}\n' * 2


def record(name, types):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in types]}


def avro_files():
    row = record("Row", ((name, column[2]) for name, column in COLUMNS.items()))
    values = {name: column[3] for name, column in COLUMNS.items()}
    envelope = record(
        "E", [("before", ["null", row]), ("after", ["null", "Row"]), ("op", "string")]
    )
    for schema, datum in (
        (row, values),
        (envelope, {"before": values, "after": values, "op": "u"}),
    ):
        for codec in ("null", "deflate"):
            out = io.BytesIO()
            fastavro.writer(out, schema, [datum] * 2, codec, sync_marker=bytes(16))
            yield out.getvalue()


KINDS = {"json": json_files(), "avro": avro_files(), "ddl": map(str.encode, DEFINITIONS)}
for kind, files in KINDS.items():
    folder = Path(sys.argv[1], kind)
    folder.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(files):
        (folder / f"seed{number}").write_bytes(content)
