"""Tests that the 22 query shapes of TPC-H run incrementally and give PostgreSQL's answers."""

import itertools
import json
import random
import re
from collections import namedtuple
from pathlib import Path

import pytest

from support.cases import definitions_sql
from support.compare import difference
from support.stream import RandomChanges, Stream, as_values
from tpch.schema import SAMPLES

TABLES = [sample.table for sample, _ in SAMPLES]
TEXTS = Path(__file__).with_name("queries.sql").read_text().split(";\n")[:-1]
QUERIES = {f"q{number}": text for number, text in enumerate(TEXTS, 1)}
INCREMENTAL = ", refresh_mode = 'incremental'"

# `files` has the event files so far, in order, as (source, content) pairs. `answers` has
# PostgreSQL's answers after them.
Stage = namedtuple("Stage", "files answers")


def fill(stream, sample, size, rng):
    taken = {tuple(stream.table.key_of(row)) for row in stream.rows}
    while len(taken) < size:
        row = sample.random_row(rng)
        if (key := tuple(stream.table.key_of(row))) not in taken:
            taken.add(key)
            stream.insert(row)


@pytest.fixture(scope="module")
def stages(postgres):
    """Returns three stages. In each, the tables take turns to be filled up and changed."""
    rng = random.Random(1)
    streams = [Stream(table) for table in TABLES]
    turns = [(stream, *sized) for stream, sized in zip(streams, SAMPLES, strict=True)]
    oracle = postgres.create_database()
    files, found = [], []
    for _ in range(3):
        for stream, sample, size in rng.sample(turns * 3, len(turns) * 3):
            fill(stream, sample, size, rng)
            RandomChanges(stream, sample, rng).apply(2 + size // 12)
            files.append((stream.table.name, as_values(stream.take())))
        for stream in streams:
            stream.copy_to(oracle)
        found.append(Stage(files.copy(), {name: oracle.rows(q) for name, q in QUERIES.items()}))
    postgres.drop_database(oracle)
    return found


@pytest.fixture
def definitions(tmp_path):
    path = tmp_path / "tpch.sql"
    path.write_text(definitions_sql(TABLES, QUERIES, INCREMENTAL))
    return path


def test_every_table_has_inserts_updates_and_deletes(stages):
    events = {
        (source, json.loads(line)["op"])
        for source, content in stages[-1].files
        for line in content.splitlines()
    }
    assert events >= {(table.name, op) for table in TABLES for op in "cud"}


def test_every_answer_has_values_and_changes(stages):
    assert len(QUERIES) == 22
    for name in QUERIES:
        answers = [sorted(stage.answers[name], key=str) for stage in stages]
        assert any(any(row) for rows in answers for row in rows), name
        assert any(rows != answers[0] for rows in answers), name


@pytest.mark.parametrize("batch", [1, 100])
def test_results_equal_postgresql(stages, batch, definitions, freshet, tmp_path):
    for stage in stages:
        arguments = ["--format", "json", "--batch", str(batch)]
        for number, (source, content) in enumerate(stage.files):
            (tmp_path / f"{number}.events").write_bytes(content)
            arguments += ["--input", f"{source}={tmp_path / str(number)}.events"]
        results = json.loads(freshet.run("replay", definitions, *arguments).stdout)
        wrong = {name: difference(results[name]["rows"], stage.answers[name]) for name in QUERIES}
        assert not any(wrong.values()), "\n".join(n + found for n, found in wrong.items() if found)


def parse_plan(lines):
    """Returns a plan node as a pair: its own lines, and the parsed nodes of its inputs."""
    starts = [i for i, line in enumerate(lines) if line.lstrip().startswith("-> ")]
    starts = [i for i in starts[1:] if lines[i].index("->") == lines[starts[1]].index("->")]
    ends = [*starts, len(lines)]
    inputs = [parse_plan(lines[start:end]) for start, end in itertools.pairwise(ends)]
    return [line.strip() for line in lines[: ends[0]]], inputs


def cross_products(plan):
    """Yields each join that has no key, although neither input is known to have just one row."""
    own, inputs = plan
    if re.match(r"-> \w+ join", own[0]):
        has_key = any(re.match(r"state: the left rows \(.*\) by ", line) for line in own)
        if not has_key and not any("key: ()" in lines for lines, _ in inputs):
            yield own[0]
    for each in inputs:
        yield from cross_products(each)


def explained_cross_products(freshet, definitions):
    report = freshet.run("check", definitions, "--explain").stdout
    plans = re.findall(r"(?ms)^dynamic table (\w+)$.*?^  plan +(.*?)\n\n", report)
    return {
        name: list(cross_products(parse_plan(f"-> {plan}".split("\n")))) for name, plan in plans
    }


def test_no_plan_has_a_cross_product(freshet, definitions):
    assert explained_cross_products(freshet, definitions) == {name: [] for name in QUERIES}


def test_a_cross_product_would_be_seen(freshet, definitions):
    queries = {
        "plain": "SELECT count(*) FROM parts, regions",
        "filtered": "SELECT count(*) FROM parts p, regions r WHERE p.size + r.id = 3",
        "single": "SELECT id, n FROM parts, (SELECT count(*) AS n FROM regions) counted",
    }
    definitions.write_text(definitions_sql(TABLES, queries, INCREMENTAL))
    found = explained_cross_products(freshet, definitions)
    assert {name: len(each) for name, each in found.items()} == {
        "plain": 1,
        "filtered": 1,
        "single": 0,
    }
