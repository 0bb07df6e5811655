"""Compares random queries over random changes with PostgreSQL, and tests what `check` claims.

FRESHET_QUERIES=20000 makes a long run, and FRESHET_QUERY_SEED=7 a different one.
"""

import os
import re

import pytest

from random_queries import rounds
from random_queries.judge import Answer, Oracle, Subject, false_claims
from random_queries.shrink import Shrinker
from random_queries.tree import render

SEED = os.environ.get("FRESHET_QUERY_SEED", "0")
ROUNDS = range(-(-int(os.environ.get("FRESHET_QUERIES", "300")) // rounds.QUERIES))

CONSTRUCTS = [
    *(f"{kind} JOIN" for kind in ["INNER", "LEFT", "RIGHT", "FULL", "CROSS"]),
    *["USING", "NATURAL", "LATERAL unnest", "LATERAL (", "VALUES", "WITH w", "up1 AS"],
    *["UNION (", "UNION ALL", "INTERSECT (", "INTERSECT ALL", "EXCEPT (", "EXCEPT ALL"],
    *["(EXISTS", "NOT EXISTS", "NOT IN (SELECT", "ANY (SELECT", "ALL (SELECT", "= (SELECT"],
    *["GROUP BY", "HAVING", "ROLLUP", "CUBE", "GROUPING SETS", "SELECT DISTINCT", "FILTER"],
    *["/*+ ORDER BY p", "any_value", "ROLLUP (c"],
    *[
        "DISTINCT ON",
        "LIMIT",
        "WITH TIES",
        "row_number",
        "dense_rank",
        "lag(",
        "now()",
        "ROWS B",
        "RANGE",
    ],
]


@pytest.fixture
def postgresql(oracle):
    with oracle.connect() as connection:
        yield Oracle(connection)


@pytest.mark.parametrize("number", ROUNDS)
def test_results_equal_postgresql(number, postgresql, freshet, tmp_path):
    subject = Subject(freshet, tmp_path)
    outcome = rounds.run(f"{SEED}/{number}", postgresql, subject)
    if outcome.failures:
        smallest = Shrinker(postgresql, subject).shrink(outcome.failures[0])
        pytest.fail(
            f"{len(outcome.failures)} failed; the first, shrunk:\n{smallest}", pytrace=False
        )
    assert outcome.with_rows > rounds.QUERIES * 0.6


def test_the_default_queries_have_every_construct(postgresql):
    queries = "\n".join(q for n in range(3) for q in rounds.generate(f"0/{n}", postgresql).trees)
    assert [construct for construct in CONSTRUCTS if construct not in queries] == []


class LosesUnmatchedRows(Subject):
    """Simulates a bug: it runs every FULL JOIN as a LEFT JOIN."""

    def rows(self, queries, changes, pace):
        wrong = [query.replace("FULL JOIN", "LEFT JOIN") for query in queries]
        return super().rows(wrong, changes, pace)


def test_a_wrong_answer_is_found_and_shrunk(postgresql, freshet, tmp_path):
    subject = LosesUnmatchedRows(freshet, tmp_path)
    failure = rounds.run("planted", postgresql, subject, count=15).failures[0]

    smallest = Shrinker(postgresql, subject).shrink(failure)

    query = render(smallest.tree)
    assert smallest.fault.kind == "replay is wrong"
    assert re.findall(r"SELECT|\w+ JOIN", query) == ["SELECT", "FULL JOIN"]
    assert len(query) < 100 < len(render(failure.tree))
    assert len(smallest.changes) == 1


def test_false_claims_are_seen():
    table = {"columns": [{"name": "x", "type": "numeric(12,2)", "nullable": False}], "key": ["x"]}
    assert not list(false_claims(table, Answer(["numeric"], [("1.00",), ("2.00",)])))
    assert len(list(false_claims(table, Answer(["numeric"], [(None,), (None,)])))) == 2
    assert list(false_claims(table, Answer(["integer"], [])))
