"""Tests with real Debezium that every type arrives intact under every mode of the connector."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from rig.connect import WITHOUT_SCHEMAS
from rig.events import Table
from rig.freshet import Freshet, Worker
from support.compare import difference
from support.tables import ALL_TYPES

# Types that Freshet lacks. Each has the upstream type, the declared type, sample values, and an
# expression for the value that must arrive.
OTHER_TYPES = {
    "span": ("interval", "interval", ["1 year -2 mons 3 days -04:05:06.789", "-1 days"], "{}"),
    "cash": ("money", "numeric(19,2)", ["12.34", "-0.01"], "{}::numeric"),
    "flag": ("bit(1)", "boolean", ["0", "1"], "{} = B'1'"),
    "mask": ("bit(12)", "text", ["100000000001", "000000000101", "000000000000"], "{}"),
    "bits": ("varbit(20)", "text", ["101", "100000000"], "lpad({}::text, 20, '0')"),
    "mood": ("mood", "text", ["sad", "fine"], "{}"),
    "moods": ("mood[]", "text[]", ["{sad,fine}"], "{}"),
    "tags": ("hstore", "jsonb", ['a=>1, "b c"=>NULL', ""], "hstore_to_jsonb({})"),
    "place": (
        "point",
        "double precision[]",
        ["(1.5,-2)"],
        "translate({}::text, '()', '{{}}')",
    ),
    "clock": ("timetz", "time", ["12:00:00.25+02", "00:30:00+01"], "({} AT TIME ZONE 'UTC')::time"),
    "host": ("inet", "text", ["10.0.0.1/8", "::1"], "{}"),
    "mac": ("macaddr", "text", ["08:00:2b:01:02:03"], "{}"),
    "range": ("int4range", "text", ["[1,5)", "empty"], "{}"),
    "page": ("xml", "text", ["<a>é</a>"], "{}"),
    "object": ("oid", "bigint", ["4294967295"], "{}"),
    "odd": ("numeric", "numeric", ["NaN", "Infinity", "-Infinity", "1.5"], "{}"),
}
VALUES = {**ALL_TYPES.values, **{name: kind[2] for name, kind in OTHER_TYPES.items()}}
UPSTREAM = Table(
    "every_type",
    {**ALL_TYPES.table.columns, **{name: kind[0] for name, kind in OTHER_TYPES.items()}},
    ("id",),
)

# Values large enough to be stored out of line, so that an update of another column leaves them out.
LARGE = {
    "tx": ("text", "repeat('x', 3000)"),
    "jb": ("jsonb", "to_jsonb(repeat('x', 3000))"),
    "bi": ("bytea", "repeat('x', 3000)::bytea"),
    "tags": ("hstore", "hstore('a', repeat('x', 3000))"),
    "a_tx": ("text[]", "ARRAY[repeat('x', 3000)]"),
    "a_jb": ("jsonb[]", "ARRAY[to_jsonb(repeat('x', 3000))]"),
    "a_bi": ("bytea[]", "ARRAY[repeat('x', 3000)::bytea]"),
    "a_i4": ("int[]", "array_fill(7, '{600}')"),
    "a_i8": ("bigint[]", "array_fill(7, '{300}')"),
    "a_da": ("date[]", "array_fill(date '2024-02-29', '{600}')"),
    "a_uu": ("uuid[]", "array_fill(md5('')::uuid, '{150}')"),
    "a_f8": ("double precision[]", "array_fill(0.5, '{300}')"),
}
TOASTED = Table(
    "toasted", {"id": "int", "n": "int", **{k: v[0] for k, v in LARGE.items()}}, ("id",)
)


def each(expression):
    """Returns an expression that applies `expression` to every element of an array."""
    elements = f"ARRAY(SELECT {expression.format('e')} FROM unnest({{0}}) e)"
    return f"CASE WHEN {{0}} IS NOT NULL THEN {elements} END"


IN_DOUBLE = "{0}::float8::text::numeric"
IN_MILLISECONDS = "date_trunc('milliseconds', {0})"
IN_HOURS = (
    "(extract(epoch FROM {0}) + extract(month FROM {0}) * 0.4375 * 86400) * interval '1 second'"
)
NO_MIDNIGHT = {"tm": "{0} + interval '0'"}  # 24:00 becomes 00:00
LOSSES = {
    "precise": {"odd": "CASE WHEN abs({0}) < 'Infinity' THEN {0} END"},
    "double": {"n60": IN_DOUBLE, "nv": IN_DOUBLE, "a_nv": each(IN_DOUBLE)},
    "connect": {"tm": IN_MILLISECONDS, "ts": IN_MILLISECONDS, "a_ts": each(IN_MILLISECONDS)},
    "nanoseconds": {
        "ts": "CASE WHEN NOT isfinite({0}) OR {0} BETWEEN '1678-1-1' AND '2262-1-1' THEN {0} END"
    },
    "isostring": NO_MIDNIGHT,
    "structured": {"tm": "nullif({0}, '24:00')"},
}


@dataclass(frozen=True)
class Mode:
    time: str
    decimal: str
    binary: str
    format: str
    more: dict = field(default_factory=dict)  # more of the connector's settings

    @property
    def name(self):
        return f"{self.time}_{self.format}"

    def settings(self, registry):
        return {
            **(registry.converter() if self.format == "avro" else {}),
            "time.precision.mode": self.time,
            "decimal.handling.mode": self.decimal,
            "binary.handling.mode": self.binary,
            **(WITHOUT_SCHEMAS if self.format == "bare" else {}),
            **self.more,
        }

    @property
    def options(self):
        """The source's options. If events have a schema, only what it does not say is given."""
        options = {"binary_handling": self.binary}
        if self.format == "bare":
            options |= {"time_precision": self.time, "decimal_handling": self.decimal}
            options["column_encodings"] = "mask bit(12), bits bit(20)"
        if "transforms" in self.more:
            options["envelope"] = "flat"
        return options

    @property
    def declared(self):
        types = {name: kind[1] for name, kind in OTHER_TYPES.items()}
        if self.decimal == "double":
            types["n60"] = "numeric"  # as a double, its greatest value has one digit more
        return Table(self.name, {**UPSTREAM.columns, **types}, UPSTREAM.key)

    @property
    def losses(self):
        """An expression for what arrives of each column that loses data in this mode."""
        losses = {**LOSSES.get(self.decimal, {}), **LOSSES.get(self.time, {})}
        if "interval.handling.mode" not in self.more:
            losses["span"] = IN_HOURS
        return losses

    @property
    def lost_large_values(self):
        """The columns whose unchanged TOAST values arrive as null, and not as a placeholder."""
        is_lost = {
            "a_f8": True,
            "a_bi": self.binary != "bytes",
            "bi": self.binary.startswith("base64"),
            "a_da": self.time in ("connect", "isostring", "structured"),
        }
        return [name for name in is_lost if is_lost[name]]


def flat(deletes, added=None):
    return {
        "transforms": "flat",
        "transforms.flat.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.flat.delete.tombstone.handling.mode": deletes,
        **({"transforms.flat.add.fields": added} if added else {}),
    }


AS_TEXT = {"interval.handling.mode": "string", "hstore.handling.mode": "map"}

# Each value of each setting is combined with each format.
MODES = [
    Mode(time, decimal, binary, format, more)
    for format in ("schemas", "bare", "avro")
    for time, decimal, binary, more in [
        ("adaptive", "precise", "bytes", {}),
        ("adaptive_time_microseconds", "string", "base64", AS_TEXT),
        ("connect", "double", "base64-url-safe", {}),
        ("microseconds", "precise", "hex", flat("tombstone")),
        ("nanoseconds", "string", "bytes", flat("rewrite", "op,table,lsn,source.ts_ms")),
        ("isostring", "precise", "base64", {"value.converter.decimal.format": "NUMERIC"}),
        ("structured", "string", "hex", AS_TEXT),
    ]
]


def rows_from(first_id):
    """Returns rows that together hold every sample value of each column, and NULL."""
    _, *columns = ([*values, None] for values in VALUES.values())
    count = max(map(len, columns))
    return [(first_id + i, *(values[i % len(values)] for values in columns)) for i in range(count)]


@pytest.fixture(scope="module")
def upstream(postgres):
    database = postgres.create_database()
    database.execute("CREATE EXTENSION hstore; CREATE TYPE mood AS ENUM ('sad', 'fine')")
    database.execute(UPSTREAM.create_sql)
    database.copy(UPSTREAM.name, rows_from(1))
    storage = ", ".join(f"ALTER {name} SET STORAGE EXTERNAL" for name in LARGE)
    values = ", ".join(value for _, value in LARGE.values())
    database.execute(f"{TOASTED.create_sql} ALTER TABLE toasted {storage}")
    database.execute(f"INSERT INTO toasted VALUES (1, 1, {values})")
    return database


def topic_of(upstream, mode, table=UPSTREAM):
    return f"{upstream.name}_{mode.name}.public.{table.name}"


@pytest.fixture(scope="module")
def captured(upstream, connect, apicurio):
    """Each mode's topic has every value twice: from the snapshot, and streamed."""
    with ExitStack() as connectors, ThreadPoolExecutor(len(MODES)) as pool:

        def start(mode):
            capture = connect.capturing(
                upstream, f"{upstream.name}_{mode.name}", mode.settings(apicurio)
            )
            connectors.enter_context(capture)

        list(pool.map(start, [mode for mode in MODES if mode.format != "avro"]))
        # The registry fails connectors that register at the same time.
        for mode in (mode for mode in MODES if mode.format == "avro"):
            start(mode)
            connect.await_events(f"{upstream.name}_{mode.name}", TOASTED.name, 1)
        upstream.execute("UPDATE toasted SET n = 2")
        rows = rows_from(100)
        upstream.copy(UPSTREAM.name, [*rows, (200, *rows[0][1:])])
        upstream.execute("UPDATE every_type SET i4 = 7 WHERE id = 200")
        upstream.execute("DELETE FROM every_type WHERE id = 200")
        for mode in MODES:
            count = 2 * len(rows) + (3 if "transforms" in mode.more else 4)
            connect.await_events(f"{upstream.name}_{mode.name}", UPSTREAM.name, count)
            connect.await_events(f"{upstream.name}_{mode.name}", TOASTED.name, 2)


@pytest.fixture(scope="module")
def target(captured, upstream, postgres, kafka, apicurio, build, tmp_path_factory):
    """A database with a copy of each table for each mode."""
    database, folder = postgres.create_database(), tmp_path_factory.mktemp("encodings")
    with Freshet(build / "freshet", folder / "runs") as freshet:
        worker = Worker(freshet, folder / "worker", database.name, kafka.brokers, database.conninfo)
        worker.configure(kafka={"schema_registry": apicurio.url})
        for mode in MODES:
            worker.define_source(mode.declared, topic=topic_of(upstream, mode), **mode.options)
            worker.define_table(f"{mode.name}_copy", f"SELECT * FROM {mode.name}")
            large = Table(f"{mode.name}_large", {**TOASTED.columns, "tags": "jsonb"}, TOASTED.key)
            options = {k: v for k, v in mode.options.items() if k != "column_encodings"}
            worker.define_source(large, topic=topic_of(upstream, mode, TOASTED), **options)
            lost = mode.lost_large_values
            kept = (f"NULL::int AS {name}" if name in lost else name for name in large.columns)
            worker.define_table(f"{large.name}_copy", f"SELECT {', '.join(kept)} FROM {large.name}")
            for name in lost:
                worker.define_table(f"{mode.name}_lost_{name}", f"SELECT {name} FROM {large.name}")
        worker.catch_up(status=1)
    return database


def assert_arrived(table, upstream, kept, actual):
    """`kept` has an expression for each column that does not arrive as it is upstream."""
    expressions = ", ".join(kept.get(name, "{}").format(name) for name in table.columns)
    expected = upstream.rows(f"SELECT {expressions} FROM {table.name}")
    differences = {
        name: difference([(r[0], r[i]) for r in actual], [(r[0], r[i]) for r in expected])
        for i, name in enumerate(table.columns)
    }
    if found := "".join(f"\n{name}{text}" for name, text in differences.items() if text):
        pytest.fail(found)


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)
def test_unchanged_large_values_are_kept_or_hold_their_tables(mode, upstream, target, kafka):
    lost = mode.lost_large_values
    for name in lost:
        where = f"WHERE table_name = '{mode.name}_lost_{name}'"
        assert "REPLICA IDENTITY" in target.value(
            f"SELECT reason FROM freshet.dynamic_tables {where}"
        )
    if mode.format == "bare":
        event = json.loads(kafka.read(topic_of(upstream, mode, TOASTED), 2)[1].value)
        assert {name for name in LARGE if event.get("after", event)[name] is None} == set(lost)
    kept = {"tags": "hstore_to_jsonb({})", **dict.fromkeys(lost, "NULL")}
    assert_arrived(TOASTED, upstream, kept, target.rows(f"SELECT * FROM {mode.name}_large_copy"))


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.name)
def test_every_type_arrives(mode, upstream, target):
    kept = {**{name: kind[3] for name, kind in OTHER_TYPES.items()}, **mode.losses}
    assert_arrived(UPSTREAM, upstream, kept, target.rows(f"SELECT * FROM {mode.name}_copy"))
    drift = f"SELECT drift FROM freshet.sources WHERE source_name = '{mode.name}'"
    assert target.value(drift) is None
