"""Runs the same queries on Flink SQL, for comparison.

Flink is tuned, is set to give right results when events are repeated, and is timed only after its
JVM has warmed up.
"""

import signal
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from measure import Usage, peak_mb, process_tree_cpu_s, threads_cpu_s
from rig import jars
from rig.process import HOST, RigError, tied_to_parent
from testbed import Testbed, Topics
from workloads import Query

VERSION = "2.2.1"
_MODULES = (
    "clients table-api-java-bridge table-planner-loader table-runtime json connector-base"
    "  statebackend-rocksdb"
)
ARTIFACTS = (
    *(f"org.apache.flink:flink-{name}:{VERSION}" for name in _MODULES.split()),
    "org.apache.flink:flink-sql-avro-confluent-registry:2.2.0",
    "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2",
    "org.apache.flink:flink-connector-jdbc-core:4.0.0-2.0",
    "org.apache.flink:flink-connector-jdbc-postgres:4.0.0-2.0",
    "org.postgresql:postgresql:42.7.13",
    "org.slf4j:slf4j-simple:1.7.36",
)
JVM = (
    "-Xms4g -Xmx4g -Xmn1g -XX:MetaspaceSize=256m -XX:+UseSerialGC -XX:+UseTransparentHugePages"
    " -XX:-UseDynamicNumberOfCompilerThreads -Dorg.slf4j.simpleLogger.defaultLogLevel=error"
)
_ADDRESSES = (
    "rest.address rest.bind-address jobmanager.rpc.address jobmanager.bind-host taskmanager.host"
    " taskmanager.bind-host"
)
SETTINGS = {
    **dict.fromkeys(_ADDRESSES.split(), HOST),
    "rest.bind-port": "0",
    "parallelism.default": "1",
    "pipeline.object-reuse": "true",
    "restart-strategy.type": "none",
    "execution.checkpointing.interval": "30 s",
    "execution.checkpointing.incremental": "true",
    "taskmanager.memory.managed.size": "1g",
    "table.local-time-zone": "UTC",
    "table.optimizer.agg-phase-strategy": "ONE_PHASE",
    "table.exec.rank.topn-cache-size": "1000000",
    "table.exec.sink.upsert-materialize": "NONE",
    "table.exec.source.cdc-events-duplicate": "true",
}
BACKENDS = {
    "heap": {"state.backend.type": "hashmap"},
    "RocksDB": {
        "state.backend.type": "rocksdb",
        "table.exec.mini-batch.enabled": "true",
        "table.exec.mini-batch.size": "200000",
        "table.exec.mini-batch.allow-latency": "5 s",
    },
}
SOURCES = {
    "orders": "order_id BIGINT, user_id INT, price DECIMAL(10,2), quantity INT, status STRING,"
    " created_at BIGINT, PRIMARY KEY (order_id) NOT ENFORCED",
    "users": "user_id INT, region INT, PRIMARY KEY (user_id) NOT ENFORCED",
}
TYPES = {
    "int4": "INT",
    "int8": "BIGINT",
    "numeric": "DECIMAL(30,2)",
    "date": "DATE",
    "text": "STRING",
}


def create(name: str, columns: str, options: dict[str, str]) -> str:
    listed = ", ".join(f"'{option}' = '{value}'" for option, value in options.items())
    return f"CREATE TABLE {name} ({columns}) WITH ({listed})"


class Flink:
    """One JVM that runs Flink jobs. Use it in a `with`."""

    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self._folder = testbed.folder / "flink"
        self._folder.mkdir(exist_ok=True)
        java = ["java", *JVM.split(), f"-Djava.io.tmpdir={self._folder}"]
        program = ["-cp", jars.fetch(ARTIFACTS) / "*", Path(__file__).with_name("Job.java")]
        with (self._folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                tied_to_parent([*java, *map(str, program)], signal.SIGKILL),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                bufsize=1,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self._process.kill()
        self._process.communicate()

    def run(self, topics: Topics, queries: Sequence[Query], backend: str) -> Usage:
        """Runs a job and measures it, without planning, cluster start-up and JIT compilation."""
        testbed, pid = self._testbed, self._process.pid
        testbed.reset()
        checkpoints = {"execution.checkpointing.dir": (self._folder / "checkpoints").as_uri()}
        settings = {**SETTINGS, **BACKENDS[backend], **checkpoints}
        inserts = (f"INSERT INTO t{n} {q.flink or q.sql};" for n, q in enumerate(queries))
        paragraphs = [
            "\n".join(f"{name}={value}" for name, value in settings.items()),
            *(self._source(topics, name) for name in SOURCES),
            *(self._sink(topics, f"t{number}", query) for number, query in enumerate(queries)),
            f"EXECUTE STATEMENT SET BEGIN {' '.join(inserts)} END",
        ]
        (self._folder / "job").write_text("\n\n".join(paragraphs))
        print(self._folder / "job", file=self._process.stdin)
        if (answer := self._read_reply()) != "started":
            raise RigError(answer)
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak RSS

        def cpu_s() -> float:
            return process_tree_cpu_s(pid) - threads_cpu_s(pid, "CompilerThre")

        start, start_cpu_s, postgres_s = (
            time.monotonic(),
            cpu_s(),
            process_tree_cpu_s(testbed.postgres.pid),
        )
        if (answer := self._read_reply()) != "done":
            raise RigError(answer)
        usage = testbed.with_postgres_costs(
            Usage(cpu_s() - start_cpu_s, time.monotonic() - start, peak_mb(pid)), postgres_s
        )
        testbed.check(topics, queries)
        return usage

    def _read_reply(self) -> str:
        assert self._process.stdout
        return (
            str(self._process.stdout.readline()).strip()
            or (self._folder / "log").read_text()[-3000:]
        )

    def _source(self, topics: Topics, name: str) -> str:
        options = {
            "connector": "kafka",
            "topic": f"{topics.prefix}.public.{name}",
            "properties.bootstrap.servers": self._testbed.kafka.brokers,
            "properties.isolation.level": "read_committed",
            "properties.max.poll.records": "5000",
            "properties.check.crcs": "false",
            "scan.startup.mode": "earliest-offset",
            "scan.bounded.mode": "latest-offset",
            "format": "debezium-json",
        }
        if topics.events.format == "schemas":
            options["debezium-json.schema-include"] = "true"
        elif topics.events.format == "avro":
            options["format"] = "debezium-avro-confluent"
            options["debezium-avro-confluent.url"] = self._testbed.registry.confluent_url
        return create(name, SOURCES[name], options)

    def _sink(self, topics: Topics, name: str, query: Query) -> str:
        """Creates the table in PostgreSQL, and returns the DDL of Flink's sink for it."""
        target = self._testbed.target
        with target.connect() as connection:
            connection.execute(f"SET search_path = {topics.prefix}".encode())
            cursor = connection.execute(f"{query.sql} LIMIT 0".encode())
            columns = [(c.name, c.type_display.partition("(")[0]) for c in cursor.description or []]
        listed = ", ".join(f"{column} {kind}" for column, kind in columns)
        by = query.options.get("partition_by")
        divided = f"PARTITION BY LIST ({by})" if by else ""
        target.execute(f"CREATE TABLE {name} ({listed}, PRIMARY KEY ({query.key})) {divided}")
        for day in range(1, 29 if by else 0):
            target.execute(
                f"CREATE TABLE {name}_{day} PARTITION OF {name} FOR VALUES IN ('2025-06-{day}')"
            )
        options = {
            "connector": "jdbc",
            "url": f"jdbc:postgresql://{HOST}:{target.port}/{target.name}?reWriteBatchedInserts=true",
            "table-name": name,
            "username": "postgres",
            "password": "unused",
            "sink.buffer-flush.max-rows": "500000",
            "sink.buffer-flush.interval": "5 s",
        }
        listed = ", ".join(f"`{column}` {TYPES[kind]}" for column, kind in columns)
        return create(name, f"{listed}, PRIMARY KEY ({query.key}) NOT ENFORCED", options)
