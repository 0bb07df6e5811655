"""The queries in tests/sql/. Each ends with a semicolon, and reads the tables of tables.py.

A query after the comment `-- inexact` sums floats, where PostgreSQL's answer depends on row order.
Its first column is its key, and the others are compared within an error bound.

Where Freshet breaks ties and PostgreSQL need not, the text in
`/*+ ORDER BY x */` is SQL to PostgreSQL alone.
"""

import re
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).parent.parent / "sql"
TOPICS = sorted(path.stem for path in FOLDER.glob("*.sql"))
ORACLE_DEFINITIONS = Path(__file__).with_name("aggregates.sql").read_text()


@dataclass(frozen=True)
class Case:
    name: str
    query: str
    is_inexact: bool


def with_tie_breaks(query):
    """The query as PostgreSQL gets it."""
    return re.sub(r"(?s)/\*\+(.*?)\*/", r"\1", query)


def read_cases(topic):
    *statements, _ = (FOLDER / f"{topic}.sql").read_text().split(";\n")
    return [
        Case(f"{topic}_{number}", re.sub(r"(?m)^--.*", "", text).strip(), "-- inexact" in text)
        for number, text in enumerate(statements, 1)
    ]


def definitions_sql(tables, queries, options=""):
    """Sources, and a dynamic table for each name in `queries`."""
    return "".join(f"{table.create_sql}\n" for table in tables) + "".join(
        f"CREATE DYNAMIC TABLE {name} WITH (freshness = '1 second'{options}) AS {query};\n"
        for name, query in queries.items()
    )
