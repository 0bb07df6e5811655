"""Tests that large computed values need only bounded memory, and give PostgreSQL's answers."""

import json

from support.cases import definitions_sql
from support.compare import assert_mentions, assert_same_rows
from support.stream import Stream, as_values
from support.tables import ITEMS

# AddressSanitizer aborts a process that uses more. The large values of one query take 340 MB.
CAP = {"ASAN_OPTIONS": "hard_rss_limit_mb=400:quarantine_size_mb=16"}


def large(alias="items"):
    """Two megabytes for most rows, and a few bytes for the others."""
    count = f"CASE WHEN {alias}.v % 100 < 80 THEN 2000 + {alias}.v ELSE 1 END"
    return f"repeat(rpad({alias}.g, 1000, '-'), {count})"


QUERIES = {
    "projected": f"SELECT id, octet_length({large()}) AS n FROM items",
    "filtered": f"SELECT id FROM items WHERE octet_length({large()}) % 3 = 0",
    "expanded": f"SELECT id, n FROM items, generate_series(1, octet_length({large()}) % 3) AS n",
    "keyed": "SELECT a.id, b.id AS other FROM items a"
    f" JOIN items b ON octet_length({large('a')}) / 1000 - 2000 = b.id",
    "residual": "SELECT a.id, b.id AS other FROM items a"
    f" LEFT JOIN items b ON a.id = b.id AND (octet_length({large('a')}) + b.v) % 3 = 0",
    "repeated": f"SELECT n, octet_length(s || n) AS len FROM (SELECT {large()} AS s FROM items"
    " WHERE id = 1 OFFSET 0) AS one, generate_series(1, 200) AS n",
}


def replay(freshet, folder, stream, queries):
    (folder / "t.sql").write_text(definitions_sql([ITEMS], queries, ""))
    arguments = ("replay", folder / "t.sql", "--input", "items=-", "--format", "json")
    return freshet.start(*arguments, stdin=as_values(stream.take()), env=CAP)


def test_large_values_are_computed_in_slices(freshet, oracle, tmp_path):
    stream = Stream(ITEMS)
    stream.insert(*((n, f"g{n}", n) for n in range(200)))
    for n in range(0, 200, 40):
        stream.update((n, f"g{n}", n), (n, "changed", n + 1))
    stream.copy_to(oracle)
    results = json.loads(replay(freshet, tmp_path, stream, QUERIES).expect_exit().stdout)
    for name, query in QUERIES.items():
        assert_same_rows([tuple(row) for row in results[name]["rows"]], oracle.rows(query), query)


def test_a_value_above_its_limit_fails_before_it_is_made(freshet, tmp_path):
    filled = "array_fill({}, ARRAY[100000 * v])"
    for expression in (
        f"array_replace({filled.format('g')}, g, repeat(g, 100000))",
        f"array_to_string({filled.format('g')}, repeat(g, 100000))",
        f"{filled.format('1e-16000')}::text",
    ):
        stream = Stream(ITEMS)
        stream.insert((1, "a", 1))
        run = replay(freshet, tmp_path, stream, {"t": f"SELECT {expression} AS x FROM items"})
        assert_mentions(run.expect_exit(1).stderr, "1073741823")
