"""Writes events as each of Debezium's connectors does, for tables that share one topic.

A row is a tuple in the order of `columns`. Of an event's `source` block, only the fields that give
its table, time and position in the database's log are written.
"""

import json
import zlib
from collections import Counter, defaultdict

from rig.kafka import Record

DATABASES = ("postgresql", "mysql", "sqlserver", "oracle")
PLACEHOLDER = "__debezium_unavailable_value"


class ChangeLog:
    def __init__(self, database="postgresql", columns=("id", "v"), *, keyed=True, name="t"):
        self.database = database
        self.columns = columns
        self.keyed = keyed
        self.name = name
        self.rows = defaultdict(list)  # the rows that each upstream table really has
        self.records = []
        self.position = 1000
        self.time_ms = 1_900_000_000_000
        self.keeps_nulls = False
        self.run = None  # the number of the connector's run, which newer ones send in a header
        self._delay_ms = 0

    @property
    def all_rows(self):
        return [row for rows in self.rows.values() for row in rows]

    @property
    def headers(self):
        run = f"01900000-{self.run or 0:04x}-7000-8000-000000000001".encode()
        return (("__debezium.context.runId", run),) if self.run else ()

    def take(self):
        taken, self.records = self.records, []
        return taken

    def tick(self, seconds=1):
        """Advances the log position and the clock to the next transaction."""
        self.position += 100
        self.time_ms += int(seconds * 1000)

    def restart(self):
        self.run = self.run and self.run + 1
        self._delay_ms += 10_000

    def resent(self, records):
        """Returns the records as the connector's current run would send them again."""
        values = ((r, json.loads(r.value)) for r in records if r.value)
        sent = {"ts_ms": self.time_ms + self._delay_ms}
        return [Record(r.key, json.dumps(v | sent).encode(), self.headers) for r, v in values]

    def insert(self, row, table=None):
        self.rows[table or self.name].append(row)
        self.change("c", None, row, table)

    def update(self, old, new, table=None):
        rows = self.rows[table or self.name]
        rows[rows.index(old)] = new
        self.change("u", None if self.keyed else old, new, table)

    def delete(self, row, table=None):
        self.rows[table or self.name].remove(row)
        self.change("d", row, None, table)
        if self.keyed:
            self.records.append(self.records[-1]._replace(value=None))

    def truncate(self, table=None):
        self.rows[table or self.name].clear()
        self.change("t", None, None, table)

    def change(self, op, before, after, table=None, index=None):
        """Adds an event without changing `rows`.

        With an `index`, the event belongs to the same transaction as the previous one.
        """
        if index is None:
            self.tick()
        mark = None if self.keeps_nulls else "false"
        self._add(
            op, before, after, table, mark, self._source_position(index or 0, self.position - 50)
        )

    def snapshot(self, tables=None, *, signalled=False, stop_after=None):
        """Adds a snapshot of `tables`, which has the rows of each table, or else of all rows."""
        self.tick()
        tables = {name: rows for name, rows in (tables or self.rows).items() if rows}
        marked = []
        for number, (name, rows) in enumerate(tables.items()):
            for i, row in enumerate(rows):
                is_last = i == len(rows) - 1
                mark = (
                    "last"
                    if is_last and number == len(tables) - 1
                    else "first"
                    if i == number == 0
                    else "last_in_data_collection"
                    if is_last
                    else "true"
                    if i
                    else "first_in_data_collection"
                )
                marked.append((name, row, mark))
        place = self._source_position(0, self.position if signalled else None)
        for name, row, mark in marked[:stop_after]:
            self._add("r", None, row, name, mark, place)

    def incremental(self, rows, table=None):
        self.tick()
        for row in rows:
            self._add("r", None, row, table, "incremental", {})

    def _source_position(self, index, last_commit):
        at = self.position
        if self.database == "postgresql":
            sequence = json.dumps([last_commit and str(last_commit), str(at + index)])
            return {"txId": at // 100, "lsn": at + index, "sequence": sequence}
        if self.database == "mysql":
            return {"file": "binlog.000007", "pos": at, "row": index}
        if self.database == "oracle":
            return {"scn": str(at - 50 + index), "commit_scn": str(at)}
        return {
            "commit_lsn": f"00000031:{at:08x}:0050",
            "change_lsn": f"00000031:{at:08x}:{index + 1:04x}",
            "event_serial_no": 1,
        }

    def _add(self, op, before, after, table, mark, place):
        def named(row):
            return row and dict(zip(self.columns, row, strict=True))

        source = {
            "connector": self.database,
            "name": "shop",
            "ts_ms": self.time_ms,
            "snapshot": mark,
            "db": "shop",
            "table": table or self.name,
            **place,
        }
        value = {"before": named(before), "after": named(after), "source": source, "op": op}
        value["ts_ms"] = self.time_ms + self._delay_ms
        row = after or before
        key = json.dumps({self.columns[0]: row[0]}).encode() if row and self.keyed else None
        self.records.append(Record(key, json.dumps(value).encode(), self.headers))


def spread(records, partitions, rng):
    """Assigns each record a partition: by its key, or at random if it has none."""
    return [
        record._replace(
            partition=zlib.crc32(record.key) % partitions
            if record.key
            else rng.randrange(partitions)
        )
        for record in records
    ]


def in_any_reading_order(records, rng):
    """Orders the records as a consumer may get them.

    Each partition stays in order, but one partition may be read far ahead of another.
    """
    queues = defaultdict(list)
    for record in records:
        queues[record.partition].append(record)
    mixed = []
    while waiting := [queue for queue in queues.values() if queue]:
        queue, count = rng.choice(waiting), rng.choice([1, 3, 10, 1000])
        mixed += queue[:count]
        del queue[:count]
    return mixed


def as_kcat_lines(records):
    offsets, lines = Counter(), []
    for record in records:
        partition = max(record.partition, 0)
        sent_ms = json.loads(record.value)["ts_ms"] if record.value else 0
        line = {
            "topic": "recorded",
            "partition": partition,
            "offset": offsets[partition],
            "ts": sent_ms,
            "headers": [text for name, raw in record.headers for text in (name, raw.decode())],
            "key": record.key and record.key.decode(),
            "payload": record.value and record.value.decode(),
        }
        offsets[partition] += 1
        lines.append(json.dumps(line) + "\n")
    return "".join(lines).encode()
