"""A private one-node Apache Kafka in KRaft mode, with helpers to write, read and manage topics."""

import base64
import logging
import socket
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from rig import jars
from rig.process import HOST, RigError, Server, free_port, wait_until, write_properties

TIMEOUT_S = 60

# Clients log errors whenever the broker is down, and the tests stop it on purpose.
_CLIENT_LOG = logging.getLogger(__name__)
_CLIENT_LOG.disabled = True


class Record(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: tuple[tuple[str, bytes], ...] = ()
    partition: int = -1  # -1: by the key's hash, as Debezium's producer chooses


def produce(producer: Producer, topic: str, records: Iterable[Record]) -> None:
    """Returns once the broker has every record."""
    errors: list[object] = []
    for count, (key, value, headers, partition) in enumerate(records, 1):
        producer.produce(
            topic,
            value,
            key,
            partition,
            on_delivery=lambda error, _message: errors.append(error),
            headers=list(headers),
        )
        if count % 50_000 == 0:
            producer.flush(TIMEOUT_S)
    if producer.flush(TIMEOUT_S) or errors:
        raise RigError(f"could not write to {topic}: {errors[:1] or 'timed out'}")


class Kafka(Server):
    artifacts: Sequence[str] = jars.KAFKA

    def __init__(self, folder: Path, listeners: str = "", **settings: object) -> None:
        """`listeners` is appended to the list of listeners, so it must begin with a comma."""
        super().__init__(folder)
        self.brokers = f"{HOST}:{self.port}"
        controller = f"{HOST}:{free_port()}"
        self._properties = write_properties(
            folder / "server.properties",
            {
                "process.roles": "broker,controller",
                "node.id": 1,
                "controller.quorum.voters": f"1@{controller}",
                "listeners": f"PLAINTEXT://{self.brokers},CONTROLLER://{controller}{listeners}",
                "controller.listener.names": "CONTROLLER",
                "log.dirs": folder / "data",
                "auto.create.topics.enable": "false",
                "offsets.topic.replication.factor": 1,
                "offsets.topic.num.partitions": 1,
                "transaction.state.log.replication.factor": 1,
                "transaction.state.log.min.isr": 1,
                "transaction.state.log.num.partitions": 1,
                "group.initial.rebalance.delay.ms": 0,
                "log.cleaner.dedupe.buffer.size": 8 << 20,
                "log.cleaner.backoff.ms": 500,
                **settings,
            },
        )
        cluster = "A" + base64.urlsafe_b64encode(uuid.uuid4().bytes).decode()[1:22]
        tool = ("kafka.tools.StorageTool", "format", "-t", cluster, "-c", self._properties)
        self.prepare(jars.java(*tool, artifacts=self.artifacts))

    def command(self) -> Sequence[str | Path]:
        return jars.java("kafka.Kafka", self._properties, artifacts=self.artifacts)

    def is_ready(self) -> bool:
        try:
            socket.create_connection((HOST, self.port)).close()
            return bool(self._admin().list_topics(timeout=1).brokers)
        except (OSError, KafkaException):
            return False

    def producer(self, settings: Mapping[str, object] | None = None) -> Producer:
        defaults = {
            "partitioner": "murmur2_random",
            "enable.idempotence": True,
            "delivery.report.only.error": True,
            "retry.backoff.ms": 10,
        }
        return Producer(self._settings({**defaults, **(settings or {})}))

    def send(self, topic: str, records: Iterable[Record]) -> None:
        # An idempotent producer takes half a second to get its id. Sending one request at a time
        # keeps the order without that delay.
        in_order = {"enable.idempotence": False, "max.in.flight": 1}
        produce(self.producer(in_order), topic, records)

    def create_topic(self, topic: str, partitions: int = 1, **settings: str) -> None:
        """Creates a topic. An underscore in a setting's name stands for a dot."""
        config = {name.replace("_", "."): value for name, value in settings.items()}
        admin = self._admin()
        admin.create_topics([NewTopic(topic, partitions, 1, config=config)])[topic].result(
            TIMEOUT_S
        )
        wait_until(lambda: len(self.end_offsets(topic)) == partitions, f"leaders of {topic}")

    def add_partitions(self, topic: str, total: int) -> None:
        admin = self._admin()
        admin.create_partitions([NewPartitions(topic, total)])[topic].result(TIMEOUT_S)
        wait_until(lambda: len(self.end_offsets(topic)) == total, f"leaders of {topic}")

    def delete_topic(self, topic: str) -> None:
        admin = self._admin()
        admin.delete_topics([topic])[topic].result(TIMEOUT_S)
        wait_until(lambda: not self.end_offsets(topic), f"the end of {topic}")

    def end_offsets(self, topic: str) -> dict[int, int]:
        """Returns each partition's end offset, or {} if there is no such topic.

        It waits for the partitions to have leaders, which takes a moment after a restart.
        """
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            try:
                return self._ask_end_offsets(topic)
            except KafkaException:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _ask_end_offsets(self, topic: str) -> dict[int, int]:
        admin = self._admin()
        partitions = admin.list_topics(topic, TIMEOUT_S).topics[topic].partitions
        if not partitions:
            return {}
        latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
        ends = admin.list_offsets({TopicPartition(topic, number): latest for number in partitions})
        return {where.partition: end.result(TIMEOUT_S).offset for where, end in ends.items()}

    def trim(self, topic: str, until: Mapping[int, int] | None = None) -> None:
        """Deletes the records before those offsets, or all, as retention would."""
        admin = self._admin()
        ends = [TopicPartition(topic, *end) for end in (until or self.end_offsets(topic)).items()]
        for deletion in admin.delete_records(ends).values():
            deletion.result(TIMEOUT_S)

    def follow(self, topic: str) -> Consumer:
        """Returns a consumer that is at the beginning of every partition."""
        settings = {"group.id": "rig", "enable.auto.commit": False, "fetch.wait.max.ms": 10}
        consumer = Consumer(self._settings({**settings, "reconnect.backoff.max.ms": 200}))
        consumer.assign(
            [TopicPartition(topic, n, OFFSET_BEGINNING) for n in self.end_offsets(topic)]
        )
        return consumer

    def timestamps(self, topic: str, partition: int, first: int, end: int) -> list[tuple[int, int]]:
        """Returns the offset and the time in milliseconds of each record in the range."""
        consumer = Consumer(self._settings({"group.id": "rig", "enable.auto.commit": False}))
        consumer.assign([TopicPartition(topic, partition, first)])
        found: list[tuple[int, int]] = []
        while len(found) < end - first:
            messages: list[Any] = consumer.consume(min(end - first - len(found), 10_000), 1)
            found += [(message.offset(), message.timestamp()[1]) for message in messages]
        consumer.close()
        return found

    def compact(self, topic: str) -> None:
        """Makes Kafka compact what the topic holds now.

        Writes must be going on, because Kafka compacts only segments that are no longer the newest.
        """
        ends = self.end_offsets(topic)
        cleaned = self.folder / "data" / "cleaner-offset-checkpoint"

        def is_clean() -> bool:
            lines = (line.split() for line in cleaned.read_text().splitlines())
            return sum(w[0] == topic and int(w[2]) >= ends[int(w[1])] for w in lines) == len(ends)

        self.configure(
            topic, cleanup_policy="compact", segment_ms="200", min_cleanable_dirty_ratio="0"
        )
        wait_until(is_clean, f"the compaction of {topic}")
        self.configure(topic, cleanup_policy="delete", segment_ms="86400000")

    def configure(self, topic: str, **settings: str) -> None:
        entries = [
            ConfigEntry(name.replace("_", "."), value, incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        admin = self._admin()
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        admin.incremental_alter_configs([resource])[resource].result(TIMEOUT_S)

    def corrupt(self, topic: str, old: bytes, new: bytes) -> None:
        """Overwrites bytes in the first file of partition 0, as a failing disk would."""
        with (self.folder / "data" / f"{topic}-0" / f"{0:020}.log").open("r+b") as file:
            file.seek(file.read().index(old))
            file.write(new)

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """Returns the consumer group's committed offset of each partition."""
        consumer = Consumer(self._settings({"group.id": group, "enable.auto.commit": False}))
        asked = [TopicPartition(topic, number) for number in self.end_offsets(topic)]
        found = consumer.committed(asked, TIMEOUT_S)
        consumer.close()
        return {place.partition: place.offset for place in found if place.offset >= 0}

    def read(self, topic: str, count: int) -> list[Record]:
        """Waits until partition 0 has `count` records, and returns them."""
        wait_until(lambda: self.end_offsets(topic).get(0, 0) >= count, f"records in {topic}")
        consumer = Consumer(self._settings({"group.id": "rig", "enable.auto.commit": False}))
        consumer.assign([TopicPartition(topic, 0, 0)])
        messages: list[Any] = []
        deadline = time.monotonic() + TIMEOUT_S
        while len(messages) < count and time.monotonic() < deadline:
            messages += consumer.consume(count - len(messages), 1)
        consumer.close()
        return [Record(m.key(), m.value(), tuple(m.headers() or ())) for m in messages]

    def read_all(self, topic: str) -> list[Record]:
        """Returns every committed record of the topic. Each partition's records are in order."""
        settings = {"group.id": "rig", "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self._settings({**settings, "fetch.wait.max.ms": 10}))
        unread = set(self.end_offsets(topic))
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unread])
        records = []
        deadline = time.monotonic() + TIMEOUT_S
        while unread:
            if time.monotonic() > deadline:
                raise RigError(f"could not read {topic}")
            m: Any = consumer.poll(1)
            if m is not None and m.error():
                unread.discard(m.partition())
            elif m is not None:
                records.append(Record(m.key(), m.value(), tuple(m.headers() or ()), m.partition()))
        consumer.close()
        return records

    def _admin(self) -> AdminClient:
        return AdminClient(self._settings({}))

    def _settings(self, more: Mapping[str, object]) -> dict[str, Any]:
        return {"bootstrap.servers": self.brokers, "logger": _CLIENT_LOG, **more}


class SecuredKafka(Kafka):
    """A broker with ACLs and a SASL listener.

    The rig itself uses the plaintext listener, as a superuser.

    The broker accepts unsigned OAuth tokens, and closes a connection whose token has expired.
    """

    USER = "me"
    PASSWORD = "correct-horse-battery"

    def __init__(self, folder: Path) -> None:
        self.sasl_brokers = f"{HOST}:{free_port()}"
        security = "org.apache.kafka.common.security"
        modules = {
            "plain": f'plain.PlainLoginModule required user_{self.USER}="{self.PASSWORD}"',
            "scram-sha-256": "scram.ScramLoginModule required",
            "oauthbearer": "oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker"',
        }
        settings: dict[str, Any] = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "listener.security.protocol.map": (
                "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT"
            ),
            "sasl.enabled.mechanisms": ",".join(modules).upper(),
            "listener.name.sasl.oauthbearer.connections.max.reauth.ms": 3_600_000,
            **{
                f"listener.name.sasl.{name}.sasl.jaas.config": f"{security}.{module};"
                for name, module in modules.items()
            },
        }
        super().__init__(folder, f",SASL://{self.sasl_brokers}", **settings)

    def add_scram_user(self) -> None:
        info = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096)
        change = UserScramCredentialUpsertion(self.USER, info, self.PASSWORD.encode())
        admin = self._admin()
        admin.alter_user_scram_credentials([change])[self.USER].result(TIMEOUT_S)

    def allow(self, prefix: str) -> None:
        """Lets the user do anything with the topics, groups and transactional ids of the prefix."""
        for kind in ("TOPIC", "GROUP", "TRANSACTIONAL_ID"):
            self._add_acl(self._acl(kind, prefix, "ALL", "ALLOW"))

    @contextmanager
    def denying(self, operation: str, prefix: str, kind: str = "TOPIC") -> Iterator[None]:
        acl = self._acl(kind, prefix, operation, "DENY")
        self._add_acl(acl)
        yield
        admin = self._admin()
        for deletion in admin.delete_acls([AclBindingFilter(*acl)]).values():
            deletion.result(TIMEOUT_S)
        wait_until(lambda: not self._has_acl(acl), "the end of an ACL")

    def _acl(self, kind: str, prefix: str, operation: str, permission: str) -> tuple[Any, ...]:
        where = (ResourceType[kind], prefix, ResourcePatternType.PREFIXED)
        what = (AclOperation[operation], AclPermissionType[permission])
        return (*where, f"User:{self.USER}", "*", *what)

    def _add_acl(self, acl: tuple[Any, ...]) -> None:
        admin = self._admin()
        for creation in admin.create_acls([AclBinding(*acl)]).values():
            creation.result(TIMEOUT_S)
        wait_until(lambda: self._has_acl(acl), "an ACL")

    def _has_acl(self, acl: tuple[Any, ...]) -> bool:
        admin = self._admin()
        return bool(admin.describe_acls(AclBindingFilter(*acl)).result(TIMEOUT_S))


class SecuredKafka3(SecuredKafka):
    """Kafka 3, the last major version whose SCRAM accepts a librdkafka older than 2.6.1."""

    artifacts = jars.KAFKA_3
