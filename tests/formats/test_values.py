"""Tests values that are easy to misread: bit strings, wrapped or unsigned numbers, time units."""

import json
import random
from datetime import datetime, timedelta

import pytest

from rig.events import Table
from support.compare import assert_mentions, assert_same_rows
from support.messages import container, lines, struct, with_schema

POSTGRES = {"connector": "postgresql", "lsn": 1}
MYSQL = {"connector": "mysql", "file": "binlog.000001", "pos": 4}
SQL_SERVER = {"connector": "sqlserver", "commit_lsn": "0000002a:000001f0:0003"}
ORACLE = {"connector": "oracle", "scn": "7"}

NANOS = {"type": "int64", "name": "io.debezium.time.NanoTimestamp"}
EPOCH = datetime(1970, 1, 1)
FORMS = ("schemas", "bare", "avro")


def envelope_schema(field, source):
    block = {name: "string" if isinstance(v, str) else "int64" for name, v in source.items()}
    return struct(after=struct(id="int32", v=field), source=struct(**block), op="string")


def inserts(form, field, source, values):
    schema = envelope_schema(field, source)
    events = [
        {"after": {"id": n, "v": v}, "source": source, "op": "c"} for n, v in enumerate(values)
    ]
    if form.startswith("avro"):
        return container(schema, events, connect_names=form == "avro")
    return lines(*(with_schema(schema, e) if form == "schemas" else e for e in events))


@pytest.fixture
def read(replay):
    """Returns a function that replays events, and gives column v or, with `status=1`, the error."""

    def run(declared, content, options="", status=0, key="id"):
        definitions = (
            f"CREATE SOURCE t (id int, v {declared}, PRIMARY KEY ({key})) "
            f"WITH (topic = 't'{options});"
            "CREATE DYNAMIC TABLE r AS SELECT id, v FROM t;"
        )
        done = replay.run(definitions, {"t": content}, "--format", "json", status=status)
        if status:
            return done.stderr
        return [v for _, v in sorted(json.loads(done.stdout)["r"]["rows"], key=lambda r: int(r[0]))]

    return run


@pytest.mark.parametrize("form", [*FORMS, "avro_without_names"])
def test_bit_strings_keep_their_order(read, form):
    bits = {"type": "bytes", "name": "io.debezium.data.Bits", "parameters": {"length": "20"}}
    sent = [b"\x03\x02\x01", b"\x05", b""]
    options = "" if form in ("schemas", "avro") else ", column_encodings = 'v bit(20)'"
    scalars = inserts(form, bits, POSTGRES, sent)
    assert read("bytea", scalars, options) == ["\\x010203", "\\x000005", "\\x000000"]
    assert read("numeric(9,0)", scalars, options) == ["66051", "5", "0"]
    array = inserts(form, {"type": "array", "items": bits}, POSTGRES, [sent[:2]])
    assert read("bytea[]", array, options) == ['{"\\\\x010203","\\\\x000005"}']


def wrapped(moment, more_ns=0):
    count = (moment - EPOCH) // timedelta(microseconds=1) * 1000 + more_ns
    return (count + 2**63) % 2**64 - 2**63


def printed(moment):
    return moment.isoformat(" ", "microseconds").rstrip("0").removesuffix(".")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("source", [SQL_SERVER, POSTGRES, MYSQL], ids=lambda s: s["connector"])
def test_wrapped_nanoseconds_are_recovered(read, form, source):
    rng = random.Random(1)
    span_us = (datetime.max - datetime.min) // timedelta(microseconds=1)
    moments = [datetime.min, datetime.max, datetime(9999, 12, 31), EPOCH]
    moments += [datetime.min + timedelta(microseconds=rng.randrange(span_us)) for _ in range(300)]
    options = ", column_encodings = 'v nanoseconds'" * (form == "bare")
    content = inserts(form, NANOS, source, map(wrapped, moments))
    assert read("timestamp", content, options) == [printed(moment) for moment in moments]
    array = inserts(form, {"type": "array", "items": NANOS}, source, [[wrapped(datetime.min)]])
    assert read("timestamp[]", array, options) == ['{"0001-01-01 00:00:00"}']


def test_a_seventh_digit_of_a_wrapped_count_is_rounded_only_on_request(read):
    sent = [wrapped(datetime(2500, 1, 2, 3, 4, 5, 6), 700), wrapped(datetime(1000, 1, 1), 400)]
    content = inserts("schemas", NANOS, SQL_SERVER, sent)
    assert_mentions(read("timestamp", content, status=1), "excess_digits")
    expected = ["2500-01-02 03:04:05.000007", "1000-01-01 00:00:00"]
    assert read("timestamp", content, ", excess_digits = 'round'") == expected


def test_without_a_known_precision_a_wrap_is_recovered_or_named(read):
    rounds = ", excess_digits = 'round'"
    last_second = datetime(9999, 12, 31, 23, 59, 59)
    sent = [wrapped(datetime.min), wrapped(last_second), wrapped(datetime(2024, 5, 6), 123456789)]
    expected = ["0001-01-01 00:00:00", "9999-12-31 23:59:59", "2024-05-06 00:00:00.123457"]
    assert read("timestamp", inserts("schemas", NANOS, ORACLE, sent), rounds) == expected
    for source, count in (
        (ORACLE, wrapped(datetime(2400, 5, 6, 7, 8, 9))),
        (POSTGRES, (wrapped(EPOCH) + 30_000 * 365 * 86400 * 10**9 + 2**63) % 2**64 - 2**63),
    ):
        said = read("timestamp", inserts("schemas", NANOS, source, [count]), rounds, status=1)
        assert_mentions(said, "wrapped", "time.precision.mode")


def test_wrapped_infinities(read):
    sent = [-29575808000, 22375808000]
    assert read("timestamp", inserts("schemas", NANOS, POSTGRES, sent)) == ["infinity", "-infinity"]


@pytest.mark.parametrize(
    ("declared", "field", "source", "sent", "expected"),
    [
        (
            "timestamp",
            NANOS,
            SQL_SERVER,
            [wrapped(datetime(2400, 5, 6, 7, 8, 9, 10)), wrapped(datetime.min)],
            "0001-01-01 00:00:00",
        ),
        (
            "numeric(20,0)",
            {"type": "int64", "parameters": {"__debezium.source.column.type": "SERIAL"}},
            MYSQL,
            [-2, -1],
            str(2**64 - 1),
        ),
    ],
)
def test_a_key_is_read_as_its_column_is(read, declared, field, source, sent, expected):
    key = with_schema(struct(v=field), {"v": sent[0]})
    content = inserts("schemas", field, source, sent) + lines((key, b""))
    assert read(declared, content, key="v") == [expected]


@pytest.mark.parametrize(
    ("declared", "count", "unit"),
    [
        ("timestamp", 1700000000000, "milliseconds"),
        ("timestamp", -631152000000, "milliseconds"),
        ("timestamp", 253402300799000, "milliseconds"),
        ("timestamp", 19439, "milliseconds"),
        ("timestamp[]", [0, 1700000000123], "milliseconds"),
        ("timestamp", 1700000000123456000, "nanoseconds"),
        ("timestamp(3)", 1700000000123000, "microseconds"),
        ("time", 36803000, "milliseconds"),
    ],
)
def test_a_count_of_another_unit_is_named(read, declared, count, unit):
    said = read(declared, inserts("bare", "int64", POSTGRES, [count]), status=1)
    assert_mentions(said, '"v"', f"looks like {unit}", "column_encodings")


def test_values_near_1970_stay_readable(read):
    near, text = 1700000000000, "1970-01-20 16:13:20"
    micros = {"type": "int64", "name": "io.debezium.time.MicroTimestamp"}
    for form in ("schemas", "avro"):
        assert read("timestamp", inserts(form, micros, POSTGRES, [near])) == [text]
    bare = inserts("bare", micros, POSTGRES, [near])
    assert read("timestamp(6)", bare) == [text]
    assert read("timestamp", bare, ", column_encodings = 'v microseconds'") == [text]
    assert read("timestamp", bare, ", time_precision = 'microseconds'") == [text]
    unnamed = inserts("avro_without_names", micros, POSTGRES, [near])
    assert_mentions(read("timestamp", unnamed, status=1), "milliseconds")

    meant = ["1970-01-01 00:00:00", "1969-12-31 23:59:59.999999", "1970-02-01 00:00:00"]
    assert (
        read("timestamp", inserts("bare", micros, POSTGRES, [0, -1, 31 * 86400 * 10**6])) == meant
    )
    assert read("timestamp", inserts("bare", micros, MYSQL, [0])) == meant[:1]


@pytest.mark.parametrize("form", ["schemas", "avro"])
def test_a_schema_that_says_unsigned_is_enough(read, form):
    def typed(name, kind="int64", parameter="__debezium.source.column.type"):
        return inserts(form, {"type": kind, "parameters": {parameter: name}}, MYSQL, [-1])

    for name in ("BIGINT UNSIGNED ZEROFILL", "bigint(20) unsigned", "BIGINT ZEROFILL", "SERIAL"):
        assert read("numeric", typed(name)) == [str(2**64 - 1)], name
    assert read("numeric", typed("BIGINT UNSIGNED", parameter="tidb_type")) == [str(2**64 - 1)]
    assert_mentions(read("bigint", typed("INT8 UNSIGNED"), status=1), "out of range")
    assert read("numeric(20,0)", typed("BIGINT")) == ["-1"]
    assert read("int", typed("SERIAL", "int32")) == ["-1"]


@pytest.mark.parametrize("form", FORMS)
def test_a_negative_number_that_may_be_unsigned_is_not_guessed(read, form):
    content = inserts(form, "int64", MYSQL, [-2])
    assert_mentions(read("numeric(20,0)", content, status=1), "BIGINT UNSIGNED", "column_encodings")
    assert read("numeric(20,0)", content, ", column_encodings = 'v unsigned'") == [str(2**64 - 2)]
    assert read("numeric(20,0)", content, ", column_encodings = 'v signed'") == ["-2"]
    assert read("bigint", content) == ["-2"]
    assert read("numeric(20,0)", inserts(form, "int64", POSTGRES, [-2])) == ["-2"]


# PostgreSQL's type, the declared one, its entry in column_encodings, and what it must become.
BITS = {
    "k": ("bit(16)", "bytea", "bit(16)", "substr(varbit_send(k), 5)"),
    "t": ("bit(12)", "text", "bit(12)", "t"),
    "i": ("bit(12)", "int", "bit(12)", "i::int"),
    "n": ("bit(20)", "numeric(9,0)", "bit(20)", "n::int"),
    "b": ("bit(12)", "bytea", "bit(12)", "int2send(b::int::smallint)"),
    "vt": ("varbit(20)", "text", "bit(20)", "lpad(vt::text, 20, '0')"),
    "ut": ("varbit", "text", "varbit", "ltrim(ut::text, '0')"),
    "ub": ("varbit", "bytea", "varbit", "ltrim(int2send(ub::bit(16)::int::smallint), '\\x00')"),
}


@pytest.mark.parametrize("schemas", [True, False], ids=["schemas", "bare"])
def test_events_a_bootstrap_and_verify_agree_on_bit_strings(live, schemas):
    def insert(*numbers):
        casts = "n::bit(16), n::bit(12), n::bit(12), n::bit(20), n::bit(12), " + "n::bit(16), " * 3
        return f"INSERT INTO masks SELECT {casts[:-2]} FROM unnest(ARRAY{list(numbers)}) n;"

    site = live.site
    upstream, declared = (
        Table("masks", {k: v[i] for k, v in BITS.items()}, ("k",)) for i in (0, 1)
    )
    live.upstream.execute(upstream.create_sql + insert(0x801, 5, 0, 0x200))
    enabled = str(schemas).lower()
    live.capture(key_converter_schemas_enable=enabled, value_converter_schemas_enable=enabled)
    live.write("masks", insert(0x102, 7, 0x300), 3)
    encodings = ", ".join(f"{name} {kind[2]}" for name, kind in BITS.items())
    site.worker.define_source(declared, **({} if schemas else {"column_encodings": encodings}))
    site.table("copied", "SELECT * FROM masks")
    query = f"SELECT {', '.join(kind[3] for kind in BITS.values())} FROM masks"

    run = site.worker.serve()
    live.await_equal(run, "copied", query)
    site.worker.command("verify", "--against", live.upstream.conninfo)
    site.worker.command("source", "bootstrap", "masks", "--from", live.upstream.conninfo)
    live.write("masks", "DELETE FROM masks WHERE k::int IN (5, 2049)", 4)
    live.await_equal(run, "copied", query)
    assert_same_rows(site.select("SELECT * FROM masks"), live.upstream.rows(query))
