"""Compares `freshet replay` with PostgreSQL on each query in this folder's .sql files.

The sources get seeded random changes.

FRESHET_SEEDS=100 tries more streams than the default.
"""

import json
import os
import random
from dataclasses import dataclass

import pytest

from rig.postgres import text_rows
from support.cases import (
    CASE_FILES,
    ORACLE_DEFINITIONS,
    definitions_sql,
    read_cases,
    with_tie_breaks,
)
from support.compare import difference
from support.stream import (
    RandomChanges,
    Stream,
    as_kcat_json,
    as_keys_and_values,
    as_values,
    interleaved,
)
from support.tables import ALL_TYPES, SAMPLES

TABLES = [sample.table for sample in SAMPLES]
CASES = [case for case_file in CASE_FILES for case in read_cases(case_file)]
SEEDS = range(int(os.environ.get("FRESHET_SEEDS", "2")))

# Adding n doubles of size m in any order has an error below n * n * m / 2**53. Here n <= 200 and m
# <= 1000.
FLOAT_ERROR_BOUND = 200 * 200 * 1000 / 2**53


@dataclass
class Prefix:
    """The streams up to some point, and PostgreSQL's answers there."""

    label: str
    inputs: list
    answers: dict


def stages(stream, changes):
    """Changes a stream, and yields a label wherever the results are to be compared."""
    changes.begin_with_snapshot(15)
    changes.apply(120)
    yield "grown"
    changes.delete_all_but(3)
    yield "shrunk"
    changes.apply(40)
    stream.truncate()
    yield "truncated"
    changes.apply(120)
    yield "grown again"


@pytest.fixture(scope="module", params=SEEDS, ids="seed{}".format)
def prefixes(request, postgres):
    seed = request.param
    rng = random.Random(seed)
    streams = [Stream(table, schemas=seed % 2 == 1) for table in TABLES]
    histories = [
        stages(stream, RandomChanges(stream, sample, rng))
        for stream, sample in zip(streams, SAMPLES, strict=True)
    ]
    oracle = postgres.create_database()
    oracle.execute(ORACLE_DEFINITIONS)
    found = []
    for label, *_ in zip(*histories, strict=True):
        for stream in streams:
            stream.copy_to(oracle)
        as_file = [as_keys_and_values, as_values, as_kcat_json][(seed + len(found)) % 3]
        files = {stream.table.name: as_file(stream.records) for stream in streams}
        inputs = interleaved(files, random.Random(seed))
        with oracle.connect() as connection:
            answers = {case: text_rows(connection, with_tie_breaks(case.query)) for case in CASES}
        found.append(Prefix(label, inputs, answers))
    postgres.drop_database(oracle)
    return found


def within_bound(actual, expected):
    """Replaces each float by PostgreSQL's, if the two are within the error bound."""

    def snap(ours, theirs):
        is_close = ours and theirs and abs(float(ours) - float(theirs)) <= FLOAT_ERROR_BOUND
        return theirs if is_close else ours

    by_key = {key: values for key, *values in expected}
    return [[key, *map(snap, values, by_key.get(key, values))] for key, *values in actual]


@pytest.mark.parametrize(("batch", "build_after"), [(1, 0), (7, 0), (100_000, 0), (3, 50)])
@pytest.mark.parametrize("case_file", CASE_FILES)
def test_results_equal_postgresql(prefixes, case_file, batch, build_after, replay):
    cases = read_cases(case_file)
    queries = {case.name: case.query for case in cases}
    for prefix in prefixes:
        results = replay.results(
            TABLES, queries, prefix.inputs, "--batch", batch, "--build-after", build_after
        )
        wrong = []
        for case in cases:
            actual, expected = results[case.name]["rows"], prefix.answers[case]
            if case.is_inexact:
                actual = within_bound(actual, expected)
            if found := difference(actual, expected):
                wrong.append(f"{case.name}: {case.query}{found}")
        if wrong:
            pytest.fail(f"when {prefix.label}:\n" + "\n".join(wrong), pytrace=False)


def test_float_sums_do_not_depend_on_the_batch_size(prefixes, replay):
    queries = {case.name: case.query for case in CASES if case.is_inexact}
    one, many = (
        replay.results(TABLES, queries, prefixes[-1].inputs, "--batch", n) for n in (1, 50)
    )
    assert queries
    for name in queries:
        assert not difference(one[name]["rows"], many[name]["rows"])


def test_csv_is_what_copy_writes(replay, oracle):
    stream = Stream(ALL_TYPES.table)
    RandomChanges(stream, ALL_TYPES, random.Random(1)).begin_with_snapshot(150)
    stream.copy_to(oracle)
    with (
        oracle.connect() as connection,
        connection.cursor().copy("COPY all_types TO STDOUT CSV HEADER") as copy,
    ):
        expected = b"".join(copy).decode()

    definitions = definitions_sql([stream.table], {"t": "SELECT * FROM all_types"})
    inputs = {"all_types": as_values(stream.records)}
    actual = replay.run(definitions, inputs, "--format", "csv", "--table", "t").stdout

    assert actual.split("\n")[0] == expected.split("\n")[0]
    assert sorted(actual.split("\n")) == sorted(expected.split("\n"))


@pytest.mark.parametrize("case_file", CASE_FILES)
def test_check_agrees_with_postgresql(case_file, prefixes, freshet, oracle, tmp_path):
    """Names and types equal PostgreSQL's, and no answer contradicts a claimed key or NOT NULL."""
    cases = read_cases(case_file)
    definitions = tmp_path / "definitions.sql"
    definitions.write_text(definitions_sql(TABLES, {case.name: case.query for case in cases}))
    oracle.execute("".join(table.create_sql for table in TABLES))
    oracle.execute("".join(f"CREATE VIEW {c.name} AS {with_tie_breaks(c.query)};" for c in cases))

    report = json.loads(freshet.run("check", definitions, "--json").stdout)

    described = {table["name"]: table for table in report["tables"]}
    wrong = []
    for case in cases:
        table = described[case.name]
        columns = oracle.rows(
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute "
            f"WHERE attrelid = '{case.name}'::regclass ORDER BY attnum"
        )
        answers = [prefix.answers[case] for prefix in prefixes]
        wrong += [f"{case.query}\n  {fault}" for fault in faults_in(table, columns, answers)]
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def faults_in(table, columns, answers):
    claimed = [(column["name"], column["type"]) for column in table["columns"]]
    if claimed != columns:
        yield f"columns are {claimed}, but in PostgreSQL {columns}"
        return
    if "incremental" not in table["modes"]:
        yield f"not incremental: {table['reason']}"
    for i, column in enumerate(table["columns"]):
        if not column["nullable"] and any(row[i] is None for rows in answers for row in rows):
            yield f"{column['name']} can be NULL"
    key = [i for i, (name, _) in enumerate(columns) if name in (table["key"] or [])]
    if key and any(
        len({tuple(row[i] for i in key) for row in rows}) < len(rows) for rows in answers
    ):
        yield f"{table['key']} is not unique"
