"""One deployment: topics of its own, a target database and a worker, with an oracle beside it."""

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
        """Defines a source. With no partitions, its topic is left for the test to create."""
        stream = Stream(table, self.name, schemas)
        self._streams.append(stream)
        self.worker.define_source(table, **options)
        if partitions:
            self.kafka.create_topic(stream.topic, partitions)
        return stream

    def table(self, name, query, **options):
        self._queries[name] = with_tie_breaks(query)
        self.worker.define_table(name, query, **options)

    def second_worker(self, folder="second"):
        return self.worker.twin(self._folder / folder)

    def send(self):
        for stream in self._streams:
            if records := stream.take():
                self.kafka.send(stream.topic, records)

    def catch_up(self, status=0):
        self.send()
        return self.worker.catch_up(status)

    def publish(self, run, stream, *tables):
        """Sends, and waits until a running worker has published the tables to the topic's end."""
        self.send()
        ends = self.kafka.end_offsets(stream.topic)
        run.wait_until(
            lambda: all(catalog.has_published(self.target, table, ends) for table in tables),
            f"{tables} to reach {ends}",
        )

    def await_current(self, run):
        """Waits until every table that has been published has all that its topics hold."""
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
        """Sends, starts the worker with a listener, and waits until all is published."""
        self.send()
        run = self.worker.serve()
        self.wait()
        return run

    def wait(self, *tables):
        self.send()
        self.worker.api.post("wait", tables=list(tables), timeout="1 minute")

    def select(self, query):
        return [tuple(row) for row in self.worker.sql(query)["rows"]]

    def refusal(self, statement):
        """All that the worker says in refusing it."""
        with pytest.raises(ApiError) as caught:
            self.worker.sql(statement)
        return " ".join(caught.value.error[part] or "" for part in ("message", "detail", "hint"))

    def rows(self, table):
        return catalog.rows_if_present(self.target, f"SELECT * FROM {table}")

    def assert_correct(self, *tables):
        """The tables, or all, hold PostgreSQL's answer for the streams' present rows."""
        for stream in self._streams:
            stream.copy_to(self.oracle)
        for table in tables or self._queries:
            actual = self.target.rows(f"SELECT * FROM {table}")
            assert_same_rows(actual, self.oracle.rows(self._queries[table]), self._queries[table])

    def storage(self, table):
        name = self.target.value(
            f"SELECT storage_name FROM freshet.dynamic_tables WHERE table_name = '{table}'"
        )
        return f'freshet_data."{name}"'

    def await_table(self, run, name, *states):
        """Waits for one of the states, and returns the reason."""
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
