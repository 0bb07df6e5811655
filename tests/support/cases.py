"""Reads the test queries in tests/sql/*.sql.

Each query ends with a semicolon, and reads the sample tables of support/tables.py.

A query after the comment `-- inexact` sums floats, where PostgreSQL's answer depends on row order.
Its first column is its key, and the others are compared within an error bound.

Where Freshet breaks ties and PostgreSQL need not, a comment such as `/*+ ORDER BY x */` holds SQL
that only PostgreSQL is given.
"""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "sql"
CASE_FILES = sorted(path.stem for path in FOLDER.glob("*.sql"))
ORACLE_DEFINITIONS = Path(__file__).with_name("aggregates.sql").read_text()


@dataclass(frozen=True)
class Case:
    name: str
    query: str
    is_inexact: bool


def with_tie_breaks(query):
    """Returns the query for PostgreSQL, in which the `/*+ ... */` comments have become SQL."""
    return re.sub(r"(?s)/\*\+(.*?)\*/", r"\1", query)


def read_cases(case_file):
    *statements, _ = (FOLDER / f"{case_file}.sql").read_text().split(";\n")
    return [
        Case(f"{case_file}_{number}", re.sub(r"(?m)^--.*", "", text).strip(), "-- inexact" in text)
        for number, text in enumerate(statements, 1)
    ]


def definitions_sql(tables, queries, options=""):
    """Returns SQL that defines the tables as sources, and a dynamic table for each query."""
    return "".join(f"{table.create_sql}\n" for table in tables) + "".join(
        f"CREATE DYNAMIC TABLE {name} WITH (freshness = '1 second'{options}) AS {query};\n"
        for name, query in queries.items()
    )
