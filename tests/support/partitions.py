"""A deployment whose partitions age by a clock that the test sets."""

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
    """Starts a worker whose first builds see that clock and all the stream's events so far.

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


def scanned(site, query):
    """The ends of the names of the pieces in a query's plan."""
    plan = "\n".join(line for (line,) in site.target.rows(f"EXPLAIN {query}"))
    return set(re.findall(r"Scan (?:using \S+ )?on \w+?_\d+(?:v\d+)?_(\w+)", plan))


def cold_tablespace(site):
    """Makes one inside the server's own folder, and gives its name."""
    name = f"cold_{site.name}"
    with site.target.connect() as connection:
        connection.execute("SET allow_in_place_tablespaces = on")
        connection.execute(f"CREATE TABLESPACE {name} LOCATION ''".encode())
    return name
