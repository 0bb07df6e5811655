"""Tests `freshet check`: inferred keys and nullability, both file formats, and error positions."""

import json
import re

import pytest

from rig.freshet import libconfig
from support.cases import definitions_sql
from support.compare import assert_mentions
from support.tables import ITEMS, STOCK, TOTALS, VISITS


@pytest.fixture
def check(freshet, tmp_path):
    def run(files, *arguments, status=0):
        folder = tmp_path / "definitions"
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(text)
        return freshet.run("check", *(folder / name for name in files), *arguments, status=status)

    return run


@pytest.mark.parametrize(
    ("query", "key", "not_null"),
    [
        ("SELECT * FROM items", ["id"], ["id"]),
        ("SELECT id AS item, v FROM items WHERE g = 'a'", ["item"], ["item"]),
        ("SELECT g, v FROM items", [], []),
        ("SELECT item, depot, cost FROM stock", ["depot", "item"], ["item", "depot", "cost"]),
        ("SELECT depot, units + 1 AS more FROM stock", [], ["depot", "more"]),
        ("SELECT DISTINCT g, v FROM items", ["g", "v"], []),
        ("SELECT coalesce(page, '') AS page FROM visits", [], ["page"]),
        (TOTALS, ["g"], ["n"]),
    ],
)
def test_keys_and_nullability_are_inferred(check, query, key, not_null):
    definitions = definitions_sql([ITEMS, STOCK.table, VISITS.table], {"t": query})
    [table] = json.loads(check({"all.sql": definitions}, "--json").stdout)["tables"]
    assert sorted(table["key"]) == key
    assert [column["name"] for column in table["columns"] if not column["nullable"]] == not_null


def test_conf_and_sql_files_define_the_same(check):
    as_sql = {
        "all.sql": f"CREATE SOURCE items ({ITEMS.columns_sql}) WITH (topic = 'items');"
        f"CREATE DYNAMIC TABLE totals WITH (target_lag = '5 seconds') AS {TOTALS};"
    }
    as_conf = {
        "items.conf": libconfig({"name": "items", "topic": "items", "columns": ITEMS.columns_sql}),
        "totals.conf": libconfig({"name": "totals", "freshness": "5 seconds", "query": TOTALS}),
    }
    [first], [second] = (json.loads(check(f, "--json").stdout)["tables"] for f in (as_sql, as_conf))
    assert [column["name"] for column in first["columns"]] == ["g", "n", "total", "low"]
    for field in ("name", "columns", "key", "modes"):
        assert first[field] == second[field]


@pytest.mark.parametrize(
    ("line", "culprit", "words"),
    [
        ("AS SELECT cots FROM stock;", "cots", ["does not exist", "cost"]),
        ("AS SELECT cost FROM stok;", "stok", ["stock"]),
        ("AS SELECT depot, cost FROM stock GROUP BY depot;", "cost", ["GROUP BY"]),
        ("AS SELECT depot + units FROM stock;", "+", ["operator does not exist"]),
        ("AS SELECT depot FROM stock WHERE sum(units) > 1;", "sum", ["WHERE"]),
        ("AS SELECT depot FROM stock WHERE ) units;", ")", ["syntax error"]),
        ("WITH (freshnes = '1 second') AS SELECT cost FROM stock;", "freshnes", ["freshness"]),
    ],
)
def test_an_error_gives_file_line_and_caret(check, line, culprit, words):
    text = f"{STOCK.table.create_sql}\nCREATE DYNAMIC TABLE t\n{line}\n"
    stderr = check({"bad.sql": text}, status=2).stderr
    assert_mentions(stderr, "bad.sql:3", line, *words)
    lines = stderr.splitlines()
    at = next(i for i, shown in enumerate(lines) if line in shown)
    assert lines[at + 1].find("^") == lines[at].index(line) + line.index(culprit), stderr


def test_an_error_in_a_conf_files_query_gives_its_line(check):
    files = {
        "stock.sql": STOCK.table.create_sql,
        "bad.conf": 'name = "t";\nfreshness = "1 second";\nquery = "SELECT cots FROM stock";\n',
    }
    stderr = check(files, status=2).stderr
    assert_mentions(stderr, "bad.conf:3", "cots", "^")
    assert re.search("(?i)hint.*cost", stderr)


def test_the_example_in_etc_is_valid(freshet, checkout):
    [worker_file] = (checkout / "etc").glob("*.conf")
    assert json.loads(freshet.run("check", "-c", worker_file, "--json").stdout)["tables"]


@pytest.mark.parametrize("arguments", [["frobnicate"], ["run"], ["check", "--no-such-option"]])
def test_bad_usage_exits_with_2(freshet, arguments):
    run = freshet.run(*arguments, status=2)
    assert run.stderr
    assert not run.stdout
