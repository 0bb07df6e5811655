"""A site is one test's deployment: its own topics, a target database and a worker.

It also has an oracle, which is a second database in which PostgreSQL computes the expected answers.
"""

import pytest

from rig import catalog
from rig.api import ApiError
from rig.freshet import Worker
from support.cases import with_tie_breaks
from support.compare import assert_same_rows
from support.stream import Stream


class Site:
    def __init__(self, freshet, folder, kafka, target, oracle):
        self.name = target.name
        self.kafka = kafka
        self.target = target
        self.oracle = oracle

        self._folder = folder
        self._streams = []
        self._queries = {}
        self.worker = Worker(freshet, folder / "worker", self.name, kafka.brokers, target.conninfo)

    def source(self, table, partitions=1, schemas=False, **options):
        """Defines a source, creates its topic, and returns the Stream for its events.

        With `partitions=0`, the test must create the topic itself.
        """
        stream = Stream(table, self.name, schemas)
        self._streams.append(stream)
        self.worker.define_source(table, **options)
        if partitions:
            self.kafka.create_topic(stream.topic, partitions)
        return stream

    def table(self, name, query, **options):
        """Defines a dynamic table, and remembers its query for `assert_correct`."""
        self._queries[name] = with_tie_breaks(query)
        self.worker.define_table(name, query, **options)

    def second_worker(self, folder="second"):
        return self.worker.clone(self._folder / folder)

    def send(self):
        """Sends to Kafka the events that the streams have not sent yet."""
        for stream in self._streams:
            if records := stream.take():
                self.kafka.send(stream.topic, records)

    def catch_up(self, status=0):
        """Sends new events, and runs the worker with --until-caught-up."""
        self.send()
        return self.worker.catch_up(status)

    def publish(self, run, stream, *tables):
        """Sends new events, and waits until the tables are published to the topic's end."""
        self.send()
        ends = self.kafka.end_offsets(stream.topic)
        run.wait_until(
            lambda: all(catalog.has_published(self.target, table, ends) for table in tables),
            f"{tables} to reach {ends}",
        )

    def await_current(self, run):
        """Waits until every table that has been published has reached the end of its topics."""
        ends = {stream.topic: self.kafka.end_offsets(stream.topic) for stream in self._streams}
        query = "SELECT topic, partition, min(next_offset) FROM freshet.progress GROUP BY 1, 2"

        def is_current():
            rows = self.target.rows(query)
            return all(int(at) >= ends[topic][int(partition)] for topic, partition, at in rows)

        run.wait_until(is_current, f"the tables to reach {ends}")

    def await_heartbeats(self, run):
        """Waits until the worker has judged, logged and recorded its status anew.

        That takes two heartbeats, because the first may have been prepared before the call.
        """
        query = "SELECT max(seen_at) FROM freshet.workers"
        for _ in range(2):
            last = self.target.value(query)
            run.wait_until(lambda last=last: self.target.value(query) != last, "a heartbeat")

    def serve(self):
        """Sends new events, starts the worker with its HTTP API, and waits for every table."""
        self.send()
        run = self.worker.serve()
        self.wait()
        return run

    def wait(self, *tables):
        """Sends new events, and waits through the API until the tables, or all, are current."""
        self.send()
        self.worker.api.post("wait", tables=list(tables), timeout="1 minute")

    def select(self, query):
        return [tuple(row) for row in self.worker.sql(query)["rows"]]

    def refusal(self, statement):
        """Runs a statement that must fail, and returns the error's message, detail and hint."""
        with pytest.raises(ApiError) as caught:
            self.worker.sql(statement)
        return " ".join(caught.value.error[part] or "" for part in ("message", "detail", "hint"))

    def rows(self, table):
        return catalog.rows_if_present(self.target, f"SELECT * FROM {table}")

    def assert_correct(self, *tables):
        """Asserts that the tables, or all, equal PostgreSQL's answer for the streams' rows."""
        for stream in self._streams:
            stream.copy_to(self.oracle)
        for table in tables or self._queries:
            actual = self.target.rows(f"SELECT * FROM {table}")
            assert_same_rows(actual, self.oracle.rows(self._queries[table]), self._queries[table])

    def storage(self, table):
        """Returns the qualified name of the table that stores a dynamic table's rows."""
        name = self.target.value(
            f"SELECT storage_name FROM freshet.dynamic_tables WHERE table_name = '{table}'"
        )
        return f'freshet_data."{name}"'

    def await_table(self, run, name, *states):
        """Waits until the catalog shows the table in one of the states, and returns the reason."""
        return self._await(run, f"dynamic_tables WHERE table_name = '{name}'", states)

    def await_source(self, run, name, *states):
        return self._await(run, f"sources WHERE source_name = '{name}'", states)

    def _await(self, run, where, states):
        seen = []

        def reached():
            query = f"SELECT state, reason FROM freshet.{where}"
            seen[:] = catalog.rows_if_present(self.target, query)
            return seen and seen[0][0] in states

        try:
            run.wait_until(reached, f"{states} in {where}", 30)
        except Exception as error:
            error.add_note(f"last seen: {seen}")
            raise
        return seen[0][1]
