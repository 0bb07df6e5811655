"""Reads what a worker has recorded in the target's `freshet` schema."""

from collections.abc import Mapping

import psycopg

from rig.postgres import Database, TextRow


def rows_if_present(target: Database, query: str) -> list[TextRow]:
    """Returns the query's rows, or none if the worker has not yet created what it reads."""
    try:
        return target.rows(query)
    except (psycopg.errors.UndefinedTable, psycopg.errors.UndefinedColumn):
        return []


def progress_query(table: str) -> str:
    return f"SELECT partition, next_offset FROM freshet.progress WHERE table_name = '{table}'"


def as_offsets(rows: list[TextRow]) -> dict[int, int]:
    return {int(str(partition)): int(str(offset)) for partition, offset in rows}


def progress(target: Database, table: str) -> dict[int, int]:
    """Returns the published next offset of each partition, for a table with one source."""
    return as_offsets(rows_if_present(target, progress_query(table)))


def has_published(target: Database, table: str, ends: Mapping[int, int]) -> bool:
    published = progress(target, table)
    return bool(published) and all(published.get(p, 0) >= end for p, end in ends.items())
