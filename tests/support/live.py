"""A test deployment whose sources are real PostgreSQL tables, which Debezium captures."""

from contextlib import ExitStack

from rig.connect import WITHOUT_SCHEMAS
from rig.process import wait_until
from support.compare import assert_same_rows, difference


class Live(ExitStack):
    """Extends a Site with a connector. The site's oracle database is the upstream database."""

    def __init__(self, site, connect):
        super().__init__()
        self.site = site
        self.connect = connect
        self.upstream = site.oracle

    def capture(self, wait=True, **settings):
        """Starts the connector. An underscore in a setting's name stands for a dot."""
        settings = {name.replace("_", "."): value for name, value in settings.items()}
        settings = {**WITHOUT_SCHEMAS, "skipped.operations": "none", **settings}
        self.enter_context(
            self.connect.capturing(self.upstream, self.site.name, settings, wait=wait)
        )

    def topic(self, table):
        return f"{self.site.name}.public.{table}"

    def event_count(self, table):
        return sum(self.site.kafka.end_offsets(self.topic(table)).values())

    def write(self, table, statement, events=1):
        """Runs a statement upstream, and waits until the table's topic has `events` more events."""
        goal = self.event_count(table) + events
        self.upstream.execute(statement)
        wait_until(lambda: self.event_count(table) >= goal, f"events of {table}")

    def await_equal(self, run, table, query):
        """Waits until the table equals the query's answer upstream. Writes must have ended."""
        expected = self.upstream.rows(query)
        try:
            run.wait_until(lambda: not difference(self.site.rows(table), expected), table)
        finally:
            assert_same_rows(self.site.rows(table), expected)
