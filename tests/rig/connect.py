"""A private Kafka Connect worker with Debezium's PostgreSQL and MariaDB connectors."""

import http.client
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rig import jars
from rig.apicurio import install_converter
from rig.kafka import Kafka
from rig.mariadb import MariaDB
from rig.postgres import Database
from rig.process import HOST, RigError, Server, wait_until, write_properties

WITHOUT_SCHEMAS = {
    f"{side}.{name}": value
    for side in ("key", "value")
    for name, value in (
        ("converter", "org.apache.kafka.connect.json.JsonConverter"),
        ("converter.schemas.enable", "false"),
    )
}


class Connect(Server):
    def __init__(self, folder: Path, kafka: Kafka) -> None:
        super().__init__(folder)
        name = f"connect-{self.port}"
        plugins = folder / "plugins"
        plugins.mkdir()
        (plugins / "debezium").symlink_to(jars.fetch(jars.DEBEZIUM))
        (plugins / "mariadb").symlink_to(jars.fetch(jars.DEBEZIUM_MARIADB))
        install_converter(plugins)
        self._kafka = kafka
        self._properties = write_properties(
            folder / "connect.properties",
            {
                "bootstrap.servers": kafka.brokers,
                "group.id": name,
                "listeners": f"http://{HOST}:{self.port}",
                "key.converter": "org.apache.kafka.connect.json.JsonConverter",
                "value.converter": "org.apache.kafka.connect.json.JsonConverter",
                "plugin.path": plugins,
                "plugin.discovery": "service_load",  # scanning the jars takes much longer
                "scheduled.rebalance.max.delay.ms": 0,
                "offset.flush.interval.ms": 300,
                "session.timeout.ms": 6000,
                "heartbeat.interval.ms": 1000,
                "offset.storage.partitions": 1,
                "status.storage.partitions": 1,
                **{f"{k}.storage.topic": f"{name}-{k}" for k in ("config", "offset", "status")},
                **{f"{k}.storage.replication.factor": 1 for k in ("config", "offset", "status")},
            },
        )

    def command(self) -> Sequence[str | Path]:
        return jars.java("org.apache.kafka.connect.cli.ConnectDistributed", self._properties)

    def is_ready(self) -> bool:
        try:
            self._request("GET", "/health")
        except (OSError, RigError):
            return False
        return True

    def capture(
        self,
        database: Database,
        prefix: str,
        settings: Mapping[str, str] | None = None,
        *,
        wait: bool = True,
    ) -> None:
        """Sends schema `public` to the topics `<prefix>.public.*`, and waits for the snapshot."""
        configuration = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": HOST,
            "database.port": str(database.port),
            "database.user": "postgres",
            "database.dbname": database.name,
            "plugin.name": "pgoutput",
            "topic.prefix": prefix,
            "slot.name": prefix,
            "publication.name": prefix,
            "publication.autocreate.mode": "filtered",
            "schema.include.list": "public",
            "topic.creation.default.replication.factor": "1",
            "topic.creation.default.partitions": "1",
            "poll.interval.ms": "50",
            **(settings or {}),
        }
        self._request("PUT", f"/connectors/{prefix}/config", configuration)
        if not wait:
            return
        streaming = (
            "SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid "
            f"WHERE slot_name = '{prefix}' AND state = 'streaming'"
        )
        try:
            wait_until(lambda: database.rows(streaming), f"connector {prefix} to stream", 120)
        except RigError as error:
            raise self.failure(str(error)) from None

    @contextmanager
    def capturing(
        self,
        database: Database,
        prefix: str,
        settings: Mapping[str, str] | None = None,
        *,
        wait: bool = True,
    ) -> Iterator[None]:
        """Like capture(), but removes the connector and its slot afterwards."""
        self.capture(database, prefix, settings, wait=wait)
        try:
            yield
        finally:
            self._request("DELETE", f"/connectors/{prefix}")
            slot = f"FROM pg_replication_slots WHERE slot_name = '{prefix}'"
            drop = f"SELECT pg_drop_replication_slot(slot_name) {slot} AND NOT active"
            wait_until(lambda: database.rows(drop), f"connector {prefix} to stop")

    @contextmanager
    def capturing_mariadb(
        self, server: MariaDB, database: str, settings: Mapping[str, str] | None = None
    ) -> Iterator[None]:
        """Sends a database to the topics `<database>.<database>.*` while inside the `with`.

        It waits for the snapshot before entering.
        """
        configuration = {
            "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
            "database.hostname": HOST,
            "database.port": str(server.port),
            "database.user": "root",
            "database.server.id": "2",
            "database.include.list": database,
            "topic.prefix": database,
            "schema.history.internal.kafka.bootstrap.servers": self._kafka.brokers,
            "schema.history.internal.kafka.topic": f"{database}-history",
            "topic.creation.default.replication.factor": "1",
            "topic.creation.default.partitions": "1",
            "poll.interval.ms": "50",
            **(settings or {}),
        }
        self._request("PUT", f"/connectors/{database}/config", configuration)
        try:
            wait_until(lambda: "Binlog Dump" in server.execute("SHOW PROCESSLIST"), "streaming")
            yield
        except RigError as error:
            raise self.failure(str(error)) from None
        finally:
            self._request("DELETE", f"/connectors/{database}")

    def url(self, name: str) -> str:
        return f"http://{HOST}:{self.port}/connectors/{name}"

    def settings(self, name: str) -> dict[str, str]:
        return dict(json.loads(self._request("GET", f"/connectors/{name}/config")))

    def await_events(self, prefix: str, table: str, count: int) -> None:
        """Waits until the first partition of the table's topic has `count` events."""
        topic = f"{prefix}.public.{table}"
        try:
            wait_until(lambda: self._kafka.end_offsets(topic).get(0) == count, topic)
        except RigError as error:
            status = self._request("GET", f"/connectors/{prefix}/status").decode()
            raise RigError(f"{error}: {status}") from None

    def _request(self, method: str, path: str, body: object = None) -> bytes:
        with closing(http.client.HTTPConnection(HOST, self.port, timeout=90)) as connection:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, {"Content-Type": "application/json"})
            response = connection.getresponse()
            if response.status >= http.HTTPStatus.MULTIPLE_CHOICES:
                raise RigError(f"{method} {path}: {response.status} {response.read().decode()}")
            return response.read()
