"""The benchmark's servers and topics, and the check of each result against PostgreSQL."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from pathlib import Path

from measure import Usage, measure, process_tree_cpu_s
from rig import jars
from rig.apicurio import Apicurio
from rig.events import EventWriter, Table
from rig.freshet import Freshet, Worker
from rig.kafka import Kafka
from rig.postgres import BIN, Database, Postgres
from rig.process import RigError, scratch_folder, tied_to_parent, wait_until
from workloads import ORDERS, USERS, Events, Query

PARTITIONS = 3
REGIONS = 1000


@dataclass(frozen=True)
class Topics:
    """A set of loaded topics.

    `prefix` starts the topics' names, and also names the PostgreSQL schema that holds their rows.
    """

    prefix: str
    events: Events

    @property
    def orders(self) -> str:
        return f"{self.prefix}.public.orders"


def avro_schemas() -> tuple[object, object]:
    """Returns the Avro schemas of the keys and the values that load.c writes."""

    def record(name: str, /, **types: object) -> object:
        fields = [{"name": field, "type": kind} for field, kind in types.items()]
        return {"type": "record", "name": name, "fields": fields}

    number, small = ["null", "long"], ["null", "int"]
    price = {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}
    created = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    row = record(
        "Value", order_id="long", user_id=small, price=["null", price], quantity=small,
        status=["null", "string"], created_at=["null", created],
    )  # fmt: skip
    times = dict.fromkeys(("ts_ms", "ts_us", "ts_ns"), number)
    texts = ("version", "connector", "name", "snapshot", "db", "sequence", "schema", "table")
    source = record("Source", **dict.fromkeys(texts, "string"), txId=number, lsn=number, **times)
    images = {"before": ["null", row], "after": ["null", "Value"]}
    return record("Key", order_id="long"), record(
        "Envelope", **images, source=source, op="string", **times
    )


class LongRunningKafka(Kafka):
    def command(self) -> Sequence[str | Path]:
        return jars.java("kafka.Kafka", self._properties, quick_start=False)


class Testbed:
    def __init__(self, stack: ExitStack, build: Path) -> None:
        self.build = build
        self.folder = stack.enter_context(scratch_folder())
        self.postgres = stack.enter_context(Postgres(self.folder / "postgres"))
        self.kafka = stack.enter_context(LongRunningKafka(self.folder / "kafka"))
        self.freshet = stack.enter_context(Freshet(build / "freshet", self.folder / "logs"))
        self.target: Database = self.postgres.create_database("analytics")
        self.postgres.admin.execute("ALTER SYSTEM SET max_wal_size = '8GB'")
        self.postgres.admin.execute("SELECT pg_reload_conf()")
        self._stack = stack
        self._loaded: dict[Events, Topics] = {}
        self._answers: dict[tuple[str, str], str] = {}
        self._numbers = count()

    @cached_property
    def registry(self) -> Apicurio:
        return self._stack.enter_context(Apicurio(self.folder / "registry"))

    def topics(self, events: Events) -> Topics:
        """Returns topics that hold these events, and loads them on first use."""
        if events not in self._loaded:
            with self.loading(events) as (topics, _):
                self._loaded[events] = topics
        return self._loaded[events]

    def discard(self, topics: Topics) -> None:
        self._loaded.pop(topics.events, None)
        self.kafka.delete_topic(topics.orders)
        self.target.execute(f"DROP SCHEMA {topics.prefix} CASCADE")

    @contextmanager
    def loading(
        self, events: Events, rate: int = 0
    ) -> Iterator[tuple[Topics, Callable[[], object]]]:
        """Loads the events, and yields the topics and a function.

        If there is a `rate`, calling the function starts more events at that rate, until the `with`
        is left.
        """
        print(f"Loading {events}", file=sys.stderr)
        topics = Topics(f"shop{next(self._numbers)}", events)
        self.kafka.create_topic(topics.orders, PARTITIONS, message_timestamp_type="LogAppendTime")
        self._load_users(topics)
        settings = {"BROKERS": self.kafka.brokers, "TOPIC": topics.orders, "RATE": rate}
        with self.start_loader(events, settings) as loader:
            assert loader.stdin
            assert loader.stdout
            if rate:
                loader.stdout.readline()
            try:
                yield topics, partial(loader.stdin.write, b"\n")
            except BaseException:
                loader.kill()
                raise
            loader.stdin.close()
            copy = f"COPY {topics.prefix}.orders FROM STDIN"
            subprocess.run(
                [BIN / "psql", "-Xqc", copy, self.target.conninfo], stdin=loader.stdout, check=True
            )
        if loader.returncode != 0:
            raise RigError("the loader failed")

    def start_loader(self, events: Events, more: Mapping[str, object]) -> "subprocess.Popen[bytes]":
        settings = {
            "EVENTS": events.count,
            "SKEWED": int(events.skewed),
            "PADDING": events.padding,
            **more,
        }
        if events.format == "avro":
            for name, schema in zip(("KEY", "VALUE"), avro_schemas(), strict=True):
                settings[f"{name}_ID"] = self.registry.register(name, schema)[1]
        elif events.format == "schemas":
            as_sent = Table("orders", {**ORDERS.columns, "price": "text"}, ORDERS.key)
            [sample] = EventWriter(as_sent, schemas=True).insert((1, *[None] * 5))
            for name, text in (("KEY", sample.key), ("VALUE", sample.value)):
                settings[f"{name}_SCHEMA"] = json.dumps(
                    json.loads(text or b"")["schema"], separators=(",", ":")
                )
        return subprocess.Popen(
            tied_to_parent([self.build / "bench" / "load"], signal.SIGKILL),
            env={"PATH": os.environ["PATH"], **{k: str(v) for k, v in settings.items()}},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def _load_users(self, topics: Topics) -> None:
        writer = EventWriter(USERS, topics.prefix)
        rows = [(n, n % REGIONS) for n in range(min(topics.events.count // 20, 100_000))]
        self.kafka.create_topic(writer.topic, PARTITIONS)
        self.kafka.send(writer.topic, writer.snapshot(rows))
        self.target.execute(f"CREATE SCHEMA {topics.prefix}")
        for table in (ORDERS, USERS):
            columns = replace(table, key=()).columns_sql
            self.target.execute(f"CREATE UNLOGGED TABLE {topics.prefix}.{table.name} ({columns})")
        self.target.copy(f"{topics.prefix}.users", rows)

    def reset(self) -> None:
        schemas = "freshet, freshet_data, public"
        self.target.execute(f"DROP SCHEMA IF EXISTS {schemas} CASCADE; CREATE SCHEMA public")
        self.target.execute("CHECKPOINT")

    def worker(
        self, topics: Topics, queries: Sequence[Query], freshness: str = "5 seconds"
    ) -> Worker:
        """Returns a worker with no state and an empty target. Its tables are t0, t1 and so on."""
        self.reset()
        name = f"w{next(self._numbers)}"
        worker = Worker(
            self.freshet, self.folder / name, name, self.kafka.brokers, self.target.conninfo
        )
        worker.configure(kafka={"topic_prefix": topics.prefix})
        if topics.events.format == "avro":
            worker.configure(kafka={"schema_registry": self.registry.confluent_url})
        worker.define_source(ORDERS, decimal_handling="string")
        if any("users" in query.sql for query in queries):
            worker.define_source(USERS)
        for number, query in enumerate(queries):
            worker.define_table(f"t{number}", query.sql, freshness=freshness, **query.options)
        return worker

    def catch_up(self, worker: Worker) -> Usage:
        before_s = process_tree_cpu_s(self.postgres.pid)
        return self.with_postgres_costs(
            measure([self.build / "freshet", "run", "-c", worker.file, "--until-caught-up"]),
            before_s,
        )

    def baseline(self, topics: Topics) -> Usage:
        """Measures a program that only reads the topic, and discards the messages."""
        usage = measure([self.build / "bench" / "limit", self.kafka.brokers, topics.orders])
        if int(usage.stdout) != sum(self.kafka.end_offsets(topics.orders).values()):
            raise RigError(f"the baseline read only {usage.stdout.strip()} messages")
        return usage

    def with_postgres_costs(self, usage: Usage, before_s: float) -> Usage:
        """Adds PostgreSQL's CPU time and the rows written.

        It first waits for the backends to end, because a backend reports its writes only then.
        """
        others = "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' OFFSET 1"
        wait_until(lambda: not self.target.rows(others), "the backends to end")
        time.sleep(0.1)
        cpu_s = process_tree_cpu_s(self.postgres.pid) - before_s
        written = self.target.value(
            "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables"
            " WHERE schemaname IN ('public', 'freshet_data')"
        )
        return replace(usage, postgres_cpu_s=cpu_s, rows_written=int(written or 0))

    def check(self, topics: Topics, queries: Sequence[Query]) -> None:
        """Raises unless the tables hold PostgreSQL's answers."""
        more_memory = "SET work_mem = '256MB';"
        for number, query in enumerate(queries):
            asked = (topics.prefix, query.oracle or query.sql)
            if asked not in self._answers:
                self._answers[asked] = f"{topics.prefix}.answer{next(self._numbers)}"
                create = f"CREATE UNLOGGED TABLE {self._answers[asked]} AS {asked[1]}"
                self.target.execute(f"{more_memory} SET search_path = {topics.prefix}; {create}")
            ours, theirs = query.read.format(f"t{number}"), f"TABLE {self._answers[asked]}"
            with self.target.connect() as connection:
                connection.execute(more_memory.encode())
                differing = (
                    f"({ours} EXCEPT ALL {theirs}) UNION ALL ({theirs} EXCEPT ALL {ours}) LIMIT 3"
                )
                if rows := connection.execute(differing.encode()).fetchall():
                    raise RigError(f"t{number} differs from PostgreSQL's answer in {rows}")
