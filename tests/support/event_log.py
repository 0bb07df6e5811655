"""Writes the events of several tables of one database, whose log orders them all."""

import json
import zlib
from collections import defaultdict

from rig.kafka import Record


def object_key(*columns):
    return lambda row, _table: json.dumps({name: row[name] for name in columns})


class EventLog:
    """Rows are dicts. Updates and deletes carry the whole old row.

    `key` gives the text of a row's Kafka key. As in Debezium, an update that changes it becomes a
    delete, a tombstone and an insert.
    """

    def __init__(self, prefix="shop", key=None, partitions=1):
        self.prefix = prefix
        self.rows = defaultdict(list)  # by table
        self.records = defaultdict(list)  # by topic
        self.transaction = None
        self._key = key or object_key("id")
        self._partitions = partitions
        self._lsn = 1000

    def topic(self, table):
        return f"{self.prefix}.public.{table}"

    def all_rows(self):
        return [(table, row) for table, rows in self.rows.items() for row in rows]

    def snapshot(self, rows_by_table):
        self._lsn += 10
        for table, rows in rows_by_table.items():
            self.rows[table] = list(rows)
            for number, row in enumerate(rows):
                is_first_table, is_last_table = (
                    table == list(rows_by_table)[end] for end in (0, -1)
                )
                mark = "true"
                if number == len(rows) - 1:
                    mark = "last" if is_last_table else "last_in_data_collection"
                elif number == 0:
                    mark = "first" if is_first_table else "first_in_data_collection"
                self._send(table, "r", None, row, mark)

    def insert(self, table, row):
        self._lsn += 10
        self.rows[table].append(row)
        self._send(table, "c", None, row)

    def delete(self, table, row):
        self._lsn += 10
        self.rows[table].remove(row)
        self._send(table, "d", row, None)

    def update(self, table, old, new):
        self._lsn += 10
        self.rows[table][self.rows[table].index(old)] = new
        if self._key(old, table) == self._key(new, table):
            self._send(table, "u", old, new)
        else:
            self._send(table, "d", old, None)
            self._send(table, "c", None, new)

    def move(self, source, target, row):
        self.delete(source, row)
        self.insert(target, row)

    def truncate(self, table):
        self._lsn += 10
        self.rows[table] = []
        self._send(table, "t", None, None)

    def send_to(self, kafka, *tables):
        """Sends the unsent records of those tables, or of all, and creates topics as needed."""
        for topic in [self.topic(table) for table in tables] or list(self.records):
            if not kafka.end_offsets(topic):
                kafka.create_topic(topic, self._partitions)
            kafka.send(topic, self.records.pop(topic, []))

    def _send(self, table, op, before, after, mark="false"):
        source = {
            "connector": "postgresql",
            "name": self.prefix,
            "ts_ms": 1_900_000_000_000 + self._lsn,
            "snapshot": mark,
            "db": self.prefix,
            "schema": "public",
            "table": table,
            "txId": self._lsn,
            "lsn": self._lsn,
        }
        value = {"before": before, "after": after, "source": source, "op": op}
        if self.transaction:
            value["transaction"] = self.transaction.add(table)
        row = after or before
        key = self._key(row, table).encode() if row else None
        partition = zlib.crc32(key or b"") % self._partitions
        record = Record(key, json.dumps(value).encode(), partition=partition)
        self.records[self.topic(table)].append(record)
        if op == "d":
            self.records[self.topic(table)].append(record._replace(value=None))


def kcat_lines(records_by_topic):
    """Returns the lines of kcat -J, in one list for each partition of each topic."""
    lines = defaultdict(list)
    for topic, records in records_by_topic.items():
        for record in records:
            partition = lines[topic, record.partition]
            message = {
                "topic": topic,
                "partition": record.partition,
                "offset": len(partition),
                "key": record.key and record.key.decode(),
                "payload": record.value and record.value.decode(),
            }
            partition.append(json.dumps(message).encode() + b"\n")
    return list(lines.values())


def reading_orders(partitions, rng, count=3):
    """Yields files in which the partitions follow each other both ways round, or are mixed."""
    yield b"".join(line for lines in partitions for line in lines)
    yield b"".join(line for lines in reversed(partitions) for line in lines)
    for _ in range(count):
        queues, mixed = [list(lines) for lines in partitions], []
        while queues := [queue for queue in queues if queue]:
            queue, run = rng.choice(queues), rng.randint(1, 20)
            mixed += queue[:run]
            del queue[:run]
        yield b"".join(mixed)


def change_at_random(log, tables, rng, count, ids=12):
    """Changes rows (id, team, n), whose ids are unique over all the tables."""
    for _ in range(count):
        rows = log.all_rows()
        free = sorted(set(range(ids)) - {row["id"] for _, row in rows})
        table, row = rng.choice(rows) if rows else (None, None)
        kind = rng.choice(["insert", "insert", "update", "team", "id", "move", "move", "delete"])
        if free and (kind == "insert" or not rows):
            new = {"id": rng.choice(free), "team": rng.randrange(5), "n": rng.randrange(100)}
            log.insert(rng.choice(tables), new)
        elif kind == "team":
            log.update(table, row, {**row, "team": rng.randrange(5)})
        elif kind == "id" and free:
            log.update(table, row, {**row, "id": rng.choice(free)})
        elif kind == "move" and len(tables) > 1:
            log.move(table, rng.choice([other for other in tables if other != table]), row)
        elif kind == "delete":
            log.delete(table, row)
        else:
            log.update(table, row, {**row, "n": rng.randrange(100)})
