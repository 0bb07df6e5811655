"""A site whose sources are real tables, in its oracle, which Debezium captures."""

from contextlib import ExitStack

from rig.connect import WITHOUT_SCHEMAS
from rig.process import wait_until
from support.compare import assert_same_rows, difference


class Live(ExitStack):
    def __init__(self, site, connect):
        super().__init__()
        self.site = site
        self.connect = connect
        self.upstream = site.oracle

    def capture(self, wait=True, **settings):
        """An underscore in a setting's name stands for a dot."""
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
        """Returns once Kafka has that many more events."""
        goal = self.event_count(table) + events
        self.upstream.execute(statement)
        wait_until(lambda: self.event_count(table) >= goal, f"events of {table}")

    def await_equal(self, run, table, query):
        """Waits until the table holds what the query gives upstream, where writes have ended."""
        expected = self.upstream.rows(query)
        try:
            run.wait_until(lambda: not difference(self.site.rows(table), expected), table)
        finally:
            assert_same_rows(self.site.rows(table), expected)
