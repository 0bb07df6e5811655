"""Helpers for partitioned tables, whose partitions age by a clock that the test sets."""

import re

from rig import catalog
from rig.events import Table

CALLS = Table("calls", {"id": "int", "at": "timestamptz", "n": "int"}, ("id",))

CLOCK = """
CREATE TABLE clock AS SELECT timestamptz '{}' AS reading;
CREATE OR REPLACE FUNCTION freshet.partition_clock() RETURNS timestamptz
  LANGUAGE sql STABLE AS 'SELECT reading FROM public.clock'
"""


def start_at(site, stream, moment):
    """Starts a worker whose first builds see `moment` and all of the stream's events so far.

    The stream must have no topic yet, so that nothing is built while the catalog is made.
    """
    run = site.worker.start()
    run.wait_until(
        lambda: site.target.value("SELECT to_regproc('freshet.partition_clock')"), "the catalog"
    )
    run.stop()
    site.target.execute(CLOCK.format(moment))
    site.kafka.create_topic(stream.topic, 1)
    site.send()
    return site.worker.start()


def set_clock(site, moment):
    site.target.execute(f"UPDATE clock SET reading = '{moment}'")


def partitions(site, table, column="state"):
    query = f"SELECT value, {column} FROM freshet.partitions WHERE table_name = '{table}'"
    return dict(catalog.rows_if_present(site.target, query))


def ids(site, table):
    return sorted(int(row[0]) for row in site.target.rows(f"SELECT id FROM {table}"))


def scanned_children(site, query):
    """Returns the name suffixes of the child tables that the query's plan scans."""
    plan = "\n".join(line for (line,) in site.target.rows(f"EXPLAIN {query}"))
    return set(re.findall(r"Scan (?:using \S+ )?on \w+?_\d+(?:v\d+)?_(\w+)", plan))


def cold_tablespace(site):
    """Creates a tablespace inside the server's data folder, and returns its name."""
    name = f"cold_{site.name}"
    with site.target.connect() as connection:
        connection.execute("SET allow_in_place_tablespaces = on")
        connection.execute(f"CREATE TABLESPACE {name} LOCATION ''".encode())
    return name
