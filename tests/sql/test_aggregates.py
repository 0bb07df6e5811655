"""Tests aggregates through `freshet replay`, where PostgreSQL has no answer to compare with."""

import functools
import itertools
import json
import math
import random
import statistics
import struct
from fractions import Fraction

import pytest

from rig.events import Table
from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

POINTS = Table("t", {"id": "int", "g": "int", "x": "double precision"}, ("id",))
BLOBS = Table("t", {"id": "int", "b": "bytea"}, ("id",))
SKIP = ", on_error = 'skip'"


def rows_of(replay, stream, query, batch=1, options=""):
    content = as_values(stream.records)
    return replay.rows(stream.table, query, content, "--batch", batch, options=options)


@pytest.mark.parametrize("batch", [1, 1000])
def test_a_huge_float_leaves_no_trace(replay, batch):
    """While 1e300 is present the variance overflows, so the group fails until it is deleted."""
    query = "SELECT sum(x), avg(x), variance(x), stddev_pop(x), corr(x, id) FROM t"
    stream = Stream(POINTS)
    stream.insert((1, 0, "0.1"), (2, 0, "0.2"), (3, 0, "0.4"))
    before = rows_of(replay, stream, query, batch)
    stream.insert((4, 0, "1e+300"))
    assert rows_of(replay, stream, query, batch, SKIP) == []
    stream.delete((4, 0, "1e+300"))
    assert rows_of(replay, stream, query, batch) == before
    assert float(before[0][0]) == math.fsum([0.1, 0.2, 0.4])


def test_float_variance_is_exact_and_rounded_once(replay):
    rng = random.Random(1)
    stream, groups, ids = Stream(POINTS), {}, itertools.count()
    for group in range(150):
        scale, offset = 2.0 ** rng.randint(-400, 400), rng.choice([0, 1, -1e9, 1e15])
        groups[group] = [(offset + rng.uniform(-9, 9)) * scale for _ in range(rng.randint(2, 9))]
        stream.insert(*((next(ids), group, repr(x)) for x in groups[group]))
    query = "SELECT g, var_pop(x), var_samp(x), stddev(x), covar_samp(x, -x) FROM t GROUP BY g"
    rows = rows_of(replay, stream, query, 50)
    assert len(rows) == len(groups)
    for group, *results in rows:
        exact = [Fraction(x) for x in groups[int(group)]]
        population, sample = float(statistics.pvariance(exact)), float(statistics.variance(exact))
        assert list(map(float, results)) == [population, sample, math.sqrt(sample), -sample]


@pytest.mark.parametrize("batch", [3, 700])
def test_percentiles_and_mode_follow_a_group_of_many_pages(replay, batch):
    rng = random.Random(2)
    stream = Stream(ITEMS)
    stream.insert(*((i, "a", rng.randrange(2000)) for i in range(3000)))
    stream.delete(*[row for row in stream.rows if 900 < row[2] < 1100 or row[2] > 1900])
    values = sorted(row[2] for row in stream.rows)
    query = """SELECT percentile_disc('{0,0.5,1}'::float8[]) WITHIN GROUP (ORDER BY v),
                      percentile_cont(0.5) WITHIN GROUP (ORDER BY v),
                      mode() WITHIN GROUP (ORDER BY v) FROM items"""
    [[ends, median, mode]] = rows_of(replay, stream, query, batch)
    assert ends == f"{{{values[0]},{statistics.median_low(values)},{values[-1]}}}"
    assert float(median) == statistics.median(values)
    assert int(mode) == min(statistics.multimode(values))


def test_equal_values_are_listed_whatever_came_first(replay):
    query = """SELECT array_agg(n), array_agg(DISTINCT n) AS once, any_value(n), max_by(n, 1),
                      mode() WITHIN GROUP (ORDER BY n), percentile_disc(0) WITHIN GROUP (ORDER BY n)
               FROM (SELECT CASE g WHEN 'short' THEN 1.0 ELSE 1.00 END AS n FROM items)"""
    short, long = (1, "short", 0), (2, "long", 0)
    forth, back = Stream(ITEMS), Stream(ITEMS)
    forth.insert(short, long)
    back.insert(long, short)
    assert rows_of(replay, forth, query) == rows_of(replay, back, query)
    forth.delete(short)
    assert rows_of(replay, forth, query) == [["{1.00}"] * 2 + ["1.00"] * 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("jsonb_object_agg(nullif(v, 9), id)", "field name must not be null"),
        ("array_agg(CASE v WHEN 9 THEN '{1}' ELSE '{1,2}'::int[] END)", "different dimensionality"),
        ("rb_build_agg(v * 300000000::bigint)", "integer out of range"),
    ],
)
def test_an_aggregate_that_fails_heals(replay, call, message):
    query = f"SELECT g, {call} FROM items GROUP BY g"
    stream = Stream(ITEMS)
    stream.insert((1, "a", 1), (2, "b", 2))
    before = rows_of(replay, stream, query)
    stream.insert((3, "a", 9))
    inputs = {"items": as_values(stream.records)}
    run = replay.run(definitions_sql([ITEMS], {"t": query}), inputs, "--batch", 1, status=1)
    assert_mentions(run.stderr, message)
    stream.delete((3, "a", 9))
    assert len(before) == 2
    assert_same_rows(rows_of(replay, stream, query), before)


def test_a_fraction_out_of_range_fails_its_group(replay):
    stream = Stream(ITEMS)
    stream.insert((1, "a", 0), (2, "a", 1), (3, "a", 2), (4, "a", -1))
    query = "SELECT v, percentile_disc(v) WITHIN GROUP (ORDER BY id) FROM items GROUP BY v"
    assert_same_rows(rows_of(replay, stream, query, options=SKIP), [(0, 1), (1, 2)])


def test_statements_in_the_dialect_of_hologres(replay):
    table = Table("trips", {"van": "text", "stop": "text", "load": "int", "at": "timestamptz"}, ())
    stream = Stream(table)
    stream.insert(
        ("v1", "mill", 4, "2025-05-01 08:00:00+00"),
        ("v1", "dock", 2, "2025-05-02 09:00:00+00"),
        ("v1", "mill", 3, "2025-05-01 12:00:00+00"),
    )
    definitions = f"""{table.create_sql}
        CREATE DYNAMIC TABLE ends
        WITH (auto_refresh_mode = 'incremental', computing_resource = 'local',
              freshness = '2 minutes')
        AS SELECT van, min_by(stop, at) AS origin, max_by(stop, at) AS latest,
                  date_trunc('day', max(at))::date AS day
        FROM trips GROUP BY van;
        CREATE DYNAMIC TABLE routes WITH (freshness = '2 minutes', refresh_mode = 'incremental')
        AS SELECT van, string_agg(stop, '>') AS every, string_agg(distinct stop, '>') AS once,
                  array_agg(load) AS loads, array_agg(distinct stop) AS stops
        FROM trips GROUP BY van;
        CREATE DYNAMIC TABLE samples WITH (freshness = '1 minutes', auto_refresh_mode = 'auto')
        AS SELECT van, any_value(load), sum(load) FROM trips GROUP BY van;"""
    run = replay.run(definitions, {"trips": as_values(stream.records)}, "--format", "json")
    assert {name: result["rows"] for name, result in json.loads(run.stdout).items()} == {
        "ends": [["v1", "mill", "dock", "2025-05-02"]],
        "routes": [["v1", "dock>mill>mill", "dock>mill", "{2,3,4}", "{dock,mill}"]],
        "samples": [["v1", "2", "9"]],
    }


def test_grouping_sets_are_limited(replay):
    cube = f"CUBE ({', '.join(['v'] * 12)})"
    query = f"SELECT count(*) FROM items GROUP BY {cube}"
    assert rows_of(replay, Stream(ITEMS), query) == [["0"]]
    definitions = definitions_sql([ITEMS], {"t": f"{query}, ROLLUP (g)"})
    run = replay.run(definitions, {"items": b""}, status=2)
    assert_mentions(run.stderr, "too many grouping sets present (maximum 4096)", "^")


def container(lows):
    """Returns the shortest encoding of one Roaring container, and whether it is run-length."""
    stretches = itertools.groupby(enumerate(lows), lambda pair: pair[1] - pair[0])
    runs = [[low for _, low in stretch] for _, stretch in stretches]
    plain = (
        struct.pack(f"<{len(lows)}H", *lows)
        if len(lows) <= 4096
        else sum(1 << low for low in lows).to_bytes(8192, "little")
    )
    packed = struct.pack("<H", len(runs))
    packed += b"".join(struct.pack("<HH", run[0], len(run) - 1) for run in runs)
    return (packed, True) if len(packed) <= len(plain) else (plain, False)


def portable(values):
    """Returns a Roaring bitmap in the portable format of its specification."""
    ordered = sorted({value % 2**32 for value in values})
    chunks = {
        high: [value % 2**16 for value in group]
        for high, group in itertools.groupby(ordered, lambda value: value >> 16)
    }
    bodies, are_runs = zip(*map(container, chunks.values()), strict=True)
    count = len(chunks)
    if any(are_runs):
        flags = sum(flag << i for i, flag in enumerate(are_runs))
        head = struct.pack("<HH", 12347, count - 1) + flags.to_bytes((count + 7) // 8, "little")
    else:
        head = struct.pack("<II", 12346, count)
    head += b"".join(struct.pack("<HH", high, len(lows) - 1) for high, lows in chunks.items())
    if not any(are_runs) or count >= 4:
        starts = itertools.accumulate(map(len, bodies[:-1]), initial=len(head) + 4 * count)
        head += struct.pack(f"<{count}I", *starts)
    return head + b"".join(bodies)


EMPTY = "\\x3a30000000000000"
SETS = {
    "sparse": [-1, -(2**31), 0, 5, 70000, 2**31 - 1],
    "pair": [1, 2],
    "even": [1, 2, 3],
    "run": range(10, 200),
    "mixed": [*range(65500, 65600), 2**20, 2**21, 2**22],
    "edge": [65534, 65535],
    "dense": range(0, 8194, 2),
}


@pytest.mark.parametrize("batch", [2, 100_000])
def test_a_bitmaps_bytes_are_portable_and_depend_only_on_the_set(replay, batch):
    stream, ids = Stream(ITEMS), itertools.count()
    for name, values in SETS.items():
        passing = [
            (next(ids), name, v) for v in [*range(40), *range(65500, 65536), values[0], None]
        ]
        stream.insert(*passing, *((next(ids), name, v) for v in values))
        stream.delete(*passing)
    stream.insert((next(ids), "none", None))
    query = "SELECT g, rb_build_agg(v), rb_cardinality(rb_build_agg(v)) FROM items GROUP BY g"
    expected = [(name, f"\\x{portable(v).hex()}", len(v)) for name, v in SETS.items()]
    assert_same_rows(rows_of(replay, stream, query, batch), [*expected, ("none", None, None)])


def test_unions_and_intersections_have_the_bytes_of_their_sets(replay):
    """The sets cover every type of container, and values at the ends of a container's range."""
    rng = random.Random(4)
    shapes = [
        range(65536),
        range(3, 65536, 7),
        range(60000, 65536),
        range(65530, 65540),
        [65535],
        [*range(0, 600, 3), *range(1, 600, 3)],
        *(rng.sample(range(61000, 65536), size) for size in (100, 3000, 4096, 4097)),
    ]
    pairs = list(itertools.combinations_with_replacement(map(frozenset, shapes), 2))
    as_bytea = functools.cache(lambda values: f"\\x{portable(values).hex()}" if values else EMPTY)
    stream = Stream(Table("t", {"id": "int", "a": "bytea", "b": "bytea"}, ("id",)))
    stream.insert(*((i, as_bytea(a), as_bytea(b)) for i, (a, b) in enumerate(pairs)))
    expected = [(i, as_bytea(a | b), as_bytea(a & b)) for i, (a, b) in enumerate(pairs)]
    query = "SELECT id, rb_or(a, b), rb_and(a, b) FROM t"
    assert_same_rows(rows_of(replay, stream, query, 100), expected)


def test_damaged_bitmaps_fail_their_rows(replay):
    rng = random.Random(3)
    whole = [portable(values) for values in SETS.values()]
    cut = [data[:n] for data in whole for n in {*range(min(len(data), 40)), len(data) - 1}]
    wrong = [
        whole[1] + b"\0",
        whole[1][:-4] + struct.pack("<HH", 2, 1),  # out of order
        whole[3][:-4] + struct.pack("<HH", 65500, 189),  # a run past its container
        whole[3][:-2] + struct.pack("<H", 5),  # fewer values than the header says
        whole[-1][:-1] + b"\1",  # more values than the header says
    ]
    altered = []
    for _ in range(600):
        data = bytearray(rng.choice(whole[:-1]))
        data[rng.randrange(len(data))] = rng.choice([0, 1, 2, 16, 255])
        altered.append(bytes(data))
    blobs = [*whole, *cut, *wrong, *altered]
    stream = Stream(BLOBS)
    stream.insert(*((i, f"\\x{data.hex()}") for i, data in enumerate(blobs)))
    query = "SELECT id, rb_cardinality(b), rb_to_array(rb_and(rb_or(b, b), b)) FROM t"

    read = {int(i): row for i, *row in rows_of(replay, stream, query, 100, SKIP)}

    assert {i for i in read if i < len(blobs) - len(altered)} == set(range(len(whole)))
    for count, listed in read.values():
        assert int(count) == len(set(listed.strip("{}").split(",")) - {""})
